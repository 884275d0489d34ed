import { Stack } from 'aws-cdk-lib';
import type { App, StackProps } from 'aws-cdk-lib';
import { auditedConfigMaps } from '../shared/config/config-maps.js';
import { ecrTokens } from '../shared/config/ecr-tokens.js';
import { isAudited } from '../shared/model/cluster.js';
import type { Config } from '../shared/config/schema.js';
import { grantedGlobs } from '../shared/generators/tenants/grants.js';
import { roleName } from '../shared/model/installation.js';
import { type AwsPlace, isAt } from '../shared/model/place.js';
import type { EcrSource } from '../shared/sources/ecr/kind.js';
import { spokeRegionOf } from '../shared/sources/ecr/names.js';
import { stackName } from './declarations.js';
import { roleArnIn } from './grants.js';
import { specsOf } from './needs.js';
import { Secretcast } from './secretcast.js';
import { spokePlaces } from './spoke-places.js';
import type { SpokeSources } from './spoke-props.js';
import { SecretcastSpoke } from './spoke.js';

/** The stack that deploys a config file. */
export function createStack(app: App, config: Config, stackProps: StackProps = {}): Stack {
  const stack = new Stack(app, stackName(config.name), {
    description: `Secretcast installation ${config.name}`,
    // Indentation counts toward CloudFormation's 1 MB.
    suppressTemplateIndentation: true,
    ...stackProps,
    ...(config.home && { env: config.home }),
  });
  // CDK leaves the id `Default` out of logical ids, so the outputs have plain names.
  new Secretcast(stack, 'Default', config);
  return stack;
}

/** A registry sends no events, so it needs a spoke only for a role. */
const spokeTokens = (config: Config): EcrSource[] =>
  ecrTokens(config).filter((spec) => spokeRegionOf(config.name, spec) !== undefined);

function createSpokeStack(hub: Stack, config: Config, home: AwsPlace, place: AwsPlace): Stack {
  const stack = new Stack(hub.node.scope, `secretcast-${config.name}-${place.account}-${place.region}`, {
    description: `Spoke of the Secretcast installation ${config.name} in ${home.account} and ${home.region}`,
    env: place,
  });
  // What names no role is reached by the worker as itself.
  const worker = roleArnIn(stack, home.account, roleName('worker', config.name, home.region));
  const secrets = specsOf(config, 'secretsManager')
    .filter((source) => isAt(place, source, home))
    .map(({ name, pattern, tags, roleArn = worker }) => ({ name, pattern, tags, roleArn }));
  const parameters = specsOf(config, 'parameterStore')
    .filter((source) => isAt(place, source, home))
    .map(({ name, path, roleArn = worker }) => ({ name, path, roleArn }));
  const tenants = grantedGlobs(config)
    .filter((granted) => isAt(place, granted, home))
    .map(({ region: _region, roleArn = worker, ...globs }) => ({ ...globs, roleArn }));
  const ecr = spokeTokens(config)
    .filter((source) => isAt(place, source, home))
    .map(({ repositories, roleArn }) => ({ repositories, roleArn }));
  const clusters = config.clusters.flatMap((cluster) => {
    const { eks } = cluster;
    if (!eks || !isAt(place, eks, home)) return [];
    return {
      name: eks.name,
      roleArn: eks.roleArn ?? worker,
      audit: isAudited(cluster),
      configMaps: auditedConfigMaps(config, cluster),
    };
  });
  const sources: SpokeSources = { secrets, parameters, ecr };
  new SecretcastSpoke(stack, 'Default', { installation: config.name, home, ...sources, tenants, clusters });
  // EKS makes an access entry only for a role that exists.
  if (clusters.some(({ roleArn }) => roleArn === worker)) stack.addStackDependency(hub);
  return stack;
}

/**
 * A stack for each other place that the config names. Only with `home`: a spoke is deployed with another
 * account's credentials, which must not be taken for home's.
 */
export function createSpokeStacks(hub: Stack, config: Config): Stack[] {
  const { home } = config;
  return home
    ? spokePlaces(config, home, spokeTokens(config)).map((place) =>
        createSpokeStack(hub, config, home, place),
      )
    : [];
}
