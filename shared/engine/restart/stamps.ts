// The value of a pod template's stamp: the time of the change that it saw, and of its recent restarts for repairs.
import { timeOf, WRITE_DELAY_MS } from '../copies/changes.js';

/** The most restarts of one workload that repairs may cause. */
const RATION = { restarts: 3, withinMs: 3_600_000 };

const iso = (time: number): string => new Date(time).toISOString();

export const stampOf = (changedAt: number, repairs: readonly number[]): string =>
  [iso(changedAt), ...(repairs.length > 0 ? ['repairs:', ...repairs.map(iso)] : [])].join(' ');

/** Oldest first. They are in the stamp, so the ration holds across units, workers and a lost table. */
export function recentRepairRestarts(stamps: readonly string[], now: number): number[] {
  const times = stamps.flatMap((stamp) => stamp.split(' ').slice(2)).map((text) => timeOf(text, now));
  return [...new Set(times)]
    .filter((time) => now - time < RATION.withinMs + WRITE_DELAY_MS)
    .toSorted((a, b) => a - b);
}

export const nextRepairRestartAt = (repairs: readonly number[]): number =>
  repairs.length < RATION.restarts
    ? 0
    : (repairs.at(-RATION.restarts) ?? 0) + RATION.withinMs + WRITE_DELAY_MS;
