import { isTenantName, TENANT_PREFIX } from '../tenant-names.js';
import { fixesNamespace } from '../../sources/secrets-manager/names.js';
import type { Findings, Path } from '../finding.js';
import { type Grant, GRANT_KINDS } from '../schema.js';
import { checkClusterSelector, checkSelector, type KnownClusters } from './selector.js';

export function* checkReservedName(path: Path, name: string): Findings {
  if (!isTenantName(name)) return;
  yield {
    path,
    cause: `Names that start with ${TENANT_PREFIX} are those of SecretReplications.`,
    fix: 'Choose another name.',
  };
}

function* checkPlaces(
  path: Path,
  { clusters, namespaces }: Pick<Grant, 'clusters' | 'namespaces'>,
  known: KnownClusters,
): Findings {
  yield* checkClusterSelector([...path, 'clusters'], clusters, known);
  yield* checkSelector([...path, 'namespaces'], namespaces);
}

function* checkReach(path: Path, grant: Grant): Findings {
  for (const field of ['region', 'roleArn'] as const) {
    if (grant[field] === undefined || GRANT_KINDS.some((kind) => grant[kind])) continue;
    yield {
      path: [...path, field],
      cause: `${field} says where a grant's secrets are, and this grant names none.`,
      fix: `Add ${GRANT_KINDS.join(' or ')}, or remove it.`,
    };
  }
  if (!grant.roleArn?.includes('{')) return;
  yield {
    path: [...path, 'roleArn'],
    cause: "A grant's role takes no variable.",
    fix: 'Write one grant for each role.',
  };
}

function* checkGlobs(path: Path, globs: readonly string[] = []): Findings {
  for (const [index, glob] of globs.entries()) {
    if (fixesNamespace(glob)) continue;
    yield {
      path: [...path, index],
      cause: "A name could match for more than one {namespace}, so one team might read another's secrets.",
      fix: 'Keep * to one side of {namespace}, with a / between, as in teams/{namespace}/*. Or write one grant for each namespace.',
    };
  }
}

export function* checkGrant(path: Path, grant: Grant, clusters: KnownClusters): Findings {
  yield* checkPlaces(path, grant, clusters);
  yield* checkReach(path, grant);
  for (const kind of GRANT_KINDS) yield* checkGlobs([...path, kind], grant[kind]);
  for (const [index, where] of (grant.to ?? []).entries())
    yield* checkPlaces([...path, 'to', index], where, clusters);
}
