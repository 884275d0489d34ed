// Deletes, releases or hands over the copies in one cluster that their units no longer want. Nothing else does.
import type { Declarations } from '../../model/declarations.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import { groupsOf } from '../../model/groups.js';
import type { PruneJob, UnitId } from '../../model/job.js';
import { isFailure } from '../../model/notices.js';
import type { Item } from '../../model/ports.js';
import type { PruneRecord } from '../../model/records.js';
import { sameJson } from '../../state/digest.js';
import { headKey, pruneKey, read, readDeclarations, readEach, unitKey, write } from '../../state/records.js';
import { forgetEmptyScopes } from '../copies/former-scopes.js';
import { type Inventory, inventoryProblems, takeInventory } from '../copies/inventory.js';
import { activeCluster } from '../placement.js';
import { isHintCovered, isStaleTimer, nextAttempts, retryAt, setTimer } from '../timer.js';
import { decide, unitsConcerned } from './decide.js';
import { cappedProblems, type Findings, findingsOf } from './findings.js';
import { admitDeletes, type Deletion, DRAIN_PREFIX, drainIdOf, type Judged } from './holds.js';
import { removeCopies } from './removals.js';
import { awaitRenames } from './renames.js';

/** The last run's findings after this job's approval. An approved hold stays if it lists only some of its copies. */
function withApproval(
  { generation }: Declarations,
  { approve = '' }: PruneJob,
  last: PruneRecord | undefined,
): Findings {
  const { held = [], approvedUids = [], approvedDrains = [], problems = [], unremoved } = last ?? {};
  const approved = held.filter(({ id }) => id === approve);
  return {
    unremoved,
    problems: problems.filter(({ problem }) => problem.code === 'DeletesHeld'),
    held: held.filter((hold) => !approved.includes(hold) || hold.count > hold.copies.length),
    approvedDrains: [...new Set([...approvedDrains, approve])].filter((id) =>
      id.startsWith(`${DRAIN_PREFIX}${generation}-`),
    ),
    approvedUids: [
      ...new Set([...approvedUids, ...approved.flatMap(({ copies }) => copies.map(({ uid }) => uid))]),
    ],
  };
}

/** The declarations and records are read after the copies, and each write is conditional on the copy as listed. */
async function pruneListed(
  ports: EnginePorts,
  declarations: Declarations,
  inventory: Inventory,
  before: Findings,
  attempt: number,
): Promise<Findings> {
  const concerned = new Set(
    inventory.copies.flatMap((found) => unitsConcerned(declarations, found)).map(({ id }) => id),
  );
  const records = await readEach(ports.table, [...concerned], unitKey);
  const all = inventory.copies.map((found) => ({ ...found, decision: decide(declarations, records, found) }));
  const judged = (await awaitRenames(ports.table, declarations, all)).filter(
    ({ decision }) => decision.kind !== 'keep',
  );
  const approved = new Set(before.approvedUids);
  const isDeletion = (it: Judged): it is Deletion => it.decision.kind === 'delete';
  const needsBudget = (it: Judged): it is Deletion =>
    isDeletion(it) &&
    !approved.has(it.copy.uid) &&
    !before.approvedDrains?.some((id) => id === drainIdOf(declarations, it));
  const { allowed, postponed, held } = await admitDeletes(
    { ports, declarations, inventory, heldBefore: before.held },
    judged.filter(needsBudget),
  );

  const free = judged.filter((it) => it.decision.kind !== 'wait' && !needsBudget(it));
  const removals = await removeCopies(ports, [...free, ...allowed], attempt);
  const followUps = judged.flatMap(({ decision }) => (decision.kind === 'wait' && decision.jobs) || []);
  await ports.queue.send(groupsOf(followUps, (job) => JSON.stringify(job)).map(([job]) => job));
  const removed = removals.filter((it) => it.write?.kind === 'done').length;
  const cluster = judged[0]?.cluster;
  // Only the sweep counts the copies that are left in a drained cluster.
  if (cluster?.drain && removed > 0)
    await ports.queue.send([{ kind: 'sweep', cluster: cluster.name, hintedAt: ports.now() }]);
  if (removals.length > 0 || held.length > 0) {
    ports.telemetry.info('pruned', {
      cluster: cluster?.name,
      removed,
      held: held.reduce((total, { count }) => total + count, 0),
    });
  }
  return findingsOf(declarations, before, {
    ...inventory,
    judged,
    held,
    removals: [...removals, ...postponed.map((it) => ({ judged: it, write: undefined }))],
  });
}

