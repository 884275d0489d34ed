// Decides what the accepted versions and the declaration mean for the unit. This alone makes revisions.
import { contentShape } from '../../content/shape.js';
import { versionMissing } from '../../model/notices.js';
import { isRetried, isTransient } from '../../model/problem.js';
import type { Refusal, Revision, SourceState, UnitRecord } from '../../model/records.js';
import type { Content, SourceVersion } from '../../model/source.js';
import { sameJson } from '../../state/digest.js';
import { nextSequence } from '../../state/records.js';
import { activeCluster, sourceMarkOf } from '../placement.js';
import { isWithdrawn, readContent, recipeOf, standsFor, versionsOf } from '../revisions.js';
import { hasRecipeOf, judgeChange, refusalOf } from './guards.js';
import { hasNewestContent, isIdleSince } from './idle-writes.js';
import { sharesNextRead, type Subject } from './observe.js';

const FREE_INTERRUPTIONS = 2;
const FIRST_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 60_000;
/** `newest` keeps its sequence unless there is a new revision. */
export interface Decision {
  readonly source: SourceState;
  readonly newest: Revision;
}

interface Situation extends Subject {
  readonly record: UnitRecord | undefined;
  readonly source: SourceState;
  readonly versions: readonly SourceVersion[];
}

function isBeingDelivered({ declarations, record }: Situation): boolean {
  const { sequence, clusters = [] } = record?.revisions[0] ?? {};
  return clusters.some(
    (name) => activeCluster(declarations, name) && record?.reports[name]?.revision !== sequence,
  );
}

/** A read that failed leaves the source undecided too, but says nothing of how busy it is. */
const wasPaused = ({ source }: Situation): boolean => Boolean(source.undecidedUntil);

/** A source that changes faster than it can be delivered gets a growing pause, in which a delivery can end. */
function pausedUntil(situation: Situation): number {
  const { sequence = 0, interruptions = 0 } = situation.record?.revisions[0] ?? {};
  const isBusy = isBeingDelivered(situation) || wasPaused(situation);
  if (interruptions < FREE_INTERRUPTIONS || !isBusy) return 0;
  return sequence + Math.min(MAX_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (interruptions - FREE_INTERRUPTIONS));
}

function changeTime({ ports, unit, job, record, source }: Situation): number {
  const newest = record?.revisions[0];
  const changed = source.accepted.filter(
    ({ id, version }) => !newest?.sources.some((it) => it.id === id && it.version === version),
  );
  const declaredAt = sameJson(newest?.spec, unit.spec) ? 0 : unit.generation;
  const changedAt = Math.max(job.changedAt ?? 0, declaredAt, ...changed.map((it) => it.changedAt));
  // A date from before the last revision cannot be this change's.
  return Math.min(changedAt > 0 && changedAt >= (newest?.changedAt ?? 0) ? changedAt : Infinity, ports.now());
}

function newRevision(
  situation: Situation,
  parts: Pick<Revision, 'sources' | 'equivalent' | 'hasContent' | 'shape' | 'wasTaken' | 'guards'>,
): Revision {
  const { ports, unit, job, record } = situation;
  const { sequence, interruptions = 0 } = record?.revisions[0] ?? {};
  return {
    changeId: job.changeId,
    sequence: nextSequence(sequence, ports.now()),
    changedAt: changeTime(situation),
    spec: unit.spec,
    ...parts,
    interruptions: isBeingDelivered(situation)
      ? interruptions + 1
      : wasPaused(situation)
        ? interruptions
        : undefined,
    clusters: [],
  };
}

const decided = (source: SourceState, verdict: Partial<SourceState> = {}): SourceState => ({
  ...source,
  refused: undefined,
  undecidedUntil: undefined,
  ...verdict,
});

