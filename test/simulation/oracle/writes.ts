// Judges each change that the engine makes to a Secret, as it lands.
import type { Config, Replication } from '../../../shared/config/schema.js';
import { keyOf } from '../../../shared/model/kubernetes.js';
import type { Clock } from '../model/clock.js';
import type { ModelCluster, SecretChange } from '../model/cluster.js';
import type { Call, Fault } from '../model/weather.js';
import type { Watcher } from '../model/world.js';
import type { Approvals } from './approvals.js';
import { CONFIG_BUDGET, DeleteBudget } from './budget.js';
import { checkRemoval } from './deletes.js';
import {
  type EngineWrite,
  type Floor,
  formerHolderIn,
  type Provenance,
  slotOf,
  viewsOf,
  violation,
} from './engine-write.js';
import type { Gate } from './gate.js';
import { tenantOf } from './grants.js';
import { type History, statesSince } from './history.js';
import { checkKeepsLastGood } from './last-good.js';
import { holderOf, isMark, markedSource, nameOf } from './marks.js';
import { claimsIn, dataText, fingerprintOf, type Input, isSet } from './meaning.js';
import { clusterIn, isNamedAsSource, isSourceNamespace, originsOf, replicationIn } from './origins.js';
import type { TenantWatcher } from './tenants.js';
import { Violation } from './violation.js';

const newFloor = (): Floor => ({ declarations: new Map(), sources: new Map(), writtenAt: 0 });

function findProvenance(write: EngineWrite, holder: string, floor: Floor): Provenance | undefined {
  const { history, secret } = write;
  const fingerprint = fingerprintOf(secret);
  const first = (input: Input): number => floor.sources.get(slotOf(input)) ?? 0;
  let tried: Replication | undefined;
  for (let index = floor.declarations.get(holder) ?? 0; index < history.declarations.length; index++) {
    const replication = replicationIn(history.declarations[index]!.state, holder);
    if (!replication || replication === tried) continue;
    tried = replication;
    for (const { cluster, namespace } of viewsOf(write)) {
      for (const claim of namespace ? claimsIn(history, replication, cluster, namespace) : []) {
        if (claim.name !== nameOf(secret)) continue;
        for (const origin of originsOf(history, claim, first)) {
          if (origin.expected.fingerprint === fingerprint) return { ...origin, claim, declaration: index };
        }
      }
    }
  }
  return undefined;
}

/** What a restore brought may be newer than all that was ever written in this place. */
function raiseFloorToRestored(write: EngineWrite, holder: string): void {
  const { sources } = write.floor;
  const restored = findProvenance({ ...write, secret: write.before! }, holder, newFloor());
  restored?.claim.inputs.forEach((input, index) =>
    sources.set(slotOf(input), Math.max(sources.get(slotOf(input)) ?? 0, restored.positions[index]!)),
  );
}

function checkNotPaused(write: EngineWrite): void {
  const { cluster, configs } = write;
  const holders = [holderOf(cluster.name, write.before), holderOf(cluster.name, write.after)];
  const isPaused = (config: Config): boolean =>
    clusterIn(config, cluster.name).paused || holders.some((name) => replicationIn(config, name)?.paused);
  if (configs.every(isPaused)) throw violation('paused', write, 'was changed while paused');
}

function checkOwnership(write: EngineWrite): void {
  const { history, cluster, before, after } = write;
  if (holderOf(cluster.name, before)) return;
  const [namespace, name] = [write.secret.namespace, nameOf(write.secret)];
  // The history already ends with this write.
  const isSource = (config: Config): boolean => isNamedAsSource(history, config, name, -2);
  if (isSourceNamespace(cluster.name, namespace) && write.configs.every(isSource)) {
    throw violation('only its own', write, 'is a source, and was written');
  }
  const holder = holderOf(cluster.name, after);
  if (!holder) throw violation('only its own', write, 'was changed, and bears no marks of ours');
  if (!before || formerHolderIn(write)) return;
  // The tenants' watcher judges whether a grant allows it.
  const mayAdopt =
    tenantOf(holder) !== undefined ||
    history.declarations.some(({ state }) => {
      const adopt = replicationIn(state, holder)?.adopt;
      return adopt === 'overwrite' || (adopt && dataText(before.data) === dataText(after!.data));
    });
  const isClaimed =
    before.ownerReferences.length > 0 || before.labels['secretcast.dev/installation'] === 'other';
  const isClone = before.annotations['secretcast.dev/target'] !== `${cluster.name}/${keyOf(before)}`;
  if (!mayAdopt || (isClaimed && !(isClone && before.ownerReferences.length === 0))) {
    throw violation('only its own', write, "was someone else's, and was taken over");
  }
}

