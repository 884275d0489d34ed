// What a run of `prune` records: its holds, the approvals that are left, and its problems.
import type { Declarations } from '../../model/declarations.js';
import { groupsOf } from '../../model/groups.js';
import type { UnitId } from '../../model/job.js';
import { parseQualifiedName } from '../../model/kubernetes.js';
import { targetOf } from '../../model/marks.js';
import { pending } from '../../model/notices.js';
import type { Problem } from '../../model/problem.js';
import type { HeldDeletes, PruneRecord } from '../../model/records.js';
import { BUDGET, objectKindIn } from '../../model/unit.js';
import type { Inventory } from '../copies/inventory.js';
import { targetsIn } from '../placement.js';
import { deletesHeld, type Judged } from './holds.js';
import type { Removal } from './removals.js';

export type Findings = Pick<
  PruneRecord,
  'problems' | 'held' | 'approvedUids' | 'approvedDrains' | 'unremoved'
>;

interface Run extends Pick<Inventory, 'unlisted' | 'mayMiss'> {
  readonly judged: readonly Judged[];
  readonly held: readonly HeldDeletes[];
  readonly removals: readonly Removal[];
}

const subjectOf = ({ cluster, copy }: Judged): string => targetOf(cluster.name, copy);

function removalProblem({ judged, write }: Removal): Problem | undefined {
  if (write?.kind === 'failed') return write.problem;
  const cause = `It has yet to be ${judged.decision.kind === 'markKept' ? 'marked' : 'removed'}.`;
  return !write || write.kind === 'stale' ? pending(subjectOf(judged), cause) : undefined;
}

function waitProblem(it: Judged): Problem | undefined {
  if (it.decision.kind !== 'wait' || !it.decision.cause) return undefined;
  const problem = pending(subjectOf(it), it.decision.cause);
  return { ...problem, fix: it.decision.fix ?? problem.fix };
}

/**
 * The copy's owner, if it restarts workloads and has left this cluster. Its restarts are not complete while the copy
 * stays, even if the copy has no problem of its own.
 */
function leavingOwner(declarations: Declarations, { cluster, copy }: Judged): UnitId[] {
  const unit = declarations.unitOf(copy);
  return unit?.spec.restart && !unit.paused && targetsIn(unit.spec, cluster).length === 0 ? [unit.id] : [];
}

export function findingsOf(
  declarations: Declarations,
  before: Findings,
  { judged, held: fresh, removals, unlisted, mayMiss }: Run,
): Findings {
  const byUid = new Map(judged.map((it) => [it.copy.uid, it]));
  // An earlier hold stays while it is not known whether its copies are wanted again.
  const undecided = before.held.filter(
    ({ budget, replication, copies }) =>
      !fresh.some((it) => it.budget === budget && it.replication === replication) &&
      copies.some(({ uid }) => byUid.get(uid)?.decision.kind === 'wait'),
  );
  const unlistedKinds = [...new Set(unlisted.map(({ scope }) => scope.kind))];
  function isUnlisted({ subject, uid }: HeldDeletes['copies'][number]): boolean {
    const [, namespace, qualified = ''] = subject.split('/');
    const { objectKind, name } = parseQualifiedName(qualified);
    return (
      !byUid.has(uid) &&
      unlistedKinds.some((kind) => objectKindIn(kind) === objectKind && mayMiss({ kind, namespace, name }))
    );
  }
  // It also stays while one of its copies may be where this run could not list.
  const unseen = before.held.filter((hold) => !undecided.includes(hold) && hold.copies.some(isUnlisted));
  const held = [...fresh, ...undecided, ...unseen];
  const about = (it: Judged | undefined, problem: Problem | undefined): Findings['problems'] => {
    // A withdrawn grant is the platform's concern, and not its tenant's.
    const isRevoked = it?.decision.kind === 'delete' && it.decision.budget === BUDGET.revoked;
    return it && problem ? [{ unit: isRevoked ? undefined : declarations.unitOf(it.copy)?.id, problem }] : [];
  };
  const ofHolds = held.flatMap((hold) => {
    const first = hold.copies.map(({ uid }) => byUid.get(uid)).find(Boolean);
    return about(first, first && deletesHeld(declarations, first.cluster.name, hold));
  });
  const gone = new Set(removals.flatMap((it) => (it.write?.kind === 'done' ? it.judged.copy.uid : [])));
  const unremoved = new Set([
    ...((unlisted.length > 0 && before.unremoved) || []),
    ...judged.flatMap((it) => (gone.has(it.copy.uid) ? [] : leavingOwner(declarations, it))),
  ]);
  return {
    held,
    unremoved: unremoved.size > 0 ? [...unremoved] : undefined,
    problems: [
      ...ofHolds,
      ...unlisted.map(({ problem }) => ({ problem })),
      ...removals.flatMap((it) => about(it.judged, removalProblem(it))),
      ...judged.flatMap((it) => about(it, waitProblem(it))),
    ],
    approvedDrains: before.approvedDrains,
    // An approval must not cover the same copy another day, after it was wanted again.
    approvedUids: before.approvedUids.filter((uid) => byUid.has(uid) && !gone.has(uid)),
  };
}

/** Keeps every hold's problem, and up to `limit` of each other code, so that one code cannot crowd out another. */
export const cappedProblems = ({ problems }: Findings, limit: number): Findings['problems'] =>
  groupsOf(problems, ({ problem }) => problem.code).flatMap((group) =>
    group[0].problem.code === 'DeletesHeld' ? group : group.slice(0, limit),
  );
