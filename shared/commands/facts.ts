// Reads what the worker recorded of replications. It needs the table, and no access to clusters or secrets.
import type { Facts } from '../engine/status/unit.js';
import type { Declared, Deployment } from '../generators/deployment.js';
import { readDeployment } from '../generators/load.js';
import { pending } from '../model/notices.js';
import type { Table } from '../model/ports.js';
import { type Problem, ProblemError } from '../model/problem.js';
import type { SetRecord } from '../model/records.js';
import { ownRecord, readEach, setKey, unitKey } from '../state/records.js';

export interface ReplicationFacts {
  readonly declared: Declared;
  readonly units: readonly Facts[];
  readonly setRecord: SetRecord | undefined;
}

export async function requireDeployment(table: Table): Promise<Deployment> {
  const deployment = await readDeployment(table);
  if (deployment) return deployment;
  throw new ProblemError({
    code: 'NotDeployed',
    subject: 'the table',
    cause: 'It holds no declarations, so nothing is being replicated.',
    fix: 'Deploy. If the table was lost, see "Rebuilding the table" in the deployment guide.',
  });
}

/** The named replication, or all of them. */
export function chooseReplications(
  { installation, replications }: Deployment,
  name: string | undefined,
): Declared[] {
  if (name === undefined) return [...replications.values()];
  const declared = replications.get(name);
  if (declared) return [declared];
  throw new ProblemError({
    code: 'BadUsage',
    subject: name,
    cause: `The installation ${installation} has no replication of this name.`,
    fix: 'Run `secretcast status` for the names that are deployed.',
  });
}

export async function readFacts(
  table: Table,
  declarations: Deployment,
  chosen: readonly Declared[],
): Promise<ReplicationFacts[]> {
  const [records, sets] = await Promise.all([
    readEach(
      table,
      chosen.flatMap(({ units }) => units.map(({ id }) => id)),
      unitKey,
    ),
    readEach(
      table,
      chosen.flatMap(({ set, replication }) => (set ? replication.name : [])),
      setKey,
    ),
  ]);
  return chosen.map((declared) => ({
    declared,
    units: declared.units.map((unit) => ({
      declarations,
      unit,
      record: ownRecord(declarations, unit, records.get(unit.id)),
    })),
    setRecord: sets.get(declared.replication.name),
  }));
}

/** Why a set's members are not known to be all there. */
export function setProblems({
  declared: { replication, set },
  setRecord,
}: ReplicationFacts): readonly Problem[] {
  if (!set || replication.paused) return [];
  if (setRecord?.problems.length) return setRecord.problems;
  return set.isListed
    ? []
    : [pending(replication.name, 'Its set has not been listed since the last deploy.')];
}
