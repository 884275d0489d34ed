// The props of a spoke, and their checks.
import { Token } from 'aws-cdk-lib';
import * as z from 'zod';
import { configError, type Finding, formatPath, invalidConfig, valueAt } from '../shared/config/finding.js';
import { awsPlace, eksCluster, type GrantKind } from '../shared/config/schema.js';
import { formatted } from '../shared/config/field-schemas.js';
import { ecrSource } from '../shared/sources/ecr/kind.js';
import type { SourceKind } from '../shared/sources/kind.js';
import { KIND_NAMES, type KindName, SOURCE_KINDS } from '../shared/sources/kinds.js';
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

/** The prop that lists the sources of each kind. A cluster's manifests open its Secrets, so those have none. */
const SOURCE_PROPS = {
  secretsManager: 'secrets',
  kubernetes: undefined,
  parameterStore: 'parameters',
  ecr: 'ecr',
} as const satisfies Record<KindName, keyof SecretcastSpokeProps | undefined>;

export type SpokeSources = Required<Pick<SecretcastSpokeProps, NonNullable<(typeof SOURCE_PROPS)[KindName]>>>;

export function sourcesIn(props: SecretcastSpokeProps, name: KindName): readonly Reached[] {
  const prop = SOURCE_PROPS[name];
  return (prop && props[prop]) ?? [];
}

function checkSources(props: SecretcastSpokeProps, name: KindName): Finding[] {
  const kind: SourceKind<unknown> = SOURCE_KINDS[name];
  const prop = SOURCE_PROPS[name] ?? name;
  return sourcesIn(props, name).flatMap((spec, index) => [...kind.check([prop, index], spec, undefined)]);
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
      } satisfies Record<GrantKind | 'roleArn', z.ZodType>),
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
} satisfies Record<keyof SecretcastSpokeProps, z.ZodType>);

export function assertSpokeProps(props: SecretcastSpokeProps): void {
  const isToken = ({ path }: Finding): boolean => {
    const value = valueAt(props, path);
    return typeof value === 'string' && Token.isUnresolved(value);
  };
  const shape = checkShape(propsSchema, props).filter(
    (finding) => finding.isUnknownField || !isToken(finding),
  );
  const findings = shape.length > 0 ? shape : KIND_NAMES.flatMap((name) => checkSources(props, name));
  if (findings.length > 0) {
    throw configError(findings.map(({ path, cause, fix }) => invalidConfig(formatPath(path), cause, fix)));
  }
  assertLiteral('installation', props.installation);
  assertLiteral('ecr', props.ecr?.map(({ repositories }) => repositories) ?? []);
}
