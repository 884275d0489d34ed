import type { Declarations } from '../model/declarations.js';
import type { SecretcastEvent } from '../model/events.js';
import type { Ports } from '../model/ports.js';
import type { Revision } from '../model/records.js';
import type { Unit } from '../model/unit.js';
import { digestOf } from '../state/digest.js';

/** False while EventBridge refuses. That must not fail the job, which would hold up the next rotation. */
export async function tryPublish(
  ports: Pick<Ports, 'events' | 'telemetry'>,
  events: readonly SecretcastEvent[],
  revisions: readonly Revision[] = [],
): Promise<boolean> {
  try {
    if (events.length > 0) await ports.events.publish(events);
    for (const { type, detail } of events) {
      const { id: eventId, replication, revision } = detail;
      const changeId = revisions.find(({ sequence }) => sequence === revision)?.changeId;
      ports.telemetry.info('published', { changeId, type, eventId, replication, revision });
    }
    return true;
  } catch {
    ports.telemetry.problem({
      code: 'AwsFailed',
      subject: 'EventBridge',
      cause: `${events.length} events were not all accepted.`,
      fix: 'Receipts are sent again. If it lasts, check that the worker may call, and can reach, PutEvents.',
    });
    return false;
  }
}

export const eventHeader = (
  { installation }: Declarations,
  { id, replication, member }: Unit,
  revision: number,
  occasion: string,
): { id: string; installation: string; replication: string; member?: string; revision: number } => ({
  id: digestOf([`${installation}/${id}/${revision}/${occasion}`]),
  installation,
  replication,
  member,
  revision,
});
