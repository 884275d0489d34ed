// The backstop for lost events of sources. One job serves many units, and wakes only those that need it.
import pMap from 'p-map';
import type { Declarations } from '../../model/declarations.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import type { Job, PollJob } from '../../model/job.js';
import { isRetried } from '../../model/problem.js';
import type { DeliveryRecord, UnitRecord } from '../../model/records.js';
import { needsTimer } from '../../model/restarts.js';
import type { Result } from '../../model/result.js';
import type { Observation } from '../../model/source.js';
import type { BoundSource, Unit } from '../../model/unit.js';
import { sameJson } from '../../state/digest.js';
import { deliveryKey, readDeclarations, readEach, unitKey } from '../../state/records.js';
import { isWithdrawn, roundFor, standsFor, versionsOf } from '../revisions.js';
import { measure } from '../status/measurements.js';
import { reportOf } from '../status/report.js';
import { isUnfinished, statusOf, type UnitStatus } from '../status/unit.js';

const READ_CONCURRENCY = 16;
/** A timer that is this late may be lost. */
const TIMER_GRACE_MS = 60_000;

interface Poll {
  readonly cause: 'sweep' | 'timer';
  /** Unfinished deliveries are tried again now, and not when their timers fire. */
  readonly isUrgent: boolean;
  /** If this gives nothing for a source, its unit is woken to read it. */
  readonly observe: (source: BoundSource) => Promise<Result<Observation> | undefined>;
}

/** Whether `coordinate` has nothing to do for as long as the source stays as it is. */
function isAtRest(record: UnitRecord, { clusters }: UnitStatus): boolean {
  const { source, revisions, reports, rounds, outbox, dispatchDue, wakeAt, pruneProblems } = record;
  const hasReported = (cluster: string): boolean =>
    reports[cluster]?.revision === revisions[0].sequence &&
    reports[cluster].round >= roundFor(rounds, cluster);
  return (
    standsFor(revisions[0], versionsOf(source.accepted)) &&
    dispatchDue === undefined &&
    wakeAt === undefined &&
    outbox.length === 0 &&
    source.problems.length === 0 &&
    source.warnings === undefined &&
    Object.keys(pruneProblems).length === 0 &&
    record.leaving === undefined &&
    clusters.every(({ cluster, state }) => state === 'Paused' || hasReported(cluster))
  );
}

/** Whether the delivery's retry and its restarts each have a timer, if they need one. */
function hasTimers({ problems, wakeAt = 0, restarts }: DeliveryRecord, now: number): boolean {
  const isRestarting = restarts !== undefined && (restarts.isDue || needsTimer(restarts));
  return (
    (!problems.some(isRetried) || wakeAt > now - TIMER_GRACE_MS) &&
    (!isRestarting || (restarts.wakeAt ?? 0) > now - TIMER_GRACE_MS)
  );
}

/** Whether each delivery that is unfinished will be tried again by itself. */
async function retriesItself(
  ports: EnginePorts,
  unit: Unit,
  { reports }: UnitRecord,
  status: UnitStatus,
  isUrgent: boolean,
): Promise<boolean> {
  const names = status.clusters.flatMap(({ cluster, state }) =>
    state !== 'Paused' && isUnfinished(reports[cluster]) ? cluster : [],
  );
  if (isUrgent) return names.length === 0;
  const deliveries = await readEach(ports.table, names, (name) => deliveryKey(unit.id, name));
  return names.every((name) => {
    const delivery = deliveries.get(name);
    return delivery && sameJson(reportOf(delivery), reports[name]) && hasTimers(delivery, ports.now());
  });
}

/** A source that goes changes no copy and no declaration, so a cluster's sweep cannot see that its `prune` was lost. */
function prunesFor(records: readonly UnitRecord[], hintedAt: number): Job[] {
  const clusters = records
    .filter(({ revisions }) => isWithdrawn(revisions[0]))
    .flatMap(({ reports }) => Object.keys(reports).filter((name) => reports[name]?.hasStrays));
  return [...new Set(clusters)].map((cluster) => ({ kind: 'prune', cluster, hintedAt }));
}

export async function pollUnits(
  ports: EnginePorts,
  declarations: Declarations,
  units: readonly Unit[],
  { cause, isUrgent, observe }: Poll,
): Promise<void> {
  const records = await readEach(
    ports.table,
    units.map(({ id }) => id),
    unitKey,
  );
  async function isIdle(unit: Unit, record: UnitRecord | undefined, status: UnitStatus): Promise<boolean> {
    if (record?.generation !== unit.generation || !isAtRest(record, status)) return false;
    if (!(await retriesItself(ports, unit, record, status, isUrgent))) return false;
    const reads = await Promise.all(unit.spec.sources.map(observe));
    // A read with a warning is left out, so that its unit is woken to record it.
    const seen = reads.flatMap((it) => (it?.kind === 'found' && !it.value.warning ? it.value : []));
    return /* guard: idle-poll */ sameJson(versionsOf(seen), versionsOf(record.source.accepted));
  }
  const polled = await pMap(
    units,
    async (unit) => {
      const facts = { declarations, unit, record: records.get(unit.id) };
      const status = statusOf(facts);
      return { ...facts, status, isIdle: await isIdle(unit, facts.record, status) };
    },
    { concurrency: READ_CONCURRENCY },
  );
  await ports.queue.send([
    ...polled
      .filter((it) => !it.isIdle)
      .map(({ unit }): Job => ({ kind: 'coordinate', unit: unit.id, cause })),
    ...(cause === 'sweep' ? prunesFor([...records.values()], ports.now()) : []),
  ]);
  measure(
    ports,
    polled.filter((it) => it.isIdle),
  );
}

export async function poll(job: PollJob, ports: EnginePorts): Promise<void> {
  const declarations = await readDeclarations(ports);
  if (!declarations) return;
  const units = job.units.flatMap((id) => declarations.units.get(id) ?? []).filter(({ paused }) => !paused);
  const observe: Poll['observe'] = (source) => ports.source(source.kind, declarations).observe(source);
  await pollUnits(ports, declarations, units, {
    cause: 'sweep',
    isUrgent: job.hintedAt !== undefined,
    observe,
  });
}
