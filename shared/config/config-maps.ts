// What a config does with ConfigMaps in one cluster. Its rights and its audit filter follow from this.
import type { ClusterConfig } from '../model/cluster.js';
import { spelledNames } from '../model/selector.js';
import type { SourceObjects } from '../model/source-objects.js';
import { objectsIn } from '../sources/kinds.js';
import { copyKindOf, fixedName, isSecretSource, sourcesOf, targetsIn } from './replication.js';
import type { Config } from './schema.js';
import { allVariants } from './variants.js';

/** The ConfigMaps that have one of these names, or are in one of these namespaces. The name `*` means all. */
export interface ConfigMapScope {
  readonly names?: readonly string[];
  readonly namespaces?: readonly string[];
}

export const writesConfigMaps = ({ replications }: Config, cluster: ClusterConfig): boolean =>
  replications.some((it) => copyKindOf(it) && targetsIn(it, cluster).length > 0);

const configMapSources = (config: Config, cluster: ClusterConfig): SourceObjects[] =>
  allVariants({
    ...config,
    replications: config.replications.filter((it) => !sourcesOf(it).every(isSecretSource)),
  })
    .flatMap(sourcesOf)
    .map(objectsIn)
    .flatMap((it) => (it?.objectKind && it.cluster === cluster.name ? it : []));

function copyScopes(config: Config, cluster: ClusterConfig): ConfigMapScope[] {
  const replications = config.replications.filter((it) => copyKindOf(it));
  return allVariants({ ...config, replications }).flatMap((replication) =>
    targetsIn(replication, cluster).map((target) => {
      const name = fixedName(replication, target);
      const namespaces = spelledNames(target.namespaces);
      return name === undefined && namespaces ? { namespaces } : { names: [name ?? '*'] };
    }),
  );
}

/** The ConfigMaps whose writes matter. Undefined if none do. */
export function auditedConfigMaps(config: Config, cluster: ClusterConfig): ConfigMapScope | undefined {
  const scopes = [
    ...configMapSources(config, cluster).map(({ name, namespace }): ConfigMapScope =>
      name === undefined ? { namespaces: [namespace] } : { names: [name] },
    ),
    ...copyScopes(config, cluster),
  ];
  const all = (field: keyof ConfigMapScope): string[] =>
    [...new Set(scopes.flatMap((it) => it[field] ?? []))].toSorted();
  return scopes.length > 0 ? { names: all('names'), namespaces: all('namespaces') } : undefined;
}
