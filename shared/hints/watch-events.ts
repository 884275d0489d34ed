// A watch's events as the writes that an audit log would have reported, less their users.
import { activeCluster } from '../engine/placement.js';
import type { Deployment } from '../generators/deployment.js';
import { grantsIn } from '../generators/tenants/grants.js';
import { type ObjectKind, ofKind } from '../model/kubernetes.js';
import type { Watch, WatchEvent } from '../model/watch.js';
import { type ClusterWrite, sourcesIn } from './cluster-writes.js';

const kindOf = ({ resource }: Watch): ObjectKind => (resource === 'configmaps' ? 'ConfigMap' : undefined);

export function writeOf(
  watch: Watch,
  { type, namespace, name, terminating }: WatchEvent,
  at: number,
): ClusterWrite {
  switch (watch.resource) {
    case 'namespaces':
      return { kind: 'namespace', name, isEdit: type === 'MODIFIED' && !terminating, at };
    case 'secretreplications':
      return { kind: 'declaration', at };
    case 'secrets':
    case 'configmaps':
      return { kind: 'secret', ...ofKind(kindOf(watch)), namespace, name, at };
  }
}

/** Synthetic writes that cover whatever a watch may have missed. A namespace write with no name causes a sweep. */
export function missedWrites(deployment: Deployment, name: string, watch: Watch, at: number): ClusterWrite[] {
  const cluster = activeCluster(deployment, name);
  if (!cluster) return [];
  const declarations: ClusterWrite[] =
    grantsIn(deployment.config, cluster).length > 0 ? [{ kind: 'declaration', at }] : [];
  const sweep: ClusterWrite = { kind: 'namespace', name: undefined, isEdit: false, at };
  if (watch.resource === 'secretreplications') return declarations;
  if (watch.resource === 'namespaces') return [sweep, { ...sweep, isEdit: true }, ...declarations];
  const objectKind = kindOf(watch);
  const sources = [...sourcesIn(deployment, name)].filter(
    ([namespace, readers]) =>
      (watch.namespace ?? namespace) === namespace &&
      readers.some(({ spec }) => spec.objectKind === objectKind),
  );
  return [
    sweep,
    ...sources.map(([namespace]): ClusterWrite => ({
      kind: 'secret',
      ...ofKind(objectKind),
      namespace,
      name: watch.name,
      at,
    })),
  ];
}
