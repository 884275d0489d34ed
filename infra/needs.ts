// What each role has to read and reach, and in which places, worked out from the config.
import type { Config, EksCluster } from '../shared/config/schema.js';
import type { KindName } from '../shared/sources/kinds.js';
import type { ParameterStoreSource } from '../shared/sources/parameter-store/kind.js';
import type { SecretsManagerSource } from '../shared/sources/secrets-manager/kind.js';
import type { Reach } from '../shared/model/place.js';
import { ecrTokens } from '../shared/config/ecr-tokens.js';
import { tokenSecretName } from '../shared/sources/ecr/names.js';
import { sourcesOf } from '../shared/config/replication.js';
import { allVariants } from '../shared/config/variants.js';
import { type GrantedGlobs, grantedGlobs } from '../shared/generators/tenants/grants.js';

/** Of one role, in its own account. */
export interface Needs {
  readonly secrets: readonly SecretsManagerSource[];
  readonly parameters: readonly ParameterStoreSource[];
  /** Tenants name single secrets, so their globs need no right to list. */
  readonly tenants: readonly GrantedGlobs[];
  readonly clusters: readonly EksCluster[];
  readonly roleArns: readonly string[];
}

export const managedSources = (config: Config): SecretsManagerSource[] =>
  allVariants(config)
    .flatMap(sourcesOf)
    .flatMap(({ secretsManager }) => secretsManager ?? []);

export const parameterSources = (config: Config): ParameterStoreSource[] =>
  allVariants(config)
    .flatMap(sourcesOf)
    .flatMap(({ parameterStore }) => parameterStore ?? []);

/** Whether home has a rule for the events of Parameter Store. */
export const usesParameters = (config: Config): boolean =>
  parameterSources(config).length > 0 || grantedGlobs(config).some(({ parameterStore }) => parameterStore);

const eksClusters = ({ clusters }: Config): EksCluster[] => clusters.flatMap(({ eks }) => eks ?? []);

export const reaches = (config: Config): Reach[] => [
  ...eksClusters(config),
  ...managedSources(config),
  ...parameterSources(config),
  ...grantedGlobs(config),
];

const isDirect = ({ roleArn }: Reach): boolean => roleArn === undefined;

type Reads = Partial<Pick<Needs, 'secrets' | 'parameters'>>;

/** What the worker reads with its own role. A new kind of source does not compile until it is listed here. */
const readsByKind = (config: Config): Record<KindName, Reads> => ({
  secretsManager: { secrets: managedSources(config).filter(isDirect) },
  // The cluster's manifests grant these.
  kubernetes: {},
  parameterStore: { parameters: parameterSources(config).filter(isDirect) },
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
