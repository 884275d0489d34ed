// From a change of a source, of any kind, to the jobs of those who read it.
import { readableName, sourceId, sourcesOf } from '../config/replication.js';
import type { Source } from '../config/schema.js';
import { activeIn, type Declared, type Deployment } from '../generators/deployment.js';
import { type Job, unitId } from '../model/job.js';
import type { SourceChange } from '../sources/kind.js';

export interface Reader<Spec> {
  readonly declared: Declared;
  /** The variant, if the source has cluster variables. */
  readonly member?: string;
  readonly source: Source;
  readonly spec: Spec;
}

/** The readers of the sources for which `specOf` gives an answer. Leaves out what is paused. */
export const readersOf = <Spec>(
  deployment: Deployment,
  specOf: (source: Source) => Spec | undefined,
): Reader<Spec>[] =>
  activeIn(deployment).flatMap((declared) =>
    (declared.variants ?? [{ replication: declared.replication }]).flatMap(({ member, replication }) =>
      sourcesOf(replication).flatMap((source) => {
        const spec = specOf(source);
        return spec ? [{ declared, member, source, spec }] : [];
      }),
    ),
  );

function jobFor<Spec>(
  deployment: Deployment,
  { declared, member, source, spec }: Reader<Spec>,
  change: SourceChange<Spec>,
  now: number,
): Job | undefined {
  const said = change.hintFor(spec, deployment.config);
  if (!said) return undefined;
  const { name = change.name } = said;
  const hint = name === undefined ? undefined : { ...said, id: sourceId(source, name), name };
  if (hint && readableName(deployment.config, source, hint.id) === undefined) return undefined;
  const replication = declared.replication.name;
  const unit = unitId(replication, declared.set ? (hint?.id ?? '') : member);
  const details = { cause: 'event', changedAt: change.changedAt, source: hint, hintedAt: now } as const;
  return deployment.units.has(unit)
    ? { kind: 'coordinate', unit, ...details }
    : { kind: 'expand', replication, ...details };
}

export const changeJobs = <Spec>(
  deployment: Deployment,
  readers: readonly Reader<Spec>[],
  change: SourceChange<Spec>,
  now: number,
): Job[] => readers.flatMap((reader) => jobFor(deployment, reader, change, now) ?? []);

/** Of several changes to one source, the last is the one to report. */
export const latestOfEach = (jobs: readonly Job[]): Job[] => [
  ...new Map(jobs.map((job) => [JSON.stringify({ ...job, changedAt: 0 }), job])).values(),
];
