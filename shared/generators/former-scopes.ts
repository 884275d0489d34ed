// Where a change of config may leave copies behind.
import { copyScopes, hasNamedAccess, namedCopyScopes } from '../config/access.js';
import type { Config } from '../config/schema.js';
import { formerScopesIn } from '../engine/copies/inventory.js';
import type { ClusterConfig } from '../model/cluster.js';
import type { Table } from '../model/ports.js';
import type { Head } from '../model/records.js';
import { type CopyScope, coverageOf, distinctScopes } from '../model/scope.js';
import { pruneKey, read, sweepKey } from '../state/records.js';

/** Whether the cluster is known to have no copy left from a config before the one that the head has. */
async function isTidy(table: Table, head: Head, { name, paused }: ClusterConfig): Promise<boolean> {
  const [sweep, prune] = await read(table, [sweepKey(name), pruneKey(name)]);
  const { startedAt = 0, problems = [] } = sweep?.body ?? {};
  return (
    !paused && startedAt >= head.deployedAt && problems.length + (prune?.body.problems.length ?? 0) === 0
  );
}

export async function formerScopesAfter(
  table: Table,
  head: Head,
  old: Config | undefined,
  config: Config,
): Promise<Pick<Head, 'formerScopes'>> {
  async function scopesBefore(cluster: ClusterConfig, name: string): Promise<CopyScope[]> {
    const before = old?.clusters.find((it) => it.name === name);
    if (!old || !before) return [];
    // The new manifests may be applied first, and a list of everything would then be denied for no reason.
    const isNarrowed = hasNamedAccess(config, cluster) && !hasNamedAccess(old, before);
    return isNarrowed && (await isTidy(table, head, before))
      ? namedCopyScopes(old, before)
      : copyScopes(old, before);
  }
  const entries: [string, CopyScope[]][] = [];
  for (const cluster of config.clusters) {
    const known = old?.clusters.find(({ name }) => name === cluster.name)?.formerly ?? [];
    // A restore or a rename brings along whatever the former cluster had.
    const names = [cluster.name, ...(cluster.formerly ?? []).filter((name) => !known.includes(name))];
    const earlier: CopyScope[] = [];
    for (const name of names)
      earlier.push(...formerScopesIn(head, name), ...(await scopesBefore(cluster, name)));
    const isCurrent = coverageOf(copyScopes(config, cluster));
    const left = distinctScopes(earlier.filter((scope) => !isCurrent(scope)));
    if (/* guard: former-scopes */ left.length > 0) entries.push([cluster.name, left]);
  }
  return entries.length > 0 ? { formerScopes: Object.fromEntries(entries) } : {};
}
