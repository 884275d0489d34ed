// Lists a unit's copies, reading no more data than the pass needs.
import type { LiveSecret, SecretMetadata, StringMap } from '../../model/kubernetes.js';
import type { SecretQuery } from '../../model/ports.js';
import type { Result } from '../../model/result.js';
import { type Assignment, isOwn } from '../copies/assignment.js';
import { isToken, MARKER, slotOf, tokenOf } from '../copies/places.js';

/** Up to this many copies are read one by one. For more, a list is cheaper. */
export const FEW = 16;

export type Page = Result<readonly (SecretMetadata | LiveSecret)[]>;

async function* pagesOf(
  assignment: Assignment,
  queries: readonly SecretQuery[],
  known: StringMap,
): AsyncIterable<Page> {
  const { store } = assignment;
  const hasVerified = Object.values(known).some(isToken);
  const isUnverified = (copy: SecretMetadata): boolean =>
    isOwn(assignment, copy) && ![tokenOf(copy), MARKER.stray].includes(known[slotOf(copy)] ?? '');
  for (const query of queries) {
    const list = hasVerified ? await store.listMetadata(query) : undefined;
    if (list && (list.kind === 'unknown' || list.value.filter(isUnverified).length <= FEW)) yield list;
    else yield* store.list(query);
  }
}

/**
 * Copies come with their data, unless metadata shows that nearly all are as `known` has them. It resolves with
 * the first page, and asks for each later one while the caller works on the one before.
 */
export async function listCopies(
  assignment: Assignment,
  queries: readonly SecretQuery[],
  known: StringMap,
): Promise<AsyncIterable<Page>> {
  const iterator = pagesOf(assignment, queries, known)[Symbol.asyncIterator]();
  let next = iterator.next();
  await next;
  return (async function* (): AsyncGenerator<Page, void, void> {
    try {
      for (let page = await next; !page.done; page = await next) {
        if (page.value.kind === 'unknown') return yield page.value;
        next = iterator.next();
        yield page.value;
      }
    } finally {
      // A caller that stops early must leave no request in flight.
      await next;
    }
  })();
}
