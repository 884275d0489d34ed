// Table items and queued messages of format 1, converted as they are read. No other file knows that format.
// It had one record for a whole set, kept no reports in it, and held deletes in the records of deliveries and sweeps.
import * as z from 'zod';
import { compileSpec } from '../config/compile.js';
import { nameInId, setOf } from '../config/replication.js';
import type { Replication } from '../config/schema.js';
import { earliest } from '../content/expiry.js';
import { deliverJob } from '../engine/placement.js';
import { reportOf } from '../engine/status/report.js';
import type { Deployment } from '../generators/deployment.js';
import { readDeployment } from '../generators/load.js';
import { compileTenantSpec } from '../generators/tenants/compile.js';
import type { TenantReplication } from '../generators/tenants/entry.js';
import type { SecretcastEvent } from '../model/events.js';
import type { Job } from '../model/job.js';
import { pending } from '../model/notices.js';
import type { Item, Ports, Table } from '../model/ports.js';
import { type Problem, ProblemError } from '../model/problem.js';
import type { RestartState } from '../model/restarts.js';
import type { AcceptedVersion, SourceVersion } from '../model/source.js';
import { sameJson } from '../state/digest.js';
import { deliveryKey, headKey, pruneKey, sweepKey, unitKey } from '../state/records.js';
import type * as records from '../model/records.js';

interface OldVersion {
  readonly id: string;
  readonly version?: string;
  readonly arn?: string;
  readonly missing?: true;
}

interface OldRevision extends Pick<records.Revision, 'changeId' | 'sequence' | 'changedAt' | 'clusters'> {
  readonly replication: Replication | TenantReplication;
  readonly sources: readonly OldVersion[];
}

interface OldReplication extends Pick<
  records.UnitRecord,
  'generation' | 'rollout' | 'behindSince' | 'announced'
> {
  readonly revisions: readonly OldRevision[];
  readonly round: number;
  readonly sightings: readonly (OldVersion &
    Pick<AcceptedVersion, 'changedAt' | 'earlier'> & { readonly doubt?: AcceptedVersion['unconfirmed'] })[];
  readonly settledGeneration?: number;
  readonly watch?: records.SourceState['awaited'];
  readonly requests: readonly records.WaitRequest[];
  readonly problems: readonly Problem[];
  readonly failedRotations: readonly string[];
  readonly missedAt?: number;
  readonly owedEvents: readonly SecretcastEvent[];
}

interface OldPass {
  readonly startedAt: number;
  readonly problems: readonly Problem[];
  readonly heldDeletes?: Pick<records.HeldDeletes, 'id' | 'count' | 'copies'>;
  readonly approvedUids: readonly string[];
  readonly unheardSince?: number;
}

interface OldDelivery
  extends
    OldPass,
    Pick<records.DeliveryReport, 'revision' | 'listed' | 'copies' | 'current' | 'restarting' | 'missedAt'>,
    Pick<RestartState, 'waitingSince' | 'stamps'> {
  readonly verified: readonly { readonly expiry?: records.Expiry }[];
}

/** The version of a record that was made from others, and is not in the table. */
const DERIVED = 'derived';
/** The version of an item that stands for a member's deleted record, which would otherwise be made again. */
const RETIRED = 'retired';

async function readOld<T>(table: Table, keys: readonly string[]): Promise<(T | undefined)[]> {
  const items = keys.length > 0 ? await table.get(keys) : [];
  return items.map((item) => (item?.format === 1 ? (item.body as T) : undefined));
}

const isHeld = ({ code }: Problem): boolean => code === 'DeletesHeld';

const versionOf = ({ id, version, arn, missing }: OldVersion): SourceVersion => ({
  id,
  version,
  address: arn,
  gone: missing && 'deleted',
});

/** Round 0 has every copy read back, which fills `places`. The counts of a whole set say nothing of one member. */
function deliveryOf(old: OldDelivery, isMember: boolean): records.DeliveryRecord {
  const { revision, listed, copies, current, restarting, waitingSince, stamps, missedAt } = old;
  const stalls = isMember ? [] : old.problems.filter(({ code }) => code === 'RestartStalled');
  const problems = old.problems.filter((it) => !isHeld(it) && !stalls.includes(it));
  const expiry = earliest(old.verified.map((it) => it.expiry));
  return {
    generation: 0,
    revision,
    round: 0,
    listedAt: 0,
    attempts: 0,
    namespaces: [],
    targets: [],
    selectors: {},
    places: {},
    repairs: {},
    ...(isMember
      ? { listed: false, copies: 0, current: 0, problems: [] }
      : { listed, copies, current, problems, expiry, missedAt }),
    restarts:
      restarting > 0 ? { restarting, waitingSince, stamps, problems: stalls, attempts: 0 } : undefined,
  };
}

