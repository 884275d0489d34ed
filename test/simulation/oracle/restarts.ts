// One restart for each change of data: no more, and none lost. Repairs get only a few.
import { keyOf, type LiveSecret } from '../../../shared/model/kubernetes.js';
import type { Write } from '../../../shared/model/ports.js';
import type { Result } from '../../../shared/model/result.js';
import type { SecretUse } from '../../../shared/model/workloads.js';
import type { Clock } from '../model/clock.js';
import { isHeldBack, type ModelWorkload } from '../model/apps.js';
import { type ModelCluster, sameData, type SecretChange } from '../model/cluster.js';
import type { Call, Fault, Invocation } from '../model/weather.js';
import type { Watcher } from '../model/world.js';
import { INJECTED } from '../scenario/names.js';
import { tenantOf } from './grants.js';
import { type History, statesSince } from './history.js';
import { mayWant } from './convergence.js';
import { holderOf } from './marks.js';
import { claimsIn, dataText } from './meaning.js';
import { replicationIn } from './origins.js';
import { differFor } from './pods.js';
import type { TenantWatcher } from './tenants.js';
import { Violation } from './violation.js';

const HOUR_MS = 3_600_000;
const MAX_REPAIR_RESTARTS = 3;

type Reach = (use: SecretUse) => boolean;

interface DataChange {
  readonly cluster: ModelCluster;
  readonly secret: LiveSecret;
  readonly at: number;
  /** It put back what the engine had written there before. */
  readonly isRepair: boolean;
  /** The uses for which it may be a reason to restart. Without this, all. */
  readonly reach?: Reach;
  /** The workloads that must be restarted for it. */
  readonly consumers: readonly ModelWorkload[];
  /** Set when a webhook undid this invocation's change, which it can learn only from the answer. */
  readonly undoneFor?: Invocation;
}

const mayRestart = ({ annotations }: ModelWorkload): boolean =>
  annotations['secretcast.dev/restart'] !== 'false' && !('secretcast.dev/reloads' in annotations);

const uses = (workload: ModelWorkload, { namespace, name }: LiveSecret, how: Reach = () => true): boolean =>
  workload.namespace === namespace &&
  workload.uses.some((use) => use.name === name && how(use)) &&
  mayRestart(workload);

const hasOnlyLaterPods = ({ apps }: ModelCluster, workload: ModelWorkload, written: LiveSecret): boolean =>
  apps
    .podsOf(keyOf(workload))
    .every((pod) =>
      pod.uses.every(
        ({ name, loaded }) =>
          name !== written.name || !loaded || loaded.revision > Number(written.resourceVersion),
      ),
    );

const hasChanges = ({ annotations }: LiveSecret): boolean => 'secretcast.dev/changes' in annotations;

export class RestartWatcher implements Watcher {
  readonly #changes: DataChange[] = [];
  /** By workload UID, when it last became available. */
  readonly #recoveredAt = new Map<string, number>();
  /** Each invocation and place of a create. A replacement is tried before the delete. */
  readonly #tried = new Set<string>();
  /** By place, the copy that was deleted to be replaced. */
  readonly #replaced = new Map<string, DataChange>();
  /** By place, the holder and data of the engine's last change. */
  readonly #written = new Map<string, { written: string; by: Invocation }>();
  /** The clusters in which the engine was ever denied a list of pods or Rollouts. */
  readonly #denied = new Set<string>();
  /** Those in which a fault denied a list of pods, so that an operator's workload may have been restarted. */
  readonly #podsDenied = new Set<string>();
  /** Those that met a fault or lost a race, and so may have failed to withdraw a restart. */
  readonly #disturbed = new WeakSet<Invocation>();

  /** By workload, the invocations that tried to restart it. */
  readonly #restarters = new Map<string, Invocation[]>();
  /** The UIDs of the workloads from which someone took a stamp. */
  readonly #unstamped = new Set<string>();

  constructor(
    private readonly clock: Clock,
    private readonly history: History,
    private readonly tenants: TenantWatcher,
  ) {}

  faulted({ by, method, cluster }: Call, fault: Fault): void {
    this.#disturbed.add(by);
    if (method === 'listPods' && fault.kind === 'fail' && fault.code === 'Forbidden')
      this.#podsDenied.add(cluster!);
  }

