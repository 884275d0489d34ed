// Which clusters get the newest revision now: a function of the rollout so far, the reports and the time.
import type { ClusterConfig } from '../../model/cluster.js';
import type { Declarations } from '../../model/declarations.js';
import type { Revision, Rollout, UnitRecord } from '../../model/records.js';
import { selects } from '../../model/selector.js';
import type { UnitSpec } from '../../model/unit.js';
import { sameJson } from '../../state/digest.js';
import { clustersOf } from '../placement.js';
import { isWithdrawn, releasedTo } from '../revisions.js';
import {
  awaitsHealth,
  awaitsSource,
  hasUnreadValue,
  isFailing,
  judgeWave,
  withClock,
  withSourceFault,
} from './gate.js';
import { isCertain } from './observe.js';
import { fullRound } from './rounds.js';

/** A change during a rollout starts it again, so a rollout counts as stalled only after twice its soaks and timeouts. */
const EXPLAINED_ROLLOUTS = 2;

interface Wave {
  readonly clusters: readonly ClusterConfig[];
  readonly soakMs: number;
}

/** A cluster is in the first wave that selects it, else in a last one. Without `rollout` there is only that. */
export function wavesOf(declarations: Declarations, spec: UnitSpec): Wave[] {
  let rest = clustersOf(declarations, spec);
  const waves = spec.waves.map((wave) => {
    const clusters = rest.filter((cluster) => selects(wave.clusters, cluster));
    rest = rest.filter((cluster) => !clusters.includes(cluster));
    return { clusters, soakMs: wave.soakMs };
  });
  return [...waves, { clusters: rest, soakMs: 0 }];
}

const clustersIn = (waves: readonly Wave[]): ClusterConfig[] => waves.flatMap(({ clusters }) => clusters);

const isLastWave = (waves: readonly Wave[], { wave }: Rollout): boolean =>
  clustersIn(waves.slice(wave + 1)).length === 0;

const hasNothingToDeliver = (revision: Revision): boolean => !revision.hasContent && !isWithdrawn(revision);

/**
 * Ends the rollout of a unit that wants no new copy, since it would pass every wave untested. Its value is dropped,
 * and rolls out from the first wave if the source returns.
 */
export function abandonRollout(record: UnitRecord, waves: readonly Wave[]): UnitRecord {
  const [newest] = record.revisions;
  if (isLastWave(waves, record.rollout) || isWithdrawn(newest)) return record;
  return {
    ...record,
    revisions: [{ ...newest, hasContent: false }],
    rollout: { wave: waves.length - 1, startedAt: record.rollout.startedAt },
  };
}

/** Starts a wave's clock, and carries over the times that span waves and revisions. */
export const startWave = (wave: number, now: number, before?: Rollout): Rollout => ({
  wave,
  startedAt: now,
  // A halt has raised its own alarm, so the time that it lasted must not count as a stall.
  heldSince: before?.halted ? undefined : before?.heldSince,
  watchedSince: before?.watchedSince,
});

function release(record: UnitRecord, waves: readonly Wave[], now: number): UnitRecord {
  const [newest, ...older] = record.revisions;
  const all = clustersIn(waves).map(({ name }) => name);
  const reached = clustersIn(waves.slice(0, record.rollout.wave + /* guard: open-waves */ 1)).map(
    ({ name }) => name,
  );
  // A revision with nothing to write skips the waves, but only for clusters that have no older revision to serve.
  const unserved = hasNothingToDeliver(newest) ? all.filter((name) => !releasedTo(record, name)) : [];
  const open = new Set([...newest.clusters, ...reached, ...unserved]);
  const stillServed = (revision: Revision): Revision => ({
    ...revision,
    clusters: all.filter((name) => !open.has(name) && revision.clusters.includes(name)),
  });
  // A cluster that joins an open wave restarts that wave's timeout and soak, unless no later cluster is waiting.
  const joined = waves.findIndex(({ clusters }) =>
    clusters.some(({ name }) => !newest.clusters.includes(name)),
  );
  const { rollout } = record;
  const startsAgain = joined <= rollout.wave && !rollout.halted && all.some((name) => !open.has(name));
  return {
    ...record,
    rollout: startsAgain ? startWave(joined, now, rollout) : rollout,
    revisions: [
      { ...newest, clusters: all.filter((name) => open.has(name)) },
      ...older.map(stillServed).filter(({ clusters }) => clusters.length > 0),
    ],
  };
}

