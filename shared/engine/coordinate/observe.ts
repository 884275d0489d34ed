// Reads the metadata of a unit's sources, and decides when to read it again.
import type { Declarations } from '../../model/declarations.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import type { CoordinateJob } from '../../model/job.js';
import type { SourceState, UnitRecord } from '../../model/records.js';
import type { AcceptedVersion } from '../../model/source.js';
import type { Unit } from '../../model/unit.js';
import { sameJson } from '../../state/digest.js';
import { declaredAt, versionsOf } from '../revisions.js';

const NAMED_VERSION_WAIT_MS = 30_000;
const EAGER_READ_MS = 1000;
/** Lambda lets no function run longer. */
const LONGEST_DEPLOY_MS = 900_000;

/** One run of `coordinate`. */
export interface Subject {
  readonly ports: EnginePorts;
  readonly declarations: Declarations;
  readonly unit: Unit;
  readonly job: CoordinateJob;
}

/** How old a read of the unit's sources may be. */
export const lagMsOf = ({ ports, declarations, unit }: Subject): number =>
  Math.max(0, ...unit.spec.sources.map(({ kind }) => ports.source(kind, declarations).lagMs));

/** A lagging read may not show the hinted change yet, so plan another, unless the hinted version was already seen. */
function awaitHint(
  subject: Subject,
  open: SourceState['awaited'],
  accepted: readonly AcceptedVersion[],
): SourceState['awaited'] {
  const { source: hint, cause } = subject.job;
  const lagMs = lagMsOf(subject);
  if (lagMs === 0 || !(hint || cause === 'refresh')) return open;
  const now = subject.ports.now();
  if (hint?.version === undefined) return { ...open, until: Math.max(open?.until ?? 0, now + lagMs) };
  // A merge may follow two labels of one secret, and the hint does not say which of them moved.
  const named = accepted.filter(({ id }) => id === hint.id);
  if (named.length > 0 && named.every(({ version }) => version === hint.version)) return open;
  return { until: now + NAMED_VERSION_WAIT_MS, eagerSince: now };
}

/** A failed rotation stands until that secret rotates, changes version or stops being a source. */
function failedRotations(
  { source: hint }: CoordinateJob,
  before: SourceState | undefined,
  accepted: readonly AcceptedVersion[],
): string[] {
  const versions = (all: readonly AcceptedVersion[], id: string): unknown[] =>
    all.filter((it) => it.id === id).map(({ version }) => version);
  const failed = new Set(
    before?.failedRotations.filter((id) => sameJson(versions(before.accepted, id), versions(accepted, id))),
  );
  if (hint?.rotation === 'failed' && versions(accepted, hint.id).length > 0) failed.add(hint.id);
  if (hint?.rotation === 'succeeded') failed.delete(hint.id);
  return [...failed];
}

/**
 * An event that came soon after the last read of a costly source gets no read of its own. Every event is
 * followed by one more read once the lag has passed, and a burst shares that one.
 */
export function sharesNextRead({ ports, declarations, unit, job }: Subject, record: UnitRecord): boolean {
  const source = unit.spec.sources.find(({ id }) => id === job.source?.id);
  if (!source || job.cause !== 'event' || record.generation !== unit.generation) return false;
  const client = ports.source(source.kind, declarations);
  const isSoon = (job.hintedAt ?? Infinity) < record.source.observedAt + client.lagMs;
  return isSoon && client.isCostly?.(source) === true;
}

