// Where a unit's copies belong.
import type { ClusterConfig } from '../model/cluster.js';
import type { Declarations, FoundCopy } from '../model/declarations.js';
import type { DeliverJob } from '../model/job.js';
import { keyOf, type Namespace, type ObjectName, ofKind } from '../model/kubernetes.js';
import { ANNOTATION, targetOf } from '../model/marks.js';
import { allowsName, selects, spelledNames } from '../model/selector.js';
import type { Metadata } from '../model/target.js';
import type { Unit, UnitSpec, UnitTarget } from '../model/unit.js';

/** The config's own `targetsIn` ignores `drain`, since the rights to a copy must last until it is gone. */
export const targetsIn = ({ targets }: UnitSpec, cluster: ClusterConfig): UnitTarget[] =>
  /* guard: drain */ cluster.drain ? [] : targets.filter((target) => selects(target.clusters, cluster));

export const clustersOf = ({ clusters }: Pick<Declarations, 'clusters'>, spec: UnitSpec): ClusterConfig[] =>
  clusters.filter((cluster) => targetsIn(spec, cluster).length > 0);

/** Undefined for a cluster that is paused, or no longer declared. */
export const activeCluster = (
  declarations: Declarations | undefined,
  name: string,
): ClusterConfig | undefined =>
  declarations?.clusters.find((cluster) => cluster.name === name && !cluster.paused);

/** Whether the target may select a namespace of this name, whatever its labels are. */
export const allowsNamespace = (target: UnitTarget, name: string): boolean =>
  (target.namespace ?? name) === name && allowsName(target.namespaces, name);

export const selectsNamespace = (target: UnitTarget, namespace: Namespace): boolean =>
  (target.namespace ?? namespace.name) === namespace.name && selects(target.namespaces, namespace);

/** The only namespaces that the target can select, if it spells them out. */
export const spelledNamespaces = (target: UnitTarget): readonly string[] | undefined =>
  target.namespace === undefined ? spelledNames(target.namespaces) : [target.namespace];

/** A target that is the unit's own source is skipped. */
export const isOwnSource = ({ sources }: UnitSpec, cluster: string, place: ObjectName): boolean =>
  sources.some(({ location }) => location === targetOf(cluster, place));

export const givesName = (target: UnitTarget, copy: ObjectName): boolean =>
  target.name === copy.name && target.objectKind === copy.objectKind;

export const wantsCopy = (
  spec: UnitSpec,
  { cluster, namespace, copy }: Omit<FoundCopy, 'copy'> & { copy: ObjectName },
): boolean =>
  targetsIn(spec, cluster).some((target) => givesName(target, copy) && selectsNamespace(target, namespace)) &&
  !isOwnSource(spec, cluster.name, copy);

export interface Wanted extends ObjectName {
  readonly within: Namespace;
}

/** By `NAMESPACE/NAME`. A namespace that is being deleted gets no copy. */
export function wantedPlaces(
  spec: UnitSpec,
  targets: readonly UnitTarget[],
  cluster: string,
  namespaces: ReadonlyMap<string, Namespace>,
): Map<string, Wanted> {
  const places = targets.flatMap((target) =>
    (spelledNamespaces(target)?.flatMap((name) => namespaces.get(name) ?? []) ?? [...namespaces.values()])
      .filter((namespace) => !namespace.terminating && selectsNamespace(target, namespace))
      .map((namespace) => ({
        ...ofKind(target.objectKind),
        namespace: namespace.name,
        name: target.name,
        within: namespace,
      })),
  );
  return new Map(
    places.filter((place) => !isOwnSource(spec, cluster, place)).map((place) => [keyOf(place), place]),
  );
}

export const byName = (namespaces: readonly Namespace[]): Map<string, Namespace> =>
  new Map(namespaces.map((namespace) => [namespace.name, namespace]));

/** The `source` mark of the unit's copies. */
export const sourceMarkOf = ({ sources }: UnitSpec): string => sources.map(({ id }) => id).join(',');

/** Whether the copy's data came from exactly these sources. */
export const hasSourcesOf = ({ annotations }: Metadata, spec: UnitSpec): boolean =>
  annotations[ANNOTATION.source] === sourceMarkOf(spec);

export const deliverJob = (
  unit: Unit,
  cluster: string,
  details: Omit<DeliverJob, 'kind' | 'unit' | 'cluster' | 'lane'>,
): DeliverJob => ({ kind: 'deliver', unit: unit.id, cluster, lane: unit.policy.lane, ...details });
