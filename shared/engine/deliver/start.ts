// Sets up a pass: what it may ask for lazily, and when it must stop writing.
import type { DeliverJob } from '../../model/job.js';
import { keyOf } from '../../model/kubernetes.js';
import { held, versionMissing } from '../../model/notices.js';
import { type Result, unknown } from '../../model/result.js';
import type { Content } from '../../model/source.js';
import { sameJson } from '../../state/digest.js';
import { readEach, unitKey } from '../../state/records.js';
import { type Assignment, type Supersession, supersession } from '../copies/assignment.js';
import { originOf } from '../copies/marks.js';
import { timeSlice } from '../parallel.js';
import { sourceMarkOf } from '../placement.js';
import { isSourceGone, latestVersions, readContent } from '../revisions.js';
import { recentRepairs } from './repairs.js';
import { readReplacements } from './replacements.js';
import type { Pass } from './types.js';

/** What a pass has learnt so far. */
export interface Progress {
  content?: Promise<Result<Content>>;
  supersededBy?: Supersession;
  isOutOfTime?: boolean;
}

export const isStopped = ({ supersededBy, isOutOfTime = false }: Progress): boolean =>
  supersededBy !== undefined || isOutOfTime;

async function contentOf({
  ports,
  declarations,
  record,
  revision,
  cluster,
  item,
}: Assignment): Promise<Result<Content>> {
  const source = sourceMarkOf(revision.spec);
  // An older revision, behind a wave, would fill a relabelled cluster with its former environment's values.
  const labels = revision.spec.content.clusterLabels?.[cluster.name];
  const isRelabelled = labels !== undefined && !sameJson(labels, cluster.labels ?? {});
  const read =
    revision.hasContent && !isRelabelled
      ? await readContent(ports, declarations, revision.spec, latestVersions(revision))
      : undefined;
  if (read && read.kind !== 'absent') return read;
  const isExpected = revision === record.revisions[0] && !record.source.refused && !isSourceGone(record);
  if (read && isExpected)
    return unknown(
      versionMissing(source, item?.body.revision === revision.sequence ? item.body.attempts : 0),
    );
  const cause = `The source has no good version that is released to ${cluster.name}, so copies there are not repaired or created.`;
  return unknown(held(source, cause));
}

export async function startPass(
  job: DeliverJob,
  assignment: Assignment,
): Promise<{ pass: Pass; progress: Readonly<Progress> }> {
  const { ports, declarations, unit, record, revision, item } = assignment;
  const siblingIds = declarations.siblingsOf(unit).map(({ id }) => id);
  const [replacements, siblings] = await Promise.all([
    readReplacements(assignment),
    readEach(ports.table, siblingIds, unitKey),
  ]);
  // A deploy or a `refresh` may well have ended a fight.
  const last = item && item.body.round >= record.rounds.full ? item.body : undefined;
  const hasTime = timeSlice(ports.now);
  const progress: Progress = {};
  const pass: Pass = {
    ...assignment,
    spec: revision.spec,
    origin: originOf(revision),
    goneSiblings: new Set([...siblings].filter(([, it]) => isSourceGone(it)).map(([id]) => id)),
    repairs: last ? recentRepairs(last.repairs, last.revision !== revision.sequence, ports.now()) : {},
    edits: new Map(job.edits?.map((edit) => [keyOf(edit), edit])),
    replacements,
    content: () => (progress.content ??= contentOf(assignment)),
    newFence: () => {
      let checked: Promise<Supersession | undefined> | undefined;
      return async () => {
        const supersededBy = await (checked ??= supersession(assignment));
        progress.supersededBy ??= supersededBy;
        progress.isOutOfTime ||= !hasTime();
        return !isStopped(progress);
      };
    },
  };
  return { pass, progress };
}
