// The IAM statements that meet a role's needs. `secretcast diff` runs this too, so it loads no CDK.
import type { SecretsManagerSource } from '../shared/sources/secrets-manager/kind.js';
import { webhookTokenSecretName } from '../shared/model/installation.js';
import type { AwsPlace, Reach } from '../shared/model/place.js';
import { patternGlob } from '../shared/sources/secrets-manager/names.js';
import type { Needs, Reads } from './needs.js';
import { parameterStatements } from './parameter-grants.js';
import { refusal } from './refusal.js';
import type { SecretFacts } from './secret-constructs.js';
import { allow, arnIn, ARNS_PER_CONDITION, unique } from './statements.js';

export interface Statement {
  readonly Effect: 'Allow' | 'Deny';
  readonly Action: string;
  readonly Resource: readonly string[];
  readonly Condition?: Readonly<Record<string, Readonly<Record<string, string | readonly string[]>>>>;
}

/** Each secret that came as a construct, by the name or ARN that the config holds. */
export type KnownSecrets = ReadonlyMap<string, SecretFacts>;

/** Where a stack is. Each part may be a token. */
export interface StackPlace extends AwsPlace {
  readonly partition: string;
}

/** What the grants need to know of the stack that holds the role. */
export interface GrantScope extends StackPlace {
  readonly known: KnownSecrets;
  readonly isLoneToken: (text: string) => boolean;
  /** The text's size in bytes once its tokens have values. */
  readonly deployedLength: (text: string) => number;
}

const GET = 'secretsmanager:GetSecretValue';
const DESCRIBE = 'secretsmanager:DescribeSecret';
/** What Secrets Manager adds to a name to make an ARN. */
const ARN_SUFFIX = '-??????';

export const secretArn = (
  { partition, account, region: own }: StackPlace,
  name: string,
  region = own,
): string => arnIn({ partition, account, region }, 'secretsmanager', `secret:${name}`);

export const roleArnIn = ({ partition }: StackPlace, account: string, name: string): string =>
  arnIn({ partition, account, region: '' }, 'iam', `role/${name}`);

/** In plain config, a lone token is taken for a full ARN; a token inside other text, for part of a name. */
const isArn = ({ scope }: Regional, secret: string): boolean =>
  scope.known.get(secret)?.isArn ?? (secret.startsWith('arn:') || scope.isLoneToken(secret));

/** The secrets that a role reads in one region. */
interface Regional {
  readonly scope: GrantScope;
  readonly region: string;
  readonly singles: readonly string[];
  readonly sets: readonly SecretsManagerSource[];
  /** Not every secret that it may read is named by whoever deploys. */
  readonly isBroad: boolean;
}

function byRegion(scope: GrantScope, { secrets, tenants }: Needs): Regional[] {
  const ownRegion = scope.region;
  const regionOf = (source: Reach): string => source.region ?? ownRegion;
  return unique([ownRegion, ...[...secrets, ...tenants].map(regionOf)]).map((region) => {
    const sources = secrets.filter((source) => regionOf(source) === region);
    const globs = tenants
      .filter((it) => regionOf(it) === region)
      .flatMap(({ secretsManager = [] }) => secretsManager);
    const sets = sources.filter(({ name }) => name === undefined);
    const singles = unique([...sources.flatMap(({ name }) => name ?? []), ...globs]);
    return { scope, region, singles, sets, isBroad: sets.length + globs.length > 0 };
  });
}

const globOf = ({ pattern = '*' }: SecretsManagerSource): string => patternGlob(pattern);

const exactArn = (here: Regional, secret: string): string =>
  isArn(here, secret) ? secret : secretArn(here.scope, secret + ARN_SUFFIX, here.region);

/** A secret that does not exist has no suffix, and must be answered "not found" rather than "denied". */
const describableArn = (here: Regional, secret: string): string =>
  isArn(here, secret) ? secret : secretArn(here.scope, secret.replace(/\*?$/, '*'), here.region);

const viaSecretsManager = ({ region }: Regional): Record<string, string> => ({
  'kms:ViaService': `secretsmanager.${region}.amazonaws.com`,
});

const anyKeyArn = ({ scope, region }: Regional): string =>
  arnIn({ ...scope, region, account: '*' }, 'kms', 'key/*');

function tagCondition({ tags = {} }: SecretsManagerSource): Statement['Condition'] {
  const entries = Object.entries(tags);
  const unfit = entries.find((tag) => /[\u0100-\uffff]/.test(tag.join('')));
  if (unfit) {
    throw refusal(
      `tag ${JSON.stringify(unfit[0])}`,
      'The grant must name this tag, and an IAM policy holds no character outside Latin-1.',
      'Choose the secrets by another tag, or by `pattern`.',
    );
  }
  return {
    StringEquals: Object.fromEntries(entries.map(([key, value]) => [`aws:ResourceTag/${key}`, value])),
  };
}

