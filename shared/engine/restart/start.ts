// Makes the planned restarts, a few at a time.
import { pending } from '../../model/notices.js';
import type { Write } from '../../model/ports.js';
import { isUnanswered, type Problem } from '../../model/problem.js';
import type { DeliveryRecord } from '../../model/records.js';
import type { Workload } from '../../model/workloads.js';
import type { Assignment } from '../copies/assignment.js';
import { MARKER, slotOf } from '../copies/places.js';
import { inParallel, timeSlice } from '../parallel.js';
import { freshFrom } from './consumers.js';
import { isInState, type Planned, type PlannedRestart, rollsByItself } from './plan.js';

/** How many workloads may be rolling at once, for one unit in one cluster. */
export const MAX_ROLLING = 5;

type Queued = Planned & { readonly workload: Workload; readonly restart: PlannedRestart };

export interface Started {
  /** All of them, as they are after the writes. */
  readonly consumers: readonly Planned[];
  readonly hasStarted: boolean;
  readonly problems: readonly Problem[];
}

const isRefused = (write: Write): boolean => write.kind === 'failed' && !isUnanswered(write.problem);

/** Do not restart while a timed-out write may still land, or the pods would miss it. */
const awaitsWrite = ({ workload: { namespace, uses } }: Queued, { places }: DeliveryRecord): boolean =>
  uses.some(({ name }) => places[slotOf({ namespace, name })] === MARKER.unanswered);

const writeAwaited = (cluster: string): Problem =>
  pending(cluster, 'A restart waits for a write of a copy that got no answer.');

export async function startRestarts(
  { ports, unit, cluster }: Assignment,
  delivery: DeliveryRecord,
  consumers: readonly Planned[],
): Promise<Started> {
  const hasTime = timeSlice(ports.now);
  const writes = new Map<Planned, Write>();
  /** Resolves with whether the workload may be rolling. */
  async function start(consumer: Queued): Promise<boolean> {
    if (!hasTime()) return true;
    const { stamp, unseen } = consumer.restart;
    const restart = { stampKey: unit.policy.stampKey, stamp, at: Math.max(...unseen.map(freshFrom)) };
    const write = await ports.cluster(cluster).restartWorkload(consumer.workload, restart);
    writes.set(consumer, write);
    return !isRefused(write);
  }

  const queued = consumers.filter((it): it is Queued => it.restart?.state === 'queued');
  // Those that are down go first: the new value may be what mends them.
  const queue = queued
    .filter((it) => !awaitsWrite(it, delivery))
    .toSorted((a, b) => Number(a.workload.available) - Number(b.workload.available));
  const waiting = queue.filter(({ workload }) => rollsByItself(workload));
  let room = MAX_ROLLING - consumers.filter((it) => isInState(it, 'rolling')).length;
  // A restart that is refused takes no slot, so the next in the queue is tried.
  while (room > 0 && waiting.length > 0)
    room -= (await inParallel(waiting.splice(0, room), start)).filter(Boolean).length;
  await inParallel(
    queue.filter(({ workload }) => !rollsByItself(workload)),
    start,
  );

  const isStarted = (it: Planned): it is Queued =>
    writes.has(it) && /* guard: restarted */ writes.get(it)?.kind === 'done';
  const asStarted = (it: Queued): Planned => ({
    ...it,
    workload: { ...it.workload, hasGivenUp: false },
    restart: { state: 'rolling', stamp: it.restart.stamp, unseen: [] },
  });
  return {
    consumers: consumers.map((it) => (isStarted(it) ? asStarted(it) : it)),
    hasStarted: consumers.some(isStarted),
    problems: [
      ...[...writes.values()].flatMap((write) => (write.kind === 'failed' ? write.problem : [])),
      ...(queue.length < queued.length ? [writeAwaited(cluster.name)] : []),
    ],
  };
}
