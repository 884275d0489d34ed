// Brings one place to the revision's content.
import { keyOf, kindNameOf, type LiveSecret, type ObjectName } from '../../model/kubernetes.js';
import {
  ANNOTATION,
  formerHolderOf,
  hasRestartDue,
  holderOf,
  isChangeMark,
  targetOf,
} from '../../model/marks.js';
import { pending } from '../../model/notices.js';
import type { Write } from '../../model/ports.js';
import { isUnanswered, type Problem } from '../../model/problem.js';
import type { Read } from '../../model/result.js';
import { sameData } from '../../model/sealed.js';
import type { Content } from '../../model/source.js';
import type { Step, WriteStep } from '../../model/target.js';
import { isOwn } from '../copies/assignment.js';
import { handedTo } from '../copies/marks.js';
import { collisionProblem, ownershipProblem } from '../copies/ownership.js';
import { hasVerified, slotOf } from '../copies/places.js';
import { restoreProblem } from '../copies/takeover.js';
import type { Wanted } from '../placement.js';
import { isComplete } from '../status/unit.js';
import { marksOf } from './marks.js';
import { firstMergeFailure, overwriteFailure } from './overwrite.js';
import { nextRepairAt, type RepairAttempt, repairsAt } from './repairs.js';
import { current, failed, type Fence, type Pass, type Situation, type Verdict } from './types.js';

const MAX_TRIES = 4;

/** A copy that was verified at this revision can differ only because someone changed it. */
function wasVerified(pass: Pass, slot: string, live: LiveSecret | undefined): boolean {
  const last = pass.item?.body;
  if (last?.revision !== pass.revision.sequence) return false;
  // A copy of ours that a complete pass did not list was put there since, as by a restore.
  if (last.places[slot] === undefined)
    return !!live && isOwn(pass, live) && ANNOTATION.source in live.annotations && isComplete(last);
  return hasVerified(last, slot);
}

const isInherited = ({ declarations, cluster }: Pass, live: LiveSecret): boolean =>
  formerHolderOf(live, declarations.installation, cluster) !== undefined;

function planStep(pass: Pass, situation: Situation): Step {
  const { declarations, cluster, revision, store } = pass;
  const { place, live, content } = situation;
  const marks = marksOf(pass, situation);
  const isForeign =
    live && holderOf(live, declarations.installation, cluster.name) === undefined && !isInherited(pass, live);
  const { adopt } = revision.spec;
  const step = store.plan(
    { ...place, content, marks, adopt: isForeign ? adopt : undefined, adoptKeys: adopt },
    live,
  );
  if (step.kind === 'replace' && !situation.isReplaced)
    return planStep(pass, { ...situation, isReplaced: true });
  const isMetadataWrite = situation.isSameData && !situation.isWritten && step.kind !== 'keep';
  return isMetadataWrite ? planStep(pass, { ...situation, isWritten: true }) : step;
}

/** An admission webhook can undo a change of data. The pods then have nothing new to read, so the mark goes again. */
async function unmarkIfUndone({ store }: Pass, step: WriteStep, write: Write): Promise<Write> {
  if (step.kind === 'create' || write.kind !== 'done' || !write.stored) return write;
  const { body, live } = step;
  const isUndone = sameData(write.stored, live.data) && !sameData(body.data, live.data);
  if (/* guard: undone-write */ !isUndone) return write;
  const annotations = Object.fromEntries([
    ...Object.entries(body.annotations).filter(([key]) => !isChangeMark(key)),
    ...Object.entries(live.annotations).filter(([key]) => isChangeMark(key)),
  ]);
  const unmarked = await store.relabel({ ...live, ...write.version }, { labels: body.labels, annotations });
  return unmarked.kind === 'done' ? unmarked : write;
}

/** Only our own copies may be deleted, so one from under a former name is marked before it is replaced. */
async function markAsOurs({ store, unit, cluster }: Pass, live: LiveSecret): Promise<Write> {
  const annotations = { ...live.annotations, [ANNOTATION.target]: targetOf(cluster.name, live) };
  const write = await store.relabel(live, handedTo(unit, { labels: live.labels, annotations }));
  return write.kind === 'done' ? { kind: 'stale' } : write;
}

