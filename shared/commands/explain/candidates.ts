// The units of a replication that could want one Secret: as the table has them, or else as their sources say.
import { targetsIn } from '../../engine/placement.js';
import { isClosed, latestVersions, releasedTo } from '../../engine/revisions.js';
import { type State, statusOf } from '../../engine/status/unit.js';
import type { Declared, Deployment } from '../../generators/deployment.js';
import { compileSet } from '../../generators/sets/members.js';
import type { SecretMetadata } from '../../model/kubernetes.js';
import { sourceMissing } from '../../model/notices.js';
import type { Table } from '../../model/ports.js';
import { type Problem } from '../../model/problem.js';
import type { Revision } from '../../model/records.js';
import { type Read } from '../../model/result.js';
import type { Unit } from '../../model/unit.js';
import { sourceClient, type SourcePorts } from '../../sources/clients.js';
import { observeSources } from '../../worker/check.js';
import { readFacts, setProblems } from '../facts.js';
import { type Location } from './interest.js';

export interface Question extends Location {
  readonly ports: SourcePorts;
  readonly deployment: Deployment;
  /** Absent when nothing is deployed. */
  readonly table: Table | undefined;
  readonly live: Read<SecretMetadata>;
}

/** How one unit stands in the cluster. */
interface Candidate {
  readonly unit: Unit;
  readonly revision: (Pick<Revision, 'spec' | 'sources'> & Partial<Revision>) | undefined;
  readonly isClosed?: boolean;
  readonly state?: State;
  readonly problems: readonly Problem[];
}

export interface Candidates {
  readonly candidates: readonly Candidate[];
  /** Why a set's members are not all known. */
  readonly problems: readonly Problem[];
}

async function recorded(
  { deployment, cluster, secret }: Question,
  table: Table,
  declared: Declared,
): Promise<Candidates> {
  const units = declared.units.filter(
    ({ member, spec }) =>
      member === undefined ||
      (spec.targets.some(({ name }) => name === secret.name) &&
        (declared.set || targetsIn(spec, cluster).length > 0)),
  );
  const [facts] = await readFacts(table, deployment, [{ ...declared, units }]);
  const candidates = (facts?.units ?? []).map((it): Candidate => {
    const { clusters, problems } = statusOf(it);
    const here = clusters.find((each) => each.cluster === cluster.name);
    const released = releasedTo(it.record, cluster.name);
    const revision = released && { ...released, sources: latestVersions(released) };
    return {
      unit: it.unit,
      revision,
      isClosed: it.record && isClosed(it.unit, it.record),
      state: here?.state,
      problems: [...problems, ...(here?.problems ?? [])],
    };
  });
  return { candidates, problems: facts ? setProblems(facts) : [] };
}

async function observed({ ports, config, cluster }: Question, declared: Declared): Promise<Candidates> {
  const { replication, set } = declared;
  const all = await observeSources((kind) => sourceClient(ports, config, kind), replication, [cluster]);
  if (all.kind === 'unknown') return { candidates: [], problems: [all.problem] };
  const members = all.value.map(({ source }) => source.id);
  const { units } = set
    ? compileSet(config, { ...declared, source: set.source, roster: { members } })
    : {
        units: declared.units.filter(
          ({ member, spec }) => member === undefined || targetsIn(spec, cluster).length > 0,
        ),
      };
  const candidates = units.map((unit): Candidate => {
    const own = all.value.filter(({ source }) => !set || source.id === unit.member);
    const sources = own.map(({ source, read }) => (read.kind === 'found' ? read.value : { id: source.id }));
    const problems = own.flatMap(({ source, read }) =>
      read.kind === 'unknown' ? read.problem : read.value.gone ? sourceMissing(source.id) : [],
    );
    return { unit, revision: { spec: unit.spec, sources }, problems };
  });
  return { candidates, problems: [] };
}

export const candidatesOf = (question: Question, declared: Declared): Promise<Candidates> =>
  question.table ? recorded(question, question.table, declared) : observed(question, declared);
