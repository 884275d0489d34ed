// The events that a change of status calls for. Each is stored before it is sent, so its id never changes.
import type { SecretcastEvent } from '../../model/events.js';
import { distinct } from '../../model/problem.js';
import type { Announced, UnitRecord } from '../../model/records.js';
import { eventHeader } from '../publish.js';
import { isSourceGone } from '../revisions.js';
import { type Facts, rotationFailed, statusOf, type UnitStatus } from '../status/unit.js';

const MAX_EVENT_PROBLEMS = 10;
const MAX_EVENT_SOURCES = 50;
/** Only reached when EventBridge refuses for long. The oldest go, so that the record stays writable. */
const MAX_OUTBOX = 100;

type RecordFacts = Facts & { readonly record: UnitRecord };

function announce(record: UnitRecord, status: UnitStatus): Announced {
  const { announced, revisions, rollout, source } = record;
  const isDelivered = status.isCurrent && revisions[0].hasContent && !isSourceGone(record);
  const isRestarted = isDelivered && status.isRestarted;
  // A retry that is under way has not yet ended the failure.
  const isUnsure = status.state === 'Pending';
  return {
    completed: announced.completed || isDelivered || undefined,
    restarted: announced.restarted || isRestarted || undefined,
    failing: status.failures.length > 0 || (isUnsure && announced.failing) || undefined,
    haltedWave: rollout.halted && rollout.wave,
    failedRotations: source.failedRotations,
  };
}

function eventsFor(
  { declarations, unit, record }: RecordFacts,
  status: UnitStatus,
  next: Announced,
  now: number,
): SecretcastEvent[] {
  const { announced, revisions } = record;
  const [{ sequence, changedAt, sources, clusters: released }] = revisions;
  const header = (occasion: string): ReturnType<typeof eventHeader> =>
    eventHeader(declarations, unit, sequence, occasion);
  const progress = { counts: status.counts, secondsSinceChange: Math.max(0, now - changedAt) / 1000 };
  const completion = {
    ...progress,
    sources: sources.slice(0, MAX_EVENT_SOURCES).map(({ id, version = '' }) => ({ source: id, version })),
  };

  const events: SecretcastEvent[] = [];
  if (next.completed && !announced.completed)
    events.push({ type: 'Replication Completed', detail: { ...header('completed'), ...completion } });
  if (next.restarted && !announced.restarted)
    events.push({ type: 'Restarts Completed', detail: { ...header('restarted'), ...completion } });
  if (next.failing && !announced.failing) {
    const problems = status.failures.slice(0, MAX_EVENT_PROBLEMS);
    events.push({
      type: 'Replication Failed',
      detail: { ...header(`failed/${now}`), ...progress, problems },
    });
  }
  if (next.haltedWave !== undefined && next.haltedWave !== announced.haltedWave) {
    const gate = status.clusters.filter(({ cluster }) => released.includes(cluster));
    const detail = {
      ...header(`halted/${next.haltedWave}`),
      ...progress,
      problems: distinct([...status.problems, ...gate.flatMap((it) => it.problems)]).slice(
        0,
        MAX_EVENT_PROBLEMS,
      ),
      wave: next.haltedWave + 1,
      heldClusters: status.clusters.filter((it) => !gate.includes(it)).map(({ cluster }) => cluster),
    };
    events.push({ type: 'Replication Halted', detail });
  }
  for (const source of next.failedRotations?.filter((id) => !announced.failedRotations?.includes(id)) ?? [])
    events.push({
      type: 'Rotation Failed',
      detail: { ...header(`rotation/${source}/${now}`), problem: rotationFailed(source) },
    });
  return events;
}

/** Adds an event to the outbox for each state that has just begun. */
export function withReceipts(facts: RecordFacts, now: number): UnitRecord {
  const { record } = facts;
  const status = statusOf(facts);
  const announced = announce(record, status);
  const isBehind = !status.isCurrent && (record.behindSince !== undefined || status.failures.length > 0);
  return {
    ...record,
    announced,
    behindSince: isBehind ? (record.behindSince ?? now) : undefined,
    outbox: [...record.outbox, ...eventsFor(facts, status, announced, now)].slice(-MAX_OUTBOX),
  };
}
