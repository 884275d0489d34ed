// Compares the tenants' copies and statuses with what their resources and the latest grants call for.
import type { ClusterConfig } from '../../../shared/model/cluster.js';
import type { Grant } from '../../../shared/config/schema.js';
import { keyOf, type Namespace } from '../../../shared/model/kubernetes.js';
import type { ReplicationResource } from '../../../shared/model/tenants.js';
import { type ModelCluster, seal, sameData, type Texts } from '../model/cluster.js';
import { LOCAL_SOURCE, NAMESPACES, SOURCE_CLUSTER, WEB } from '../scenario/names.js';
import { isTroubled, mayWant } from './convergence.js';
import * as grants from './grants.js';
import { type History, managedId } from './history.js';
import { formerHolderOf, holderOf } from './marks.js';
import { clusterIn } from './origins.js';
import type { Life } from './tenants.js';
import { Violation } from './violation.js';

interface Standing {
  readonly history: History;
  readonly life: Life;
  readonly holder: string;
  /** Whether the engine can see the tenant's cluster as it is. */
  readonly isVisible: boolean;
  readonly home: ModelCluster;
  /** Its namespace has had another resource, which could inherit its copies. */
  readonly hasSibling: boolean;
  readonly resource: ReplicationResource | undefined;
  /** Set when the present spec is plain, granted and not paused, so that it is the one that runs. */
  readonly running: { spec: grants.Spec; granted: Grant[]; data: Texts | undefined } | undefined;
}

function dataOf(
  history: History,
  home: ModelCluster,
  { namespace }: grants.Tenant,
  spec: grants.Spec,
  sources: readonly string[],
): Texts | undefined {
  const parts = spec.from.map(({ secretsManager, rename }, index) => {
    const state = secretsManager && history.source(managedId(sources[index]!)).at(-1)!.state;
    const managed = state?.deleted ? undefined : state?.values['AWSCURRENT']?.fields;
    const fields = secretsManager ? managed : home.read(`${namespace}/${LOCAL_SOURCE}`);
    return rename ? fields?.['pass'] && { [rename['pass']!]: fields['pass'] } : fields;
  });
  return parts.every(Boolean) ? Object.assign({}, ...parts) : undefined;
}

function standingOf(
  history: History,
  clusters: readonly ModelCluster[],
  life: Life,
  all: readonly Life[],
): Standing {
  const { tenant } = life;
  const home = clusters.find(({ name }) => name === tenant.cluster)!;
  const isVisible = home.resources.isInstalled && !clusterIn(history.config, tenant.cluster).paused;
  const resource = isVisible ? home.resources.items.get(keyOf(tenant)) : undefined;
  const spec = resource?.spec as grants.Spec;
  const hasSibling = all.some(
    (other) => other !== life && grants.localSource(other.tenant) === grants.localSource(tenant),
  );
  const standing = { history, life, hasSibling, holder: grants.holderFor(tenant), isVisible, home, resource };
  if (!resource || !grants.isPlain(spec) || spec.paused) return { ...standing, running: undefined };
  const { labels } = home.namespaces.get(tenant.namespace)!;
  const sources = grants.sourcesInSpec(history.config, tenant, labels, spec);
  const granted = grants.grantsFor(history.config, tenant, labels, sources);
  // A wave must match one of the spec's own clusters, and the spec must ask for some place that could be granted.
  const places = history.config.clusters.flatMap((cluster) =>
    NAMESPACES.map((name) => [cluster, { name, labels: WEB, terminating: false }] as const),
  );
  const asked = places.filter((place) => grants.namesAskedFor(spec, tenant, ...place).length > 0);
  const isAccepted =
    (!spec.rollout || asked.some(([{ name }]) => name === SOURCE_CLUSTER)) &&
    asked.some((place) => grants.mayWrite(granted, tenant, ...place));
  return {
    ...standing,
    running: isAccepted ? { spec, granted, data: dataOf(history, home, tenant, spec, sources) } : undefined,
  };
}

