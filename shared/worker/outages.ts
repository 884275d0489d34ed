// A cluster that hangs would hold a worker for each job that calls it. So the first job to find it out says so in
// the head, which every job reads anyway. The others then fail at once, until `reconnect` gets an answer.
import { AUDIT_PROBE } from '../model/installation.js';
import type { LiveSecret } from '../model/kubernetes.js';
import type { Cluster, Item, Ports } from '../model/ports.js';
import { isUnanswered, type Problem } from '../model/problem.js';
import type { Head, Outage } from '../model/records.js';
import { found, type Read, type Result, unknown } from '../model/result.js';
import { headKey, update } from '../state/records.js';

/** A read that fails after this long was not refused: it got no answer. */
const HUNG_MS = 5000;
/** One large list can time out in a cluster that is well, so a small read must hang too. */
const CONFIRM_TIMEOUT_MS = 2000;

/** A brief read has a short limit of its own, so it proves nothing. */
type Guard = <R extends Read<unknown>>(
  read: () => Promise<R>,
  isBrief?: boolean,
) => Promise<R | Result<never>>;

export const silenceOf = (read: Read<unknown>): Problem | undefined =>
  read.kind === 'unknown' && isUnanswered(read.problem) ? read.problem : undefined;

const outageOf = ({ outages = {} }: Head, cluster: string): Outage | undefined =>
  Object.hasOwn(outages, cluster) ? outages[cluster] : undefined;

/** For a cluster that is thought to be well. Once it hangs, this job's later reads fail at once. */
function guardHealthy(ports: Ports, client: Cluster, cluster: string): Guard {
  let verdict: Promise<Problem | undefined> | undefined;
  async function confirm(silence: Problem): Promise<Problem | undefined> {
    if (!silenceOf(await client.getSecret(AUDIT_PROBE, { timeoutMs: CONFIRM_TIMEOUT_MS }))) return undefined;
    const problem = { ...silence, subject: cluster };
    await update(ports, headKey, (head) =>
      head && !outageOf(head, cluster)
        ? { ...head, outages: { ...head.outages, [cluster]: { problem, probedUntil: ports.now() } } }
        : undefined,
    );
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

/** For a cluster that has an outage. A try is overdue when the outage is new, or when its timer was lost. */
function guardHung({ queue, now }: Ports, { problem, probedUntil }: Outage): Guard {
  let sent: Promise<void> | undefined;
  return async () => {
    if (probedUntil <= now()) await (sent ??= queue.send([{ kind: 'reconnect' }]));
    return unknown(problem);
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

export function watchForOutages(ports: Ports): OutageWatch {
  const clients = new Map<string, Cluster>();
  let head: Head | undefined;
  return {
    noteHead: (item) => void (head = item?.body),
    cluster(config) {
      const { name } = config;
      const known = clients.get(name);
      if (known) return known;
      const client = ports.cluster(config);
      const outage = head && outageOf(head, name);
      const watched = guarded(client, outage ? guardHung(ports, outage) : guardHealthy(ports, client, name));
      clients.set(name, watched);
      return watched;
    },
  };
}
