import type { Findings, Path } from '../../config/finding.js';
import type { TokenSpec } from './names.js';
import { MAX_SESSION_POLICY_CHARS, sessionPolicy } from './rights.js';

const LONGEST_REGISTRY = { partition: 'aws-us-gov', region: 'ap-southeast-10', account: '111111111111' };

export function* checkEcr(path: Path, source: TokenSpec): Findings {
  for (const [index, name] of source.repositories.entries()) {
    if (!/\.dkr[.-]ecr|^public\.ecr\.aws/.test(name)) continue;
    yield {
      path: [...path, 'repositories', index],
      cause: "This starts with a registry's host, which is no part of a repository's name.",
      fix: 'Leave the host out. region and roleArn choose the registry, which must be a private one.',
    };
  }
  if (sessionPolicy(source, LONGEST_REGISTRY).length <= MAX_SESSION_POLICY_CHARS) return;
  yield {
    path: [...path, 'repositories'],
    cause: `These do not fit in the ${MAX_SESSION_POLICY_CHARS} characters of the policy that confines the token.`,
    fix: 'Cover several with one glob, such as shop/*.',
  };
}
