// Reads the lines of a watch. A line can quote a value, so nothing of it leaves here but names and a version.
import type { KubernetesObject, V1ObjectMeta } from '@kubernetes/client-node';
import { parseJson } from '../model/json.js';
import type { WatchEvent } from '../model/watch.js';
import { FIELD_MANAGER } from './exchange.js';
import { isObject, timeOf } from './objects.js';

/** Holds the largest object, should a server send all of it. */
const MAX_LINE_LENGTH = 4 * 1024 * 1024;

export interface Lines {
  readonly events: WatchEvent[];
  /** Of the last event or bookmark. */
  version?: string;
  /** The `Status` of an error, or `undefined` in its place for a line that no API server writes. Nothing follows it. */
  failure?: { readonly status: unknown };
}

/** The times are in whole seconds, so an edit in the second of our write seems ours too. */
function seemsOwn({ managedFields }: V1ObjectMeta): boolean {
  const entries = Array.isArray(managedFields) ? managedFields : [];
  const latest = Math.max(...entries.map((entry) => timeOf(entry?.time)));
  return entries.some((entry) => entry?.manager === FIELD_MANAGER && timeOf(entry.time) === latest);
}

function readLine(line: string, into: Lines): void {
  const { type, object } = (parseJson(line) ?? {}) as { type?: unknown; object?: KubernetesObject };
  const version = object?.metadata?.resourceVersion;
  const isChange = type === 'ADDED' || type === 'MODIFIED' || type === 'DELETED';
  if (!version || typeof version !== 'string' || !(type === 'BOOKMARK' || (isChange && isObject(object)))) {
    into.failure = { status: type === 'ERROR' ? object : undefined };
    return;
  }
  into.version = version;
  if (!isChange) return;
  const { metadata = {} } = object;
  into.events.push({
    type,
    namespace: String(metadata.namespace ?? ''),
    name: String(metadata.name),
    terminating: Boolean(metadata.deletionTimestamp),
    seemsOwn: seemsOwn(metadata),
  });
}

/** Returns a function that takes the text of one watch, in pieces of any size. */
export function lineReader(): (text: string) => Lines {
  let rest = '';
  return (text) => {
    const read: Lines = { events: [] };
    const lines = text.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    for (const line of lines) if (!read.failure && line.trim()) readLine(line, read);
    if (rest.length > MAX_LINE_LENGTH) read.failure ??= { status: undefined };
    return read;
  };
}
