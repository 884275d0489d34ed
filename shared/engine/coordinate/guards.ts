// Keeps a bad change of a source from becoming a revision.
import { brokenPairProblem, lostKeysProblem } from '../../content/shape.js';
import { isTransient, type Problem } from '../../model/problem.js';
import type { Guard, Refusal, Revision, Shape, UnitRecord } from '../../model/records.js';
import type { Content, SourceVersion } from '../../model/source.js';
import type { Unit } from '../../model/unit.js';
import { jsonDigest } from '../../state/digest.js';
import { clustersOf, sourceMarkOf } from '../placement.js';
import { latestVersions, recipeOf } from '../revisions.js';
import type { Subject } from './observe.js';

export const refusalOf = (sources: readonly SourceVersion[], problem: Problem): Refusal => ({
  id: jsonDigest(sources),
  sources,
  problem,
});

const GUARDS: readonly Guard[] = ['keys', 'pairs'];

/** The guards of the newest revision that some delivery has yet to apply. */
function openGuards({ declarations, unit }: Subject, { revisions, reports }: UnitRecord): readonly Guard[] {
  const [{ sequence, guards, hasContent }] = revisions;
  const hasPassed = clustersOf(declarations, unit.spec).every(({ name }) => {
    const report = reports[name];
    return (
      report?.revision === sequence &&
      report.listed &&
      !report.problems.some((it) => isTransient(it) || it.code === 'Held')
    );
  });
  return hasContent && hasPassed ? [] : guards;
}

/**
 * Remembers that some copy took the newest revision. A later report may not show this, if its cluster is out of reach
 * or the last good version cannot be read.
 */
export function noteTaken(record: UnitRecord): UnitRecord {
  const [newest, ...older] = record.revisions;
  const isTaken = Object.values(record.reports).some(
    (it) => it.revision === newest.sequence && it.current > 0,
  );
  return isTaken ? { ...record, revisions: [{ ...newest, wasTaken: true }, ...older] } : record;
}

/** A source whose cluster was renamed is still the same source. */
export const hasRecipeOf = ({ declarations, unit: { spec } }: Subject, revision: Revision): boolean =>
  [spec, ...declarations.formerSpecsOf(spec)].map(recipeOf).includes(recipeOf(revision.spec));

/** The shape that copies are known to have. A revision that no copy took may itself be the bad change. */
function shapeOfCopies({ revisions: [newest], reports }: UnitRecord): Shape | undefined {
  const hasCopies = Object.values(reports).some(({ revision, copies, current }) =>
    newest.guards.length > 0 && !newest.wasTaken ? revision === newest.sequence && current > 0 : copies > 0,
  );
  return hasCopies ? newest.shape : undefined;
}

/** Checks each source by itself, since other sources or a template's defaults could hide that one was emptied. */
function emptiedSource(unit: Unit, before: Shape | undefined, { parts = [] }: Content): Problem | undefined {
  return parts
    .map((data, index) => {
      const shape = before?.parts?.[index];
      return shape && lostKeysProblem(unit.spec.sources[index]?.id ?? '', unit, shape, data, false);
    })
    .find(Boolean);
}

/** Judges new data against the last good value. `guards` are what the deliveries must check against the copies. */
export function judgeChange(
  subject: Subject,
  record: UnitRecord | undefined,
  content: Content,
  isApproved: boolean,
): { problem?: Problem; guards: readonly Guard[] } {
  const { unit } = subject;
  const { spec } = unit;
  const isEdited = record && !hasRecipeOf(subject, record.revisions[0]);
  const mayLoseKeys = isApproved || spec.holdChanges === false || isEdited;
  const known = record && shapeOfCopies(record);
  // Where copies differ, only each one can say what it would lose.
  const shape = content.byTarget ? undefined : known;
  const guards = (record && shape ? openGuards(subject, record) : GUARDS).filter(
    (guard) => guard !== 'keys' || !mayLoseKeys,
  );
  const source = sourceMarkOf(spec);
  const lostKeys = mayLoseKeys
    ? undefined
    : ((shape && lostKeysProblem(source, unit, shape, content.data)) ?? emptiedSource(unit, known, content));
  return { problem: (shape && brokenPairProblem(source, shape, content.data)) ?? lostKeys, guards };
}

/** Once one delivery's guard has refused the newest revision, no other may write it. */
export function takeUpRefusal(record: UnitRecord): UnitRecord {
  const [newest, ...older] = record.revisions;
  const problem = Object.values(record.reports).find(
    (it) => it.revision === newest.sequence && it.refusal,
  )?.refusal;
  if (!problem || !newest.hasContent) return record;
  return {
    ...record,
    source: { ...record.source, refused: refusalOf(latestVersions(newest), problem) },
    revisions: [{ ...newest, hasContent: false, shape: undefined }, ...older],
  };
}
