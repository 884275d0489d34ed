// The one schema behind secretcast.yaml, the construct's props and the published JSON Schema.
// It has no defaults or transforms, so what is stored is what the user wrote.
import * as z from 'zod';
import type { ClusterConfig } from '../model/cluster.js';
import { KIND_NAMES, type KindName, SOURCE_SCHEMAS } from '../sources/kinds.js';
import { kindField } from '../sources/kubernetes/kind.js';
import { formatted, labels, listOf, optional, selectorOf, text } from './field-schemas.js';

export const DEFAULTS = {
  sweep: '5m',
  maxDeletes: 25,
  timeout: '30s',
  rolloutTimeout: '10m',
  staleAfter: '15m',
  expiryWarning: '14d',
} as const;

const MAX_TEMPLATE_LENGTH = 64 * 1024;

const duration = formatted('duration');
const key = formatted('key');
const metadataGlobs = listOf(formatted('metadataGlob'));
const keepOrDelete = z.enum(['keep', 'delete']);

const access = z.enum(['all', 'named']);

export const clusterSelector = selectorOf('clusterGlob');

export const awsPlace = z.strictObject({
  account: formatted('account').describe("The account's id."),
  region: formatted('region').describe('The region.'),
});

export const eksCluster = z.strictObject({
  name: formatted('eksName').describe("The cluster's name in EKS."),
  region: optional(formatted('region'), "Default: the deployment's region."),
  roleArn: optional(formatted('roleArn'), 'A role to assume, for a cluster in another account.'),
});

const cluster = z.strictObject({
  name: formatted('name').describe('What sources and selectors call this cluster.'),
  labels: optional(labels, 'Labels for cluster selectors to match.'),
  eks: optional(eksCluster, 'Reach the cluster with an EKS token.'),
  kubeconfig: optional(
    z.strictObject({
      secret: optional(formatted('managedName'), 'The Secrets Manager secret that holds the kubeconfig.'),
      file: optional(text, 'A kubeconfig on this machine, relative to the config. For plan and sync only.'),
      context: optional(text, "Default: the kubeconfig's current context."),
    }),
    'Reach the cluster with a kubeconfig.',
  ),
  access: optional(access, "The worker's rights in this cluster. Default: the top-level access."),
  timeout: optional(duration, `The limit on each request, from 100ms to 2m. Default: ${DEFAULTS.timeout}.`),
  audit: optional(z.boolean(), 'Whether it sends audit events. Default: true, or false with watch.'),
  watch: optional(z.boolean(), 'Hear of its changes by Kubernetes watches, which a Lambda holds.'),
  paused: optional(z.boolean(), 'Write and delete nothing in this cluster, and take nothing from it.'),
  formerly: optional(
    listOf(formatted('name')),
    'Earlier names of it, or of the cluster that it was restored from. Copies made under them are taken over.',
  ),
  drain: optional(
    z.boolean(),
    'Want no copy in this cluster, so that onRemoved applies to those that are there.',
  ),
}) satisfies z.ZodType<ClusterConfig>;

const source = z.strictObject(SOURCE_SCHEMAS);

const keyChoice = {
  keys: optional(listOf(formatted('keyGlob')), 'Names and globs of the keys to copy.'),
  rename: optional(z.record(key, key), "From the source's key to the copy's."),
};

export const mergedSource = source.extend({
  ...keyChoice,
  keyCase: optional(z.enum(['upper', 'lower']), 'Put the keys in this case, after keys and rename.'),
  keyPrefix: optional(formatted('keyPrefix'), 'Put this before each key, after keyCase.'),
  override: optional(z.boolean(), 'Let these keys replace those of earlier entries.'),
});

export const target = z.strictObject({
  clusters: clusterSelector.describe('The clusters that get copies. All of them: ["*"].'),
  namespaces: selectorOf('namespaceGlob').describe('The namespaces that get copies. All of them: ["*"].'),
  name: optional(formatted('secretName'), "The copy's name. Default: the source's, made valid."),
  namePrefix: optional(formatted('namePrefix'), "Put before the source's name."),
  kind: optional(kindField, "The copy's kind. Default: a lone Kubernetes source's, else Secret."),
  merge: optional(z.boolean(), 'Keep only our keys in an object that someone else owns.'),
});

const secret = z.strictObject({
  ...keyChoice,
  template: optional(z.record(key, z.string().max(MAX_TEMPLATE_LENGTH)), 'From a key to its Liquid text.'),
  type: optional(text.max(253), "Default: a lone Kubernetes source's type, else Opaque."),
  labels: optional(labels, 'Labels to set.'),
  annotations: optional(z.record(formatted('metadataKey'), z.string()), 'Annotations to set.'),
  copyLabels: optional(metadataGlobs, "Names and globs of a Kubernetes source's labels to carry."),
  copyAnnotations: optional(metadataGlobs, "Names and globs of a Kubernetes source's annotations to carry."),
});

export const wave = z.strictObject({
  clusters: clusterSelector.describe('The clusters of this wave.'),
  soak: optional(duration, 'How long to wait, once the wave is healthy, before the next.'),
});

export const rollout = z.strictObject({
  waves: listOf(wave).describe('In order. Clusters in no wave go last.'),
  timeout: optional(duration, `How long a wave may take to be healthy. Default: ${DEFAULTS.rolloutTimeout}.`),
});

