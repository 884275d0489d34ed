// What a declared replication reads, where its copies go, and what they are called.
import type { ClusterConfig } from '../model/cluster.js';
import type { ObjectKind, ObjectName } from '../model/kubernetes.js';
import { allowsName, selects } from '../model/selector.js';
import { type TargetKind, targetKindOf } from '../model/unit.js';
import type { SetTerms, Surroundings } from '../sources/kind.js';
import { kindOf, kindsIn, objectsIn } from '../sources/kinds.js';
import { objectKindOf } from '../sources/kubernetes/kind.js';
import type { Replication, Source, Target } from './schema.js';

export const sourcesOf = ({ from }: Replication): Source[] => (Array.isArray(from) ? from : [from]);

export const isSecretSource = (source: Source): boolean => !objectsIn(source)?.objectKind;

/** In a valid config, all the targets of a replication have one kind. */
export function copyKindOf(
  replication: Replication,
  target: Target | undefined = replication.to[0],
): ObjectKind {
  const [first, second] = sourcesOf(replication);
  return objectKindOf({ kind: target?.kind ?? (second ? undefined : objectsIn(first)?.objectKind) });
}

/** In a valid config, all the targets of a replication merge, or none does. */
export const isMerged = ({ to }: Replication): boolean => to[0]?.merge === true;

export const storeKindOf = (replication: Replication): TargetKind =>
  targetKindOf(copyKindOf(replication), isMerged(replication));

/** The `keys` that say what a ConfigMap may see of this source: its own in a list, else the replication's. */
export const exposedKeys = ({ from, secret }: Replication, source: Source): string[] | undefined =>
  Array.isArray(from) ? source.keys : secret?.keys;

function soleName(source: Source): string | undefined {
  const [first] = kindsIn(source);
  return first?.kind.nameOf(first.spec);
}

/** The source that chooses several secrets, each with copies of its own. A merge never holds one. */
export const setOf = ({ from }: Replication): Source | undefined =>
  Array.isArray(from) || soleName(from) !== undefined ? undefined : from;

export function setTermsOf({ from }: Replication): SetTerms | undefined {
  const [first] = Array.isArray(from) ? [] : kindsIn(from);
  return first?.kind.setIn(first.spec);
}

/** One secret with a name that nobody chose. It is a set whose members would all have one copy. */
export const isFoundByTags = (replication: Replication): boolean =>
  setTermsOf(replication)?.isByTags === true && replication.to.every(({ name }) => name !== undefined);

/** The name of a source that is not a set. */
export const nameOf = (source: Source): string => soleName(source) ?? '';

export function sourceId(source: Source, name: string = nameOf(source)): string {
  const { kind, spec } = kindOf(source);
  return kind.idPrefix(spec) + name;
}

/** The name in a source id, if the id lies where `source` looks. */
export function nameInId(source: Source, id: string): string | undefined {
  const prefix = sourceId(source, '');
  return id.startsWith(prefix) ? id.slice(prefix.length) : undefined;
}

/** The name in a source id, if by its name that secret could be the source, or in the set. */
export function readableName(surroundings: Surroundings, source: Source, id: string): string | undefined {
  const { kind, spec } = kindOf(source);
  const name = nameInId(source, id);
  return name !== undefined && kind.mayRead(spec, name, surroundings) ? name : undefined;
}

/** Lower case, with `-` for what Kubernetes forbids. A valid name is unchanged; none is shortened. */
export function toValidName(sourceName: string): string {
  return sourceName
    .toLowerCase()
    .replace(/[^a-z0-9.-]/g, '-')
    .split('.')
    .map((segment) => /[a-z0-9](.*[a-z0-9])?/.exec(segment)?.[0])
    .filter(Boolean)
    .join('.');
}

export const targetsIn = (replication: Replication, cluster: ClusterConfig): Target[] =>
  replication.to.filter((target) => selects(target.clusters, cluster));

/** The copy's name for a source of this name, and its only namespace if a pattern gives one. */
export function placeOf(
  replication: Replication,
  target: Target,
  sourceName: string,
): { name: string; namespace: string | undefined } {
  const [first] = kindsIn(sourcesOf(replication)[0]);
  const { name = sourceName, namespace } = first?.kind.placeOf(first.spec, sourceName) ?? {};
  return { name: (target.namePrefix ?? '') + (target.name ?? toValidName(name)), namespace };
}

/** The name of the target's copies, unless it depends on the members of a set. */
export function fixedName(replication: Replication, target: Target): string | undefined {
  if (target.name === undefined && setOf(replication)) return undefined;
  const [first = {}] = sourcesOf(replication);
  return placeOf(replication, target, nameOf(first)).name;
}

export function mayName(replication: Replication, target: Target, name: string): boolean {
  const fixed = fixedName(replication, target);
  return fixed === undefined ? name.startsWith(target.namePrefix ?? '') : name === fixed;
}

/** Whether the replication could have a copy here, judged by names alone, as an audit event allows. */
export function mayTarget(
  replication: Replication,
  cluster: ClusterConfig,
  { namespace, name }: Pick<ObjectName, 'namespace'> & Partial<ObjectName>,
): boolean {
  return targetsIn(replication, cluster).some(
    (target) =>
      allowsName(target.namespaces, namespace) && (name === undefined || mayName(replication, target, name)),
  );
}
