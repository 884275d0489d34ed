// Turns a value of Secrets Manager or Parameter Store into keys.
import { isUtf8 } from 'node:buffer';
import { parseJson } from '../model/json.js';
import { Sealed, type SecretData } from '../model/sealed.js';
import type { ManagedValue, SourceValue } from '../model/source.js';
import { refusal, refusing } from './refusal.js';

export const WHOLE_VALUE_KEY = 'value';
export const MAX_KEY_LENGTH = 253;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]:,]/g;

interface Member {
  readonly name: string;
  readonly text: string;
}

const looksLikeObject = (text: string): boolean =>
  /^\{\s*"/.test(text) || (text.startsWith('{') && text.endsWith('}'));

const unquoted = (json: string): string => (json.startsWith('"') ? (JSON.parse(json) as string) : json);

/** Cuts a valid JSON object at its top-level punctuation: a parser would lose spelling and duplicates. */
function* membersOf(object: string): Generator<Member> {
  let depth = 0;
  let start = 1;
  let name: string | undefined;
  for (const { 0: token, index } of object.matchAll(JSON_TOKEN)) {
    if (depth === 1 && (token === ':' || token === ',' || token === '}')) {
      const text = unquoted(object.slice(start, index).trim());
      if (name !== undefined) yield { name, text };
      name = token === ':' ? text : undefined;
      start = index + 1;
    }
    if (token === '{' || token === '[') depth += 1;
    if (token === '}' || token === ']') depth -= 1;
  }
}

export const isUsableKey = (key: string): boolean =>
  key !== '' && key !== '.' && !key.startsWith('..') && key.length <= MAX_KEY_LENGTH;

/** Members are named by position: in a mistyped object, a name may be the password. */
function keysOfObject(id: string, object: string): SecretData {
  const invalid = (cause: string, fix: string): Error =>
    refusal('SourceInvalid', id, cause, `${fix}, or set asKey to take the value whole.`);
  if (parseJson(object) === undefined) {
    throw invalid('The value looks like a JSON object, but is not valid JSON.', 'Correct the JSON');
  }
  const data = new Map<string, Sealed>();
  for (const { name, text } of membersOf(object)) {
    const position = data.size + 1;
    const key = name.replace(/[^-._a-zA-Z0-9]/gu, '_');
    if (!isUsableKey(key)) {
      throw invalid(
        `The name of member ${position} cannot be a key: it is empty, is ".", starts with ".." or has over ${MAX_KEY_LENGTH} characters.`,
        'Rename that member',
      );
    }
    if (data.has(key)) {
      throw invalid(
        `Members ${[...data.keys()].indexOf(key) + 1} and ${position} collide: their names are the same once characters that Kubernetes forbids become "_".`,
        'Rename or remove one of them',
      );
    }
    if (/\p{Surrogate}/u.test(text)) {
      throw invalid(
        `Member ${position} holds half of a surrogate pair, which has no UTF-8 form.`,
        'Correct its \\u escape',
      );
    }
    data.set(key, Sealed.of(text));
  }
  return data;
}

export function keysOfValue(id: string, { kind, bytes }: ManagedValue, asKey?: string): SecretData {
  if (asKey === undefined && kind === 'text') {
    // `trim` also drops a byte order mark.
    const text = bytes.reveal().toString().trim();
    if (looksLikeObject(text)) return keysOfObject(id, text);
  }
  return new Map([[asKey ?? WHOLE_VALUE_KEY, bytes]]);
}

function membersOfBinary(id: string, bytes: Buffer): SecretData | undefined {
  const text = isUtf8(bytes) ? bytes.toString().trim() : '';
  const members = text.startsWith('{') ? refusing(() => keysOfObject(id, text)) : undefined;
  return members?.kind === 'found' ? members.value : undefined;
}

export const sourceValueOf = (id: string, value: ManagedValue, asKey?: string): SourceValue => ({
  data: keysOfValue(id, value, asKey),
  members:
    asKey === undefined && value.kind === 'binary' ? membersOfBinary(id, value.bytes.reveal()) : undefined,
});
