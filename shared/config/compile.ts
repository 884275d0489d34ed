// From a declared replication to the unit that the engine runs.
import type { ClusterConfig } from '../model/cluster.js';
import { durationMs } from '../model/duration.js';
import { unitId } from '../model/job.js';
import { ofKind } from '../model/kubernetes.js';
import { RESTART_STAMP_PREFIX } from '../model/marks.js';
import {
  type BoundSource,
  BUDGET,
  type ContentSpec,
  type Policy,
  type Unit,
  type UnitSpec,
} from '../model/unit.js';
import { kindOf } from '../sources/kinds.js';
import { bucketOf } from '../state/digest.js';
import {
  copyKindOf,
  exposedKeys,
  isFoundByTags,
  isMerged,
  isSecretSource,
  nameOf,
  placeOf,
  sourceId,
  sourcesOf,
  storeKindOf,
  targetsIn,
} from './replication.js';
import { type Config, DEFAULTS, type Replication, type Source } from './schema.js';

/** Bounds the workers that one cluster can hold, while a slow delivery holds up few others. */
const LANES_PER_CLUSTER = 8;
/** Past this many replications, series for each would cost more than the rest of an installation. */
export const MAX_OWN_SERIES = 50;

export function bindSource(source: Source, name: string = nameOf(source)): BoundSource {
  const { name: kindName, kind, spec } = kindOf(source);
  const { keys, rename, keyCase, keyPrefix, override } = source;
  return {
    kind: kindName,
    id: sourceId(source, name),
    name,
    spec,
    keys,
    rename,
    keyCase,
    keyPrefix,
    override,
    ...kind.bind(spec, name),
  };
}

/** Judged by the words alone, so that the functions which read events need no template engine. */
export const mayReadLabels = ({ secret }: Replication): boolean =>
  Object.values(secret?.template ?? {}).some(
    (text) => /\btarget\b/.test(text) && /\bcluster\b(?!\.name)/.test(text),
  );

const labelsFor = (
  replication: Replication,
  clusters: readonly ClusterConfig[],
): ContentSpec['clusterLabels'] =>
  Object.fromEntries(
    clusters
      .filter((it) => targetsIn(replication, it).length > 0)
      .map(({ name, labels = {} }) => [name, labels]),
  );

/** A secret source gives up only the keys that are named in full, before any template or later entry sees it. */
function forConfigMap(replication: Replication): { from: Source[]; secret: ContentSpec } {
  const sources = sourcesOf(replication);
  const named = (source: Source): string[] =>
    (exposedKeys(replication, source) ?? []).filter((key) => !key.includes('*'));
  return {
    from: sources.map((source) => (isSecretSource(source) ? { ...source, keys: named(source) } : source)),
    secret: { ...replication.secret, type: 'Opaque', isExposed: sources.some(isSecretSource) },
  };
}

/** For a set, give the name of one member. */
export function compileSpec(
  replication: Replication,
  clusters: readonly ClusterConfig[],
  memberName?: string,
): UnitSpec {
  const { to, adopt, onSourceDeleted, onRemoved, holdChanges, restart, rollout } = replication;
  const objectKind = copyKindOf(replication);
  const { from, secret } = objectKind
    ? forConfigMap(replication)
    : {
        from: sourcesOf(replication),
        // The keys that a source's type requires are for the object's owner to supply.
        secret: { ...replication.secret, ...(isMerged(replication) && { type: 'Opaque' }) },
      };
  const isSole = isFoundByTags(replication) || undefined;
  const sources = from.map((source) => ({ ...bindSource(source, memberName), isSole }));
  return {
    sources,
    targetKind: storeKindOf(replication),
    targets: to.map((target) => ({
      ...ofKind(objectKind),
      clusters: target.clusters,
      namespaces: target.namespaces,
      ...placeOf(replication, target, sources[0]?.name ?? ''),
    })),
    content: mayReadLabels(replication)
      ? { ...secret, clusterLabels: labelsFor(replication, clusters) }
      : secret,
    adopt,
    onSourceDeleted,
    onRemoved,
    holdChanges,
    restart,
    waves: (rollout?.waves ?? []).map(({ clusters, soak = '0s' }) => ({
      clusters,
      soakMs: durationMs(soak),
    })),
    timeoutMs: durationMs(rollout?.timeout ?? DEFAULTS.rolloutTimeout),
  };
}

export const laneOf = (replication: string): string => String(bucketOf(replication, LANES_PER_CLUSTER));

export function configPolicy({ monitoring, replications }: Config, replication: Replication): Policy {
  const hasOwnSeries = monitoring?.perReplication ?? replications.length <= MAX_OWN_SERIES;
  // Replications that write to one object take turns, or each write would spoil the others' reads.
  const host = isMerged(replication) ? replication.to[0]?.name : undefined;
  return {
    lane: laneOf(host ?? replication.name),
    budget: BUDGET.config,
    mayAdoptAnywhere: true,
    sourceMayGo: false,
    stampKey: RESTART_STAMP_PREFIX + replication.name,
    series: hasOwnSeries ? ['installation', 'replication'] : ['installation'],
  };
}

export const compileUnit = (
  { name, paused = false }: Replication,
  parts: Pick<Unit, 'member' | 'generation' | 'spec' | 'policy'>,
): Unit => ({ id: unitId(name, parts.member), replication: name, paused, ...parts });
