// Whether a unit may write in a place that it wants.
import type { ClusterConfig } from '../../model/cluster.js';
import type { Declarations, FoundCopy, Undecided } from '../../model/declarations.js';
import type { UnitId } from '../../model/job.js';
import {
  isValidName,
  kindNameOf,
  type Namespace,
  type ObjectName,
  type SecretMetadata,
} from '../../model/kubernetes.js';
import { formerHolderOf, holderOf, isAnyCopy, LABEL, targetOf } from '../../model/marks.js';
import { pending } from '../../model/notices.js';
import type { Problem } from '../../model/problem.js';
import type { Unit, UnitSpec } from '../../model/unit.js';
import { hasSourcesOf, sourceMarkOf, targetsIn, wantsCopy } from '../placement.js';
import { mayInherit, restoreProblem } from './takeover.js';

export interface Claimant {
  readonly declarations: Declarations;
  readonly unit: Unit;
  readonly spec: UnitSpec;
  readonly cluster: ClusterConfig;
  /** The siblings whose source is gone. They stand in nobody's way. */
  readonly goneSiblings: ReadonlySet<UnitId>;
}

const conflict = (subject: string, cause: string, fix: string): Problem => ({
  code: 'Conflict',
  subject,
  cause,
  fix,
});

const collision = (subject: string, units: readonly Unit[]): Problem =>
  conflict(
    subject,
    `Both ${units
      .map(({ spec }) => sourceMarkOf(spec))
      .toSorted()
      .join(' and ')} would be copied to this name.`,
    'Rename one of them, or leave one out of the set, as by taking its tags off.',
  );

/** Why nothing may be written there, whatever is in the place. */
export function placeProblem(
  { declarations, spec, cluster }: Claimant,
  place: ObjectName,
): Problem | undefined {
  if (!isValidName(place.name)) {
    return {
      code: 'NameInvalid',
      subject: sourceMarkOf(spec),
      cause: 'Its name gives no valid Secret name: one of 1 to 253 characters, with a letter or digit.',
      fix: 'Rename the source, or replicate it on its own with `to[].name`.',
    };
  }
  const subject = targetOf(cluster.name, place);
  if (!declarations.namedSources.has(subject)) return undefined;
  const cause = `A replication names this ${kindNameOf(place)} as its source, so it is never written.`;
  return conflict(subject, cause, 'Give the copy another name, or leave this namespace out.');
}

/** If two members want the same free name, neither gets it, since nothing says which is meant. */
export function collisionProblem(
  claimant: Claimant,
  namespace: Namespace,
  copy: ObjectName,
): Problem | undefined {
  const { declarations, unit, cluster, goneSiblings } = claimant;
  const rival = declarations
    .siblingsOf(unit)
    .find(({ id, spec }) => !goneSiblings.has(id) && wantsCopy(spec, { cluster, namespace, copy }));
  return rival && collision(targetOf(cluster.name, copy), [unit, rival]);
}

/** The replication that may yet get the unit which filled this copy, as after a lost table or a rename. */
export function awaitedOwner(
  declarations: Declarations,
  found: FoundCopy,
  unit: Unit,
): Undecided | undefined {
  const { copy } = found;
  if (declarations.unitOf(copy)) return undefined;
  const isItsSource = hasSourcesOf(copy, unit.spec);
  return declarations
    .undecidedAbout(found)
    .find(({ replication }) =>
      replication === unit.replication ? !isItsSource : replication === copy.labels[LABEL.replication],
    );
}

/** Whether the unit may take one of our copies with nobody handing it over. */
export function isVacated(declarations: Declarations, found: FoundCopy, unit: Unit): boolean {
  const ownership = declarations.ownershipOf(found);
  if (ownership.kind !== 'ordinary' || declarations.transferOf(found.copy, unit) !== 'free') return false;
  if (ownership.owner) return targetsIn(ownership.owner.spec, found.cluster).length === 0;
  return !awaitedOwner(declarations, found, unit);
}

function notOwned(
  { declarations, unit, cluster }: Claimant,
  subject: string,
  occupant: SecretMetadata,
): Problem {
  const kind = kindNameOf(occupant);
  const problem = (why: string, fix: string): Problem => ({
    code: 'NotOwned',
    subject,
    cause: `A ${kind} that is not our copy has this name${why}.`,
    fix,
  });
  const restore = restoreProblem(declarations, cluster.name, occupant);
  if (restore) return { code: 'NotOwned', subject, ...restore };
  if (!unit.policy.mayAdoptAnywhere)
    return problem('', 'Rename the copy, or delete that Secret if it is unused.');
  return isAnyCopy(occupant) && occupant.labels[LABEL.installation] !== declarations.installation
    ? problem(
        ': another installation holds it',
        'Rename the copy, or have that installation release it with `onRemoved: keep`, and then `adopt` it.',
      )
    : problem('', `Rename the copy, delete that ${kind} if it is unused, or take it over with \`adopt\`.`);
}

const adoptsIn = ({ adopt, adoptsOnlyIn: only }: UnitSpec, cluster: string, namespace: string): boolean =>
  Boolean(adopt) &&
  /* guard: adopts-only-in */ (!only || (only.cluster === cluster && only.namespace === namespace));

/** Why the Secret in a wanted place may not be written, as far as its metadata tells. */
export function ownershipProblem(
  claimant: Claimant,
  namespace: Namespace,
  copy: SecretMetadata,
): Problem | undefined {
  const { declarations, unit, spec, cluster, goneSiblings } = claimant;
  const subject = targetOf(cluster.name, copy);
  const former = formerHolderOf(copy, declarations.installation, cluster);
  const holder = holderOf(copy, declarations.installation, cluster.name) ?? former;
  if (holder === undefined)
    return adoptsIn(spec, cluster.name, namespace.name)
      ? collisionProblem(claimant, namespace, copy)
      : notOwned(claimant, subject, copy);
  const owner = declarations.unitOf(copy);
  if (owner?.id === unit.id) return undefined;
  const found = { cluster, namespace, copy };
  const awaited = awaitedOwner(declarations, found, unit);
  // An inherited copy waits only for a list. `prune` would have its source read, but skips such copies.
  const isFree =
    former || unit.policy.formerNames?.includes(holder)
      ? !awaited?.isUnlisted && mayInherit(declarations, found, unit)
      : (owner && goneSiblings.has(owner.id)) || isVacated(declarations, found, unit);
  // A copy stays with the member that filled it, also when the set is renamed.
  if (isFree && hasSourcesOf(copy, spec)) return undefined;
  if (isFree) return collisionProblem(claimant, namespace, copy);
  if (awaited?.replication === unit.replication)
    return pending(subject, 'It stays as it is until the secret that filled it has been looked for.');
  if (owner?.replication === unit.replication) return collision(subject, [unit, owner]);
  const cause = `The replications ${holder} and ${unit.replication} both want this name, and ${holder} holds it.`;
  return conflict(subject, cause, 'Give one of the copies another name, or narrow one of the selectors.');
}
