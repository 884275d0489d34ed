// What every job needs to know of a unit's revisions.
import { renderContent } from '../content/render.js';
import type { Declarations } from '../model/declarations.js';
import type { EnginePorts } from '../model/engine-ports.js';
import type { Revision, Rounds, UnitRecord } from '../model/records.js';
import type { Read } from '../model/result.js';
import type { Content, SourceVersion } from '../model/source.js';
import type { Unit, UnitSpec } from '../model/unit.js';
import { jsonDigest, sameJson } from '../state/digest.js';
import { targetsIn } from './placement.js';

export const releasedTo = (record: UnitRecord | undefined, cluster: string): Revision | undefined =>
  record?.revisions.find(({ clusters }) => clusters.includes(cluster));

/** The versions from which its content can best be read. */
export const latestVersions = ({ sources, equivalent }: Revision): readonly SourceVersion[] =>
  equivalent ?? sources;

/** Its source is gone, and the copies are to go with it. */
export const isWithdrawn = ({ spec, sources }: Pick<Revision, 'spec' | 'sources'>): boolean =>
  sources.some(
    ({ gone }) => gone === 'deselected' || (gone === 'deleted' && spec.onSourceDeleted === 'delete'),
  );

export const isSourceGone = ({ source }: UnitRecord): boolean => source.accepted.some(({ gone }) => gone);

/** It wants only the copies that it has. */
export const isClosed = (unit: Unit, record: UnitRecord): boolean =>
  unit.policy.sourceMayGo && isSourceGone(record);

/** A digest of the part of a declaration that decides a copy's keys. */
export const recipeOf = ({ sources, content: { keys, rename, template } }: UnitSpec): string =>
  jsonDigest({ sources, keys, rename, template });

/** Under changed rights, an older revision is served only if it does no more in its clusters than the unit may now. */
export function isStillAllowed(declarations: Declarations, unit: Unit, older: Revision): boolean {
  if (older.spec.authority === unit.spec.authority) return true;
  const clusters = declarations.clusters.filter(({ name }) => older.clusters.includes(name));
  const reachOf = (spec: UnitSpec): unknown => [
    [spec.sources, spec.adopt, spec.restart],
    clusters.map((cluster) => targetsIn(spec, cluster).map((target) => ({ ...target, clusters: [] }))),
  ];
  return sameJson(reachOf(older.spec), reachOf(unit.spec));
}

/** The round that a cluster's delivery must have reached. */
export const roundFor = ({ full, requests }: Rounds, cluster: string): number =>
  Math.max(full, ...requests.filter((it) => (it.cluster ?? cluster) === cluster).map(({ round }) => round));

/** The time of the last change of declarations that may have given the unit someone else's copies. */
export const declaredAt = (declarations: Declarations, unit: Unit): number =>
  Math.max(declarations.generation, unit.generation);

/** Whether the cluster's revision is surely no older than what another writer may have left there. */
export const mayTakeOver = (
  declarations: Declarations,
  unit: Unit,
  record: UnitRecord,
  cluster: string,
): boolean =>
  record.generation === unit.generation &&
  record.revisions[0].clusters.includes(cluster) &&
  record.source.confirmed?.generation === declaredAt(declarations, unit) &&
  record.source.confirmed.dueAt === undefined;

/** `absent` when a source no longer has its version. */
export async function readContent(
  ports: Pick<EnginePorts, 'source'>,
  declarations: Declarations,
  spec: UnitSpec,
  versions: readonly SourceVersion[],
): Promise<Read<Content>> {
  const reads = await Promise.all(
    spec.sources.map(async (source, index) => ({
      source,
      read: await ports.source(source.kind, declarations).read(source, versions[index] ?? source),
    })),
  );
  const parts = [];
  for (const { source, read } of reads) {
    if (read.kind !== 'found') return read;
    parts.push({ ...source, value: /* guard: sealed-value */ read.value });
  }
  return renderContent(spec.content, parts);
}

export const versionsOf = (all: readonly SourceVersion[]): SourceVersion[] =>
  all.map(({ id, version, address, gone }) => ({ id, version, address, gone }));

/** Whether the revision was made from these versions, and has the shape that the next change is compared with. */
export const standsFor = (revision: Revision, versions: readonly SourceVersion[]): boolean =>
  revision.hasContent && revision.shape !== undefined && sameJson(latestVersions(revision), versions);
