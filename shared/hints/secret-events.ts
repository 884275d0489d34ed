import type { Deployment } from '../generators/deployment.js';
import type { Job } from '../model/job.js';
import { ecrChanges } from '../sources/ecr/events.js';
import type { SourceChange } from '../sources/kind.js';
import type { KindName, Specs } from '../sources/kinds.js';
import { parameterStoreChanges } from '../sources/parameter-store/events.js';
import { secretsManagerChanges } from '../sources/secrets-manager/events.js';
import { changeJobs, latestOfEach, readersOf } from './source-changes.js';

/** The jobs for one EventBridge event about a source in AWS. */
export function secretEventJobs(deployment: Deployment, event: unknown, now: number): Job[] {
  const jobsOf = <Name extends KindName>(kind: Name, changes: readonly SourceChange<Specs[Name]>[]): Job[] =>
    changes.flatMap((change) => changeJobs(deployment, readersOf(deployment, kind), change, now));
  return latestOfEach([
    ...jobsOf('secretsManager', secretsManagerChanges(event, now)),
    ...jobsOf('parameterStore', parameterStoreChanges(event, now)),
    ...jobsOf('ecr', ecrChanges(event, now)),
  ]);
}
