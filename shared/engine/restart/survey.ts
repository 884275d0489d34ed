// Reads a unit's copies and their consumers, in the namespaces that need it.
import type { Cluster } from '../../model/ports.js';
import type { Problem } from '../../model/problem.js';
import type { DeliveryRecord } from '../../model/records.js';
import type { RestartState } from '../../model/restarts.js';
import { found, type Result } from '../../model/result.js';
import { type Assignment, isConfined } from '../copies/assignment.js';
import { idOf, type Situation } from './consumers.js';
import { type Copies, listCopies, namespaceIn } from './copies.js';
import { listEach, scopesOf } from './listing.js';
import { isInState, planRestarts } from './plan.js';
import { MAX_ROLLING } from './start.js';

export interface Survey {
  readonly copies: Copies;
  readonly situation: Situation;
  /** Namespaces whose pods were not listed, since a workload there is far back in the queue. */
  readonly postponed: ReadonlySet<string>;
  /** Why pods or Rollouts may not be listed. Restarts go on without them. */
  readonly denial: Problem | undefined;
}

const denialIn = (result: Result<unknown>): Problem | undefined =>
  result.kind === 'unknown' && result.problem.code === 'Forbidden' ? result.problem : undefined;

/** A Role goes with its namespace, so a list in a namespace that is gone is denied. It counts as empty. */
async function unlessGone<Item>(
  client: Cluster,
  namespace: string | undefined,
  listing: Promise<Result<Item[]>>,
): Promise<Result<Item[]>> {
  const list = await listing;
  const existing = namespace && denialIn(list) ? await client.listNamespaces(namespace) : undefined;
  return existing?.kind === 'found' && existing.value.length === 0 ? found([]) : list;
}

/** Until the restarts are announced as complete, a workload that fails again counts, since a wave may be soaking. */
function recoveryTest({ record, revision }: Assignment, before: RestartState): Situation['hasRecovered'] {
  const { consumers = [], checkedAt = 0, hasMoreConsumers } = before;
  const doubtful = consumers.filter(({ state }) => state === 'restarting' || state === 'unknown');
  if (hasMoreConsumers && consumers.at(-1)?.state !== 'fresh') return () => false;
  const ids = new Set(doubtful.map((it) => idOf(it.namespace, it)));
  const watchedSince = record.announced.restarted
    ? Infinity
    : Math.min(revision.sequence, record.rollout.watchedSince ?? Infinity);
  return (consumer, stampedAt) =>
    stampedAt < Math.min(checkedAt, watchedSince) &&
    consumer.stalePods.length === 0 &&
    !ids.has(idOf(consumer.namespace, consumer));
}

/** The namespaces whose pods need no list yet. Listing all of them for every few restarts would take quadratic work. */
function postponedIn(situation: Situation): Set<string> {
  const planned = planRestarts(situation);
  const queued = planned.filter((it) => isInState(it, 'queued')).map(({ namespace }) => namespace);
  const needed = new Set([
    ...queued.slice(0, 2 * MAX_ROLLING),
    ...planned.flatMap((it) => (isInState(it, 'rolling') ? it.namespace : [])),
    ...[...situation.changes].flatMap(([key, changes]) =>
      changes.some((it) => it.isStranded) ? namespaceIn(key) : [],
    ),
  ]);
  return new Set(queued.filter((namespace) => !needed.has(namespace)));
}

export async function survey(
  assignment: Assignment,
  delivery: DeliveryRecord,
  before: RestartState,
): Promise<Result<Survey>> {
  const { ports, declarations, unit, cluster } = assignment;
  const client = ports.cluster(cluster);
  const copies = await listCopies(assignment, delivery, before);
  if (copies.kind === 'unknown') return copies;
  const { changes } = copies.value;
  const namespaces = [...new Set([...changes.keys()].map(namespaceIn))];
  const scopes = isConfined(assignment) ? namespaces : scopesOf(namespaces);
  const [apps, rollouts] = await Promise.all([
    listEach(scopes, (it) => unlessGone(client, it, client.listWorkloads(it))),
    listEach(scopes, (it) => unlessGone(client, it, client.listRollouts(it))),
  ]);
  if (apps.kind === 'unknown') return apps;
  // Without the list, a Rollout that was seen before would seem to be gone, and its wave would pass without it.
  const hasRollouts = before.consumers?.some(({ kind }) => kind === 'Rollout');
  if (rollouts.kind === 'unknown' && (hasRollouts || !denialIn(rollouts))) return rollouts;
  const withoutPods: Situation = {
    stampKey: unit.policy.stampKey,
    declaredKeys: new Set([...declarations.units.values()].map(({ policy }) => policy.stampKey)),
    changes,
    remembered: before.stamps ?? {},
    workloads: [...apps.value, ...(rollouts.kind === 'found' ? rollouts.value : [])],
    pods: [],
    hasRecovered: recoveryTest(assignment, before),
    now: ports.now(),
  };
  const postponed = postponedIn(withoutPods);
  const pods = await listEach(
    namespaces.filter((it) => !postponed.has(it)),
    (it) => unlessGone(client, it, client.listPods(it)),
  );
  if (pods.kind === 'unknown' && !denialIn(pods)) return pods;
  return found({
    copies: copies.value,
    situation: { ...withoutPods, pods: pods.kind === 'found' ? pods.value : undefined, now: ports.now() },
    postponed,
    denial: denialIn(pods) ?? denialIn(rollouts),
  });
}
