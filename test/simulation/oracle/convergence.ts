// Compares the fleet as it is with what the latest config and the present sources call for.
import type { ClusterConfig } from '../../../shared/model/cluster.js';
import type { Replication } from '../../../shared/config/schema.js';
import { keyOf, type LiveSecret, type Namespace } from '../../../shared/model/kubernetes.js';
import type { Problem } from '../../../shared/model/problem.js';
import { includesAll, type ModelCluster } from '../model/cluster.js';
import { CERTIFICATE, PRIVATE_KEY } from '../scenario/certificates.js';
import { SOURCE_CLUSTER } from '../scenario/names.js';
import { tenantOf } from './grants.js';
import type { History, Value } from './history.js';
import { formerHolderOf, holderOf, markedSource, nameOf, objectId } from './marks.js';
import {
  type Claim,
  claimsIn,
  type Expected,
  expectedOf,
  fingerprintOf,
  inputsOf,
  isByLabel,
  isSet,
  matches,
  readingOf,
} from './meaning.js';
import { clusterIn, isNamedAsSource, isSourceNamespace, replicationIn } from './origins.js';
import { hasBrokenPair } from './shapes.js';

interface Wish {
  readonly replication: Replication;
  /** Unset when it wants the name, but has nothing to put there. */
  readonly expected: Expected | undefined;
  /** It only keeps the copy of a member that has left. */
  readonly isLeftover?: boolean;
  readonly isMet?: boolean;
  /** Its source has a broken pair, which is kept from the copies if they have had a working one. */
  readonly isInDoubt?: boolean;
}

export interface Survey {
  /** Where the engine has work left. */
  readonly faults: string[];
  /** Replications with a copy that they want and do not have, whoever is to blame. */
  readonly unmet: Set<string>;
  /** Replications with a source that is missing, broken or paused. Others may have to wait for them. */
  readonly troubled: Set<string>;
  /** `HOLDER CLUSTER/NAMESPACE/OWNER` for each pod that uses a copy which its holder gave up, and a pause keeps. */
  readonly stranded: Set<string>;
  /** Sets that keep a deleted member's copy under its old name, with no value for the new one. */
  readonly halfRenamed: Set<string>;
}

const hasHadPair = (history: History, { inputs }: Claim): boolean =>
  inputs
    .flatMap(({ id }) => history.source(id))
    .flatMap(({ state }) => Object.values(state?.values ?? {}))
    .some(({ fields }) => fields?.[CERTIFICATE] || fields?.[PRIVATE_KEY]);

/** `undefined` when the claim has lapsed. */
function wishOf(history: History, claim: Claim, live: LiveSecret | undefined): Wish | undefined {
  const { replication, inputs, isMember } = claim;
  const readings = inputs.map((input) => readingOf(input, history.source(input.id).at(-1)!.state));
  if (readings.includes('deselected')) {
    // A copy that was kept for a deleted member. Only a sweep sees that the name is back, outside the set.
    const wasDeleted = history
      .source(inputs[0]!.id)
      .slice(1)
      .some(({ state }) => !state || state.deleted);
    const mayLinger = history.config.sweep === 'off' && wasDeleted && markedSource(live) === inputs[0]!.id;
    return mayLinger ? { replication, expected: undefined, isLeftover: true } : undefined;
  }
  if (readings.includes('missing')) {
    const filledIt = markedSource(live) === inputs.map(({ id }) => id).join();
    const lapses = filledIt ? replication.onSourceDeleted === 'delete' : isMember;
    // Whether it was deleted or lost with its cluster depends on what the engine happened to see.
    const mayBeLost =
      filledIt && history.sourcesLostAt.length > 0 && inputs.some(({ source }) => source.kubernetes);
    if (lapses && mayBeLost) return { replication, expected: undefined, isLeftover: true };
    return lapses ? undefined : { replication, expected: undefined, isLeftover: isMember };
  }
  if (!readings.includes('unusable')) {
    const expected = expectedOf(claim, readings as Value[]);
    if (!expected || !hasBrokenPair(expected.data) || !hasHadPair(history, claim))
      return { replication, expected };
    const isMet = live !== undefined && fingerprintOf(live) === expected.fingerprint;
    return { replication, expected: undefined, isMet, isInDoubt: true };
  }
  // A pinned version that Secrets Manager has dropped fills no copy, but one that holds it is still right.
  const lastKnown = inputs.map((input, index) =>
    input.source.secretsManager?.versionId
      ? history.source(input.id).findLast(({ state }) => state?.values[input.pin])?.state!.values[input.pin]
      : readings[index],
  );
  const held = lastKnown.every((each) => typeof each === 'object') ? expectedOf(claim, lastKnown) : undefined;
  return {
    replication,
    expected: undefined,
    isMet: live !== undefined && fingerprintOf(live) === held?.fingerprint,
  };
}

