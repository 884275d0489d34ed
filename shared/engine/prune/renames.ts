// A copy whose name changes stays until the new name is filled, since it may hold the last value that exists.
import type { Declarations } from '../../model/declarations.js';
import { append } from '../../model/groups.js';
import { keyOf } from '../../model/kubernetes.js';
import { ANNOTATION } from '../../model/marks.js';
import type { Table } from '../../model/ports.js';
import type { Unit } from '../../model/unit.js';
import { readEach, unitKey } from '../../state/records.js';
import { byName, sourceMarkOf, targetsIn, wantedPlaces, wantsCopy } from '../placement.js';
import { isWithdrawn } from '../revisions.js';
import type { Judged } from './holds.js';

/** Returns, for a copy that is to be deleted, the units that would take its place under a name that is still empty. */
function successorsAmong(declarations: Declarations, all: readonly Judged[]): (found: Judged) => Unit[] {
  const filled = new Set(all.map(({ copy }) => `${declarations.unitOf(copy)?.id} ${keyOf(copy)}`));
  const lacks = (unit: Unit, key: string): boolean => !filled.has(`${unit.id} ${key}`);
  const bySource = new Map<string | undefined, Unit[]>();
  for (const unit of declarations.units.values()) append(bySource, sourceMarkOf(unit.spec), unit);
  return (found) => {
    const { cluster, namespace, copy, decision } = found;
    if (decision.kind !== 'delete') return [];
    // Two renames that each need the other's keys gone would wait for ever.
    const needsRoom = (unit: Unit): boolean => wantsCopy(unit.spec, found) && lacks(unit, keyOf(copy));
    if (copy.mergedKeys && declarations.unitsNaming(copy.name).some(needsRoom)) return [];
    const owner = declarations.unitOf(copy);
    // The replication may have been renamed too. Only a unit declared after the copy's last change can be its new
    // name.
    const renamed = (bySource.get(copy.annotations[ANNOTATION.source]) ?? []).filter(
      ({ generation }) => generation > Number(copy.annotations[ANNOTATION.revision]),
    );
    return (owner ? [owner] : renamed).filter((unit) => {
      const { spec, policy } = unit;
      const places = wantedPlaces(spec, targetsIn(spec, cluster), cluster.name, byName([namespace]));
      return (
        policy.budget === decision.budget &&
        !places.has(keyOf(copy)) &&
        [...places.keys()].some((key) => lacks(unit, key))
      );
    });
  };
}

/** Turns the deletes of such copies into waits. `judged` has every copy in the cluster. */
export async function awaitRenames(
  table: Table,
  declarations: Declarations,
  judged: readonly Judged[],
): Promise<Judged[]> {
  const successors = judged.map(successorsAmong(declarations, judged));
  const records = await readEach(table, [...new Set(successors.flat().map(({ id }) => id))], unitKey);
  return judged.map((found, index) => {
    const unit = successors[index]?.find(({ id }) => {
      const newest = records.get(id)?.revisions[0];
      return !newest || !isWithdrawn(newest);
    });
    const cause = `It stays until ${unit?.replication} has made the copy under its new name.`;
    // Merged keys are in someone else's object, so never advise deleting that.
    const orDelete = found.copy.mergedKeys ? '' : ' Or delete this copy, if nothing uses it.';
    const fix = `If it lasts, mend the other problems of ${unit?.replication}.${orDelete}`;
    return unit ? { ...found, decision: { kind: 'wait', cause, fix } } : found;
  });
}
