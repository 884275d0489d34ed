import type { Deployment } from '../generators/deployment.js';
import type { Job } from '../model/job.js';
import { EVENT_READERS } from '../sources/events.js';
import { KIND_NAMES, type KindName, type Specs } from '../sources/kinds.js';
import { changeJobs, latestOfEach, readersOf } from './source-changes.js';

/** The jobs for one EventBridge event about a source in AWS. */
export function secretEventJobs(deployment: Deployment, event: unknown, now: number): Job[] {
  const jobsOf = <Name extends KindName>(kind: Name): Job[] =>
    EVENT_READERS[kind].changesIn(event, now).flatMap((change) =>
      changeJobs(
        deployment,
        readersOf(deployment, (source: Partial<Specs>) => source[kind]),
        change,
        now,
      ),
    );
  return latestOfEach(KIND_NAMES.flatMap(jobsOf));
}
