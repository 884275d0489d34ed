// Replaces one part of the deployment: a set's roster, or a cluster's tenant resources.
import { SNAPSHOT_KEY_PREFIX } from '../model/installation.js';
import type { Item } from '../model/ports.js';
import type { Head } from '../model/records.js';
import { sameJson } from '../state/digest.js';
import { deleteQuietly, headKey, read, type TablePorts, update, write } from '../state/records.js';

export async function storeSnapshot(ports: TablePorts, body: unknown): Promise<string> {
  const key = SNAPSHOT_KEY_PREFIX + ports.randomId();
  await write(ports, key, body, undefined);
  return key;
}

interface Replacement {
  /** What a head says of this part. */
  readonly partOf: (head: Head) => { readonly keys: readonly string[] } | undefined;
  readonly bodies: readonly unknown[];
  readonly pointAt: (head: Head, keys: readonly string[]) => Head;
}

/** Other parts may change meanwhile. After a deploy, or a change of this part, it gives up and returns nothing. */
export async function replacePart(
  ports: TablePorts,
  seen: Head,
  { partOf, bodies, pointAt }: Replacement,
): Promise<Item<Head> | undefined> {
  const keys: string[] = [];
  for (const body of bodies) keys.push(await storeSnapshot(ports, body));
  const written = await update(ports, headKey, (head) =>
    head?.generation === seen.generation && sameJson(partOf(head), partOf(seen))
      ? pointAt(head, keys)
      : undefined,
  );
  // A write that seemed to lose may have landed, so only the head can say which snapshots are unused.
  const [head] = written ? [written] : await read(ports.table, [headKey]);
  const used = (head && partOf(head.body)?.keys) ?? [];
  const unused = [...(partOf(seen)?.keys ?? []), ...keys].filter((key) => !used.includes(key));
  await deleteQuietly(ports.table, unused);
  const hasLanded =
    head?.body.generation === seen.generation && sameJson(partOf(head.body), partOf(pointAt(seen, keys)));
  return hasLanded ? head : undefined;
}
