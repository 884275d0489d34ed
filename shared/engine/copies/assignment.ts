// What one unit is to have in one cluster, as the table says when a job begins. `deliver` and `restart` share it.
import type { ClusterConfig } from '../../model/cluster.js';
import type { Declarations } from '../../model/declarations.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import type { DeliverJob, Job, RestartJob } from '../../model/job.js';
import { isValidName, parseQualifiedName, type SecretMetadata } from '../../model/kubernetes.js';
import { holderOf, LABEL } from '../../model/marks.js';
import { isFailure } from '../../model/notices.js';
import type { Item, SecretQuery } from '../../model/ports.js';
import type { DeliveryRecord, Revision, UnitRecord } from '../../model/records.js';
import type { TargetStore } from '../../model/target.js';
import { objectKindIn, type Unit } from '../../model/unit.js';
import { sameJson } from '../../state/digest.js';
import { deliveryKey, headKey, read, unitKey } from '../../state/records.js';
import { activeCluster, targetsIn } from '../placement.js';
import { releasedTo } from '../revisions.js';
import { measure } from '../status/measurements.js';
import { reportOf } from '../status/report.js';
import { statusOf } from '../status/unit.js';
import { confined, namespacesSpelledBy } from './confined.js';
import { nameInSlot, slotPrefix } from './places.js';

export interface Assignment {
  readonly ports: EnginePorts;
  readonly declarations: Declarations;
  readonly unit: Unit;
  readonly cluster: ClusterConfig;
  readonly store: TargetStore;
  readonly record: UnitRecord;
  readonly revision: Revision;
  /** The outcome of the last delivery. */
  readonly item: Item<DeliveryRecord> | undefined;
}

export async function readAssignment(
  ports: EnginePorts,
  job: DeliverJob | RestartJob,
): Promise<Assignment | undefined> {
  const [head, unitItem, item] = await read(ports.table, [
    headKey,
    unitKey(job.unit),
    deliveryKey(job.unit, job.cluster),
  ]);
  const declarations = await ports.declarationsAt(head);
  const unit = declarations?.units.get(job.unit);
  const cluster = activeCluster(declarations, job.cluster);
  const record = unitItem?.body;
  const revision = releasedTo(record, job.cluster);
  // When its declaration has changed, the unit is coordinated first, and then has every copy read back.
  if (!declarations || !unit || !cluster || !revision || record?.generation !== unit.generation)
    return undefined;
  const { targetKind: kind } = revision.spec;
  const whole = ports.store(declarations, { cluster, kind, replication: unit.replication });
  const store = declarations.hasNamedAccess(cluster)
    ? confined(whole, ports.cluster(cluster), targetsIn(revision.spec, cluster), item?.body.places ?? {})
    : whole;
  return { ports, declarations, unit, cluster, store, record, revision, item };
}

export type Supersession = 'revision' | 'deploy';

/**
 * The fence. Check it after reading, and before writing. If a newer revision wrote before our read, the check
 * fails; if after, the write's precondition does. So even a worker that outlives its message never goes back.
 */
export async function supersession({
  ports,
  declarations,
  unit,
  cluster,
  revision,
}: Assignment): Promise<Supersession | undefined> {
  const [head, record] = await read(ports.table, [headKey, unitKey(unit.id)]);
  if (releasedTo(record?.body, cluster.name)?.sequence !== revision.sequence) return 'revision';
  const present = await ports.declarationsAt(head);
  const isSame =
    present?.generation === declarations.generation &&
    present.units.get(unit.id)?.generation === unit.generation;
  return isSame ? undefined : 'deploy';
}

export const isOwn = ({ declarations, unit, cluster }: Assignment, secret: SecretMetadata): boolean =>
  holderOf(secret, declarations.installation, cluster.name) === unit.replication &&
  declarations.unitOf(secret)?.id === unit.id;

/** Whether it has rights only in the namespaces that it spells out. With `name`, for the copies of that name. */
export const isConfined = ({ declarations, revision, cluster }: Assignment, name?: string): boolean =>
  declarations.hasNamedAccess(cluster) &&
  namespacesSpelledBy(targetsIn(revision.spec, cluster), name) !== undefined;

/** The one namespace in which the unit wants or last had copies, if there is only one. */
export function soleNamespace({ revision, cluster, item }: Assignment): string | undefined {
  const [first = '*', ...others] = namespacesSpelledBy(targetsIn(revision.spec, cluster)) ?? [];
  const prefix = slotPrefix(first);
  const isSole =
    first !== '*' &&
    others.length === 0 &&
    Object.keys(item?.body.places ?? {}).every((slot) => slot.startsWith(prefix));
  return isSole ? first : undefined;
}

/** One query for each name that it wants or last had. A copy of any other name or kind is left for the sweep to find. */
export function copyQueries(
  { declarations, unit, revision, cluster, item }: Assignment,
  namespace: string | undefined,
): SecretQuery[] {
  const labels = { [LABEL.installation]: declarations.installation, [LABEL.replication]: unit.replication };
  const names = [
    ...targetsIn(revision.spec, cluster).map(({ name }) => name),
    ...Object.keys(item?.body.places ?? {})
      .map((slot) => parseQualifiedName(nameInSlot(slot)))
      .flatMap(({ objectKind, name }) => (objectKind === objectKindIn(revision.spec.targetKind) ? name : [])),
  ];
  return [...new Set(names)].filter(isValidName).map((name) => ({ labels, namespace, name }));
}

/** Tells the unit of a delivery record, if that is news. A failure that lasts keeps its metrics coming instead. */
export function progressJobs(
  { ports, declarations, unit, cluster, record, item }: Assignment,
  delivery: DeliveryRecord,
): Job[] {
  const report = reportOf(delivery);
  const isKnown =
    sameJson(report, record.reports[cluster.name]) && sameJson(report, item && reportOf(item.body));
  if (!isKnown) return [{ kind: 'coordinate', unit: unit.id, cause: 'progress', delivered: cluster.name }];
  const facts = { declarations, unit, record };
  if (report.problems.some(isFailure)) measure(ports, [{ ...facts, status: statusOf(facts) }]);
  return [];
}
