// Spreads a role's grants over as many policies as IAM's size limits call for. It loads no CDK.
import { type GrantScope, grantsFor, type Statement } from './grants.js';
import type { Needs } from './needs.js';

export const MANAGED_POLICY_CHARS = 6144;
/** A role's inline policies may hold 10,240 characters together; the rest is for its fixed grants. */
const INLINE_POLICY_CHARS = 7400;
const EMPTY_POLICY_CHARS = JSON.stringify({ Version: '2012-10-17', Statement: [] }).length;
export const DEFAULT_MANAGED_POLICY_QUOTA = 10;
/** What a stack's own place is taken to be while it is not known. */
export const LONGEST_PLACE = {
  partition: 'aws-us-gov',
  region: 'ap-southeast-10',
  account: '111111111111',
} as const;

/** The first policy is the inline one. Keeps the order, so that a new source moves few others. */
function pack({ deployedLength }: GrantScope, statements: readonly Statement[]): Statement[][] {
  let policy: Statement[] = [];
  let room = INLINE_POLICY_CHARS - EMPTY_POLICY_CHARS;
  const policies = [policy];
  for (const statement of statements) {
    const frameChars = deployedLength(JSON.stringify({ ...statement, Resource: [] })) + 1;
    let resources: string[] = [];
    for (const resource of statement.Resource) {
      const chars = deployedLength(JSON.stringify(resource)) + 1;
      if (chars + (resources.length === 0 ? frameChars : 0) > room) {
        policy = [];
        policies.push(policy);
        resources = [];
        room = MANAGED_POLICY_CHARS - EMPTY_POLICY_CHARS;
      }
      if (resources.length === 0) {
        policy.push({ ...statement, Resource: resources });
        room -= frameChars;
      }
      resources.push(resource);
      room -= chars;
    }
  }
  return policies;
}

/** The exact grants if they fit the quota of managed policies. Otherwise the compact ones, which may not fit either. */
export function packedGrants(scope: GrantScope, needs: Needs, quota: number): Statement[][] {
  const exact = pack(scope, grantsFor(scope, needs, true));
  return exact.length - 1 <= quota ? exact : pack(scope, grantsFor(scope, needs, false));
}
