// What a plan borrows from the deployment, so that it judges deletes as a deploy of the file would.
import type { Deployment, DeploymentPorts } from '../../generators/deployment.js';
import type { Config } from '../../config/schema.js';
import { formerScopesAfter } from '../../generators/former-scopes.js';
import { readDeployment } from '../../generators/load.js';
import { storeSnapshot } from '../../generators/snapshots.js';
import type { TenantEntry } from '../../generators/tenants/entry.js';
import { targetsIn } from '../../engine/placement.js';
import { BUDGET } from '../../model/unit.js';
import type { FoundCopy } from '../../model/declarations.js';
import type { Table } from '../../model/ports.js';
import { type Problem, ProblemError } from '../../model/problem.js';
import { sameJson } from '../../state/digest.js';
import {
  budgetKey,
  deliveryKey,
  headKey,
  pruneKey,
  readEach,
  sweepKey,
  update,
} from '../../state/records.js';
import { keptOnRemovalAfter } from '../../worker/deploy.js';
import { LOCAL_HEAD } from './memory-table.js';

/** Without a deployment, or the right to read it, the plan goes by the file alone. */
const unlessUnreadable = <T>(borrowing: Promise<T>): Promise<T | undefined> =>
  borrowing.catch((error: unknown) => {
    if (!(error instanceof ProblemError)) throw error;
    return undefined;
  });

export async function declareTenants(ports: DeploymentPorts, tenants: readonly TenantEntry[]): Promise<void> {
  const key = await storeSnapshot(
    ports,
    tenants.map((entry) => ({ ...entry, generation: LOCAL_HEAD.generation })),
  );
  const registry = { cluster: '', generation: 0, definitionUid: '', keys: [key], prunes: [] };
  await update(ports, headKey, (head = LOCAL_HEAD) => ({ ...head, registries: [registry] }));
}

/** A grant may select by a namespace's labels, which the deployment has seen. The resources themselves are not run. */
export const borrowTenantLabels = (ports: DeploymentPorts, deployed: Table): Promise<void> =>
  unlessUnreadable(
    readDeployment(deployed).then((deployment) =>
      declareTenants(
        ports,
        [...(deployment?.tenants.values() ?? [])].map((entry) => ({ ...entry, accepted: undefined })),
      ),
    ),
  );

/** The copies in places that the file no longer looks at would be deleted too. */
export const borrowFormerScopes = (ports: DeploymentPorts, deployed: Table, config: Config): Promise<void> =>
  unlessUnreadable(
    readDeployment(deployed).then(async (deployment) => {
      const former = deployment && (await formerScopesAfter(deployed, deployment, deployment.config, config));
      await update(ports, headKey, (head = LOCAL_HEAD) => ({ ...head, ...former }));
    }),
  );

/** The removed replications whose copies a deploy would release, whatever their own marks say. */
export async function borrowKeptOnRemoval(deployed: Table, config: Config): Promise<string[] | undefined> {
  const old = await unlessUnreadable(readDeployment(deployed));
  return old && keptOnRemovalAfter({ ...old.config, keptOnRemoval: [...old.keptOnRemoval] }, config);
}

async function copyRecords(
  ports: DeploymentPorts,
  deployed: Table,
  local: Deployment,
  unwanted: readonly FoundCopy[],
): Promise<void> {
  const keys = new Set([
    ...Object.values(BUDGET).map(budgetKey),
    ...unwanted.map(({ cluster }) => pruneKey(cluster.name)),
  ]);
  for (const [key, body] of await readEach<unknown>(deployed, [...keys], (it) => it))
    await update<unknown>(ports, key, () => body);
  const deliveries = new Set(
    unwanted.map(({ cluster, copy }) => deliveryKey(local.unitOf(copy)?.id ?? '', cluster.name)),
  );
  const records = await readEach(deployed, [...deliveries], (it): ReturnType<typeof deliveryKey> => it);
  for (const key of deliveries) {
    await update(
      ports,
      key,
      (own) => own && { ...own, selectors: { ...records.get(key)?.selectors, ...own.selectors } },
    );
  }
}

/** Its recent deletes, its holds, and the selectors that it knows to be no typos. */
export const borrowDeletes = (...args: Parameters<typeof copyRecords>): Promise<void> =>
  unlessUnreadable(copyRecords(...args));

async function removedClusters(deployed: Table, { clusters }: Config): Promise<Problem[]> {
  const deployment = await readDeployment(deployed);
  if (!deployment) return [];
  const removed = deployment.clusters.filter(({ name }) => !clusters.some((it) => it.name === name));
  const sweeps = await readEach(
    deployed,
    removed.map(({ name }) => name),
    sweepKey,
  );
  return removed.flatMap((cluster) => {
    const copies = sweeps.get(cluster.name)?.copies;
    // The last sweep may be older than the first copy.
    const isTarget = [...deployment.units.values()].some(({ spec }) => targetsIn(spec, cluster).length > 0);
    const isRenamed = clusters.some(
      (it) =>
        it.formerly?.includes(cluster.name) &&
        sameJson([it.eks, it.kubeconfig], [cluster.eks, cluster.kubeconfig]),
    );
    if (isRenamed || (copies === 0 && !isTarget)) return [];
    return {
      code: 'CopiesLeft',
      subject: cluster.name,
      cause: `The file removes this cluster, which ${copies ? `had ${copies} ${copies === 1 ? 'copy' : 'copies'} at the last sweep` : 'may have copies'}. A deploy leaves them there, and stops updating them.`,
      fix: 'To delete them, first deploy it with `drain: true`. If it is only renamed, put its old name in `formerly`.',
    };
  });
}

/** One for each deployed cluster that the file drops while it has copies. The cluster itself may be gone. */
export const removalNotices = async (deployed: Table, config: Config): Promise<Problem[]> =>
  (await unlessUnreadable(removedClusters(deployed, config))) ?? [];
