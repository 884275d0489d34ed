// Copies that were made under a former name of their cluster, or of the cluster whose tenant declares them.
import type { Declarations, FoundCopy } from '../../model/declarations.js';
import { keyOf, type SecretMetadata } from '../../model/kubernetes.js';
import { LABEL, restoredFrom } from '../../model/marks.js';
import type { Problem } from '../../model/problem.js';
import type { Unit } from '../../model/unit.js';
import { wantsCopy } from '../placement.js';

/**
 * Whether the unit may take over a copy from under a former name. The replication in the copy's marks has first claim.
 */
export function mayInherit(declarations: Declarations, found: FoundCopy, unit: Unit): boolean {
  const { replication, policy } = unit;
  const holder = found.copy.labels[LABEL.replication] ?? '';
  if (holder === replication) return true;
  const ownership = declarations.ownershipOf(found);
  if (ownership.kind === 'protected' && ownership.mayReturn) return false;
  const isKin =
    /* guard: own-predecessor */ policy.formerNames?.includes(holder) === true ||
    (ownership.kind === 'ordinary' && declarations.transferOf(found.copy, unit) === 'free');
  const isClaimed =
    declarations
      .unitsNaming(found.copy.name)
      .some((it) => it.replication === holder && (it.paused || wantsCopy(it.spec, found))) ||
    declarations.undecidedAbout(found).some((it) => it.replication === holder);
  return isKin && !isClaimed;
}

/** What to do about a copy in the way, if a restore or a rename explains it. */
export function restoreProblem(
  { installation }: Pick<Declarations, 'installation'>,
  cluster: string,
  occupant: SecretMetadata,
): Pick<Problem, 'cause' | 'fix'> | undefined {
  const former = restoredFrom(occupant, installation, cluster);
  return former === undefined
    ? undefined
    : {
        cause: `A copy that was made for the cluster ${former} has this name.`,
        fix: `If ${cluster} was called ${former}, or was restored from its backup, add ${former} to its \`formerly\`, apply its manifests and deploy. If the config lists one cluster twice, remove one.`,
      };
}

const MAX_NAMED = 5;

/** How long after a deploy every possible takeover should be done. */
const TAKEOVER_MS = 240_000;

function copiesLeft(copies: readonly FoundCopy[], why: string, fix: string): Problem[] {
  const places = copies.slice(0, MAX_NAMED).map(({ copy }) => keyOf(copy));
  const more = copies.length > MAX_NAMED ? ` and ${copies.length - MAX_NAMED} more` : '';
  return copies.slice(0, 1).map(({ cluster }) => ({
    code: 'CopiesLeft',
    subject: cluster.name,
    cause: `${why}, so they are neither updated nor deleted: ${places.join(', ')}${more}.`,
    fix,
  }));
}

const isUnwanted = (declarations: Declarations, found: FoundCopy): boolean =>
  !declarations.unitsNaming(found.copy.name).some(({ spec }) => wantsCopy(spec, found)) &&
  declarations.undecidedAbout(found).length === 0;

/** Reports unwanted copies from under a former name. They are not ours until taken over, so nothing deletes them. */
export const leftoverNotices = (declarations: Declarations, former: readonly FoundCopy[]): Problem[] =>
  copiesLeft(
    former.filter((found) => isUnwanted(declarations, found)),
    'Nothing wants these copies from under a former name',
    'Delete those that are unused. A replication that selects one takes it over.',
  );

/** The copies that something should have taken over by now. */
export function untakenNotices(
  declarations: Declarations,
  { copies, former }: Record<'copies' | 'former', readonly FoundCopy[]>,
  now: number,
): Problem[] {
  if (now - declarations.deployedAt < TAKEOVER_MS) return [];
  const isOrphan = (found: FoundCopy): boolean =>
    !declarations.unitOf(found.copy) && declarations.ownershipOf(found).kind === 'protected';
  return [
    ...copiesLeft(
      former.filter((found) => !isUnwanted(declarations, found)),
      'These copies from under a former name have not been taken over',
      'Mend the problem of the replication that wants them, or delete those that are unused.',
    ),
    ...copiesLeft(
      copies.filter(isOrphan),
      'Whatever declared these copies is out of sight',
      'Create their resource again, or delete those that are unused.',
    ),
  ];
}
