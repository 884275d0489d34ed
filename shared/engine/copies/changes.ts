// When each key of a copy last changed. Pods are judged by this, so its mark outlasts their restarts.
import type { SecretMetadata } from '../../model/kubernetes.js';
import { ANNOTATION, hasRestartDue } from '../../model/marks.js';
import { formatChanges, type MarkedChange, parseChanges } from '../../state/changes-mark.js';

/** A longer mark is collapsed into a single change of all keys. */
const MAX_MARK_LENGTH = 8192;
/** A change is dated before its write, which can land as late as the worker's timeout. */
export const WRITE_DELAY_MS = 300_000;

export type Change = MarkedChange & { readonly landedAt: number };

export const isCreation = ({ cause }: MarkedChange): boolean => cause === 'create' || cause === 'restore';

export const isRepair = ({ cause }: MarkedChange): boolean => cause === 'repair' || cause === 'restore';

/** A time that was edited into nonsense, or into the future, must not switch restarts off. */
export function timeOf(text: string | undefined, now: number): number {
  const time = Date.parse(text?.split(' ')[0] ?? '');
  return time <= now + WRITE_DELAY_MS ? time : 0;
}

/** A restart mark that is newer than every listed change counts as a change of all keys. */
export function changesOn(copy: SecretMetadata, now: number): Change[] {
  // A time that was edited into the future would outrank every stamp.
  const listed = parseChanges(copy.annotations[ANNOTATION.changes]).filter(
    ({ at }) => at <= now + WRITE_DELAY_MS,
  );
  const unlisted = [
    { cause: 'change', at: timeOf(copy.annotations[ANNOTATION.restartDue], now), isDue: true } as const,
    { cause: 'repair', at: timeOf(copy.annotations[ANNOTATION.repairRestartDue], now), isDue: true } as const,
  ].filter(({ at }) => at > 0 && !listed.some((it) => it.at >= at));
  return [...listed, ...unlisted].map((change: MarkedChange) => ({
    ...change,
    landedAt:
      change.landedAt ??
      (isCreation(change) ? copy.createdAt : (copy.writtenAt ?? change.at + WRITE_DELAY_MS)),
    isDue: hasRestartDue(copy) ? change.isDue : undefined,
  }));
}

/**
 * The part of an earlier change that the latest does not replace. A repair never replaces a `change`, because restarts
 * for repairs are rationed.
 */
function remainderOf(earlier: MarkedChange, latest: MarkedChange): MarkedChange[] {
  if (isRepair(latest) && earlier.cause === 'change') return [earlier];
  if (!latest.keys) return [];
  const replaced = new Set(latest.keys);
  const keys = earlier.keys?.filter((key) => !replaced.has(key));
  return keys?.length === 0 ? [] : [{ ...earlier, keys }];
}

export function markOf(earlier: readonly MarkedChange[], latest: MarkedChange): string {
  const mark = formatChanges([...earlier, latest]);
  if (mark.length <= MAX_MARK_LENGTH) return mark;
  const isChangeDue = earlier.some(({ cause, isDue }) => isDue && cause === 'change');
  const cause = latest.cause === 'restore' ? 'repair' : latest.cause;
  return formatChanges([{ ...latest, keys: undefined, cause: isChangeDue ? 'change' : cause }]);
}

/** As `markOf`, but without the earlier changes and keys that the latest change covers. */
export const markWith = (earlier: readonly MarkedChange[], latest: MarkedChange): string =>
  markOf(
    earlier.flatMap((it) => remainderOf(it, latest)),
    latest,
  );
