// Brings the results of a unit's `deliver` and `prune` jobs into its record.
import type { Job } from '../../model/job.js';
import type { DeliveryRecord, UnitRecord } from '../../model/records.js';
import { pruneKey, readEach } from '../../state/records.js';
import { activeCluster, clustersOf } from '../placement.js';
import { isClosed } from '../revisions.js';
import { reportOf } from '../status/report.js';
import { notYetRemoved } from '../status/unit.js';
import { backoffSince } from '../timer.js';
import type { Subject } from './observe.js';

const MAX_LEAVING_POLL_MS = 300_000;

/** Copies the news of one cluster into the record, and drops the reports that no longer count. */
export async function takeUpReports(
  { ports, declarations, unit, job }: Subject,
  record: UnitRecord,
  delivery: DeliveryRecord | undefined,
): Promise<UnitRecord> {
  const selected = new Set(clustersOf(declarations, unit.spec).map(({ name }) => name));
  const isDeclared = (name: string): boolean => declarations.clusters.some((it) => it.name === name);
  const reports = Object.entries({
    ...record.reports,
    ...(job.delivered && delivery && { [job.delivered]: reportOf(delivery) }),
  });
  const known = new Set([
    ...(record.leaving ?? []),
    ...reports.flatMap(([name, it]) => (it.copies > 0 ? name : [])),
  ]);
  const left = unit.spec.restart ? [...known].filter((name) => !selected.has(name) && isDeclared(name)) : [];
  const told = job.pruned ? [job.pruned] : job.cause === 'sweep' ? Object.keys(record.pruneProblems) : [];
  const reread = [...new Set([...told, ...left])];
  const prunes = await readEach(ports.table, reread, pruneKey);
  const pruneProblems = { ...record.pruneProblems };
  for (const name of reread) {
    const { problems = [], unremoved = [] } = prunes.get(name) ?? {};
    const own = problems.flatMap((it) => (it.unit === unit.id ? it.problem : []));
    pruneProblems[name] = own.length === 0 && unremoved.includes(unit.id) ? [notYetRemoved(unit, name)] : own;
  }
  const leaving = left.filter((name) => (prunes.get(name)?.listedAt ?? 0) < unit.generation);
  return {
    ...record,
    reports: Object.fromEntries(
      reports.filter(([name, it]) => selected.has(name) && (!it.isClosed || isClosed(unit, record))),
    ),
    pruneProblems: Object.fromEntries(
      Object.entries(pruneProblems).filter(([name, all]) => all.length > 0 && isDeclared(name)),
    ),
    leaving: leaving.length > 0 ? leaving : undefined,
  };
}

/**
 * Enqueues a `prune` in each cluster that the unit is leaving, and returns when to check on it. The unit must poll,
 * because a `prune` that finds nothing sends no report.
 */
export async function awaitPrunes(
  { ports, declarations, unit }: Subject,
  { leaving = [] }: UnitRecord,
): Promise<number[]> {
  const clusters = leaving.filter((name) => activeCluster(declarations, name));
  if (clusters.length === 0) return [];
  await ports.queue.send(
    clusters.map((cluster): Job => ({ kind: 'prune', cluster, hintedAt: unit.generation })),
  );
  return backoffSince(unit.generation, ports.now(), MAX_LEAVING_POLL_MS);
}
