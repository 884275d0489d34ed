// Chooses a unit's revision, releases it wave by wave, and publishes its receipts.
import type { EnginePorts } from '../../model/engine-ports.js';
import type { CoordinateJob } from '../../model/job.js';
import { isFailure } from '../../model/notices.js';
import type { Item } from '../../model/ports.js';
import type { Problem } from '../../model/problem.js';
import type { DeliveryRecord, SourceState, UnitRecord } from '../../model/records.js';
import { sameJson } from '../../state/digest.js';
import { deliveryKey, headKey, ownRecord, read, unitKey, write } from '../../state/records.js';
import { isClosed, isStillAllowed } from '../revisions.js';
import { measure } from '../status/measurements.js';
import { statusOf } from '../status/unit.js';
import { isHintCovered, isStaleTimer, nextAttempts, retryAt, setTimer } from '../timer.js';
import { noteTaken, takeUpRefusal } from './guards.js';
import { namesNewAuthor, withHistory } from './history.js';
import { confirmDeploy, isCertain, lagMsOf, observationTimes, observe, type Subject } from './observe.js';
import { demandsOf, flushOutbox, timerJob } from './outbox.js';
import { withReceipts } from './receipts.js';
import { awaitPrunes, takeUpReports } from './reports.js';
import { chooseRevision } from './revision.js';
import { abandonRollout, advanceRollout, startWave, wavesOf } from './rollout.js';
import { addRequest, answerRequests, fullRound } from './rounds.js';

const problemsOf = ({ problems, warnings = [], refused }: SourceState): Problem[] => [
  ...problems,
  ...warnings,
  ...(refused ? [refused.problem] : []),
];

/** What a delivery's outcome depends on, apart from its revision. */
const availabilityOf = ({ refused, accepted }: SourceState): unknown => [
  !refused,
  accepted.map(({ gone }) => !gone),
];

/** Observes the sources, and folds what they say into the record. */
async function takeUpSource(subject: Subject, previous: UnitRecord | undefined): Promise<UnitRecord> {
  const { ports, declarations, unit, job } = subject;
  const { source, newest } = await chooseRevision(subject, previous, await observe(subject, previous));
  for (const problem of problemsOf(source).filter(isFailure)) ports.telemetry.problem(problem);
  const now = ports.now();
  const kept = newest.sequence === previous?.revisions[0].sequence ? previous : undefined;
  const older = (previous?.revisions ?? [])
    .slice(kept ? 1 : 0)
    .filter((revision) => isStillAllowed(declarations, unit, revision));
  const isRedeclared = previous?.generation !== unit.generation;
  const isFresh = isRedeclared || (job.cause === 'refresh' && !job.request);
  const rereadsAll = isFresh || (kept && !sameJson(availabilityOf(kept.source), availabilityOf(source)));
  const rounds = addRequest(
    rereadsAll ? fullRound(previous?.rounds, now) : previous.rounds,
    job.request,
    source.observedAt,
  );
  return {
    reports: {},
    pruneProblems: {},
    outbox: [],
    ...previous,
    generation: unit.generation,
    source: confirmDeploy(subject, source, isRedeclared),
    revisions: [newest, ...older],
    // The unit may have been paused, which must not use up a wave's timeout or count as a stall.
    rollout: kept
      ? { ...kept.rollout, ...(isRedeclared && { startedAt: now, heldSince: undefined }) }
      : startWave(0, now, previous?.rollout),
    rounds: isCertain(source)
      ? answerRequests(rounds, newest.sequence, source.observedAt - /* guard: read-lag */ lagMsOf(subject))
      : rounds,
    announced: kept?.announced ?? { failedRotations: previous?.announced.failedRotations },
    behindSince: kept ? kept.behindSince : (previous?.behindSince ?? newest.changedAt),
    attempts: nextAttempts(problemsOf(source), isFresh ? 0 : previous.attempts),
  };
}

function resumeIfApproved(record: UnitRecord, { resume }: CoordinateJob, now: number): UnitRecord {
  const { rollout, revisions } = record;
  const isApproved =
    rollout.halted && resume?.revision === revisions[0].sequence && resume.wave === rollout.wave;
  return isApproved ? { ...record, rollout: startWave(rollout.wave + 1, now) } : record;
}