const ASKED_FOR = { labels: ['team', 'colour', 'share'], annotations: ['note', 'owner'] };

function differenceOf(live: LiveSecret, expected: Expected, wasAdopted: boolean): string | undefined {
  if (fingerprintOf(live) !== expected.fingerprint)
    return `holds ${fingerprintOf(live)}, not ${expected.fingerprint}`;
  for (const map of ['labels', 'annotations'] as const) {
    if (!includesAll(live[map], expected[map])) return `lacks some of its ${map}`;
    const stale = ASKED_FOR[map].find((key) => key in live[map] && !(key in expected[map]));
    if (stale && !wasAdopted) return `still has ${stale} among its ${map}`;
  }
  return undefined;
}

function canAdopt({ replication: { adopt }, expected }: Wish, live: LiveSecret): boolean {
  const isClaimed =
    live.ownerReferences.length > 0 ||
    'app.kubernetes.io/instance' in live.labels ||
    live.labels['secretcast.dev/installation'] === 'other';
  if (!adopt || !expected || isClaimed || !expected.fingerprint.startsWith(`${live.type} `)) return false;
  return fingerprintOf(live) === expected.fingerprint || (adopt === 'overwrite' && !live.immutable);
}

interface Place {
  readonly cluster: ClusterConfig;
  readonly namespace: Namespace;
  readonly name: string;
  readonly live: LiveSecret | undefined;
  readonly holder: string | undefined;
  readonly wishes: readonly Wish[];
}

function wishesOf(history: History, claims: readonly Claim[], live: LiveSecret | undefined): Wish[] {
  const standing = claims.filter((claim) => wishOf(history, claim, live));
  return standing.map((claim) => {
    // Two members of one set that come to one name are an error for both.
    const collides = standing.some(
      (other) => other.replication === claim.replication && other.inputs[0]!.id !== claim.inputs[0]!.id,
    );
    const wish = wishOf(history, claim, live)!;
    return collides ? { ...wish, expected: undefined } : wish;
  });
}

/** Each name in the namespace that is wanted or taken. */
function placesIn(history: History, model: ModelCluster, namespace: Namespace): Place[] {
  const cluster = clusterIn(history.config, model.name);
  const claims = history.config.replications.flatMap((each) => claimsIn(history, each, cluster, namespace));
  const present = [...model.secrets.values()].filter((it) => it.namespace === namespace.name);
  const names = [...claims.map(({ name }) => name), ...present.map(nameOf)];
  return [...new Set(names)].map((name) => {
    const live = model.secrets.get(`${namespace.name}/${name}`);
    const ownId = objectId(`${cluster.name}/${namespace.name}`, name);
    const rivals = claims.filter(
      (claim) => claim.name === name && !claim.inputs.some(({ id }) => id === ownId),
    );
    return {
      cluster,
      namespace,
      name,
      live,
      holder: holderOf(cluster.name, live),
      wishes: wishesOf(history, rivals, live),
    };
  });
}

/** Its holder has no good value with which to move on from this copy. */
function awaitsGoodValue(history: History, { cluster, namespace, holder, live }: Place): boolean {
  const replication = replicationIn(history.config, holder);
  // Behind a wave, it is still served by the older declaration.
  if (replication?.rollout && isTroubled(history, replication)) return true;
  const claims = replication ? claimsIn(history, replication, cluster, namespace) : [];
  return claims
    .filter((claim) => !claim.isMember || claim.inputs[0]!.id === markedSource(live))
    .flatMap((claim) => wishOf(history, claim, live) ?? [])
    .some(({ expected }) => !expected);
}

