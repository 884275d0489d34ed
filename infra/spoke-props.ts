// The props of a spoke, and their checks.
import { Token } from 'aws-cdk-lib';
import * as z from 'zod';
import { checkEcr } from '../shared/sources/ecr/checks.js';
import { checkParameterStore } from '../shared/sources/parameter-store/checks.js';
import { checkSecretsManager } from '../shared/sources/secrets-manager/checks.js';
import { configError, type Finding, formatPath, invalidConfig, valueAt } from '../shared/config/finding.js';
import { awsPlace, eksCluster } from '../shared/config/schema.js';
import { formatted } from '../shared/config/field-schemas.js';
import { ecrSource } from '../shared/sources/ecr/kind.js';
import { parameterStoreSource } from '../shared/sources/parameter-store/kind.js';
import { secretsManagerSource } from '../shared/sources/secrets-manager/kind.js';
import { checkShape } from '../shared/config/shape.js';
import { assertLiteral } from './tokens.js';

interface Reached {
  /**
   * The role that the worker acts as here. The spoke grants nothing to any but its own.
   * @default - the spoke's role
   */
  readonly roleArn?: string;
}

export interface SecretcastSpokeProps {
  /** The installation's `name`. */
  readonly installation: string;
  /** Where the installation is, or will be, deployed. */
  readonly home: { readonly account: string; readonly region: string };
  /**
   * The secrets here that it may read, as `from.secretsManager` names them.
   * @default - none
   */
  readonly secrets?: readonly (Reached & {
    readonly name?: string;
    readonly pattern?: string;
    readonly tags?: Readonly<Record<string, string>>;
  })[];
  /**
   * The parameters and paths here that it may read, as `from.parameterStore` names them.
   * @default - none
   */
  readonly parameters?: readonly (Reached & { readonly name?: string; readonly path?: string })[];
  /**
   * What its tenants may read here: the globs of each grant. `{namespace}` stands for any.
   * @default - nothing
   */
  readonly tenants?: readonly (Reached & {
    readonly secretsManager?: readonly string[];
    readonly parameterStore?: readonly string[];
  })[];
  /**
   * The ECR tokens that it may mint here, each with the very `repositories` that `from.ecr` gives.
   * @default - none
   */
  readonly ecr?: readonly (Reached & { readonly repositories: readonly string[] })[];
  /**
   * The EKS clusters here that it may reach, by their names in EKS. `audit: false` makes no subscription.
   * `configMaps` passes on writes to the ConfigMaps with those names (`*` for all), or in those namespaces.
   * @default - none
   */
  readonly clusters?: readonly (Reached & {
    readonly name: string;
    readonly audit?: boolean;
    readonly configMaps?: { readonly names?: readonly string[]; readonly namespaces?: readonly string[] };
  })[];
}

const configMaps = z.strictObject({
  names: z.array(z.union([z.literal('*'), formatted('secretName')])).optional(),
  namespaces: z.array(formatted('namespace')).optional(),
});

const propsSchema = z.strictObject({
  installation: formatted('installation'),
  home: awsPlace,
  secrets: z
    .array(secretsManagerSource.pick({ name: true, pattern: true, tags: true, roleArn: true }))
    .optional(),
  parameters: z.array(parameterStoreSource.pick({ name: true, path: true, roleArn: true })).optional(),
  tenants: z
    .array(
      z.strictObject({
        secretsManager: z.array(formatted('managedGrant')).optional(),
        parameterStore: z.array(formatted('parameterGrant')).optional(),
        roleArn: formatted('roleArn').optional(),
      }),
    )
    .optional(),
  ecr: z.array(ecrSource.omit({ region: true })).optional(),
  clusters: z
    .array(
      eksCluster
        .omit({ region: true })
        .extend({ audit: z.boolean().optional(), configMaps: configMaps.optional() }),
    )
    .optional(),
});

export function assertSpokeProps(props: SecretcastSpokeProps): void {
  const isToken = ({ path }: Finding): boolean => {
    const value = valueAt(props, path);
    return typeof value === 'string' && Token.isUnresolved(value);
  };
  const shape = checkShape(propsSchema, props).filter(
    (finding) => finding.isUnknownField || !isToken(finding),
  );
  const findings: Finding[] =
    shape.length > 0
      ? shape
      : [
          ...(props.secrets ?? []).flatMap((it, index) => [...checkSecretsManager(['secrets', index], it)]),
          ...(props.parameters ?? []).flatMap((it, index) => [
            ...checkParameterStore(['parameters', index], it),
          ]),
          ...(props.ecr ?? []).flatMap((it, index) => [
            ...checkEcr(['ecr', index], { repositories: [...it.repositories] }),
          ]),
        ];
  if (findings.length > 0) {
    throw configError(findings.map(({ path, cause, fix }) => invalidConfig(formatPath(path), cause, fix)));
  }
  assertLiteral('installation', props.installation);
  assertLiteral('ecr', props.ecr?.map(({ repositories }) => repositories) ?? []);
}
