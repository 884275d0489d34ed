// Folds what one run of `restart` saw and did into the restart state.
import type { StringMap } from '../../model/kubernetes.js';
import type { Problem } from '../../model/problem.js';
import {
  CONSUMER_STATES,
  type ConsumerRecord,
  joinNamespaces,
  type RestartState,
} from '../../model/restarts.js';
import { formatChanges, type MarkedChange } from '../../state/changes-mark.js';
import type { Assignment } from '../copies/assignment.js';
import { timeOf } from '../copies/changes.js';
import { namespaceIn } from './copies.js';
import { isInState, type Planned } from './plan.js';
import { copyMissing, podsDenied, problemsOf } from './problems.js';
import { recentRepairRestarts } from './stamps.js';
import type { Started } from './start.js';
import type { Survey } from './survey.js';

/** These keep the record within DynamoDB's item size. */
const MAX_REMEMBERED_STAMPS = 1000;
const MAX_CONSUMERS = 200;
const MAX_WHOLE_MARKS = 100;
const MAX_MARKS = 2000;

interface Run extends Started, Survey {
  /** The namespaces of the copies that still have a restart mark. */
  readonly marked: readonly string[];
}

const isRestarting = (consumer: Planned): boolean => isInState(consumer, 'queued', 'rationed', 'rolling');

const isAwaited = (consumer: Planned): boolean => isRestarting(consumer) || consumer.stalePods.length > 0;

function stateOf(
  consumer: Planned,
  problem: Problem | undefined,
  { situation, postponed }: Survey,
): ConsumerRecord['state'] {
  if (problem?.code === 'ConsumersStale') return 'stale';
  if (isAwaited(consumer)) return 'restarting';
  if (consumer.reloads) return 'reloads';
  return situation.pods && !postponed.has(consumer.namespace) ? 'fresh' : 'unknown';
}

/** Keeps the earlier records of the namespaces that this run did not check. */
function withConsumers(
  before: RestartState,
  seen: readonly ConsumerRecord[],
): Pick<RestartState, 'consumers' | 'hasMoreConsumers'> {
  const { namespaces, consumers = [], hasMoreConsumers } = before;
  const elsewhere = consumers.filter(({ namespace }) => namespaces?.includes(namespace) === false);
  const all = [...seen, ...elsewhere].toSorted(
    (a, b) => CONSUMER_STATES.indexOf(a.state) - CONSUMER_STATES.indexOf(b.state),
  );
  return {
    consumers: all.slice(0, MAX_CONSUMERS),
    hasMoreConsumers: all.length > MAX_CONSUMERS || (namespaces && hasMoreConsumers),
  };
}

/** Stamps are remembered until the restarts have settled, and after that while they count against the ration. */
function stampsAfter({ situation: { remembered, now }, consumers }: Run, isSettled: boolean): StringMap {
  const stillMatters = (stamp: string): boolean =>
    !isSettled || recentRepairRestarts([stamp], now).length > 0;
  const seen = consumers.flatMap(({ workload, restart }) => {
    const stamp = restart?.state === 'queued' ? undefined : restart?.stamp;
    return workload && stamp && stillMatters(stamp) ? [[workload.uid, stamp] as const] : [];
  });
  const earlier = Object.entries(remembered).filter(([, stamp]) => stillMatters(stamp));
  return Object.fromEntries([...earlier, ...seen].slice(-MAX_REMEMBERED_STAMPS));
}

/** The latest change, treated as a change of all keys. It errs towards calling a pod stale. */
const briefMark = (changes: readonly MarkedChange[]): string =>
  formatChanges(
    changes
      .toSorted((a, b) => a.at - b.at)
      .slice(-1)
      .map((it) => ({ ...it, cause: 'change', keys: undefined })),
  );

/** The marks of the copies whose pods are awaited. A copy that this run could not judge keeps its earlier mark. */
function marksAfter(before: RestartState, { copies, denial }: Run, awaited: readonly Planned[]): StringMap {
  const isUnjudged = (key: string): boolean =>
    !copies.changes.has(key) &&
    (copies.isAnyMissing || before.namespaces?.includes(namespaceIn(key)) === false);
  const keys = new Set([
    ...awaited.flatMap(({ missed, restart }) =>
      [...missed, ...(restart?.unseen ?? [])].map(({ copy }) => copy),
    ),
    ...Object.keys(before.marks ?? {}).filter((key) => denial && copies.changes.has(key)),
  ]);
  const earlier = Object.entries(before.marks ?? {}).filter(([key]) => isUnjudged(key));
  const format = earlier.length + keys.size <= MAX_WHOLE_MARKS ? formatChanges : briefMark;
  const fresh = [...keys].map((key) => [key, format(copies.changes.get(key) ?? [])] as const);
  return Object.fromEntries([...earlier, ...fresh].slice(0, MAX_MARKS));
}

export function summarize(
  { ports, unit, cluster, revision }: Assignment,
  before: RestartState,
  run: Run,
): RestartState {
  const { situation, consumers, hasStarted, denial, marked } = run;
  const isCopyMissing = run.copies.isAnyMissing;
  const { timeoutMs } = revision.spec;
  const now = ports.now();
  // A stamp dates the copy's change and not the restart, so a stall is timed from the restart if that is later.
  const waitingSince = hasStarted ? now : (before.waitingSince ?? now);
  const isOverdue = ({ restart }: Planned): boolean =>
    now - Math.max(waitingSince, timeOf(restart?.stamp, now)) > timeoutMs;
  const problems = problemsOf(cluster.name, situation, consumers, { timeoutMs, isOverdue });
  const awaited = consumers.filter(isAwaited);
  const restarting = awaited.filter(isRestarting).length;
  const records = consumers.map((it): ConsumerRecord => {
    const { namespace, kind, name } = it;
    return { namespace, kind, name, state: stateOf(it, problems.get(it), run) };
  });
  const unsettled = joinNamespaces(
    marked,
    awaited.map(({ namespace }) => namespace),
  );
  return {
    restarting: Math.max(restarting, Number(isCopyMissing)),
    hasSeenRestarting: restarting > 0 || undefined,
    stale:
      Math.max(
        /* guard: stale-pods */ awaited.length - restarting,
        /* guard: pods-denied */ denial ? 1 : 0,
      ) || undefined,
    namespaces: denial ? undefined : joinNamespaces(unsettled, isCopyMissing ? before.namespaces : []),
    problems: [
      ...run.problems,
      ...(denial ? [podsDenied(denial)] : []),
      ...(isCopyMissing ? [copyMissing(`${unit.replication} in ${cluster.name}`)] : []),
      ...problems.values(),
    ],
    attempts: hasStarted ? 0 : before.attempts,
    waitingSince: awaited.some((it) => isInState(it, 'queued', 'rolling', 'done')) ? waitingSince : undefined,
    stamps: stampsAfter(run, unsettled?.length === 0 && !isCopyMissing && !denial),
    marks: marksAfter(before, run, awaited),
    ...withConsumers(before, records),
    checkedAt: now,
  };
}
