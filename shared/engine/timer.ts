// Each record has at most one pending timer, so retries never multiply, and waiting runs no Lambda.
import type { Job } from '../model/job.js';
import type { Ports } from '../model/ports.js';
import { isRetried, isTransient, type Problem } from '../model/problem.js';

/** How far the clocks of two Lambdas are trusted to agree. */
export const CLOCK_SKEW_MS = 250;

/** SQS delays a message no longer. A timer that fires early sets the next. */
const MAX_DELAY_MS = 900_000;

/** Both last about a day. After that only an event, a sweep or a deploy tries again. */
const QUICK = { firstMs: 1000, growth: 1.5, maxMs: 300_000, attempts: 300 };
const SLOW = { firstMs: 10_000, growth: 3, maxMs: MAX_DELAY_MS, attempts: 100 };

/** When to try again after this many failures in a row, if at all. */
export function backoff(attempts: number, now: number, pace: typeof QUICK = QUICK): number[] {
  if (attempts < 1 || /* guard: last-retry */ attempts > pace.attempts) return [];
  return [
    now + /* guard: backoff */ Math.round(Math.min(pace.firstMs * pace.growth ** (attempts - 1), pace.maxMs)),
  ];
}

const DAY_MS = 86_400_000;

/** The same where no attempts are counted: each wait is as long as the time since `since`, for a day. */
export function backoffSince(since: number, now: number, maxMs: number): number[] {
  const waitedMs = now - since;
  return waitedMs < DAY_MS ? [now + Math.min(maxMs, Math.max(QUICK.firstMs, waitedMs))] : [];
}

/** A problem that needs someone to act is tried again too, but less often. */
export const retryAt = (problems: readonly Problem[], attempts: number, now: number): number[] =>
  problems.some(isRetried) ? backoff(attempts, now, problems.some(isTransient) ? QUICK : SLOW) : [];

export const nextAttempts = (problems: readonly Problem[], before: number = 0): number =>
  problems.some(isRetried) ? before + 1 : 0;

/** Whether the job is neither a retry's timer nor the result of an event. */
export const isScheduled = ({ hintedAt, wakeAt }: Job): boolean =>
  hintedAt === undefined && wakeAt === undefined;

/** Whether the job is a timer that its record no longer names. */
export const isStaleTimer = ({ wakeAt }: Job, recorded: number | undefined): boolean =>
  wakeAt !== undefined && wakeAt !== recorded;

/** Whether work that began at `startedAt` has seen all that the hint could be about. This is how jobs coalesce. */
export const isHintCovered = ({ hintedAt = Infinity }: Job, startedAt: number = 0): boolean =>
  hintedAt + CLOCK_SKEW_MS < startedAt;

/**
 * Sees that `job` runs by the first of `times`, and returns the `wakeAt` to record. Call it before the record
 * is written: a timer too many is harmless, and one too few is not.
 */
export async function setTimer(
  ports: Pick<Ports, 'queue' | 'now'>,
  job: Job,
  times: readonly number[],
  timers: { readonly recorded: number | undefined; readonly fired: number | undefined },
): Promise<number | undefined> {
  if (times.length === 0) return undefined;
  const now = ports.now();
  const wakeAt = Math.max(now + 1, Math.min(now + MAX_DELAY_MS, ...times));
  const { recorded, fired } = timers;
  if (recorded !== undefined && recorded !== fired && recorded > now && recorded <= wakeAt) return recorded;
  await ports.queue.sendLater({ ...job, wakeAt }, wakeAt - now);
  return wakeAt;
}
