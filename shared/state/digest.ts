// Digests and comparisons of names, ids, versions and declarations. Never give these a value.
import { hash } from 'node:crypto';

const sha256 = (text: string): Buffer => hash('sha256', text, 'buffer');

/** The order of the lines does not matter. */
export const digestOf = (lines: readonly string[]): string =>
  sha256(lines.toSorted().join('\n')).toString('hex').slice(0, 24);

/** 48 bits, for what is stored once for each copy. */
export const shortDigest = (text: string): string => hash('sha256', text, 'base64url').slice(0, 8);

/** Spreads names evenly over at most 256 buckets. */
export const bucketOf = (name: string, buckets: number): number => sha256(name).readUInt8() % buckets;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;

const inKeyOrder = (_key: string, value: unknown): unknown =>
  isObject(value) && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** Equal for what `sameJson` calls the same. */
export const jsonDigest = (value: object): string => shortDigest(JSON.stringify(value, inKeyOrder));

/** Compares as they would be stored: the order of fields does not matter, and an `undefined` field counts as absent. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (!isObject(a) || !isObject(b) || Array.isArray(a) !== Array.isArray(b)) return false;
  return (
    Object.keys(a).every((key) => sameJson(a[key], b[key])) &&
    Object.keys(b).every((key) => b[key] === undefined || Object.hasOwn(a, key))
  );
}
