// When, and in which namespaces, the consumers are looked at next.
import { awaitsPods, type RestartReport, type RestartState } from '../../model/restarts.js';

/** With more namespaces than this, the record names none, and all are checked. */
const MAX_NAMESPACES = 2000;
/** These are small, because a unit's record holds the reports of all its clusters. */
const MAX_REPORTED_NAMESPACES = 100;
const MAX_REPORTED_CONSUMERS = 3;

type Namespaces = RestartState['namespaces'];

export function joinNamespaces(some: Namespaces, more: Namespaces): Namespaces {
  const all = some && more && [...new Set([...some, ...more])];
  return all && all.length <= MAX_NAMESPACES ? all.toSorted() : undefined;
}

export const needsTimer = (state: RestartState): boolean => awaitsPods(state) || state.problems.length > 0;

/** A delivery asked for it, or its own timer is overdue and may be lost. */
export const isRestartDue = (state: RestartState, now: number): boolean =>
  state.isDue === true || (needsTimer(state) && (state.wakeAt ?? 0) < now);

export function restartReportOf(state: RestartState | undefined): RestartReport {
  if (!state || !(state.isDue || awaitsPods(state))) return { restarting: 0 };
  return {
    restarting: Math.max(state.restarting, state.isDue ? 1 : 0),
    stale: state.stale,
    isRestartDue: state.isDue,
    restartNamespaces:
      (state.namespaces?.length ?? 0) <= MAX_REPORTED_NAMESPACES ? state.namespaces : undefined,
    awaitedConsumers: state.consumers
      ?.filter((it) => it.state === 'stale' || it.state === 'restarting')
      .slice(0, MAX_REPORTED_CONSUMERS),
  };
}
