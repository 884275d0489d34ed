// What a unit's record keeps of a delivery's.
import type { DeliveryRecord, DeliveryReport } from '../../model/records.js';
import { awaitsPods, type RestartReport, type RestartState } from '../../model/restarts.js';

/** These are small, because a unit's record holds the reports of all its clusters. */
const MAX_REPORTED_NAMESPACES = 100;
const MAX_REPORTED_CONSUMERS = 3;

function restartReportOf(state: RestartState | undefined): RestartReport {
  if (!state || !(state.isDue || awaitsPods(state))) return { restarting: 0 };
  return {
    restarting: Math.max(state.restarting, state.isDue ? 1 : 0),
    stale: state.stale,
    hasSeenRestarting: state.hasSeenRestarting,
    isRestartDue: state.isDue,
    restartNamespaces:
      (state.namespaces?.length ?? 0) <= MAX_REPORTED_NAMESPACES ? state.namespaces : undefined,
    awaitedConsumers: state.consumers
      ?.filter((it) => it.state === 'stale' || it.state === 'restarting')
      .slice(0, MAX_REPORTED_CONSUMERS),
  };
}

export const reportOf = ({ restarts, ...delivery }: DeliveryRecord): DeliveryReport => ({
  revision: delivery.revision,
  round: delivery.round,
  listed: delivery.listed,
  isClosed: delivery.isClosed,
  hasStrays: delivery.hasStrays,
  isSourceUnread: delivery.isSourceUnread,
  copies: delivery.copies,
  current: delivery.current,
  namespaces: delivery.namespaces,
  witness: delivery.witness,
  refusal: delivery.refusal,
  expiry: delivery.expiry,
  missedAt: delivery.missedAt,
  ...restartReportOf(restarts),
  problems: [...delivery.problems, ...(restarts?.problems ?? [])],
});