/** The record after this job, with its timer set. */
async function advance(
  subject: Subject,
  stored: UnitRecord | undefined,
  delivery: DeliveryRecord | undefined,
): Promise<UnitRecord> {
  const { ports, declarations, unit, job } = subject;
  const isReportOnly = job.cause === 'progress' && stored?.generation === unit.generation;
  const reported = takeUpRefusal(
    noteTaken(
      await takeUpReports(subject, isReportOnly ? stored : await takeUpSource(subject, stored), delivery),
    ),
  );
  const now = ports.now();
  const waves = wavesOf(declarations, unit.spec);
  const resumed = resumeIfApproved(reported, job, now);
  const rollout = advanceRollout(
    isClosed(unit, resumed) ? abandonRollout(resumed, waves) : resumed,
    waves,
    now,
  );
  const record = withHistory(
    stored,
    withReceipts({ declarations, unit, record: rollout.record }, now),
    job,
    now,
  );
  const { source, attempts } = record;
  const times = [
    ...rollout.times,
    ...observationTimes(source),
    ...(await awaitPrunes(subject, record)),
    ...retryAt(problemsOf(source), attempts, source.observedAt),
  ];
  return {
    ...record,
    wakeAt: await setTimer(ports, timerJob(subject), times, { recorded: stored?.wakeAt, fired: job.wakeAt }),
    dispatchDue:
      stored?.dispatchDue || !sameJson(stored && demandsOf(stored), demandsOf(record)) || undefined,
  };
}

function isCovered(subject: Subject, record: UnitRecord): boolean {
  const { unit, job } = subject;
  const { generation, wakeAt, source } = record;
  const isSeen =
    lagMsOf(subject) === 0 &&
    source.missedAt === undefined &&
    isHintCovered(job, source.observedAt) &&
    !namesNewAuthor(record, job);
  return generation === unit.generation && (isSeen || isStaleTimer(job, wakeAt));
}

export async function coordinate(job: CoordinateJob, ports: EnginePorts): Promise<void> {
  const deliveryKeys = job.delivered === undefined ? [] : [deliveryKey(job.unit, job.delivered)];
  const [head, item, delivery] = await read(ports.table, [headKey, unitKey(job.unit), ...deliveryKeys]);
  const declarations = await ports.declarationsAt(head);
  const unit = declarations?.units.get(job.unit);
  // The unit was removed during that delivery, whose copies the deploy's sweep may not have seen.
  if (!unit && job.delivered !== undefined)
    return ports.queue.send([{ kind: 'prune', cluster: job.delivered, hintedAt: ports.now() }]);
  if (!declarations || !unit || /* guard: paused-unit */ unit.paused) return;
  const subject = { ports, declarations, unit, job };
  const stored = ownRecord(declarations, unit, item?.body);
  // The record is newer than the head that was read. Try again, or an older declaration would become a newer revision.
  if (stored && stored.generation > unit.generation) return ports.queue.send([job]);
  if (item && stored && isCovered(subject, stored)) return flushOutbox(subject, item);
  // Wait out the lag after a deploy that changes the sources. The copies may exist already, under another name or from
  // before the table was lost, and a lagging read could be older than they are.
  const waitMs = unit.generation + lagMsOf(subject) - ports.now();
  if (lagMsOf(subject) > 0 && waitMs > 0 && !sameJson(stored?.revisions[0].spec.sources, unit.spec.sources))
    return ports.queue.sendLater(job, waitMs);

  const record = await advance(subject, stored, delivery?.body);
  const saved: Item<UnitRecord> | undefined =
    item && sameJson(record, item.body) ? item : await write(ports, unitKey(unit.id), record, item);
  if (!saved) return ports.queue.send([job]);
  await flushOutbox(subject, saved);
  const facts = { declarations, unit, record };
  const status = statusOf(facts);
  const { replication, member } = unit;
  ports.telemetry.info('coordinated', {
    replication,
    member,
    cause: job.cause,
    revision: record.revisions[0].sequence,
    state: status.state,
  });
  measure(ports, [{ ...facts, status }]);
}
