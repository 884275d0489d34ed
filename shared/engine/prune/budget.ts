// The count of recent deletes. It is one record for the whole fleet, so concurrent workers cannot overspend it.
import type { Ports } from '../../model/ports.js';
import { shortDigest } from '../../state/digest.js';
import { budgetKey, update } from '../../state/records.js';

/** An hour, plus the longest that a delete can come after it was allowed. */
const WINDOW_MS = 65 * 60_000;
/** More would not fit in a table item, and a limit so high guards nothing. */
const MAX_ENTRIES = 20_000;

/** Charges the budget for all of the copies, or for none. A delete that is tried again is charged only once. */
export async function spend(
  ports: Pick<Ports, 'table' | 'randomId' | 'now'>,
  budget: string,
  uids: readonly string[],
  maxDeletes: number,
): Promise<'allowed' | 'exceeded' | 'busy'> {
  let isExceeded = false;
  const written = await update(ports, budgetKey(budget), (before = {}) => {
    const now = ports.now();
    const recent = Object.entries(before).filter(
      ([, time]) => /* guard: budget-window */ now - time < WINDOW_MS,
    );
    const entries = new Map([...recent, ...uids.map((uid) => [shortDigest(uid), now] as const)]);
    isExceeded = /* guard: budget */ entries.size > maxDeletes;
    return isExceeded ? undefined : Object.fromEntries([...entries].slice(-MAX_ENTRIES));
  });
  return written ? 'allowed' : isExceeded ? 'exceeded' : 'busy';
}