/** A copy that its holder gives up stays while someone who cannot say might want its name. */
function mayBeReserved(
  { history, hasSibling }: Standing,
  cluster: ClusterConfig,
  namespace: Namespace,
): boolean {
  return (
    hasSibling ||
    history.config.replications.some(
      (each) => (each.paused || isTroubled(history, each)) && mayWant(each, cluster, namespace),
    )
  );
}

function checkCopies(standing: Standing, model: ModelCluster, cluster: ClusterConfig, namespace: Namespace) {
  const { history, life, holder, home, resource, running, isVisible } = standing;
  const { tenant } = life;
  const isGranted = running && grants.mayWrite(running.granted, tenant, cluster, namespace);
  const wanted =
    isGranted && !cluster.drain ? grants.namesAskedFor(running.spec, tenant, cluster, namespace) : [];
  const wasDeleted =
    isVisible && life.changes.at(-1) === 'deleted' && life.definitionUid === home.resources.definition!.uid;
  const labels = resource && home.namespaces.get(tenant.namespace)!.labels;
  const isNameTaken = wanted.some((name) => {
    const live = model.secrets.get(`${namespace.name}/${name}`);
    return live && holderOf(cluster.name, live) !== holder;
  });
  for (const copy of model.list({ namespace: namespace.name })) {
    if (holderOf(cluster.name, copy) !== holder) continue;
    const place = `${cluster.name}/${keyOf(copy)}`;
    if (
      !grants.mayWrite(
        grants.grantsFor(history.config, tenant, labels, grants.sourcesInMarks(copy)),
        tenant,
        cluster,
        namespace,
      )
    ) {
      return new Violation('grants', `${place} stays, though no grant gives it to ${holder}`);
    }
    if (
      (wasDeleted || running) &&
      !wanted.includes(copy.name) &&
      // A renamed copy stays until its new name can be filled.
      (wanted.length === 0 || (running!.data && !isNameTaken)) &&
      !mayBeReserved(standing, cluster, namespace)
    ) {
      return new Violation('converges', `${place} is held by ${holder}, which does not want it`);
    }
  }
  const isReady = resource?.status.conditions?.some(
    ({ type, status }) => type === 'Ready' && status === 'True',
  );
  for (const name of wanted) {
    const live = model.secrets.get(`${namespace.name}/${name}`);
    const isOwn = holderOf(cluster.name, live) === holder;
    if (isOwn && running!.data && sameData(live!.data, seal(running!.data))) continue;
    const place = `${cluster.name}/${namespace.name}/${name}`;
    const isAdoptable =
      running!.spec.adopt &&
      grants.mayAdopt(running!.granted, tenant, cluster, namespace) &&
      live?.type === 'Opaque' &&
      Object.keys(live.labels).length + live.ownerReferences.length === 0 &&
      sameData(live.data, seal(running!.data ?? {}));
    if (running!.data && (isOwn || !live || isAdoptable || formerHolderOf(cluster, live) === holder))
      return new Violation('converges', `${place} is not as ${holder} wants it`);
    // A blank source is held only if the table knew of a value before it.
    const hasBlank = isOwn && [...live!.data.values()].some(({ byteLength }) => byteLength === 0);
    if (isReady && !hasBlank) return new Violation('status is true', `${holder} is Ready without ${place}`);
  }
  return undefined;
}

export function findTenantFault(
  history: History,
  clusters: readonly ModelCluster[],
  lives: readonly Life[],
): Violation | undefined {
  for (const life of lives) {
    const standing = standingOf(history, clusters, life, lives);
    const { resource, running, holder } = standing;
    if (running && resource!.status.observedGeneration !== resource!.generation) {
      return new Violation('status is true', `the status of ${holder} is of an older spec`);
    }
    for (const model of clusters) {
      const cluster = clusterIn(history.config, model.name);
      for (const namespace of cluster.paused ? [] : model.namespaces.values()) {
        const fault = !namespace.terminating && checkCopies(standing, model, cluster, namespace);
        if (fault) return fault;
      }
    }
  }
  return undefined;
}
