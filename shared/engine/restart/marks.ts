// Takes the marks that ask for a restart off the copies whose workloads have had it.
import { type SecretMetadata, versionOf, without } from '../../model/kubernetes.js';
import { ANNOTATION, isRestartMark, targetOf } from '../../model/marks.js';
import { pending } from '../../model/notices.js';
import type { Problem } from '../../model/problem.js';
import type { DeliveryRecord } from '../../model/records.js';
import type { Metadata } from '../../model/target.js';
import { formatChanges } from '../../state/changes-mark.js';
import type { Assignment } from '../copies/assignment.js';
import { changesOn } from '../copies/changes.js';
import { slotOf, tokenOf } from '../copies/places.js';
import { inParallel, timeSlice } from '../parallel.js';

/** This write moves the copy's `writtenAt`, which dates its changes, so each `landedAt` goes into the mark. */
const settled = (copy: SecretMetadata, now: number): Metadata => ({
  labels: copy.labels,
  annotations: {
    ...without(copy.annotations, isRestartMark),
    [ANNOTATION.changes]: formatChanges(changesOn(copy, now).map((it) => ({ ...it, isDue: undefined }))),
  },
});

/** With the marks gone, a tool that applies a workload again, and drops our stamp, causes no second restart. */
export async function clearMarks(
  { ports, store, cluster }: Assignment,
  delivery: DeliveryRecord,
  copies: readonly SecretMetadata[],
): Promise<{ delivery: DeliveryRecord; copies: ReadonlySet<SecretMetadata>; problems: Problem[] }> {
  const hasTime = timeSlice(ports.now);
  const writes = await inParallel(copies, async (copy) => ({
    copy,
    write: hasTime() ? await store.relabel(copy, settled(copy, ports.now())) : undefined,
  }));
  const places = { ...delivery.places };
  let { witness } = delivery;
  const cleared = new Set<SecretMetadata>();
  const problems: Problem[] = [];
  for (const { copy, write } of writes) {
    if (write?.kind === 'done') {
      cleared.add(copy);
      // Only marks changed, so a copy that was verified still is.
      if (places[slotOf(copy)] === tokenOf(copy)) places[slotOf(copy)] = tokenOf(write.version);
      if (witness?.version === versionOf(copy)) witness = { ...witness, version: versionOf(write.version) };
    } else if (write?.kind === 'failed') problems.push(write.problem);
    else problems.push(pending(targetOf(cluster.name, copy), 'Its restart has yet to be recorded.'));
  }
  return { delivery: { ...delivery, places, witness }, copies: cleared, problems };
}
