// A Lambda container: the ports of one function instance. Every call is a point where others can run.
import type { ClusterConfig } from '../../../shared/model/cluster.js';
import { eksIdentity } from '../../../shared/model/installation.js';
import type { Reach } from '../../../shared/model/place.js';
import type { Job } from '../../../shared/model/job.js';
import { jobSchema } from '../../../shared/state/messages.js';
import { keyOf, type LiveSecret, type SecretMetadata } from '../../../shared/model/kubernetes.js';
import type { Cluster, Ports, SecretQuery, Write } from '../../../shared/model/ports.js';
import { type Problem, type ProblemCode, ProblemError } from '../../../shared/model/problem.js';
import { ABSENT, found, type Read, type Result, unknown } from '../../../shared/model/result.js';
import { upgraded } from '../../../shared/upgrade/format-1.js';
import type { ModelCluster } from './cluster.js';
import { withoutValue } from './parameter-store.js';
import { type Call, type Fault, type Invocation, type Method, SOURCE_READS } from './weather.js';
import type { World } from './world.js';

const LAMBDA_TIMEOUT_MS = 300_000;
const MAX_DELAY_MS = 900_000;

export interface Running extends Invocation {
  readonly timeLimitMs?: number;
  /** Called when the function dies, or stalls for longer than its message stays hidden. */
  readonly onLost: (reason: 'crashed' | 'outlived') => void;
}

const failed = (problem: Problem): Write => ({ kind: 'failed', problem });

const thrown = (problem: Problem): never => {
  throw new ProblemError(problem);
};

const readOf = <T>(value: T | undefined): Read<T> => (value === undefined ? ABSENT : found(value));

/** The SDK repeats a put whose answer is this late. If someone has written since, the put seems to have lost. */
const PUT_REPEATED_AFTER_MS = 10_000;

const metadataOf = ({ type: _type, data: _data, immutable: _immutable, ...metadata }: LiveSecret) =>
  metadata satisfies SecretMetadata;

const listSubject = ({ objectKind, namespace = '' }: SecretQuery): string =>
  objectKind ? keyOf({ objectKind, namespace, name: '' }) : namespace;

function ifAllowed<T>({ name, apps }: ModelCluster, resource: string, items: T[]): Result<T[]> {
  const cause = `This identity may not list ${resource}.`;
  const fix = `Apply the output of \`secretcast manifests ${name}\` to the cluster.`;
  return apps.isDenied ? unknown({ code: 'Forbidden', subject: name, cause, fix }) : found(items);
}

function defaultCode({ cluster, method }: Call): ProblemCode {
  if (cluster !== undefined) return 'ClusterUnreachable';
  return SOURCE_READS.includes(method) ? 'SourceUnavailable' : 'AwsFailed';
}

function problemOf(call: Call, code = defaultCode(call)): Problem {
  const subject = [call.cluster, call.subject].filter(Boolean).join('/') || call.method;
  return { code, subject, cause: `The call ${call.method} was made to fail.`, fix: 'Wait for the retry.' };
}

/** A caller with a limit of its own stops waiting for a call that hangs. */
function within(timeoutMs: number, fault: Fault | undefined): Fault | undefined {
  const hangs =
    (fault?.kind === 'fail' && (fault.afterMs ?? 0) > timeoutMs) ||
    (fault?.kind === 'stall' && !fault.outlives && fault.ms > timeoutMs);
  return hangs ? { kind: 'fail', code: 'Timeout', afterMs: timeoutMs } : fault;
}

export class Container {
  readonly ports: Ports;
  /** Unset between invocations and after a crash. Calls that are made then never return. */
  running: Running | undefined;
  readonly #clusters = new Map<string, Cluster>();

