// A fault lasts for hours. The work dies down, and the fleet mends by itself once the fault ends.
import type { Status } from '../../../shared/commands/status.js';
import { statusOf } from '../ending.js';
import { type Call, WRITES } from '../model/weather.js';
import { inputsOf } from '../oracle/meaning.js';
import { clusterIn } from '../oracle/origins.js';
import { Violation } from '../oracle/violation.js';
import { REFUSED_DELETES, startOutage } from '../scenario/outages.js';
import type { Scene } from '../scenario/scene.js';
import { rotate } from '../scenario/sources.js';
import { unlabelOneByOne } from '../scenario/typos.js';
import { isCurrent, MINUTE_MS, passTime, statusIn, type Unit } from './unit.js';

const HOUR_MS = 60 * MINUTE_MS;
/** Twelve retries and twelve sweeps an hour, each of which may run every kind of job. */
const JOBS_PER_UNIT_AND_CLUSTER = 200;
/** Each of those may lead to a few tries, since the units of a cluster share its deletes. */
const WRITES_PER_OBJECT = 120;
/** Long enough for several calls in a row to time out. */
const NOTICE_MS = 3 * MINUTE_MS;

interface Work {
  jobs: number;
  restarts: number;
  /** By method and object, failed tries included. */
  readonly writes: Map<string, number>;
}

function countWork({ fleet }: Scene): Work {
  const work: Work = { jobs: 0, restarts: 0, writes: new Map() };
  const count = ({ method, cluster, subject }: Call): void => {
    const key = `${method} on ${cluster}/${subject}`;
    if (WRITES.includes(method)) work.writes.set(key, (work.writes.get(key) ?? 0) + 1);
  };
  fleet.watchers.push({
    invoked: ({ job }) => job && work.jobs++,
    called: count,
    faulted: count,
    workloadChanged: (_cluster, after, before) =>
      before && after.restarts !== before.restarts && work.restarts++,
  });
  return work;
}

function checkBounded(
  { config, oracle, clusters }: Scene,
  { jobs, restarts, writes }: Work,
  title: string,
): void {
  const units = config.replications.flatMap((each) => inputsOf(oracle.history, each)).length;
  const failure = (what: string) =>
    new Violation('work is bounded', `in the second hour after "${title}", ${what}`);
  // Each cluster also has jobs of its own.
  if (jobs > JOBS_PER_UNIT_AND_CLUSTER * (units + 1) * clusters.length) throw failure(`${jobs} jobs ran`);
  for (const [write, count] of writes)
    if (count > WRITES_PER_OBJECT) throw failure(`${write} ran ${count} times`);
  if (restarts > 0) throw failure(`${restarts} workloads were restarted`);
}

/** With no sweep and no audit events, only a watch tells of a source's change. Status must say that it is shut. */
function isUnheard(scene: Scene, { source }: Unit, { problems, notices }: Status): boolean {
  const { name, watch, audit } = clusterIn(scene.config, scene.sourceCluster.name);
  if (scene.hasSweep || source.isManaged || !watch || audit) return false;
  return [...problems, ...notices].some(({ code, subject }) => code === 'WatchSilent' && subject === name);
}

export async function tryOutage(scene: Scene, unit: Unit): Promise<void> {
  const { fleet, random } = scene;
  const unlabels = random.chance(0.5);
  const { title, stop } = startOutage(scene, unlabels && random.chance(0.5) ? REFUSED_DELETES : undefined);
  if (unlabels) unlabelOneByOne(scene);
  rotate(scene, unit.source);
  const { cluster, key } = random.pick(unit.copies);
  if (random.chance(0.5)) fleet.cluster(cluster).deleteSecret(key);
  if (random.chance(0.4)) {
    await passTime(scene, HOUR_MS);
    const work = countWork(scene);
    await passTime(scene, HOUR_MS);
    checkBounded(scene, work, title);
  } else {
    await passTime(scene, random.spread(10 * MINUTE_MS) + NOTICE_MS);
  }
  if (!unlabels && !isCurrent(scene, unit) && !unit.replication.rollout) {
    const status = await statusOf(scene);
    const { name, state } = statusIn(status, unit);
    if (state === 'InSync' && !isUnheard(scene, unit, status))
      throw new Violation('status is true', `after "${title}", ${name} is behind and ${state}`);
  }

  stop();
  // With no sweep and no approval. A rollout may have halted, and then needs one.
  await fleet.advance(17 * MINUTE_MS);
  if (!unlabels && !unit.replication.rollout && !isCurrent(scene, unit))
    throw new Violation('converges', `${unit.replication.name} did not mend by itself after "${title}"`);
}
