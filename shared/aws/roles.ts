// Assumes the roles through which other accounts are reached, and keeps their credentials fresh.
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import type { Reach } from '../model/place.js';
import type { Problem } from '../model/problem.js';
import { awsProblem, CLIENT_CONFIG, deadline, errorName, isDenied } from './calls.js';
import type { SigningCredentials } from './eks-token.js';

/** An EKS token lives 15 minutes, but dies with the credentials that signed it. */
const RENEW_BEFORE_MS = 15 * 60_000;

/** Tells a failure to assume the role from a failure of the call that needed it. */
export class RoleError extends Error {
  readonly roleArn: string;

  constructor(roleArn: string, cause: unknown) {
    super(`The role ${roleArn} could not be assumed.`, { cause });
    this.roleArn = roleArn;
  }
}

export const roleDenial = ({ roleArn }: RoleError): { cause: string; fix: string } => ({
  cause: `AWS denied sts:AssumeRole on ${roleArn}.`,
  fix: "Deploy the spoke there. For a role of your own, check that it exists and that its trust policy names the worker's role (for `plan` and `sync`, yours).",
});

export const sourceRoleProblem = (subject: string, error: RoleError): Problem =>
  isDenied(error.cause)
    ? { code: 'SourceDenied', subject, ...roleDenial(error) }
    : { ...awsProblem(subject, 'sts:AssumeRole', error.cause), code: 'SourceUnavailable' };

async function assumeIn(
  region: string | undefined,
  RoleArn: string,
  Policy?: string,
): Promise<SigningCredentials> {
  const client = new STSClient(clientConfigFor({ region }));
  try {
    const command = new AssumeRoleCommand({ RoleArn, Policy, RoleSessionName: 'secretcast' });
    const { Credentials: role } = await client.send(command, deadline());
    return {
      accessKeyId: role?.AccessKeyId ?? '',
      secretAccessKey: role?.SecretAccessKey ?? '',
      sessionToken: role?.SessionToken,
      expiration: role?.Expiration,
    };
  } catch (error) {
    throw new RoleError(RoleArn, error);
  } finally {
    client.destroy();
  }
}

/**
 * The caller's own region comes first, since a VPC endpoint serves no other. But the role's account may have
 * turned STS off there, and is then asked in the region that it uses. Either answer is valid everywhere.
 */
export const assume = (
  roleArn: string,
  region: string | undefined,
  policy?: string,
): Promise<SigningCredentials> =>
  assumeIn(undefined, roleArn, policy).catch((error: RoleError) => {
    if (region === undefined || errorName(error.cause) !== 'RegionDisabledException') throw error;
    return assumeIn(region, roleArn, policy);
  });

const sessions = new Map<string, { readonly credentials: Promise<SigningCredentials>; renewAt: number }>();

/** Callers share one request. A failure is not kept, so a spoke that is deployed later is found at once. */
function credentialsOf(roleArn: string, region: string | undefined): Promise<SigningCredentials> {
  const known = sessions.get(roleArn);
  if (known && Date.now() < known.renewAt) return known.credentials;
  const session = { credentials: assume(roleArn, region), renewAt: Infinity };
  sessions.set(roleArn, session);
  session.credentials.then(
    ({ expiration }) => (session.renewAt = (expiration?.getTime() ?? 0) - RENEW_BEFORE_MS),
    () => sessions.delete(roleArn),
  );
  return session.credentials;
}

type ClientConfig = typeof CLIENT_CONFIG & {
  readonly region?: string;
  readonly credentials?: () => Promise<SigningCredentials>;
};

/** For any SDK client. Its calls throw `RoleError` when the role cannot be assumed. */
export const clientConfigFor = ({ region, roleArn }: Reach): ClientConfig => ({
  ...CLIENT_CONFIG,
  ...(region !== undefined && { region }),
  ...(roleArn !== undefined && { credentials: () => credentialsOf(roleArn, region) }),
});
