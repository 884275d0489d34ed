// The status of one unit. Receipts, metrics, `status` and `wait` all read this one judgement.
import { earliest } from '../../content/expiry.js';
import type { ClusterConfig } from '../../model/cluster.js';
import type { Declarations } from '../../model/declarations.js';
import type { ReplicationCounts } from '../../model/events.js';
import { held, isFailure, paused, pending, sourceLost, sourceMissing } from '../../model/notices.js';
import { distinct, isRetried, type Problem } from '../../model/problem.js';
import type { CopyCounts, DeliveryReport, Expiry, UnitRecord } from '../../model/records.js';
import { awaitsPods } from '../../model/restarts.js';
import type { Unit } from '../../model/unit.js';
import { activeCluster, clustersOf } from '../placement.js';
import { releasedTo } from '../revisions.js';

const WORST_FIRST = ['Halted', 'Failed', 'Pending', 'Held', 'Paused', 'Restarting', 'InSync'] as const;

export type State = (typeof WORST_FIRST)[number];

export const worstState = (states: readonly State[]): State =>
  WORST_FIRST.find((state) => states.includes(state)) ?? 'InSync';

export interface ClusterStatus extends CopyCounts {
  readonly cluster: string;
  readonly state: State;
  /** The revision that the counts and problems are about. */
  readonly revision?: number;
  /** Every copy was written or read back at the newest revision. */
  readonly isCurrent: boolean;
  readonly restarting: number;
  readonly problems: readonly Problem[];
}

export interface UnitStatus {
  readonly state: State;
  /** The source is well, and every cluster is current. */
  readonly isCurrent: boolean;
  /** Why it still has copies in clusters that it no longer selects. Nothing looks at the pods there. */
  readonly leftovers: readonly Problem[];
  /** It is current, and no pod holds an older value. Never without `restart`, since nothing then looks at pods. */
  readonly isRestarted: boolean;
  readonly counts: ReplicationCounts;
  readonly clusters: readonly ClusterStatus[];
  /** Of the source and the rollout; each cluster has its own. */
  readonly problems: readonly Problem[];
  readonly failures: readonly Problem[];
  readonly expiry?: Expiry;
}

export interface Facts {
  readonly declarations: Declarations;
  readonly unit: Unit;
  readonly record: UnitRecord | undefined;
}

export const rotationFailed = (subject: string): Problem => ({
  code: 'RotationFailed',
  subject,
  cause: 'Secrets Manager reported that a rotation failed. The copies still hold the current version.',
  fix: "Read the rotation function's log, then rotate again.",
});

export const isComplete = ({
  listed,
  copies,
  current,
}: Pick<DeliveryReport, 'listed' | 'copies' | 'current'>): boolean => listed && current === copies;

export const isUnfinished = (report: DeliveryReport | undefined): boolean =>
  report !== undefined && (awaitsPods(report) || report.problems.some(isRetried));

function rolloutProblems({ replication, member }: Unit, { rollout }: UnitRecord): Problem[] {
  const subject = member === undefined ? replication : `${replication} (${member})`;
  if (rollout.halted) {
    const cause = `Wave ${rollout.wave + 1} did not become and stay healthy in time, so later clusters keep the value they have.`;
    const fix = `Roll the source back, or mend the wave and run \`secretcast approve ${replication}\`.`;
    return [{ code: 'Halted', subject, cause, fix }];
  }
  if (!rollout.stalled) return [];
  const cause = `The last wave has waited since ${new Date(rollout.heldSince ?? 0).toISOString()}, which is longer than the soaks and timeouts explain.`;
  const fix = 'Each change starts the waves again, so change the source less often, or shorten the soaks.';
  return [{ code: 'RolloutStalled', subject, cause, fix }];
}

function sourceProblems(
  unit: Unit,
  record: UnitRecord | undefined,
  clusters: readonly ClusterStatus[],
): Problem[] {
  if (!record) return [];
  const { source } = record;
  // A copy that waits for its new name is no longer counted, but has a problem.
  const hasCopies = clusters.some(
    ({ cluster, state, copies }) => state !== 'Paused' && (copies > 0 || cluster in record.pruneProblems),
  );
  // A set's members come and go, so a member's missing source is a problem only while copies of it are kept.
  const isMissed = (keepsCopies: boolean): boolean => !unit.policy.sourceMayGo || (keepsCopies && hasCopies);
  return [
    ...source.problems,
    ...(source.warnings ?? []),
    ...source.accepted
      .filter(({ gone }) => gone === 'deleted' && isMissed(unit.spec.onSourceDeleted !== 'delete'))
      .map(({ id }) => sourceMissing(id)),
    ...source.accepted
      .filter(({ gone }) => gone === 'lost' && isMissed(true))
      .map(({ id }) => sourceLost(id)),
    ...(source.refused ? [source.refused.problem] : []),
  ];
}

