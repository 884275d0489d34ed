// The rules for `from`. Each kind of source has its own, in its folder.
import type { Home } from '../../sources/kind.js';
import { KIND_NAMES, kindsIn } from '../../sources/kinds.js';
import type { Findings, Path } from '../finding.js';
import type { Replication, Source } from '../schema.js';
import { exactlyOne } from './rules.js';
import { checkRename } from './secret.js';
import type { KnownClusters } from './selector.js';

function* checkSource(path: Path, source: Source, clusters: KnownClusters): Findings {
  const kinds = kindsIn(source);
  const [first, second] = kinds;
  if (!first) yield { path, cause: `None of ${KIND_NAMES.join(', ')} is set.`, fix: 'Set one of them.' };
  else if (second) yield* exactlyOne(path, source, first.name, second.name);
  for (const { name, kind, spec } of kinds) yield* kind.check([...path, name], spec, clusters);
}

export function* checkFrom(path: Path, from: Replication['from'], clusters: KnownClusters): Findings {
  if (!Array.isArray(from)) return yield* checkSource(path, from, clusters);
  for (const [index, source] of from.entries()) {
    yield* checkSource([...path, index], source, clusters);
    yield* checkRename([...path, index], source);
    if (kindsIn(source).some(({ kind, spec }) => kind.setIn(spec))) {
      yield {
        path: [...path, index],
        cause: 'A list under from merges single secrets, and this source is a set.',
        fix: 'Name one secret here, or give the set a replication of its own, with no list under from.',
      };
    }
  }
}

export function* checkSourcePlaces(path: Path, from: Replication['from'], home: Home): Findings {
  for (const [index, source] of [from].flat().entries()) {
    const sourcePath = Array.isArray(from) ? [...path, index] : path;
    for (const { name, kind, spec } of kindsIn(source))
      yield* kind.checkPlace([...sourcePath, name], spec, home);
  }
}
