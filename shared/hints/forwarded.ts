// What a spoke sends home, and how home reads it. A bus may store it, so it holds only trimmed events.
import * as z from 'zod';
import type { Deployment } from '../generators/deployment.js';
import { chunksOf } from '../model/groups.js';
import { ownUsernames } from '../model/installation.js';
import type { Job } from '../model/job.js';
import { isAt } from '../model/place.js';
import { EVENT_READERS } from '../sources/events.js';
import { type AuditLog, auditLogJobs } from './audit-log.js';
import { trimAuditEvent } from './audit-write.js';
import { SPOKE_SOURCE } from './patterns.js';
import { secretEventJobs } from './secret-events.js';

const FORMAT = 1;
/** Ten such events, of the longest names, fit in one call to PutEvents. */
const MAX_WRITES_PER_EVENT = 25;

const origin = z.object({ format: z.literal(FORMAT), region: z.string() });
const envelope = z.object({ source: z.literal(SPOKE_SOURCE), account: z.string() });
const secretChanged = z.object({ event: z.looseObject({}) });
const auditLogged = z.object({ logGroup: z.string(), events: z.array(z.unknown()) });

const forwardedSchema = z.discriminatedUnion('detail-type', [
  envelope.extend({ 'detail-type': z.literal('Secret Changed'), detail: origin.and(secretChanged) }),
  envelope.extend({ 'detail-type': z.literal('Audit Logged'), detail: origin.and(auditLogged) }),
]);

interface Forwarded {
  readonly type: z.infer<typeof forwardedSchema>['detail-type'];
  readonly detail: object;
}

export function forwardedSecretEvent(input: unknown, region: string): Forwarded[] {
  const event = Object.values(EVENT_READERS)
    .map(({ trim }) => trim?.(input))
    .find(Boolean);
  return event ? [{ type: 'Secret Changed', detail: { format: FORMAT, region, event } }] : [];
}

export function forwardedAuditLog(log: AuditLog, installation: string, region: string): Forwarded[] {
  const ownUsers = ownUsernames(installation);
  const writes = log.events.flatMap((event) => trimAuditEvent(event, ownUsers) ?? []);
  return chunksOf(writes, MAX_WRITES_PER_EVENT).map((events) => ({
    type: 'Audit Logged',
    detail: { format: FORMAT, region, logGroup: log.logGroup, events },
  }));
}

/** EventBridge vouches for the sender's account, so a spoke can speak only of what is declared there. */
export function forwardedJobs(deployment: Deployment, input: unknown, now: number): Job[] {
  const { data: forwarded } = forwardedSchema.safeParse(input);
  if (!forwarded) return [];
  const place = { account: forwarded.account, region: forwarded.detail.region };
  // Home gets its own events directly, so no spoke may report any for it.
  if (isAt(place, {}, deployment.config.home)) return [];
  return forwarded['detail-type'] === 'Secret Changed'
    ? secretEventJobs(deployment, { ...forwarded.detail.event, ...place }, now)
    : auditLogJobs(deployment, place, forwarded.detail, now);
}
