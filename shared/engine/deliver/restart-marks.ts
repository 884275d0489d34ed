// The marks by which a write tells `restart` what pods may have missed.
import { keyOf, type LiveSecret, type ObjectName } from '../../model/kubernetes.js';
import { ANNOTATION, hasRestartDue } from '../../model/marks.js';
import { awaitsPods, type RestartState } from '../../model/restarts.js';
import { changedKeys } from '../../model/sealed.js';
import { formatChanges, type MarkedChange, parseChanges } from '../../state/changes-mark.js';
import { changesOn, isRepair, markOf, markWith } from '../copies/changes.js';
import { originMarkOf } from '../copies/marks.js';
import { hasVerified, slotOf } from '../copies/places.js';
import type { Pass, Situation } from './types.js';

type Marks = Record<string, string | undefined>;

const awaitsPodsIn = (restarts: RestartState, { namespace }: ObjectName): boolean =>
  (restarts.isDue || awaitsPods(restarts)) && (restarts.namespaces?.includes(namespace) ?? true);

/** A copy that is made again has lost its marks, so the record says what its predecessor may have held. */
function creationAt(
  { item, replacements, edits }: Pass,
  place: ObjectName,
  isSameData: boolean,
): { creation: Omit<MarkedChange, 'at'>; kept?: MarkedChange[] } {
  const key = keyOf(place);
  // The pods' start times would show the replacement too, but we may lack the right to list pods.
  if (replacements.places.has(key))
    return { creation: { cause: isSameData ? 'repair' : 'change', isDue: true } };
  if (!isSameData)
    return { creation: { cause: item && hasVerified(item.body, slotOf(place)) ? 'change' : 'create' } };
  const restarts = item?.body.restarts;
  const restore = { cause: 'restore', presentAt: edits.get(key)?.at } as const;
  const mark = restarts?.isDue ? undefined : restarts?.marks?.[key];
  const mayHaveStalePods = restarts && awaitsPodsIn(restarts, place);
  if (!(/* guard: lost-changes */ mayHaveStalePods)) return { creation: restore };
  return mark === undefined
    ? { creation: { cause: 'repair' } }
    : { creation: restore, kept: parseChanges(mark) };
}

/** Data that we wrote while `restart` was off has no mark, and dates from our last write at the latest. */
function unmarkedChange(live: LiveSecret, at: number): MarkedChange | undefined {
  if (!(ANNOTATION.origin in live.annotations)) return undefined;
  const landedAt = live.writtenAt ?? live.changedAt;
  if (landedAt > live.createdAt) return { cause: 'repair', at, landedAt };
  // Kubernetes keeps whole seconds, so the data may have changed until the second of its creation was over.
  return { cause: 'create', at, landedAt: landedAt + 1000 };
}

/**
 * A `restore` entry records a time when the copy was missing. No later change replaces it, so drop such entries once
 * no pod is awaited, or they would pile up.
 */
function withoutSettledGaps({ item }: Pass, live: LiveSecret, known: MarkedChange[]): MarkedChange[] {
  const restarts = item?.body.restarts;
  const isSettled = restarts && !awaitsPodsIn(restarts, live) && !hasRestartDue(live);
  return isSettled ? known.filter(({ cause }) => cause !== 'restore') : known;
}

function dueMarks(mark: string, change: MarkedChange): Marks {
  // A first copy gets no restart-due mark, which saves the write that removes it. Its delivery record shows it is new.
  const due = change.cause === 'create' ? undefined : new Date(change.at).toISOString();
  return {
    [ANNOTATION.changes]: mark,
    ...(isRepair(change)
      ? { [ANNOTATION.repairRestartDue]: due }
      : { [ANNOTATION.restartDue]: due, [ANNOTATION.repairRestartDue]: undefined }),
  };
}

/** The record can lack a write that landed: the answer was lost, or this worker read the record before it. */
const wasWrittenAt = ({ revision, origin }: Pass, { annotations }: LiveSecret): boolean =>
  annotations[ANNOTATION.revision] === String(revision.sequence) &&
  annotations[ANNOTATION.origin] === originMarkOf(origin);

function marksFor(
  pass: Pass,
  { place, live, content, isSameData, isRepair: wasVerified, isWritten, isReplaced }: Situation,
): Marks {
  const at = pass.ports.now();
  if (!live) {
    const { creation, kept = [] } = creationAt(pass, place, wasVerified);
    const change = { ...creation, at };
    return dueMarks(markOf(kept, change), change);
  }
  const marked = changesOn(live, at);
  const unmarked = marked.length === 0 ? unmarkedChange(live, at) : undefined;
  const known = unmarked ? [unmarked] : marked;
  // A pod with an optional reference can start between the delete and the create, and then has none of the keys.
  const gap = isReplaced && ({ cause: 'restore', at, presentAt: at } as const);
  const kept = gap ? withoutSettledGaps(pass, live, known) : known;
  if (!isSameData) {
    const keys = Object.values(changedKeys(live.data, content.data)).flat();
    const cause = wasVerified || wasWrittenAt(pass, live) ? 'repair' : 'change';
    const change = { cause, at, keys, isDue: true } as const;
    return dueMarks(markWith(gap ? [...kept, gap] : kept, change), change);
  }
  if (gap) return dueMarks(markOf(kept, gap), gap);
  if (unmarked)
    return {
      [ANNOTATION.changes]: formatChanges([unmarked]),
      [ANNOTATION.repairRestartDue]: new Date(at).toISOString(),
    };
  // A change with no `landedAt` is dated by the copy's last write. This write moves that time, so store the dates.
  return isWritten && marked.length > 0 ? { [ANNOTATION.changes]: formatChanges(marked) } : {};
}

export function restartMarksOf(pass: Pass, situation: Situation): Marks {
  const before = situation.live?.annotations ?? {};
  const changes = { [ANNOTATION.changes]: before[ANNOTATION.changes] };
  if (!pass.spec.restart) return situation.isSameData ? changes : {};
  return {
    ...changes,
    [ANNOTATION.restartDue]: before[ANNOTATION.restartDue],
    [ANNOTATION.repairRestartDue]: before[ANNOTATION.repairRestartDue],
    ...marksFor(pass, situation),
  };
}