/** Its holder, or another reader of its source, wants a copy in its namespace that it has not been able to make. */
function awaitsNewName(history: History, { cluster, namespace, holder, live }: Place): boolean {
  const isMade = ({ replication, name }: Claim): boolean =>
    holderOf(cluster.name, history.place(cluster.name, `${namespace.name}/${name}`).at(-1)?.state) ===
    replication.name;
  return history.config.replications
    .flatMap((each) => claimsIn(history, each, cluster, namespace))
    .filter(
      ({ replication, inputs, isMember }) =>
        (replication.name === holder && !isMember) ||
        inputs.map(({ id }) => id).join() === markedSource(live),
    )
    .some((claim) => !isMade(claim));
}

const isGivenUp = ({ holder, wishes }: Place): boolean =>
  holder !== undefined && !wishes.some(({ replication }) => replication.name === holder);

/** Its holder would keep it for a member that is gone, but now has another name for it. */
function isRenamedLeftover(history: History, place: Place): boolean {
  const { cluster, namespace, holder, live } = place;
  const replication = replicationIn(history.config, holder);
  if (!replication || !isGivenUp(place) || !awaitsNewName(history, place)) return false;
  return claimsIn(history, replication, cluster, namespace).some(
    (claim) => wishOf(history, claim, live)?.isLeftover,
  );
}

/** A paused replication might want its name. It hears of no relabel, so only a sweep finds that it no longer does. */
function isKeptByPause({ config }: History, place: Place): boolean {
  const withAnyLabels = ({ to, ...rest }: Replication): Replication => ({
    ...rest,
    to: to.map(({ namespaces, ...target }) => ({
      ...target,
      namespaces: Array.isArray(namespaces)
        ? namespaces
        : { names: namespaces.names, exclude: namespaces.exclude },
    })),
  });
  return (
    isGivenUp(place) &&
    config.replications
      .filter(({ paused }) => paused)
      .some((each) =>
        mayWant(config.sweep === 'off' ? withAnyLabels(each) : each, place.cluster, place.namespace),
      )
  );
}

/** A ConfigMap in a cluster where the config has none, and of which only a table that is now lost knew. */
function isForgotten(history: History, { cluster, live }: Place): boolean {
  const targets = history.config.replications.flatMap(({ to }) => to);
  return (
    live?.objectKind === 'ConfigMap' &&
    history.place(cluster.name, keyOf(live)).some(({ at, state }) => state && at < history.tableLostAt) &&
    !targets.some((it) => it.kind === 'ConfigMap' && matches(it.clusters, cluster.name, cluster.labels))
  );
}

/** A source, a tenant's copy, a forgotten copy, or a place that waits for a pause to end. */
function isLeftAlone(history: History, place: Place): boolean {
  const { cluster, namespace, name, holder } = place;
  const { config } = history;
  const near = config.replications.filter((each) => mayWant(each, cluster, namespace));
  return (
    (isSourceNamespace(cluster.name, namespace.name) && isNamedAsSource(history, config, name, -1)) ||
    tenantOf(holder) !== undefined ||
    replicationIn(config, holder)?.paused === true ||
    [replicationIn(config, holder), ...near].some((each) => isStarved(history, each)) ||
    isForgotten(history, place) ||
    isKeptByPause(history, place) ||
    (isGivenUp(place) && (awaitsGoodValue(history, place) || awaitsNewName(history, place)))
  );
}

/** The replication in an inherited copy's marks has first claim to it, even while its source is gone. */
function isReserved(history: History, { cluster, namespace, name, wishes }: Place, former: string): boolean {
  const replication = replicationIn(history.config, former);
  return (
    replication !== undefined &&
    !wishes.some((it) => it.replication === replication) &&
    claimsIn(history, replication, cluster, namespace).some((claim) => claim.name === name)
  );
}