function setStatements(here: Regional): Statement[] {
  const { sets, region } = here;
  if (sets.length === 0) return [];
  const arnOf = (set: SecretsManagerSource): string => exactArn(here, globOf(set));
  return [
    allow('secretsmanager:ListSecrets', ['*'], { StringEquals: { 'aws:RequestedRegion': region } }),
    allow(GET, sets.filter(({ tags }) => !tags).map(arnOf)),
    ...sets.filter(({ tags }) => tags).map((set) => allow(GET, [arnOf(set)], tagCondition(set))),
  ];
}

/** However broad a pattern or a grant is, the webhook's tokens are not the worker's to read. */
const tokenStatements = ({ scope, region, isBroad }: Regional): Statement[] =>
  isBroad
    ? [
        {
          Effect: 'Deny',
          Action: GET,
          Resource: [secretArn(scope, webhookTokenSecretName('*', '*'), region)],
        },
      ]
    : [];

function clusterStatements(scope: GrantScope, { clusters, roleArns }: Needs): Statement[] {
  const arns = clusters.map(({ name, region = scope.region }) =>
    arnIn({ ...scope, region }, 'eks', `cluster/${name}`),
  );
  return [allow('eks:DescribeCluster', arns), allow('sts:AssumeRole', roleArns)];
}

function decryptStatements(here: Regional, secrets: readonly string[]): Statement[] {
  const StringEquals = viaSecretsManager(here);
  const keyOf = (secret: string): string | undefined => here.scope.known.get(secret)?.keyArn;
  const arns = secrets.filter((secret) => !keyOf(secret)).map((secret) => exactArn(here, secret));
  const knownKeys = secrets.flatMap((secret) => keyOf(secret) ?? []);
  const statements = [allow('kms:Decrypt', knownKeys, { StringEquals })];
  for (let start = 0; start < arns.length; start += ARNS_PER_CONDITION) {
    const StringLike = { 'kms:EncryptionContext:SecretARN': arns.slice(start, start + ARNS_PER_CONDITION) };
    statements.push(allow('kms:Decrypt', [anyKeyArn(here)], { StringEquals, StringLike }));
  }
  return statements;
}

function exactStatements(here: Regional): Statement[] {
  const all = unique([...here.singles, ...here.sets.map(globOf)]);
  const readable = here.singles.map((secret) => exactArn(here, secret));
  const describable = all.map((secret) => describableArn(here, secret));
  return [
    ...setStatements(here),
    ...tokenStatements(here),
    allow(GET, readable),
    // Never conditioned on tags: it is how the worker learns that a member lost its tag.
    allow(DESCRIBE, describable),
    ...decryptStatements(here, all),
  ];
}

function compactStatements(here: Regional): Statement[] {
  const { scope, region, singles, sets } = here;
  if (singles.length + sets.length === 0) return [];
  const shortArns = singles
    .filter((secret) => !isArn(here, secret))
    .map((name) => `arn:*:secretsmanager:*:*:secret:${name}${ARN_SUFFIX}`);
  return [
    ...setStatements(here),
    ...tokenStatements(here),
    allow(DESCRIBE, [secretArn(scope, '*', region)]),
    allow('kms:Decrypt', [anyKeyArn(here)], { StringEquals: viaSecretsManager(here) }),
    allow(
      GET,
      singles.filter((secret) => isArn(here, secret)),
    ),
    allow(GET, shortArns, {
      StringEquals: { 'aws:ResourceAccount': scope.account, 'aws:RequestedRegion': region },
    }),
  ];
}

type Granter = (scope: GrantScope, needs: Needs, isExact: boolean) => Statement[];

/** A new service does not compile until it has statements here. */
const GRANTERS: Record<keyof Reads, Granter> = {
  secrets: (scope, needs, isExact) =>
    byRegion(scope, needs).flatMap(isExact ? exactStatements : compactStatements),
  parameters: parameterStatements,
};

/**
 * Exact grants name each source in every statement. The others are a fraction of the size, and allow the same values
 * to be read: KMS is reached only through a read that the service allowed. The price is that the metadata of every
 * secret in the region may be read.
 */
export const grantsFor: Granter = (scope, needs, isExact) => [
  ...clusterStatements(scope, needs),
  ...Object.values(GRANTERS).flatMap((grant) => grant(scope, needs, isExact)),
];
