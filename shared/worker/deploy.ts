// Stores a config, points the head at it, and starts a sweep. Only what changed in the config gets a new generation.
import { compileSpec } from '../config/compile.js';
import { setOf, targetsIn } from '../config/replication.js';
import type { Config, Replication } from '../config/schema.js';
import { TENANT_PREFIX } from '../config/tenant-names.js';
import { variantsOf } from '../config/variants.js';
import { onRemovedOf } from '../engine/copies/marks.js';
import { clustersOf } from '../engine/placement.js';
import { type Deployment, setId, type Snapshot } from '../generators/deployment.js';
import { formerScopesAfter } from '../generators/former-scopes.js';
import { deploymentAt, partKeysOf, readDeployment, snapshotKeysOf } from '../generators/load.js';
import { storeSnapshot } from '../generators/snapshots.js';
import type { ClusterConfig } from '../model/cluster.js';
import { type UnitId, unitId } from '../model/job.js';
import type { Item, Ports, Table } from '../model/ports.js';
import { ProblemError } from '../model/problem.js';
import type { Head } from '../model/records.js';
import { selects } from '../model/selector.js';
import type { UnitSpec } from '../model/unit.js';
import { sameJson } from '../state/digest.js';
import { sharesOf } from '../watcher/watches.js';
import { sweepJobs } from './schedule.js';
import * as records from '../state/records.js';

type DeployPorts = Pick<Ports, 'table' | 'queue' | 'now' | 'randomId'>;

/** As many as fit in the function's two minutes. A record that is left behind is never used again. */
const MAX_DELETED_RECORDS = 20_000;
/** Older names are dropped from `keptOnRemoval`, since their copies have long been released. */
const MAX_KEPT_NAMES = 2000;

/** Whether the replication means the same under both configs. A cluster that it only gains needs no new generation. */
function isUnchanged(old: Config, config: Config, replication: Replication): boolean {
  const specsIn = ({ clusters }: Config): UnitSpec[] =>
    variantsOf(replication, clusters).map((it) => compileSpec(it.replication, clusters));
  const specs = specsIn(config);
  const locations = specs.flatMap(({ sources }) => sources.map(({ location }) => location));
  const used = old.clusters.filter(
    (it) =>
      targetsIn(replication, it).length > 0 ||
      locations.some((location) => location?.startsWith(`${it.name}/`)),
  );
  // Labels matter by what they select. Those that sources or templates read are in the specs.
  const meaningOf = (cluster: ClusterConfig | undefined): unknown =>
    cluster && [
      { ...cluster, labels: undefined },
      specs.map(({ targets, waves }) =>
        [...targets, ...waves].map(({ clusters }) => selects(clusters, cluster)),
      ),
    ];
  return (
    sameJson(
      old.replications.find(({ name }) => name === replication.name),
      replication,
    ) &&
    sameJson(specsIn(old), specs) &&
    used.every((it) =>
      sameJson(meaningOf(it), meaningOf(config.clusters.find(({ name }) => name === it.name))),
    )
  );
}

const idsIn = ({ replications, clusters }: Config): UnitId[] =>
  replications.flatMap((it) =>
    setOf(it) ? setId(it.name) : variantsOf(it, clusters).map(({ member }) => unitId(it.name, member)),
  );

function firstGenerationsAfter(head: Head, old: Snapshot, config: Config): Record<string, number> {
  const known = new Map(Object.entries(old.firstGenerations ?? {}));
  const oldIds = new Set(idsIn(old));
  return Object.fromEntries(
    idsIn(config).flatMap((id) => {
      const first = oldIds.has(id) ? known.get(id) : head.generation + 1;
      return first === undefined ? [] : [[id, first]];
    }),
  );
}

export function keptOnRemovalAfter(old: Snapshot, config: Config): string[] {
  const declared = new Set(config.replications.map(({ name }) => name));
  const keeping = old.replications.filter((it) => onRemovedOf(it) === 'keep').map(({ name }) => name);
  return [...(old.keptOnRemoval ?? []), ...keeping]
    .filter((name) => !declared.has(name))
    .slice(-MAX_KEPT_NAMES);
}

