// What must be true once the faults and the changes have stopped.
import { readStatus, type Status } from '../../shared/commands/status.js';
import { unseal } from './model/cluster.js';
import { type Method, WRITES } from './model/weather.js';
import { hasStrandedPods, survey, type Survey } from './oracle/convergence.js';
import { tenantOf } from './oracle/grants.js';
import { holderOf } from './oracle/marks.js';
import { clusterIn, originsOf, steadyClaims } from './oracle/origins.js';
import { losesKeys } from './oracle/shapes.js';
import { findTenantFault } from './oracle/tenant-convergence.js';
import { Violation } from './oracle/violation.js';
import type { Scene } from './scenario/scene.js';
import { isOrdinary, putManaged } from './scenario/sources.js';

/**
 * Enough for a held change, two halted waves and held deletes to be approved in turn, after a repair or a
 * retry that waits 15 minutes.
 */
const MAX_ROUNDS = 10;
/** Once the copies are right, the restart for a repair may still be put off for an hour. */
const MAX_ROUNDS_FOR_STATUS = MAX_ROUNDS + 12;
export const SWEEP_INTERVAL_MS = 300_000;
/** Less than one request's timeout, so a job that waited for the cluster that is cut off would miss it. */
const ISOLATION_LIMIT_MS = 25_000;

const VALUE_READS: Method[] = ['getValue', 'open', 'openPage', 'getSecret', 'getSecretAt', 'listSecrets'];

export const statusOf = ({ fleet }: Scene): Promise<Status> =>
  fleet.run(({ table, now }) => readStatus(table, now()));

function falseInSync({ replications }: Status, { unmet }: Survey): Violation | undefined {
  const untrue = replications.find(({ name, state }) => state === 'InSync' && unmet.has(name));
  return untrue && new Violation('status is true', `${untrue.name} is not in sync, though status says so`);
}

/** Without the sweep, nothing counts the copies again after someone else has deleted one. */
function falseDrain({ fleet, config, hasSweep }: Scene, { clusters }: Status): Violation | undefined {
  const untrue = clusters.find(({ name, drained }) => {
    if (!clusterIn(config, name).drain || clusterIn(config, name).paused) return false;
    const { secrets, namespaces } = fleet.cluster(name);
    const names = [name, ...((hasSweep && clusterIn(config, name).formerly) || [])];
    const hasCopies = [...secrets.values()].some(
      (it) => names.some((each) => holderOf(each, it)) && !namespaces.get(it.namespace)!.terminating,
    );
    return hasCopies ? drained : !drained && hasSweep;
  });
  return (
    untrue &&
    new Violation(
      'status is true',
      `status says that ${untrue.name} is ${untrue.drained ? '' : 'not '}drained`,
    )
  );
}

/** A state that must pass, or a failure for which there is no cause. */
function unfinished(
  { replications, problems, notices }: Status,
  { unmet, troubled, stranded, halfRenamed }: Survey,
): Violation | undefined {
  for (const { name, state } of replications) {
    const hasCause = tenantOf(name) || troubled.size > 0 || unmet.has(name);
    if (
      state === 'InSync' ||
      state === 'Paused' ||
      (state === 'Failed' && (halfRenamed.has(name) || hasStrandedPods(name, problems, stranded))) ||
      (hasCause && state !== 'Halted' && state !== 'Restarting')
    )
      continue;
    return new Violation(
      'status is true',
      `${name} stays ${state}: ${[...problems, ...notices].map(({ code }) => code).join()}`,
    );
  }
  return undefined;
}

/** Does what `ConsumersStale` asks, to the owners that it names and no others. */
function replaceStalePods({ fleet }: Scene, { problems, notices }: Status): void {
  for (const { subject, cause } of [...problems, ...notices].filter(
    ({ code }) => code === 'ConsumersStale',
  )) {
    const [cluster = '', ...key] = subject.split('/');
    if (cause.includes('undid') && fleet.cluster(cluster).workloads.get(key.join('/'))?.restarts.length === 0)
      throw new Violation('restarts', `${subject} is said to have had a restart, and never had one`);
    fleet.cluster(cluster).apps.replacePods(key.join('/'));
  }
}