/** A problem of a unit that raises no alarm, such as a tenant's, raises none here either. */
function reportProblems(
  { telemetry }: EnginePorts,
  { units }: Declarations,
  cluster: string,
  problems: Findings['problems'],
): void {
  const failures = problems.filter(({ problem }) => isFailure(problem));
  for (const { problem } of failures) telemetry.problem(problem);
  const isAlarming = failures.some(({ unit = '' }) => units.get(unit)?.policy.series.length !== 0);
  telemetry.measure({ series: 'installation', of: { cluster }, values: { Failing: Number(isAlarming) } });
}

/** The units whose problems or leftover copies changed in this run, and those that an earlier run did not get to tell. */
function unitsToTell({ problems, unremoved }: Findings, last: PruneRecord | undefined): UnitId[] {
  const { problems: earlier = [], untold = [] } = last ?? {};
  const hasChanged = (unit: UnitId): boolean => {
    const isOfUnit = (it: { unit?: UnitId }): boolean => it.unit === unit;
    return !sameJson(problems.filter(isOfUnit), earlier.filter(isOfUnit));
  };
  const units = [...problems, ...earlier].flatMap(({ unit }) => unit ?? []);
  const [is, was] = [new Set(unremoved), new Set(last?.unremoved)];
  const moved = [...is, ...was].filter((unit) => is.has(unit) !== was.has(unit));
  return [...new Set([...untold, ...units.filter(hasChanged), ...moved])];
}

async function tellUnits(ports: EnginePorts, cluster: string, item: Item<PruneRecord>): Promise<void> {
  const { untold = [], ...record } = item.body;
  if (untold.length === 0) return;
  await ports.queue.send(
    untold.map((unit) => ({ kind: 'coordinate', unit, cause: 'progress', pruned: cluster })),
  );
  await write(ports, pruneKey(cluster), record, item);
}

export async function prune(job: PruneJob, ports: EnginePorts): Promise<void> {
  const [head, item] = await read(ports.table, [headKey, pruneKey(job.cluster)]);
  const first = await ports.declarationsAt(head);
  const cluster = activeCluster(first, job.cluster);
  const last = item?.body;
  if (!first || !cluster) return;
  if (item && (isStaleTimer(job, last?.wakeAt) || isHintCovered(job, last?.startedAt)))
    return tellUnits(ports, job.cluster, item);

  const startedAt = ports.now();
  const inventory = await takeInventory(ports, first, cluster);
  const declarations = await readDeclarations(ports);
  if (declarations?.generation !== first.generation) return ports.queue.send([job]);
  const before = withApproval(declarations, job, last);
  const earlierAttempts = last && last.startedAt >= declarations.deployedAt ? last.attempts : 0;
  const findings =
    inventory.kind === 'found'
      ? await pruneListed(ports, declarations, inventory.value, before, earlierAttempts)
      : { ...before, problems: [{ problem: inventory.problem }, ...before.problems] };

  if (inventory.kind === 'found')
    await forgetEmptyScopes(ports, declarations, cluster, inventory.value, job.approve);
  const problems = cappedProblems(findings, ports.limits.problems);
  reportProblems(ports, declarations, job.cluster, problems);
  const all = problems.map(({ problem }) => problem);
  const attempts = nextAttempts(all, earlierAttempts);
  const wakeAt = await setTimer(
    ports,
    { kind: 'prune', cluster: job.cluster },
    retryAt(all, attempts, ports.now()),
    { recorded: last?.wakeAt, fired: job.wakeAt },
  );
  const listedAt = inventoryProblems(inventory).length === 0 ? startedAt : last?.listedAt;
  const saved = await write(
    ports,
    pruneKey(job.cluster),
    {
      ...findings,
      problems,
      startedAt,
      listedAt,
      attempts,
      wakeAt,
      untold: unitsToTell({ ...findings, problems }, last),
    },
    item,
  );
  await (saved ? tellUnits(ports, job.cluster, saved) : ports.queue.send([job]));
}
