// Restarts the consumers of a unit's copies in one cluster, and judges their pods. Nothing else changes a workload.
import type { EnginePorts } from '../../model/engine-ports.js';
import type { RestartJob } from '../../model/job.js';
import { keyOf } from '../../model/kubernetes.js';
import { hasRestartDue } from '../../model/marks.js';
import { isFailure, worstOf } from '../../model/notices.js';
import type { DeliveryRecord } from '../../model/records.js';
import { isRestartDue, type RestartState } from '../../model/restarts.js';
import { deliveryKey, write } from '../../state/records.js';
import { type Assignment, progressJobs, readAssignment, supersession } from '../copies/assignment.js';
import { deliverJob } from '../placement.js';
import { backoff, isStaleTimer, retryAt, setTimer } from '../timer.js';
import { clearMarks } from './marks.js';
import { isInState, type Planned, planRestarts } from './plan.js';
import { type Started, startRestarts } from './start.js';
import { summarize } from './summary.js';
import { survey } from './survey.js';

/** Availability gates a wave, so it is never polled less often than this. Once stalled, it backs off. */
const MAX_POLL_ATTEMPTS = 8;

interface Progress {
  readonly delivery: DeliveryRecord;
  readonly restarts: RestartState;
  /** Some restart is under way, and nothing says that it has failed. */
  readonly isMoving: boolean;
  /** When the rationed restarts may be made. */
  readonly turns: readonly number[];
}

function isMoving(
  { consumers, problems: refusals }: Started,
  { problems, stale = 0 }: RestartState,
): boolean {
  if (problems.some(({ code }) => code === 'RestartStalled')) return false;
  const stuck = problems.filter(({ code }) => code === 'ConsumersStale' || code === 'Forbidden').length;
  const isQueued = ({ restart }: Planned): boolean => restart?.state === 'queued' && refusals.length === 0;
  return stale > stuck || consumers.some((it) => isInState(it, 'rolling') || isQueued(it));
}

/** Undefined when a newer revision or deploy got in the way. */
async function restartConsumers(
  assignment: Assignment,
  delivery: DeliveryRecord,
  before: RestartState,
): Promise<Progress | undefined> {
  const listing = await survey(assignment, delivery, before);
  if (listing.kind === 'unknown') {
    const guess = { isDue: undefined, restarting: Math.max(before.restarting, 1), stale: undefined };
    return {
      delivery,
      restarts: { ...before, ...guess, problems: [listing.problem] },
      isMoving: false,
      turns: [],
    };
  }
  if (await supersession(assignment)) return undefined;

  const { copies, situation } = listing.value;
  const { ports, unit, cluster } = assignment;
  if (copies.isAnyMissing)
    await ports.queue.send([deliverJob(unit, cluster.name, { cause: 'event', hintedAt: ports.now() })]);
  const started = await startRestarts(assignment, delivery, planRestarts(situation));
  const { consumers } = started;
  const awaited = new Set(consumers.flatMap(({ restart }) => restart?.unseen ?? []).map(({ copy }) => copy));
  const due = copies.present.filter(hasRestartDue);
  const cleared = await clearMarks(
    assignment,
    delivery,
    due.filter((copy) => !awaited.has(keyOf(copy))),
  );
  const restarts = summarize(assignment, before, {
    ...listing.value,
    ...started,
    marked: due.flatMap((copy) => (cleared.copies.has(copy) ? [] : copy.namespace)),
    problems: [...started.problems, ...cleared.problems],
  });
  return {
    delivery: cleared.delivery,
    restarts,
    isMoving: isMoving(started, restarts),
    turns: consumers.flatMap(({ restart }) => restart?.notBefore ?? []),
  };
}

export async function restart(job: RestartJob, ports: EnginePorts): Promise<void> {
  const assignment = await readAssignment(ports, job);
  const last = assignment?.item?.body;
  const before = last?.restarts;
  // The delivery of a newer revision is on its way, and asks again.
  if (!assignment || !last || !before || last.revision !== assignment.revision.sequence) return;
  const isNeeded =
    job.wakeAt === undefined ? isRestartDue(before, ports.now()) : !isStaleTimer(job, before.wakeAt);
  if (!isNeeded) return ports.queue.send(progressJobs(assignment, last));

  const progress = await restartConsumers(assignment, last, before);
  if (!progress) return ports.queue.send([job]);
  const problems = worstOf(progress.restarts.problems, ports.limits.problems);
  for (const problem of problems.filter(isFailure)) ports.telemetry.problem(problem);
  // Polls are not failures: however many there were, they must not use up the retries.
  const attempts = Math.min(
    progress.restarts.attempts + 1,
    progress.isMoving ? MAX_POLL_ATTEMPTS : problems.length > 0 ? Infinity : 0,
  );
  const now = ports.now();
  const times = [
    ...retryAt(problems, attempts, now),
    ...(progress.isMoving ? backoff(attempts, now) : []),
    ...progress.turns,
  ];
  const again: RestartJob = { kind: 'restart', unit: job.unit, cluster: job.cluster, lane: job.lane };
  const wakeAt = await setTimer(ports, again, times, { recorded: before.wakeAt, fired: job.wakeAt });
  const delivery = { ...progress.delivery, restarts: { ...progress.restarts, problems, attempts, wakeAt } };
  const isSaved = await write(ports, deliveryKey(job.unit, job.cluster), delivery, assignment.item);
  await ports.queue.send(isSaved ? progressJobs(assignment, delivery) : [job]);
}