function revisionOf(
  { replication, sources: all, ...old }: OldRevision,
  member: string | undefined,
): records.Revision[] {
  const set = setOf(replication);
  const sources = all.filter(({ id }) => id === (member ?? id)).map(versionOf);
  if ((set === undefined) !== (member === undefined) || sources.length === 0) return [];
  const spec =
    'tenancy' in replication
      ? compileTenantSpec(replication, [])
      : compileSpec(replication, [], set && nameInId(set, member ?? ''));
  const { changeId, sequence, changedAt, clusters } = old;
  // Nothing says what keys the copies have, so each delivery checks a change against them.
  return [
    {
      changeId,
      sequence,
      changedAt,
      clusters,
      spec,
      sources,
      hasContent: sources.every((it) => it.version),
      guards: ['keys', 'pairs'],
    },
  ];
}

/** A member that the set's rollout was not about has nothing to wait for, and no receipt to send. */
function rolloutOf(
  old: OldReplication,
  [newest, ...older]: records.UnitRecord['revisions'],
  isMember: boolean,
): Pick<records.UnitRecord, 'revisions' | 'rollout' | 'announced'> {
  const alike = older.filter((it) => sameJson([it.spec, it.sources], [newest.spec, newest.sources]));
  const others = older.filter((it) => !alike.includes(it));
  const clusters = [newest, ...alike].flatMap((it) => it.clusters);
  const isDone = alike.length > 0 && alike.length === old.revisions.length - 1;
  return {
    revisions: [{ ...newest, clusters }, ...others],
    rollout: isDone ? { wave: newest.spec.waves.length, startedAt: old.rollout.startedAt } : old.rollout,
    announced: { ...old.announced, ...(isDone && isMember && { completed: true, restarted: true }) },
  };
}

async function unitRecordOf(
  table: Table,
  name: string,
  old: OldReplication,
  member: string | undefined,
): Promise<records.UnitRecord | undefined> {
  const [newest, ...older] = old.revisions.flatMap((it) => revisionOf(it, member));
  if (!newest || newest.sequence !== old.revisions[0]?.sequence) return undefined;
  const isOurs = (id: string): boolean => id === (member ?? id);
  const clusters = member === undefined ? old.revisions.flatMap((it) => it.clusters) : [];
  const deliveries = await readOld<OldDelivery>(
    table,
    clusters.map((cluster) => deliveryKey(name, cluster)),
  );
  const byCluster = clusters.flatMap((cluster, index) =>
    deliveries[index] ? [[cluster, deliveries[index]] as const] : [],
  );
  const accepted = old.sightings
    .filter(({ id }) => isOurs(id))
    .map((it, index) => ({
      ...versionOf(it),
      pin: newest.spec.sources[index]?.pin ?? '',
      changedAt: it.changedAt,
      earlier: it.earlier,
      unconfirmed: it.doubt,
    }));
  // One member sends what the set had yet to send.
  const sends = member === undefined || member === old.sightings.find(({ missing }) => !missing)?.id;
  return {
    ...rolloutOf(old, [newest, ...older], member !== undefined),
    generation: old.generation,
    source: {
      accepted,
      observedAt: 0,
      problems: old.problems.filter(
        ({ code, subject }) => code !== 'SourceMissing' && (member === undefined || subject === member),
      ),
      awaited: old.watch && { until: old.watch.until },
      confirmed: old.settledGeneration === undefined ? undefined : { generation: old.settledGeneration },
      failedRotations: old.failedRotations.filter(isOurs),
      missedAt: old.missedAt,
    },
    rounds: { latest: old.round, full: old.round, requests: old.requests },
    reports: Object.fromEntries(byCluster.map(([cluster, it]) => [cluster, reportOf(deliveryOf(it, false))])),
    pruneProblems: Object.fromEntries(
      byCluster
        .filter(([, it]) => it.heldDeletes)
        .map(([cluster, it]) => [cluster, it.problems.filter(isHeld)]),
    ),
    behindSince: old.behindSince,
    outbox: sends ? old.owedEvents : [],
    dispatchDue: true,
    attempts: 0,
  };
}

/** Gathers the holds and approvals of a cluster's sweep and deliveries. */
async function pruneRecordOf(table: Table, cluster: string): Promise<records.PruneRecord | undefined> {
  const [sweep] = await readOld<OldPass>(table, [sweepKey(cluster)]);
  if (!sweep) return undefined;
  const names = [...((await readDeployment(table))?.replications.keys() ?? [])];
  const deliveries = await readOld<OldPass>(
    table,
    names.map((name) => deliveryKey(name, cluster)),
  );
  const passes = [sweep, ...deliveries].flatMap((pass, index) =>
    pass ? { ...pass, replication: names[index - 1] ?? '' } : [],
  );
  return {
    startedAt: 0,
    attempts: 0,
    problems: passes.flatMap(({ problems, replication }) =>
      problems.filter(isHeld).map((problem) => ({ problem, unit: replication || undefined })),
    ),
    held: passes.flatMap(({ heldDeletes, replication }) =>
      heldDeletes ? { ...heldDeletes, replication, reason: 'budget' as const } : [],
    ),
    approvedUids: passes.flatMap(({ approvedUids }) => approvedUids),
  };
}

