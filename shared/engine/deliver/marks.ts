// The marks that a copy gets with a write.
import { ANNOTATION, hasRestartDue, LABEL, targetOf } from '../../model/marks.js';
import type { Revision } from '../../model/records.js';
import type { Metadata } from '../../model/target.js';
import { isMergedKind, type Unit, type UnitSpec } from '../../model/unit.js';
import { jsonDigest } from '../../state/digest.js';
import { sourceMarkOf } from '../placement.js';
import { latestVersions, recipeOf } from '../revisions.js';
import { restartMarksOf } from './restart-marks.js';
import { originMarkOf, type Pass, type Situation } from './types.js';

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

export const onRemovedOf = ({ onRemoved, adopt }: Pick<UnitSpec, 'onRemoved' | 'adopt'>): string =>
  onRemoved ?? (adopt ? 'keep' : 'delete');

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

export function marksOf(pass: Pass, situation: Situation): Metadata {
  const { ports, declarations, unit, cluster, revision, spec, origin } = pass;
  const { place, live, isSameData } = situation;
  const before = live?.annotations ?? {};
  // Data that stays keeps its marks, so that a new version with the same data writes nothing.
  const keepsOrigin = live && isSameData && (originOn(live).recipe ?? origin.recipe) === origin.recipe;
  // Behind a wave the copy is still written whole. `prune` marks it to be kept, and the two must not undo each other.
  const awaitsMerge = isMergedKind(unit.spec.targetKind) && !isMergedKind(spec.targetKind);
  const annotations = {
    ...spec.marks,
    [ANNOTATION.source]: sourceMarkOf(spec),
    [ANNOTATION.target]: targetOf(cluster.name, place),
    [ANNOTATION.revision]: (isSameData && before[ANNOTATION.revision]) || String(revision.sequence),
    [ANNOTATION.origin]: keepsOrigin ? before[ANNOTATION.origin] : originMarkOf(origin),
    [ANNOTATION.onRemoved]: awaitsMerge ? 'keep' : onRemovedOf(spec),
    [ANNOTATION.writer]: ports.writer,
    ...restartMarksOf(pass, situation),
  };
  return {
    labels: { [LABEL.installation]: declarations.installation, [LABEL.replication]: unit.replication },
    annotations: Object.fromEntries(
      Object.entries(annotations).filter((mark): mark is [string, string] => Boolean(mark[1])),
    ),
  };
}
