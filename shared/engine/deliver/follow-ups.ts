// The events and jobs that follow a pass.
import type { SecretcastEvent } from '../../model/events.js';
import type { Edit, Job } from '../../model/job.js';
import { qualifiedName, type StringMap } from '../../model/kubernetes.js';
import type { DeliveryRecord } from '../../model/records.js';
import { isRestartDue } from '../../model/restarts.js';
import { type Assignment, progressJobs } from '../copies/assignment.js';
import { hasStrays, isWanted, MARKER, slotOf, slotPrefix } from '../copies/places.js';
import { eventHeader } from '../publish.js';
import type { Run } from './summary.js';
import type { Outcome, Pass } from './types.js';

const MAX_REPAIR_EVENTS = 100;

/** Its id follows from the time of the repair, which the record keeps. */
function repairEvent(
  { declarations, unit, cluster, revision }: Assignment,
  { namespace, name, by }: Edit,
  repairedAt: number,
): SecretcastEvent {
  const key = `repair/${cluster.name}/${namespace}/${name}/${repairedAt}`;
  const header = eventHeader(declarations, unit, revision.sequence, key);
  return {
    type: 'Copy Repaired',
    detail: { ...header, cluster: cluster.name, namespace, name, changedBy: by },
  };
}

/**
 * One event for each repaired copy. A copy may also be missing because its namespace was recreated. So creating it
 * counts as a repair only if an event said who deleted it, or if a watch would have reported the namespace's deletion.
 */
export const repairEvents = (
  pass: Pass,
  outcomes: readonly Outcome[],
  repairedAt: number,
): SecretcastEvent[] =>
  outcomes
    .filter(
      (it) =>
        it.state === 'current' &&
        it.repair &&
        (it.write !== 'create' || it.repair.editor !== undefined || pass.cluster.watch),
    )
    .slice(0, MAX_REPAIR_EVENTS)
    .map(({ place, repair }) =>
      repairEvent(
        pass,
        { namespace: place.namespace, name: qualifiedName(place), by: repair?.editor },
        repairedAt,
      ),
    );

/** A watch brings a repair before the audit event says who made the edit. The repair's event is then sent again. */
export function namedRepairEvents(assignment: Assignment, edits: readonly Edit[] = []): SecretcastEvent[] {
  if (!assignment.cluster.watch) return [];
  return edits.flatMap((edit) => {
    const { by, at = Infinity } = edit;
    const repairedAt = assignment.item?.body.repairs[slotOf(edit)]?.times.find((time) => time >= at);
    return by === undefined || repairedAt === undefined ? [] : repairEvent(assignment, edit, repairedAt);
  });
}

/** Enqueues `prune` only when the unwanted copies may have changed. It retries by itself, so the two cannot loop. */
export function pruneJobs({ job, pass, part }: Run, places: StringMap): Job[] {
  const { ports, cluster, record, revision, item } = pass;
  const before = item?.body.places ?? {};
  const hasHolds = cluster.name in record.pruneProblems;
  // Since the last pass, a stray may have been wanted for a while, and `prune` may have left it for that reason.
  const mayHaveReturned = job.cause === 'event' || item?.body.revision !== revision.sequence;
  // An event about one namespace says nothing of a stray in another, and `prune` lists the whole cluster.
  const prefix = part === undefined ? '' : slotPrefix(part);
  // A pass lists only its own kind. Behind a wave, the deploy's `prune` had to leave the copies of the earlier one.
  const { targetKind } = revision.spec;
  const isDue =
    (item?.body.targetKind ?? targetKind) !== targetKind ||
    (mayHaveReturned && !hasHolds && hasStrays(places, prefix)) ||
    Object.entries(places).some(([slot, entry]) =>
      isWanted(entry) ? before[slot] === MARKER.stray : before[slot] !== MARKER.stray,
    ) ||
    (hasHolds && Object.entries(before).some(([slot, entry]) => entry === MARKER.stray && !(slot in places)));
  return isDue ? [{ kind: 'prune', cluster: cluster.name, hintedAt: ports.now() }] : [];
}

/** Judged by the record alone, so that the next job makes up for one that died before it sent these. */
export function jobsAfter(assignment: Assignment, delivery: DeliveryRecord): Job[] {
  const { ports, unit, cluster } = assignment;
  const { restarts, listed, places } = delivery;
  const isReady = listed && !Object.values(places).includes(MARKER.untried);
  const restart: Job = { kind: 'restart', unit: unit.id, cluster: cluster.name, lane: unit.policy.lane };
  return [
    ...progressJobs(assignment, delivery),
    ...(isReady && restarts && isRestartDue(restarts, ports.now()) ? [restart] : []),
  ];
}
