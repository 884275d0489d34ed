// Whether one source gives what another does, and how to name it.
import { nameOf, sourceId } from '../../shared/config/replication.js';
import type { Source } from '../../shared/config/schema.js';
import type { AwsPlace } from '../../shared/model/place.js';
import { hasAll } from '../../shared/model/selector.js';
import { kindOf, type KindName, type Specs } from '../../shared/sources/kinds.js';
import { sourceName } from '../../shared/sources/parameter-store/kind.js';
import { followedStage } from '../../shared/sources/secrets-manager/kind.js';
import { jsonDigest } from '../../shared/state/digest.js';
import { isGlobWithin, namesBeyond, selectorText } from './selectors.js';

interface Comparison<Spec> {
  /** The spec with its defaults, less its choice of members. A field that is not known here makes another source. */
  origin(spec: Spec, home: AwsPlace | undefined): object;
  /** For two specs of one origin: whether each member of `mine` is one of `other`, with the same copies. */
  isWithin(mine: Spec, other: Spec): boolean;
  /** What stands for the name of a set. */
  members?(spec: Spec): string | undefined;
  /** What its id does not say. */
  details(spec: Spec): (string | 0 | false | undefined)[];
}

/** These are not in the kinds' folders, since only the command compares selectors. */
const COMPARISONS: { [Name in KindName]: Comparison<Specs[Name]> } = {
  secretsManager: {
    origin: (spec, home) => ({
      ...spec,
      pattern: undefined,
      tags: undefined,
      region: spec.region ?? home?.region,
      versionStage: followedStage(spec),
    }),
    isWithin: ({ pattern = '*', tags = {} }, { pattern: other = '*', tags: otherTags = {} }) =>
      hasAll(tags, otherTags) &&
      // A placeholder decides where a member goes, so another pattern may send the same member elsewhere.
      ((pattern + other).includes('{') ? pattern === other : isGlobWithin(pattern, [other])),
    members: ({ pattern }) => pattern,
    details: ({ name, tags = {}, versionStage, versionId, asKey, roleArn }) => [
      name?.startsWith('arn:') && name,
      ...Object.entries(tags).map(([key, value]) => `tag ${key}=${value}`),
      versionStage && `stage ${versionStage}`,
      versionId && `version ${versionId}`,
      asKey && `whole, as ${asKey}`,
      roleArn && `through ${roleArn}`,
    ],
  },
  kubernetes: {
    origin: (spec) => ({ ...spec, secrets: undefined, kind: spec.kind ?? 'Secret' }),
    isWithin: ({ secrets }, { secrets: other }) =>
      !secrets || !other || namesBeyond(secrets, [other]).length === 0,
    members: ({ secrets }) => secrets && selectorText(secrets),
    details: () => [],
  },
  parameterStore: {
    origin: (spec, home) => ({
      ...spec,
      path: spec.path && sourceName(spec),
      region: spec.region ?? home?.region,
    }),
    isWithin: () => true,
    details: ({ label, version, asKey, roleArn }) => [
      label && `label ${label}`,
      version && `version ${version}`,
      asKey && `whole, as ${asKey}`,
      roleArn && `through ${roleArn}`,
    ],
  },
  ecr: {
    origin: (spec, home) => ({ ...spec, repositories: undefined, region: spec.region ?? home?.region }),
    isWithin: (mine, other) => mine.repositories.every((glob) => isGlobWithin(glob, other.repositories)),
    details: ({ roleArn }) => [roleArn && `through ${roleArn}`],
  },
};

const comparisonOf = (name: KindName): Comparison<unknown> => COMPARISONS[name];

/** All of a source but its choice of keys and members. */
export function originOf(source: Source, home: AwsPlace | undefined): string {
  const { name, spec } = kindOf(source);
  return jsonDigest({
    ...source,
    keys: undefined,
    rename: undefined,
    [name]: comparisonOf(name).origin(spec, home),
  });
}

/** For two sources of one origin, and so of one kind. */
export function hasNoOtherMembers(mine: Source, other: Source): boolean {
  const { name, spec } = kindOf(mine);
  return comparisonOf(name).isWithin(spec, other[name]);
}

export function sourceText(source: Source): string {
  const { name, spec } = kindOf(source);
  const comparison = comparisonOf(name);
  const details = comparison.details(spec).filter(Boolean);
  const id = sourceId(source, nameOf(source) || (comparison.members?.(spec) ?? '*'));
  return details.length > 0 ? `${id} (${details.join('; ')})` : id;
}
