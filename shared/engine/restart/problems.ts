// What a consumer's state is called, and what to tell the person who has to act on it.
import { RELOADS, RESTART_OPT_OUT, targetOf } from '../../model/marks.js';
import { pending } from '../../model/notices.js';
import type { Problem } from '../../model/problem.js';
import type { SecretUse } from '../../model/workloads.js';
import type { Situation } from './consumers.js';
import { isInState, isLeftToOperator, type Planned } from './plan.js';

const IF_IT_RELOADS = ` If it rereads its files by itself, annotate its pods \`${RELOADS}: 'true'\`.`;

type Reason = readonly [cause: string, fix: string];

const OTHER_OWNERS: Readonly<Record<string, Reason>> = {
  Pod: ['No controller would make it again', 'Delete the pod and create it again.'],
  Job: ["A Job's pods cannot be restarted", 'Wait for the Job to end, or run it again.'],
};

const HOLDBACKS = {
  paused: ['It is paused', 'Run `kubectl rollout resume` on it.'],
  onDelete: ['Its update strategy is OnDelete', 'Delete its pods, one at a time.'],
  partition: ['They are below its partition', 'Lower the partition, or delete those pods.'],
} satisfies Record<string, Reason>;

/** Why Secretcast cannot replace its stale pods. Nothing while they are on their way out. */
function reasonOf(
  consumer: Planned,
  situation: Situation,
  timeoutMs: number,
  isOverdue: boolean,
): Reason | undefined {
  const { kind, workload, stalePods, missed, mayRestart, reloads, restart } = consumer;
  if (stalePods.every(({ deletedAt }) => deletedAt !== undefined))
    return stalePods.some(({ deletedAt = 0 }) => situation.now > deletedAt + timeoutMs)
      ? ['They were deleted, but have not stopped', 'Check their node, and their finalizers.']
      : undefined;
  if (missed.some(({ isStranded }) => isStranded))
    return [
      'Its copy is no longer wanted there, and gets no new value',
      'If that is a mistake, restore the config or the labels. Otherwise stop its pods, or give them another Secret.',
    ];
  if (!workload)
    return Object.hasOwn(OTHER_OWNERS, kind)
      ? OTHER_OWNERS[kind]
      : [
          `Secretcast found no way to restart this ${kind}`,
          'Restart it by its own means, or delete its pods.',
        ];
  if (workload.templateFor)
    return [
      `A restart would send the Rollout ${workload.templateFor}, which shares its template, through its steps`,
      'Delete its pods, or scale it to zero.',
    ];
  if (mayRestart === false)
    return [
      `It is annotated \`${RESTART_OPT_OUT}: 'false'\``,
      'Restart it when you choose, or remove the annotation.',
    ];
  if (reloads) return [`They are older than its template's \`${RELOADS}\``, 'Delete its old pods.'];
  if (isLeftToOperator(consumer, situation))
    return [
      `It belongs to ${workload.operator?.kind} ${workload.operator?.name}, whose operator could undo a restart`,
      `Restart it through its operator. If that leaves pod annotations alone, annotate it \`${RESTART_OPT_OUT}: 'true'\`.`,
    ];
  if (workload.holdback) return HOLDBACKS[workload.holdback];
  if (restart?.isUndone)
    return [
      'Someone undid its restart',
      'Restart it yourself. To prevent this, have whatever applies it keep the `restart.secretcast.dev/` annotations.',
    ];
  return isOverdue ? ['It was restarted, but its controller has kept them', 'Delete those pods.'] : undefined;
}

function stalled(subject: string, { kind, workload }: Planned, queued: number): Problem {
  const what = workload?.hasGivenUp ? 'has passed its progress deadline' : 'has not become available';
  return {
    code: 'RestartStalled',
    subject,
    cause: `This ${kind} ${what} since its copy changed.${queued > 0 ? ` The restarts of ${queued} more wait for it.` : ''}`,
    fix: `Look at its pods. If the new value is at fault, roll the source back. To go on without this workload, annotate it \`${RESTART_OPT_OUT}: 'false'\`.`,
  };
}

const rationed = (subject: string, { kind, restart }: Planned): Problem => ({
  code: 'Contended',
  subject,
  cause: `Repairs or replacements of its copies have restarted this ${kind} three times within an hour, so the next restart waits until ${new Date(restart?.notBefore ?? 0).toISOString()}.`,
  fix: 'Stop whatever edits the copies. If its pods cannot wait, run `kubectl rollout restart` on it.',
});

function consumersStale(
  subject: string,
  { kind, stalePods, missed }: Planned,
  [cause, fix]: Reason,
): Problem {
  const isMounted = ({ name, mount }: SecretUse): boolean =>
    mount === 'volume' || !missed.some(({ copy }) => copy.endsWith(`/${name}`));
  const couldReload =
    !missed.some(({ isStranded }) => isStranded) && stalePods.every(({ uses }) => uses.every(isMounted));
  const pods = stalePods.length === 1 ? 'a pod' : `${stalePods.length} pods`;
  return {
    code: 'ConsumersStale',
    subject,
    cause: `This ${kind} ${kind === 'Pod' ? '' : `has ${pods} that `}may still hold the old value. ${cause}.`,
    fix: couldReload ? fix + IF_IT_RELOADS : fix,
  };
}

export const podsDenied = (problem: Problem): Problem => ({
  ...problem,
  cause: `${problem.cause} Restarts go on, but nothing can say that they are complete.`,
});

export const copyMissing = (subject: string): Problem =>
  pending(subject, 'A copy has gone, so its pods cannot be judged yet.');

interface Timeout {
  readonly timeoutMs: number;
  /** Whether it was restarted longer ago than that. */
  readonly isOverdue: (consumer: Planned) => boolean;
}

/** One for each consumer that someone has to act on. */
export function problemsOf(
  cluster: string,
  situation: Situation,
  consumers: readonly Planned[],
  { timeoutMs, isOverdue }: Timeout,
): Map<Planned, Problem> {
  const queued = consumers.filter((it) => isInState(it, 'queued')).length;
  function problemOf(it: Planned): Problem | undefined {
    const subject = targetOf(cluster, it);
    if (isInState(it, 'queued')) return undefined;
    if (isInState(it, 'rationed')) return rationed(subject, it);
    if (isInState(it, 'rolling'))
      return it.workload?.hasGivenUp || isOverdue(it) ? stalled(subject, it, queued) : undefined;
    const reason = reasonOf(it, situation, timeoutMs, isOverdue(it));
    return reason && consumersStale(subject, it, reason);
  }
  const problems = new Map<Planned, Problem>();
  for (const consumer of consumers) {
    const problem = problemOf(consumer);
    if (problem) problems.set(consumer, problem);
  }
  return problems;
}
