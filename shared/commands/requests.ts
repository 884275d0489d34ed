// What an operator asks of a deployment: to look now, and to go ahead with what is held.
import { searchId } from '../engine/copies/former-scopes.js';
import { formerScopesIn, scopeText } from '../engine/copies/inventory.js';
import { clustersOf } from '../engine/placement.js';
import { DRAIN_PREFIX } from '../engine/prune/holds.js';
import type { Facts } from '../engine/status/unit.js';
import { findCluster } from '../manifests/cluster.js';
import type { Job } from '../model/job.js';
import type { Ports, Table } from '../model/ports.js';
import type { HeldDeletes } from '../model/records.js';
import { BUDGET } from '../model/unit.js';
import { pruneKey, readEach } from '../state/records.js';
import { clusterJobs } from '../worker/schedule.js';
import { chooseReplications, readFacts, requireDeployment } from './facts.js';

/** Returns the replications that were asked to look. Without a name, every cluster is swept too. */
export async function refresh(
  { table, queue }: Pick<Ports, 'table' | 'queue'>,
  replication: string | undefined,
): Promise<string[]> {
  const deployment = await requireDeployment(table);
  const chosen = chooseReplications(deployment, replication).filter((it) => !it.replication.paused);
  await queue.send([
    ...chosen.flatMap(({ set, units, replication: { name } }): Job[] =>
      set
        ? [{ kind: 'expand', replication: name, cause: 'refresh' }]
        : units.map(({ id }) => ({ kind: 'coordinate', unit: id, cause: 'refresh' })),
    ),
    ...(replication === undefined ? clusterJobs(deployment) : []),
  ]);
  return chosen.map((it) => it.replication.name);
}

/** Something that awaits approval. `job` approves exactly this, so what is held later stays held. */
export type Hold = { readonly job: Job; readonly replication: string } & (
  | {
      readonly kind: 'deletes';
      readonly cluster: string;
      /** `CLUSTER/NAMESPACE/NAME` of each copy that the approval deletes. */
      readonly copies: readonly string[];
      /** How many more are held, and will need another approval. */
      readonly more: number;
      /** In a cluster that is drained: how many more this very approval deletes. */
      readonly unlisted?: number;
    }
  | {
      readonly kind: 'stranded';
      readonly cluster: string;
      /** Each `CLUSTER/NAMESPACE/NAME`, with `*` for any, that is no longer searched if it may not be listed. */
      readonly places: readonly string[];
    }
  | {
      readonly kind: 'rollout';
      readonly member?: string;
      readonly revision: number;
      /** The wave that halted, counted from 1. Approval passes it; later waves keep their gates. */
      readonly wave: number;
      readonly heldClusters: readonly string[];
    }
  | {
      readonly kind: 'change';
      readonly member?: string;
      /** The versions that the approval releases. */
      readonly sources: readonly { readonly source: string; readonly version?: string }[];
      readonly cause: string;
    }
);

const deleteHold = (cluster: string, { id, replication, count, copies }: HeldDeletes): Hold => ({
  kind: 'deletes',
  job: { kind: 'prune', cluster, approve: id },
  replication,
  cluster,
  copies: copies.map(({ subject }) => subject),
  ...(id.startsWith(DRAIN_PREFIX)
    ? { more: 0, unlisted: count - copies.length }
    : { more: count - copies.length }),
});

function rolloutHolds({ declarations, unit, record }: Facts): Hold[] {
  if (!record?.rollout.halted) return [];
  const [{ sequence: revision, clusters: released }] = record.revisions;
  const { wave } = record.rollout;
  const heldClusters = clustersOf(declarations, unit.spec)
    .map(({ name }) => name)
    .filter((name) => !released.includes(name));
  const job: Job = { kind: 'coordinate', unit: unit.id, cause: 'timer', resume: { revision, wave } };
  return [
    {
      kind: 'rollout',
      job,
      replication: unit.replication,
      member: unit.member,
      revision,
      wave: wave + 1,
      heldClusters,
    },
  ];
}

function changeHolds({ unit, record }: Facts): Hold[] {
  const refused = record?.source.refused;
  if (refused?.problem.code !== 'ChangeHeld') return [];
  const job: Job = { kind: 'coordinate', unit: unit.id, cause: 'timer', approve: refused.id };
  const sources = refused.sources.map(({ id, version }) => ({ source: id, version }));
  return [
    {
      kind: 'change',
      job,
      replication: unit.replication,
      member: unit.member,
      sources,
      cause: refused.problem.cause,
    },
  ];
}

/** The searches for an earlier config's copies. Only someone who asks for these by their kind may end one. */
export async function readSearches(table: Table, only?: string): Promise<Hold[]> {
  const deployment = await requireDeployment(table);
  const clusters = only === undefined ? deployment.clusters : [findCluster(deployment.config, only)];
  return clusters.flatMap(({ name: cluster, paused }): Hold[] => {
    const scopes = formerScopesIn(deployment, cluster);
    if (paused || scopes.length === 0) return [];
    const places = scopes.map((scope) => scopeText(cluster, scope));
    const job: Job = { kind: 'prune', cluster, approve: searchId(scopes) };
    return [{ kind: 'stranded', job, replication: '', cluster, places }];
  });
}

/** Send the holds' jobs to approve them. A held change is given only for a name, and with `cluster` only deletes are. */
export async function readHolds(
  table: Table,
  replication: string | undefined,
  cluster?: string,
): Promise<Hold[]> {
  const deployment = await requireDeployment(table);
  const clusters = cluster === undefined ? deployment.clusters : [findCluster(deployment.config, cluster)];
  // A paused cluster takes no job, so its approval would be lost.
  const prunes = await readEach(
    table,
    clusters.flatMap(({ name, paused }) => (paused ? [] : name)),
    pruneKey,
  );
  const deletes = [...prunes]
    .flatMap(([name, { held }]) => held.map((it) => ({ ...it, cluster: name })))
    .filter((it) => it.replication === (replication ?? it.replication));
  // A tenant's pause must not keep the platform from withdrawing its grant.
  const isPaused = (it: HeldDeletes): boolean =>
    it.budget !== BUDGET.revoked && deployment.replications.get(it.replication)?.replication.paused === true;
  const isRemoved =
    replication !== undefined && deletes.length > 0 && !deployment.replications.has(replication);
  const chosen = isRemoved
    ? []
    : chooseReplications(deployment, replication).filter((it) => !it.replication.paused);
  const units =
    cluster === undefined ? (await readFacts(table, deployment, chosen)).flatMap((it) => it.units) : [];
  return [
    ...(replication === undefined ? [] : units.flatMap(changeHolds)),
    ...units.flatMap(rolloutHolds),
    ...deletes.filter((it) => !isPaused(it)).map((it) => deleteHold(it.cluster, it)),
  ];
}
