// The fields of External Secrets that convert, and for each that does not, the reason.
import { z } from 'zod';
import { labelSelector } from '../../label-selector.js';
import { metadataFields } from '../metadata.js';

export const GROUP = 'external-secrets.io';

export const GENERATOR_GROUP = `generators.${GROUP}`;
export const GENERATOR_KINDS = ['ECRAuthorizationToken', 'ClusterGenerator'] as const;

const text = z.string().nullish();

const isUnset = (value: unknown): boolean => !value || value === 'false' || JSON.stringify(value) === '[]';

const unset = (reason: string): z.ZodOptional<z.ZodUnknown> => z.unknown().refine(isUnset, reason).optional();

const oneOf = (values: readonly string[], reason: string): typeof text =>
  z
    .string()
    .refine((value) => value === '' || values.includes(value), reason)
    .nullish();

const storeRef = z.strictObject({
  name: text,
  kind: z.enum(['SecretStore', 'ClusterSecretStore']).nullish(),
});

const sourceRef = z
  .strictObject({
    storeRef: storeRef.nullish(),
    generatorRef: unset('A generator converts only under dataFrom.'),
  })
  .nullish();

const generatorRef = z.strictObject({ apiVersion: text, kind: z.string(), name: z.string() });

const remoteRef = z.strictObject({
  key: z.string(),
  property: text,
  version: text,
  metadataPolicy: oneOf(['None'], "Secretcast copies a secret's value, not its tags."),
  conversionStrategy: text,
  decodingStrategy: oneOf(
    ['None', 'Base64', 'Base64URL'],
    'Secretcast does not guess whether a value is base64.',
  ),
  nullBytePolicy: oneOf(['Ignore'], 'Secretcast does not refuse a value for its null bytes.'),
});

const extract = remoteRef.extend({
  property: oneOf([], 'Secretcast does not expand an object that is nested in a value.'),
  conversionStrategy: oneOf(
    ['Default'],
    'Secretcast replaces a forbidden character with _ and nothing else.',
  ),
  decodingStrategy: oneOf(['None'], 'Secretcast decodes only keys that a template names.'),
});

const find = extract.pick({ conversionStrategy: true, decodingStrategy: true, nullBytePolicy: true }).extend({
  path: text,
  name: z.strictObject({ regexp: z.string() }).nullish(),
  tags: unset('Secretcast makes no copy with a key for each secret or parameter that has a tag.'),
});

const rewrite = z.strictObject({
  regexp: z.strictObject({ source: z.string(), target: z.string() }).nullish(),
  transform: z.strictObject({ template: z.string() }).nullish(),
  merge: unset('Secretcast does not merge the objects that are nested in a value.'),
});

const dataFrom = z.strictObject({
  find: find.nullish(),
  sourceRef: z.strictObject({ storeRef: storeRef.nullish(), generatorRef: generatorRef.nullish() }).nullish(),
  rewrite: z.array(rewrite).nullish(),
  extract: extract.nullish(),
});

const template = z.strictObject({
  type: text,
  engineVersion: oneOf(['v2'], 'Only templates for engine v2 are converted.'),
  mergePolicy: z.enum(['Replace', 'Merge']).nullish(),
  templateFrom: unset('Only templates under template.data are converted.'),
  data: z.record(z.string(), z.string()).nullish(),
  metadata: z
    .strictObject({ ...metadataFields, finalizers: unset('Secretcast sets no finalizers.') })
    .nullish(),
});

const target = z.strictObject({
  name: text,
  manifest: unset('Secretcast writes only Secrets.'),
  immutable: unset('An immutable Secret is never refreshed, and Secretcast follows its source.'),
  creationPolicy: oneOf(
    ['Owner', 'Orphan', 'Merge'],
    'Secretcast either makes a whole Secret, or merges keys into one that exists.',
  ),
  deletionPolicy: oneOf(
    ['Retain', 'Delete', 'Merge'],
    'When a source goes, Secretcast keeps or deletes the whole copy.',
  ),
  template: template.nullish(),
});

export const externalSecretSpec = z.strictObject({
  secretStoreRef: storeRef.nullish(),
  refreshPolicy: z.enum(['Periodic', 'OnChange', 'CreatedOnce']).nullish(),
  refreshInterval: text,
  syncWindows: unset('Secretcast delivers a change at once, at any hour.'),
  target: target.nullish(),
  data: z.array(z.strictObject({ secretKey: z.string(), sourceRef, remoteRef })).nullish(),
  dataFrom: z.array(dataFrom).nullish(),
});

export const clusterExternalSecretSpec = z.strictObject({
  externalSecretSpec,
  externalSecretName: text,
  externalSecretMetadata: z.strictObject(metadataFields).nullish(),
  namespaceSelector: labelSelector.nullish(),
  namespaceSelectors: z.array(labelSelector).nullish(),
  namespaces: z.array(z.string()).nullish(),
  refreshTime: text,
});

const condition = z.strictObject({
  namespaceSelector: labelSelector.nullish(),
  namespaces: z.array(z.string()).nullish(),
  namespaceRegexes: z.array(z.string()).nullish(),
});

const aws = z.object({
  service: z.string(),
  region: text,
  role: text,
  additionalRoles: z.array(z.string()).nullish(),
  prefix: text,
  auth: z
    .object({
      jwt: z.object({ serviceAccountRef: z.object({ name: text, namespace: text }).nullish() }).nullish(),
    })
    .nullish(),
});

export const storeSpec = z.strictObject({
  provider: z.object({ aws: aws.nullish() }),
  conditions: z.array(condition).nullish(),
  controller: text,
  retrySettings: z.unknown().optional(),
  refreshInterval: z.unknown().optional(),
});

export const status = z.object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })) });

export type Spec = z.infer<typeof externalSecretSpec>;
export type StoreRef = z.infer<typeof storeRef>;
export type GeneratorRef = z.infer<typeof generatorRef>;
export type Find = z.infer<typeof find>;
export type Rewrite = z.infer<typeof rewrite>;
export type RemoteRef = z.infer<typeof remoteRef>;
export type AwsProvider = z.infer<typeof aws>;
export type Condition = z.infer<typeof condition>;
