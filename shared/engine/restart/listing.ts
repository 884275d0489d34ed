// Lists that cover several namespaces.
import { found, type Result } from '../../model/result.js';
import { inParallel } from '../parallel.js';

/** Up to this many namespaces are listed one by one. Pods always are, since a pod's spec can hold secrets. */
const FEW_NAMESPACES = 4;

/** Stops at the first failure. The first scope is listed alone, so that a missing right costs one request. */
export async function listEach<Scope, Item>(
  scopes: readonly Scope[],
  list: (scope: Scope) => Promise<Result<Item[]>>,
): Promise<Result<Item[]>> {
  const lists: Item[][] = [];
  let failure: Result<never> | undefined;
  async function listOne(scope: Scope): Promise<void> {
    const result = failure ?? (await list(scope));
    if (result.kind === 'found') lists.push(result.value);
    else failure = result;
  }
  await inParallel(scopes.slice(0, 1), listOne);
  await inParallel(scopes.slice(1), listOne);
  return failure ?? found(lists.flat());
}

export const scopesOf = (namespaces: readonly string[] | undefined): readonly (string | undefined)[] =>
  namespaces && namespaces.length <= FEW_NAMESPACES ? namespaces : [undefined];
