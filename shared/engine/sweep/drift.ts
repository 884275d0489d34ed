// Finds the deliveries that no longer agree with a cluster, reading as few of their records as it can.
import type { ClusterConfig } from '../../model/cluster.js';
import type { Declarations, FoundCopy } from '../../model/declarations.js';
import { append, groupsOf } from '../../model/groups.js';
import type { UnitId } from '../../model/job.js';
import { keyOf, type StringMap, versionOf } from '../../model/kubernetes.js';
import type { Ports } from '../../model/ports.js';
import type { DeliveryRecord } from '../../model/records.js';
import { isMergedKind, type TargetKind, targetKindOf, type Unit, type UnitTarget } from '../../model/unit.js';
import { bucketOf, digestOf, sameJson } from '../../state/digest.js';
import { deliveryKey, readEach } from '../../state/records.js';
import type { Inventory } from '../copies/inventory.js';
import { hasStrays, isToken, isWanted, slotOf, tokenOf } from '../copies/places.js';
import { spelledNamespaces, targetsIn, wantedPlaces, wantsCopy } from '../placement.js';

/** A rotation changes one shard's digest, so the next sweep reads only that share of the records. */
const SHARDS = 256;

type CopiesByUnit = Map<UnitId | undefined, FoundCopy[]>;

interface Drift {
  readonly units: readonly Unit[];
  /** Whether some delivery knows of a copy that it does not want. */
  readonly hasStrays: boolean;
  readonly shards: StringMap;
}

function hasDrifted(
  { namespaces }: Inventory,
  cluster: ClusterConfig,
  unit: Unit,
  delivery: DeliveryRecord,
  copies: readonly FoundCopy[],
): boolean {
  const { places, targets, isClosed } = delivery;
  const tokens = new Map(copies.map(({ copy }) => [slotOf(copy), tokenOf(copy)]));
  const slots = [...wantedPlaces(unit.spec, targets, cluster.name, namespaces).values()].map(slotOf);
  const wanted = new Set(isClosed ? slots.filter((slot) => tokens.has(slot)) : slots);
  // A create that timed out may land after its source has gone. The declarations still want that copy, so only its
  // absence from the record shows it.
  const isUnrecorded = (found: FoundCopy): boolean =>
    !(slotOf(found.copy) in places) && !found.copy.terminating && wantsCopy(unit.spec, found);
  return (
    copies.some(isUnrecorded) ||
    [...wanted].some(
      (slot) => !isWanted(places[slot]) || (isToken(places[slot]) && places[slot] !== tokens.get(slot)),
    ) ||
    Object.entries(places).some(([slot, entry]) => !(isWanted(entry) ? wanted : tokens).has(slot))
  );
}

/** Whether the inventory covers every place of these targets. If not, a copy that seems to be missing may exist. */
const isFullyListed = ({ mayMiss }: Inventory, kind: TargetKind, targets: readonly UnitTarget[]): boolean =>
  targets.every((target) =>
    (spelledNamespaces(target) ?? [undefined]).every(
      (namespace) =>
        !mayMiss({ kind: targetKindOf(target.objectKind, isMergedKind(kind)), namespace, name: target.name }),
    ),
  );

interface Shard {
  readonly key: string;
  readonly digest: string;
  readonly units: readonly Unit[];
}

function shardsOf(
  { units }: Declarations,
  cluster: ClusterConfig,
  inventory: Inventory,
  copiesOf: CopiesByUnit,
): Shard[] {
  const { namespaces } = inventory;
  const lineOf = ({ id, generation, spec }: Unit): string => {
    const places = wantedPlaces(spec, targetsIn(spec, cluster), cluster.name, namespaces).keys();
    return digestOf([
      `${id} ${generation}`,
      ...places,
      ...(copiesOf.get(id) ?? []).map(({ copy }) => `${keyOf(copy)} ${versionOf(copy)}`),
    ]);
  };
  const active = [...units.values()].filter(({ paused, spec }) => {
    const targets = paused ? [] : targetsIn(spec, cluster);
    return targets.length > 0 && isFullyListed(inventory, spec.targetKind, targets);
  });
  const shardOf = ({ id }: Unit): string => String(bucketOf(id, SHARDS));
  return groupsOf(active, shardOf).map((group) => ({
    key: shardOf(group[0]),
    digest: digestOf(group.map(lineOf)).slice(0, 12),
    units: group,
  }));
}

/** Whether the record speaks of every place that the unit declares. */
const coversDeclared = (unit: Unit, cluster: ClusterConfig, delivery: DeliveryRecord | undefined): boolean =>
  delivery?.generation === unit.generation &&
  !delivery.isClosed &&
  sameJson(delivery.targets, targetsIn(unit.spec, cluster));

export async function findDrift(
  { table, now }: Pick<Ports, 'table' | 'now'>,
  declarations: Declarations,
  cluster: ClusterConfig,
  inventory: Inventory,
  { shards: before, isForEvent }: { shards: StringMap; isForEvent: boolean },
): Promise<Drift> {
  const copiesOf: CopiesByUnit = new Map();
  for (const found of inventory.copies) append(copiesOf, declarations.unitOf(found.copy)?.id, found);
  const shards = shardsOf(declarations, cluster, inventory, copiesOf);
  const suspects = shards.flatMap(({ key, digest, units }) => (before[key] === digest ? [] : units));
  const deliveries = await readEach(
    table,
    suspects.map(({ id }) => id),
    (id) => deliveryKey(id, cluster.name),
  );

  const drifted: Unit[] = [];
  const unsettled = new Set(suspects);
  for (const unit of suspects) {
    const delivery = deliveries.get(unit.id);
    const isCovering = coversDeclared(unit, cluster, delivery);
    // A pass for the other places may be under way, with namespaces that it listed before the event.
    if (isForEvent && !isCovering) {
      drifted.push(unit);
      continue;
    }
    // A first delivery, and one that follows a change of the declaration, are for `coordinate` to send.
    if (delivery?.generation !== unit.generation) continue;
    // Behind a wave, its copies may still be of an earlier kind or name.
    if (!isFullyListed(inventory, unit.spec.targetKind, delivery.targets)) continue;
    // Its retry may be lost, and so may its report, without which `coordinate` does not know that it is unfinished.
    const isOverdue = (delivery.wakeAt ?? Infinity) < now();
    const copies = copiesOf.get(unit.id) ?? [];
    if (isOverdue || /* guard: drift */ hasDrifted(inventory, cluster, unit, delivery, copies))
      drifted.push(unit);
    // Only with a verified copy in each declared place does an unchanged digest mean an unchanged record.
    else if (isCovering && Object.values(delivery.places).every(isToken)) unsettled.delete(unit);
  }
  const settled = shards.filter(({ units }) => !units.some((unit) => unsettled.has(unit)));
  return {
    units: drifted,
    hasStrays: [...deliveries.values()].some(({ places }) => hasStrays(places)),
    shards: Object.fromEntries(settled.map(({ key, digest }) => [key, digest])),
  };
}
