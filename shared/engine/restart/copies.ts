// The copies by which pods are judged, and what has changed in each.
import { keyOf, type SecretMetadata } from '../../model/kubernetes.js';
import type { DeliveryRecord } from '../../model/records.js';
import type { RestartState } from '../../model/restarts.js';
import { found, type Result } from '../../model/result.js';
import { parseChanges } from '../../state/changes-mark.js';
import { type Assignment, copyQueries, isOwn, soleNamespace } from '../copies/assignment.js';
import { changesOn, WRITE_DELAY_MS } from '../copies/changes.js';
import { originOf, originOn } from '../copies/marks.js';
import { isToken, isWanted, slotOf, slotPrefix } from '../copies/places.js';
import type { CopyChange } from './consumers.js';
import { listEach, scopesOf } from './listing.js';

export interface Copies {
  readonly present: readonly SecretMetadata[];
  /** By `NAMESPACE/NAME`, also of a copy that went while its pods were awaited. */
  readonly changes: ReadonlyMap<string, readonly CopyChange[]>;
  /** A copy that was delivered is gone, and with it the marks by which its pods are judged. */
  readonly isAnyMissing: boolean;
}

export const namespaceIn = (key: string): string => key.slice(0, key.indexOf('/'));

const slotOfKey = (key: string): string =>
  slotOf({ namespace: namespaceIn(key), name: key.slice(key.indexOf('/') + 1) });

function changesIn(
  { ports, revision }: Assignment,
  { places }: DeliveryRecord,
  copy: SecretMetadata,
): CopyChange[] {
  const now = ports.now();
  const marked = changesOn(copy, now).map((it) => ({ ...it, copy: keyOf(copy) }));
  const isLeftBehind =
    !isWanted(places[slotOf(copy)]) && originOn(copy).versions !== originOf(revision).versions;
  if (!isLeftBehind) return marked;
  // An unwanted copy, such as one whose delete is held, gets no new value. Even a pod that starts now reads the old.
  const missed = {
    cause: 'change',
    at: now,
    landedAt: now + WRITE_DELAY_MS,
    copy: keyOf(copy),
    isStranded: true,
  } as const;
  return [...marked, missed];
}

const strandedChanges = (copy: string, mark: string, now: number): CopyChange[] =>
  parseChanges(mark).map((it) => ({
    ...it,
    landedAt: Math.min(it.landedAt ?? now, now),
    copy,
    isStranded: true,
  }));

export async function listCopies(
  assignment: Assignment,
  delivery: DeliveryRecord,
  { namespaces, marks = {} }: RestartState,
): Promise<Result<Copies>> {
  const queries = scopesOf(namespaces).flatMap((it) =>
    copyQueries(assignment, it ?? soleNamespace(assignment)),
  );
  const list = await listEach(queries, (query) => assignment.store.listMetadata(query));
  if (list.kind === 'unknown') return list;
  const { places, repairs } = delivery;
  const isInScope = (namespace: string): boolean => namespaces?.includes(namespace) ?? true;
  const present = list.value.filter((copy) => isOwn(assignment, copy) && isInScope(copy.namespace));
  const slots = new Set(present.map(slotOf));
  const removed = Object.entries(marks).filter(
    ([key]) => isInScope(namespaceIn(key)) && !slots.has(slotOfKey(key)) && !isToken(places[slotOfKey(key)]),
  );
  const prefixes = namespaces?.map(slotPrefix) ?? [''];
  const remembered = new Set(Object.keys(marks).map(slotOfKey));
  // A copy whose repair has failed is still missing, unless its pods can be judged by a remembered mark.
  const awaitsRepair = (slot: string): boolean => repairs[slot]?.isDue === true && !remembered.has(slot);
  const isMissing = ([slot, entry]: [string, string]): boolean =>
    (isToken(entry) || awaitsRepair(slot)) && !slots.has(slot) && prefixes.some((it) => slot.startsWith(it));
  return found({
    present,
    changes: new Map([
      ...removed.map(([key, mark]) => [key, strandedChanges(key, mark, assignment.ports.now())] as const),
      ...present.map((copy) => [keyOf(copy), changesIn(assignment, delivery, copy)] as const),
    ]),
    isAnyMissing: /* guard: missing-copy */ Object.entries(places).some(isMissing),
  });
}
