// What the grants and the registry say of a copy that a tenant's replication holds.
import { sourceMarkOf, wantsCopy } from '../../engine/placement.js';
import { ANNOTATION, holderOf } from '../../model/marks.js';
import type { Deployment } from '../deployment.js';
import { nameInId, sourceId } from '../../config/replication.js';
import type { Config } from '../../config/schema.js';
import { tenantName } from '../../config/tenant-names.js';
import type { StringMap } from '../../model/kubernetes.js';
import { type Selector, selects } from '../../model/selector.js';
import type { HoldReason } from '../../model/records.js';
import type { Declarer } from '../../model/tenants.js';
import type { FoundCopy, Ownership } from '../../model/declarations.js';
import { allowancesFor, allowancesOf, mayWrite } from './grants.js';
import { registryOf } from './store.js';

function declarerOn({ copy }: FoundCopy, holder: string): Declarer | undefined {
  const [cluster = '', namespace = '', name = ''] = copy.annotations[ANNOTATION.declaredBy]?.split('/') ?? [];
  const declarer = { cluster, namespace, name };
  return tenantName(declarer) === holder ? declarer : undefined;
}

const sourceIdsOn = ({ copy }: FoundCopy): string[] => copy.annotations[ANNOTATION.source]?.split(',') ?? [];

/** Without `labels` of the declarer's namespace, whether some labels would get it the grant. */
function isGranted(
  config: Config,
  found: FoundCopy,
  declarer: Declarer,
  labels: StringMap | undefined,
  sourceIds: string[] = sourceIdsOn(found),
): boolean {
  const all = allowancesOf(config, declarer, labels);
  return mayWrite(allowancesFor(config, declarer, all, sourceIds), found.cluster, found.namespace);
}

/**
 * Whether the declarer's cluster is gone, and a cluster that took its place through `formerly` grants the copy to
 * the same namespace. Sources in that namespace are taken to have moved with it.
 */
function isGrantedToSuccessor(
  { config, clusters, tenants }: Deployment,
  found: FoundCopy,
  declarer: Declarer,
): boolean {
  if (clusters.some(({ name }) => name === declarer.cluster)) return false;
  return clusters
    .filter(({ formerly }) => formerly?.includes(declarer.cluster))
    .some(({ name: cluster }) => {
      const successor = { ...declarer, cluster };
      const movedId = (id: string): string => {
        const name = nameInId({ kubernetes: declarer }, id);
        return name === undefined ? id : sourceId({ kubernetes: successor }, name);
      };
      const labels = tenants.get(tenantName(successor))?.namespaceLabels;
      return isGranted(config, found, successor, labels, sourceIdsOn(found).map(movedId));
    });
}

/** A copy is `protected` while its resource is not known to be gone, or to have no place for it. */
export function tenantOwnership(deployment: Deployment, found: FoundCopy, holder: string): Ownership['kind'] {
  const { config, replications, tenants } = deployment;
  const { annotations } = found.copy;
  const entry = tenants.get(holder);
  const declarer = entry ?? declarerOn(found, holder);
  if (!declarer) return 'protected';

  if (isGrantedToSuccessor(deployment, found, declarer)) return 'protected';
  if (/* guard: revocation */ !isGranted(config, found, declarer, entry?.namespaceLabels)) return 'revoked';
  if (entry) return replications.has(holder) ? 'ordinary' : 'protected';
  // Only the CRD that held the resource can say that it was deleted.
  const registry = registryOf(deployment, declarer.cluster);
  return /* guard: same-crd */ registry && registry.definitionUid === annotations[ANNOTATION.definition]
    ? 'ordinary'
    : 'protected';
}

/** Whether the copy was made in this cluster, for a resource in a cluster that is still declared. */
export function isStillServed({ installation, clusters }: Deployment, found: FoundCopy): boolean {
  const holder = holderOf(found.copy, installation, found.cluster.name);
  const declarer = holder === undefined ? undefined : declarerOn(found, holder);
  return clusters.some(({ name }) => name === declarer?.cluster);
}

/** Takes the `@ACCOUNT/REGION` out of each source id. */
const withoutPlaces = (sourceMark: string): string => sourceMark.replaceAll(/(?<=^|,)(\w+)@[^:]*/g, '$1');

/** Whether its resource is still granted this copy, from the same names in another account or region. */
function isGrantMoved(deployment: Deployment, found: FoundCopy): boolean {
  const unit = deployment.unitOf(found.copy);
  const before = found.copy.annotations[ANNOTATION.source] ?? '';
  const now = unit && wantsCopy(unit.spec, found) ? sourceMarkOf(unit.spec) : before;
  return now !== before && withoutPlaces(now) === withoutPlaces(before);
}

/** The config as if each grant's cluster selector that matches nothing, and so may be mistyped, matched all. */
function withoutEmptySelectors(config: Config): Config {
  const widened = <T extends { clusters: Selector }>(it: T): T =>
    config.clusters.some((cluster) => selects(it.clusters, cluster)) ? it : { ...it, clusters: ['*'] };
  return {
    ...config,
    tenants: config.tenants?.map((grant) => widened({ ...grant, to: grant.to?.map(widened) })),
  };
}

/** Why the delete of a copy that no grant allows would need an approval. */
export function revocationHold(
  deployment: Deployment,
  found: FoundCopy,
  holder: string,
): HoldReason | undefined {
  if (isGrantMoved(deployment, found)) return 'moved';
  const { config, tenants } = deployment;
  const entry = tenants.get(holder);
  const declarer = entry ?? declarerOn(found, holder);
  if (declarer && isGranted(withoutEmptySelectors(config), found, declarer, entry?.namespaceLabels))
    return 'selector';
  // A cluster that is being rebuilt may get its labels before or after its resources.
  const isInDoubt =
    entry?.isGrantInDoubt || entry?.definitionUid !== found.copy.annotations[ANNOTATION.definition];
  return entry && isInDoubt && isGranted(config, found, entry, undefined) ? 'unlabelled' : undefined;
}
