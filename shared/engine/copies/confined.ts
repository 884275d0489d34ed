// With named access, a name whose namespaces are spelled out may be listed in those alone, one by one.
import { chunksOf } from '../../model/groups.js';
import { type LiveSecret, parseQualifiedName, type StringMap } from '../../model/kubernetes.js';
import type { Cluster, SecretQuery } from '../../model/ports.js';
import type { Problem } from '../../model/problem.js';
import { found, type Result } from '../../model/result.js';
import type { TargetStore } from '../../model/target.js';
import type { UnitTarget } from '../../model/unit.js';
import { inParallel, WRITE_CONCURRENCY } from '../parallel.js';
import { spelledNamespaces } from '../placement.js';
import { nameInSlot, slotPrefix } from './places.js';

/**
 * The namespaces that the targets name, or undefined if one uses a glob or only labels. With `name`, only the targets
 * that give that copy name count.
 */
export function namespacesSpelledBy(targets: readonly UnitTarget[], name?: string): string[] | undefined {
  const names = targets
    .filter((target) => (name ?? target.name) === target.name)
    .flatMap((target) => spelledNamespaces(target) ?? '*');
  return names.includes('*') ? undefined : [...new Set(names)];
}

const isDenied = ({ code }: Problem): boolean => /* guard: denied-namespace */ code === 'Forbidden';

/**
 * Joins the lists, and leaves out those that were denied: a namespace may lack its rights until the manifests are
 * applied again, and must not hold up the others. A wanted copy that no list has is then read by name.
 */
function allowed<T>(lists: readonly Result<T[]>[]): Result<T[]> {
  const failure = lists.find((it) => it.kind === 'unknown' && !isDenied(it.problem));
  return failure ?? found(lists.flatMap((it) => (it.kind === 'found' ? it.value : [])));
}

/** Narrows the lists of our copies, which go by label. `places` are those of the last delivery, which may still have copies. */
export function confined(
  store: TargetStore,
  client: Cluster,
  targets: readonly UnitTarget[],
  places: StringMap,
): TargetStore {
  async function queriesFor(query: SecretQuery): Promise<Result<SecretQuery[]>> {
    const spelled = namespacesSpelledBy(targets, query.name);
    if (!spelled || query.namespace !== undefined) return found([query]);
    const length = slotPrefix('').length;
    const former = new Set(
      Object.keys(places)
        .filter((slot) => parseQualifiedName(nameInSlot(slot)).name === query.name)
        .map((slot) => slot.slice(0, length)),
    );
    for (const namespace of spelled) former.delete(slotPrefix(namespace));
    const all = former.size > 0 ? await client.listNamespaces() : found([]);
    if (all.kind === 'unknown') return all;
    const others = all.value.flatMap(({ name }) => (former.has(slotPrefix(name)) ? name : []));
    return found([...spelled, ...others].map((namespace) => ({ ...query, namespace })));
  }

  async function listWhole(query: SecretQuery): Promise<Result<LiveSecret[]>> {
    const pages = [];
    for await (const page of store.list(query)) pages.push(page);
    return allowed(pages);
  }

  return {
    ...store,
    async listMetadata(query) {
      if (!query.labels) return store.listMetadata(query);
      const queries = await queriesFor(query);
      if (queries.kind === 'unknown') return queries;
      return allowed(await inParallel(queries.value, (it) => store.listMetadata(it)));
    },
    async *list(query) {
      const queries = await queriesFor(query);
      if (queries.kind === 'unknown') return yield queries;
      // A list of every namespace is passed on page by page, since it may not fit in memory.
      if (queries.value[0] === query) {
        for await (const page of store.list(query)) yield allowed([page]);
        return;
      }
      for (const chunk of chunksOf(queries.value, WRITE_CONCURRENCY)) {
        const page = allowed(await inParallel(chunk, listWhole));
        yield page;
        if (page.kind === 'unknown') return;
      }
    },
  };
}
