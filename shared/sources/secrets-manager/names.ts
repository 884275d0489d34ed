// How secrets in Secrets Manager are named, and matched by a pattern.
import type { ObjectName } from '../../model/kubernetes.js';
import { placeSuffix, type Reach } from '../../model/place.js';

/** A full ARN ends in the name, a hyphen and six random characters. */
export const secretNameOf = (nameOrArn: string): string =>
  /^arn:[^:]+:secretsmanager:[^:]*:[^:]*:secret:(.+)-[A-Za-z0-9]{6}$/.exec(nameOrArn)?.[1] ?? nameOrArn;

/**
 * `secretsmanager:NAME`, or `secretsmanager@ACCOUNT/REGION:NAME` with as much of the place as the source gives.
 * The place comes before the colon, so that no name, and no grant's glob, can pass for another place.
 */
export const secretsManagerId = (name: string, reach: Reach = {}): string =>
  `secretsmanager${placeSuffix(reach)}:${name}`;

const PATTERN_PARTS = /(\{namespace\}|\{name\}|\*)/;
const PART_EXPRESSION = new Map([
  ['{namespace}', '(?<namespace>[^/]{1,63}?)'],
  ['{name}', '(?<name>.+)'],
  ['*', '.*'],
]);

export const patternPrefix = (pattern: string): string => pattern.split(PATTERN_PARTS)[0] ?? '';

/** The pattern as a plain glob, which matches at least what the pattern does. */
export const patternGlob = (pattern: string): string => pattern.replace(/\{name(space)?\}/g, '*');

/**
 * Whether no secret's name can be read as two namespaces. One side of `{namespace}` must be fixed text, and a
 * character that no namespace has must part it from any wildcard on the other.
 */
export function fixesNamespace(pattern: string): boolean {
  const glob = pattern.replace('{name}', '*');
  const isFixedFromStart = /^[^*]*\{namespace\}[-a-z\d]*([^-a-z\d*]|$)/.test(glob);
  const isFixedFromEnd = /(^|[^-a-z\d*])[-a-z\d]*\{namespace\}[^*]*$/.test(glob);
  return !glob.includes('{namespace}') || isFixedFromStart || isFixedFromEnd;
}

/** What the pattern's placeholders stand for in a secret's name, if it matches. */
export function matchPattern(pattern: string, secretName: string): Partial<ObjectName> | undefined {
  const expression = pattern
    .split(PATTERN_PARTS)
    .map((part) => PART_EXPRESSION.get(part) ?? part.replace(/\W/g, '\\$&'))
    .join('');
  const match = new RegExp(`^${expression}$`).exec(secretName);
  return match ? { ...match.groups } : undefined;
}