  constructor(private readonly world: World) {
    this.ports = {
      cluster: (config) => this.#cluster(config),
      secretsManager: this.#secretsManager(),
      parameterStore: this.#parameterStore(),
      table: upgraded(this.#table()),
      queue: this.#queue(),
      events: {
        publish: (events) => this.call('publish', undefined, '', thrown, () => world.publish(events)),
      },
      telemetry: {
        info: (message, fields) => world.log({ message, ...fields }),
        problem: (problem) => world.log(problem),
        measure: (measurement) => world.log(measurement),
      },
      now: () => world.clock.now,
      randomId: () => world.random.id(),
    };
  }

  #cluster({ name }: ClusterConfig): Cluster {
    if (!this.#clusters.has(name)) this.#clusters.set(name, this.#connect(this.world.cluster(name)));
    return this.#clusters.get(name)!;
  }

  #connect(model: ModelCluster): Cluster {
    const user = eksIdentity(this.world.installation);
    const read = <T extends Read<unknown>>(
      method: Method,
      subject: string,
      effect: () => T,
      timeoutMs?: number,
    ) => this.call<T | Result<never>>(method, model.name, subject, unknown, effect, { timeoutMs });
    const write = (method: Method, subject: string, effect: () => Write, isDryRun?: boolean) =>
      this.call(method, model.name, subject, failed, effect, { isDryRun });
    return {
      listNamespaces: (only) =>
        read('listNamespaces', only ?? '', () =>
          found([...model.namespaces.values()].filter(({ name }) => name === (only ?? name))),
        ),
      getIdentity: () => read('getIdentity', '', () => found(model.identity)),
      listSecretMetadata: (query) =>
        this.call<Result<SecretMetadata[]>>(
          'listSecretMetadata',
          model.name,
          listSubject(query),
          unknown,
          () => found(model.list(query).map(metadataOf)),
          { query },
        ),
      listSecrets: (query) => this.#pages(model, query),
      getSecretMetadata: (name) =>
        read('getSecretMetadata', keyOf(name), () => {
          const secret = model.secrets.get(keyOf(name));
          return readOf(secret && metadataOf(secret));
        }),
      getSecret: (name, options) =>
        read('getSecret', keyOf(name), () => readOf(model.secrets.get(keyOf(name))), options?.timeoutMs),
      getSecretAt: (name, version) =>
        read('getSecretAt', keyOf(name), () => readOf(model.getAt(name, version))),
      createSecret: (secret, options) =>
        write('createSecret', keyOf(secret), () => model.create(secret, user, options), options?.dryRun),
      updateSecret: (secret, at, options) =>
        write('updateSecret', keyOf(secret), () => model.update(secret, at, user, options?.echo)),
      deleteSecret: (at) => write('deleteSecret', keyOf(at), () => model.delete(at, user)),
      getDefinition: () => read('getDefinition', '', () => readOf(model.resources.definition)),
      listResources: () => read('listResources', '', () => model.resources.list()),
      getResource: (name) => read('getResource', keyOf(name), () => model.resources.get(name)),
      writeStatus: (resource, status) => {
        this.world.serialize('status', status);
        return write('writeStatus', keyOf(resource), () => model.resources.writeStatus(resource, status));
      },
      // The model has no admission policies.
      getAdmissionSpec: (_kind, name) => read('getAdmissionSpec', name, () => readOf(undefined)),
      allows: () => read('allows', '', () => found(true)),
      listWorkloads: (namespace) =>
        read('listWorkloads', namespace ?? '', () => found(model.apps.list(namespace, false))),
      listRollouts: (namespace) =>
        read('listRollouts', namespace ?? '', () =>
          ifAllowed(model, 'rollouts', model.apps.list(namespace, true)),
        ),
      listPods: (namespace) =>
        read('listPods', namespace, () => ifAllowed(model, 'pods', model.apps.listPods(namespace))),
      restartWorkload: (workload, restart) =>
        write('restartWorkload', keyOf(workload), () => model.apps.restart(workload, restart)),
    };
  }

