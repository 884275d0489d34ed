// Keeps a unit's history: what each revision was made of, by whom, and when it reached each cluster.
import type { History, PastRevision, SourceWrite } from '../../model/history.js';
import type { CoordinateJob } from '../../model/job.js';
import type { DeliveryReport, Revision, UnitRecord } from '../../model/records.js';
import { sameJson } from '../../state/digest.js';
import { isComplete } from '../status/unit.js';
import { isCertain } from './observe.js';

const MAX_REVISIONS = 10;
/** The record is written once for each cluster that reports, so a large fleet keeps fewer revisions. */
const MAX_JSON_LENGTH = 16_000;
const MIN_REVISIONS = 2;
const MAX_AUTHORS = 3;

function entryOf(revision: Revision, before: Revision | undefined): PastRevision {
  const { sequence, changedAt, spec, sources, hasContent } = revision;
  return {
    revision: sequence,
    changedAt,
    sources: sources.map((source, index) => ({
      ...source,
      pin: spec.sources[index]?.pin ?? '',
      isUnchanged:
        [...(before?.sources ?? []), ...(before?.equivalent ?? [])].some((it) => sameJson(it, source)) ||
        undefined,
    })),
    hasContent,
    isRedeclared: !sameJson(before?.spec, spec) || undefined,
    authors: [],
    reachedAt: {},
  };
}

/** A record that was stored without a history starts one with its newest revision. */
export const historyOf = ({ history, revisions: [newest], announced }: UnitRecord): History =>
  history ?? {
    revisions: [{ ...entryOf(newest, undefined), isRedeclared: undefined, isCompleted: announced.completed }],
    writes: [],
  };

const writeIn = ({ source, changedAt = 0 }: CoordinateJob): SourceWrite[] =>
  source?.author ? [{ ...source.author, source: source.id, at: changedAt }] : [];

/** A write belongs to the first revision after it. Its event may come before that revision, or minutes later. */
const revisionOf = (revisions: readonly PastRevision[], write: SourceWrite): PastRevision | undefined =>
  revisions.findLast(
    ({ revision, sources }) =>
      revision >= write.at &&
      sources.some(
        ({ id, version, isUnchanged }) =>
          id === write.source && !isUnchanged && (write.version ?? version) === version,
      ),
  );

function withAuthors(revisions: readonly PastRevision[], writes: readonly SourceWrite[]): PastRevision[] {
  return revisions.map((it) => {
    const names = writes.flatMap((write) => (revisionOf(revisions, write) === it ? write.name : []));
    return { ...it, authors: [...new Set([...it.authors, ...names])].slice(0, MAX_AUTHORS) };
  });
}

/** Whether the job names an author that the history lacks. If so it must run, even if its change was seen long ago. */
export function namesNewAuthor(record: UnitRecord, job: CoordinateJob): boolean {
  const { revisions, writes } = historyOf(record);
  const isNew = (write: SourceWrite): boolean =>
    writes.length < MAX_AUTHORS && !writes.some(({ name }) => name === write.name);
  return (
    !sameJson(withAuthors(revisions, writeIn(job)), revisions) ||
    (!isCertain(record.source) && writeIn(job).some(isNew))
  );
}

const completedAt = (report: DeliveryReport | undefined): number | undefined =>
  report && isComplete(report) ? report.revision : undefined;

function withArrival(
  past: PastRevision,
  earlier: PastRevision | undefined,
  cluster: string,
  stored: UnitRecord | undefined,
  record: UnitRecord,
  now: number,
): PastRevision {
  const [before, report] = [stored?.reports[cluster], record.reports[cluster]];
  if (!past.hasContent || completedAt(report) !== past.revision || completedAt(before) === past.revision)
    return past;
  // While guards are checked copy by copy, copies may differ, so an unchanged witness says nothing of the others.
  const isAlike = record.revisions.find(({ sequence }) => sequence === past.revision)?.guards.length === 0;
  const isUntouched =
    isAlike &&
    report?.witness &&
    before?.revision === earlier?.revision &&
    sameJson(before?.witness, report.witness);
  return {
    ...past,
    reachedAt: { [cluster]: now, ...past.reachedAt },
    isSameContent: isUntouched ? true : past.isSameContent,
  };
}

function bounded(revisions: readonly PastRevision[]): readonly PastRevision[] {
  const fits = revisions.length <= MAX_REVISIONS && JSON.stringify(revisions).length <= MAX_JSON_LENGTH;
  return fits || revisions.length <= MIN_REVISIONS ? revisions : bounded(revisions.slice(0, -1));
}

export function withHistory(
  stored: UnitRecord | undefined,
  record: UnitRecord,
  job: CoordinateJob,
  now: number,
): UnitRecord {
  const before = stored ? historyOf(stored) : { revisions: [], writes: [] };
  const [newest] = record.revisions;
  const last = stored?.revisions[0];
  const all = [...(newest.sequence === last?.sequence ? [] : [entryOf(newest, last)]), ...before.revisions];
  const writes = [...before.writes.filter(({ name }) => name !== job.source?.author?.name), ...writeIn(job)];

  const revisions = withAuthors(all, writes)
    .map((it, index) => withArrival(it, all[index + 1], job.delivered ?? '', stored, record, now))
    .map((it, index) => (index === 0 ? { ...it, isCompleted: record.announced.completed } : it));
  // Once the source is settled, a write that made no revision was an idle one, and must not be blamed for the next.
  const isSettled = isCertain(record.source) && !record.source.awaited;
  const open = isSettled ? [] : writes.filter((write) => !revisionOf(all, write));
  return { ...record, history: { revisions: bounded(revisions), writes: open.slice(-MAX_AUTHORS) } };
}
