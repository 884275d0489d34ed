import type { SecretData } from './sealed.js';

export type StringMap = Readonly<Record<string, string>>;

export interface Namespace {
  readonly name: string;
  readonly labels: StringMap;
  readonly terminating: boolean;
}

/** Unset for a Secret, so that what is stored of one names no kind. */
export type ObjectKind = 'ConfigMap' | undefined;

export interface ObjectName {
  readonly objectKind?: ObjectKind;
  readonly namespace: string;
  readonly name: string;
}

export interface ObjectVersion {
  readonly uid: string;
  readonly resourceVersion: string;
}

export interface OwnerReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
  readonly blockOwnerDeletion?: boolean;
}

interface WritableMetadata extends ObjectName {
  readonly generateName?: string;
  readonly labels: StringMap;
  /** Never log these: `last-applied-configuration` can hold every value. */
  readonly annotations: StringMap;
  readonly ownerReferences: readonly OwnerReference[];
  readonly finalizers: readonly string[];
}

export interface SecretMetadata extends WritableMetadata, ObjectVersion {
  /** Deleted, but held by a finalizer. */
  readonly terminating: boolean;
  readonly createdAt: number;
  /** The time of Secretcast's own entry in `managedFields`. */
  readonly writtenAt?: number;
  /** The latest time in `managedFields`, else the creation time, in epoch milliseconds. */
  readonly changedAt: number;
  /** The latest field manager other than Secretcast. A writer that only removes fields leaves no such record. */
  readonly changedBy?: string;
  /** Set on a copy that is only these keys of an object. Other copies may then be in the same place. */
  readonly mergedKeys?: readonly string[];
}

/** A whole Secret, as it is to be written. */
export interface SecretBody extends WritableMetadata {
  readonly type: string;
  readonly data: SecretData;
  readonly immutable: boolean;
  /** Of a ConfigMap: the keys that stay under `binaryData`, though they may be text. */
  readonly binaryKeys?: readonly string[];
}

export type LiveSecret = SecretBody & SecretMetadata;

export const ADMISSION = {
  group: 'admissionregistration.k8s.io',
  /** By kind. */
  resources: {
    ValidatingAdmissionPolicy: 'validatingadmissionpolicies',
    ValidatingAdmissionPolicyBinding: 'validatingadmissionpolicybindings',
  },
} as const;

export type AdmissionKind = keyof typeof ADMISSION.resources;

/** In RBAC's words. */
export interface Right {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  readonly namespace?: string;
  readonly name?: string;
}

export const without = (map: StringMap, isDropped: (key: string) => boolean): StringMap =>
  Object.fromEntries(Object.entries(map).filter(([key]) => !isDropped(key)));

type OfKind = Pick<ObjectName, 'objectKind'>;

/** For spreading into an object, to which a Secret adds no field. */
export const ofKind = (objectKind: ObjectKind): OfKind => (objectKind ? { objectKind } : {});

export const kindNameOf = ({ objectKind }: OfKind): string => objectKind ?? 'Secret';

export const resourceOf = ({ objectKind }: OfKind): 'secrets' | 'configmaps' =>
  objectKind ? 'configmaps' : 'secrets';

const CONFIG_MAP_PREFIX = 'configmap:';

/** Tells a ConfigMap from the Secret of its name. No name has a colon. */
export const qualifiedName = ({ objectKind, name }: Omit<ObjectName, 'namespace'>): string =>
  objectKind ? CONFIG_MAP_PREFIX + name : name;

export const parseQualifiedName = (text: string): Omit<ObjectName, 'namespace'> =>
  text.startsWith(CONFIG_MAP_PREFIX)
    ? { objectKind: 'ConfigMap', name: text.slice(CONFIG_MAP_PREFIX.length) }
    : { name: text };

export const keyOf = (object: ObjectName): string => `${object.namespace}/${qualifiedName(object)}`;

export const versionOf = ({ uid, resourceVersion }: ObjectVersion): string => `${uid}/${resourceVersion}`;

const MAX_NAME_LENGTH = 253;
const NAME_SEGMENT = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;

export const isValidName = (name: string): boolean =>
  name.length <= MAX_NAME_LENGTH && name.split('.').every((segment) => NAME_SEGMENT.test(segment));
