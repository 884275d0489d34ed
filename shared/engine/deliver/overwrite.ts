// Whether a copy's data may be replaced, once the unit is known to be allowed to write it.
import { brokenPairProblem, lostKeysProblem, shapeOf } from '../../content/shape.js';
import { unitId } from '../../model/job.js';
import type { LiveSecret } from '../../model/kubernetes.js';
import { ANNOTATION, formerHolderOf, holderOf, targetOf } from '../../model/marks.js';
import { pending } from '../../model/notices.js';
import type { Problem } from '../../model/problem.js';
import type { Shape } from '../../model/records.js';
import type { Content } from '../../model/source.js';
import { isOwn } from '../copies/assignment.js';
import { originOn } from '../copies/marks.js';
import { hasVerified, slotOf } from '../copies/places.js';
import { hasSourcesOf, sourceMarkOf } from '../placement.js';
import { mayTakeOver, recipeOf } from '../revisions.js';
import type { Failure, Pass, Situation } from './types.js';

/** Whether the copy's keys were chosen as they are now. Without the mark that says so, its source stands in. */
function hasSameRecipe(pass: Pass, live: LiveSecret): boolean {
  const { declarations, unit, revision, origin, goneSiblings } = pass;
  // The copy came from a sibling whose source is gone. Nobody edited the declaration, so lost keys are still guarded.
  if (goneSiblings.has(unitId(unit.replication, live.annotations[ANNOTATION.source]))) return true;
  const { recipe } = originOn(live);
  // This runs for each copy of a rotation, so the usual case computes no digest.
  if (recipe === origin.recipe) return true;
  return [revision.spec, ...declarations.formerSpecsOf(revision.spec)].some((spec) =>
    recipe === undefined ? hasSourcesOf(live, spec) : recipe === recipeOf(spec),
  );
}

/** Someone may have edited the copy, so the keys that it was verified with count for more than those that it has. */
function lastGoodShape(pass: Pass, live: LiveSecret): Shape {
  const last = pass.item?.body;
  const wasVerified =
    last !== undefined &&
    isOwn(pass, live) &&
    hasVerified(last, slotOf(live)) &&
    Number(live.annotations[ANNOTATION.revision]) <= last.revision;
  return { ...shapeOf(live.data), ...(wasVerified && last.shape) };
}

/** The checks that `coordinate` could not make, since only the copy shows what it would lose. */
function guardProblem(pass: Pass, live: LiveSecret, { data }: Content): Problem | undefined {
  const { revision, unit, origin } = pass;
  const isAlike = hasSameRecipe(pass, live);
  // With the same recipe and the same versions, the difference is someone's edit.
  if (revision.guards.length === 0 || (isAlike && originOn(live).versions === origin.versions))
    return undefined;
  const source = sourceMarkOf(revision.spec);
  const shape = lastGoodShape(pass, live);
  const guardsKeys = isAlike && revision.guards.includes('keys');
  return (
    brokenPairProblem(source, shape, data) ??
    (guardsKeys ? lostKeysProblem(source, unit, shape, data) : undefined)
  );
}

/** A replication or a cluster that was renamed is judged by the copies that it had under its old name. */
function refusalBy(pass: Pass, copy: LiveSecret, content: Content): Failure | undefined {
  const { declarations, cluster } = pass;
  const { installation } = declarations;
  const holder = holderOf(copy, installation, cluster.name) ?? formerHolderOf(copy, installation, cluster);
  const isRenamed = holder !== undefined && hasSameRecipe(pass, copy);
  const problem = isOwn(pass, copy) || isRenamed ? guardProblem(pass, copy, content) : undefined;
  return problem && { state: 'failed', problem, isRefusal: true };
}

/**
 * Checks a first merge against the keys that a removed or renamed replication left in the object. A bad change may
 * overlap none of them, and would otherwise be written beside them unchecked.
 */
export const firstMergeFailure = (pass: Pass, own: LiveSecret, content: Content): Failure | undefined =>
  (own.mergedKeys?.length === 0 ? pass.store.neighbours(own) : [])
    .filter((copy) => !pass.declarations.unitOf(copy))
    .map((copy) => refusalBy(pass, copy, content))
    .find(Boolean);

/** Whether another unit wrote the data, which may then be newer than this revision. */
function hasInheritedData({ unit, spec }: Pass, { annotations }: LiveSecret): boolean {
  const mark = annotations[ANNOTATION.source] ?? '';
  // A relabelled cluster moves between the units of one replication, and they may have a source in common.
  const isFromSibling =
    unit.member !== undefined &&
    mark !== sourceMarkOf(spec) &&
    spec.sources.some(({ id }) => mark.split(',').includes(id));
  return isFromSibling || ANNOTATION.handedOver in annotations;
}

export function overwriteFailure(
  pass: Pass,
  live: LiveSecret,
  { content, isRepair }: Situation,
): Failure | undefined {
  const { declarations, unit, record, cluster } = pass;
  const hasOwnData = isOwn(pass, live) && !hasInheritedData(pass, live);
  const refusal = isRepair && hasOwnData ? undefined : refusalBy(pass, live, content);
  if (refusal || hasOwnData) return refusal;

  const subject = targetOf(cluster.name, live);
  const problem = brokenPairProblem(subject, shapeOf(live.data), content.data);
  if (problem) return { state: 'failed', problem };
  if (mayTakeOver(declarations, unit, record, cluster.name)) return undefined;
  return {
    state: 'failed',
    problem: pending(subject, 'It is taken over once the newest revision is confirmed and released here.'),
    job: { kind: 'coordinate', unit: unit.id, cause: 'confirm' },
  };
}
