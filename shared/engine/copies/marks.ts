// The marks that say where a copy's data came from, and what becomes of the copy.
import type { FoundCopy } from '../../model/declarations.js';
import { ANNOTATION, hasRestartDue, LABEL } from '../../model/marks.js';
import type { Revision } from '../../model/records.js';
import type { Metadata } from '../../model/target.js';
import { isMergedKind, type Unit, type UnitSpec } from '../../model/unit.js';
import { jsonDigest } from '../../state/digest.js';
import { sourceMarkOf, wantsCopy } from '../placement.js';
import { latestVersions, recipeOf } from '../revisions.js';

/** With no record to say so, this mark tells a change of the source from one of the declaration, or a hand edit. */
export interface Origin {
  readonly recipe: string;
  readonly versions: string;
}

export const originOf = (revision: Revision): Origin => ({
  recipe: recipeOf(revision.spec),
  versions: jsonDigest(latestVersions(revision)),
});

export function originOn({ annotations }: Metadata): Partial<Origin> {
  const [recipe, versions] = annotations[ANNOTATION.origin]?.split('.') ?? [];
  return { recipe, versions };
}

export const originMarkOf = ({ recipe, versions }: Origin): string => `${recipe}.${versions}`;

export const onRemovedOf = ({ onRemoved, adopt }: Pick<UnitSpec, 'onRemoved' | 'adopt'>): string =>
  onRemoved ?? (adopt ? 'keep' : 'delete');

/** A whole copy that its unit now merges into is someone else's object. Its mark must say so, as no value may come to convert it. */
export const needsKeepMark = ({ spec }: Unit, found: FoundCopy): boolean =>
  isMergedKind(spec.targetKind) &&
  !found.copy.mergedKeys &&
  found.copy.annotations[ANNOTATION.onRemoved] !== 'keep' &&
  wantsCopy(spec, found);

/** The copy's metadata once it belongs to this unit, which has yet to write its data. */
export const handedTo = ({ replication, spec, policy }: Unit, copy: Metadata): Metadata => ({
  labels: { ...copy.labels, [LABEL.replication]: replication },
  annotations: {
    ...copy.annotations,
    ...spec.marks,
    // Keep `on-removed: keep` until the new owner first writes the copy, since it may never do so.
    ...(copy.annotations[ANNOTATION.onRemoved] !== 'keep' && { [ANNOTATION.onRemoved]: onRemovedOf(spec) }),
    ...(hasRestartDue(copy) && { [ANNOTATION.handedOver]: 'true' }),
    ...(policy.sourceMayGo && { [ANNOTATION.source]: sourceMarkOf(spec) }),
  },
});