  called({ method, cluster, subject, by }: Call, result: unknown): void {
    if (
      (method === 'listPods' || method === 'listRollouts') &&
      (result as Result<unknown>).kind === 'unknown'
    )
      this.#denied.add(cluster!);
    if (method === 'updateSecret' && (result as Write).kind !== 'done') this.#disturbed.add(by);
    if (method === 'restartWorkload')
      this.#restarters.set(`${cluster}/${subject}`, [
        ...(this.#restarters.get(`${cluster}/${subject}`) ?? []),
        by,
      ]);
    if (method === 'createSecret') this.#tried.add(`${by.id} ${cluster}/${subject}`);
  }

  secretChanged(cluster: ModelCluster, { before, after }: SecretChange, call: Call | undefined): void {
    if (!call) return;
    const secret = (after ?? before)!;
    const place = `${cluster.name}/${keyOf(secret)}`;
    const reach: Reach = (use) => !before || !after || differFor(use, before.data, after.data);
    const consumers = [...cluster.workloads.values()].filter(
      (workload) => uses(workload, secret, reach) && !workload.operator,
    );
    // A new revision cannot be told from a rotation while the copy holds someone else's data.
    const written = `${holderOf(cluster.name, secret)} ${secret.annotations['secretcast.dev/revision']} ${dataText(secret.data)}`;
    const last = this.#written.get(place);
    // A job that met a fault may never have learnt that its write landed.
    const isRepair = before !== undefined && last?.written === written && !this.#disturbed.has(last.by);
    const isOwnChange = !before || dataText(before.data) !== dataText(secret.data);
    if (after && isOwnChange) this.#written.set(place, { written, by: call.by });
    const change = { cluster, secret, at: this.clock.now, isRepair, consumers };
    const replaced = this.#replaced.get(place);
    this.#replaced.delete(place);
    if (!after) {
      if (this.#tried.has(`${call.by.id} ${place}`)) this.#replaced.set(place, change);
    } else if (before) {
      // What only a webhook changed may cause a restart, and need not.
      const mayDoubtPods =
        hasChanges(after) &&
        (!hasChanges(before) || holderOf(cluster.name, before) !== holderOf(cluster.name, after));
      // Pods that are older than a first mark, or that have another holder's stamp, are in doubt.
      if (mayDoubtPods) this.#changes.push({ ...change, isRepair: false, consumers: [] });
      if (!sameData(before.data, after.data))
        this.#changes.push(isOwnChange ? { ...change, reach } : { ...change, consumers: [] });
      else if (after.data.has(INJECTED))
        this.#changes.push({ ...change, isRepair: false, consumers: [], undoneFor: call.by });
    } else if (replaced) {
      const differs: Reach = (use) => differFor(use, replaced.secret.data, after.data);
      const owed = replaced.consumers.filter((workload) => uses(workload, after, differs));
      this.#changes.push({ ...change, consumers: this.#isRemembered(replaced, after) ? owed : [] });
    } else {
      const hadSecret = this.history
        .place(cluster.name, keyOf(secret))
        .some(({ state }) => state && state !== after);
      this.#changes.push({ ...change, consumers: [], reach: (use) => use.isOptional || hadSecret });
    }
  }

  /** Between the delete and the create, only the table knows that a restart will be due, and for whom. */
  #isRemembered({ cluster, secret, at }: DataChange, replacement: LiveSecret): boolean {
    const isSameHolder = holderOf(cluster.name, secret) === holderOf(cluster.name, replacement);
    // A pass is over within five minutes of reading the table.
    return (
      isSameHolder &&
      dataText(secret.data) !== dataText(replacement.data) &&
      this.history.tableLostAt < at - 300_000
    );
  }

  workloadChanged(cluster: ModelCluster, after: ModelWorkload, before: ModelWorkload | undefined): void {
    if (after.available) this.#recoveredAt.set(after.uid, this.clock.now);
    if (before && Object.keys(after.podAnnotations).length < Object.keys(before.podAnnotations).length)
      this.#unstamped.add(after.uid);
    if (after.restarts === before?.restarts || !before) return;
    if (after.operator && !this.#denied.has(cluster.name) && !this.#podsDenied.has(cluster.name))
      throw new Violation('restarts', `${cluster.name}/${keyOf(after)} was restarted behind its operator`);
    const causes = this.#changes.filter(
      (change) =>
        change.cluster === cluster &&
        uses(after, change.secret, change.reach) &&
        (!change.undoneFor || this.#disturbed.has(change.undoneFor)) &&
        this.#restartsOf(change).includes(true),
    );
    // With its stamp taken off, and its job's record lost, nothing shows that a restart was made.
    const restarters = this.#unstamped.has(after.uid)
      ? this.#restarters.get(`${cluster.name}/${keyOf(after)}`)
      : [];
    const forgotten =
      restarters?.filter((it) => this.#disturbed.has(it) || it.startedAt <= this.history.tableLostAt)
        .length ?? 0;
    if (after.restarts.length > causes.length + forgotten) {
      const counts = `${after.restarts.length} restarts for ${causes.length} changes of data`;
      throw new Violation('restarts', `${cluster.name}/${keyOf(after)} has had ${counts}`);
    }
    const since = Math.max(this.clock.now - HOUR_MS, this.history.tableLostAt);
    const forRepairs =
      after.restarts.filter((at) => at > since).length - causes.filter(({ isRepair }) => !isRepair).length;
    if (forRepairs > MAX_REPAIR_RESTARTS) {
      const what = `${cluster.name}/${keyOf(after)} was restarted ${forRepairs} times in an hour for repairs`;
      throw new Violation('work is bounded', what);
    }
  }

  /** A workload that was due a restart for this write, and has not become available since. */
  unrecoveredFrom(written: LiveSecret): string | undefined {
    const change = this.#changes.find(({ secret }) => secret === written);
    const sick =
      change &&
      this.#owed(change).find((it) => !isHeldBack(it) && this.#recoveredAt.get(it.uid)! < change.at);
    return sick && keyOf(sick);
  }

  /** For when the fleet has converged. */
  findLost(): Violation | undefined {
    for (const change of this.#changes) {
      const { cluster, secret, at } = change;
      const holder = holderOf(cluster.name, secret);
      const { config } = this.history;
      const declared = config.clusters.find((it) => it.name === cluster.name);
      const namespace = cluster.namespaces.get(secret.namespace);
      const owner = replicationIn(config, holder);
      // A replication that was renamed while paused has not taken over its copies yet.
      const awaitsOwner =
        !owner &&
        !tenantOf(holder) &&
        config.replications.some(
          (it) => it.paused && declared && namespace && mayWant(it, declared, namespace),
        );
      // Only the table remembers a name that the replication no longer gives.
      const isForgotten =
        this.history.tableLostAt > at &&
        owner &&
        declared &&
        namespace &&
        !claimsIn(this.history, owner, declared, namespace).some(({ name }) => name === secret.name);
      if (owner?.paused || awaitsOwner || declared?.paused || isForgotten) continue;
      const lost = this.#owed(change).find(({ restarts }) => (restarts.at(-1) ?? 0) < at);
      if (lost)
        return new Violation(
          'restarts',
          `${cluster.name}/${keyOf(lost)} never saw the change of ${secret.name}`,
        );
    }
    return undefined;
  }

  /** Whether the writer asked for restarts, in each of its declarations. */
  #restartsOf({ cluster, secret }: DataChange): boolean[] {
    const holder = holderOf(cluster.name, secret);
    // Which of a tenant's specs was running is not known, so its restarts are only bounded.
    if (tenantOf(holder)) return [this.tenants.mayRestart(holder!), false];
    return this.history.declarations.flatMap(({ state }) => {
      const replication = replicationIn(state, holder);
      return replication ? replication.restart === true : [];
    });
  }

  /** The consumers as they are now. The debt is recorded on the copy, so it lapses if the copy does. */
  #owed(change: DataChange): ModelWorkload[] {
    const { cluster, secret, at, consumers } = change;
    const holder = holderOf(cluster.name, secret);
    const states = statesSince(this.history.place(cluster.name, keyOf(secret)), at + 1);
    const stands = states.every(
      (state) => state?.uid === secret.uid && holderOf(cluster.name, state) === holder,
    );
    if (!stands || this.#restartsOf(change).includes(false)) return [];
    return consumers.flatMap((consumer) => {
      const workload = cluster.workloads.get(keyOf(consumer));
      const mayBeUnseen = consumer.kind === 'Rollout' && this.#denied.has(cluster.name);
      // Someone else may have replaced its pods first.
      const isSpared =
        workload && (workload.restarts.at(-1) ?? 0) < at && hasOnlyLaterPods(cluster, workload, secret);
      return workload?.uid === consumer.uid && !mayBeUnseen && !isSpared ? workload : [];
    });
  }
}
