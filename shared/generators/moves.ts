// A source in a cluster that has `formerly` is the same source as the one under the cluster's former name.
import { bindSource } from '../config/compile.js';
import { nameInId } from '../config/replication.js';
import type { Source } from '../config/schema.js';
import type { ClusterConfig } from '../model/cluster.js';
import type { BoundSource, UnitSpec } from '../model/unit.js';
import { kindOf, objectsIn } from '../sources/kinds.js';

function declaredIn(source: Source, cluster: string): Source {
  const { name, kind, spec } = kindOf(source);
  return { [name]: kind.inCluster?.movedTo(spec, cluster) ?? spec };
}

function movedTo(source: BoundSource, cluster: string): BoundSource {
  const { id, spec, location } = bindSource(declaredIn({ [source.kind]: source.spec }, cluster), source.name);
  return { ...source, id, spec, location };
}

/** They double with each cluster. Past this many, a cluster is tried alone, and together with all the others. */
const MAX_COMBINATIONS = 16;

/** The spec as it would have been under the former names of its sources' clusters, in each combination. */
export function formerSpecsOf(clusters: readonly ClusterConfig[], spec: UnitSpec): UnitSpec[] {
  const specs = [spec];
  for (const { name, formerly = [] } of clusters) {
    const isThere = spec.sources.map(({ location }) => location?.startsWith(`${name}/`) === true);
    if (!isThere.includes(true)) continue;
    const bases = specs.length <= MAX_COMBINATIONS ? specs : [spec, ...specs.slice(-1)];
    const under = (former: string): UnitSpec[] =>
      bases.map(({ sources }) => ({
        ...spec,
        sources: sources.map((source, index) => (isThere[index] ? movedTo(source, former) : source)),
      }));
    specs.push(...formerly.flatMap(under));
  }
  return specs.slice(1);
}

/** Whether `id` was read from the set's namespace while its cluster had a former name. */
export function isFormerMember(clusters: readonly ClusterConfig[], source: Source, id: string): boolean {
  const cluster = objectsIn(source)?.cluster;
  const { formerly = [] } = clusters.find(({ name }) => name === cluster) ?? {};
  return formerly.some((former) => nameInId(declaredIn(source, former), id) !== undefined);
}
