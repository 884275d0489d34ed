// All of an installation's copies in one cluster, from their metadata.
import type { ClusterConfig } from '../../model/cluster.js';
import type { Declarations, FoundCopy } from '../../model/declarations.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import type { Namespace } from '../../model/kubernetes.js';
import { formerHolderOf, holderOf, LABEL, targetOf } from '../../model/marks.js';
import { distinct, type Problem } from '../../model/problem.js';
import type { Head } from '../../model/records.js';
import { found, type Result, unknown } from '../../model/result.js';
import {
  type AccessScope,
  type CopyScope,
  coverageOf,
  distinctScopes,
  type FormerScope,
  widestScopes,
} from '../../model/scope.js';
import type { TargetStore } from '../../model/target.js';
import { objectKindIn, type TargetKind } from '../../model/unit.js';
import { inParallel } from '../parallel.js';
import { byName } from '../placement.js';

export interface StoredCopy extends FoundCopy {
  readonly kind: TargetKind;
  readonly store: TargetStore;
}

export interface Inventory {
  readonly namespaces: ReadonlyMap<string, Namespace>;
  readonly copies: readonly StoredCopy[];
  /** Those that were made under a former name of the cluster, and have not been taken over. */
  readonly former: readonly StoredCopy[];
  /** What could not be listed. Nothing is known of the copies there, and work on the others goes on. */
  readonly unlisted: readonly { readonly scope: CopyScope; readonly problem: Problem }[];
  /** Whether a copy in this scope may be missing from `copies`. */
  readonly mayMiss: (scope: CopyScope) => boolean;
}

export const formerScopesIn = ({ formerScopes = {} }: Head, cluster: string): readonly FormerScope[] =>
  new Map(Object.entries(formerScopes)).get(cluster) ?? [];

/** The scope as `CLUSTER/NAMESPACE/NAME`, with `*` for a part that it does not limit. */
export const scopeText = (cluster: string, { kind, namespace = '*', name = '*' }: CopyScope): string =>
  targetOf(cluster, { objectKind: objectKindIn(kind), namespace, name });

/** The manifests of today's config grant nothing there, so the usual fix would not help. */
const strandedProblem = (problem: Problem, cluster: string): Problem =>
  problem.code === 'Forbidden'
    ? {
        ...problem,
        cause: `${problem.cause} Copies that an earlier config made may be left there.`,
        fix: `Apply the manifests of that config until they are gone. Or remove them yourself, and run \`secretcast approve --only stranded --cluster ${cluster}\`.`,
      }
    : problem;

/**
 * Lists the widest scopes first, and the narrower ones within a scope only if it is denied. Copies are left out if
 * their namespace is not in `namespaces`, since its labels are unknown, or is being deleted, since they go with it.
 */
export async function listScopes(
  ports: EnginePorts,
  declarations: Declarations,
  cluster: ClusterConfig,
  namespaces: ReadonlyMap<string, Namespace>,
  scopes: readonly FormerScope[],
): Promise<Inventory> {
  const { installation } = declarations;
  const isLive = ({ namespace }: AccessScope): boolean =>
    namespace === undefined || namespaces.get(namespace)?.terminating === false;
  const copies = new Map<string, StoredCopy>();
  const former = new Map<string, StoredCopy>();
  const listed: CopyScope[] = [];
  const unlisted: Inventory['unlisted'][number][] = [];
  async function list(scope: FormerScope): Promise<void> {
    const { kind, emptyAt, ...query } = scope;
    const store = ports.store(declarations, { cluster, kind });
    const result = await store.listMetadata({ ...query, labels: { [LABEL.installation]: installation } });
    if (result.kind === 'unknown') {
      // A former scope that was seen to be empty may well have lost its rights since.
      const isExpected = result.problem.code === 'Forbidden' && emptyAt !== undefined;
      if (!isExpected) unlisted.push({ scope, problem: result.problem });
      return;
    }
    listed.push(scope);
    for (const copy of result.value) {
      const namespace = namespaces.get(copy.namespace);
      if (!namespace || !isLive(copy)) continue;
      const isFormer = formerHolderOf(copy, installation, cluster) !== undefined;
      if (/* guard: former-is-not-ours */ holderOf(copy, installation, cluster.name) !== undefined)
        copies.set(copy.uid, { cluster, namespace, copy, kind, store });
      else if (isFormer) former.set(copy.uid, { cluster, namespace, copy, kind, store });
    }
  }
  for (let left = distinctScopes(scopes).filter(isLive); left.length > 0;) {
    const widest = new Set(widestScopes(left));
    await inParallel(widest, list);
    const isDone = coverageOf([
      ...listed,
      ...unlisted.flatMap((it) => (it.problem.code === 'Forbidden' ? [] : it.scope)),
    ]);
    left = left.filter((scope) => !isDone(scope) && !widest.has(scope));
  }
  const isListed = coverageOf(listed);
  const mayMiss = (scope: CopyScope): boolean => unlisted.length > 0 && isLive(scope) && !isListed(scope);
  return { namespaces, copies: [...copies.values()], former: [...former.values()], unlisted, mayMiss };
}

/** Lists wherever this config or an earlier one may have put copies. With `only`, in that namespace alone. */
export async function listCopiesIn(
  ports: EnginePorts,
  declarations: Declarations,
  cluster: ClusterConfig,
  namespaces: ReadonlyMap<string, Namespace>,
  only?: string,
): Promise<Result<Inventory>> {
  const current = declarations.copyScopesIn(cluster);
  const within = (all: readonly FormerScope[]): FormerScope[] =>
    all.map((scope) => ({ ...scope, namespace: scope.namespace ?? only }));
  const scopes = within([...current, ...formerScopesIn(declarations, cluster.name)]);
  const inventory = await listScopes(ports, declarations, cluster, namespaces, scopes);
  const isCurrent = coverageOf(within(current));
  const unlisted = inventory.unlisted.map(({ scope, problem }) => {
    const isOnePlace = problem.code === 'Forbidden' && (scope.name ?? scope.namespace) !== only;
    const located = isOnePlace ? { ...problem, subject: scopeText(cluster.name, scope) } : problem;
    return { scope, problem: isCurrent(scope) ? located : strandedProblem(located, cluster.name) };
  });
  const failure = unlisted.find(({ scope }) => isCurrent(scope));
  // With a former scope the inventory counts even if nothing was listed, or `forgetEmptyScopes` could never drop it.
  const isBlind = failure && scopes.every(isCurrent) && scopes.every(inventory.mayMiss);
  return isBlind ? unknown(failure.problem) : found({ ...inventory, unlisted });
}

export const inventoryProblems = (inventory: Result<Inventory>): Problem[] =>
  inventory.kind === 'found'
    ? distinct(inventory.value.unlisted.map(({ problem }) => problem))
    : [inventory.problem];

export async function takeInventory(
  ports: EnginePorts,
  declarations: Declarations,
  cluster: ClusterConfig,
): Promise<Result<Inventory>> {
  const listed = await ports.cluster(cluster).listNamespaces();
  if (listed.kind === 'unknown') return listed;
  return listCopiesIn(ports, declarations, cluster, byName(listed.value));
}
