// What the table holds about the consumers of a unit's copies in one cluster.
import type { StringMap } from './kubernetes.js';
import type { Problem } from './problem.js';
import type { Owner } from './workloads.js';

/** Worst first. It is `unknown` when its pods were not listed. */
export const CONSUMER_STATES = ['stale', 'restarting', 'unknown', 'reloads', 'fresh'] as const;

/** A workload, or another owner of pods, that uses a copy. */
export interface ConsumerRecord extends Owner {
  readonly namespace: string;
  readonly state: (typeof CONSUMER_STATES)[number];
}

export interface RestartCounts {
  /** Workloads that await a restart, or are not yet available after one. These hold up a wave. */
  readonly restarting: number;
  /** Other owners that have a stale pod. It is at least 1 while pods may not be listed. */
  readonly stale?: number;
  /** A workload was seen restarting. `restarting` alone may be a guess, after a failed list or for a missing copy. */
  readonly hasSeenRestarting?: true;
}

export interface RestartState extends RestartCounts {
  /** Set by a delivery, and cleared once the consumers have been listed. */
  readonly isDue?: true;
  /** The namespaces that have yet to be found in order. Without this, any may be. */
  readonly namespaces?: readonly string[];
  readonly problems: readonly Problem[];
  /** When the last workload was restarted, or the first was found unavailable. */
  readonly waitingSince?: number;
  /** The stamp that each restarted workload was given, by its UID, for as long as that may matter. */
  readonly stamps?: StringMap;
  /** By `NAMESPACE/NAME`, the mark of changes of each copy whose pods are awaited, in case the copy goes. */
  readonly marks?: StringMap;
  /** Those that are not fresh come first. */
  readonly consumers?: readonly ConsumerRecord[];
  /** Some were left out of `consumers`. */
  readonly hasMoreConsumers?: true;
  readonly checkedAt?: number;
  readonly attempts: number;
  readonly wakeAt?: number;
}

/** The part of a delivery's report that is about restarts. */
export interface RestartReport extends RestartCounts {
  /** The consumers have yet to be listed, so `restarting` is a guess. */
  readonly isRestartDue?: true;
  /** Where the counts come from. Without this, they may come from any namespace. */
  readonly restartNamespaces?: readonly string[];
  /** The first few that are counted. */
  readonly awaitedConsumers?: readonly ConsumerRecord[];
}

/** Whether some pod may still hold an old value. */
export const awaitsPods = ({ restarting, stale = 0 }: RestartCounts): boolean => restarting + stale > 0;

/** With more namespaces than this, the record names none, and all are checked. */
const MAX_NAMESPACES = 2000;

type Namespaces = RestartState['namespaces'];

export function joinNamespaces(some: Namespaces, more: Namespaces): Namespaces {
  const all = some && more && [...new Set([...some, ...more])];
  return all && all.length <= MAX_NAMESPACES ? all.toSorted() : undefined;
}

export const needsTimer = (state: RestartState): boolean => awaitsPods(state) || state.problems.length > 0;

/** A delivery asked for it, or its own timer is overdue and may be lost. */
export const isRestartDue = (state: RestartState, now: number): boolean =>
  state.isDue === true || (needsTimer(state) && (state.wakeAt ?? 0) < now);
