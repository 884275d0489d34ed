import type { Findings, Path } from '../finding.js';
import type { KubernetesSource } from '../../sources/kubernetes/kind.js';
import type { Replication, Source } from '../schema.js';
import type { SecretsManagerSource } from '../../sources/secrets-manager/kind.js';
import type { EcrSource } from '../../sources/ecr/kind.js';
import { MAX_SESSION_POLICY_CHARS, sessionPolicy } from '../../sources/ecr/rights.js';
import { KIND_NAMES } from '../../sources/kinds.js';
import type { ParameterStoreSource } from '../../sources/parameter-store/kind.js';
import { isReserved } from '../../sources/parameter-store/names.js';
import { fixesNamespace } from '../../sources/secrets-manager/names.js';
import { exactlyOne, notEmpty } from './rules.js';
import { checkRename } from './secret.js';
import { checkClusterName, checkSelector, type KnownClusters } from './selector.js';

const choosesSet = ({ secretsManager, kubernetes }: Source): boolean =>
  (secretsManager?.pattern ?? secretsManager?.tags ?? kubernetes?.secrets) !== undefined;

function* checkPattern(path: Path, pattern: string): Findings {
  for (const part of ['{namespace}', '{name}', '*']) {
    if (pattern.split(part).length > 2) {
      yield {
        path,
        cause: `The pattern has ${part} more than once.`,
        fix: 'Use each of {namespace}, {name} and * at most once. {name} and * match slashes too.',
      };
    }
  }
  if (!fixesNamespace(pattern)) {
    yield {
      path,
      cause: 'A name could match with more than one {namespace}, so a secret might reach the wrong one.',
      fix: 'Keep {name} and * to one side of {namespace}, with a / between, as in prod/{namespace}/{name}. Or write one replication for each prefix or namespace.',
    };
  }
}

export function* checkSecretsManager(path: Path, source: SecretsManagerSource): Findings {
  const isSet = choosesSet({ secretsManager: source });
  if (isSet === (source.name !== undefined)) {
    yield {
      path,
      cause: isSet ? 'name is set together with pattern or tags.' : 'None of name, pattern and tags is set.',
      fix: 'Set name for one secret; or pattern, tags or both for a set.',
    };
  }
  yield* checkPattern([...path, 'pattern'], source.pattern ?? '');
  yield* notEmpty([...path, 'tags'], source.tags);
  if (source.versionId === undefined) return;
  const versionPath = [...path, 'versionId'];
  if (isSet) {
    yield {
      path: versionPath,
      cause: 'A version id belongs to one secret, and this source is a set.',
      fix: 'Use versionStage, or name one secret.',
    };
  } else if (source.versionStage !== undefined) {
    yield {
      path: versionPath,
      cause: 'Both versionId and versionStage are set.',
      fix: 'Remove one of them.',
    };
  }
}

function* checkKubernetes(path: Path, source: KubernetesSource, clusters: KnownClusters): Findings {
  yield* exactlyOne(path, source, 'name', 'secrets');
  yield* checkClusterName([...path, 'cluster'], source.cluster, clusters);
  if (source.secrets) yield* checkSelector([...path, 'secrets'], source.secrets);
}

export function* checkParameterStore(path: Path, source: ParameterStoreSource): Findings {
  yield* exactlyOne(path, source, 'name', 'path');
  if (isReserved(source.name ?? source.path ?? '')) {
    yield {
      path,
      cause: "Parameters under /aws are AWS's own, and are not supported.",
      fix: 'For a reference to Secrets Manager, name the secret under secretsManager.',
    };
  }
  if (source.path === undefined) {
    if (source.version !== undefined) yield* exactlyOne(path, source, 'version', 'label');
    return;
  }
  for (const field of ['version', 'label', 'asKey'] as const) {
    if (source[field] === undefined) continue;
    yield {
      path: [...path, field],
      cause: `${field} is for one parameter, and this source is a path.`,
      fix: 'Remove it, or use name in place of path.',
    };
  }
}

const LONGEST_REGISTRY = { partition: 'aws-us-gov', region: 'ap-southeast-10', account: '111111111111' };

export function* checkEcr(path: Path, source: EcrSource): Findings {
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

function* checkSource(path: Path, source: Source, clusters: KnownClusters): Findings {
  const [first, second] = KIND_NAMES.filter((name) => source[name] !== undefined);
  if (!first) yield { path, cause: `None of ${KIND_NAMES.join(', ')} is set.`, fix: 'Set one of them.' };
  else if (second) yield* exactlyOne(path, source, first, second);
  if (source.parameterStore) yield* checkParameterStore([...path, 'parameterStore'], source.parameterStore);
  if (source.secretsManager) yield* checkSecretsManager([...path, 'secretsManager'], source.secretsManager);
  if (source.ecr) yield* checkEcr([...path, 'ecr'], source.ecr);
  if (source.kubernetes) yield* checkKubernetes([...path, 'kubernetes'], source.kubernetes, clusters);
}

export function* checkFrom(path: Path, from: Replication['from'], clusters: KnownClusters): Findings {
  if (!Array.isArray(from)) return yield* checkSource(path, from, clusters);
  for (const [index, source] of from.entries()) {
    yield* checkSource([...path, index], source, clusters);
    yield* checkRename([...path, index], source);
    if (choosesSet(source)) {
      yield {
        path: [...path, index],
        cause: 'A list under from merges single secrets, and this source is a set.',
        fix: 'Name one secret here, or give the set a replication of its own, with no list under from.',
      };
    }
  }
}