/** False for an edit of the config whose source versions the later waves have already. */
const bringsValue = ([newest, ...older]: UnitRecord['revisions']): boolean =>
  older.length === 0 || older.some((it) => !it.hasContent || !sameJson(it.sources, newest.sources));

function checkStall(before: Rollout, spec: UnitSpec, now: number): { rollout: Rollout; times: number[] } {
  const { heldSince = now, watchedSince = heldSince } = before;
  const explainedMs = spec.waves.reduce((total, { soakMs }) => total + soakMs + spec.timeoutMs, 0);
  const stallsAt = heldSince + EXPLAINED_ROLLOUTS * explainedMs;
  const rollout = { ...before, heldSince, watchedSince, stalled: now >= stallsAt || undefined };
  return { rollout, times: rollout.stalled || rollout.halted ? [] : [stallsAt] };
}

export function advanceRollout(
  before: UnitRecord,
  waves: readonly Wave[],
  now: number,
): { record: UnitRecord; times: number[] } {
  const released = release(before, waves, now);
  const { source, revisions } = released;
  const [newest] = revisions;
  if (isLastWave(waves, released.rollout)) {
    // Past the last wave, a cluster that is added later gets the revision at once.
    return {
      record: { ...released, rollout: { wave: waves.length - 1, startedAt: released.rollout.startedAt } },
      times: [],
    };
  }
  const reached = clustersIn(waves.slice(0, released.rollout.wave + 1));
  const lacksValue = awaitsSource(released, reached);
  // A change that is unread, undecided or refused may be a rollback of the very value that the next wave would get.
  // So the wave cannot pass, but a cluster that is unhealthy with the value can still halt it.
  const isInDoubt = bringsValue(revisions) && !isCertain(source);
  const isStopped = lacksValue || (isInDoubt && !awaitsHealth(released, reached));
  const noted = withSourceFault(released.rollout, isInDoubt || hasUnreadValue(released, reached), now);
  const timed = withClock(noted, isStopped, now);
  // Having nothing to deliver, or a failing source, raises its own alarm, so neither is a stall.
  const { rollout, times } =
    hasNothingToDeliver(newest) || lacksValue || (bringsValue(revisions) && isFailing(source))
      ? { rollout: { ...timed, heldSince: undefined }, times: [] }
      : checkStall(timed, newest.spec, now);
  const record = { ...released, rollout };
  if (rollout.halted || hasNothingToDeliver(newest)) return { record, times };

  const next = (changes: Partial<UnitRecord>): ReturnType<typeof advanceRollout> =>
    advanceRollout({ ...record, ...changes }, waves, now);
  const soakMs = waves[rollout.wave]?.soakMs ?? 0;
  const verdict = judgeWave(record, reached, soakMs, now);
  switch (verdict.kind) {
    case 'await-source':
      return { record, times };
    case 'wait':
      return { record, times: [...times, verdict.until] };
    case 'halt':
      return next({ rollout: { ...rollout, halted: true } });
    case 'soak':
      return next({ rollout: { ...rollout, soakUntil: now + soakMs } });
    case 'recheck': {
      const rounds = fullRound(record.rounds, now);
      return next({ rounds, rollout: { ...rollout, recheckRound: rounds.full, sourceFaultAt: undefined } });
    }
    case 'pass':
      return next({ rollout: startWave(rollout.wave + 1, now, rollout) });
  }
}
