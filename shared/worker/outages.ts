// A cluster that hangs would hold a worker for each job that calls it. So the first job to find it out says so in
// the head, which every job reads anyway. The others then fail at once, while one at a time tries the cluster again.
import { readDeployment } from '../generators/load.js';
import { AUDIT_PROBE } from '../model/installation.js';
import type { Job } from '../model/job.js';
import type { LiveSecret } from '../model/kubernetes.js';
import type { Cluster, Item, Ports } from '../model/ports.js';
import { isUnanswered, type Problem } from '../model/problem.js';
import type { Head, Outage } from '../model/records.js';
import { found, type Read, type Result, unknown } from '../model/result.js';
import { headKey, update } from '../state/records.js';
import { sourceJobs } from './schedule.js';

/** A read that fails after this long was not refused: it got no answer. */
const HUNG_MS = 5000;
/** One large list can time out in a cluster that is well, so a small read must hang too. */
const CONFIRM_TIMEOUT_MS = 2000;
/** A job that tries the cluster has this long to itself. */
const TURN_MS = 60_000;

/** A brief read has a short limit of its own, so it proves nothing and never waits for a turn. */
type Guard = <R extends Read<unknown>>(
  read: () => Promise<R>,
  isBrief?: boolean,
) => Promise<R | Result<never>>;

const silenceOf = (read: Read<unknown>): Problem | undefined =>
  read.kind === 'unknown' && isUnanswered(read.problem) ? read.problem : undefined;

/** Sets or clears the cluster's outage, if the one in the table passes `isExpected`. */
async function setOutage(
  ports: Ports,
  cluster: string,
  next: Outage | undefined,
  isExpected: (present: Outage | undefined) => boolean,
): Promise<boolean> {
  const written = await update(ports, headKey, (head) => {
    const { [cluster]: present, ...others } = head?.outages ?? {};
    return head && isExpected(present)
      ? { ...head, outages: { ...others, ...(next && { [cluster]: next }) } }
      : undefined;
  });
  return written !== undefined;
}

/** For a cluster that is thought to be well. Once it hangs, this job's later reads fail at once. */
function guardHealthy(ports: Ports, client: Cluster, cluster: string): Guard {
  let verdict: Promise<Problem | undefined> | undefined;
  async function confirm(silence: Problem): Promise<Problem | undefined> {
    if (!silenceOf(await client.getSecret(AUDIT_PROBE, { timeoutMs: CONFIRM_TIMEOUT_MS }))) return undefined;
    const problem = { ...silence, subject: cluster };
    await setOutage(ports, cluster, { problem, probedUntil: ports.now() }, (present) => !present);
    return problem;
  }
  return async (read, isBrief) => {
    const problem = await verdict;
    if (problem) return unknown(problem);
    const startedAt = ports.now();
    const result = await read();
    const silence = silenceOf(result);
    if (silence && !isBrief && ports.now() - startedAt >= HUNG_MS) await (verdict ??= confirm(silence));
    return result;
  };
}

/** The retries of the units that failed meanwhile may be minutes away, so they are woken. */
async function endOutage(ports: Ports, cluster: string): Promise<void> {
  await setOutage(ports, cluster, undefined, Boolean);
  const deployment = await readDeployment(ports.table);
  await ports.queue.send(
    deployment ? sourceJobs(deployment).map((job) => ({ ...job, hintedAt: ports.now() })) : [],
  );
}

/** For a cluster that has an outage. Only a job that gets the turn calls it, and only until a read hangs. */
function guardHung(ports: Ports, cluster: string, { problem, probedUntil }: Outage, mayTry: boolean): Guard {
  const isFree = (until: number = 0): boolean => until <= ports.now();
  const takeTurn = async (): Promise<boolean> =>
    mayTry &&
    isFree(probedUntil) &&
    setOutage(ports, cluster, { problem, probedUntil: ports.now() + TURN_MS }, (present) =>
      isFree(present?.probedUntil),
    );
  let hasTurn: Promise<boolean> | undefined;
  let ending: Promise<void> | undefined;
  return async (read, isBrief) => {
    if (!isBrief) hasTurn ??= takeTurn();
    if (!(await hasTurn)) return unknown(problem);
    const result = await read();
    if (silenceOf(result)) hasTurn = Promise.resolve(false);
    else await (ending ??= endOutage(ports, cluster));
    return result;
  };
}

/** Every write follows a read, so only reads are guarded. */
const guarded = (client: Cluster, guard: Guard): Cluster => ({
  ...client,
  listNamespaces: (name) => guard(() => client.listNamespaces(name)),
  getIdentity: () => guard(() => client.getIdentity()),
  listSecretMetadata: (query) => guard(() => client.listSecretMetadata(query)),
  getSecretMetadata: (name) => guard(() => client.getSecretMetadata(name)),
  getSecret: (name, options) => guard(() => client.getSecret(name, options), options !== undefined),
  listWorkloads: (namespace) => guard(() => client.listWorkloads(namespace)),
  listPods: (namespace) => guard(() => client.listPods(namespace)),
  getDefinition: () => guard(() => client.getDefinition()),
  getResource: (name) => guard(() => client.getResource(name)),
  async *listSecrets(query) {
    const pages = client.listSecrets(query)[Symbol.asyncIterator]();
    const first = await guard(
      async (): Promise<Result<LiveSecret[]>> => (await pages.next()).value ?? found([]),
    );
    yield first;
    if (first.kind === 'found') yield* { [Symbol.asyncIterator]: () => pages };
  },
});

interface OutageWatch extends Pick<Ports, 'cluster'> {
  /** Call it with each head that the job reads. */
  readonly noteHead: (head: Item<Head> | undefined) => void;
}

export function watchForOutages(ports: Ports, job: Job): OutageWatch {
  const clients = new Map<string, Cluster>();
  let outages: Head['outages'];
  return {
    noteHead: (head) => void (outages = head?.body.outages),
    cluster(config) {
      const { name } = config;
      const known = clients.get(name);
      if (known) return known;
      const client = ports.cluster(config);
      const outage = outages && Object.hasOwn(outages, name) ? outages[name] : undefined;
      // A job that waited for another cluster would hold up the lane of its own.
      const mayTry = !('cluster' in job) || job.cluster === name;
      const watched = guarded(
        client,
        outage ? guardHung(ports, name, outage, mayTry) : guardHealthy(ports, client, name),
      );
      clients.set(name, watched);
      return watched;
    },
  };
}
