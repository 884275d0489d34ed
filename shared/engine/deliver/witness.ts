// The one copy in a cluster with which `coordinate` compares the source's next version, to tell an idle write.
import { type StringMap, versionOf } from '../../model/kubernetes.js';
import type { DeliveryRecord } from '../../model/records.js';
import { sameJson } from '../../state/digest.js';
import { isToken, slotOf } from '../copies/places.js';
import type { Outcome, Pass } from './types.js';

type Witness = DeliveryRecord['witness'];

const lastWitness = ({ item, revision }: Pass): Witness =>
  item?.body.revision === revision.sequence ? item.body.witness : undefined;

export function chooseWitness(pass: Pass, outcomes: readonly Outcome[], places: StringMap): Witness {
  const last = lastWitness(pass);
  const current = outcomes.filter((it) => it.state === 'current');
  const seen = current.find(({ place }) => place.namespace === last?.namespace && place.name === last.name);
  if (last && !seen && isToken(places[slotOf(last)])) return last;
  const chosen = seen ?? current[0];
  return chosen && { ...chosen.place, version: versionOf(chosen.version) };
}

/** Reads a new witness back before it is trusted, since an admission webhook may have changed what was written. */
export async function checkWitness(
  pass: Pass,
  witness: Witness,
): Promise<{ witness?: Witness; isUnread?: true }> {
  const { ports, declarations, spec, store } = pass;
  const isNeeded = spec.sources.some(({ kind }) => ports.source(kind, declarations).hasIdleWrites);
  if (!witness || !isNeeded || sameJson(lastWitness(pass), witness)) return { witness };
  const [content, copy] = await Promise.all([pass.content(), store.get(witness)]);
  if (content.kind === 'found' && copy.kind === 'found')
    return content.value.byTarget || store.holds(copy.value, content.value) ? { witness } : {};
  // The copies are right, so a failed read is no problem to report.
  return { isUnread: true };
}
