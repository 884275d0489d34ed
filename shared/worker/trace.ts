// What passes from job to job: the id of the change, and the length of the chain.
import pMap from 'p-map';
import { type Job, namesIn } from '../model/job.js';
import type { Ports } from '../model/ports.js';

/** Lambda's own loop guard is off, so these bound a chain. A timer begins a new one, and has its own backoff. */
const FAST_HOPS = 40;
const MAX_HOPS = 200;
const SLOW_HOP_MS = 10_000;
const SEND_CONCURRENCY = 8;

/** Logs a job that is to be dropped. The next sweep takes up what is left of its work. */
export function isRunaway({ kind, hops = 0 }: Job, { telemetry }: Pick<Ports, 'telemetry'>): boolean {
  if (hops <= MAX_HOPS) return false;
  telemetry.problem({
    code: 'InternalError',
    subject: kind,
    cause: `A chain of ${MAX_HOPS} jobs did not come to rest, and was ended.`,
    fix: 'Run `secretcast refresh`. If it happens again, report it as a bug.',
  });
  telemetry.measure({ series: 'installation', of: { replication: kind }, values: { Failing: 1 } });
  return true;
}

/** Ports that put this job's change id on the jobs and log lines that it makes, unless they already have one. */
export function traced<T extends Pick<Ports, 'queue' | 'telemetry'>>(ports: T, job: Job): T {
  const { queue, telemetry } = ports;
  const hops = (job.hops ?? 0) + 1;
  const follow = (next: Job): Job => ({ ...next, changeId: next.changeId ?? job.changeId, hops });
  const followed: Pick<Ports, 'queue' | 'telemetry'> = {
    queue: {
      async send(jobs) {
        if (jobs.length === 0) return;
        if (hops <= FAST_HOPS) return queue.send(jobs.map(follow));
        await pMap(jobs, (next) => queue.sendLater(follow(next), SLOW_HOP_MS), {
          concurrency: SEND_CONCURRENCY,
        });
      },
      sendLater: (next, delayMs) =>
        queue.sendLater({ ...follow(next), ...(next.wakeAt !== undefined && { hops: undefined }) }, delayMs),
    },
    telemetry: {
      ...telemetry,
      info: (message, fields) =>
        telemetry.info(message, { ...fields, changeId: fields['changeId'] ?? job.changeId }),
      problem: (problem, fields) => telemetry.problem(problem, { ...namesIn(job), ...fields }),
    },
  };
  return { ...ports, ...followed };
}
