// Delivers the released revision of one unit to one cluster, and records the outcome. It restarts nothing, and deletes
// a copy only to replace it.
import { earliestExpiry } from '../../content/expiry.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import type { DeliverJob, Job } from '../../model/job.js';
import { keyOf } from '../../model/kubernetes.js';
import { isFailure, pending } from '../../model/notices.js';
import type { DeliveryRecord } from '../../model/records.js';
import { usesLabels } from '../../model/selector.js';
import { deliveryKey, readDeclarations, write } from '../../state/records.js';
import { type Assignment, readAssignment, soleNamespace, type Supersession } from '../copies/assignment.js';
import { isToken, MARKER, slotOf } from '../copies/places.js';
import { byName, deliverJob, sourceMarkOf, targetsIn, wantedPlaces } from '../placement.js';
import { tryPublish } from '../publish.js';
import { isWithdrawn } from '../revisions.js';
import { isComplete } from '../status/unit.js';
import { backoff, isHintCovered, isStaleTimer, setTimer } from '../timer.js';
import { jobsAfter, namedRepairEvents, pruneJobs, repairEvents } from './follow-ups.js';
import { runPass, type Scope } from './pass.js';
import { isStopped, startPass } from './start.js';
import { earlierAttempts, isApplied, type Run, summarize } from './summary.js';
import { wasWritten } from './types.js';
import { checkWitness, chooseWitness } from './witness.js';

function isCovered(job: DeliverJob, assignment: Assignment): boolean {
  const last = assignment.item?.body;
  if (!last || !isApplied(assignment)) return false;
  const { namespace, startedAt } = last.lastScope ?? {};
  return (
    job.cause === 'release' ||
    isStaleTimer(job, last.wakeAt) ||
    isHintCovered(job, last.listedAt) ||
    (namespace === job.namespace && isHintCovered(job, startedAt))
  );
}

/** The one namespace that the job and the unanswered waits are about, if all is well everywhere else. */
function partOf(
  job: DeliverJob,
  { item, record: { rounds }, revision, cluster }: Assignment,
): string | undefined {
  const last = item?.body;
  if (last?.revision !== revision.sequence || last.round < rounds.full || !isComplete(last)) return undefined;
  const requests = rounds.requests.filter(
    (it) => it.round > last.round && (it.cluster ?? cluster.name) === cluster.name,
  );
  const [first, ...others] = new Set(
    [...requests, ...(job.cause === 'release' ? [] : [job])].map((it) => it.namespace),
  );
  return others.length === 0 ? first : undefined;
}

interface Ending extends Run {
  readonly supersededBy: Supersession | undefined;
}

async function run(job: DeliverJob, assignment: Assignment): Promise<Ending> {
  const { ports, cluster, revision, item } = assignment;
  const startedAt = ports.now();
  const { pass, progress } = await startPass(job, assignment);
  const part = partOf(job, assignment);
  const known = item?.body.revision === revision.sequence ? item.body.places : {};
  const scope: Scope = {
    targets: isWithdrawn(revision) ? [] : targetsIn(revision.spec, cluster),
    namespace: part ?? soleNamespace(assignment),
    known,
    // When a pass continues after its time ran out, failed writes wait for their retry, so that untried ones get a
    // turn.
    earlierFailure(place) {
      const state =
        job.cause === 'continue'
          ? (['failed', 'unanswered'] as const).find((it) => known[slotOf(place)] === MARKER[it])
          : undefined;
      return state && { state, problem: pending(cluster.name, 'Some writes are tried again later.') };
    },
    isStopped: () => isStopped(progress),
  };
  const result = await runPass(pass, scope);
  const content = await progress.content;
  const fromCopies = (result.kind === 'listed' && result.expiry) || item?.body.expiry;
  const expiry =
    content?.kind === 'found' ? earliestExpiry(sourceMarkOf(revision.spec), content.value.data) : fromCopies;
  const isSourceUnread = content?.kind === 'unknown' && content.problem.code !== 'Held';
  return {
    job,
    pass,
    scope,
    part,
    startedAt,
    endedAt: ports.now(),
    result,
    expiry,
    supersededBy: progress.supersededBy,
    isSourceUnread,
  };
}

/**
 * Whether a namespace was relabelled while this pass put a copy in it. The `namespace` job finds the units concerned
 * by their copies, so it misses one whose copy was still being created.
 */
async function mayHaveMissedLabels({ pass, scope, result }: Ending): Promise<boolean> {
  const before = pass.item?.body.places ?? {};
  const arrived = result.outcomes.filter(
    (it) =>
      it.state === 'current' && it.write && (it.write !== 'update' || !isToken(before[slotOf(it.place)])),
  );
  if (arrived.length === 0 || !scope.targets.some(({ namespaces }) => usesLabels(namespaces))) return false;
  const listed = await pass.ports.cluster(pass.cluster).listNamespaces(scope.namespace);
  const wanted =
    listed.kind === 'found' &&
    wantedPlaces(pass.spec, scope.targets, pass.cluster.name, byName(listed.value));
  return !wanted || arrived.some(({ place }) => !wanted.has(keyOf(place)));
}

