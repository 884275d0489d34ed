// Turns what the table holds into the uniform units that the engine runs.
import { copyScopes, hasNamedAccess } from '../config/access.js';
import { compileSpec, compileUnit, configPolicy } from '../config/compile.js';
import { setOf } from '../config/replication.js';
import { type Config, DEFAULTS, type Replication } from '../config/schema.js';
import { isTenantName, TENANT_PREFIX, tenantName } from '../config/tenant-names.js';
import { memberFor, variablesIn, variantsOf } from '../config/variants.js';
import { sourceMarkOf } from '../engine/placement.js';
import type { ClusterConfig } from '../model/cluster.js';
import { append } from '../model/groups.js';
import { unitId } from '../model/job.js';
import { ANNOTATION, LABEL } from '../model/marks.js';
import type { Head } from '../model/records.js';
import type { CopyScope } from '../model/scope.js';
import type { Metadata } from '../model/target.js';
import { isInSet } from '../model/source-objects.js';
import type { Unit } from '../model/unit.js';
import { objectsIn } from '../sources/kinds.js';
import { type Declared, type Deployment, type Roster, setId, type Snapshot } from './deployment.js';
import { formerSpecsOf } from './moves.js';
import { ownershipOf, transferOf, undecidedAbout } from './ownership.js';
import { compileSet } from './sets/members.js';
import { compileTenant } from './tenants/compile.js';
import type { TenantEntry } from './tenants/entry.js';

export interface Parts {
  readonly snapshot: Snapshot;
  readonly rosters: ReadonlyMap<string, Roster>;
  readonly entries: readonly TenantEntry[];
}

function compileNamed(config: Config, replication: Replication, generation: number): Declared {
  const policy = configPolicy(config, replication);
  const variants = variantsOf(replication, config.clusters);
  const units = variants.map(({ member, replication: variant }) =>
    compileUnit(replication, { member, generation, policy, spec: compileSpec(variant, config.clusters) }),
  );
  return { replication, generation, units, variants };
}

/** A set's copy belongs to the member that filled it. Any other belongs to the unit that serves its cluster. */
function unitOf(
  { replications, units, clusters }: Deployment,
  { labels, annotations }: Metadata,
): Unit | undefined {
  const holder = labels[LABEL.replication] ?? '';
  const source = annotations[ANNOTATION.source] ?? '';
  const declared = replications.get(holder);
  if (declared?.set) return units.get(unitId(holder, source));
  if (units.has(holder) || !declared) return units.get(holder);
  const cluster = clusters.find(({ name }) => annotations[ANNOTATION.target]?.startsWith(`${name}/`));
  return (
    (cluster && units.get(unitId(holder, memberFor(variablesIn(declared.replication.from), cluster)))) ??
    declared.units.find(({ spec }) => sourceMarkOf(spec) === source)
  );
}

/** Only a set's members can want one place. Variants never share a cluster. */
function siblingsOf(deployment: Deployment, { id, replication, spec }: Unit): Unit[] {
  if (!deployment.replications.get(replication)?.set) return [];
  return spec.targets.flatMap(({ name, namespace }) =>
    deployment
      .unitsNaming(name)
      .filter((other) => other.replication === replication && other.id !== id)
      .filter((other) => other.spec.targets.some((it) => it.namespace === namespace)),
  );
}

function compileAll(
  head: Head,
  config: Config,
  { snapshot, rosters, entries }: Parts,
  known: Deployment | undefined,
): Declared[] {
  const generations = new Map(Object.entries(snapshot.generations ?? {}));
  const ofConfig = config.replications.map((replication) => {
    const generation = generations.get(replication.name) ?? head.generation;
    const before = known?.replications.get(replication.name);
    const source = setOf(replication);
    if (!source) return before ?? compileNamed(config, replication, generation);
    const roster = rosters.get(replication.name) ?? { members: [] };
    return before?.set?.roster === roster
      ? before
      : compileSet(config, { replication, generation, source, roster }, known?.units);
  });
  const ofTenants = entries.flatMap((entry) => {
    const generation = Math.max(entry.generation, generations.get(TENANT_PREFIX) ?? head.generation);
    const before = known?.replications.get(tenantName(entry));
    return before?.generation === generation ? before : (compileTenant(config, entry, generation) ?? []);
  });
  return [...ofConfig, ...ofTenants];
}

/** Finding a cluster's scopes reads every replication, and events and sweeps ask for them again and again. */
function cachedCopyScopes(config: Config): Deployment['copyScopesIn'] {
  const cache = new WeakMap<ClusterConfig, readonly CopyScope[]>();
  return (cluster) => {
    const scopes = cache.get(cluster) ?? copyScopes(config, cluster);
    cache.set(cluster, scopes);
    return scopes;
  };
}

/** Give the `previous` result, so that a change to one roster or tenant compiles only that. */
export function compileDeployment(head: Head, parts: Parts, previous?: Deployment): Deployment {
  const known = previous?.snapshotKey === head.snapshotKey ? previous : undefined;
  const {
    generations: _generations,
    firstGenerations = {},
    keptOnRemoval,
    ...declaredConfig
  } = parts.snapshot;
  const added = new Map(Object.entries(firstGenerations));
  const config = known?.config ?? declaredConfig;
  const all = compileAll(head, config, parts, known);
  const replications = new Map(all.map((it) => [it.replication.name, it]));
  const units = new Map(all.flatMap((it) => it.units).map((unit) => [unit.id, unit]));
  const byCopyName = new Map<string, Unit[]>();
  for (const unit of units.values())
    for (const name of new Set(unit.spec.targets.map((target) => target.name)))
      append(byCopyName, name, unit);
  const sets = all.filter(({ set }) => set);
  const setObjects = sets.flatMap(({ set }) => objectsIn(set?.source) ?? []);
  // Tenants' sources are left out, or a tenant could keep any copy in its namespace from being written by naming it.
  const named = [...units.values()].filter(
    ({ replication, policy }) => !policy.sourceMayGo && !isTenantName(replication),
  );

  const deployment: Deployment = {
    ...head,
    config,
    replications,
    tenants: new Map(parts.entries.map((entry) => [tenantName(entry), entry])),
    keptOnRemoval: new Set(keptOnRemoval),
    installation: config.name,
    clusters: config.clusters,
    maxDeletes: config.maxDeletes ?? DEFAULTS.maxDeletes,
    units,
    namedSources: new Set(
      named.flatMap(({ spec }) => spec.sources.flatMap(({ location }) => location ?? [])),
    ),
    firstGenerationOf({ id, replication, member = '' }) {
      const roster = replications.get(replication)?.set?.roster;
      const first = roster
        ? (roster.firstGenerations?.[member] ?? added.get(setId(replication)))
        : added.get(id);
      return first ?? head.firstGeneration;
    },
    hasNamedAccess: (cluster) => hasNamedAccess(config, cluster),
    copyScopesIn: cachedCopyScopes(config),
    unitsNaming: (name) => byCopyName.get(name) ?? [],
    siblingsOf: (unit) => siblingsOf(deployment, unit),
    unitOf: (copy) => unitOf(deployment, copy),
    formerSpecsOf: (spec) => formerSpecsOf(config.clusters, spec),
    ownershipOf: (found) => ownershipOf(deployment, found),
    transferOf,
    undecidedAbout: (found) => sets.flatMap((declared) => undecidedAbout(deployment, declared, found)),
    selectsAsSource: (cluster, object) => setObjects.some((it) => isInSet(it, cluster, object)),
  };
  return deployment;
}