/** The keys that some scenario config asks for. */
const ASKED_FOR = ['team', 'colour', 'note', 'share', 'owner'];

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

function checkClean(write: EngineWrite): void {
  const { before, secret } = write;
  for (const list of ['ownerReferences', 'finalizers'] as const) {
    if (secret[list].length !== (before?.[list].length ?? 0))
      throw violation('clean copies', write, `had its ${list} changed`);
  }
  // A replacement carries over what others had put on the copy that it replaces.
  const earlier = write.history.place(write.cluster.name, keyOf(secret)).slice(0, -1);
  // A copy that has lost its marks can be a source, with all that it bears.
  const sources = write.history.source(markedSource(secret) ?? markedSource(before) ?? '');
  for (const map of ['labels', 'annotations'] as const) {
    const isCarried = (key: string): boolean =>
      key === 'theirs' && sources.some(({ state }) => state?.values['AWSCURRENT']?.[map]?.[key]);
    for (const key in { ...before?.[map], ...secret[map] }) {
      if (!before && earlier.some(({ state }) => holderOf(write.cluster.name, state) && key in state![map]))
        continue;
      // It holds the old value, so an adoption takes it off.
      if (key === LAST_APPLIED && !(key in secret[map]) && !holderOf(write.cluster.name, before)) continue;
      if (
        secret[map][key] !== before?.[map][key] &&
        !isMark(key) &&
        !ASKED_FOR.includes(key) &&
        !isCarried(key)
      ) {
        throw violation('clean copies', write, `gained or lost ${key} among its ${map}`);
      }
    }
  }
}

/** Of a copy that was just released. */
function joinsSetUnwatched({ history, cluster, secret }: EngineWrite): boolean {
  const { config } = history;
  const sets = { ...config, replications: config.replications.filter(isSet) };
  return (
    isSourceNamespace(cluster.name, secret.namespace) &&
    !clusterIn(config, cluster.name).watch &&
    isNamedAsSource(history, sets, nameOf(secret), -1)
  );
}

export class WriteWatcher implements Watcher {
  /** A write landed after its timeout, its message's visibility or a newer deploy. No event tells of our own. */
  sawLateWrite = false;
  /** A set has a member that no event will tell of: a released copy, or one whose read was denied. A refresh clears this. */
  hasUnseenMember = false;
  readonly #timedOutAt = new Map<Call, number>();
  readonly #floors = new Map<string, Floor>();
  readonly #budget: DeleteBudget;

  constructor(
    private readonly clock: Clock,
    private readonly history: History,
    private readonly gate: Gate,
    private readonly tenants: TenantWatcher,
    private readonly approvals: Approvals,
  ) {
    this.#budget = new DeleteBudget(clock, approvals);
  }

  faulted(call: Call, fault: Fault): void {
    if (fault.kind === 'fail') this.#timedOutAt.set(call, this.clock.now + (fault.afterMs ?? 0));
    const { job } = call.by;
    const isLastRead = job?.kind === 'expand' && job.cause === 'timer' && call.method === 'describe';
    this.hasUnseenMember ||= isLastRead && fault.kind === 'fail' && fault.code === 'SourceDenied';
  }

  called({ cluster, method, by }: Call): void {
    if (cluster === undefined || !clusterIn(this.history.config, cluster).paused) return;
    if (
      statesSince(this.history.declarations, by.startedAt).every(
        (config) => clusterIn(config, cluster).paused,
      )
    ) {
      throw new Violation('paused', `invocation ${by.id} called ${method} on ${cluster}`);
    }
  }

