// Picks, renames and merges keys.
import type { EntryShaping, KeyChoice } from '../model/unit.js';
import type { Sealed, SecretData } from '../model/sealed.js';
import { matchesAnyGlob } from '../model/selector.js';
import { refusal } from './refusal.js';
import { MAX_KEY_LENGTH } from './values.js';

const isNestedIn = (data: SecretData, key: string): boolean =>
  [...data].some(([name, value]) => key.startsWith(`${name}.`) && /^\s*[{[]/.test(value.reveal().toString()));

function assertPresent(id: string, data: SecretData, { keys = [], rename = {} }: KeyChoice): void {
  const named = new Set([...keys.filter((key) => !key.includes('*')), ...Object.keys(rename)]);
  const missing = [...named].filter((key) => !data.has(key));
  if (/* guard: named-keys */ missing.length === 0) return;
  const nested = missing.find((key) => isNestedIn(data, key));
  if (nested !== undefined)
    throw refusal(
      'SourceInvalid',
      id,
      `"${nested}" seems to name a field of nested JSON, which keys and rename cannot reach.`,
      'Use a template, such as {% assign db = db | from_json %}{{ db.host }}.',
    );
  throw refusal(
    'KeyMissing',
    id,
    `The source has no key ${missing.map((key) => `"${key}"`).join(' or ')}.`,
    'Add it to the source, or correct keys and rename. A value that is not a JSON object has the one key "value".',
  );
}

/** Without `keys`, every key is picked. */
export function pickKeys(id: string, data: SecretData, { keys, rename = {} }: KeyChoice): SecretData {
  assertPresent(id, data, { keys, rename });
  const newNames = new Map(Object.entries(rename));
  const picked = new Map<string, Sealed>();
  for (const [key, value] of data) {
    if (keys && !matchesAnyGlob(keys, key)) continue;
    const name = newNames.get(key) ?? key;
    if (picked.has(name)) {
      throw refusal(
        'SourceInvalid',
        id,
        `After rename, two keys would be called "${name}".`,
        'Rename to another key, or leave one of the two out of keys.',
      );
    }
    picked.set(name, value);
  }
  if (keys?.length && picked.size === 0) {
    throw refusal(
      'KeyMissing',
      id,
      `No key of the source matches ${keys.map((glob) => `"${glob}"`).join(' or ')}.`,
      'Add such a key to the source, or correct keys.',
    );
  }
  return picked;
}

export function shapedName({ keyCase, keyPrefix = '' }: EntryShaping, key: string): string {
  if (keyCase === undefined) return keyPrefix + key;
  return keyPrefix + (keyCase === 'upper' ? key.toUpperCase() : key.toLowerCase());
}

/** Picks and renames, and then gives each key the entry's case and prefix. */
export function shapeKeys(id: string, data: SecretData, entry: EntryShaping): SecretData {
  const shaped = new Map<string, Sealed>();
  for (const [key, value] of pickKeys(id, data, entry)) {
    const name = shapedName(entry, key);
    if (shaped.has(name))
      throw refusal(
        'SourceInvalid',
        id,
        `With keyCase, two keys would be called "${name}".`,
        'Rename one of them, or leave it out of keys.',
      );
    if (name.length > MAX_KEY_LENGTH)
      throw refusal(
        'SourceInvalid',
        id,
        `With keyPrefix, a key would have over ${MAX_KEY_LENGTH} characters.`,
        'Shorten the prefix, or rename that key.',
      );
    shaped.set(name, value);
  }
  return shaped;
}

export function mergeKeys(
  parts: readonly { readonly id: string; readonly data: SecretData; readonly override?: boolean }[],
): SecretData {
  const merged = new Map<string, Sealed>();
  for (const { id, data, override } of parts) {
    for (const [key, value] of data) {
      if (merged.has(key) && !override) {
        throw refusal(
          'SourceInvalid',
          id,
          `This source and ${parts.find((part) => part.data.has(key))?.id} both supply the key "${key}".`,
          'In its entry under from, give one of them keys, rename or keyPrefix, or give the later one override: true.',
        );
      }
      merged.set(key, value);
    }
  }
  return merged;
}
