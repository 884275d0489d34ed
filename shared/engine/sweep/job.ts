// The backstop for lost events in one cluster. It compares metadata with the records, and leaves the work to others.
import { type ClusterConfig, isAudited } from '../../model/cluster.js';
import type { Declarations, FoundCopy } from '../../model/declarations.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import type { Job, SweepJob } from '../../model/job.js';
import type { StringMap } from '../../model/kubernetes.js';
import { isFailure } from '../../model/notices.js';
import type { SweepRecord } from '../../model/records.js';
import { headKey, heartbeatKey, pruneKey, read, sweepKey, write } from '../../state/records.js';
import { forgetEmptyScopes } from '../copies/former-scopes.js';
import { type Inventory, inventoryProblems, takeInventory } from '../copies/inventory.js';
import { needsKeepMark } from '../copies/marks.js';
import { leftoverNotices, untakenNotices } from '../copies/takeover.js';
import { activeCluster, deliverJob, wantsCopy } from '../placement.js';
import { isHintCovered, isScheduled, isStaleTimer, nextAttempts, retryAt, setTimer } from '../timer.js';
import { findDrift } from './drift.js';
import { probeFeed, silenceMsOf, silenceProblems } from './heartbeat.js';

/** Whether `prune` may have work on the copy, by the declarations alone. It also reads the records. */
export function mayNeedPrune(declarations: Declarations, found: FoundCopy): boolean {
  const ownership = declarations.ownershipOf(found);
  if (found.copy.terminating || ownership.kind === 'protected') return false;
  if (ownership.kind === 'revoked' || !ownership.owner) return true;
  return !wantsCopy(ownership.owner.spec, found) || needsKeepMark(ownership.owner, found);
}

/** Enqueues the work that the inventory calls for, and returns the digests of the shards that need none. */
async function compare(
  ports: EnginePorts,
  job: SweepJob,
  declarations: Declarations,
  cluster: ClusterConfig,
  inventory: Inventory,
  known: { shards: StringMap; isForEvent: boolean; isPruneOpen: boolean },
): Promise<StringMap> {
  const drift = await findDrift(ports, declarations, cluster, inventory, known);
  const hintedAt = ports.now();
  // Only drift that a scheduled sweep finds counts as a missed event.
  const cause = isScheduled(job) && !known.isForEvent ? 'sweep' : 'recheck';
  const jobs: Job[] = drift.units.map((unit) => deliverJob(unit, cluster.name, { cause, hintedAt }));
  if (
    known.isPruneOpen ||
    drift.hasStrays ||
    inventory.copies.some((found) => mayNeedPrune(declarations, found))
  )
    jobs.push({ kind: 'prune', cluster: cluster.name, hintedAt });
  await ports.queue.send(jobs);
  ports.telemetry.info('swept', { cluster: cluster.name, drifted: drift.units.length });
  return drift.shards;
}

function measureSweep(
  { telemetry }: EnginePorts,
  job: SweepJob,
  cluster: ClusterConfig,
  record: SweepRecord,
): void {
  for (const problem of [...record.problems, ...silenceProblems(cluster.name, record)])
    telemetry.problem(problem);
  const Failing = Number(record.problems.some(isFailure));
  // Retries and events must not hide that the schedule has stopped.
  const Sweeps = Number(isScheduled(job));
  const AuditSilenceSeconds = isAudited(cluster) ? silenceMsOf(record) / 1000 : undefined;
  telemetry.measure({
    series: 'installation',
    of: { cluster: cluster.name },
    values: { Sweeps, Failing, AuditSilenceSeconds },
  });
}

export async function sweep(job: SweepJob, ports: EnginePorts): Promise<void> {
  const { cluster: name } = job;
  const [head, item, heartbeat, pruned] = await read(ports.table, [
    headKey,
    sweepKey(name),
    heartbeatKey(name),
    pruneKey(name),
  ]);
  const declarations = await ports.declarationsAt(head);
  const cluster = activeCluster(declarations, name);
  const last = item?.body;
  // A scheduled sweep leaves deliveries that may be under way alone, so it covers no hint.
  const isCovered = last?.isForEvent && isHintCovered(job, last.startedAt);
  if (!declarations || !cluster || isStaleTimer(job, last?.wakeAt) || isCovered) return;

  const startedAt = ports.now();
  const inventory = await takeInventory(ports, declarations, cluster);
  const isForEvent = job.hintedAt !== undefined || (last?.isForEvent === true && last.problems.length > 0);
  // A namespace that was deselected and selected again gives its old digest, though its copy missed the changes in
  // between. Deselecting runs `prune`, and selecting may be this sweep's hint, so after either no digest is trusted.
  const mayHideDrift = job.hintedAt !== undefined || (pruned?.body.startedAt ?? -1) >= (last?.startedAt ?? 0);
  const known = {
    shards: (!mayHideDrift && last?.shards) || {},
    isForEvent,
    isPruneOpen: (pruned?.body.problems.length ?? 0) > 0 || pruned?.body.unremoved !== undefined,
  };
  const listed = inventory.kind === 'found' ? inventory.value : undefined;
  const shards = listed ? await compare(ports, job, declarations, cluster, listed, known) : known.shards;
  const problems = inventoryProblems(inventory).slice(0, ports.limits.problems);
  if (listed) await forgetEmptyScopes(ports, declarations, cluster, listed);
  const attempts = nextAttempts(
    problems,
    last && last.startedAt >= declarations.deployedAt ? last.attempts : 0,
  );
  const again: SweepJob = { kind: 'sweep', cluster: name };
  const record: SweepRecord = {
    startedAt,
    isForEvent: isForEvent || undefined,
    problems,
    shards,
    ...(listed && {
      copies: problems.length === 0 ? listed.copies.length + listed.former.length : undefined,
      notices: [
        ...leftoverNotices(declarations, listed.former),
        ...untakenNotices(declarations, listed, startedAt),
      ],
    }),
    attempts,
    wakeAt: await setTimer(ports, again, retryAt(problems, attempts, ports.now()), {
      recorded: last?.wakeAt,
      fired: job.wakeAt,
    }),
    unansweredSince: await probeFeed(ports, cluster, {
      unansweredSince: last?.unansweredSince,
      receivedAt: heartbeat?.body.receivedAt,
      isReached: listed !== undefined,
    }),
  };
  measureSweep(ports, job, cluster, record);
  if (!(await write(ports, sweepKey(name), record, item)))
    await ports.queue.send([{ ...again, hintedAt: ports.now() }]);
}
