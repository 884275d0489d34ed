// `plan` and `sync`: the worker's own jobs, run in this process over a table and a queue in memory.
import pMap from 'p-map';
import type { Config } from '../../config/schema.js';
import { isTenantName } from '../../config/tenant-names.js';
import { inventoryProblems, takeInventory } from '../../engine/copies/inventory.js';
import { leftoverNotices } from '../../engine/copies/takeover.js';
import { mayNeedPrune } from '../../engine/sweep/job.js';
import type { Deployment, DeploymentPorts } from '../../generators/deployment.js';
import { isStillServed } from '../../generators/tenants/copies.js';
import type { TenantEntry } from '../../generators/tenants/entry.js';
import type { FoundCopy } from '../../model/declarations.js';
import type { Job } from '../../model/job.js';
import { LABEL } from '../../model/marks.js';
import type { Ports, Queue, Table } from '../../model/ports.js';
import type { SourcePorts } from '../../sources/clients.js';
import { pruneKey, read, readDeclarations, write } from '../../state/records.js';
import { dispatch, enginePorts } from '../../worker/run.js';
import { sourceJobs } from '../../worker/schedule.js';
import { isRunaway, traced } from '../../worker/trace.js';
import { requireDeployment } from '../facts.js';
import {
  borrowDeletes,
  borrowFormerScopes,
  borrowKeptOnRemoval,
  borrowTenantLabels,
  declareTenants,
  removalNotices,
} from './deployed.js';
import { acceptingFirstRead } from './first-read.js';
import { drain } from './memory-queue.js';
import { LOCAL_HEAD, memoryTable } from './memory-table.js';
import { readingOnce } from './read-once.js';
import { isDeployed, recorded, type Recording } from './recorder.js';
import { rehearsal, type Rehearsed } from './rehearsal.js';
import { reportOn, type SyncReport } from './report.js';
import { withStandIns } from './stand-ins.js';
import { searchEverywhere } from './widest-search.js';

const CLUSTER_CONCURRENCY = 8;
/** One to find the members that only their copies name, one to hand copies over, and one to see the result. */
const PRUNE_ROUNDS = 3;

interface SyncOptions {
  readonly dryRun: boolean;
  /** Also remove the copies of replications that the config does not have. */
  readonly prune: boolean;
  /** Also make the deletes that would be held. */
  readonly approvesDeletes?: boolean;
  /** For a plan: the table of the deployment, if there is one. Its recent deletes and its holds count. */
  readonly deployed?: Table;
  /** The tenants' resources that a deployment has accepted. */
  readonly tenants?: readonly TenantEntry[];
  readonly onProgress?: (deliveries: number) => void;
}

const NOWHERE: Pick<Ports, 'queue' | 'events' | 'telemetry'> = {
  queue: { send: async () => undefined, sendLater: async () => undefined },
  events: { publish: async () => undefined },
  telemetry: { info: () => undefined, problem: () => undefined, measure: () => undefined },
};

/** A plan shows every wave. `sync` keeps their order, but times no soak. */
const withoutWaiting = (config: Config, dryRun: boolean): Config => ({
  ...config,
  replications: config.replications.map(({ rollout, ...replication }) =>
    rollout && !dryRun
      ? {
          ...replication,
          rollout: { ...rollout, waves: rollout.waves?.map(({ clusters }) => ({ clusters })) },
        }
      : replication,
  ),
});

const isTenants = ({ copy }: FoundCopy): boolean => isTenantName(copy.labels[LABEL.replication] ?? '');

/** `sync` removes no tenant's copy, and those of replications that the config does not have only when asked to. */
function isLeft({ replications }: Deployment, { dryRun, prune }: SyncOptions, { copy }: FoundCopy): boolean {
  const holder = copy.labels[LABEL.replication] ?? '';
  if (dryRun && isDeployed(copy)) return false;
  return isTenantName(holder) || !(prune || replications.has(holder));
}

function localPorts(
  outside: SourcePorts & Pick<Ports, 'randomId'>,
  options: SyncOptions,
  recording: Recording,
): DeploymentPorts {
  const rehearsed = new Map<string, Rehearsed>();
  const cluster: Ports['cluster'] = (config) => {
    if (!rehearsed.has(config.name)) rehearsed.set(config.name, new Map());
    return options.dryRun
      ? rehearsal(outside.cluster(config), rehearsed.get(config.name) ?? new Map())
      : outside.cluster(config);
  };
  const engine = enginePorts({ ...outside, ...NOWHERE, cluster, table: memoryTable() });
  return {
    ...engine,
    writer: 'sync',
    source: acceptingFirstRead(readingOnce(options.dryRun ? withStandIns(engine.source) : engine.source)),
    limits: { problems: Infinity, heldDeletes: Infinity },
    store: (declarations, address) =>
      recorded(engine.store(declarations, address), address.cluster.name, recording),
    async declarationsAt(head) {
      const deployment = await engine.declarationsAt(head);
      return (
        deployment && {
          ...deployment,
          ownershipOf: (found) =>
            isLeft(deployment, options, found)
              ? { kind: 'protected', mayReturn: isStillServed(deployment, found) }
              : deployment.ownershipOf(found),
        }
      );
    },
  };
}

