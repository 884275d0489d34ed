import {
  DescribeSecretCommand,
  type DescribeSecretResponse,
  type Filter,
  GetSecretValueCommand,
  type GetSecretValueRequest,
  ListSecretsCommand,
  SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import { placeOfArn, type Reach } from '../model/place.js';
import type { SecretsManager } from '../model/ports.js';
import type { Problem } from '../model/problem.js';
import { ABSENT, found, type Read, unknown } from '../model/result.js';
import { Sealed } from '../model/sealed.js';
import type { ManagedValue, SecretDescription } from '../model/source.js';
import { secretNameOf } from '../sources/secrets-manager/names.js';
import { sourceId } from '../config/replication.js';
import { awsProblem, deadline, errorName, isDenied } from './calls.js';
import { clientConfigFor, RoleError, sourceRoleProblem } from './roles.js';

export interface AwsSecretsManager extends SecretsManager {
  /** The `AWSCURRENT` value of one of the fleet's own credentials. */
  getCurrent(nameOrArn: string): Promise<Read<ManagedValue>>;
}

/** Secrets Manager in one account and region. */
interface Endpoint {
  readonly client: SecretsManagerClient;
  readonly reach: Reach;
}

const MAX_FILTERS = 10;
/** What a filter may hold. A leading `!` would negate it. */
const FILTER_TEXT = /^[\w:@/+=.-]*/;

const subjectOf = ({ reach }: Endpoint, nameOrArn: string): string =>
  sourceId({ secretsManager: reach }, secretNameOf(nameOrArn));

function sourceProblem(subject: string, call: string, error: unknown): Problem {
  const action = `secretsmanager:${call}`;
  const denied = (cause: string, fix: string): Problem => ({ code: 'SourceDenied', subject, cause, fix });
  if (error instanceof RoleError) return sourceRoleProblem(subject, error);
  if (errorName(error) === 'DecryptionFailure') {
    return denied(
      "Secrets Manager could not decrypt the value with the secret's KMS key.",
      'Check that the key is enabled, and that its policy allows kms:Decrypt for the caller.',
    );
  }
  if (!isDenied(error)) return { ...awsProblem(subject, action, error), code: 'SourceUnavailable' };
  const onKey = call === 'GetSecretValue' ? ", and kms:Decrypt on the secret's key" : '';
  return denied(
    `AWS denied ${action}.`,
    `Allow the caller ${action}${onKey}, and check that no resource policy denies it.`,
  );
}

const failedRead = (subject: string, call: string, error: unknown): Read<never> =>
  errorName(error) === 'ResourceNotFoundException' ? ABSENT : unknown(sourceProblem(subject, call, error));

const descriptionOf = (
  secret: DescribeSecretResponse,
  versions: Record<string, string[]> = {},
): SecretDescription => ({
  arn: secret.ARN ?? '',
  name: secret.Name ?? '',
  tags: Object.fromEntries((secret.Tags ?? []).map(({ Key = '', Value = '' }) => [Key, Value])),
  stages: Object.fromEntries(
    Object.entries(versions).flatMap(([id, stages]) => stages.map((stage) => [stage, id])),
  ),
  changedAt: secret.LastChangedDate?.getTime() ?? 0,
  deleted: secret.DeletedDate !== undefined,
});

/** Each filter matches by prefix, so one cut short at a character that it cannot hold only finds more. */
function filtersOf(prefix: string, tagKeys: readonly string[]): Filter[] | undefined {
  const filter = (Key: Filter['Key'], text: string): Filter[] => {
    const value = FILTER_TEXT.exec(text)?.[0];
    return value ? [{ Key, Values: [value] }] : [];
  };
  const filters = [...filter('name', prefix), ...tagKeys.flatMap((key) => filter('tag-key', key))];
  return filters.length > 0 ? filters.slice(0, MAX_FILTERS) : undefined;
}

/** Asked of the wrong region, a secret could read as absent, and its copies be deleted. */
async function misplaced(endpoint: Endpoint, nameOrArn: string): Promise<Problem | undefined> {
  if (!nameOrArn.startsWith('arn:')) return undefined;
  const { region } = placeOfArn(nameOrArn);
  const readIn = await endpoint.client.config.region();
  if (region === readIn) return undefined;
  return {
    code: 'SourceUnavailable',
    subject: subjectOf(endpoint, nameOrArn),
    cause: `This secret is in ${region}, but would be read in ${readIn}.`,
    fix: `Set the source's region, or AWS_REGION, to ${region}.`,
  };
}

async function describe(endpoint: Endpoint, SecretId: string): Promise<Read<SecretDescription>> {
  try {
    const problem = await misplaced(endpoint, SecretId);
    if (problem) return unknown(problem);
    const secret = await endpoint.client.send(new DescribeSecretCommand({ SecretId }), deadline());
    if (!secret.ARN) throw new TypeError('The answer names no secret.');
    return found(descriptionOf(secret, secret.VersionIdsToStages));
  } catch (error) {
    return failedRead(subjectOf(endpoint, SecretId), 'DescribeSecret', error);
  }
}

async function getValue(
  endpoint: Endpoint,
  request: GetSecretValueRequest & { SecretId: string },
): Promise<Read<ManagedValue>> {
  try {
    const problem = await misplaced(endpoint, request.SecretId);
    if (problem) return unknown(problem);
    const { SecretString, SecretBinary } = await endpoint.client.send(
      new GetSecretValueCommand(request),
      deadline(),
    );
    const content = SecretString ?? SecretBinary;
    if (content === undefined) throw new TypeError('The answer holds no value.');
    return found({ kind: typeof content === 'string' ? 'text' : 'binary', bytes: Sealed.of(content) });
  } catch (error) {
    // A scheduled deletion is one of several things that this error can mean.
    if (errorName(error) === 'InvalidRequestException') {
      const secret = await describe(endpoint, request.SecretId);
      if (secret.kind === 'absent' || (secret.kind === 'found' && secret.value.deleted)) return ABSENT;
    }
    return failedRead(subjectOf(endpoint, request.SecretId), 'GetSecretValue', error);
  }
}

export function awsSecretsManager(): AwsSecretsManager {
  const endpoints = new Map<string, Endpoint>();
  function at({ region, roleArn }: Reach = {}): Endpoint {
    const reach = { region, roleArn };
    const key = JSON.stringify(reach);
    const endpoint = endpoints.get(key) ?? {
      client: new SecretsManagerClient(clientConfigFor(reach)),
      reach,
    };
    endpoints.set(key, endpoint);
    return endpoint;
  }
  return {
    describe: (nameOrArn, reach) => describe(at(reach), nameOrArn),
    getValue: (SecretId, VersionId, reach) => getValue(at(reach), { SecretId, VersionId }),
    getCurrent: (SecretId) => getValue(at(), { SecretId, VersionStage: 'AWSCURRENT' }),
    async list({ prefix, tagKeys }, reach) {
      const endpoint = at(reach);
      const request = { Filters: filtersOf(prefix, tagKeys), MaxResults: 100 };
      const secrets: SecretDescription[] = [];
      let NextToken: string | undefined;
      try {
        do {
          const page = await endpoint.client.send(
            new ListSecretsCommand({ ...request, NextToken }),
            deadline(),
          );
          secrets.push(
            ...(page.SecretList ?? []).map((entry) => descriptionOf(entry, entry.SecretVersionsToStages)),
          );
          NextToken = page.NextToken;
        } while (NextToken);
        return found(secrets);
      } catch (error) {
        return unknown(sourceProblem(subjectOf(endpoint, `${prefix}*`), 'ListSecrets', error));
      }
    },
  };
}
