// Between the API server's JSON and our model.
import { isUtf8 } from 'node:buffer';
import type { KubernetesObject, V1ConfigMap, V1ObjectMeta, V1Secret } from '@kubernetes/client-node';
import {
  kindNameOf,
  type LiveSecret,
  type Namespace,
  type ObjectKind,
  type ObjectName,
  type ObjectVersion,
  ofKind,
  type SecretBody,
  type SecretMetadata,
} from '../model/kubernetes.js';
import { Sealed } from '../model/sealed.js';
import type { Owner } from '../model/workloads.js';
import { FIELD_MANAGER } from './exchange.js';

const MAX_MANAGER_LENGTH = 128;
const MAX_NAME_LENGTH = 253;

/** For text that others choose, and that ends up on terminals. Cutting comes first, so that half of a surrogate pair is replaced too. */
const printable = (text: string, maxLength: number = MAX_NAME_LENGTH): string =>
  text.slice(0, maxLength).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, '?');

/** Whether this is an object that a server made, as opposed to a `Status` or a proxy's page. */
export const isObject = (json: unknown): json is KubernetesObject =>
  typeof (json as KubernetesObject | null | undefined)?.metadata?.uid === 'string';

/** The library's types promise a `Date` where the wire has text. */
export const timeOf = (time: Date | string | undefined): number => new Date(time ?? 0).getTime();

export const versionOf = ({ uid = '', resourceVersion = '' }: V1ObjectMeta = {}): ObjectVersion => ({
  uid,
  resourceVersion,
});

export const identityOf = (metadata: V1ObjectMeta): ObjectName & ObjectVersion => ({
  namespace: metadata.namespace ?? '',
  name: metadata.name ?? '',
  ...versionOf(metadata),
});

export function controllerOf({ ownerReferences }: V1ObjectMeta): Owner | undefined {
  const owner = ownerReferences?.find(({ controller }) => controller);
  return owner && { kind: printable(owner.kind), name: printable(owner.name) };
}

export const readNamespace = ({ metadata = {} }: KubernetesObject): Namespace => ({
  name: metadata.name ?? '',
  labels: metadata.labels ?? {},
  terminating: Boolean(metadata.deletionTimestamp),
});

function otherWriterOf({ managedFields = [] }: V1ObjectMeta): Pick<SecretMetadata, 'changedBy'> {
  const latest = managedFields
    .filter(({ manager }) => manager && manager !== FIELD_MANAGER)
    .toSorted((a, b) => timeOf(a.time) - timeOf(b.time))
    .at(-1)?.manager;
  return latest ? { changedBy: printable(latest, MAX_MANAGER_LENGTH) } : {};
}

function ownWriteOf({ managedFields = [] }: V1ObjectMeta): Pick<SecretMetadata, 'writtenAt'> {
  // An apply and an update each have an entry.
  const times = managedFields.flatMap(({ manager, time }) =>
    manager === FIELD_MANAGER && time ? timeOf(time) : [],
  );
  return times.length > 0 ? { writtenAt: Math.max(...times) } : {};
}

export const readSecretMetadata = (
  { metadata = {} }: KubernetesObject,
  objectKind?: ObjectKind,
): SecretMetadata => ({
  ...ofKind(objectKind),
  ...identityOf(metadata),
  generateName: metadata.generateName,
  labels: metadata.labels ?? {},
  annotations: metadata.annotations ?? {},
  ownerReferences: metadata.ownerReferences ?? [],
  finalizers: metadata.finalizers ?? [],
  terminating: Boolean(metadata.deletionTimestamp),
  createdAt: timeOf(metadata.creationTimestamp),
  ...ownWriteOf(metadata),
  changedAt: Math.max(
    timeOf(metadata.creationTimestamp),
    ...(metadata.managedFields ?? []).map(({ time }) => timeOf(time)),
  ),
  ...otherWriterOf(metadata),
});

/** An empty value can arrive as null. */
const sealAll = (
  values: Record<string, string> | undefined,
  seal: (value: string) => Sealed,
): [string, Sealed][] => Object.entries(values ?? {}).map(([key, value]) => [key, seal(value ?? '')]);

function readData(
  { data, binaryData }: V1ConfigMap,
  objectKind: ObjectKind,
): Pick<SecretBody, 'data' | 'binaryKeys'> {
  const binary = sealAll(objectKind ? binaryData : data, (it) => Sealed.ofBase64(it));
  if (!objectKind) return { data: new Map(binary) };
  const text = sealAll(data, (it) => Sealed.of(it));
  return { data: new Map([...text, ...binary]), binaryKeys: binary.map(([key]) => key) };
}

/** A ConfigMap's `data` takes only text, and pods get no variable from its `binaryData`. */
function writeData({
  objectKind,
  type,
  data,
  binaryKeys = [],
}: SecretBody): Pick<V1Secret & V1ConfigMap, 'type' | 'data' | 'binaryData'> {
  const encoded = (entries: [string, Sealed][]): Record<string, string> =>
    Object.fromEntries(entries.map(([key, value]) => [key, value.revealBase64()]));
  if (!objectKind) return { type, data: encoded([...data]) };
  const isText = ([key, value]: [string, Sealed]): boolean =>
    !binaryKeys.includes(key) && isUtf8(value.reveal());
  return {
    data: Object.fromEntries(
      [...data].filter(isText).map(([key, value]) => [key, value.reveal().toString()]),
    ),
    binaryData: encoded([...data].filter((it) => !isText(it))),
  };
}

/** A ConfigMap has no type, and counts as `Opaque`. */
export const readSecret = (secret: V1Secret, objectKind?: ObjectKind): LiveSecret => ({
  ...readSecretMetadata(secret, objectKind),
  type: secret.type ?? 'Opaque',
  immutable: secret.immutable ?? false,
  ...readData(secret, objectKind),
});

/**
 * With `read`, the write is conditional on it. `managedFields` is left out, which has the server keep it. Clearing
 * it would be faster, but Flux takes over unrecorded fields, and would then remove the data.
 */
export function writeSecret(secret: SecretBody, read?: Partial<ObjectVersion>): V1Secret | V1ConfigMap {
  const { namespace, name, labels, annotations, ownerReferences, finalizers, immutable } = secret;
  const version = { uid: read?.uid, resourceVersion: read?.resourceVersion };
  return {
    apiVersion: 'v1',
    kind: kindNameOf(secret),
    metadata: {
      namespace,
      name,
      generateName: secret.generateName,
      labels,
      annotations,
      ownerReferences: [...ownerReferences],
      finalizers: [...finalizers],
      ...version,
    },
    immutable: immutable || undefined,
    ...writeData(secret),
  };
}
