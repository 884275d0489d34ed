// Keeps the roster of one set true. Each member is a unit of its own, which the engine takes from there.
import { isFoundByTags, sourceId } from '../../config/replication.js';
import { pollUnits } from '../../engine/sweep/poll.js';
import { isStaleTimer, nextAttempts, retryAt, setTimer } from '../../engine/timer.js';
import { type ExpandJob, type Job, unitId } from '../../model/job.js';
import { isFailure, worstOf } from '../../model/notices.js';
import type { Problem } from '../../model/problem.js';
import type { SetRecord } from '../../model/records.js';
import type { Unit } from '../../model/unit.js';
import { kindOf } from '../../sources/kinds.js';
import { jsonDigest, sameJson } from '../../state/digest.js';
import { deleteQuietly, headKey, read, recordKeysOf, setKey, write } from '../../state/records.js';
import type { Deployment, DeploymentPorts, Roster } from '../deployment.js';
import { replacePart } from '../snapshots.js';
import { unitsToRetire } from './retire.js';
import { type Findings, MAX_SET_MEMBERS, type Search, searchSet } from './search.js';

const MAX_REQUESTS = 200;

interface Change {
  readonly roster: Roster;
  readonly added: readonly string[];
  readonly retired: readonly Unit[];
  readonly problems: readonly Problem[];
}

/** The name of a member's one source. */
const sourceNameOf = ({ spec }: Unit): string => spec.sources[0]?.name ?? '';

const tooLarge = (subject: string): Problem => ({
  code: 'TooLarge',
  subject,
  cause: `The set has more than ${MAX_SET_MEMBERS} secrets.`,
  fix: 'Split it into several replications.',
});

const noneTagged = (subject: string): Problem => ({
  code: 'SourceMissing',
  subject,
  cause: 'No secret has these tags.',
  fix: 'Tag the secret, or correct the tags.',
});

async function planRoster(search: Search, { listing, named }: Findings): Promise<Change> {
  const { declared, set, job } = search;
  const isUnfound = (unit: Unit): boolean =>
    listing !== undefined && !listing.has(sourceNameOf(unit)) && !named.includes(unit.member ?? '');
  const retired = job.cause === 'sweep' ? await unitsToRetire(search, declared.units.filter(isUnfound)) : [];
  const kept = new Set(declared.units.flatMap((unit) => (retired.includes(unit) ? [] : (unit.member ?? []))));
  const matches = [...named, ...[...(listing?.keys() ?? [])].map((name) => sourceId(set.source, name))];
  const withCopy = job.cause === 'copy' && job.source ? [job.source.id] : [];
  const fresh = [...new Set([...matches, ...withCopy])].filter((id) => !kept.has(id));
  // Members that are gone may take as much room again, so that a set can be replaced whole.
  const fits = (listing?.size ?? 0) <= MAX_SET_MEMBERS && kept.size + fresh.length <= MAX_SET_MEMBERS * 2;
  const added = fits ? fresh : [];
  const firstGenerations = [
    ...Object.entries(set.roster.firstGenerations ?? {}).filter(([id]) => kept.has(id)),
    ...(set.roster.listedFor === undefined ? [] : added.map((id) => [id, declared.generation] as const)),
  ];
  const roster = {
    members: [...kept, ...added],
    firstGenerations: firstGenerations.length > 0 ? Object.fromEntries(firstGenerations) : undefined,
    listedFor: listing && fits ? declared.generation : set.roster.listedFor,
    matched: matches.length > 0 ? jsonDigest(set.source) : set.roster.matched,
  };
  const isNoneTagged =
    isFoundByTags(declared.replication) &&
    roster.listedFor === declared.generation &&
    roster.members.length === 0;
  return {
    roster,
    added,
    retired,
    problems: [
      ...(fits || (!listing && fresh.length === 0) ? [] : [tooLarge(declared.replication.name)]),
      ...(isNoneTagged ? [noneTagged(declared.replication.name)] : []),
    ],
  };
}

/** Undefined when the deployment has moved on. */
async function storeRoster(
  { ports, deployment, declared, set }: Search,
  roster: Roster,
): Promise<Deployment | undefined> {
  if (sameJson(roster, set.roster)) return deployment;
  const { name } = declared.replication;
  const head = await replacePart(ports, deployment, {
    partOf: ({ rosters = {} }) => ({
      keys: Object.entries(rosters).flatMap(([each, key]) => (each === name ? key : [])),
    }),
    bodies: [roster],
    pointAt: (present, [key = '']) => ({ ...present, rosters: { ...present.rosters, [name]: key } }),
  });
  return head && ports.declarationsAt(head);
}

