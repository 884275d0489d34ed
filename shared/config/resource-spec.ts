// The spec of a SecretReplication: a replication in the long forms, less what a tenant may not have.
import * as z from 'zod';
import type { Problem } from '../model/problem.js';
import { found, unknown, type Result } from '../model/result.js';
import { MAX_SPEC_BYTES, type Declarer } from '../model/tenants.js';
import { tenantName } from './tenant-names.js';
import { checkReplication } from './checks/replication.js';
import { formatPath, invalidConfig, type Finding } from './finding.js';
import {
  clusterSelector,
  mergedSource,
  replicationSchema,
  rollout,
  target,
  wave,
  type Replication,
} from './schema.js';
import { formatted, listOf, optional } from './field-schemas.js';
import type { KindName } from '../sources/kinds.js';
import { parameterStoreSource } from '../sources/parameter-store/kind.js';
import { secretsManagerSource } from '../sources/secrets-manager/kind.js';
import type { ClusterConfig } from '../model/cluster.js';
import { checkShape } from './shape.js';

// A CRD's schema cannot say "a list or an object".
const [, clusterTerms] = clusterSelector.options;
const [, namespaceTerms] = target.shape.namespaces.options;

/** A new kind does not compile until it has a form for tenants here, or is left out as `ecr` is. */
export const TENANT_SOURCES = {
  secretsManager: optional(
    secretsManagerSource.pick({ versionStage: true, versionId: true }).extend({
      name: formatted('plainManagedName').describe('One secret, by name.'),
      asKey: optional(formatted('key'), 'Take the whole value, unparsed, under this key.'),
    }),
    'Read from AWS Secrets Manager.',
  ),
  kubernetes: optional(
    z.strictObject({
      cluster: optional(formatted('name'), 'If given, it must be this cluster.'),
      namespace: optional(formatted('namespace'), 'If given, it must be this namespace.'),
      name: formatted('secretName').describe('One Secret.'),
    }),
    'Read a Secret in this namespace.',
  ),
  parameterStore: optional(
    parameterStoreSource.pick({ version: true }).extend({
      name: optional(formatted('parameterName'), 'One parameter.'),
      path: optional(formatted('parameterPath'), 'Every parameter below this path, as one copy.'),
      label: optional(formatted('parameterLabel'), 'The label to follow. Default: the latest version.'),
      asKey: optional(formatted('key'), 'Take the whole value, unparsed, under this key.'),
    }),
    'Read from AWS Systems Manager Parameter Store.',
  ),
} satisfies Record<Exclude<KindName, 'ecr'>, z.ZodType>;

const source = mergedSource.omit({ ecr: true }).extend(TENANT_SOURCES);

const resourceTarget = target.omit({ kind: true, merge: true }).extend({
  clusters: optional(clusterTerms, 'The clusters that get copies. Default: this one.'),
  namespaces: optional(namespaceTerms, 'The namespaces that get copies. Default: this one.'),
  name: optional(
    formatted('secretName'),
    "The copy's name. Default: a lone Secret's name, else this resource's.",
  ),
});

export const resourceSpecSchema = replicationSchema
  .pick({
    secret: true,
    onSourceDeleted: true,
    onRemoved: true,
    holdChanges: true,
    paused: true,
    restart: true,
  })
  .extend({
    from: listOf(source).describe('One source, or several to merge into one copy.'),
    to: optional(
      listOf(resourceTarget),
      'Where the copies go. Default: this namespace, under the name of this resource.',
    ),
    adopt: optional(
      z.boolean(),
      'Take over a Secret in this namespace whose data matches. A grant must allow it.',
    ),
    rollout: optional(
      rollout.extend({
        waves: listOf(
          wave.extend({ clusters: clusterTerms.describe('The clusters of this wave.') }),
        ).describe('In order.'),
      }),
      'Deliver to the clusters in waves.',
    ),
  });

type ResourceSpec = z.infer<typeof resourceSpecSchema>;

function withDefaults(spec: ResourceSpec, declarer: Declarer): Replication {
  const { cluster, namespace, name } = declarer;
  const keepsName = spec.from.length === 1 && spec.from[0]?.kubernetes !== undefined;
  return {
    ...spec,
    name: tenantName(declarer),
    from: spec.from.map(({ kubernetes, ...rest }) => ({
      ...rest,
      kubernetes: kubernetes && { cluster, namespace, ...kubernetes },
    })),
    to: (spec.to ?? [{ name }]).map((each) => ({
      clusters: [cluster],
      namespaces: [namespace],
      name: keepsName || each.namePrefix !== undefined ? undefined : name,
      ...each,
    })),
  };
}

const invalid = ({ path, cause, fix }: Finding): Problem =>
  invalidConfig(formatPath(['spec', ...path]), cause, fix);

/** The replication that a spec asks for, whether or not it is granted. The first fault is reported. */
export function parseResourceSpec(
  spec: unknown,
  declarer: Declarer,
  clusters: readonly ClusterConfig[],
): Result<Replication> {
  if (spec === undefined) {
    return unknown({
      code: 'TooLarge',
      subject: 'spec',
      cause: `It is larger than ${MAX_SPEC_BYTES} bytes.`,
      fix: 'Split it into several resources.',
    });
  }
  const [malformed] = checkShape(resourceSpecSchema, spec);
  if (malformed) return unknown(invalid(malformed));
  const replication = withDefaults(spec as ResourceSpec, declarer);
  const [finding] = checkReplication([], replication, clusters);
  return finding ? unknown(invalid(finding)) : found(replication);
}
