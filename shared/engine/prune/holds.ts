// Which deletes go ahead, and which wait for an approval.
import type { Declarations } from '../../model/declarations.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import { groupsOf } from '../../model/groups.js';
import { LABEL, targetOf } from '../../model/marks.js';
import type { Problem } from '../../model/problem.js';
import type { HeldDeletes, HoldReason } from '../../model/records.js';
import { selects } from '../../model/selector.js';
import { BUDGET, type Unit, type UnitTarget } from '../../model/unit.js';
import { digestOf, jsonDigest } from '../../state/digest.js';
import { deliveryKey, readEach } from '../../state/records.js';
import type { Inventory, StoredCopy } from '../copies/inventory.js';
import { hasSourcesOf, targetsIn, wantsCopy } from '../placement.js';
import { spend } from './budget.js';
import type { Decision } from './decide.js';

export interface Judged<D extends Decision = Decision> extends StoredCopy {
  readonly decision: D;
}

export type Deletion = Judged<Extract<Decision, { kind: 'delete' }>>;

/** The deletes of one replication that are paid from one budget. They are held or allowed together. */
type Group = readonly [Deletion, ...Deletion[]];

interface Hold {
  readonly reason: HoldReason;
  readonly group: Group;
}

interface Situation {
  readonly ports: EnginePorts;
  readonly declarations: Declarations;
  readonly inventory: Inventory;
  readonly heldBefore: readonly HeldDeletes[];
}

export const DRAIN_PREFIX = 'drain-';

/** A drained cluster gets no new copies, so until the next deploy one id can approve all of a replication's deletes. */
export const drainIdOf = ({ generation }: Declarations, found: Deletion): string =>
  `${DRAIN_PREFIX}${generation}-${digestOf([found.decision.budget, holderName(found)])}`;

const holderName = ({ copy }: StoredCopy): string => copy.labels[LABEL.replication] ?? '';

/** The units whose selectors no longer cover these copies: their owners, or what those were renamed to. */
function deselectorsOf(declarations: Declarations, group: Group): Unit[] {
  const { budget } = group[0].decision;
  if (budget === BUDGET.revoked) return [];
  const holder = holderName(group[0]);
  // A member that has left the roster had the selectors of those that remain.
  const sibling = [...declarations.units.values()].find(({ replication }) => replication === holder);
  const units = group.flatMap((found) => {
    const { copy } = found;
    const isSuccessor = ({ spec, policy }: Unit): boolean =>
      hasSourcesOf(copy, spec) && policy.budget === budget;
    const unit =
      declarations.unitOf(copy) ?? sibling ?? declarations.unitsNaming(copy.name).find(isSuccessor);
    return unit && !wantsCopy(unit.spec, found) ? unit : [];
  });
  return [...new Set(units)];
}

/** Whether an edit seems to have left a namespace selector matching nothing in this cluster. */
async function hasSelectorTypo(
  { ports, declarations, inventory }: Situation,
  group: Group,
): Promise<boolean> {
  const [{ cluster }] = group;
  const units = deselectorsOf(declarations, group);
  const namespaces = [...inventory.namespaces.values()];
  // The units of one replication share their selectors.
  const targets = units[0] ? targetsIn(units[0].spec, cluster) : [];
  const unmatched = targets.filter((target) => !namespaces.some((it) => selects(target.namespaces, it)));
  if (unmatched.length === 0) return false;
  const ids = units.map(({ id }) => id);
  const deliveries = await readEach(ports.table, ids, (id) => deliveryKey(id, cluster.name));
  const isKnown = (target: UnitTarget, proof: 'matched' | 'harmless'): boolean =>
    [...deliveries.values()].some(({ selectors }) => selectors[jsonDigest(target.namespaces)] === proof);
  const neverMatched = unmatched.filter((target) => !isKnown(target, 'matched'));
  // A renamed unit has seen none of these copies, so it cannot tell that it leaves none behind.
  const mayBeHarmless =
    neverMatched.length < targets.length && units[0]?.replication === holderName(group[0]);
  return neverMatched.some((target) => !(mayBeHarmless && isKnown(target, 'harmless')));
}