  async *#pages(model: ModelCluster, query: SecretQuery): AsyncIterable<Result<LiveSecret[]>> {
    let rest: LiveSecret[] | undefined;
    const nextPage = () => found((rest ??= model.list(query)).splice(0, this.world.pageSize));
    const subject = listSubject(query);
    let page: Result<LiveSecret[]>;
    do {
      page = await this.call<typeof page>('listSecrets', model.name, subject, unknown, nextPage, { query });
      yield page;
    } while (page.kind === 'found' && rest!.length > 0);
  }

  readonly #laggingRead = <T extends Read<unknown>>(
    method: Method,
    subject: string,
    effect: (lagMs: number) => T,
  ) =>
    this.call<T | Result<never>>(method, undefined, subject, unknown, (call) =>
      effect(this.world.weather.lagMs(call)),
    );

  #parameterStore(): Ports['parameterStore'] {
    const { parameterStore: model } = this.world;
    const read = this.#laggingRead;
    return {
      describe: (name, selector) =>
        read('describe', name, (lagMs) => {
          const answer = model.get(name, selector, lagMs);
          return answer.kind === 'found' ? found(withoutValue(answer.value)) : answer;
        }),
      open: (name, version) => read('open', name, (lagMs) => model.get(name, version, lagMs)),
      describePage: (path, token) =>
        read('describePage', `${path} ${token ?? 0}`, (lagMs) => {
          const { parameters, next } = model.page(path, token, lagMs);
          return found({ parameters: parameters.map(withoutValue), next });
        }),
      openPage: (path, token) =>
        read('openPage', `${path} ${token ?? 0}`, (lagMs) => found(model.page(path, token, lagMs))),
    };
  }

  #secretsManager(): Ports['secretsManager'] {
    const at = (reach?: Reach) => this.world.secretsManagerAt(reach);
    const read = this.#laggingRead;
    return {
      describe: (name, reach) => read('describe', name, (lagMs) => at(reach).describe(name, lagMs)),
      list: ({ prefix, tagKeys }, reach) =>
        read('list', prefix, (lagMs) => found(at(reach).list(prefix, tagKeys, lagMs))),
      getValue: (arn, versionId, reach) =>
        read('getValue', arn, (lagMs) => at(reach).getValue(arn, versionId, lagMs)),
    };
  }

  #table(): Ports['table'] {
    const { world } = this;
    const { items } = world.table;
    return {
      get: (keys) =>
        this.call('table.get', undefined, keys.join(), thrown, () => keys.map((key) => items.get(key))),
      put: async (key, { version, body }, expected) => {
        const json = world.serialize('table', body);
        const repeatedAt = world.clock.now + PUT_REPEATED_AFTER_MS;
        const isWritten = await this.call('table.put', undefined, key, thrown, () =>
          world.table.put(key, version, json, expected),
        );
        return isWritten && (world.clock.now < repeatedAt || items.get(key)?.version === version);
      },
      delete: (key) => this.call('table.delete', undefined, key, thrown, () => void items.delete(key)),
    };
  }

  #queue(): Ports['queue'] {
    const { world } = this;
    const overTheWire = (job: Job): Job => jobSchema.parse(JSON.parse(world.serialize('queue', job)));
    return {
      send: async (jobs) =>
        jobs.length === 0
          ? undefined
          : this.call('send', undefined, '', thrown, () => {
              for (const job of jobs) world.queue.send(overTheWire(job));
            }),
      sendLater: (job, delayMs) =>
        this.call('sendLater', undefined, '', thrown, () => {
          if (!(delayMs <= MAX_DELAY_MS)) throw new Error(`SQS cannot delay a message by ${delayMs} ms.`);
          const sent = overTheWire(job);
          // SQS counts delays in whole seconds.
          world.clock.after(Math.max(0, Math.ceil(delayMs / 1000)) * 1000, () => world.queue.send(sent));
        }),
    };
  }

  call<T>(
    method: Method,
    cluster: string | undefined,
    subject: string,
    onFailure: (problem: Problem) => T,
    effect: (call: Call) => T,
    { timeoutMs = Infinity, isDryRun, query }: { timeoutMs?: number } & Pick<Call, 'isDryRun' | 'query'> = {},
  ): Promise<T> {
    const { world, running } = this;
    return new Promise((resolve, reject) => {
      if (!running) return;
      const call = {
        method,
        cluster,
        subject,
        by: running,
        ...(isDryRun && { isDryRun }),
        ...(query && { query }),
      };
      const isLate = world.clock.now - running.startedAt > (running.timeLimitMs ?? LAMBDA_TIMEOUT_MS);
      const fault: Fault | undefined = isLate
        ? { kind: 'crash' }
        : within(timeoutMs, world.weather.fault(call));
      const latencyMs = world.weather.latencyMs(call);
      const perform = (): T => world.perform(call, effect);
      const answer = (result: T): void => {
        if (this.running === running) resolve(result);
      };
      if (!fault) return world.clock.after(latencyMs, () => answer(perform()));
      for (const watcher of world.watchers) watcher.faulted?.(call, fault);
      if (fault.kind === 'crash') {
        if (fault.afterEffect) world.clock.after(latencyMs, perform);
        this.running = undefined;
        running.onLost('crashed');
      } else if (fault.kind === 'stall') {
        if (fault.outlives) running.onLost('outlived');
        world.clock.after(fault.afterEffect ? latencyMs : fault.ms, () => {
          const result = perform();
          world.clock.after(fault.afterEffect ? fault.ms : 0, () => answer(result));
        });
      } else {
        if (fault.effectAfterMs !== undefined) world.clock.after(fault.effectAfterMs, perform);
        world.clock.after(fault.afterMs ?? latencyMs, () => {
          try {
            answer(onFailure(problemOf(call, fault.code)));
          } catch (error) {
            if (this.running === running) reject(error);
          }
        });
      }
    });
  }
}