/** The jobs that may end what the pass left unfinished. */
function jobsToFinish({ pass, result, isSourceUnread }: Ending): Job[] {
  const { ports, declarations, unit, cluster, goneSiblings } = pass;
  // This pass may have taken over the copies of a sibling whose source is gone. Our writes cause no event, so wake it.
  const predecessors = result.outcomes.some(wasWritten)
    ? [...goneSiblings].flatMap((id) => declarations.units.get(id) ?? [])
    : [];
  const observeSource: Job = { kind: 'coordinate', unit: unit.id, cause: 'timer', hintedAt: ports.now() };
  const asked = result.outcomes.flatMap((it) => (it.state === 'failed' && it.job) || []).slice(0, 1);
  const ranOutOfTime = result.kind === 'listed' && result.outcomes.some(({ state }) => state === 'untried');
  return [
    ...(isSourceUnread ? [observeSource] : asked),
    ...predecessors.map((it) => deliverJob(it, cluster.name, { cause: 'recheck', hintedAt: ports.now() })),
    ...(ranOutOfTime ? [deliverJob(unit, cluster.name, { cause: 'continue' })] : []),
  ];
}

function logDelivery(
  { job, pass: { ports, unit }, result }: Ending,
  { problems, revision, copies, current }: DeliveryRecord,
): void {
  for (const problem of problems.filter(isFailure)) ports.telemetry.problem(problem);
  const subject = {
    replication: unit.replication,
    member: unit.member,
    cluster: job.cluster,
    cause: job.cause,
  };
  const written = result.outcomes.filter(wasWritten).length;
  ports.telemetry.info('delivered', {
    ...subject,
    revision,
    copies,
    current,
    written,
    problemCount: problems.length,
  });
}

/** False when another worker wrote the record first. Follow-ups go first, so a crash repeats them and loses none. */
async function conclude(ending: Ending): Promise<boolean> {
  const { job, pass, result } = ending;
  const { ports, unit, cluster, item } = pass;
  const { delivery: summary, times } = summarize(ending);
  await pass.replacements.end((key) => {
    const [namespace = '', name = ''] = key.split('/');
    const entry = summary.places[slotOf({ namespace, name })];
    return isToken(entry) || (entry === undefined && result.kind === 'listed');
  });
  const retry = deliverJob(unit, cluster.name, { cause: 'recheck' });
  const witness = chooseWitness(pass, result.outcomes, summary.places);
  // Only a pass over all namespaces can name another copy to compare the source's next version with.
  const needsWitness = ending.part !== undefined && summary.current > 0 && !witness;
  const again = needsWitness || (await mayHaveMissedLabels(ending)) ? [retry] : [];
  await ports.queue.send([...jobsToFinish(ending), ...again, ...pruneJobs(ending, summary.places)]);
  const checked = await checkWitness(pass, witness);
  const attempts = checked.isUnread ? earlierAttempts(pass) + 1 : summary.attempts;
  const rereadAt = checked.isUnread ? backoff(attempts, ports.now()) : [];
  const wakeAt = await setTimer(ports, retry, [...times, ...rereadAt], {
    recorded: item?.body.wakeAt,
    fired: job.wakeAt,
  });
  const delivery = { ...summary, witness: checked.witness, attempts, wakeAt };
  logDelivery(ending, delivery);
  if (!(await write(ports, deliveryKey(unit.id, cluster.name), delivery, item))) return false;
  await ports.queue.send(jobsAfter(pass, delivery));
  return true;
}

/** The hint may be about a copy that was written after its unit was removed, and that no sweep has seen. */
async function pruneIfRemoved({ unit, cluster, hintedAt }: DeliverJob, ports: EnginePorts): Promise<void> {
  if (hintedAt === undefined || (await readDeclarations(ports))?.units.has(unit)) return;
  await ports.queue.send([{ kind: 'prune', cluster, hintedAt }]);
}

export async function deliver(job: DeliverJob, ports: EnginePorts): Promise<void> {
  const assignment = await readAssignment(ports, job);
  if (!assignment) return pruneIfRemoved(job, ports);
  await tryPublish(ports, namedRepairEvents(assignment, job.edits));
  if (assignment.item && isCovered(job, assignment))
    return ports.queue.send(jobsAfter(assignment, assignment.item.body));
  const ending = await run(job, assignment);
  const { outcomes } = ending.result;
  await tryPublish(ports, repairEvents(ending.pass, outcomes, ending.endedAt));
  // A newer revision brings a job of its own. That covers this one, unless a write of ours landed after it.
  if (ending.supersededBy === 'revision' && !outcomes.some(wasWritten)) return;
  if (!ending.supersededBy && (await conclude(ending))) return;
  await ports.queue.send([
    deliverJob(assignment.unit, job.cluster, { cause: 'recheck', edits: job.edits, hintedAt: ports.now() }),
  ]);
}
