// Makes the writes that `prune` decided on.
import type { Declarations } from '../../model/declarations.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import { groupsOf } from '../../model/groups.js';
import type { Job } from '../../model/job.js';
import { keyOf, without } from '../../model/kubernetes.js';
import { ANNOTATION, isMark } from '../../model/marks.js';
import type { Write } from '../../model/ports.js';
import { isUnanswered } from '../../model/problem.js';
import { shortDigest } from '../../state/digest.js';
import { readDeclarations } from '../../state/records.js';
import type { StoredCopy } from '../copies/inventory.js';
import { handedTo } from '../copies/marks.js';
import { inParallel, timeSlice } from '../parallel.js';
import { deliverJob, wantsCopy } from '../placement.js';
import type { Judged } from './holds.js';

export interface Removal {
  readonly judged: Judged;
  /** Undefined when it was not tried. */
  readonly write: Write | undefined;
}

function apply({ store, copy, decision }: Judged): Promise<Write> {
  if (decision.kind === 'delete') return store.remove(copy);
  if (decision.kind === 'handOver') return store.relabel(copy, handedTo(decision.to, copy));
  if (decision.kind === 'markKept') {
    const annotations = { ...copy.annotations, [ANNOTATION.onRemoved]: 'keep' };
    return store.relabel(copy, { labels: copy.labels, annotations });
  }
  return store.relabel(copy, {
    labels: without(copy.labels, isMark),
    annotations: without(copy.annotations, isMark),
  });
}

/** Our writes cause no event, so this wakes the new owners, and the former one, which may want the copy again. */
function deliveriesAfter(declarations: Declarations, removed: readonly StoredCopy[]): Job[] {
  const touched = removed.flatMap((found) => {
    const newOwners = declarations.unitsNaming(found.copy.name).filter(({ spec }) => wantsCopy(spec, found));
    return [declarations.unitOf(found.copy), ...newOwners].flatMap((unit) => (unit ? { unit, found } : []));
  });
  return groupsOf(touched, ({ unit }) => unit.id).map(([{ unit, found }, ...others]) => {
    const namespace = others.every((it) => it.found.namespace === found.namespace)
      ? found.namespace.name
      : undefined;
    return deliverJob(unit, found.cluster.name, { cause: 'recheck', namespace });
  });
}

/** Each attempt writes in another order, so that writes that hang do not starve the same copies every time. */
export async function removeCopies(
  ports: EnginePorts,
  copies: readonly Judged[],
  attempt: number,
): Promise<Removal[]> {
  const ordered = copies
    .map((judged) => ({ judged, rank: shortDigest(`${attempt} ${judged.copy.uid}`) }))
    .toSorted((a, b) => (a.rank < b.rank ? -1 : 1));
  const hasTime = timeSlice(ports.now);
  const removals: Removal[] = [];
  // Writes to one object would conflict, so the keys of several replications leave it in turn.
  await inParallel(
    groupsOf(ordered, ({ judged }) => keyOf(judged.copy)),
    async (group) => {
      for (const { judged } of group)
        removals.push({ judged, write: hasTime() ? await apply(judged) : undefined });
    },
  );
  const mayBeGone = removals
    .filter(
      ({ write }) => write?.kind === 'done' || (write?.kind === 'failed' && isUnanswered(write.problem)),
    )
    .map(({ judged }) => judged);
  const declarations = mayBeGone.length > 0 ? await readDeclarations(ports) : undefined;
  if (declarations) await ports.queue.send(deliveriesAfter(declarations, mayBeGone));
  return removals;
}
