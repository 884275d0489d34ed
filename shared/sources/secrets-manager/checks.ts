import { notEmpty } from '../../config/checks/rules.js';
import type { Findings, Path } from '../../config/finding.js';
import type { SecretsManagerSource } from './kind.js';
import { fixesNamespace } from './names.js';

export const isSet = ({ pattern, tags }: SecretsManagerSource): boolean => (pattern ?? tags) !== undefined;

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
  if (isSet(source) === (source.name !== undefined)) {
    yield {
      path,
      cause: isSet(source)
        ? 'name is set together with pattern or tags.'
        : 'None of name, pattern and tags is set.',
      fix: 'Set name for one secret; or pattern, tags or both for a set.',
    };
  }
  yield* checkPattern([...path, 'pattern'], source.pattern ?? '');
  yield* notEmpty([...path, 'tags'], source.tags);
  if (source.versionId === undefined) return;
  const versionPath = [...path, 'versionId'];
  if (isSet(source)) {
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
