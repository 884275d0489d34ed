// With named access, the rights of the last config alone must be enough, and no copy beyond them may go unreported.
import { checkConverges, statusOf, SWEEP_INTERVAL_MS } from './ending.js';
import { holderOf } from './oracle/marks.js';
import { Violation } from './oracle/violation.js';
import type { Scene } from './scenario/scene.js';
import { isLive, isOrdinary, rotate } from './scenario/sources.js';

function findStranded({ clusters, config, rights }: Scene): string | undefined {
  for (const cluster of clusters.filter((_, index) => !config.clusters[index]!.paused))
    for (const [key, copy] of cluster.secrets) {
      const isLeaving = copy.terminating || cluster.namespaces.get(copy.namespace)!.terminating;
      const right = { ...copy, verb: 'delete', resource: 'secrets' };
      if (holderOf(cluster.name, copy) && !isLeaving && !rights!.allows(cluster.name, right))
        return `${cluster.name}/${key}`;
    }
  return undefined;
}

export async function checkNamedAccess(scene: Scene): Promise<void> {
  const { fleet, rights, config } = scene;
  await fleet.settle(SWEEP_INTERVAL_MS);
  const stranded = findStranded(scene);
  // The manifests may have been applied after the last sweep, and no event tells of that.
  if (stranded && scene.sweep()) await fleet.settle();
  const { problems } = await statusOf(scene);
  if (stranded && !problems.some(({ code }) => code === 'Forbidden' || code === 'DeletesHeld'))
    throw new Violation('status is true', `${stranded} is out of reach, and no problem says so`);
  // As that problem asks.
  rights!.apply(config, ...scene.everDeployed);
  await checkConverges(scene);
  await fleet.settle(SWEEP_INTERVAL_MS);
  if (findStranded(scene) || [...config.clusters, ...config.replications].some(({ paused }) => paused))
    return;

  rights!.apply(config);
  for (const source of scene.sourcesInUse().filter((it) => isLive(scene, it) && isOrdinary(scene, it)))
    rotate(scene, source);
  await fleet.settle(SWEEP_INTERVAL_MS);
}