function convert(table: Table, key: string, { version, body }: Item): unknown {
  if (version === RETIRED) return undefined;
  const [kind, name = ''] = key.split('/');
  switch (kind) {
    case 'head': {
      const head = body as Omit<records.Head, 'registries'> & {
        registries?: (records.Registry & { sweeps: string[] })[];
      };
      return {
        ...head,
        registries: head.registries?.map(({ sweeps, ...registry }) => ({ ...registry, prunes: sweeps })),
      };
    }
    case 'replication':
      return unitRecordOf(table, name, body as OldReplication, undefined);
    case 'delivery':
      return deliveryOf(body as OldDelivery, false);
    case 'sweep': {
      const { startedAt, problems, unheardSince } = body as OldPass;
      return {
        startedAt,
        problems: problems.filter((it) => !isHeld(it)),
        shards: {},
        attempts: 0,
        unansweredSince: unheardSince,
      } satisfies records.SweepRecord;
    }
    case 'feed':
      return { receivedAt: (body as { heardAt: number }).heardAt } satisfies records.HeartbeatRecord;
    default:
      return body;
  }
}

/** For a key of a set's member: the key under which format 1 had the whole set. */
function setKeyOf(key: string): { key: string; name: string; member: string } | undefined {
  const {
    kind,
    name = '',
    member,
    cluster = '',
  } = (
    /^(?<kind>replication)\/(?<name>[^/]+)\/(?<member>.+)$/.exec(key) ??
    /^(?<kind>delivery|replacing)\/(?<name>[^/]+)\/(?<member>.+)(?<cluster>\/[^/]+)$/.exec(key)
  )?.groups ?? {};
  return member === undefined ? undefined : { key: `${kind}/${name}${cluster}`, name, member };
}

async function derive(table: Table, key: string, ofSets: ReadonlyMap<string, unknown>): Promise<unknown> {
  if (key.startsWith(pruneKey(''))) return pruneRecordOf(table, key.slice(pruneKey('').length));
  const set = setKeyOf(key);
  const old = set && ofSets.get(set.key);
  if (!set || !old) return undefined;
  if (key.startsWith(unitKey(''))) return unitRecordOf(table, set.name, old as OldReplication, set.member);
  return key.startsWith('delivery/') ? deliveryOf(old as OldDelivery, true) : old;
}

/** None when a snapshot is lost, since the deploy that mends that must still be able to move the head. */
async function declaredClusters(table: Table): Promise<string[]> {
  try {
    return (await readDeployment(table))?.clusters.map((it) => it.name) ?? [];
  } catch (error) {
    if (error instanceof ProblemError && error.problems[0]?.code === 'NotDeployed') return [];
    throw error;
  }
}

/** Stores the holds that would go with the item under `key`. The head names the replications that have them. */
async function keepHolds(table: Table, key: string | undefined, version: string): Promise<void> {
  if (key === undefined) return;
  const clusters = key === headKey ? await declaredClusters(table) : [key.slice(key.lastIndexOf('/') + 1)];
  for (const cluster of clusters) {
    const [stored] = await table.get([pruneKey(cluster)]);
    const holds = !stored && (await pruneRecordOf(table, cluster));
    if (holds) await table.put(pruneKey(cluster), { version: `${version}+`, body: holds }, undefined);
  }
}

/** The table as if all of it had today's format. An item takes that format when it is next written. */
export function upgraded(table: Table): Table {
  /** By version, the key of each item that was read and may lead to holds that no prune record has yet. */
  const holdsIn = new Map<string, string>();
  /** By key, the versions of items that have no counterpart today, such as the record of what was a set. */
  const obsolete = new Map<string, string>();
  return {
    async get(keys) {
      const items = await table.get(keys);
      const setKeys = [
        ...new Set(keys.flatMap((key, index) => (items[index] ? [] : (setKeyOf(key)?.key ?? [])))),
      ];
      const ofSets = new Map(
        (await readOld(table, setKeys)).map((body, index) => [setKeys[index] ?? '', body]),
      );
      return Promise.all(
        keys.map(async (key, index): Promise<Item | undefined> => {
          const item = items[index];
          if (item && item.format !== 1 && item.version !== RETIRED) return item;
          if (item && /^(head$|sweep\/|delivery\/)/.test(key)) holdsIn.set(item.version, key);
          const body = await (item ? convert(table, key, item) : derive(table, key, ofSets));
          if (item && body === undefined) obsolete.set(key, item.version);
          return body === undefined ? undefined : { version: item?.version ?? DERIVED, body };
        }),
      );
    },
    async put(key, item, expected) {
      await keepHolds(table, holdsIn.get(expected ?? ''), item.version);
      const replaced = obsolete.get(key);
      obsolete.delete(key);
      return table.put(key, item, expected === DERIVED ? undefined : (expected ?? replaced));
    },
    async delete(key) {
      const [ofSet] = await readOld(table, [setKeyOf(key)?.key ?? []].flat());
      if (!ofSet) return table.delete(key);
      const [item] = await table.get([key]);
      await table.put(key, { version: RETIRED, body: {} }, item?.version);
    },
  };
}

