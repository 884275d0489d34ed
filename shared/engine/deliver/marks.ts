// The marks that a copy gets with a write.
import { ANNOTATION, LABEL, targetOf } from '../../model/marks.js';
import type { Metadata } from '../../model/target.js';
import { isMergedKind } from '../../model/unit.js';
import { onRemovedOf, originMarkOf, originOn } from '../copies/marks.js';
import { sourceMarkOf } from '../placement.js';
import { restartMarksOf } from './restart-marks.js';
import type { Pass, Situation } from './types.js';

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
