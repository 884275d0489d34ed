// The SecretReplication CRD, generated from the schema that the worker itself checks a spec against.
import type {
  V1CustomResourceDefinition,
  V1JSONSchemaProps,
  V1ValidationRule,
} from '@kubernetes/client-node';
import * as z from 'zod';
import { resourceSpecSchema, TENANT_SOURCES } from '../config/resource-spec.js';
import { MARK_PREFIX } from '../model/marks.js';
import { CRD, CRD_NAME, MAX_SPEC_BYTES } from '../model/tenants.js';
import { REFUSED_TYPES } from '../content/acceptance.js';
import { literal } from './cel.js';

/** The API server accepts a rule only if it can bound its cost, so every list and map needs a limit. */
export const MAX_ITEMS = 32;
export const MAX_ENTRIES = 64;

type Rule = Required<Pick<V1ValidationRule, 'rule' | 'message'>>;

/** Not the library's type, which renames `enum`, `default` and the `x-kubernetes-` keywords for its own encoder. */
interface Schema {
  readonly type?: string;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly items?: Schema;
  readonly additionalProperties?: Schema | false;
  readonly propertyNames?: { readonly pattern?: string };
  readonly maxLength?: number;
  readonly [keyword: string]: unknown;
}

const notBoth = (first: string, second: string): Rule => ({
  rule: `!(has(self.${first}) && has(self.${second}))`,
  message: `Set ${first} or ${second}, not both.`,
});

const NOT_EMPTY: Rule = { rule: 'size(self) > 0', message: 'Give it at least one entry, or remove it.' };

const NO_MARKS: Rule = {
  rule: `self.all(key, !key.startsWith(${literal(MARK_PREFIX)}))`,
  message: `Keys under ${MARK_PREFIX} are Secretcast's own marks.`,
};

const SELECTS_SOMETHING: Rule = {
  rule: 'has(self.names) || has(self.exclude) || has(self.matchLabels) || has(self.matchExpressions)',
  message: 'This selector is empty. To select everything that is granted, write names: ["*"].',
};

const SOURCE_RULES: Record<keyof typeof TENANT_SOURCES, readonly Rule[]> = {
  secretsManager: [notBoth('versionId', 'versionStage')],
  kubernetes: [],
  parameterStore: [
    { rule: 'has(self.name) != has(self.path)', message: 'Set one of name and path.' },
    notBoth('version', 'label'),
    ...['version', 'label', 'asKey'].map((field) => notBoth('path', field)),
  ],
};

const KINDS = Object.keys(TENANT_SOURCES);

/** The rules between fields, by the name of the field whose value (or, with `[]`, whose item) they judge. */
const RULES: Readonly<Record<string, readonly Rule[]>> = {
  spec: [
    {
      rule: '!has(self.to) || (size(self.from) == 1 && has(self.from[0].kubernetes)) || self.to.all(to, !has(to.namePrefix))',
      message: 'namePrefix needs a lone Kubernetes source. Set name.',
    },
  ],
  'from[]': [
    {
      rule: `[${KINDS.map((kind) => `has(self.${kind})`).join(', ')}].exists_one(it, it)`,
      message: `Set one of ${KINDS[0]} and ${KINDS.slice(1).join(', or ')}.`,
    },
  ],
  ...SOURCE_RULES,
  'to[]': [notBoth('name', 'namePrefix')],
  clusters: [SELECTS_SOMETHING],
  namespaces: [SELECTS_SOMETHING],
  'matchExpressions[]': [
    {
      rule: '(self.operator in ["In", "NotIn"]) == (has(self.values) && size(self.values) > 0)',
      message: 'In and NotIn need values. Exists and DoesNotExist take none.',
    },
  ],
  matchLabels: [NOT_EMPTY],
  template: [NOT_EMPTY],
  labels: [NO_MARKS],
  annotations: [NO_MARKS],
  type: [
    {
      rule: `!(self in ${literal(REFUSED_TYPES)})`,
      message: 'Secrets of this type belong to one cluster and are never written.',
    },
  ],
};