const name = z.string().min(1).max(512);
const time = z.number().int().nonnegative();
const anyJob = z.object({ changeId: name.optional() });

export const oldJobSchema = z.discriminatedUnion('kind', [
  anyJob.extend({
    kind: z.literal('coordinate'),
    replication: name,
    cause: z.enum(['event', 'sweep', 'refresh', 'timer', 'progress']),
    changedAt: time.optional(),
    secret: z
      .object({
        name,
        place: name.optional(),
        versionId: name.optional(),
        rotation: z.enum(['failed', 'succeeded']).optional(),
      })
      .optional(),
    request: z.object({ id: name, namespace: name.optional() }).optional(),
    resume: z.object({ revision: time, wave: time }).optional(),
  }),
  anyJob.extend({
    kind: z.literal('deliver'),
    cluster: name,
    replication: name,
    approve: name.optional(),
    edits: z.array(z.object({ namespace: name, name, by: name })).optional(),
  }),
  anyJob.extend({ kind: z.literal('sweep'), cluster: name, approve: name.optional() }),
  anyJob.extend({ kind: z.literal('discover'), cluster: name }),
  anyJob.extend({ kind: z.literal('report'), replication: name }),
  anyJob.extend({ kind: z.literal('heard'), cluster: name, at: time }),
  anyJob.extend({ kind: z.literal('examine'), subject: z.enum(['cluster', 'source']), name }),
]);

type OldJob = z.infer<typeof oldJobSchema>;

/** A timer loses its time, since no converted record names one. It has the record looked at, which sets the next. */
function jobsOf(old: OldJob, { replications, units }: Deployment): Job[] {
  const approvals: Job[] =
    'approve' in old && old.approve ? [{ kind: 'prune', cluster: old.cluster, approve: old.approve }] : [];
  switch (old.kind) {
    case 'coordinate': {
      const { replication, secret, changedAt, request, resume } = old;
      const id = `secretsmanager${secret?.place ? `@${secret.place}` : ''}:${secret?.name}`;
      const source = secret && {
        id,
        name: secret.name,
        version: secret.versionId,
        rotation: secret.rotation,
      };
      const details = {
        cause: old.cause === 'progress' ? 'timer' : old.cause,
        changedAt,
        source,
        request,
      } as const;
      return [
        replications.get(replication)?.set
          ? { kind: 'expand', replication, ...details }
          : { kind: 'coordinate', unit: replication, resume, ...details },
      ];
    }
    case 'deliver': {
      const { replication, cluster, edits } = old;
      const unit = units.get(replication);
      const look: Job[] = unit
        ? [
            { kind: 'coordinate', unit: unit.id, cause: 'timer' },
            deliverJob(unit, cluster, { cause: 'recheck', edits }),
          ]
        : [
            { kind: 'expand', replication, cause: 'timer' },
            { kind: 'sweep', cluster },
          ];
      return [...approvals, ...look];
    }
    case 'sweep':
      return [...approvals, { kind: 'sweep', cluster: old.cluster }];
    case 'heard':
      return [{ ...old, kind: 'heartbeat' }];
    case 'examine':
      return [{ ...old, kind: 'check' }];
    case 'discover':
    case 'report':
      return [old];
  }
}

/** Sends today's jobs for a message of format 1, so that each joins its own group. */
export async function resendUpgraded(
  old: OldJob,
  { table, queue }: Pick<Ports, 'table' | 'queue'>,
): Promise<void> {
  const deployment = await readDeployment(table);
  if (!deployment) return;
  await queue.send(jobsOf(old, deployment).map((job) => ({ ...job, changeId: old.changeId })));
  if (old.kind !== 'coordinate' || !old.resume) return;
  const declared = deployment.replications.get(old.replication);
  if (!declared?.set) return;
  if (!declared.set.isListed)
    throw new ProblemError(pending(old.replication, 'Its approval waits until the set has been listed.'));
  await queue.send(
    declared.units.map(({ id }) => ({ kind: 'coordinate', unit: id, cause: 'timer', resume: old.resume })),
  );
}
