// Where only an earlier config had copies, a cluster is searched until none is left.
import type { ClusterConfig } from '../../model/cluster.js';
import type { Declarations } from '../../model/declarations.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import type { Table } from '../../model/ports.js';
import { type CopyScope, coverageOf, type FormerScope } from '../../model/scope.js';
import type { UnitSpec } from '../../model/unit.js';
import { jsonDigest, sameJson } from '../../state/digest.js';
import { headKey, readEach, unitKey, update } from '../../state/records.js';
import { releasedTo } from '../revisions.js';
import { formerScopesIn, type Inventory, listScopes } from './inventory.js';

/** A create that timed out may still land, so a scope that was empty is searched once more after this long. */
const LATE_WRITE_MS = 180_000;

/** The id that an approval gives, to stop searching these scopes where the lists are denied. */
export const searchId = (scopes: readonly CopyScope[]): string => `search-${jsonDigest(scopes)}`;

/** Whether an older revision, which has other targets, may still write in this cluster. */
async function isBehindWave(table: Table, { units }: Declarations, cluster: string): Promise<boolean> {
  const inWaves = [...units.values()].flatMap(({ id, spec }) => (spec.waves.length > 0 ? id : []));
  const placesOf = (spec?: UnitSpec): unknown => [spec?.targetKind, spec?.targets];
  return [...(await readEach(table, inWaves, unitKey))].some(([id, record]) => {
    const released = releasedTo(record, cluster);
    return released && !sameJson(placesOf(released.spec), placesOf(units.get(id)?.spec));
  });
}

/** Drops each former scope that a complete list shows to be empty. Where the lists are denied, an approval drops it. */
export async function forgetEmptyScopes(
  ports: EnginePorts,
  declarations: Declarations,
  cluster: ClusterConfig,
  { namespaces }: Inventory,
  approval?: string,
): Promise<void> {
  const former = formerScopesIn(declarations, cluster.name);
  if (former.length === 0) return;
  const listed = await listScopes(ports, declarations, cluster, namespaces, former);
  const { unlisted, mayMiss } = listed;
  const copies = [...listed.copies, ...listed.former];
  const isCurrent = coverageOf(declarations.copyScopesIn(cluster));
  const isGivenUp = approval === searchId(former) && unlisted.every((it) => it.problem.code === 'Forbidden');
  const now = ports.now();
  const left = former.flatMap(({ emptyAt, ...scope }): FormerScope | [] => {
    const isWithin = coverageOf([scope]);
    const hasCopies = copies.some(
      ({ kind, copy }) => isWithin({ ...copy, kind }) && !isCurrent({ ...copy, kind }),
    );
    if (hasCopies) return scope;
    if (mayMiss(scope) && emptyAt === undefined) return isGivenUp ? [] : scope;
    const isOver = emptyAt !== undefined && now - emptyAt >= LATE_WRITE_MS;
    const isUnanswered = mayMiss(scope) && unlisted.some((it) => it.problem.code !== 'Forbidden');
    return isOver && !isUnanswered ? [] : { ...scope, emptyAt: emptyAt ?? now };
  });
  if (sameJson(left, former)) return;
  if (
    left.length < former.length &&
    !isGivenUp &&
    (await isBehindWave(ports.table, declarations, cluster.name))
  )
    return;
  await update(ports, headKey, (head) =>
    head?.generation === declarations.generation
      ? { ...head, formerScopes: { ...head.formerScopes, [cluster.name]: left } }
      : undefined,
  );
}
