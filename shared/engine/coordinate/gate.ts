// Whether the present wave passes, waits or halts. `clusters` are its own and those of the earlier waves, since a canary
// that fails late should still stop production.
import type { ClusterConfig } from '../../model/cluster.js';
import { isFailure } from '../../model/notices.js';
import type { DeliveryReport, Rollout, SourceState, UnitRecord } from '../../model/records.js';
import { isSourceGone, isWithdrawn } from '../revisions.js';
import { isComplete } from '../status/unit.js';

/** A longer source fault has the wave checked again. If every fault did, a busy source's wave would never pass. */
const BRIEF_FAULT_MS = 60_000;

type Verdict =
  | { readonly kind: 'pass' | 'halt' | 'soak' | 'recheck' | 'await-source' }
  | { readonly kind: 'wait'; readonly until: number };

export const isFailing = ({ refused, problems }: SourceState): boolean =>
  refused !== undefined || problems.some(isFailure);

/** An entry for each cluster that is not known to be healthy: its report on the newest revision, if it has one. */
function unhealthyReports(
  { rollout: { recheckRound = 0 }, revisions: [newest], reports }: UnitRecord,
  clusters: readonly ClusterConfig[],
): (DeliveryReport | undefined)[] {
  return clusters
    .map(({ name, paused }) => (paused ? undefined : reports[name]))
    .map((it) => (it?.revision === newest.sequence && it.round >= recheckRound ? it : undefined))
    .filter((it) => !(it && isComplete(it) && /* guard: healthy-wave */ it.restarting === 0));
}

const hasTriedValue = (report: DeliveryReport | undefined): boolean =>
  report !== undefined && (isComplete(report) || (report.current > 0 && report.hasSeenRestarting === true));

/** Whether the wave waits for a cluster that has the value, and is not healthy with it. */
export const awaitsHealth = (record: UnitRecord, clusters: readonly ClusterConfig[]): boolean =>
  unhealthyReports(record, clusters).some(hasTriedValue);

/** Whether the wave waits only for clusters that cannot try the value, because the source does not give it. */
export function awaitsSource(record: UnitRecord, clusters: readonly ClusterConfig[]): boolean {
  const unhealthy = unhealthyReports(record, clusters);
  const isSourceOut = !isWithdrawn(record.revisions[0]) && (isFailing(record.source) || isSourceGone(record));
  return (
    unhealthy.length > 0 && unhealthy.every((it) => (isSourceOut || it?.isSourceUnread) && !hasTriedValue(it))
  );
}

export const hasUnreadValue = (record: UnitRecord, clusters: readonly ClusterConfig[]): boolean =>
  unhealthyReports(record, clusters).some((it) => it?.isSourceUnread);

const timedFrom = ({ startedAt, recheckRound = 0 }: Rollout): number => Math.max(startedAt, recheckRound);

/** Stops or resumes the timeout. If it began again instead, a source that fails now and then would prevent a halt. */
export function withClock(rollout: Rollout, isStopped: boolean, now: number): Rollout {
  const { stoppedAt } = rollout;
  if (isStopped) return { ...rollout, stoppedAt: stoppedAt ?? now };
  if (stoppedAt === undefined) return rollout;
  return { ...rollout, startedAt: Math.min(now, timedFrom(rollout) + now - stoppedAt), stoppedAt: undefined };
}

/** Notes when the source began to keep the wave from passing, and forgets a fault that ended soon. */
export function withSourceFault(rollout: Rollout, isAtFault: boolean, now: number): Rollout {
  const { sourceFaultAt = now } = rollout;
  const isNoted = isAtFault || now - sourceFaultAt > BRIEF_FAULT_MS;
  return { ...rollout, sourceFaultAt: isNoted ? sourceFaultAt : undefined };
}

export function judgeWave(
  record: UnitRecord,
  clusters: readonly ClusterConfig[],
  soakMs: number,
  now: number,
): Verdict {
  const { soakUntil, recheckRound, stoppedAt, sourceFaultAt } = record.rollout;
  if (soakUntil !== undefined && recheckRound === undefined)
    return now < soakUntil ? { kind: 'wait', until: soakUntil } : { kind: 'recheck' };
  const unhealthy = unhealthyReports(record, clusters);
  const needsSoak = /* guard: soak */ soakUntil === undefined && soakMs > 0;
  if (unhealthy.length === 0 && needsSoak) return { kind: 'soak' };
  // The soak and its check go ahead while the source fails, or a canary could be down for hours unseen.
  if (stoppedAt !== undefined) return { kind: 'await-source' };
  if (unhealthy.length === 0) return { kind: sourceFaultAt === undefined ? 'pass' : 'recheck' };
  // Workloads that were available and no longer are may flap, so waiting for them would prove nothing.
  const hasRelapsed =
    soakUntil !== undefined &&
    unhealthy.some((it) => it?.hasSeenRestarting && !it.isRestartDue && hasTriedValue(it));
  const until = timedFrom(record.rollout) + record.revisions[0].spec.timeoutMs;
  return hasRelapsed || now >= until ? { kind: 'halt' } : { kind: 'wait', until };
}
