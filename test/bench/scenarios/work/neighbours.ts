// The latency of a rotation beside a source that never rests, and while half the clusters hang.
import type { Replication } from '../../../../shared/config/schema.js';
import { figure, median, spread } from '../../figures.js';
import type { Report } from '../../report.js';
import type { Scenario } from '../../scenario.js';
import { newValue } from '../../subject.js';
import { SOURCES } from '../../watch.js';
import { fullSizeOf, titleOf } from '../../work/counted.js';
import { appsOf, FIRST_VALUE, REPLICATIONS } from '../../work/layouts.js';
import type { Stage } from '../../work/stage.js';
import type { Ground } from '../../work/stages.js';

const WRITE_INTERVAL_MS = 1000 / 20;

interface Pace {
  readonly title: string;
  /** Each is of another replication, so that some share a lane with the neighbour. */
  readonly rotations: number;
  readonly pauseMs: number;
  /** How long the trouble has lasted at the first rotation. */
  readonly leadMs: number;
  /** A rotation is given up after this long. */
  readonly limitMs: number;
  readonly statistic: 'slowest' | 'median';
}

/** The model has no noise, so its slowest rotation is judged. Two shared cores have much. */
const PACES: Record<Ground, Pace> = {
  model: {
    title: 'on the model',
    rotations: 16,
    pauseMs: 6000,
    leadMs: 30_000,
    limitMs: 120_000,
    statistic: 'slowest',
  },
  servers: {
    title: 'on real servers, less moto',
    rotations: 7,
    pauseMs: 500,
    leadMs: 2000,
    limitMs: 20_000,
    statistic: 'median',
  },
};

/**
 * Times rotations in the present condition, and reports at once, since a backlog may take long to drain. An onset
 * is timed from its first moment, and has no target.
 */
type Measure = (
  condition: string,
  clusters?: readonly string[],
  options?: { readonly isOnset: boolean },
) => Promise<void>;

/** The first condition that it measures is the quiet one. */
type Trial = (stage: Stage, measure: Measure) => Promise<void>;

/** Stops at the first rotation that passes the limit: the backlog that holds it up would only grow. */
async function rotations(stage: Stage, pace: Pace, clusters: readonly string[]): Promise<number[]> {
  const latencies = [];
  await stage.pause(pace.leadMs);
  for (const { source } of appsOf(stage).slice(0, pace.rotations)) {
    latencies.push(await stage.timeRotation(source, clusters, pace.limitMs));
    if (latencies.includes(Infinity)) break;
    await stage.pause(pace.pauseMs);
  }
  return latencies;
}

function measureOn(stage: Stage, pace: Pace, report: Report): Measure {
  let quietMs: number | undefined;
  return async (condition, clusters = stage.clusters, { isOnset } = { isOnset: false }) => {
    const latencies = await rotations(stage, isOnset ? { ...pace, leadMs: 0 } : pace, clusters);
    const ms = pace.statistic === 'median' ? median(latencies) : Math.max(...latencies);
    const what = `${condition}, ${titleOf(stage.size)} ${pace.title}`;
    if (latencies.includes(Infinity)) {
      report.target(`${what}: rotation ${latencies.length} took over ${figure(pace.limitMs)} ms`, false);
    } else if (quietMs === undefined || isOnset) {
      report.note(`${what}: ${spread(latencies)} ms.`);
    } else {
      report.atMost(
        `${what}, ${spread(latencies)} ms. The ${pace.statistic}, times the quiet one`,
        ms / quietMs,
        2,
      );
    }
    quietMs ??= ms;
  };
}

function timed(trial: Trial): Scenario {
  return async (bench) => {
    const { report, stages } = bench;
    for (const ground of stages.grounds) {
      const stage = await (ground === 'model'
        ? stages.model(REPLICATIONS, fullSizeOf(REPLICATIONS, bench))
        : stages.servers(REPLICATIONS));
      await trial(stage, measureOn(stage, PACES[ground], report));
      report.note('');
    }
  };
}

export const busyNeighbour = timed(async (stage, measure) => {
  const place = { cluster: stage.clusters[0]!, namespace: SOURCES, name: 'busy' };
  const busy: Replication = {
    name: place.name,
    from: { kubernetes: place },
    to: [{ clusters: ['*'], namespaces: [appsOf(stage)[0]!.namespace], name: place.name }],
  };
  await stage.unnoticed(() => stage.putSecret(place, FIRST_VALUE));
  await stage.deploy({ ...stage.config, replications: [...stage.config.replications, busy] });
  await stage.settle();
  const beside = async (source: string, write: () => Promise<void>): Promise<void> => {
    await stage.repeating(WRITE_INTERVAL_MS, write, () => measure(`Beside a source ${source}`));
    await stage.settle();
  };
  await measure('Quiet');
  await beside('that is annotated 20 times a second', () =>
    stage.putSecret(place, FIRST_VALUE, { touched: newValue(16) }),
  );
  await beside('with 20 new values a second', () => stage.putSecret(place, newValue()));
});

export const hungClusters = timed(async (stage, measure) => {
  const half = Math.ceil(stage.clusters.length / 2);
  const [healthy, hung] = [stage.clusters.slice(0, half), stage.clusters.slice(half)];
  await measure('Quiet', healthy);
  await stage.hanging(hung, async () => {
    // A sweep adds its own jobs for the hung clusters. Until one has timed out, nothing can know of the hang.
    await stage.startSweep();
    await measure('While half the clusters begin to hang', healthy, { isOnset: true });
    await measure('With half the clusters hung', healthy);
  });
  await stage.settle();
});
