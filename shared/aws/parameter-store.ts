import {
  GetParameterCommand,
  GetParametersByPathCommand,
  type Parameter as Answer,
  SSMClient,
} from '@aws-sdk/client-ssm';
import { sourceId } from '../config/replication.js';
import type { Reach } from '../model/place.js';
import type { ParameterStore } from '../model/ports.js';
import type { Problem } from '../model/problem.js';
import { ABSENT, found, type Read, type Result, unknown } from '../model/result.js';
import { Sealed } from '../model/sealed.js';
import type { OpenParameter, Parameter, ParameterPage } from '../model/source.js';
import { awsProblem, deadline, errorName, isDenied } from './calls.js';
import { clientConfigFor, RoleError, sourceRoleProblem } from './roles.js';

/** The whole account shares a low rate, and one refused page would waste all the pages before it. */
const RETRIES = { retryMode: 'adaptive', maxAttempts: 6 } as const;
const NOT_FOUND = ['ParameterNotFound', 'ParameterVersionNotFound'];

interface Reading<T> {
  readonly WithDecryption: boolean;
  readonly keep: (answer: Answer | undefined) => T;
}

/** A plain String's value comes back unasked. It goes no further than this. */
function described({ Name, Version, LastModifiedDate }: Answer = {}): Parameter {
  if (!Name || !Version || !LastModifiedDate) throw new TypeError('The answer names no parameter.');
  return { name: Name, version: Version, changedAt: LastModifiedDate.getTime() };
}

function opened(answer: Answer | undefined): OpenParameter {
  if (answer?.Value === undefined) throw new TypeError('The answer holds no value.');
  return { ...described(answer), value: Sealed.of(answer.Value) };
}

const METADATA: Reading<Parameter> = { WithDecryption: false, keep: described };
const VALUES: Reading<OpenParameter> = { WithDecryption: true, keep: opened };

function sourceProblem(name: string, { region, roleArn }: Reach, action: string, error: unknown): Problem {
  const subject = sourceId({ parameterStore: { region, roleArn } }, name);
  if (error instanceof RoleError) return sourceRoleProblem(subject, error);
  if (isDenied(error) || errorName(error) === 'InvalidKeyId') {
    const fix = `Allow the caller ${action}. For a SecureString, check that its key is enabled and allows the caller kms:Decrypt.`;
    return { code: 'SourceDenied', subject, cause: `AWS denied ${action}, or the use of a KMS key.`, fix };
  }
  const problem: Problem = { ...awsProblem(subject, action, error), code: 'SourceUnavailable' };
  const fix =
    "It is retried. If it persists, turn on Parameter Store's higher throughput, or sweep less often.";
  return errorName(error) === 'ThrottlingException' ? { ...problem, fix } : problem;
}

export function awsParameterStore(): ParameterStore {
  const clients = new Map<string, SSMClient>();
  function at({ region, roleArn }: Reach): SSMClient {
    const key = JSON.stringify([region, roleArn]);
    const client = clients.get(key) ?? new SSMClient({ ...clientConfigFor({ region, roleArn }), ...RETRIES });
    clients.set(key, client);
    return client;
  }

  const one =
    <T>({ WithDecryption, keep }: Reading<T>) =>
    async (name: string, selector: string | number | undefined, reach: Reach): Promise<Read<T>> => {
      try {
        const Name = selector === undefined ? name : `${name}:${selector}`;
        const answer = await at(reach).send(new GetParameterCommand({ Name, WithDecryption }), deadline());
        return found(keep(answer.Parameter));
      } catch (error) {
        if (NOT_FOUND.includes(errorName(error))) return ABSENT;
        return unknown(sourceProblem(name, reach, 'ssm:GetParameter', error));
      }
    };

  const page =
    <T extends Parameter>({ WithDecryption, keep }: Reading<T>) =>
    async (Path: string, NextToken: string | undefined, reach: Reach): Promise<Result<ParameterPage<T>>> => {
      try {
        const request = { Path, Recursive: true, MaxResults: 10, WithDecryption, NextToken };
        const answer = await at(reach).send(new GetParametersByPathCommand(request), deadline());
        if (!answer.Parameters) throw new TypeError('The answer holds no list.');
        return found({ parameters: answer.Parameters.map(keep), next: answer.NextToken });
      } catch (error) {
        return unknown(sourceProblem(`${Path}/`, reach, 'ssm:GetParametersByPath', error));
      }
    };

  return { describe: one(METADATA), open: one(VALUES), describePage: page(METADATA), openPage: page(VALUES) };
}
