// Finds the secrets that belong in a set: by a list, and by reading those that an event named.
import pMap from 'p-map';
import { bindSource } from '../../config/compile.js';
import { readableName, sourceId } from '../../config/replication.js';
import { isHintCovered } from '../../engine/timer.js';
import type { ExpandJob } from '../../model/job.js';
import type { Problem } from '../../model/problem.js';
import type { SetRecord } from '../../model/records.js';
import type { Result } from '../../model/result.js';
import type { Observation, SourceClient } from '../../model/source.js';
import { kindOf } from '../../sources/kinds.js';
import type { Declared, DeclaredSet, Deployment, DeploymentPorts } from '../deployment.js';

export const MAX_SET_MEMBERS = 2000;
const READ_CONCURRENCY = 16;
/** Even if each read times out, the job ends in time. The rest wait for the next. */
const MAX_READS = 100;

/** One run of `expand`. */
export interface Search {
  readonly ports: DeploymentPorts;
  readonly deployment: Deployment;
  readonly declared: Declared;
  readonly set: DeclaredSet;
  readonly client: SourceClient;
  readonly job: ExpandJob;
  readonly last: SetRecord | undefined;
  readonly startedAt: number;
}

export interface Findings {
  /** By name. Absent when no list was due, or it failed. */
  readonly listing?: ReadonlyMap<string, Result<Observation>>;
  /** The ids of the secrets that were read and belong. */
  readonly named: readonly string[];
  readonly awaited: SetRecord['awaited'];
  readonly problems: readonly Problem[];
}

function isListDue({ declared, set, job, last, startedAt }: Search): boolean {
  if (!set.isListed || last?.generation !== declared.generation || (last.listAt ?? Infinity) <= startedAt)
    return true;
  if (job.cause === 'event') return !job.source && !isHintCovered(job, last.listedAt);
  return job.cause === 'timer' ? last.problems.length > 0 : job.cause !== 'copy';
}

/** A role may be allowed only the secrets that have the set's tags, so a denial says that this is not one. */
function verdictOn(read: Result<Observation>): 'member' | 'outsider' | Problem {
  if (read.kind === 'found') return read.value.gone ? 'outsider' : 'member';
  const { code } = read.problem;
  return code === 'VersionMissing' ? 'member' : code === 'SourceDenied' ? 'outsider' : read.problem;
}

/** A read may lag behind the event, so a secret that seems not to belong is read once more. */
async function readNamed({ deployment, set, client, job, last, startedAt }: Search): Promise<Findings> {
  const hinted = job.cause === 'event' ? job.source?.name : undefined;
  const awaited = new Map(Object.entries(last?.awaited ?? {}).slice(-MAX_SET_MEMBERS));
  if (hinted !== undefined) awaited.set(hinted, startedAt + client.lagMs);
  // A hint may date from before the set's pattern changed.
  for (const name of awaited.keys())
    if (readableName(deployment.config, set.source, sourceId(set.source, name)) === undefined)
      awaited.delete(name);
  const due = [...awaited].flatMap(([name, time]) => (time <= startedAt ? name : [])).slice(0, MAX_READS);
  const verdicts = await pMap(
    new Set([...(hinted !== undefined && awaited.has(hinted) ? [hinted] : []), ...due]),
    async (name) => ({ name, verdict: verdictOn(await client.observe(bindSource(set.source, name))) }),
    { concurrency: READ_CONCURRENCY },
  );
  for (const { name, verdict } of verdicts)
    if (verdict === 'member' || (verdict === 'outsider' && (awaited.get(name) ?? 0) <= startedAt))
      awaited.delete(name);
  return {
    named: verdicts.flatMap(({ name, verdict }) => (verdict === 'member' ? sourceId(set.source, name) : [])),
    awaited: Object.fromEntries(awaited),
    // By its subject, `wait` tells a problem of one secret from a problem of the whole set.
    problems: verdicts.flatMap(({ name, verdict }) =>
      typeof verdict === 'string' ? [] : { ...verdict, subject: sourceId(set.source, name) },
    ),
  };
}

export async function searchSet(search: Search): Promise<Findings> {
  const { set, client, last } = search;
  const [findings, list] = await Promise.all([
    readNamed(search),
    isListDue(search) ? client.list?.(kindOf(set.source).spec) : undefined,
  ]);
  if (list?.kind === 'found') return { ...findings, listing: list.value };
  // The problems of earlier runs stay until a list is tried. `planRoster` works out `SourceMissing` afresh.
  const earlier = last?.problems.filter(({ code }) => code !== 'SourceMissing') ?? [];
  return {
    ...findings,
    problems: [...(list ? [list.problem] : earlier), ...findings.problems],
  };
}
