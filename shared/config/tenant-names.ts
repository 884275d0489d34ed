// The names that tenants' resources have as replications.
import { createHash } from 'node:crypto';
import type { Declarer } from '../model/tenants.js';
import { BUDGET } from '../model/unit.js';

/** No replication in the config may have a name that starts so. */
export const TENANT_PREFIX = 'tenant_';
const MAX_LABEL_LENGTH = 63;
const MAX_KEY_LENGTH = 44;

const shortHash = (text: string, length: number): string =>
  createHash('sha256').update(text).digest('hex').slice(0, length);

/**
 * `tenant_CLUSTER_NAMESPACE_NAME`, with a digest for a part that is too long for a label. Namespaces and names
 * hold no `_` and no capital, so no two resources get the same.
 */
export function tenantName({ cluster, namespace, name }: Declarer): string {
  const readable = `${TENANT_PREFIX}${cluster}_${namespace}`;
  // Chosen without regard to the name, so that all of a namespace's replications share it.
  const key = readable.length <= MAX_KEY_LENGTH ? readable : TENANT_PREFIX + shortHash(readable, 24);
  const room = MAX_LABEL_LENGTH - key.length - 1;
  if (name.length <= room) return `${key}_${name}`;
  const digest = `X${shortHash(name, 12)}`;
  return `${key}_${name.slice(0, room - digest.length)}${digest}`;
}

export const isTenantName = (replication: string): boolean => replication.startsWith(TENANT_PREFIX);

/** The replications of one namespace share a budget, as do those of the config. */
export const budgetOf = (replication: string): string =>
  isTenantName(replication) ? replication.slice(0, replication.lastIndexOf('_')) : BUDGET.config;
