// A repair puts back what someone else changed. Repairs of one copy back off, so that a fight with a rival ends.
import type { Problem } from '../../model/problem.js';
import type { Repairs } from '../../model/records.js';

/** The wait after the first repair, the second, and so on. */
const WAITS_MS = [1000, 4000, 16_000, 64_000, 256_000, 900_000];
/** Longer than the longest wait, so that a rival cannot make the count start again. */
const FORGET_MS = 1_800_000;
const CONTENDED = { repairs: 3, withinMs: 600_000 };
/** Further copies share one entry, so that the record stays writable. */
const MAX_ENTRIES = 2000;
const SHARED_SLOT = '*';

export type RepairLog = Readonly<Record<string, Repairs>>;

/** What a pass did about one copy that someone had changed. */
export interface RepairAttempt {
  readonly subject: string;
  readonly isDone: boolean;
  readonly by: string | undefined;
  /** The user whom an audit event named for this very change. `by` may be a guess. */
  readonly editor?: string;
}

const lastOf = ({ times }: Repairs): number => times.at(-1) ?? 0;

export const nextRepairAt = (repairs: Repairs | undefined): number =>
  repairs?.count ? lastOf(repairs) + (WAITS_MS[Math.min(repairs.count, WAITS_MS.length) - 1] ?? 0) : 0;

export const repairsAt = (log: RepairLog, slot: string): Repairs | undefined => log[slot] ?? log[SHARED_SLOT];

/** A new revision takes the place of the repairs that were due, and must not wait as they would. */
export const recentRepairs = (log: RepairLog, isNewRevision: boolean, now: number): RepairLog =>
  Object.fromEntries(
    Object.entries(log)
      .map(([slot, it]): [string, Repairs] => [slot, isNewRevision ? { ...it, isDue: undefined } : it])
      .filter(([, it]) => it.isDue || now < lastOf(it) + FORGET_MS),
  );

function withAttempt(
  before: Repairs | undefined,
  { subject, isDone, by, editor }: RepairAttempt,
  now: number,
): Repairs {
  const { times: earlier = [], count = 0, contended } = before ?? {};
  const times = isDone ? [...earlier, now].slice(-CONTENDED.repairs) : earlier;
  const isFight = isDone && times.length === CONTENDED.repairs && now - (times[0] ?? 0) <= CONTENDED.withinMs;
  return {
    times,
    count: count + Number(isDone),
    by: by ?? before?.by,
    isDue: !isDone || undefined,
    editor: isDone ? undefined : editor,
    contended: isFight ? subject : contended,
  };
}

/** `isBehind` says whether a slot still lacks a verified copy. */
export function logRepairs(
  before: RepairLog,
  attempts: ReadonlyMap<string, RepairAttempt>,
  isBehind: (slot: string) => boolean,
  now: number,
): RepairLog {
  const log = new Map<string, Repairs>(
    Object.entries(before).map(([slot, it]) => [
      slot,
      { ...it, isDue: (it.isDue && isBehind(slot)) || undefined },
    ]),
  );
  for (const [slot, attempt] of attempts) {
    const key = log.has(slot) || log.size < MAX_ENTRIES ? slot : SHARED_SLOT;
    const entry = withAttempt(before[key], attempt, now);
    // Repairs of different copies are no fight.
    log.set(key, key === SHARED_SLOT ? { ...entry, contended: undefined } : entry);
  }
  return Object.fromEntries(log);
}

export const contendedProblems = (log: RepairLog): Problem[] =>
  Object.values(log).flatMap(({ contended: subject, by = 'Another writer' }) =>
    subject === undefined
      ? []
      : {
          code: 'Contended',
          subject,
          cause: `${by} keeps changing this copy. It is repaired less and less often, and at least every 15 minutes.`,
          fix: 'Stop that writer, or give the copy another name. To share an object with its owner, each with other keys, use `merge`. Then run `secretcast refresh` to repair it at once.',
        },
  );

/** When a repair that waits may be made, or a fight counts as over. */
export const repairTimes = (log: RepairLog, now: number): number[] =>
  Object.values(log)
    .flatMap((it) => [
      ...(it.isDue ? [nextRepairAt(it)] : []),
      ...(it.contended ? [lastOf(it) + FORGET_MS] : []),
    ])
    .filter((time) => time > now);
