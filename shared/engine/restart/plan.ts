// Which workloads need a restart. The state is on the copies and the workloads, so a crash loses none of it.
import type { StringMap } from '../../model/kubernetes.js';
import type { Workload } from '../../model/workloads.js';
import { isRepair, timeOf, WRITE_DELAY_MS } from '../copies/changes.js';
import {
  changesOf,
  type Consumer,
  consumersOf,
  type CopyChange,
  ownStamps,
  type Situation,
  stampsIn,
  touches,
} from './consumers.js';
import { nextRepairRestartAt, recentRepairRestarts, stampOf } from './stamps.js';

export interface PlannedRestart {
  /** `rationed` has had its share of restarts for repairs. `rolling` is restarted, and not yet available. */
  readonly state: 'queued' | 'rationed' | 'rolling' | 'done';
  /** The stamp that it has, or is to get. */
  readonly stamp: string;
  /** The changes that it has yet to be restarted for. */
  readonly unseen: readonly CopyChange[];
  readonly notBefore?: number;
  /** We stamped it, and someone took the stamp off. */
  readonly isUndone?: boolean;
}

/** `restart` is missing when it has never needed one, or must be left alone. */
export type Planned = Consumer & { readonly restart?: PlannedRestart };

/** Whether a stamp replaces its pods. If not, it is still stamped for its next pods, but nothing waits for it. */
export const rollsByItself = ({ holdback }: Workload): boolean =>
  /* guard: holdback */ holdback !== 'paused' && holdback !== 'onDelete';

export const isInState = ({ workload, restart }: Planned, ...states: PlannedRestart['state'][]): boolean =>
  workload !== undefined &&
  restart !== undefined &&
  rollsByItself(workload) &&
  states.includes(restart.state);

/** A change to a Rollout's template would start a canary, so its stamp is on the Rollout itself. */
const stampedPart = ({ kind, annotations, podAnnotations }: Workload): StringMap =>
  kind === 'Rollout' ? annotations : podAnnotations;

/**
 * An operator may undo our stamp, which rolls the pods twice, so its workloads are reported as stale instead. If pods
 * may not be listed, nothing could be reported, and they are restarted after all.
 */
export const isLeftToOperator = ({ workload, mayRestart }: Consumer, { pods }: Situation): boolean =>
  /* guard: operator */ workload?.operator !== undefined && mayRestart !== true && pods !== undefined;

function unseenChanges(
  situation: Situation,
  { missed, fixedUses, podCount, podsStampedAt, stalePods }: Consumer,
  workload: Workload,
  stampedAt: number,
): CopyChange[] {
  // Someone else has replaced its pods since, and they are well.
  if (workload.available && podCount > 0 && stalePods.length === 0) return [];
  const due = fixedUses.flatMap((use) =>
    changesOf(situation, workload.namespace, use).filter(
      (it) =>
        it.isDue && touches(use, it) && it.at > Math.max(workload.createdAt - WRITE_DELAY_MS, podsStampedAt),
    ),
  );
  return [...due, ...missed].filter(({ at, isStranded }) => at > stampedAt && !isStranded);
}

function restartOf(situation: Situation, consumer: Consumer): PlannedRestart | undefined {
  const { declaredKeys, remembered, now } = situation;
  const { workload, changes, reloads, mayRestart } = consumer;
  if (
    !workload ||
    workload.templateFor ||
    reloads ||
    mayRestart === false ||
    isLeftToOperator(consumer, situation)
  )
    return undefined;
  const annotations = stampedPart(workload);
  const all = stampsIn(annotations);
  const present = ownStamps(situation, annotations, changes);
  const [ours] = [...present, remembered[workload.uid]]
    .filter((stamp) => stamp !== undefined)
    .toSorted((a, b) => timeOf(b, now) - timeOf(a, now));
  const stampedAt = timeOf(ours, now);
  const unseen = unseenChanges(situation, consumer, workload, /* guard: seen-change */ stampedAt);
  if (unseen.length === 0) {
    const stamp = ours ?? all.find(([key]) => !declaredKeys.has(key))?.[1];
    const isUndone = ours !== undefined && !present.includes(ours);
    if (stamp === undefined) return undefined;
    const isOver =
      workload.available || /* guard: recovered */ situation.hasRecovered(consumer, timeOf(stamp, now));
    return { state: isOver ? 'done' : 'rolling', stamp, unseen, isUndone };
  }
  const repairs = recentRepairRestarts([...all.map(([, it]) => it), remembered[workload.uid] ?? ''], now);
  const isForRepairs = unseen.every(isRepair);
  const notBefore = isForRepairs ? nextRepairRestartAt(repairs) : 0;
  if (/* guard: ration */ now < notBefore)
    return { state: 'rationed', stamp: stampOf(stampedAt, repairs), unseen, notBefore };
  const changedAt = Math.max(...unseen.map(({ at }) => at));
  return { state: 'queued', stamp: stampOf(changedAt, isForRepairs ? [...repairs, now] : repairs), unseen };
}

export const planRestarts = (situation: Situation): Planned[] =>
  consumersOf(situation).map((consumer) => ({ ...consumer, restart: restartOf(situation, consumer) }));