  secretChanged(cluster: ModelCluster, { before, after }: SecretChange, call: Call | undefined): void {
    if (!call) return;
    const { history } = this;
    const secret = (after ?? before)!;
    const place = `${cluster.name}/${keyOf(secret)}`;
    if (!this.#floors.has(place)) this.#floors.set(place, newFloor());
    const configs = statesSince(history.declarations, call.by.startedAt);
    const write = {
      history,
      cluster,
      before,
      after,
      secret,
      by: call.by,
      configs,
      floor: this.#floors.get(place)!,
      wasApproved: this.approvals.deletes.has(place),
    };

    this.sawLateWrite ||=
      configs.length > 1 || call.by.outlived || this.clock.now > (this.#timedOutAt.get(call) ?? Infinity);
    checkNotPaused(write);
    checkOwnership(write);
    const isDelete = call.method === 'deleteSecret';
    const holder = isDelete ? undefined : holderOf(cluster.name, after);
    if (!isDelete) checkClean(write);
    const previous = holderOf(cluster.name, before);
    this.hasUnseenMember ||= !isDelete && !holder && joinsSetUnwatched(write);
    if (tenantOf(previous) && previous !== holder) {
      const budget = this.tenants.checkLoss(write, previous!, isDelete);
      if (budget && isDelete) this.#budget.check(write, budget);
    }
    const former = formerHolderIn(write);
    if (former && !tenantOf(former) !== !tenantOf(holder))
      throw violation('grants', write, `passed from ${former} to ${holder}`);
    if (former && former === holder) raiseFloorToRestored(write, holder);
    if (tenantOf(holder)) {
      this.tenants.checkGain(write, holder!);
    } else if (!holder) {
      const removal = tenantOf(previous) ? undefined : checkRemoval(write, isDelete);
      if (removal === 'deleted') this.#budget.check(write, CONFIG_BUDGET);
      if (removal === 'replaced') write.floor.replaced = { secret, by: call.by };
    } else if (!(previous ?? former) || dataText(before!.data) !== dataText(secret.data)) {
      this.#checkData(write, holder);
    }
  }

  #checkData(write: EngineWrite, holder: string): void {
    const { floor } = write;
    const provenance = findProvenance(write, holder, floor);
    if (!provenance) {
      if (!findProvenance(write, holder, newFloor())) {
        throw violation(
          'last good value',
          write,
          `got what ${holder} never stood for: ${fingerprintOf(write.secret)}`,
        );
      }
      if (this.#mayGoBack(write, holder))
        return void this.#floors.delete(`${write.cluster.name}/${keyOf(write.secret)}`);
      throw violation('never goes back', write, `went back to ${fingerprintOf(write.secret)}`);
    }
    checkKeepsLastGood(write, provenance, this.approvals);
    this.gate.check(write, provenance);
    floor.declarations.set(holder, provenance.declaration);
    provenance.claim.inputs.forEach((input, index) =>
      floor.sources.set(slotOf(input), provenance.positions[index]!),
    );
    floor.writtenAt = this.clock.now;
    floor.writer = holder;
    floor.written = write.secret;
  }

  #mayGoBack({ history, cluster, before, by, floor }: EngineWrite, holder: string): boolean {
    // A create cannot be conditional on a Secret that is gone. One that was under way before the newer value
    // was written, and lands after that copy was deleted, brings the older value back.
    if (!before && by.startedAt <= floor.writtenAt) return true;
    // Two replications that are in conflict over a name each have an order of their own.
    const areRivals = history.declarations.some(
      ({ state }) => replicationIn(state, holder) && replicationIn(state, floor.writer),
    );
    const isHandedOverByDeploy =
      holderOf(cluster.name, before) && floor.writtenAt < history.declarations.at(-1)!.at;
    return holder !== floor.writer && areRivals && !isHandedOverByDeploy;
  }
}
