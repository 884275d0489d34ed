// The real engine and ingest code, deployed on the modelled world.
import { readStatus, type Status } from '../../shared/commands/status.js';
import { startWait, type WaitOptions } from '../../shared/commands/wait.js';
import type { Config, Replication } from '../../shared/config/schema.js';
import { auditEventJobs } from '../../shared/hints/audit-events.js';
import { secretEventJobs } from '../../shared/hints/secret-events.js';
import { deploy } from '../../shared/worker/deploy.js';
import { jobsFor } from '../../shared/hints/ingest.js';
import type { Deployment } from '../../shared/generators/deployment.js';
import { runJob } from '../../shared/worker/run.js';
import { sweepJobs } from '../../shared/worker/schedule.js';
import type { Job } from '../../shared/model/job.js';
import type { Ports } from '../../shared/model/ports.js';
import { WatcherFunction } from './model/watcher-function.js';
import type { Call, Fault } from './model/weather.js';
import { type Functions, World } from './model/world.js';

/** Long enough for the engine's second look at a source, and for a namespace or a workload to finish. */
const SETTLE_MS = 15_000;

const hint = async ({ table, queue, now }: Ports, jobsOf: (deployment: Deployment, now: number) => Job[]) =>
  queue.send(await jobsFor(table, (deployment) => jobsOf(deployment, now())));

const FUNCTIONS: Functions = {
  worker: runJob,
  secretEvents: (event, ports) => hint(ports, (deployment, now) => secretEventJobs(deployment, event, now)),
  auditEvents: (cluster, events, ports) =>
    hint(ports, (deployment, now) =>
      deployment.clusters.some((it) => it.name === cluster && it.watch && !it.audit)
        ? []
        : auditEventJobs(deployment, { cluster, events }, now),
    ),
};

/** An installation with the one cluster `hub`. */
export const configOf = (...replications: Replication[]): Config => ({
  name: 'test',
  clusters: [{ name: 'hub', eks: { name: 'hub' } }],
  replications,
});

export const sweepFunction = (ports: Ports): Promise<void> => hint(ports, sweepJobs);

/**
 * Act on `cluster(name)` and `secretsManager`, then `settle()` or `advance()`: time passes in no other way.
 * There are no faults until `inject` or `weather` brings them, and no sweep but by `sweep()`.
 */
export class Fleet extends World {
  #watcherFunction: WatcherFunction | undefined;

  constructor(seed = 1) {
    super(seed, FUNCTIONS);
  }

  /** It exists from the first time that it is asked for. */
  watcherFunction(): WatcherFunction {
    return (this.#watcherFunction ??= new WatcherFunction(this));
  }

  /** Deploys, and settles. */
  async deploy(config: Config): Promise<void> {
    this.installation = config.name;
    if (config.clusters.some(({ watch }) => watch)) this.watcherFunction();
    await this.run((ports) => deploy(config, ports));
    await this.settle();
  }

  /** Runs one scheduled sweep, and settles. */
  async sweep(): Promise<void> {
    await this.run(sweepFunction);
    await this.settle();
  }

  status(): Promise<Status> {
    return this.run(({ table, now }) => readStatus(table, now()));
  }

  /** Returns the poll of one `wait`. Ports work only while their invocation runs, so each poll gets its own. */
  startWait(options: WaitOptions): ReturnType<typeof startWait> {
    const ports = {} as Ports;
    let poll: ReturnType<typeof startWait> | undefined;
    return () =>
      this.run((fresh) => {
        Object.assign(ports, fresh);
        return (poll ??= startWait(ports, options))();
      });
  }

  /** Runs code that uses the ports, such as a status query, and lets time pass until it returns. */
  async run<T>(code: (ports: Ports) => Promise<T>): Promise<T> {
    let result: { value: T } | undefined;
    let error: unknown = new Error('The code crashed, or never returned.');
    let hasEnded = false;
    const watched = (ports: Ports) =>
      code(ports).catch((thrown: unknown) => Promise.reject((error = thrown)));
    this.invoke(watched, (outcome) => {
      hasEnded = true;
      if (outcome.ok) result = outcome;
    });
    await this.clock.runWhile(() => !hasEnded);
    if (!result) throw error;
    return result.value;
  }

  /** Lets `quietMs` pass, then goes on until no job is running or queued. Later retries stay waiting. */
  async settle(quietMs = SETTLE_MS): Promise<void> {
    await this.advance(quietMs);
    await this.clock.runWhile(() => !this.isIdle);
  }

  advance(durationMs: number): Promise<void> {
    return this.clock.advance(durationMs);
  }

  /** Gives the fault to the next `times` calls that match. Returns a function that ends it. */
  inject(
    match: Partial<Omit<Call, 'by'>> | ((call: Call) => boolean),
    fault: Fault = { kind: 'fail' },
    times = Infinity,
  ): () => void {
    const matches = (call: Call): boolean =>
      typeof match === 'function'
        ? match(call)
        : Object.entries(match).every(([key, value]) => call[key as keyof Call] === value);
    const before = this.weather;
    let left = times;
    this.weather = { ...before, fault: (call) => (matches(call) && left-- > 0 ? fault : before.fault(call)) };
    return () => void (left = 0);
  }

  /** Loses every event from Secrets Manager and the audit logs. Returns a function that ends it. */
  dropEvents(): () => void {
    const before = this.weather;
    let isDropping = true;
    this.weather = { ...before, eventDelaysMs: () => (isDropping ? [] : before.eventDelaysMs()) };
    return () => void (isDropping = false);
  }

  /** A list that gains every call that takes effect from now on. */
  recordCalls(): Call[] {
    const calls: Call[] = [];
    this.watchers.push({ called: (call) => calls.push(call) });
    return calls;
  }
}
