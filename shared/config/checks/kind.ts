// The rules for copies that are ConfigMaps, or keys in someone else's object.
import { objectsIn } from '../../sources/kinds.js';
import type { Findings, Path } from '../finding.js';
import { copyKindOf, exposedKeys, isSecretSource, sourcesOf } from '../replication.js';
import type { Replication } from '../schema.js';

function* checkExposure(path: Path, replication: Replication): Findings {
  const sources = sourcesOf(replication);
  for (const [index, source] of sources.entries()) {
    const keys = exposedKeys(replication, source);
    if (!isSecretSource(source) || keys?.every((key) => !key.includes('*'))) continue;
    yield {
      path: [...path, ...(Array.isArray(replication.from) ? ['from', index] : ['secret']), 'keys'],
      cause:
        'More people can read a ConfigMap than a Secret, so it gets only the keys of a secret source that are named in full.',
      fix: 'List here, without *, the keys that are not secret. Or make the copy a Secret.',
    };
  }
  if (replication.secret?.copyAnnotations && sources.some((it) => objectsIn(it) && isSecretSource(it))) {
    yield {
      path: [...path, 'secret', 'copyAnnotations'],
      cause: "A Secret's annotations can hold its values, so they are never carried to a ConfigMap.",
      fix: 'Remove copyAnnotations, and write out what the copy needs under annotations.',
    };
  }
}

const OWNERS_FIELDS = ['type', 'labels', 'annotations', 'copyLabels', 'copyAnnotations'] as const;

function* checkMerge(path: Path, replication: Replication): Findings {
  const { to, secret } = replication;
  if (!to.some(({ merge }) => merge)) return;
  for (const [index, { merge, name }] of to.entries()) {
    if (!merge)
      yield {
        path: [...path, 'to', index],
        cause: 'One replication cannot have both whole copies and merged keys.',
        fix: 'Set merge on every target, or move this one to a replication of its own.',
      };
    else if (name === undefined)
      yield {
        path: [...path, 'to', index, 'name'],
        cause: 'merge needs the name of the object that gets the keys.',
        fix: 'Set name, such as argocd-secret.',
      };
  }
  for (const field of OWNERS_FIELDS.filter((it) => secret?.[it] !== undefined))
    yield {
      path: [...path, 'secret', field],
      cause: `With merge, only keys are ours. The object's type and metadata are its owner's.`,
      fix: `Remove ${field}, or make a whole copy.`,
    };
}

export function* checkCopyKind(path: Path, replication: Replication): Findings {
  yield* checkMerge(path, replication);
  const kinds = replication.to.map((target) => copyKindOf(replication, target));
  const other = kinds.findIndex((kind) => kind !== kinds[0]);
  if (other !== -1) {
    return yield {
      path: [...path, 'to', other],
      cause: 'One replication cannot have both Secrets and ConfigMaps as copies.',
      fix: 'Give every target the same kind, or move this one to a replication of its own.',
    };
  }
  if (!kinds[0]) return;
  yield* checkExposure(path, replication);
  if (replication.restart) {
    yield {
      path: [...path, 'restart'],
      cause: 'restart is not supported for copies that are ConfigMaps.',
      fix: 'Remove restart, or set kind: Secret on each target.',
    };
  }
  if (replication.secret?.type !== undefined) {
    yield {
      path: [...path, 'secret', 'type'],
      cause: 'A ConfigMap has no type.',
      fix: 'Remove type, or set kind: Secret on each target.',
    };
  }
}