/** Undefined when the copy changed after it was read. */
async function applyStep(pass: Pass, step: WriteStep, fence: Fence): Promise<Verdict | undefined> {
  if (/* guard: fence */ !(await fence())) return { state: 'untried' };
  const { store, revision, replacements } = pass;
  const echo = revision.spec.restart === true;
  // Even when only the type changes: if the create fails, the data may change before the next one.
  const beforeDelete = echo ? (): Promise<void> => replacements.begin(keyOf(step.body)) : undefined;
  const write =
    step.kind === 'replace' && isInherited(pass, step.live)
      ? await markAsOurs(pass, step.live)
      : await unmarkIfUndone(pass, step, await store.apply(step, { echo, beforeDelete }));
  switch (write.kind) {
    case 'done':
      return { ...current(write.version), write: step.kind, isRestartDue: hasRestartDue(step.body) };
    case 'failed':
      return { state: isUnanswered(write.problem) ? 'unanswered' : 'failed', problem: write.problem };
    case 'namespaceGone':
      return { state: 'namespaceGone' };
    case 'stale':
      return undefined;
  }
}

function repairOf(
  pass: Pass,
  place: ObjectName,
  live: LiveSecret | undefined,
  isDone: boolean,
): RepairAttempt {
  const earlier = pass.repairs[slotOf(place)];
  const editor = pass.edits.get(keyOf(place))?.by ?? (earlier?.isDue && earlier.editor);
  return {
    subject: targetOf(pass.cluster.name, place),
    by: editor ?? earlier?.by ?? live?.changedBy,
    editor,
    isDone,
  };
}

async function applyRepair(
  pass: Pass,
  { place, live }: Situation,
  step: WriteStep,
  fence: Fence,
): Promise<Verdict | undefined> {
  if (/* guard: repair-backoff */ pass.ports.now() < nextRepairAt(repairsAt(pass.repairs, slotOf(place)))) {
    const repair = repairOf(pass, place, live, false);
    const problem = pending(repair.subject, 'It was changed again, so its repair waits a while.');
    return {
      ...failed({ ...problem, fix: 'To repair it at once, run `secretcast refresh`.' }),
      repair,
      hasTimer: true,
    };
  }
  const verdict = await applyStep(pass, step, fence);
  return verdict && { ...verdict, repair: repairOf(pass, place, live, verdict.state === 'current') };
}

async function tryOnce(
  pass: Pass,
  { within, ...place }: Wanted,
  content: Content,
  occupant: LiveSecret | undefined,
  fence: Fence,
): Promise<Verdict | undefined> {
  const overlapping = occupant && pass.store.overlapping(occupant, content);
  const live = overlapping?.[0];
  const problem = overlapping
    ? overlapping.map((copy) => ownershipProblem(pass, within, copy)).find(Boolean)
    : collisionProblem(pass, within, place);
  if (problem) return failed(problem);
  const isSameData = live !== undefined && sameData(live.data, content.data);
  const isRepair = wasVerified(pass, slotOf(place), live);
  const situation = { place, live, content, isSameData, isRepair };
  const step = planStep(pass, situation);
  if (step.kind === 'refuse') {
    const restore =
      live && !isInherited(pass, live) && restoreProblem(pass.declarations, pass.cluster.name, live);
    return failed(restore ? { ...step.problem, fix: restore.fix } : step.problem);
  }
  if (step.kind === 'keep') return live && current(live);
  const failure =
    (occupant && firstMergeFailure(pass, occupant, content)) ??
    (live && !isSameData && overwriteFailure(pass, live, situation));
  return failure || (isRepair ? applyRepair(pass, situation, step, fence) : applyStep(pass, step, fence));
}

export async function converge(
  pass: Pass,
  wanted: Wanted,
  first: Read<LiveSecret>,
  firstFence: Fence,
): Promise<Verdict> {
  // A repair that could not even be tried is still a repair when it is made.
  const unfinished = (problem: Problem): Verdict => ({
    ...failed(problem),
    repair: wasVerified(pass, slotOf(wanted), undefined)
      ? repairOf(pass, wanted, undefined, false)
      : undefined,
  });
  const common = await pass.content();
  const content =
    (common.kind === 'found' && common.value.byTarget?.render(pass.cluster.name, wanted.namespace)) || common;
  if (content.kind === 'unknown') return unfinished(content.problem);
  for (let tries = 0; tries < MAX_TRIES; tries += 1) {
    const read = tries === 0 ? first : await pass.store.get(wanted);
    if (read.kind === 'unknown') return unfinished(read.problem);
    const live = read.kind === 'found' ? read.value : undefined;
    const verdict = await tryOnce(
      pass,
      wanted,
      content.value,
      live,
      tries === 0 ? firstFence : pass.newFence(),
    );
    if (verdict) return verdict;
  }
  return unfinished({
    code: 'Contended',
    subject: targetOf(pass.cluster.name, wanted),
    cause: `It changed under each of ${MAX_TRIES} attempts to write it.`,
    fix: `Find what else writes this ${kindNameOf(wanted)} in the audit log, and stop it.`,
  });
}