function clusterStatus({ unit, record }: Facts, cluster: ClusterConfig): ClusterStatus {
  const subject = `${unit.replication} in ${cluster.name}`;
  const last = record?.reports[cluster.name];
  const released = releasedTo(record, cluster.name);
  const report = last?.revision === released?.sequence ? last : undefined;
  const status = (state: State, own: readonly Problem[], isCurrent: boolean = false): ClusterStatus => {
    const problems = [...own, ...((state !== 'Paused' && record?.pruneProblems[cluster.name]) || [])];
    return {
      cluster: cluster.name,
      state: problems.some(isFailure) ? 'Failed' : state,
      revision: last?.revision,
      isCurrent,
      copies: last?.copies ?? 0,
      current: last?.current ?? 0,
      restarting: last?.restarting ?? 0,
      problems,
    };
  };

  if (unit.paused) return status('Paused', []);
  if (cluster.paused) return status('Paused', [paused(cluster.name)]);
  if (record?.generation !== unit.generation)
    return status('Pending', [pending(subject, 'The source has not been looked at since the last deploy.')]);
  if (released !== record.revisions[0])
    return status('Held', [
      held(subject, 'The rollout has not reached this cluster.'),
      ...(report?.problems ?? []),
    ]);
  if (!report) return status('Pending', [pending(subject, 'The newest revision is on its way.')]);
  // At the newest revision, only the source holds copies back, and that has a problem of its own.
  if (!isComplete(report))
    return status(
      'Pending',
      report.problems.filter(({ code }) => code !== 'Held'),
    );
  return status(awaitsPods(report) ? 'Restarting' : 'InSync', report.problems, true);
}

export const notYetRemoved = ({ replication }: Unit, cluster: string): Problem =>
  pending(
    `${replication} in ${cluster}`,
    'The cluster is no longer selected, and its copies have yet to be removed.',
  );

function leftoversOf(
  { declarations, unit }: Facts,
  { pruneProblems, leaving = [] }: UnitRecord,
  selected: readonly ClusterStatus[],
): Problem[] {
  return [...new Set([...Object.keys(pruneProblems), ...leaving])]
    .filter((name) => !selected.some(({ cluster }) => cluster === name))
    .flatMap((name) =>
      activeCluster(declarations, name) ? (pruneProblems[name] ?? notYetRemoved(unit, name)) : paused(name),
    );
}

export function statusOf(facts: Facts): UnitStatus {
  const { declarations, unit } = facts;
  const clusters = clustersOf(declarations, unit.spec).map((cluster) => clusterStatus(facts, cluster));
  const sum = (count: (cluster: ClusterStatus) => number): number =>
    clusters.reduce((total, cluster) => total + count(cluster), 0);
  const counts = {
    clusters: clusters.length,
    copies: sum(({ copies }) => copies),
    current: sum(({ revision, current }) => (revision === facts.record?.revisions[0].sequence ? current : 0)),
    restarting: sum(({ restarting }) => restarting),
  };
  const record = unit.paused ? undefined : facts.record;
  const ofSource = unit.paused ? [paused(unit.replication)] : sourceProblems(unit, record, clusters);
  const leftovers = record ? leftoversOf(facts, record, clusters) : [];
  const problems = [...(record ? rolloutProblems(unit, record) : []), ...ofSource, ...leftovers];
  const failures = distinct([...problems, ...clusters.flatMap((it) => it.problems)].filter(isFailure));

  const isObserved = record?.generation === unit.generation;
  const isSettled =
    isObserved &&
    record.source.undecidedUntil === undefined &&
    !record.source.accepted.some((it) => it.unconfirmed);
  const states = clusters.map(({ state }) => state);
  if (record?.rollout.halted) states.push('Halted');
  if (failures.length > 0) states.push('Failed');
  if (ofSource.some(({ code }) => code === 'Paused')) states.push('Paused');
  else if (!isSettled) states.push('Pending');
  const isCurrent = isObserved && ofSource.length === 0 && clusters.every((it) => it.isCurrent);
  return {
    state: worstState(states),
    isCurrent,
    isRestarted:
      isCurrent &&
      unit.spec.restart === true &&
      !Object.values(record.reports).some(awaitsPods) &&
      leftovers.length === 0,
    leftovers,
    counts,
    clusters,
    problems,
    failures,
    expiry: earliest(Object.values(facts.record?.reports ?? {}).map(({ expiry }) => expiry)),
  };
}

export const lagSecondsOf = (record: UnitRecord | undefined, now: number): number =>
  Math.max(0, now - (record?.behindSince ?? now)) / 1000;
