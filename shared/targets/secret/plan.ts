// What to do about one wanted Secret, given what is in its place.
import {
  kindNameOf,
  type LiveSecret,
  ofKind,
  type SecretBody,
  type StringMap,
  without,
} from '../../model/kubernetes.js';
import { ANNOTATION, isMark, targetOf } from '../../model/marks.js';
import type { Problem } from '../../model/problem.js';
import { sameData } from '../../model/sealed.js';
import { hasAll } from '../../model/selector.js';
import type { Content } from '../../model/source.js';
import type { Step, WantedCopy } from '../../model/target.js';
import { foreignClaim, isReplicatorKey, isReplicatorOwner, type Site } from './adoption.js';

const sameMap = (a: StringMap, b: StringMap): boolean =>
  Object.keys(a).length === Object.keys(b).length && hasAll(a, b);

const keyList = (map: StringMap): string => Object.keys(map).toSorted().join(',');

/** They say which metadata is ours, so that it can go when it is no longer wanted. */
const keyMarks = ({ labels, annotations }: Content): [string, string][] => [
  [ANNOTATION.labelKeys, keyList(labels)],
  [ANNOTATION.annotationKeys, keyList(annotations)],
];

export const holdsContent = (live: LiveSecret, content: Content): boolean =>
  live.type === content.type &&
  sameData(live.data, content.data) &&
  hasAll(live.labels, content.labels) &&
  hasAll(live.annotations, content.annotations) &&
  keyMarks(content).every(([mark, keys]) => (live.annotations[mark] ?? '') === keys);

/** The data is exactly what is wanted. Of the metadata, only what we set before may go. */
function bodyOf(
  { objectKind, namespace, name, content, marks, adopt }: WantedCopy,
  live: LiveSecret | undefined,
): SecretBody {
  const others = (map: StringMap = {}, keysMark: string): StringMap => {
    const ours = live?.annotations[keysMark]?.split(',') ?? [];
    return without(
      map,
      (key) => isMark(key) || ours.includes(key) || (Boolean(adopt) && isReplicatorKey(key)),
    );
  };
  return {
    ...ofKind(objectKind),
    namespace,
    name,
    generateName: live?.generateName,
    type: content.type,
    data: content.data,
    immutable: live?.immutable ?? false,
    // To move a key between `data` and `binaryData` is a change, which an immutable ConfigMap refuses.
    ...(live?.immutable && live.binaryKeys && { binaryKeys: live.binaryKeys }),
    labels: { ...others(live?.labels, ANNOTATION.labelKeys), ...content.labels, ...marks.labels },
    annotations: {
      ...others(live?.annotations, ANNOTATION.annotationKeys),
      ...content.annotations,
      ...marks.annotations,
      ...Object.fromEntries(keyMarks(content).filter(([, keys]) => keys !== '')),
    },
    ownerReferences: live?.ownerReferences.filter((owner) => !(adopt && isReplicatorOwner(owner))) ?? [],
    finalizers: live?.finalizers ?? [],
  };
}

const needsReplacing = (live: LiveSecret, content: Content): boolean =>
  live.type !== content.type || (live.immutable && !sameData(live.data, content.data));

function adoptionProblem(site: Site, { content, adopt }: WantedCopy, live: LiveSecret): Problem | undefined {
  const refused = (cause: string, fix: string): Problem => ({
    code: 'AdoptRefused',
    subject: targetOf(site.cluster, live),
    cause,
    fix,
  });
  const claim = foreignClaim(site, live);
  if (/* guard: foreign-claim */ claim)
    return refused(claim, `Give the copy another name, or have its owner release that ${kindNameOf(live)}.`);
  if (needsReplacing(live, content)) {
    return refused(
      live.type === content.type
        ? 'It is immutable and its data differs.'
        : `Its type is not ${content.type}.`,
      'Make the replication match it (see `secret.type`), or delete it so that a copy can be created.',
    );
  }
  if (adopt === 'overwrite' || sameData(live.data, content.data)) return undefined;
  return refused(
    'Its data differs from the source.',
    'Find out which is right. To replace its data, set `adopt: overwrite`.',
  );
}

const replaceBlocked = (subject: string): Problem => ({
  code: 'ReplaceBlocked',
  subject,
  cause:
    'The copy is stale. It is immutable or its type must change, and a finalizer would hold up its replacement.',
  fix: 'Remove the finalizer from the copy.',
});

export function planSecret(site: Site, wanted: WantedCopy, live: LiveSecret | undefined): Step {
  const body = bodyOf(wanted, live);
  if (!live) return { kind: 'create', body };
  if (wanted.adopt) {
    const problem = adoptionProblem(site, wanted, live);
    return problem ? { kind: 'refuse', problem } : { kind: 'adopt', body, live };
  }
  if (needsReplacing(live, wanted.content)) {
    if (live.finalizers.length > 0)
      return { kind: 'refuse', problem: replaceBlocked(targetOf(site.cluster, live)) };
    return { kind: 'replace', body: { ...body, immutable: false, binaryKeys: undefined }, live };
  }
  const isSame =
    sameData(live.data, body.data) &&
    sameMap(live.labels, body.labels) &&
    sameMap(live.annotations, body.annotations);
  return isSame ? { kind: 'keep' } : { kind: 'update', body, live };
}
