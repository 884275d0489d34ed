// A member leaves the roster once its source is gone and nothing of it is left in any cluster.
import { isSourceGone } from '../../engine/revisions.js';
import { type ClusterStatus, statusOf } from '../../engine/status/unit.js';
import { qualifiedName } from '../../model/kubernetes.js';
import type { UnitRecord } from '../../model/records.js';
import type { Unit } from '../../model/unit.js';
import { pruneKey, readEach, unitKey } from '../../state/records.js';
import type { Deployment } from '../deployment.js';
import type { Search } from './search.js';

/** Whether the member is gone, and each of its clusters has since said that it has no copy. */
export function isVacant(declarations: Deployment, unit: Unit, record: UnitRecord | undefined): boolean {
  if (!record || !unit.policy.sourceMayGo || !isSourceGone(record)) return false;
  const { clusters, failures, counts } = statusOf({ declarations, unit, record });
  const hasAnswered = ({ cluster, state }: ClusterStatus): boolean =>
    state === 'Paused' || (state === 'InSync' && (record.reports[cluster]?.round ?? 0) >= record.rounds.full);
  return !unit.paused && failures.length === 0 && counts.copies === 0 && clusters.every(hasAnswered);
}

export async function unitsToRetire(
  { ports, deployment }: Search,
  unlisted: readonly Unit[],
): Promise<Unit[]> {
  const records = await readEach(
    ports.table,
    unlisted.map(({ id }) => id),
    unitKey,
  );
  // An unwanted copy that stays, as for a paused replication, would bring its member back at once.
  const hasNothingLeft = (record: UnitRecord | undefined): boolean =>
    record?.outbox.length === 0 && !Object.values(record.reports).some(({ hasStrays }) => hasStrays);
  const vacant = unlisted.filter(
    (unit) => isVacant(deployment, unit, records.get(unit.id)) && hasNothingLeft(records.get(unit.id)),
  );
  if (vacant.length === 0) return [];
  const prunes = await readEach(
    ports.table,
    deployment.clusters.map(({ name }) => name),
    pruneKey,
  );
  const holds = [...prunes.values()].flatMap(({ held }) => held);
  // So would a copy whose delete is held. A hold that is too long to list may have any.
  if (holds.some(({ count, copies }) => count > copies.length)) return [];
  const heldNames = new Set(
    holds.flatMap(({ copies }) => copies.map(({ subject }) => subject.split('/').at(-1))),
  );
  return vacant.filter(({ spec }) => !spec.targets.some((target) => heldNames.has(qualifiedName(target))));
}
