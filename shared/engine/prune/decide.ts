// Decides what becomes of a copy that its unit may no longer want. A copy goes only on evidence.
import type { Declarations, FoundCopy } from '../../model/declarations.js';
import type { Job, UnitId } from '../../model/job.js';
import { ANNOTATION, hasRestartDue, targetOf } from '../../model/marks.js';
import { isTransient, type Problem } from '../../model/problem.js';
import type { HoldReason, Revision, UnitRecord } from '../../model/records.js';
import { BUDGET, isMergedKind, type Unit } from '../../model/unit.js';
import { needsKeepMark } from '../copies/marks.js';
import { awaitedOwner, isVacated } from '../copies/ownership.js';
import { deliverJob, hasSourcesOf, targetsIn, wantsCopy } from '../placement.js';
import { isClosed, isWithdrawn, mayTakeOver, releasedTo } from '../revisions.js';

export type Decision =
  | { readonly kind: 'keep' }
  /** The copy is left alone for now, and any hold on it stays. With a `cause`, `prune` tries again. */
  | { readonly kind: 'wait'; readonly cause?: string; readonly fix?: string; readonly jobs?: readonly Job[] }
  | { readonly kind: 'release' }
  | { readonly kind: 'markKept' }
  | { readonly kind: 'handOver'; readonly to: Unit }
  | { readonly kind: 'delete'; readonly budget: string; readonly holdReason?: HoldReason };

/** What one unit says of a copy. */
type Claim =
  | 'none'
  | 'wants'
  /** Its source is gone, so it keeps a copy that it has, but would not create one. */
  | 'keeps'
  /** Its source is gone, and the copy is to be deleted with it. */
  | 'deletes'
  /** It is paused, or its wave has not reached this cluster. */
  | 'later'
  /** Its record cannot say yet. */
  | 'undecided';

/** Whether the declaration alone cannot say if the unit wants the copy. */
function needsRecord(unit: Unit, found: FoundCopy): boolean {
  const { spec, policy } = unit;
  if (wantsCopy(spec, found)) return policy.sourceMayGo || spec.onSourceDeleted === 'delete';
  return spec.waves.length > 0 && targetsIn(spec, found.cluster).length > 0;
}

/** A unit that merges cannot own a whole copy: the keys that it does not want would stay for ever. */
const newOwnersOf = (declarations: Declarations, found: FoundCopy): Unit[] =>
  declarations
    .unitsNaming(found.copy.name)
    .filter((unit) => unit !== declarations.unitOf(found.copy) && wantsCopy(unit.spec, found))
    .filter(({ spec }) => found.copy.mergedKeys !== undefined || !isMergedKind(spec.targetKind));

/** The units whose records a decision may need. */
export function unitsConcerned(declarations: Declarations, found: FoundCopy): Unit[] {
  const owner = declarations.unitOf(found.copy);
  if (owner && wantsCopy(owner.spec, found) && !needsRecord(owner, found)) return [];
  return [...(owner ? [owner] : []), ...newOwnersOf(declarations, found)];
}

/** The claim in a cluster that the newest revision has not reached. Deselecting and deleting wait for their wave too. */
function claimBehindWave(unit: Unit, released: Revision | undefined, found: FoundCopy): Claim {
  if (released && isWithdrawn(released)) return 'later';
  if (wantsCopy(unit.spec, found) || (released && wantsCopy(released.spec, found))) return 'wants';
  return released ? 'none' : 'undecided';
}

function claimOf(unit: Unit, record: UnitRecord | undefined, found: FoundCopy): Claim {
  if (unit.paused) return 'later';
  const isDeclared = wantsCopy(unit.spec, found);
  if (!needsRecord(unit, found)) return isDeclared ? 'wants' : 'none';
  if (record?.generation !== unit.generation) return 'undecided';
  const released = releasedTo(record, found.cluster.name);
  if (released !== record.revisions[0]) return claimBehindWave(unit, released, found);
  if (!isDeclared || released.sources.some(({ gone }) => gone === 'deselected')) return 'none';
  // A missing source that never filled this copy, such as a mistyped name, must not cause its deletion.
  const isItsSource = hasSourcesOf(found.copy, unit.spec);
  if (isWithdrawn(released) && isItsSource) return 'deletes';
  if (!isClosed(unit, record)) return 'wants';
  return isItsSource ? 'keeps' : 'none';
}

/**
 * Whether the source's cluster was rebuilt after the copy was written, and the source was never seen in the new one.
 * Its absence then does not prove that someone deleted it.
 */
const isDeletionUnproven = (record: UnitRecord | undefined, { copy }: FoundCopy): boolean =>
  record !== undefined &&
  record.source.accepted
    .filter(({ gone }) => gone === 'deleted')
    .every(({ storeCreatedAt = 0 }) => storeCreatedAt > Number(copy.annotations[ANNOTATION.revision]));

const waitFor = (replication: string | undefined, jobs: readonly Job[] = []): Decision => ({
  kind: 'wait',
  cause: replication && `It stays until ${replication} takes this name, or is known not to want it.`,
  jobs,
});

/** The unit already merges keys from another source into the same object, so it is not taking over this copy's. */
const isMereNeighbour = (unit: Unit, record: UnitRecord | undefined, { cluster, copy }: FoundCopy): boolean =>
  copy.mergedKeys !== undefined &&
  (record?.reports[cluster.name]?.current ?? 0) > 0 &&
  !hasSourcesOf(copy, unit.spec);