function snapshotAfter(head: Head | undefined, old: Snapshot | undefined, config: Config): Snapshot {
  if (!head || !old || old.name !== config.name) return config;
  const carried = {
    ...config,
    firstGenerations: firstGenerationsAfter(head, old, config),
    keptOnRemoval: keptOnRemovalAfter(old, config),
  };
  // Sources are read from home, so with another one every replication counts as changed.
  if (!sameJson(old.home, config.home)) return carried;
  const hasSameGrants = sameJson([old.tenants, old.clusters], [config.tenants, config.clusters]);
  const unchanged = [
    ...config.replications.filter((it) => isUnchanged(old, config, it)).map(({ name }) => name),
    ...(hasSameGrants ? [TENANT_PREFIX] : []),
  ];
  const known = new Map(Object.entries(old.generations ?? {}));
  return {
    ...carried,
    generations: Object.fromEntries(unchanged.map((name) => [name, known.get(name) ?? head.generation])),
  };
}

/** The rosters and registries that carry over. One that lost a snapshot is dropped, and the sweep makes it again. */
async function intactParts(
  table: Table,
  head: Head | undefined,
  config: Config,
): Promise<Pick<Head, 'registries' | 'rosters'>> {
  const stored = await records.readEach(table, head ? partKeysOf(head) : [], (key) => key);
  const sets = new Set(config.replications.filter(setOf).map(({ name }) => name));
  return {
    registries: head?.registries?.filter(
      ({ cluster, keys }) =>
        config.clusters.some(({ name }) => name === cluster) && keys.every((key) => stored.has(key)),
    ),
    rosters: Object.fromEntries(
      Object.entries(head?.rosters ?? {}).filter(([name, key]) => sets.has(name) && stored.has(key)),
    ),
  };
}

const recordKeys = (deployment: Deployment): string[] => [
  ...sharesOf(deployment.config).map((_, index) => records.watcherKey(index)),
  ...deployment.clusters.flatMap(({ name }) =>
    [
      records.sweepKey,
      records.pruneKey,
      records.discoveryKey,
      records.heartbeatKey,
      records.clusterCheckKey,
    ].map((keyOf) => keyOf(name)),
  ),
  ...[...deployment.replications].flatMap(([name, { set }]) => [
    records.sourceCheckKey(name),
    ...(set ? [records.setKey(name), ...records.recordKeysOf(name, deployment.clusters)] : []),
  ]),
  ...[...deployment.units.values()].flatMap(({ id, spec }) =>
    records.recordKeysOf(id, clustersOf(deployment, spec)),
  ),
];

/**
 * Points the head at the config. `used` collects the keys of every head that any attempt saw, because a write that
 * seemed to lose may have landed.
 */
async function flipHead(
  ports: DeployPorts,
  config: Config,
): Promise<{ after: Item<Head>; used: Set<string> }> {
  const used = new Set<string>();
  const after = await records.update(ports, records.headKey, async (head) => {
    const [old] = await records.read(ports.table, head ? [head.snapshotKey as records.Key<Snapshot>] : []);
    const snapshotKey = await storeSnapshot(ports, snapshotAfter(head, old?.body, config));
    // Load the old deployment now: once the head moves, a job may delete its snapshots. This can fail if a roster or
    // registry is lost, which is why `old` is read separately.
    const before = head && (await readDeployment(ports.table).catch(() => undefined));
    const replaced = [...(head ? snapshotKeysOf(head) : []), ...(before ? recordKeys(before) : [])];
    for (const key of [snapshotKey, ...replaced]) used.add(key);
    const parts = await intactParts(ports.table, head, config);
    const deployedAt = ports.now();
    const generation = records.nextSequence(
      Math.max(head?.generation ?? 0, ...(head?.registries ?? []).map((it) => it.generation)),
      deployedAt,
    );
    return {
      generation,
      firstGeneration: head?.firstGeneration ?? generation,
      deployedAt,
      snapshotKey,
      ...parts,
      ...(head && (await formerScopesAfter(ports.table, head, old?.body, config))),
    };
  });
  if (after) return { after, used };
  throw new ProblemError({
    code: 'Contended',
    subject: config.name,
    cause: 'The declarations kept changing while this deploy was storing its own.',
    fix: 'Deploy again.',
  });
}

export async function deploy(config: Config, ports: DeployPorts): Promise<void> {
  const { table } = ports;
  const { after, used } = await flipHead(ports, config);
  const deployment = await deploymentAt(table, after);
  if (!deployment) return;
  await ports.queue.send(sweepJobs(deployment));

  const kept = new Set([...snapshotKeysOf(after.body), ...recordKeys(deployment)]);
  await records.deleteQuietly(table, [...used].filter((key) => !kept.has(key)).slice(0, MAX_DELETED_RECORDS));
}