export async function observe(subject: Subject, previous: UnitRecord | undefined): Promise<SourceState> {
  const { ports, declarations, unit, job } = subject;
  const before = previous?.source;
  if (before && sharesNextRead(subject, previous))
    return { ...before, awaited: awaitHint(subject, before.awaited, before.accepted) };
  const startedAt = ports.now();
  const reads = await Promise.all(
    unit.spec.sources.map(async (source) => {
      const client = ports.source(source.kind, declarations);
      const known = before?.accepted.find(({ id, pin }) => id === source.id && pin === source.pin);
      const read = await client.observe(source);
      // Tracing costs more reads, so do it only if deleting the source would delete its copies.
      const traced =
        read.kind === 'found' && unit.spec.onSourceDeleted === 'delete'
          ? await client.trace?.(source, known, read.value)
          : undefined;
      return { source, client, known, read: traced ?? read };
    }),
  );
  const interval = { startedAt, endedAt: ports.now() };
  const accepted = reads.map(({ source: { id, pin }, client, known, read }) => {
    if (read.kind !== 'found') return known ?? { id, pin, changedAt: 0 };
    const { warning: _warning, ...seen } = read.value;
    return client.accept(known, { ...seen, pin }, interval);
  });
  const warnings = reads.flatMap(({ read }) => (read.kind === 'found' && read.value.warning) || []);
  const problems = reads.flatMap(({ read }) => (read.kind === 'unknown' ? read.problem : []));

  const isAwaitOver = problems.length === 0 && startedAt >= (before?.awaited?.until ?? 0);
  const wasMissed =
    job.cause === 'sweep' &&
    previous?.generation === unit.generation &&
    before?.problems.length === 0 &&
    !sameJson(versionsOf(before.accepted), versionsOf(accepted));
  return {
    ...before,
    accepted,
    problems,
    warnings: warnings.length > 0 ? warnings : undefined,
    observedAt: startedAt,
    awaited: awaitHint(subject, isAwaitOver ? undefined : before?.awaited, accepted),
    failedRotations: failedRotations(job, before, accepted),
    missedAt: wasMissed ? startedAt : job.cause === 'event' ? undefined : before?.missedAt,
  };
}

/** Whether the newest revision stands for the source as it was at `observedAt`, give or take its lag. */
export const isCertain = ({ problems, accepted, refused, undecidedUntil }: SourceState): boolean =>
  problems.length === 0 && !refused && undecidedUntil === undefined && !accepted.some((it) => it.unconfirmed);

/**
 * Before a deploy, another writer may have put a newer value in the copies, and events may have been ignored. So the
 * source is read once more, late enough that a lagging read cannot predate the deploy.
 */
export function confirmDeploy(subject: Subject, source: SourceState, isRedeclared: boolean): SourceState {
  const { confirmed } = source;
  const generation = declaredAt(subject.declarations, subject.unit);
  const lagMs = lagMsOf(subject);
  const begun = confirmed?.generation === generation ? confirmed : undefined;
  if (begun && begun.dueAt === undefined) return source;
  // A deploy may write the head long after the time in it, so for a recent deploy, wait from when we first saw it.
  const isLate = lagMs === 0 || source.observedAt >= (begun?.dueAt ?? generation + LONGEST_DEPLOY_MS + lagMs);
  if (isLate && isCertain(source)) return { ...source, confirmed: { generation } };
  const isAsked = isRedeclared || subject.job.cause === 'confirm' || confirmed?.dueAt !== undefined;
  return isAsked && !begun
    ? { ...source, confirmed: { generation, dueAt: subject.ports.now() + lagMs } }
    : source;
}

/** The times at which the source is to be observed again. One that has passed waits for the next retry. */
export function observationTimes({
  accepted,
  awaited,
  confirmed,
  undecidedUntil,
  observedAt,
}: SourceState): number[] {
  const eagerAt =
    awaited?.eagerSince !== undefined && observedAt < awaited.until
      ? observedAt + Math.max(EAGER_READ_MS, observedAt - awaited.eagerSince)
      : undefined;
  return [
    ...accepted.map((it) => it.unconfirmed?.confirmAt),
    awaited?.until,
    eagerAt,
    confirmed?.dueAt,
    undecidedUntil,
  ].filter((time): time is number => time !== undefined && time > observedAt);
}
