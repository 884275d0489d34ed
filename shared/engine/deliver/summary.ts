// Folds the result of a pass into the delivery record.
import type { DeliverJob } from '../../model/job.js';
import { keyOf, type StringMap, without } from '../../model/kubernetes.js';
import { pending, worstOf } from '../../model/notices.js';
import type { Problem } from '../../model/problem.js';
import type { DeliveryRecord, Expiry } from '../../model/records.js';
import { joinNamespaces, type RestartState } from '../../model/restarts.js';
import { selects } from '../../model/selector.js';
import { jsonDigest } from '../../state/digest.js';
import type { Assignment } from '../copies/assignment.js';
import {
  countsOf,
  hasStrays,
  isToken,
  isWanted,
  MARKER,
  slotOf,
  slotPrefix,
  tokenOf,
} from '../copies/places.js';
import { isClosed, roundFor } from '../revisions.js';
import { nextAttempts, retryAt } from '../timer.js';
import type { PassResult, Scope } from './pass.js';
import { contendedProblems, logRepairs, type RepairLog, repairTimes } from './repairs.js';
import { type Outcome, type Pass, wasWritten } from './types.js';

/** Whether the last delivery did all that the unit's record asks of this cluster. */
export const isApplied = ({ item, record, revision, cluster }: Assignment): boolean =>
  item?.body.revision === revision.sequence && item.body.round >= roundFor(record.rounds, cluster.name);

/** How many passes in a row have failed at what the unit's record now asks. */
export const earlierAttempts = (pass: Pass): number => (isApplied(pass) && pass.item?.body.attempts) || 0;

export interface Run {
  readonly job: DeliverJob;
  readonly pass: Pass;
  readonly scope: Scope;
  /** The namespace, if the pass left the unit's places elsewhere as they were. */
  readonly part: string | undefined;
  readonly startedAt: number;
  readonly endedAt: number;
  readonly result: PassResult;
  readonly expiry: Expiry | undefined;
  /** Whether the source could not be read, which `coordinate` may not know yet. */
  readonly isSourceUnread: boolean;
}

const entriesOf = (outcomes: readonly Outcome[]): [string, string][] =>
  outcomes.flatMap((it): [string, string][] =>
    it.state === 'namespaceGone'
      ? []
      : [[slotOf(it.place), it.state === 'current' ? tokenOf(it.version) : MARKER[it.state]]],
  );

function placesOf({ pass, scope, part, result }: Run): StringMap {
  const before = Object.entries(pass.item?.body.places ?? {});
  if (result.kind === 'unlisted') {
    // A cluster that cannot be listed has no fewer copies than it had.
    const carried = before.map(([slot, entry]) => [
      slot,
      isWanted(entry) ? (scope.known[slot] ?? MARKER.failed) : entry,
    ]);
    return Object.fromEntries([...carried, ...entriesOf(result.outcomes)]);
  }
  const prefix = part === undefined ? '' : slotPrefix(part);
  return Object.fromEntries([
    ...before.flatMap(([slot, entry]) =>
      !slot.startsWith(prefix) || (!result.strays && !isWanted(entry)) ? [[slot, entry]] : [],
    ),
    ...(result.strays ?? []).map((place) => [slotOf(place), MARKER.stray]),
    ...entriesOf(result.outcomes),
  ]);
}

function selectorsOf({ pass, scope, result }: Run): DeliveryRecord['selectors'] {
  const last = pass.item?.body;
  const listed = result.kind === 'listed' ? result : undefined;
  const losesNothing = scope.namespace === undefined && listed?.strays?.length === 0;
  const entries = scope.targets.flatMap(({ namespaces }) => {
    const digest = jsonDigest(namespaces);
    const proof = listed?.namespaces.some((it) => selects(namespaces, it))
      ? 'matched'
      : (last?.selectors[digest] ?? (losesNothing && 'harmless'));
    return proof ? [[digest, proof] as const] : [];
  });
  return Object.fromEntries(entries);
}

