// An object that someone else owns is the host of our keys. One replication's keys in it are a part, which the
// engine sees as a copy: with marks, a version and data of its own.
import * as z from 'zod';
import {
  type LiveSecret,
  type ObjectVersion,
  type SecretBody,
  type SecretMetadata,
  type StringMap,
  without,
} from '../../model/kubernetes.js';
import { ANNOTATION, isAnyCopy, isMark, LABEL, MARK_PREFIX, MERGE, targetOf } from '../../model/marks.js';
import type { SecretData } from '../../model/sealed.js';
import type { Metadata } from '../../model/target.js';
import type { Site } from '../secret/adoption.js';

export interface Part extends SecretMetadata {
  readonly mergedKeys: readonly string[];
}

export interface LivePart extends Part, LiveSecret {
  readonly mergedKeys: readonly string[];
  readonly host: LiveSecret;
}

const storedMarks = z.object({ installation: z.string() }).catchall(z.string());

/** Holds and the delete budget tell copies apart by their UIDs. */
export const partVersion = ({ uid, resourceVersion }: ObjectVersion, replication: string): ObjectVersion => ({
  uid: `${uid}+${replication}`,
  resourceVersion,
});

export const replicationsIn = ({ annotations }: Metadata): string[] =>
  Object.keys(annotations).flatMap((key) => (key.startsWith(MERGE.keys) ? key.slice(MERGE.keys.length) : []));

export const keysOf = ({ annotations }: Metadata, replication: string): string[] =>
  annotations[MERGE.keys + replication]?.split(',').filter(Boolean) ?? [];

export const pick = (data: SecretData, keys: ReadonlySet<string>): SecretData =>
  new Map([...data].filter(([key]) => keys.has(key)));

const withKeys = (map: StringMap, rename: (key: string) => string): StringMap =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [rename(key), value]));

/** Marks that someone has mangled prove nothing, so the part is then nobody's. */
function parseMarks(text: string, replication: string): Metadata {
  try {
    const { installation, ...marks } = storedMarks.parse(JSON.parse(text));
    return {
      labels: { [LABEL.installation]: installation, [LABEL.replication]: replication },
      annotations: withKeys(marks, (key) => MARK_PREFIX + key),
    };
  } catch {
    return { labels: {}, annotations: {} };
  }
}

/** The admission policy reads the installation from the start of this text. */
const formatMarks = ({ labels, annotations }: Metadata): string =>
  JSON.stringify({
    installation: labels[LABEL.installation],
    ...withKeys(annotations, (key) => key.slice(MARK_PREFIX.length)),
  });

function marksOf({ cluster, declarations }: Site, host: SecretMetadata, replication: string): Metadata {
  // A whole copy leaves no room for a part. Its holder stands in the way, or turns it into a host.
  if (isAnyCopy(host)) return { labels: host.labels, annotations: host.annotations };
  const stored = host.annotations[MERGE.marks + replication];
  if (stored !== undefined) return parseMarks(stored, replication);
  return {
    labels: { [LABEL.installation]: declarations.installation, [LABEL.replication]: replication },
    annotations: { [ANNOTATION.target]: targetOf(cluster, host) },
  };
}

/** A replication that has no keys there yet has an empty part, so that adding them is a change of data. */
export function partOf(site: Site, host: SecretMetadata & Partial<LiveSecret>, replication: string): Part {
  // The engine would take the host's data for the part's.
  const { data: _data, ...metadata } = host;
  return {
    ...metadata,
    ...partVersion(host, replication),
    ...marksOf(site, host, replication),
    mergedKeys: keysOf(host, replication),
  };
}

export function livePartOf(site: Site, host: LiveSecret, replication: string): LivePart {
  const part = partOf(site, host, replication);
  return { ...host, ...part, data: pick(host.data, new Set(part.mergedKeys)), host };
}

export const otherParts = (site: Site, { host, uid }: LivePart): LivePart[] =>
  replicationsIn(host)
    .map((name) => livePartOf(site, host, name))
    .filter((part) => part.uid !== uid);

const unlisting = (annotations: StringMap, replication: string): StringMap =>
  without(annotations, (key) => key === MERGE.keys + replication || key === MERGE.marks + replication);

/** The host with no part of this replication. A key that another lists too stays. */
export function hostWithout(host: LiveSecret, replication: string, keys: 'remove' | 'leave'): SecretBody {
  const rest = { labels: {}, annotations: unlisting(host.annotations, replication) };
  const removed = new Set(keys === 'remove' ? keysOf(host, replication) : []);
  for (const key of replicationsIn(rest).flatMap((other) => keysOf(rest, other))) removed.delete(key);
  const data = new Map([...host.data].filter(([key]) => !removed.has(key)));
  return { ...host, annotations: rest.annotations, data };
}

/** The host with exactly this part. Its keys leave the lists of others, whom the caller has found to be gone. */
export function hostWith(
  host: LiveSecret,
  part: Metadata & Pick<SecretBody, 'data'>,
  keys: readonly string[] = [...part.data.keys()],
): SecretBody {
  const replication = part.labels[LABEL.replication] ?? '';
  const bare = hostWithout(host, replication, 'remove');
  const isCopysMark = (key: string): boolean => isAnyCopy(host) && isMark(key);
  let annotations = without(bare.annotations, isCopysMark);
  for (const other of replicationsIn(bare)) {
    const listed = keysOf(bare, other);
    const left = listed.filter((key) => !keys.includes(key));
    if (left.length === listed.length) continue;
    annotations =
      left.length > 0 ? { ...annotations, [MERGE.keys + other]: left.join() } : unlisting(annotations, other);
  }
  return {
    ...host,
    labels: without(host.labels, isCopysMark),
    annotations: {
      ...annotations,
      [MERGE.keys + replication]: keys.toSorted().join(),
      [MERGE.marks + replication]: formatMarks(part),
    },
    data: new Map([...bare.data, ...part.data]),
    binaryKeys: host.binaryKeys?.filter((key) => !part.data.has(key)),
  };
}
