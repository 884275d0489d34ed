// With no record of earlier configs, `--prune` looks for copies wherever the caller may list.
import pMap from 'p-map';
import { copyScopes } from '../../config/access.js';
import type { Config } from '../../config/schema.js';
import { formerScopesIn } from '../../engine/copies/inventory.js';
import type { ClusterConfig } from '../../model/cluster.js';
import type { EnginePorts } from '../../model/engine-ports.js';
import { resourceOf } from '../../model/kubernetes.js';
import { type CopyScope, coverageOf } from '../../model/scope.js';
import { objectKindIn, type TargetKind } from '../../model/unit.js';
import { headKey, update } from '../../state/records.js';
import { TARGET_STORES } from '../../targets/stores.js';
import { LOCAL_HEAD } from './memory-table.js';

const CLUSTER_CONCURRENCY = 8;

async function listableKinds(
  ports: EnginePorts,
  config: Config,
  cluster: ClusterConfig,
): Promise<CopyScope[]> {
  const isCurrent = coverageOf(copyScopes(config, cluster));
  const scopes = (Object.keys(TARGET_STORES) as TargetKind[])
    .map((kind) => ({ kind }))
    .filter((it) => !isCurrent(it));
  const answers = await pMap(scopes, ({ kind }) =>
    ports
      .cluster(cluster)
      .allows({ verb: 'list', group: '', resource: resourceOf({ objectKind: objectKindIn(kind) }) }),
  );
  return scopes.filter((_, index) => answers[index]?.kind === 'found' && answers[index].value);
}

export async function searchEverywhere(ports: EnginePorts, config: Config): Promise<void> {
  const more = await pMap(
    config.clusters.filter(({ paused }) => !paused),
    async (cluster) => [cluster.name, await listableKinds(ports, config, cluster)] as const,
    { concurrency: CLUSTER_CONCURRENCY },
  );
  await update(ports, headKey, (head = LOCAL_HEAD) => ({
    ...head,
    formerScopes: Object.fromEntries(
      more.map(([name, scopes]) => [name, [...formerScopesIn(head, name), ...scopes]]),
    ),
  }));
}
