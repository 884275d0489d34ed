// The rules for one replication that its schema cannot express.
import { selects } from '../../model/selector.js';
import { kindsIn } from '../../sources/kinds.js';
import { isFoundByTags, setTermsOf, sourcesOf } from '../replication.js';
import type { Findings, Path } from '../finding.js';
import type { Replication, Target } from '../schema.js';
import { checkCopyKind } from './kind.js';
import { durationWithin } from './rules.js';
import { checkSecret } from './secret.js';
import { checkClusterSelector, checkSelector, type KnownClusters } from './selector.js';
import { checkFrom } from './source.js';

const MAX_WAIT = '7d';

function* checkCopyName(path: Path, replication: Replication, { name, namePrefix }: Target): Findings {
  const sources = sourcesOf(replication);
  const set = setTermsOf(replication);
  if (name === undefined) {
    const lone = set ? undefined : kindsIn(sources[0])[0]?.kind.unnamedAs;
    if (sources.length > 1 || lone) {
      yield {
        path: [...path, 'name'],
        cause: `The copy of ${sources.length > 1 ? 'a merge' : lone} needs a name.`,
        fix: `Set name${namePrefix ? ', in place of namePrefix,' : ''} to the name of the Secret that pods use.`,
      };
    }
  } else if (namePrefix !== undefined) {
    yield { path, cause: 'Both name and namePrefix are set.', fix: 'Remove one of them.' };
  } else if (set && !set.isOnePerNamespace && !isFoundByTags(replication)) {
    yield {
      path: [...path, 'name'],
      cause: 'The source is a set, and its copies cannot all have one name.',
      fix: 'Remove name, or use namePrefix. A pattern with {namespace} and no {name} may have a name, and so may one secret that is found by its tags.',
    };
  }
}

function* checkRollout(path: Path, replication: Replication, clusters: KnownClusters): Findings {
  const { rollout, to } = replication;
  if (!rollout) return;
  const kinds = sourcesOf(replication).flatMap((source) => kindsIn(source));
  for (const cause of new Set(kinds.flatMap(({ kind }) => kind.whyNoRollout ?? [])))
    yield { path, cause, fix: 'Remove rollout.' };
  yield* durationWithin([...path, 'timeout'], rollout.timeout, '1s', MAX_WAIT);
  const targeted = clusters?.filter((cluster) => to.some((target) => selects(target.clusters, cluster)));
  for (const [index, wave] of rollout.waves.entries()) {
    const wavePath = [...path, 'waves', index];
    const findings = [...checkClusterSelector([...wavePath, 'clusters'], wave.clusters, clusters)];
    yield* findings;
    yield* durationWithin([...wavePath, 'soak'], wave.soak, '0s', MAX_WAIT);
    if (findings.length === 0 && targeted?.every((cluster) => !selects(wave.clusters, cluster))) {
      yield {
        path: [...wavePath, 'clusters'],
        cause:
          'This wave matches none of the clusters that the replication copies to, so it would guard nothing.',
        fix: 'Correct the selector, add its clusters under to, or remove the wave.',
      };
    }
  }
}

/** All that does not depend on the source. */
export function* checkDelivery(path: Path, replication: Replication, clusters: KnownClusters): Findings {
  for (const [index, target] of replication.to.entries()) {
    yield* checkClusterSelector([...path, 'to', index, 'clusters'], target.clusters, clusters);
    yield* checkSelector([...path, 'to', index, 'namespaces'], target.namespaces);
  }
  yield* checkSecret([...path, 'secret'], replication.secret ?? {});
  yield* checkCopyKind(path, replication);
  yield* checkRollout([...path, 'rollout'], replication, clusters);
}

/** For a replication that fits `replicationSchema`. Paths start with `path`. */
export function* checkReplication(path: Path, replication: Replication, clusters: KnownClusters): Findings {
  const sourceFindings = [...checkFrom([...path, 'from'], replication.from, clusters)];
  yield* sourceFindings;
  // Which rule holds for the name depends on the kind of source.
  for (const [index, target] of sourceFindings.length === 0 ? replication.to.entries() : [])
    yield* checkCopyName([...path, 'to', index], replication, target);
  yield* checkDelivery(path, replication, clusters);
}
