// Which watches a config calls for, and how they are shared among watchers.
import { scopesOf } from '../config/access.js';
import type { Config } from '../config/schema.js';
import { grantsIn } from '../generators/tenants/grants.js';
import type { ClusterConfig } from '../model/cluster.js';
import type { Watch } from '../model/watch.js';

/** Lambda allows 1,024 open files, and a cluster that does not speak HTTP/2 takes one for each watch. */
const MAX_CLUSTERS = 64;
/** A cluster that needs more has a watcher to itself. */
const MAX_WATCHES = 6000;

export interface ClusterWatches {
  readonly cluster: ClusterConfig;
  readonly watches: readonly Watch[];
}

/** What one watcher holds. */
export type Share = readonly ClusterWatches[];

/** Whether the stack has the watcher function. It stays while the watched clusters are paused. */
export const hasWatcher = ({ clusters }: Config): boolean => clusters.some(({ watch }) => watch);

export const watchedClusters = ({ clusters }: Config): ClusterConfig[] =>
  clusters.filter(({ watch, paused }) => watch && !paused);

/** No watch selects by label: a source has none of ours, and nor has a Secret that is in a copy's way. */
export const watchesOf = (config: Config, cluster: ClusterConfig): Watch[] => [
  { resource: 'namespaces' },
  ...(grantsIn(config, cluster).length > 0 ? [{ resource: 'secretreplications' } as const] : []),
  ...(['secrets', 'configmaps'] as const).flatMap((resource) =>
    scopesOf(config, cluster, resource).map((scope) => ({ resource, ...scope })),
  ),
];

export const watchCount = (share: Share): number =>
  share.reduce((count, { watches }) => count + watches.length, 0);

function pack(config: Config): Share[] {
  const shares: ClusterWatches[][] = [];
  for (const cluster of watchedClusters(config)) {
    const watches = watchesOf(config, cluster);
    const last = shares.at(-1);
    if (last && last.length < MAX_CLUSTERS && watchCount(last) + watches.length <= MAX_WATCHES)
      last.push({ cluster, watches });
    else shares.push([{ cluster, watches }]);
  }
  return shares;
}

const packed = new WeakMap<Config, readonly Share[]>();

/** Filled in the config's order, so that a cluster which is added at the end moves no other. */
export function sharesOf(config: Config): readonly Share[] {
  const shares = packed.get(config) ?? pack(config);
  packed.set(config, shares);
  return shares;
}