export const replicationSchema = z.strictObject({
  name: formatted('name').describe('Names the replication in status, in events and on its copies.'),
  from: z.union([source, listOf(mergedSource)]).describe('A source, or a list to merge into one copy.'),
  to: listOf(target).describe('Where the copies go.'),
  secret: optional(secret, 'What a copy holds. Default: every key, and no metadata.'),
  adopt: optional(
    z.union([z.boolean(), z.literal('overwrite')]),
    'true takes over an existing Secret whose data matches; overwrite also one that differs.',
  ),
  onSourceDeleted: optional(
    keepOrDelete,
    'What happens to copies when the source is deleted. Default: keep.',
  ),
  onRemoved: optional(keepOrDelete, 'What happens to an unwanted copy. Default: delete, or keep with adopt.'),
  holdChanges: optional(
    z.boolean(),
    'Hold a change that would leave a copy none of its keys, or only empty values. Default: true.',
  ),
  paused: optional(z.boolean(), 'Write and delete nothing for this replication.'),
  restart: optional(z.boolean(), 'Roll the workloads that use a copy when its data changes.'),
  rollout: optional(rollout, 'Deliver to the clusters in waves.'),
});

const grant = z.strictObject({
  name: formatted('name').describe('Names the grant.'),
  clusters: clusterSelector.describe('The clusters in which SecretReplications are read.'),
  namespaces: selectorOf('namespaceGlob').describe('The namespaces that may declare one.'),
  secretsManager: optional(
    listOf(formatted('managedGrant')),
    'Names and globs that they may read. {namespace} is the declaring namespace. Default: none.',
  ),
  parameterStore: optional(
    listOf(formatted('parameterGrant')),
    'Names and globs of the parameters that they may read. A path needs a glob that ends in *. Default: none.',
  ),
  to: optional(
    listOf(
      z.strictObject({
        clusters: clusterSelector.describe('The clusters that they may write to.'),
        namespaces: selectorOf('namespaceGrant').describe(
          'The namespaces there. {namespace} is the declaring one.',
        ),
      }),
    ),
    'Where they may write. Default: their own namespace in their own cluster.',
  ),
  restart: optional(z.boolean(), 'Let them set restart.'),
  region: optional(
    formatted('region'),
    "Where these secrets and parameters are. Default: the deployment's region.",
  ),
  roleArn: optional(formatted('roleArn'), 'A role to assume, for secrets and parameters in another account.'),
  adopt: optional(z.boolean(), 'Let them set adopt, which then holds in their own namespace only.'),
});

/** Tenants can be granted a kind of source only if a grant has a field of its name. */
export type GrantKind = KindName & keyof Grant;

export const GRANT_KINDS = KIND_NAMES.filter((name): name is GrantKind => name in grant.shape);

const network = z.strictObject({
  vpcId: text.describe('The VPC.'),
  subnetIds: listOf(text).describe('Subnets with routes to the clusters and to AWS.'),
  securityGroupIds: listOf(text).describe("The worker's security groups."),
});

const monitoring = z.strictObject({
  topicArn: optional(formatted('topicArn'), 'The SNS topic that the alarms notify. Default: none.'),
  staleAfter: optional(duration, `How long a copy may be behind. Default: ${DEFAULTS.staleAfter}.`),
  expiryWarning: optional(
    duration,
    `How long before a certificate expires to warn. Default: ${DEFAULTS.expiryWarning}.`,
  ),
  perReplication: optional(
    z.boolean(),
    'Give each replication metrics of its own. Default: true up to 50 replications.',
  ),
  dashboard: optional(z.boolean(), 'Create the CloudWatch dashboard. Default: true.'),
});

export const configSchema = z.strictObject({
  name: formatted('installation').describe('This installation. It marks its copies.'),
  home: optional(awsPlace, 'Where it is deployed. Needed for spokes. Default: from your AWS settings.'),
  access: optional(
    access,
    'all lets the worker read every Secret, and named only those that the config names. Default: all.',
  ),
  sweep: optional(
    formatted('sweep'),
    `How often to look for lost events, or off. Default: ${DEFAULTS.sweep}.`,
  ),
  maxDeletes: optional(
    z.number().int().nonnegative(),
    `More deletes than this in an hour, across the fleet, wait for approval. Default: ${DEFAULTS.maxDeletes}.`,
  ),
  network: optional(network, 'Put the worker in a VPC, for private endpoints.'),
  monitoring: optional(monitoring, 'Settings for the alarms, the metrics and the dashboard.'),
  clusters: listOf(cluster).describe('The clusters that hold sources or copies.'),
  replications: z.array(replicationSchema).describe('What is copied where.'),
  tenants: optional(
    z.array(grant),
    'What namespaces may ask for with a SecretReplication. Default: nothing.',
  ),
});

export type Config = z.infer<typeof configSchema>;
export type EksCluster = z.infer<typeof eksCluster>;
export type Replication = z.infer<typeof replicationSchema>;
export type Grant = z.infer<typeof grant>;
export type Target = z.infer<typeof target>;
/** One entry of `from`. Exactly one kind of source is set. */
export type Source = z.infer<typeof mergedSource>;
