// Who uses a unit's copies, and which of their pods may still hold an old value.
import { append } from '../../model/groups.js';
import { keyOf, type StringMap } from '../../model/kubernetes.js';
import { RELOADS, RESTART_OPT_OUT, RESTART_STAMP_PREFIX } from '../../model/marks.js';
import type { Owner, Pod, SecretUse, Workload } from '../../model/workloads.js';
import { type Change, isCreation, timeOf } from '../copies/changes.js';

/** Kubernetes keeps times in whole seconds, and a kubelet hears of a change a moment after it. */
const CLOCK_MARGIN_MS = 2000;

/** How far a node's clock may be from the API server's. */
const NODE_SKEW_MS = 300_000;

export interface CopyChange extends Change {
  /** `NAMESPACE/NAME`. */
  readonly copy: string;
  /** The copy is gone, or gets no new value, so a restart would not help. */
  readonly isStranded?: true;
}

export interface Situation {
  readonly stampKey: string;
  /** The stamp keys of all units. */
  readonly declaredKeys: ReadonlySet<string>;
  /** By the `NAMESPACE/NAME` of each copy. */
  readonly changes: ReadonlyMap<string, readonly CopyChange[]>;
  /** The stamps of earlier runs by workload UID, since a GitOps tool may drop ours while others still wait. */
  readonly remembered: StringMap;
  readonly workloads: readonly Workload[];
  /** Undefined when they may not be listed. */
  readonly pods: readonly Pod[] | undefined;
  /** Whether it was seen healthy after the restart with this stamp, which then is not why it is down now. */
  readonly hasRecovered: (consumer: Consumer, stampedAt: number) => boolean;
  readonly now: number;
}

export interface Consumer extends Owner {
  readonly namespace: string;
  readonly workload?: Workload;
  /** Every change of the copies that it uses. */
  readonly changes: readonly CopyChange[];
  readonly podCount: number;
  /** The time in the newest stamp that any of its pods has. */
  readonly podsStampedAt: number;
  readonly stalePods: readonly Pod[];
  /** The changes that those pods have missed. */
  readonly missed: readonly CopyChange[];
  /** The uses of its template that it does not reload by itself. */
  readonly fixedUses: readonly SecretUse[];
  /** It reloads every copy that it uses. */
  readonly reloads: boolean;
  /** What its `secretcast.dev/restart` annotation says, if anything. */
  readonly mayRestart?: boolean;
}

/** A pod that was created at this time or later has seen the change. */
export const freshFrom = ({ landedAt }: Change): number => landedAt + CLOCK_MARGIN_MS;

export const touches = (use: SecretUse, { keys }: Change): boolean =>
  /* guard: changed-keys */ !keys || !use.keys || use.keys.some((key) => keys.includes(key));

export const stampsIn = (annotations: StringMap): [string, string][] =>
  Object.entries(annotations).filter(([key]) => key.startsWith(RESTART_STAMP_PREFIX));

/** A stamp under an undeclared key may be ours from before a rename. It counts if it has a change's exact time. */
export const ownStamps = (
  { stampKey, declaredKeys, now }: Situation,
  annotations: StringMap,
  changes: readonly Change[],
): string[] =>
  stampsIn(annotations).flatMap(([key, stamp]) =>
    key === stampKey || (!declaredKeys.has(key) && changes.some(({ at }) => at === timeOf(stamp, now)))
      ? stamp
      : [],
  );

export const changesOf = (
  { changes }: Situation,
  namespace: string,
  { name }: SecretUse,
): readonly CopyChange[] => changes.get(keyOf({ namespace, name })) ?? [];

const isOfCopy = ({ changes }: Situation, namespace: string, { name }: SecretUse): boolean =>
  changes.has(keyOf({ namespace, name }));

/** Whether, by its times, the pod may have read the Secret before the change. */
function predates(pod: Pod, use: Pod['uses'][number], change: Change): boolean {
  const isOlder = pod.createdAt < /* guard: doubt */ freshFrom(change);
  if (!isCreation(change)) return isOlder && touches(use, change);
  const hasReadIt = (use.startedAt ?? Infinity) < (change.presentAt ?? 0) - NODE_SKEW_MS;
  if (use.isOptional) return /* guard: optional-use */ isOlder && !hasReadIt;
  // A container waits for a Secret that it needs. One that started earlier read another of the same name.
  return change.cause === 'create' && isOlder && (use.startedAt ?? Infinity) < change.landedAt;
}

const stampTimeOf = (situation: Situation, pod: Pod, changes: readonly Change[]): number =>
  Math.max(0, ...ownStamps(situation, pod.annotations, changes).map((stamp) => timeOf(stamp, situation.now)));