/** The accepted versions give no content. The last good value stays, under the present declaration if it can. */
function keepLastGood(situation: Situation, verdict?: Partial<SourceState>): Decision {
  const { unit, record, versions } = situation;
  const source = decided(situation.source, verdict);
  const last = record?.revisions[0];
  const withdrawn = isWithdrawn({ spec: unit.spec, sources: versions });
  const isUnchanged = withdrawn ? sameJson(last?.sources, versions) : last && !isWithdrawn(last);
  if (last && isUnchanged && sameJson(last.spec, unit.spec)) return { source, newest: last };
  const alike = last && recipeOf(last.spec) === recipeOf(unit.spec) ? last : undefined;
  const {
    sources = versions,
    equivalent,
    hasContent = false,
  } = (!withdrawn && alike?.hasContent && alike) || {};
  const { shape, wasTaken, guards = [] } = (last && hasRecipeOf(situation, last) && last) || {};
  const parts = { sources, equivalent, hasContent, shape, wasTaken, guards };
  return { source, newest: newRevision(situation, parts) };
}

const stillStands = ({ unit, job, record }: Situation, { id, problem }: Refusal): boolean =>
  !isRetried(problem) && job.approve !== id && record?.generation === unit.generation;

async function decideOnContent(situation: Situation, content: Content): Promise<Decision> {
  const { unit, job, record, source, versions } = situation;
  const candidate = { versions, content };
  const last = record?.revisions[0];
  const shape = contentShape(content);
  if (
    /* guard: idle-write */ record &&
    last?.hasContent &&
    sameJson(last.spec, unit.spec) &&
    (await hasNewestContent(situation, record, candidate))
  ) {
    const equivalent = sameJson(last.sources, versions) ? undefined : versions;
    return { source: decided(source), newest: { ...last, equivalent, shape } };
  }
  // A write that leaves the content as it was keeps the held change's id, so that its approval still counts.
  const { refused } = source;
  const held = refused && (await isIdleSince(situation, refused.sources, candidate)) ? refused : undefined;
  if (held && stillStands(situation, held))
    return keepLastGood(situation, { refused: { ...held, sources: versions } });
  const { problem, guards } = judgeChange(
    situation,
    record,
    content,
    /* guard: approved-version */ held !== undefined && held.id === job.approve,
  );
  if (problem) return keepLastGood(situation, { refused: refusalOf(versions, problem) });
  return {
    source: decided(source),
    newest: newRevision(situation, { sources: versions, hasContent: true, shape, guards }),
  };
}

export async function chooseRevision(
  subject: Subject,
  record: UnitRecord | undefined,
  source: SourceState,
): Promise<Decision> {
  const { ports, declarations, unit, job } = subject;
  if (record && sharesNextRead(subject, record)) return { source, newest: record.revisions[0] };
  const versions = versionsOf(source.accepted);
  const situation = { ...subject, record, source, versions };
  if (versions.some(({ version }) => version === undefined)) return keepLastGood(situation);

  if (record && sameJson(record.revisions[0].spec, unit.spec)) {
    const [newest] = record.revisions;
    const { refused } = source;
    if (standsFor(newest, versions)) return { source: decided(source), newest };
    if (refused && sameJson(refused.sources, versions) && stillStands(situation, refused))
      return { source: decided(source, { refused }), newest };
    const undecidedUntil = job.approve === undefined ? pausedUntil(situation) : 0;
    if (undecidedUntil > ports.now()) return { source: { ...source, undecidedUntil }, newest };
  }

  const content = await readContent(ports, declarations, unit.spec, versions);
  if (content.kind === 'found') return decideOnContent(situation, content.value);
  const problem =
    content.kind === 'unknown'
      ? content.problem
      : versionMissing(sourceMarkOf(unit.spec), record?.attempts ?? 0);
  if (!isTransient(problem)) return keepLastGood(situation, { refused: refusalOf(versions, problem) });
  // What was refused under another declaration has yet to be judged under this one.
  const refused = record?.generation === unit.generation ? source.refused : undefined;
  return keepLastGood(situation, { refused, undecidedUntil: 0, problems: [...source.problems, problem] });
}