/** Kubernetes prunes unknown fields in place of `additionalProperties: false`, and has no `propertyNames`. */
function structural(
  field: string,
  { properties, items, additionalProperties, propertyNames, ...rest }: Schema,
): Schema {
  const keyRule = propertyNames?.pattern && {
    rule: `self.all(key, key.matches(${literal(propertyNames.pattern)}))`,
    message: 'A key has characters that Kubernetes does not allow.',
  };
  const rules = [...(RULES[field] ?? []), ...(keyRule ? [keyRule] : [])];
  return {
    ...rest,
    ...(rest.type === 'string' &&
      !rest['enum'] && { maxLength: Math.min(rest.maxLength ?? Infinity, MAX_SPEC_BYTES) }),
    ...(properties && {
      properties: Object.fromEntries(
        Object.entries(properties).map(([name, it]) => [name, structural(name, it)]),
      ),
    }),
    ...(items && { items: structural(`${field}[]`, items), maxItems: MAX_ITEMS }),
    ...(additionalProperties && {
      additionalProperties: structural('', additionalProperties),
      maxProperties: MAX_ENTRIES,
    }),
    ...(rules.length > 0 && { 'x-kubernetes-validations': rules }),
  };
}

const TEXT = { type: 'string' };
const COUNT = { type: 'integer', format: 'int64' };

const STATUS: Schema = {
  type: 'object',
  // Tools that read kstatus take a resource with no status for healthy.
  default: { observedGeneration: -1 },
  properties: {
    observedGeneration: COUNT,
    installation: TEXT,
    replication: TEXT,
    revision: TEXT,
    copies: COUNT,
    current: COUNT,
    conditions: {
      type: 'array',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['type'],
      items: {
        type: 'object',
        required: ['type', 'status'],
        properties: {
          type: TEXT,
          status: TEXT,
          reason: TEXT,
          message: TEXT,
          observedGeneration: COUNT,
          lastTransitionTime: { ...TEXT, format: 'date-time' },
        },
      },
    },
  },
};

let cached: Schema | undefined;

function resourceSchema(): Schema {
  if (cached) return cached;
  const { $schema: _dialect, ...spec } = z.toJSONSchema(resourceSpecSchema) as Schema;
  return (cached = {
    type: 'object',
    required: ['spec'],
    properties: { spec: structural('spec', spec), status: STATUS },
  });
}

const ready = (field: string): string => `.status.conditions[?(@.type=="Ready")].${field}`;

export const customResourceDefinition = (): V1CustomResourceDefinition => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: CRD_NAME },
  spec: {
    group: CRD.group,
    scope: 'Namespaced',
    names: { kind: CRD.kind, plural: CRD.plural, singular: CRD.kind.toLowerCase() },
    versions: [
      {
        name: CRD.version,
        served: true,
        storage: true,
        subresources: { status: {} },
        schema: { openAPIV3Schema: resourceSchema() as V1JSONSchemaProps },
        additionalPrinterColumns: [
          { name: 'Ready', type: 'string', jsonPath: ready('status') },
          { name: 'Reason', type: 'string', jsonPath: ready('reason') },
          { name: 'Current', type: 'integer', jsonPath: '.status.current' },
          { name: 'Copies', type: 'integer', jsonPath: '.status.copies' },
          { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          { name: 'Message', type: 'string', jsonPath: ready('message'), priority: 1 },
        ],
      },
    ],
  },
});

function missingFrom(installed: Schema | undefined, wanted: Schema, path: string): string | undefined {
  if (!installed) return path;
  if (installed['x-kubernetes-preserve-unknown-fields']) return undefined;
  if (wanted.items) return missingFrom(installed.items, wanted.items, path);
  return Object.entries(wanted.properties ?? {})
    .map(([name, schema]) =>
      missingFrom(installed.properties?.[name], schema, path ? `${path}.${name}` : name),
    )
    .find((missing) => missing !== undefined);
}

/** A field that the installed schema would drop. A newer CRD, from another installation, lacks none. */
export const missingField = (installed: unknown): string | undefined =>
  missingFrom((installed ?? {}) as Schema, resourceSchema(), '');
