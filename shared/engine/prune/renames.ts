// A copy whose name changes stays until the new name is filled, since it may hold the last value that exists.
import type { Declarations, FoundCopy } from '../../model/declarations.js';
import { append } from '../../model/groups.js';
import { ANNOTATION } from '../../model/marks.js';
import type { Table } from '../../model/ports.js';
import type { Unit } from '../../model/unit.js';
import { readEach, unitKey } from '../../state/records.js';
import { byName, sourceMarkOf, targetsIn, wantedPlaces, wantsCopy } from '../placement.js';
import { isWithdrawn } from '../revisions.js';
import { BUDGET } from './decide.js';
import type { Judged } from './holds.js';

const wantsAnotherName = ({ spec }: Unit, found: FoundCopy): boolean =>
  !wantsCopy(spec, found) &&
  wantedPlaces(spec, targetsIn(spec, found.cluster), found.cluster.name, byName([found.namespace])).size > 0;

/** Turns the deletes of such copies into waits. `judged` has every copy in the cluster. */
export async function awaitRenames(
  table: Table,
  declarations: Declarations,
  judged: readonly Judged[],
): Promise<Judged[]> {
  const placeOf = (unit: Unit | undefined, { copy }: FoundCopy): string => `${unit?.id} ${copy.namespace}`;
  const kept = judged.filter(({ decision }) => decision.kind === 'keep');
  const filled = new Set(kept.map((it) => placeOf(declarations.unitOf(it.copy), it)));
  const bySource = new Map<string | undefined, Unit[]>();
  for (const unit of declarations.units.values()) append(bySource, sourceMarkOf(unit.spec), unit);
  function unfilledFor(found: Judged): Unit[] {
    const { copy, decision } = found;
    if (decision.kind !== 'delete') return [];
    const owner = declarations.unitOf(copy);
    // Its replication may have been renamed too.
    return (owner ? [owner] : (bySource.get(copy.annotations[ANNOTATION.source]) ?? []))
      .filter(({ policy }) => (policy.tenant || BUDGET.config) === decision.budget)
      .filter((unit) => !filled.has(placeOf(unit, found)) && wantsAnotherName(unit, found));
  }
  const records = await readEach(
    table,
    [...new Set(judged.flatMap(unfilledFor).map(({ id }) => id))],
    unitKey,
  );
  return judged.map((found) => {
    const unit = unfilledFor(found).find(({ id }) => {
      const newest = records.get(id)?.revisions[0];
      return !newest || !isWithdrawn(newest);
    });
    const cause = `It stays until ${unit?.replication} has made the copy under its new name.`;
    return unit ? { ...found, decision: { kind: 'wait', cause } } : found;
  });
}
