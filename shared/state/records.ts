// The table's keys, and typed access to what is under them.
import pMap from 'p-map';
import type { Declarations } from '../model/declarations.js';
import { HEAD_KEY } from '../model/installation.js';
import type { UnitId } from '../model/job.js';
import type { Item, Ports, Table } from '../model/ports.js';
import type * as records from '../model/records.js';
import type { Unit } from '../model/unit.js';
import type { WatcherRecord } from '../model/watch.js';

const DELETE_CONCURRENCY = 16;
const MAX_UPDATE_TRIES = 10;

/** A key that knows the type of its record. */
export type Key<T> = string & { readonly record?: T };

export const headKey: Key<records.Head> = HEAD_KEY;
export const unitKey = (unit: UnitId): Key<records.UnitRecord> => `replication/${unit}`;
export const deliveryKey = (unit: UnitId, cluster: string): Key<records.DeliveryRecord> =>
  `delivery/${unit}/${cluster}`;
/** The places whose copies are being replaced. */
export const replacingKey = (unit: UnitId, cluster: string): Key<readonly string[]> =>
  `replacing/${unit}/${cluster}`;
export const setKey = (replication: string): Key<records.SetRecord> => `set/${replication}`;
export const pruneKey = (cluster: string): Key<records.PruneRecord> => `prune/${cluster}`;
export const budgetKey = (budget: string): Key<records.Ledger> => `budget/${budget}`;
export const sweepKey = (cluster: string): Key<records.SweepRecord> => `sweep/${cluster}`;
export const heartbeatKey = (cluster: string): Key<records.HeartbeatRecord> => `feed/${cluster}`;
export const watcherKey = (share: number): Key<WatcherRecord> => `watcher/${share}`;
export const discoveryKey = (cluster: string): Key<records.DiscoveryRecord> => `discovery/${cluster}`;
export const clusterCheckKey = (cluster: string): Key<records.ClusterCheck> => `examined/cluster/${cluster}`;
export const sourceCheckKey = (replication: string): Key<records.SourceCheck> =>
  `examined/source/${replication}`;

export const recordKeysOf = (unit: UnitId, clusters: readonly { readonly name: string }[]): string[] => [
  unitKey(unit),
  ...clusters.flatMap(({ name }) => [deliveryKey(unit, name), replacingKey(unit, name)]),
];

type Items<Keys> = {
  -readonly [I in keyof Keys]: Item<Keys[I] extends Key<infer T> ? T : never> | undefined;
};

export const read = <const Keys extends readonly Key<unknown>[]>(
  table: Table,
  keys: Keys,
): Promise<Items<Keys>> =>
  (keys.length === 0 ? Promise.resolve([]) : table.get(keys)) as Promise<Items<Keys>>;

/** The records that exist, by the name that each key was made from. */
export async function readEach<T>(
  table: Table,
  names: readonly string[],
  keyOf: (name: string) => Key<T>,
): Promise<Map<string, T>> {
  const items = await read(table, names.map(keyOf));
  return new Map(
    names.flatMap((name, index) => (items[index] ? [[name, items[index].body as T] as const] : [])),
  );
}

/** For a job that needs no other record at the same time. */
export const readDeclarations = async <T>(ports: {
  readonly table: Table;
  declarationsAt(head: Item<records.Head> | undefined): Promise<T>;
}): Promise<T> => ports.declarationsAt((await read(ports.table, [headKey]))[0]);

export type TablePorts = Pick<Ports, 'table' | 'randomId'>;

/** Undefined when someone else has written since `previous` was read. This write may have landed before theirs. */
export async function write<T>(
  { table, randomId }: TablePorts,
  key: Key<T>,
  body: T,
  previous: Item<T> | undefined,
): Promise<Item<T> | undefined> {
  const item = { version: randomId(), body };
  return (await table.put(key, item, previous?.version)) ? item : undefined;
}

/**
 * For a record that has several writers. Undefined when `change` declines, or others keep writing first. A try
 * that seemed to lose may have landed, so `change` can be given a record that already has its change.
 */
export async function update<T>(
  ports: TablePorts,
  key: Key<T>,
  change: (before: T | undefined) => T | undefined | Promise<T | undefined>,
): Promise<Item<T> | undefined> {
  for (let tries = 0; tries < MAX_UPDATE_TRIES; tries += 1) {
    const [before] = (await read(ports.table, [key])) as [Item<T> | undefined];
    const body = await change(before?.body);
    if (body === undefined) return undefined;
    const written = await write(ports, key, body, before);
    if (written) return written;
  }
  return undefined;
}

/** Nothing declared uses these keys, so a failure to delete them must not fail what has already taken effect. */
export async function deleteQuietly(table: Table, keys: readonly string[]): Promise<void> {
  await pMap(keys, (key) => table.delete(key).catch(() => undefined), { concurrency: DELETE_CONCURRENCY });
}

/**
 * Ignores a record that is older than its unit. A worker may have outlived a lost table, or a deploy may
 * have died before it deleted the records of what it removed.
 */
export const ownRecord = (
  declarations: Declarations,
  unit: Unit,
  record: records.UnitRecord | undefined,
): records.UnitRecord | undefined =>
  record && record.generation >= declarations.firstGenerationOf(unit) ? record : undefined;

/** Never behind the clock, so it goes on rising after the table is lost. */
export const nextSequence = (previous: number | undefined, now: number): number =>
  Math.max((previous ?? 0) + 1, now);
