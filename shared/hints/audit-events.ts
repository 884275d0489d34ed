import { activeCluster } from '../engine/placement.js';
import type { Deployment } from '../generators/deployment.js';
import { eventTime } from '../model/duration.js';
import { ownUsernames } from '../model/installation.js';
import type { Job } from '../model/job.js';
import { auditWriteIn, isOwnProbe, parseAuditEvent } from './audit-write.js';
import { clusterWriteJobs } from './cluster-writes.js';

/** `events` are as the API server wrote them. A malformed one is skipped. */
export function auditEventJobs(
  deployment: Deployment,
  { cluster, events }: { readonly cluster: string; readonly events: readonly unknown[] },
  now: number,
): Job[] {
  if (!activeCluster(deployment, cluster)) return [];
  const ownUsers = ownUsernames(deployment.installation);
  const writes = events
    .flatMap((event) => auditWriteIn(parseAuditEvent(event), ownUsers) ?? [])
    .map((write) => ({ ...write, at: eventTime(write.time, now) }));
  const isProbed = events.some((event) => isOwnProbe(event, ownUsers));
  return [
    ...clusterWriteJobs(deployment, cluster, writes, now),
    ...(isProbed ? [{ kind: 'heartbeat', cluster, at: now } as const] : []),
  ];
}
