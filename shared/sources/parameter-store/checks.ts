import { exactlyOne } from '../../config/checks/rules.js';
import type { Findings, Path } from '../../config/finding.js';
import type { ParameterStoreSource } from './kind.js';
import { isReserved } from './names.js';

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