/** Whether the unit has had its chance to take the keys that it wants from a place that it shares. */
function hasTakenItsKeys(unit: Unit, record: UnitRecord, found: FoundCopy): boolean {
  const { spec } = unit;
  const { cluster, copy } = found;
  const [newest] = record.revisions;
  const report = record.reports[cluster.name];
  const hasHadValue = newest.hasContent || newest.shape !== undefined;
  if (!hasHadValue || report?.revision !== newest.sequence || report.problems.some(isTransient)) return false;
  const here = report.problems.filter(({ subject }) => subject === targetOf(cluster.name, copy));
  // A report lists only some problems. If this place's may have been left out, assume that it is like the listed ones.
  const mayBeLeftOut =
    here.length === 0 &&
    report.copies - report.current > report.problems.length &&
    !isMereNeighbour(unit, record, found);
  // These may be caused by this very copy, which must then go first.
  const awaitsRemoval = ({ code }: Problem): boolean =>
    code === 'Conflict' ||
    (code === 'AdoptRefused' && spec.adopt === 'overwrite' && !isMergedKind(spec.targetKind));
  return (mayBeLeftOut ? report.problems : here).every(awaitsRemoval);
}

/** The decision that leaves the copy to a possible new owner. Undefined when that unit will not take it. */
function yieldTo(
  declarations: Declarations,
  unit: Unit,
  record: UnitRecord | undefined,
  found: FoundCopy,
  succeedsOwner: boolean,
): Decision | undefined {
  const { cluster, copy } = found;
  const claim = claimOf(unit, record, found);
  if (claim === 'none' || claim === 'deletes') return undefined;
  if (claim === 'later' && isMereNeighbour(unit, record, found)) return undefined;
  // A pause ends with a deploy, which sweeps. Nothing tells `prune` that a wave has come, so it must try again.
  if (claim === 'later') return unit.paused ? { kind: 'wait' } : waitFor(unit.replication);
  if (claim === 'keeps') return { kind: 'handOver', to: unit };
  if (claim === 'undecided' || record?.generation !== unit.generation) return waitFor(unit.replication);
  if (copy.mergedKeys)
    return /* guard: shared-place */ hasTakenItsKeys(unit, record, found)
      ? undefined
      : waitFor(unit.replication);
  const awaited = awaitedOwner(declarations, found, unit);
  if (awaited?.job) return waitFor(awaited.replication, [awaited.job]);
  const awaitWrite = waitFor(unit.replication, [deliverJob(unit, cluster.name, { cause: 'recheck' })]);
  // A member that is gone keeps its copy until the successor writes it: only its marks call for a check of the keys.
  if (succeedsOwner) return awaitWrite;
  // Relabel now if a restart is pending: only the owner restarts workloads, and the new one may not be able to write yet.
  if (hasRestartDue(copy) && releasedTo(record, cluster.name)) return { kind: 'handOver', to: unit };
  // A copy with no owner is taken in the one write that also brings its data.
  if (isVacated(declarations, found, unit)) return awaitWrite;
  if (mayTakeOver(declarations, unit, record, cluster.name)) return { kind: 'handOver', to: unit };
  return waitFor(unit.replication, [{ kind: 'coordinate', unit: unit.id, cause: 'confirm' }]);
}

export function decide(
  declarations: Declarations,
  records: ReadonlyMap<UnitId, UnitRecord>,
  found: FoundCopy,
): Decision {
  const { cluster, copy } = found;
  if (copy.terminating || declarations.namedSources.has(targetOf(cluster.name, copy)))
    return { kind: 'keep' };
  const ownership = declarations.ownershipOf(found);
  if (ownership.kind === 'revoked')
    return { kind: 'delete', budget: BUDGET.revoked, holdReason: ownership.holdReason };
  if (ownership.kind === 'protected') return { kind: 'wait' };
  const { owner, budget, onRemoved = copy.annotations[ANNOTATION.onRemoved] } = ownership;
  const claim = owner ? claimOf(owner, records.get(owner.id), found) : 'none';
  if (claim === 'wants' || claim === 'keeps')
    return { kind: owner && needsKeepMark(owner, found) ? 'markKept' : 'keep' };
  if (claim === 'later') return { kind: 'wait' };
  if (claim === 'undecided') return waitFor(owner?.replication);

  const newOwners = newOwnersOf(declarations, found).filter(
    (unit) => declarations.transferOf(copy, unit) !== 'never',
  );
  const ownerRecord = owner && records.get(owner.id);
  const successors = ownerRecord && isClosed(owner, ownerRecord) ? declarations.siblingsOf(owner) : [];
  for (const unit of newOwners) {
    const decision = yieldTo(declarations, unit, records.get(unit.id), found, successors.includes(unit));
    if (decision) return decision;
  }
  const undecided = declarations.undecidedAbout(found);
  if (undecided.length > 0)
    return waitFor(
      undecided.find(({ job }) => job)?.replication,
      undecided.flatMap(({ job }) => job ?? []),
    );
  // Ask the new owners too: after a rename, it is their record that found the source missing.
  const isUnproven = /* guard: unproven-deletion */ unitsConcerned(declarations, found).some((unit) => {
    const record = records.get(unit.id);
    return claimOf(unit, record, found) === 'deletes' && isDeletionUnproven(record, found);
  });
  if (claim !== 'deletes' && onRemoved !== 'delete') return { kind: isUnproven ? 'wait' : 'release' };
  return {
    kind: 'delete',
    budget,
    holdReason: isUnproven ? 'rebuilt' : ownership.holdReason,
  };
}