function faultOf(history: History, place: Place): string | undefined {
  const { cluster, live, holder, wishes } = place;
  const active = wishes.filter(({ replication }) => !replication.paused);
  const ready = active.find(({ expected }) => expected)?.replication.name;
  if (!live) return ready && `is missing, and ${ready} wants it`;
  const former = formerHolderOf(cluster, live);
  if (former && !holder) {
    const isFree =
      !tenantOf(former) && !replicationIn(history.config, former)?.paused && active.length === wishes.length;
    return isFree && !isReserved(history, place, former) && wishes.every(({ expected }) => expected)
      ? ready && `was not taken over by ${ready}`
      : undefined;
  }
  if (!holder) {
    const adopter = active.find((wish) => canAdopt(wish, live))?.replication.name;
    return adopter && `was not adopted by ${adopter}`;
  }
  const own = active.find(({ replication }) => replication.name === holder);
  // The name may be kept for a rival that wants it, and cannot yet fill it.
  if (!own && ready && wishes.every(({ expected }) => expected))
    return `is held by ${holder}, though only ${ready} wants it`;
  if (!own) return wishes.length > 0 ? undefined : `is held by ${holder}, though nothing wants it`;
  const wasAdopted = history
    .place(cluster.name, keyOf(live))
    .some(({ state }) => state && !holderOf(cluster.name, state));
  return own.expected && differenceOf(live, own.expected, wasAdopted);
}

/** Its source is in a paused cluster, so what it wants cannot be known. */
const isStarved = ({ config }: History, replication: Replication | undefined): boolean =>
  clusterIn(config, SOURCE_CLUSTER).paused === true &&
  [replication?.from ?? []].flat().some(({ kubernetes }) => kubernetes);

export const mayWant = ({ to }: Replication, cluster: ClusterConfig, namespace: Namespace): boolean =>
  !cluster.drain &&
  to.some(
    (target) =>
      matches(target.clusters, cluster.name, cluster.labels) &&
      matches(target.namespaces, namespace.name, namespace.labels),
  );

export function isTroubled(history: History, replication: Replication): boolean {
  if (isStarved(history, replication)) return true;
  const all = inputsOf(history, replication);
  const isMember = isSet(replication);
  return (isMember || isByLabel(replication) ? all.map((input) => [input]) : [all]).some((inputs) => {
    const readings = inputs.map((input) => readingOf(input, history.source(input.id).at(-1)!.state));
    if (readings.some((each) => typeof each === 'string')) return readings.includes('unusable') || !isMember;
    // A source that can make no copy is a problem even while no namespace wants one.
    const claim = { replication, name: '', inputs, isMember };
    const expected = expectedOf(claim, readings as Value[]);
    return !expected || (hasBrokenPair(expected.data) && hasHadPair(history, claim));
  });
}

/** Whether pods are reported that use a copy which this replication gave up. They stay stale while the pause lasts. */
export const hasStrandedPods = (
  name: string,
  problems: readonly Problem[],
  stranded: Survey['stranded'],
): boolean =>
  problems.some(
    ({ code, subject, cause }) =>
      code === 'ConsumersStale' && cause.includes('no longer wanted') && stranded.has(`${name} ${subject}`),
  );

export function survey(history: History, clusters: readonly ModelCluster[]): Survey {
  const { config } = history;
  const troubled = new Set(
    config.replications.filter((each) => isTroubled(history, each)).map(({ name }) => name),
  );
  const found: Survey = {
    faults: [],
    unmet: new Set(),
    troubled,
    stranded: new Set(),
    halfRenamed: new Set(),
  };
  const places = clusters
    .filter(({ name }) => !clusterIn(config, name).paused)
    .flatMap((model) =>
      [...model.namespaces.values()].flatMap((each) =>
        each.terminating ? [] : placesIn(history, model, each),
      ),
    );
  for (const place of places) {
    const { cluster, namespace, name, live, holder } = place;
    for (const { replication, expected, isLeftover, isMet, isInDoubt } of place.wishes) {
      if (isInDoubt) troubled.add(replication.name);
      if (isLeftover) troubled.add(replication.name);
      else if (holder !== replication.name || !(isMet || fingerprintOf(live!) === expected?.fingerprint))
        found.unmet.add(replication.name);
    }
    if (isRenamedLeftover(history, place)) found.halfRenamed.add(holder!);
    if (isKeptByPause(history, place))
      for (const pod of clusters.find((it) => it.name === cluster.name)!.apps.pods)
        if (pod.namespace === namespace.name && pod.uses.some((use) => use.name === name))
          found.stranded.add(`${holder} ${cluster.name}/${namespace.name}/${pod.owner.name}`);
    const fault = !isLeftAlone(history, place) && faultOf(history, place);
    if (fault) found.faults.push(`${cluster.name}/${namespace.name}/${name} ${fault}`);
  }
  return found;
}