/** Wakes all members that were found, not only new ones, in case an earlier run died before it woke them. */
async function wakeMembers(
  { ports, declared, job }: Search,
  deployment: Deployment,
  { listing, named }: Findings,
): Promise<void> {
  const { name } = declared.replication;
  const units = deployment.replications.get(name)?.units ?? [];
  const hinted = [...new Set([...named, ...(job.source ? [job.source.id] : [])])].flatMap(
    (id) => deployment.units.get(unitId(name, id)) ?? [],
  );
  const isRefresh = job.cause === 'refresh' && !job.request;
  const { changedAt, source } = job;
  await ports.queue.send(
    (isRefresh ? units : hinted).map(({ id: unit, member }): Job => {
      if (member === source?.id && job.cause === 'event')
        return { kind: 'coordinate', unit, cause: 'event', changedAt, source };
      return { kind: 'coordinate', unit, cause: isRefresh ? 'refresh' : 'timer' };
    }),
  );
  if (isRefresh || !(listing || job.cause === 'sweep')) return;
  // Without a list, each member still reads its own source.
  const rest = units.filter((unit) => !hinted.includes(unit));
  await pollUnits(ports, deployment, rest, {
    cause: job.cause === 'sweep' ? 'sweep' : 'timer',
    isUrgent: job.cause === 'sweep' && job.hintedAt !== undefined,
    observe: async (it) => listing?.get(it.name),
  });
}

/** The record without its timer. */
function recordOf(
  { ports, declared, set, client, job, last, startedAt }: Search,
  findings: Findings,
  change: Change,
): SetRecord {
  const { generation } = declared;
  // The problems of the whole set come first, so that those of single secrets cannot crowd them out.
  const problems = worstOf([...change.problems, ...findings.problems], ports.limits.problems);
  // A list may lag for minutes, and the events from before the deploy were not taken.
  const lateListAt = generation + client.listLagMs;
  const wasMissed =
    job.cause === 'sweep' && set.isListed && last?.problems.length === 0 && change.added.length > 0;
  // A member that has just been retired may have come back, with its hint lost in between.
  const retired = change.retired.map((unit) => [sourceNameOf(unit), ports.now() + client.lagMs] as const);
  const requests = new Set([...(job.request ? [job.request.id] : []), ...(last?.requests ?? [])]);
  return {
    generation,
    problems,
    awaited: { ...findings.awaited, ...Object.fromEntries(retired) },
    listAt: startedAt < lateListAt ? lateListAt : undefined,
    listedAt: findings.listing ? startedAt : (last?.listedAt ?? 0),
    requests: [...requests].slice(0, MAX_REQUESTS),
    missedAt: wasMissed ? startedAt : job.cause === 'event' ? undefined : last?.missedAt,
    attempts: nextAttempts(problems, last?.generation === generation ? last.attempts : 0),
  };
}

export async function expand(job: ExpandJob, ports: DeploymentPorts): Promise<void> {
  const { replication } = job;
  const [head, item] = await read(ports.table, [headKey, setKey(replication)]);
  const deployment = await ports.declarationsAt(head);
  const declared = deployment?.replications.get(replication);
  const last = item?.body;
  if (!deployment || !declared?.set || declared.replication.paused || isStaleTimer(job, last?.wakeAt)) return;
  const { set } = declared;
  const client = ports.source(kindOf(set.source).name, deployment);
  const search = { ports, deployment, declared, set, client, job, last, startedAt: ports.now() };

  const findings = await searchSet(search);
  const change = await planRoster(search, findings);
  const present = await storeRoster(search, change.roster);
  if (!present) return ports.queue.send([job]);
  await deleteQuietly(
    ports.table,
    change.retired.flatMap((unit) => recordKeysOf(unit.id, deployment.clusters)),
  );
  await wakeMembers(search, present, findings);

  const draft = recordOf(search, findings, change);
  const failures = draft.problems.filter(isFailure);
  for (const problem of failures) ports.telemetry.problem(problem);
  ports.telemetry.measure({
    series: 'installation',
    of: { replication },
    values: { Failing: Number(failures.length > 0) },
  });
  const retries = retryAt(draft.problems, draft.attempts, ports.now());
  const reads = [...Object.values(draft.awaited), draft.listAt ?? []]
    .flat()
    .filter((time) => time > search.startedAt || draft.problems.length === 0);
  const wakeAt = await setTimer(
    ports,
    { kind: 'expand', replication, cause: 'timer' },
    [...retries, ...reads],
    { recorded: last?.wakeAt, fired: job.wakeAt },
  );
  // Write even what is unchanged, so that a worker that has outlived this message cannot store its older findings.
  if (!(await write(ports, setKey(replication), { ...draft, wakeAt }, item))) await ports.queue.send([job]);
}
