// Where in a cluster a config reads, writes and restarts. The worker's rights, lists and watches follow from this.
import type { ClusterConfig } from '../model/cluster.js';
import type { ObjectKind, resourceOf } from '../model/kubernetes.js';
import { type AccessScope, type CopyScope, distinctScopes, widestScopes } from '../model/scope.js';
import { type Selector, selects, spelledNames, termsOf } from '../model/selector.js';
import { objectKindIn } from '../model/unit.js';
import { objectsIn } from '../sources/kinds.js';
import { fixedName, placeOf, setTermsOf, sourcesOf, storeKindOf, targetsIn } from './replication.js';
import type { Config, Grant, Replication, Target } from './schema.js';
import { allVariants, variablesIn } from './variants.js';

/** Undefined for a name or a namespace that is not known until it is found. */
type Names = readonly string[] | undefined;

export const hasNamedAccess = ({ access }: Pick<Config, 'access'>, cluster: ClusterConfig): boolean =>
  (cluster.access ?? access) === 'named';

const scopesFor = (namespaces: Names, names?: Names): AccessScope[] =>
  (namespaces ?? [undefined]).flatMap((namespace) =>
    (names ?? [undefined]).map((name) => ({ ...(namespace && { namespace }), ...(name && { name }) })),
  );

export function copyNames(replication: Replication, target: Target): Names {
  const name = fixedName(replication, target);
  if (name !== undefined) return [name];
  return setTermsOf(replication)?.names?.map((member) => placeOf(replication, target, member).name);
}

/** The namespaces that a grant lets its tenants write to through one selector. */
export function grantedNamespaces(grant: Grant, selector: Selector): Names {
  const { names } = termsOf(selector);
  if (!names || names.some((name) => name.includes('*'))) return undefined;
  if (!names.some((name) => name.includes('{namespace}'))) return spelledNames(selector);
  return spelledNames(grant.namespaces)?.flatMap((own) =>
    names.map((it) => it.replaceAll('{namespace}', own)),
  );
}

function tenantScopes(grant: Grant, cluster: ClusterConfig): AccessScope[] {
  const { to = [{ clusters: grant.clusters, namespaces: ['{namespace}'] }] } = grant;
  return to
    .filter(({ clusters }) => selects(clusters, cluster))
    .flatMap(({ namespaces }) => scopesFor(grantedNamespaces(grant, namespaces)));
}

/** As narrow as the config spells them out, whatever the cluster's access is. */
export function namedCopyScopes({ replications, tenants = [] }: Config, cluster: ClusterConfig): CopyScope[] {
  const ofConfig = replications.flatMap((replication) =>
    targetsIn(replication, cluster)
      .flatMap((target) => scopesFor(spelledNames(target.namespaces), copyNames(replication, target)))
      .map((scope) => ({ kind: storeKindOf(replication), ...scope })),
  );
  const ofTenants = tenants.flatMap((grant) => tenantScopes(grant, cluster));
  return distinctScopes([...ofConfig, ...ofTenants.map((scope) => ({ kind: 'secret' as const, ...scope }))]);
}

export function copyScopes(config: Config, cluster: ClusterConfig): CopyScope[] {
  if (hasNamedAccess(config, cluster)) return namedCopyScopes(config, cluster);
  // An object that only has our keys has no label of ours, and is found by its name.
  const scopes = config.replications.flatMap((replication) =>
    targetsIn(replication, cluster).map(({ merge, name }) => ({
      kind: storeKindOf(replication),
      ...(merge && { name }),
    })),
  );
  return distinctScopes([{ kind: 'secret' }, ...scopes]);
}

/** A tenant may name any Secret of its own namespace as a source. */
export function sourceScopes(config: Config, cluster: ClusterConfig, objectKind: ObjectKind): AccessScope[] {
  const mayRead = (replication: Replication): boolean =>
    sourcesOf(replication)
      .map(objectsIn)
      .some((it) => it && (it.cluster === cluster.name || variablesIn(it.cluster).length > 0));
  const ofConfig = allVariants({ ...config, replications: config.replications.filter(mayRead) })
    .flatMap(sourcesOf)
    .map(objectsIn)
    .flatMap((it) =>
      it?.cluster === cluster.name && it.objectKind === objectKind
        ? scopesFor([it.namespace], spelledNames(it.selector ?? [it.name ?? '*']))
        : [],
    );
  const ofTenants = (objectKind ? [] : (config.tenants ?? []))
    .filter(({ clusters }) => selects(clusters, cluster))
    .flatMap(({ namespaces }) => scopesFor(spelledNames(namespaces)));
  return withinAccess(config, cluster, [...ofConfig, ...ofTenants]);
}

/** RBAC cannot name a pod or a workload that the config does not know, so these have only namespaces. */
export function restartScopes(config: Config, cluster: ClusterConfig): AccessScope[] {
  const ofConfig = config.replications
    .filter(({ restart }) => restart)
    .flatMap((replication) => targetsIn(replication, cluster))
    .flatMap(({ namespaces }) => scopesFor(spelledNames(namespaces)));
  const grants = config.tenants?.filter(({ restart }) => restart) ?? [];
  return withinAccess(config, cluster, [...ofConfig, ...grants.flatMap((it) => tenantScopes(it, cluster))]);
}

const withinAccess = (config: Config, cluster: ClusterConfig, scopes: AccessScope[]): AccessScope[] =>
  hasNamedAccess(config, cluster) || scopes.length === 0 ? widestScopes(scopes) : [{}];

/** All that the worker may read of one resource, as sources or as copies. */
export function scopesOf(
  config: Config,
  cluster: ClusterConfig,
  resource: ReturnType<typeof resourceOf>,
): AccessScope[] {
  const objectKind = resource === 'configmaps' ? 'ConfigMap' : undefined;
  const copies = copyScopes(config, cluster).flatMap(({ kind, ...scope }) =>
    objectKindIn(kind) === objectKind ? scope : [],
  );
  return widestScopes([...copies, ...sourceScopes(config, cluster, objectKind)]);
}
