import { coordinate } from '../engine/coordinate/job.js';
import { deliver } from '../engine/deliver/job.js';
import { matchNamespace } from '../engine/namespace.js';
import { prune } from '../engine/prune/job.js';
import { restart } from '../engine/restart/job.js';
import { recordHeartbeat } from '../engine/sweep/heartbeat.js';
import { sweep } from '../engine/sweep/job.js';
import { poll } from '../engine/sweep/poll.js';
import type { DeploymentPorts } from '../generators/deployment.js';
import { deploymentAt } from '../generators/load.js';
import { expand } from '../generators/sets/job.js';
import { discover } from '../generators/tenants/discover.js';
import { report } from '../generators/tenants/report.js';
import type { Job } from '../model/job.js';
import type { Ports } from '../model/ports.js';
import { sourceClient } from '../sources/clients.js';
import { TARGET_STORES } from '../targets/stores.js';
import { check } from './check.js';
import { watchForOutages } from './outages.js';
import { reconnect } from './reconnect.js';
import { isRunaway, traced } from './trace.js';

/** A record holds 400 KiB, and a unit's has the problems of every cluster. */
const LIMITS = { problems: 20, heldDeletes: 4000 };

/** Gives the engine every kind of source and target. */
export const enginePorts = (ports: Ports): DeploymentPorts => ({
  ...ports,
  declarationsAt: (head) => deploymentAt(ports.table, head),
  source: (kind, declarations) =>
    sourceClient(ports, { name: declarations.installation, clusters: declarations.clusters }, kind),
  store: (declarations, { cluster, kind, replication }) =>
    TARGET_STORES[kind](
      ports.cluster(cluster),
      { cluster: cluster.name, declarations, isNamed: declarations.hasNamedAccess(cluster) },
      replication,
    ),
  writer: 'deployment',
  limits: LIMITS,
});

export function dispatch(job: Job, ports: DeploymentPorts): Promise<void> {
  switch (job.kind) {
    case 'coordinate':
      return coordinate(job, ports);
    case 'deliver':
      return deliver(job, ports);
    case 'restart':
      return restart(job, ports);
    case 'prune':
      return prune(job, ports);
    case 'sweep':
      return sweep(job, ports);
    case 'namespace':
      return matchNamespace(job, ports);
    case 'poll':
      return poll(job, ports);
    case 'expand':
      return expand(job, ports);
    case 'discover':
      return discover(job, ports);
    case 'report':
      return report(job, ports);
    case 'heartbeat':
      return recordHeartbeat(job, ports);
    case 'check':
      return check(job, ports);
    case 'reconnect':
      return reconnect(ports);
  }
}

/** Throws only when the table or the queue fails. A target's failure is an outcome, and is recorded. */
export async function runJob(job: Job, untraced: Ports): Promise<void> {
  const ports = traced(untraced, job);
  if (isRunaway(job, ports)) return;
  // These jobs test whether a cluster answers now, so they must ignore recorded outages.
  if (job.kind === 'check' || job.kind === 'reconnect') return dispatch(job, enginePorts(ports));
  const { cluster, noteHead } = watchForOutages(ports);
  const engine = enginePorts({ ...ports, cluster });
  return dispatch(job, {
    ...engine,
    declarationsAt(head) {
      noteHead(head);
      return engine.declarationsAt(head);
    },
  });
}