/** A pod that has the stamp of a change was made after it, whatever the clocks say. */
const missedBy = (situation: Situation, pod: Pod, uses: Pod['uses'], stampedAt: number): CopyChange[] =>
  uses.flatMap((use) =>
    changesOf(situation, pod.namespace, use).filter((it) => it.at > stampedAt && predates(pod, use, it)),
  );

/** What the first of the annotations that has the key says. */
function flagOf(key: string, ...all: (StringMap | undefined)[]): boolean | undefined {
  const text = all
    .find((annotations) => annotations?.[key])
    ?.[key]?.trim()
    .toLowerCase();
  return text === 'true' || text === 'false' ? text === 'true' : undefined;
}

/**
 * The uses that `reloads` does not cover: only files in a volume are updated, never the environment. But if a pod has
 * no Secret in a file, the annotation can only be about its other uses, so it covers them all.
 */
const unreloaded = <Use extends SecretUse>(uses: readonly Use[]): Use[] =>
  uses.some(({ mount }) => mount) ? uses.filter(({ mount }) => mount !== 'volume') : [];

function consumerOf(
  situation: Situation,
  place: Owner & { namespace: string },
  pods: readonly Pod[],
  workload?: Workload,
): Consumer {
  const { namespace, kind, name } = place;
  const uses = [...(workload?.uses ?? []), ...pods.flatMap((pod) => pod.uses)];
  const changes = [...new Set(uses.flatMap((use) => changesOf(situation, namespace, use)))];
  const fixedIn = <Use extends SecretUse>(all: readonly Use[], annotations: StringMap): Use[] =>
    (flagOf(RELOADS, workload?.annotations, annotations) ? unreloaded(all) : all).filter((use) =>
      isOfCopy(situation, namespace, use),
    );
  const judged = pods.map((pod) => {
    const fixed = fixedIn(pod.uses, pod.annotations);
    const stampedAt = stampTimeOf(situation, pod, changes);
    return { pod, fixed, stampedAt, missed: missedBy(situation, pod, fixed, stampedAt) };
  });
  const fixedUses = workload ? fixedIn(workload.uses, workload.podAnnotations) : [];
  return {
    namespace,
    kind,
    name,
    workload,
    changes,
    podCount: pods.length,
    podsStampedAt: judged.reduce((latest, { stampedAt }) => Math.max(latest, stampedAt), 0),
    stalePods: judged.flatMap(({ pod, missed }) => (missed.length > 0 ? pod : [])),
    missed: [...new Set(judged.flatMap(({ missed }) => missed))],
    fixedUses,
    reloads: workload
      ? flagOf(RELOADS, workload.annotations, workload.podAnnotations) === true && fixedUses.length === 0
      : judged.every(({ fixed }) => fixed.length === 0),
    mayRestart: flagOf(RESTART_OPT_OUT, workload?.annotations, workload?.podAnnotations),
  };
}

export const idOf = (namespace: string, { kind, name }: Owner): string => `${namespace}/${kind}/${name}`;

/**
 * A Rollout may borrow a Deployment's template. Changing that template would send the Rollout through every canary
 * step, so the uses are counted as the Rollout's, and it is restarted instead.
 */
function withLentTemplates(workloads: readonly Workload[]): Workload[] {
  const byId = new Map(workloads.map((it) => [idOf(it.namespace, it), it]));
  const lenderOf = ({ namespace, templateFrom: name }: Workload): Workload | undefined =>
    name === undefined ? undefined : byId.get(idOf(namespace, { kind: 'Deployment', name }));
  const borrowers = new Map(workloads.map((it) => [lenderOf(it), it.name]));
  return workloads.map((it) => {
    const { uses, podAnnotations } = lenderOf(it) ?? it;
    const templateFor = borrowers.get(it);
    return { ...it, uses: templateFor ? [] : uses, podAnnotations, templateFor };
  });
}

export function consumersOf(situation: Situation): Consumer[] {
  const usesCopy = ({ namespace, uses }: Workload | Pod): boolean =>
    uses.some((use) => isOfCopy(situation, namespace, use));
  const podsByOwner = new Map<string, Pod[]>();
  for (const pod of situation.pods?.filter(usesCopy) ?? [])
    append(podsByOwner, idOf(pod.namespace, pod.owner), pod);
  const ofWorkloads = withLentTemplates(situation.workloads).flatMap((workload) => {
    const id = idOf(workload.namespace, workload);
    const pods = podsByOwner.get(id) ?? [];
    podsByOwner.delete(id);
    return pods.length > 0 || usesCopy(workload) ? consumerOf(situation, workload, pods, workload) : [];
  });
  // The pods that are left belong to no listed workload, such as those of a Job.
  const ofOthers = [...podsByOwner.values()].flatMap((pods) =>
    pods[0] ? consumerOf(situation, { namespace: pods[0].namespace, ...pods[0].owner }, pods) : [],
  );
  return [...ofWorkloads, .../* guard: other-owners */ ofOthers];
}
