// A tenant's resource compiles to one unit, which differs from those of the config only in its data.
import { compileSpec, compileUnit } from '../../config/compile.js';
import type { Config } from '../../config/schema.js';
import { budgetOf, tenantName } from '../../config/tenant-names.js';
import { ANNOTATION, RESTART_STAMP_PREFIX, targetOf } from '../../model/marks.js';
import type { Policy, UnitSpec } from '../../model/unit.js';
import { bucketOf } from '../../state/digest.js';
import type { Declared } from '../deployment.js';
import type { TenantEntry, TenantReplication } from './entry.js';
import { resolveEntry } from './resolve.js';

/** Tenants have lanes of their own, by namespace, so that none can hold up the config's replications. */
const LANES_PER_CLUSTER = 16;

export function compileTenantSpec(replication: TenantReplication, clusters: Config['clusters']): UnitSpec {
  const { tenancy } = replication;
  return {
    ...compileSpec(replication, clusters),
    ...(replication.adopt && { adoptsOnlyIn: { cluster: tenancy.cluster, namespace: tenancy.namespace } }),
    marks: {
      [ANNOTATION.declaredBy]: targetOf(tenancy.cluster, tenancy),
      [ANNOTATION.definition]: tenancy.definitionUid,
    },
    authority: tenancy.grants,
  };
}

/** Undefined when nothing of it is granted. */
export function compileTenant(config: Config, entry: TenantEntry, generation: number): Declared | undefined {
  const { replication } = resolveEntry(config, entry);
  if (!replication) return undefined;
  const { name } = replication;
  const budget = budgetOf(name);
  const policy: Policy = {
    lane: `tenant-${bucketOf(budget, LANES_PER_CLUSTER)}`,
    budget,
    mayAdoptAnywhere: false,
    formerNames: config.clusters
      .find((it) => it.name === entry.cluster)
      ?.formerly?.map((cluster) => tenantName({ ...entry, cluster })),
    sourceMayGo: false,
    stampKey: RESTART_STAMP_PREFIX + name,
    series: [],
    statusJob: { kind: 'report', replication: name },
  };
  return {
    replication,
    generation,
    units: [
      compileUnit(replication, { generation, policy, spec: compileTenantSpec(replication, config.clusters) }),
    ],
  };
}
