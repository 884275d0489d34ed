// What an API server would refuse, found before any copy is touched.
import { parseJson } from '../model/json.js';
import { dataBytes, type Sealed } from '../model/sealed.js';
import type { Content } from '../model/source.js';
import { refusal } from './refusal.js';

export const MAX_DATA_BYTES = 1024 * 1024;
/** Kubernetes allows 256 KiB. The rest is room for our marks. */
const MAX_ANNOTATION_BYTES = 250 * 1024;

/** A cluster deletes such a Secret, fills it with a token of its own, or takes it as a credential. */
export const REFUSED_TYPES: readonly string[] = [
  'kubernetes.io/service-account-token',
  'bootstrap.kubernetes.io/token',
];

interface Requirement {
  /** Any one of these will do. */
  readonly keys: readonly string[];
  readonly form?: { readonly name: string; readonly fits: (value: Sealed) => boolean };
}

function isJsonObject(value: Sealed): boolean {
  const parsed = parseJson(value.reveal().toString());
  return typeof parsed === 'object' && !Array.isArray(parsed);
}

const JSON_OBJECT = { name: 'a JSON object', fits: isJsonObject };
const NOT_EMPTY = { name: 'a value', fits: (value: Sealed): boolean => value.byteLength > 0 };

const REQUIREMENTS = new Map<string, readonly Requirement[]>([
  ['kubernetes.io/tls', [{ keys: ['tls.crt'] }, { keys: ['tls.key'] }]],
  ['kubernetes.io/dockerconfigjson', [{ keys: ['.dockerconfigjson'], form: JSON_OBJECT }]],
  ['kubernetes.io/dockercfg', [{ keys: ['.dockercfg'], form: JSON_OBJECT }]],
  ['kubernetes.io/basic-auth', [{ keys: ['username', 'password'] }]],
  ['kubernetes.io/ssh-auth', [{ keys: ['ssh-privatekey'], form: NOT_EMPTY }]],
]);

export function assertTypeAllowed(id: string, type: string): void {
  if (!REFUSED_TYPES.includes(type)) return;
  throw refusal(
    'TypeRefused',
    id,
    `Secrets of type ${type} belong to one cluster and are never copied.`,
    'Choose another source. In a set, exclude this Secret.',
  );
}

function assertRequiredKeys(id: string, { type, data }: Content): void {
  for (const { keys, form } of REQUIREMENTS.get(type) ?? []) {
    const names = keys.map((key) => `"${key}"`).join(' or ');
    const value = keys.map((key) => data.get(key)).find(Boolean);
    if (!value) {
      throw refusal(
        'KeyMissing',
        id,
        `A Secret of type ${type} needs the key ${names}, which the copy would lack.`,
        'Supply it through keys, rename, asKey or template, or set secret.type to Opaque.',
      );
    }
    if (form && !form.fits(value)) {
      throw refusal(
        'SourceInvalid',
        id,
        `A Secret of type ${type} needs ${form.name} under ${names}.`,
        'Correct the source or the template, or set secret.type to Opaque.',
      );
    }
  }
}

export const dataTooLarge = (id: string): Error =>
  refusal(
    'TooLarge',
    id,
    'The copy would hold more than 1 MiB, the most that Kubernetes allows in a Secret.',
    'Copy fewer keys, or split them between two replications.',
  );

export function assertAcceptable(id: string, content: Content): void {
  assertTypeAllowed(id, content.type);
  assertRequiredKeys(id, content);
  if (dataBytes(content.data) > MAX_DATA_BYTES) throw dataTooLarge(id);
  if (Buffer.byteLength(Object.entries(content.annotations).flat().join('')) > MAX_ANNOTATION_BYTES) {
    throw refusal(
      'TooLarge',
      id,
      "The copy's annotations would pass 250 KiB, which leaves Kubernetes no room for Secretcast's marks.",
      'Narrow copyAnnotations, or shorten annotations.',
    );
  }
}