async function reasonToHold(situation: Situation, group: Group): Promise<HoldReason | undefined> {
  const uids = new Set(group.map(({ copy }) => copy.uid));
  // An earlier hold still applies after the budget's hour has passed, or someone has deleted some of its copies.
  const earlier = situation.heldBefore.find(
    ({ budget = group[0].decision.budget, replication, count, copies }) =>
      budget === group[0].decision.budget &&
      (copies.some(({ uid }) => uids.has(uid)) ||
        (count > copies.length && replication === holderName(group[0]))),
  );
  if (/* guard: lasting-hold */ earlier) return earlier.reason;
  const reason = group.map(({ decision }) => decision.holdReason).find(Boolean);
  if (reason && reason !== 'selector') return reason;
  return /* guard: typo */ reason || (await hasSelectorTypo(situation, group)) ? 'selector' : undefined;
}

function holdOf(declarations: Declarations, { reason, group }: Hold, limit: number): HeldDeletes {
  const copies = group
    .slice(0, limit)
    .map(({ cluster, copy }) => ({ subject: targetOf(cluster.name, copy), uid: copy.uid }));
  const [first] = group;
  return {
    id:
      first.cluster.drain && group.length > limit
        ? drainIdOf(declarations, first)
        : digestOf(copies.map(({ uid }) => uid)),
    replication: holderName(first),
    budget: first.decision.budget,
    reason,
    count: group.length,
    copies,
  };
}

/** A record can list only so many copies. Small holds go first, and leave their spare room to the large. */
function listHolds({ ports, declarations }: Situation, holds: readonly Hold[]): HeldDeletes[] {
  let room = ports.limits.heldDeletes;
  return holds
    .toSorted((a, b) => a.group.length - b.group.length)
    .map((it, index) => {
      const share = Math.max(1, Math.floor(room / (holds.length - index)));
      const hold = holdOf(declarations, it, share);
      room -= hold.copies.length;
      return hold;
    });
}

/** Deletes that do not all fit in their budget are all held. They are postponed if other workers keep writing it. */
export async function admitDeletes(
  situation: Situation,
  deletions: readonly Deletion[],
): Promise<{ allowed: Deletion[]; postponed: Deletion[]; held: HeldDeletes[] }> {
  const { ports, declarations } = situation;
  const allowed: Group[] = [];
  const postponed: Group[] = [];
  const holds: Hold[] = [];
  for (const ofBudget of groupsOf(deletions, ({ decision }) => decision.budget)) {
    const unheld: Group[] = [];
    for (const group of groupsOf(ofBudget, holderName)) {
      const reason = await reasonToHold(situation, group);
      if (reason) holds.push({ reason, group });
      else unheld.push(group);
    }
    if (unheld.length === 0) continue;
    const uids = unheld.flat().map(({ copy }) => copy.uid);
    const answer = await spend(ports, ofBudget[0].decision.budget, uids, declarations.maxDeletes);
    if (answer === 'allowed') allowed.push(...unheld);
    if (answer === 'busy') postponed.push(...unheld);
    if (answer === 'exceeded') for (const group of unheld) holds.push({ reason: 'budget', group });
  }
  return { allowed: allowed.flat(), postponed: postponed.flat(), held: listHolds(situation, holds) };
}

export function deletesHeld(
  { maxDeletes, clusters }: Declarations,
  cluster: string,
  { replication, reason, count }: HeldDeletes,
): Problem {
  const copies = count === 1 ? '1 copy' : `${count} copies`;
  const isDrained = clusters.some(({ name, drain }) => name === cluster && drain);
  const causes = {
    budget: `${copies} would be deleted, which with the other deletes of that hour is more than maxDeletes (${maxDeletes}).`,
    selector: `${copies} would be deleted because a selector matches nothing, which may be a typo.`,
    rebuilt: `${copies} would be deleted because a source is missing, but its cluster was replaced and may never have had it.`,
    moved: `${copies} would be deleted because a grant now names another account or region, whose value has not arrived.`,
    unlabelled: `${copies} would be deleted because a namespace lacks the label of its grant, but its cluster may still be being restored.`,
  };
  const approval = isDrained ? `--cluster ${cluster}` : `${replication} --only deletes`;
  const undoing = isDrained
    ? 'remove `drain`'
    : reason === 'rebuilt' || reason === 'moved'
      ? 'restore the source'
      : 'restore the config or the labels';
  return {
    code: 'DeletesHeld',
    subject: `${replication} in ${cluster}`,
    cause: causes[reason],
    fix: `If that is meant, run \`secretcast approve ${approval}\`. If not, ${undoing}.`,
  };
}