/** One run: its ports, and the clusters in which it has yet to prune. */
interface Sync {
  readonly ports: DeploymentPorts;
  readonly options: SyncOptions;
  readonly prunesDue: Set<string>;
  readonly run: (jobs: readonly Job[]) => Promise<void>;
}

function startSync(ports: DeploymentPorts, options: SyncOptions): Sync {
  const prunesDue = new Set<string>();
  let deliveries = 0;
  async function runOne(job: Job, queue: Queue): Promise<void> {
    // A prune that another job asks for comes last, when every unit has shown what it wants.
    if (job.kind === 'prune' && job.hops !== undefined) return void prunesDue.add(job.cluster);
    if (isRunaway(job, ports) || job.kind === 'report' || (job.kind === 'restart' && options.dryRun)) return;
    await dispatch(job, traced({ ...ports, queue }, job));
    if (job.kind === 'deliver') options.onProgress?.((deliveries += 1));
  }
  return { ports, options, prunesDue, run: (jobs) => drain(jobs, runOne) };
}

const declared = async (ports: DeploymentPorts): Promise<Deployment> =>
  (await readDeclarations(ports)) ?? requireDeployment(ports.table);

/** With no record of the last good value, only a copy that exists can show a bad change. So creates come second. */
async function deliverAll({ ports, run }: Sync, recording: Recording): Promise<void> {
  await run(sourceJobs(await declared(ports)));
  const { deferred } = recording;
  recording.deferred = undefined;
  const units = [...(await declared(ports)).units.values()].filter(({ replication }) =>
    deferred?.has(replication),
  );
  await run(units.map(({ id }) => ({ kind: 'coordinate', unit: id, cause: 'refresh' })));
}

/** A prune may add a member that only its copy named. Its siblings wait for that, and a run has no timers to wake them. */
async function pruneOne({ ports, run }: Sync, cluster: string): Promise<void> {
  const known = (await declared(ports)).units;
  await run([{ kind: 'prune', cluster }]);
  const present = await declared(ports);
  const waiting = [...present.units.values()].flatMap((unit) =>
    known.has(unit.id) ? [] : present.siblingsOf(unit),
  );
  await run([...new Set(waiting)].map(({ id }) => ({ kind: 'coordinate', unit: id, cause: 'refresh' })));
}

/** One cluster at a time, so that a plan and the sync after it spend the budget alike. */
async function pruneAll(sync: Sync, copies: readonly FoundCopy[]): Promise<void> {
  const { ports, options, prunesDue, run } = sync;
  const { deployed, tenants, approvesDeletes } = options;
  if (deployed && !tenants && copies.some(isTenants)) await borrowTenantLabels(ports, deployed);
  const deployment = await declared(ports);
  const unwanted = copies.filter((it) => mayNeedPrune(deployment, it));
  if (deployed && unwanted.length > 0) await borrowDeletes(ports, deployed, deployment, unwanted);
  for (const { cluster } of unwanted) prunesDue.add(cluster.name);
  for (let round = 0; round < PRUNE_ROUNDS; round += 1) {
    for (const { name: cluster } of deployment.clusters.filter(({ name }) => prunesDue.delete(name))) {
      await pruneOne(sync, cluster);
      const [item] = await read(ports.table, [pruneKey(cluster)]);
      const { problems = [], held = [] } = item?.body ?? {};
      if (approvesDeletes) await run(held.map(({ id }) => ({ kind: 'prune', cluster, approve: id })));
      if (problems.some(({ problem }) => problem.code === 'Pending')) prunesDue.add(cluster);
    }
  }
}

export async function syncOnce(
  config: Config,
  outside: SourcePorts & Pick<Ports, 'randomId'>,
  options: SyncOptions,
): Promise<SyncReport> {
  const recording: Recording = { dryRun: options.dryRun, changes: [], deferred: new Set() };
  const ports = localPorts(outside, options, recording);
  const keptOnRemoval = options.deployed && (await borrowKeptOnRemoval(options.deployed, config));
  const snapshot = { ...withoutWaiting(config, options.dryRun), keptOnRemoval };
  await write(ports, LOCAL_HEAD.snapshotKey, snapshot, undefined);
  await declareTenants(ports, options.tenants ?? []);
  if (options.deployed) await borrowFormerScopes(ports, options.deployed, config);
  if (options.prune) await searchEverywhere(ports, config);
  const sync = startSync(ports, options);
  await deliverAll(sync, recording);

  const deployment = await declared(ports);
  const clusters = deployment.clusters.filter(({ paused }) => !paused);
  const inventories = await pMap(clusters, (it) => takeInventory(ports, deployment, it), {
    concurrency: CLUSTER_CONCURRENCY,
  });
  const copies = inventories.flatMap((it) => (it.kind === 'found' ? it.value.copies : []));
  await pruneAll(sync, copies);
  return reportOn(ports, await declared(ports), recording, {
    copies,
    unpruned: copies.filter((it) => isLeft(deployment, options, it) && !isTenants(it)),
    problems: inventories.flatMap(inventoryProblems),
    notices: [
      ...inventories.flatMap((it) =>
        it.kind === 'found'
          ? leftoverNotices(
              deployment,
              it.value.former.filter((copy) => !isTenants(copy)),
            )
          : [],
      ),
      ...(options.deployed ? await removalNotices(options.deployed, config) : []),
    ],
  });
}
