// A resource's status, as kstatus, `kubectl wait`, Flux and Argo CD read it.
import { isFailure } from '../../model/notices.js';
import { isTransient, type Problem, distinct } from '../../model/problem.js';
import { tenantName } from '../../config/tenant-names.js';
import type { Condition, ReplicationResource, ResourceStatus } from '../../model/tenants.js';
import type { UnitStatus } from '../../engine/status/unit.js';

const MAX_MESSAGE_PROBLEMS = 5;

export interface Verdict {
  readonly installation: string;
  readonly cluster: string;
  /** Of the spec and its grants. */
  readonly problems: readonly Problem[];
  /** Absent when nothing of it runs. */
  readonly status?: UnitStatus;
  readonly revision?: number;
}

/** Whether the problem needs someone to act. */
const stalls = (problem: Problem): boolean =>
  problem.code === 'Halted' || (isFailure(problem) && !isTransient(problem));

function summarize({
  problems: own,
  status,
}: Verdict): Pick<Condition, 'reason' | 'message'> & { holds: Condition['type'] | undefined } {
  const running = status
    ? [...status.problems, ...status.failures, ...status.clusters.flatMap(({ problems }) => problems)]
    : [];
  const problems = distinct([...own, ...running]).toSorted((a, b) => Number(stalls(b)) - Number(stalls(a)));
  const [first] = problems;
  if (first) {
    const message = problems
      .slice(0, MAX_MESSAGE_PROBLEMS)
      .map(({ subject, cause, fix }) => `${subject}: ${cause} Fix: ${fix}`)
      .join('\n');
    return {
      holds: stalls(first) ? 'Stalled' : status?.state === 'Paused' ? undefined : 'Reconciling',
      reason: first.code,
      message,
    };
  }
  if (status?.state === 'InSync')
    return {
      holds: 'Ready',
      reason: 'InSync',
      message:
        status.counts.copies > 0
          ? 'Every copy holds the current revision.'
          : 'There is no copy: no namespace is selected and granted, or the target is the source itself.',
    };
  return status?.state === 'Restarting'
    ? {
        holds: 'Reconciling',
        reason: 'Restarting',
        message:
          status.counts.restarting > 0
            ? `Workloads still restarting: ${status.counts.restarting}.`
            : 'Pods with the old value are still stopping.',
      }
    : {
        holds: 'Reconciling',
        reason: 'Pending',
        message: 'A change of the source is being confirmed or delivered.',
      };
}

export function statusFor(resource: ReplicationResource, verdict: Verdict, now: number): ResourceStatus {
  const { holds, reason, message } = summarize(verdict);
  const observedGeneration = resource.generation;
  const condition = (type: Condition['type']): Condition => {
    const status = type === holds ? 'True' : 'False';
    const before = resource.status.conditions?.find((it) => it.type === type && it.status === status);
    const lastTransitionTime =
      before?.lastTransitionTime ?? new Date(now).toISOString().replace(/\.\d+Z$/, 'Z');
    return {
      type,
      status,
      reason,
      message: type === 'Ready' || type === holds ? message : '',
      observedGeneration,
      lastTransitionTime,
    };
  };
  return {
    observedGeneration,
    installation: verdict.installation,
    replication: tenantName({ ...resource, cluster: verdict.cluster }),
    revision: String(verdict.revision ?? ''),
    copies: verdict.status?.counts.copies ?? 0,
    current: verdict.status?.counts.current ?? 0,
    conditions: [condition('Ready'), condition('Reconciling'), condition('Stalled')],
  };
}