export async function checkConverges(scene: Scene): Promise<Status> {
  const { fleet, oracle } = scene;
  for (let round = 1; ; round++) {
    // The exceptions for runs without the sweep.
    const needsRefresh = oracle.writes.sawLateWrite || oracle.writes.hasUnseenMember;
    oracle.writes.hasUnseenMember = false;
    await (scene.hasSweep || needsRefresh ? fleet.sweep() : fleet.settle());
    const status = await statusOf(scene);
    const found = survey(oracle.history, scene.clusters);
    const [fault] = found.faults;
    const violation = fault
      ? new Violation('converges', fault)
      : (findTenantFault(oracle.history, scene.clusters, [...oracle.tenants.lives.values()]) ??
        falseInSync(status, found) ??
        falseDrain(scene, status) ??
        unfinished(status, found) ??
        oracle.restarts.findLost() ??
        oracle.receipts.findLost(status.replications));
    if (!violation) return status;
    if (round >= (fault ? MAX_ROUNDS : MAX_ROUNDS_FOR_STATUS)) throw violation;
    replaceStalePods(scene, status);
    scene.approve();
    // Only an approval by name lets a held change through.
    for (const { name, state } of status.replications) if (state !== 'InSync') scene.approve(name);
    await fleet.settle(SWEEP_INTERVAL_MS);
  }
}

export async function checkQuiet(scene: Scene, { replications, problems, notices }: Status): Promise<void> {
  const isWell = (state: string): boolean => state === 'InSync' || state === 'Paused';
  const isHealthy =
    replications.every(
      ({ state, clusters }) => isWell(state) && clusters.every((each) => isWell(each.state)),
    ) &&
    [...problems, ...notices].every(
      ({ code }) => code === 'EventsMissed' || code === 'RotationFailed' || code === 'Paused',
    );
  if (!isHealthy) return;
  const calls = scene.fleet.recordCalls();
  await scene.fleet.sweep();
  const noise = calls.find(
    ({ method, isDryRun }) => (WRITES.includes(method) && !isDryRun) || VALUE_READS.includes(method),
  );
  if (noise)
    throw new Violation('quiet when idle', `an idle sweep called ${noise.method} on ${noise.subject}`);
}

/** The copies that would lose all their keys to the present value. Such a change waits for an approval. */
function heldPlaces({ fleet, config, clusters, oracle: { history } }: Scene): string[] {
  const names = clusters.map(({ name }) => name);
  return config.replications
    .filter(({ holdChanges }) => holdChanges !== false)
    .flatMap((each) => steadyClaims(history, each, names, Infinity))
    .filter((claim) => {
      const live = fleet.cluster(claim.cluster).secrets.get(claim.key);
      const [origin] = originsOf(history, claim, ({ id }) => history.source(id).length - 1);
      const isOwn = live && holderOf(claim.cluster, live) === claim.replication.name;
      return isOwn && origin && losesKeys(unseal(live.data), origin.expected.data);
    })
    .map(({ cluster, key }) => `${cluster}/${key}`);
}

/** Cuts off a cluster that holds no source, and rotates. Only a rollout may wait for that cluster. */
export async function checkIsolation(scene: Scene): Promise<void> {
  const { fleet, oracle, random } = scene;
  // A rotation that follows an approved accident is itself held.
  const source = random.pick(
    scene.sourcesInUse().filter((each) => each.isManaged && isOrdinary(scene, each)),
  );
  if (!source) return;
  const lost = random.pick(scene.clusters.slice(1));
  scene.storm.cutOff.add(lost.name);
  scene.sweep();
  putManaged(scene, source.name);
  await fleet.advance(ISOLATION_LIMIT_MS);

  const others = scene.clusters.filter((cluster) => cluster !== lost);
  const isGated = scene.config.replications.some(({ rollout }) => rollout);
  // The source may have its usual keys again, while the copies still have those of an approved accident.
  const places = heldPlaces(scene);
  const faults = isGated ? [] : survey(oracle.history, others).faults;
  const isReported =
    places.length > 0 && (await statusOf(scene)).problems.some(({ code }) => code === 'ChangeHeld');
  const held = isReported ? places : [];
  const fault = faults.find((each) => !held.some((place) => each.startsWith(`${place} holds `)));
  if (fault) throw new Violation('one failure stays one', `with ${lost.name} cut off, ${fault}`);
  await fleet.advance(ISOLATION_LIMIT_MS);
  const untrue = falseInSync(await statusOf(scene), survey(oracle.history, [lost]));
  if (untrue) throw untrue;
}
