// What each role has to read and reach, and in which places, worked out from the config.
import type { Config, EksCluster } from '../shared/config/schema.js';
import type { EventPattern } from '../shared/sources/kind.js';
import { KIND_NAMES, type KindName, SOURCE_KINDS, type Specs } from '../shared/sources/kinds.js';
import type { ParameterStoreSource } from '../shared/sources/parameter-store/kind.js';
import type { SecretsManagerSource } from '../shared/sources/secrets-manager/kind.js';
import type { Reach } from '../shared/model/place.js';
import { ecrTokens } from '../shared/config/ecr-tokens.js';
import { tokenSecretName } from '../shared/sources/ecr/names.js';
import { sourcesOf } from '../shared/config/replication.js';
import { allVariants } from '../shared/config/variants.js';
import { type GrantedGlobs, grantedGlobs } from '../shared/generators/tenants/grants.js';

/** What a role reads, with a field for each AWS service. */
export interface Reads {
  readonly secrets: readonly SecretsManagerSource[];
  readonly parameters: readonly ParameterStoreSource[];
}

/** Of one role, in its own account. */
export interface Needs extends Reads {
  /** Tenants name single secrets, so their globs need no right to list. */
  readonly tenants: readonly GrantedGlobs[];
  readonly clusters: readonly EksCluster[];
  readonly roleArns: readonly string[];
}

export const specsOf = <Name extends KindName>(config: Config, name: Name): Specs[Name][] =>
  allVariants(config)
    .flatMap(sourcesOf)
    .map((source: Partial<Specs>) => source[name])
    .filter((spec) => spec !== undefined);

/** Where the config's own sources of this kind are read in AWS. */
export const sourceReaches = <Name extends KindName>(config: Config, name: Name): Reach[] => {
  const { aws } = SOURCE_KINDS[name];
  return aws ? specsOf(config, name).map((spec) => aws.reachOf(spec)) : [];
};

/** Those of the grants that open this kind to tenants. */
export const granting = (grants: readonly GrantedGlobs[], name: KindName): GrantedGlobs[] =>
  grants.filter((grant: Reach & Partial<Record<KindName, unknown>>) => grant[name]);

/** The EventBridge rules for these kinds, by their ids. */
export const rulesFor = (names: readonly KindName[]): [string, EventPattern][] =>
  names.flatMap((name) => Object.entries(SOURCE_KINDS[name].aws?.patterns ?? {}));

/** Home always has the rules of Secrets Manager, which also holds the ECR tokens. */
export const homeRules = (config: Config): [string, EventPattern][] =>
  rulesFor(
    KIND_NAMES.filter(
      (name) =>
        name === 'secretsManager' ||
        specsOf(config, name).length + granting(grantedGlobs(config), name).length > 0,
    ),
  );

const eksClusters = ({ clusters }: Config): EksCluster[] => clusters.flatMap(({ eks }) => eks ?? []);

export const reaches = (config: Config): Reach[] => [
  ...eksClusters(config),
  ...KIND_NAMES.flatMap((name) => sourceReaches(config, name)),
  ...grantedGlobs(config),
];

const isDirect = ({ roleArn }: Reach): boolean => roleArn === undefined;

/** What the worker reads with its own role. A new kind of source does not compile until it is listed here. */
const readsByKind = (config: Config): Record<KindName, Partial<Reads>> => ({
  secretsManager: { secrets: specsOf(config, 'secretsManager').filter(isDirect) },
  // The cluster's manifests grant these.
  kubernetes: {},
  parameterStore: { parameters: specsOf(config, 'parameterStore').filter(isDirect) },
  ecr: { secrets: ecrTokens(config).map((spec) => ({ name: tokenSecretName(config.name, spec) })) },
});

export function workerNeeds(config: Config): Needs {
  const reads = Object.values(readsByKind(config));
  return {
    secrets: [
      ...config.clusters.flatMap(({ kubeconfig }) => (kubeconfig?.secret ? { name: kubeconfig.secret } : [])),
      ...reads.flatMap(({ secrets = [] }) => secrets),
    ],
    parameters: reads.flatMap(({ parameters = [] }) => parameters),
    tenants: grantedGlobs(config).filter(isDirect),
    clusters: eksClusters(config).filter(isDirect),
    roleArns: reaches(config).flatMap(({ roleArn }) => roleArn ?? []),
  };
}
