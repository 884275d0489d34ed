// Reads of AWS can lag. These rules decide which reads to accept, so that a copy never goes back.
import type { AcceptedVersion, Interval, Observation, SourceVersion } from '../model/source.js';

/** How far a read is assumed to lag at most, when nothing in it shows its age. */
export const READ_LAG_MS = 5000;
/** How long a list may leave out a new secret. */
export const LIST_LAG_MS = 300_000;
/** A read that is dated before the accepted version is almost surely stale, so it must persist far longer. */
const BACKDATED_CONFIRM_MS = 60_000;
/** Long enough for a tool to write many parameters, which should go out together. */
const MAX_RESTLESS_MS = 60_000;
const MAX_EARLIER_VERSIONS = 4;

type Seen = Observation & { readonly pin: string };

const signatureOf = ({ address, version, gone }: SourceVersion): string => gone ?? `${address}/${version}`;

const isBackdated = (accepted: AcceptedVersion, seen: Seen): boolean =>
  seen.changedAt > 0 && seen.changedAt < accepted.changedAt;

function isPlainlyNewer(accepted: AcceptedVersion, seen: Seen): boolean {
  if (seen.version === undefined || isBackdated(accepted, seen)) return false;
  if (accepted.version === undefined) return true;
  if (accepted.earlier?.includes(seen.version)) return false;
  return seen.changedAt > accepted.changedAt || seen.previous === accepted.version;
}

function accept(before: AcceptedVersion | undefined, { previous, ...seen }: Seen): AcceptedVersion {
  const earlier = new Set([previous, before?.version, ...(before?.earlier ?? [])]);
  return {
    ...seen,
    earlier: [...earlier]
      .filter((version): version is string => version !== undefined && version !== seen.version)
      .slice(0, MAX_EARLIER_VERSIONS),
  };
}

/**
 * A step forward is accepted at once. A step back, or a disappearance, must be seen again later.
 * So must every version, even the first, unless `isOrdered`: that is, unless a later date proves a step forward.
 */
export function acceptUnlessStale(
  known: AcceptedVersion | undefined,
  seen: Seen,
  read: Interval,
  isOrdered = true,
): AcceptedVersion {
  const before = known ?? { id: seen.id, pin: seen.pin, changedAt: 0 };
  const { unconfirmed } = before;
  const isFirst = before.version === undefined && !before.gone && !unconfirmed;
  if (isFirst && (isOrdered || seen.gone)) return accept(undefined, seen);
  const isDue = unconfirmed !== undefined && read.startedAt >= unconfirmed.confirmAt;
  const signature = signatureOf(seen);
  if (signature === signatureOf(before)) {
    // This read may itself be the stale one, so an unconfirmed change stands until its time.
    const changedAt = Math.max(before.changedAt, seen.changedAt);
    return { ...before, changedAt, unconfirmed: isDue ? undefined : unconfirmed };
  }
  if (isOrdered && /* guard: stale-read */ isPlainlyNewer(before, seen)) {
    // The unconfirmed change may be newer still, or older. Only a read that cannot lag behind this one can tell.
    const renewed =
      unconfirmed && !isDue ? { ...unconfirmed, confirmAt: read.endedAt + READ_LAG_MS } : undefined;
    return { ...accept(before, seen), unconfirmed: renewed };
  }
  if (unconfirmed?.seen === signature) return isDue ? accept(before, seen) : before;
  // Its pages may have lagged unevenly. Once the lag has passed, a read of its values shows whether it was ever whole.
  if (unconfirmed?.late)
    return isDue ? acceptUnlessStale(accept(before, unconfirmed.late), seen, read, isOrdered) : before;
  // A source that never rests is never seen twice. But a read this late cannot be older than what was accepted.
  const since = isOrdered ? undefined : (unconfirmed?.since ?? read.endedAt);
  const isLate =
    since !== undefined && seen.version !== undefined && read.startedAt >= since + MAX_RESTLESS_MS;
  const waitMs = isOrdered && isBackdated(before, seen) ? BACKDATED_CONFIRM_MS : READ_LAG_MS;
  // A backdated read must not put off the read that an unconfirmed change is waiting for.
  if (unconfirmed && !isDue && waitMs > READ_LAG_MS) return before;
  const confirmAt = read.endedAt + waitMs;
  return { ...before, unconfirmed: { seen: signature, confirmAt, since, late: isLate ? seen : undefined } };
}