/** Consumers are listed where a copy is new or asks for a restart, and to confirm their health for a new revision or round. */
function restartsOf({ pass, part, result }: Run): RestartState | undefined {
  if (!pass.revision.spec.restart) return undefined;
  const last = pass.item?.body.restarts ?? { restarting: 0, problems: [], attempts: 0 };
  const before = pass.item?.body.places ?? {};
  const isWatched = (namespace: string): boolean =>
    last.restarting > 0 && (last.namespaces?.includes(namespace) ?? true);
  const due = [
    ...result.outcomes.flatMap((it) =>
      it.state === 'current' && (it.isRestartDue || !isToken(before[slotOf(it.place)]))
        ? it.place.namespace
        : [],
    ),
    ...(result.kind === 'listed' ? result.marked.filter((it) => !isWatched(it)) : []),
  ];
  if (due.length === 0 && isApplied(pass)) return last;
  const asked = isApplied(pass) ? due : part === undefined ? undefined : [...due, part];
  // The marks that were noted of a copy that has just been written are out of date.
  const written = new Set(result.outcomes.filter(wasWritten).map(({ place }) => keyOf(place)));
  const marks = without(last.marks ?? {}, (key) => written.has(key));
  return { ...last, isDue: true, attempts: 0, marks, namespaces: joinNamespaces(last.namespaces, asked) };
}

function repairsOf({ pass, result, endedAt }: Run, places: StringMap): RepairLog {
  const attempts = result.outcomes.flatMap(({ place, repair }) =>
    repair ? [[slotOf(place), repair] as const] : [],
  );
  const isBehind = (slot: string): boolean => isWanted(places[slot]) && !isToken(places[slot]);
  return logRepairs(pass.repairs, new Map(attempts), isBehind, endedAt);
}

/** The problems that call for a retry. */
function faultsOf({ job, pass, result }: Run): Problem[] {
  const earlier = job.cause === 'continue' ? (pass.item?.body.problems ?? []) : [];
  const isUnfinished = result.outcomes.some(({ state }) => state === 'untried');
  return [
    ...(result.kind === 'unlisted' ? [result.problem] : []),
    ...earlier.filter(({ code }) => code !== 'Pending' && code !== 'Contended'),
    ...result.outcomes.flatMap((it) => ('problem' in it && !it.hasTimer ? it.problem : [])),
    ...(isUnfinished ? [pending(pass.cluster.name, 'Some writes are waiting for their turn.')] : []),
  ];
}

/** When a sweep last had to write what no event had announced, unless an event has come since. */
function missedAtOf({ job, pass, result, startedAt }: Run): number | undefined {
  const last = pass.item?.body;
  const wasWell = isApplied(pass) && last?.problems.length === 0;
  if (job.cause === 'sweep' && wasWell && result.outcomes.some(wasWritten)) return startedAt;
  return job.cause === 'event' ? undefined : last?.missedAt;
}

/** The record without its timer and its witness, and the times at which it wants another pass. */
export function summarize(run: Run): { delivery: DeliveryRecord; times: number[] } {
  const { job, pass, scope, part, startedAt, result } = run;
  const { ports, unit, record, revision, item } = pass;
  const places = placesOf(run);
  const repairs = repairsOf(run, places);
  const faults = faultsOf(run);
  const failures = result.outcomes.filter((it) => 'problem' in it);
  const attempts = nextAttempts(faults, earlierAttempts(pass));
  const { copies, current } = countsOf(places);
  const asked = [...new Set(record.rounds.requests.flatMap(({ namespace }) => namespace ?? []))];
  const problems = [...faults, ...contendedProblems(repairs), ...failures.map(({ problem }) => problem)];
  const delivery: DeliveryRecord = {
    generation: unit.generation,
    revision: revision.sequence,
    round: record.rounds.latest,
    listed: result.kind === 'listed',
    listedAt: part === undefined && job.cause !== 'continue' ? startedAt : (item?.body.listedAt ?? 0),
    lastScope: part === undefined ? undefined : { namespace: part, startedAt },
    targetKind: revision.spec.targetKind,
    targets: scope.targets,
    selectors: selectorsOf(run),
    isClosed: isClosed(unit, record) || undefined,
    hasStrays: hasStrays(places) || undefined,
    isSourceUnread: (run.isSourceUnread && current < copies) || undefined,
    places,
    shape: revision.shape && { keys: revision.shape.keys, isPlain: revision.shape.isPlain },
    copies,
    current: result.kind === 'listed' ? current : 0,
    namespaces: asked
      .map((name) => ({ name, ...countsOf(places, slotPrefix(name)) }))
      .filter((it) => it.copies > 0),
    refusal: failures.find((it) => it.isRefusal)?.problem,
    expiry: copies > 0 ? run.expiry : undefined,
    missedAt: missedAtOf(run),
    problems: worstOf(problems, ports.limits.problems),
    repairs,
    restarts: restartsOf(run),
    attempts,
  };
  return { delivery, times: [...retryAt(faults, attempts, ports.now()), ...repairTimes(repairs, startedAt)] };
}
