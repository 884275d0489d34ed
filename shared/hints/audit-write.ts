// Reads a Kubernetes audit event. Its status message and objects can quote a Secret, so they are never read.
import * as z from 'zod';
import { AUDIT_PROBE } from '../model/installation.js';
import { CRD, CRD_NAME } from '../model/tenants.js';
import type { Written } from './cluster-writes.js';
import { AUDITED_RESOURCES, TIMED_OUT, WRITE_VERBS } from './patterns.js';

type AuditWrite = Written & { readonly by: string; readonly time: string | undefined };

const MAX_USER_LENGTH = 256;
const MAX_TIME_LENGTH = 40;
const CREATED = 201;

const RESOURCES = [...AUDITED_RESOURCES, 'configmaps'] as const;

const GROUP_OF: Readonly<Record<(typeof RESOURCES)[number], string>> = {
  secrets: '',
  configmaps: '',
  namespaces: '',
  secretreplications: CRD.group,
  customresourcedefinitions: 'apiextensions.k8s.io',
};

const objectName = z
  .string()
  .regex(/^[-.a-z0-9]{0,253}$/)
  .optional();
const user = z.object({ username: z.string().optional() }).optional();

const eventSchema = z.object({
  stage: z.literal('ResponseComplete'),
  verb: z.enum(WRITE_VERBS),
  requestURI: z.string().optional(),
  user,
  impersonatedUser: user,
  objectRef: z.object({
    apiGroup: z.string().optional(),
    resource: z.enum(RESOURCES),
    // A namespace's deletion ends with `finalize`.
    subresource: z.enum(['', 'finalize']).optional(),
    namespace: objectName,
    name: objectName,
  }),
  responseStatus: z.object({ code: z.number().refine((code) => code < 300 || code === TIMED_OUT) }),
  stageTimestamp: z.string().optional(),
});

type AuditEvent = z.infer<typeof eventSchema>;

/** Tests the verb before the schema: most events are reads, and the schema is slow to reject them. */
export function parseAuditEvent(input: unknown): AuditEvent | undefined {
  const isWrite = WRITE_VERBS.some((verb) => verb === (input as { verb?: unknown } | null | undefined)?.verb);
  return isWrite ? eventSchema.safeParse(input).data : undefined;
}

/** A delete with a body ignores its query, so there `dryRun` in the URI proves nothing. */
const isDryRun = ({ verb, requestURI = '' }: AuditEvent): boolean =>
  !verb.startsWith('delete') && new URLSearchParams(requestURI.split('?')[1]).get('dryRun') === 'All';

function authorOf(event: AuditEvent): string {
  const names = [event.user?.username || 'unknown', event.impersonatedUser?.username];
  return names
    .flatMap((name) => (name ? [name.slice(0, MAX_USER_LENGTH - 2).replace(/\p{C}/gu, '?')] : []))
    .join(' as ');
}

/** Another installation may probe the same cluster, at times of its own. */
export function isOwnProbe(input: unknown, ownUsers: readonly string[]): boolean {
  const event = input as Partial<AuditEvent> | null | undefined;
  return event?.objectRef?.name === AUDIT_PROBE.name && ownUsers.includes(event.user?.username ?? '');
}

/** `undefined` unless someone else may have changed a Secret, a ConfigMap, a namespace or a SecretReplication. */
export function auditWriteIn(
  event: AuditEvent | undefined,
  ownUsers: readonly string[],
): AuditWrite | undefined {
  // Only the real user is compared, since someone who impersonates us is still someone else.
  if (!event || ownUsers.includes(event.user?.username ?? '') || isDryRun(event)) return undefined;
  const { apiGroup = '', resource, subresource, namespace } = event.objectRef;
  if (apiGroup !== GROUP_OF[resource]) return undefined;
  const write = { name: event.objectRef.name || undefined, by: authorOf(event), time: event.stageTimestamp };
  if (resource === 'secrets' || resource === 'configmaps') {
    const isGenerated = (event.verb === 'create' && !write.name) || undefined;
    const objectKind = resource === 'configmaps' ? 'ConfigMap' : undefined;
    return namespace ? { kind: 'secret', objectKind, namespace, isGenerated, ...write } : undefined;
  }
  if (resource !== 'namespaces') {
    return resource === CRD.plural || write.name === CRD_NAME
      ? { kind: 'declaration', by: write.by, time: write.time }
      : undefined;
  }
  const isUpdate = event.verb === 'update' || event.verb === 'patch';
  // An apply that creates is a patch.
  const isEdit = isUpdate && !subresource && event.responseStatus.code !== CREATED;
  return { kind: 'namespace', isEdit, ...write };
}

/** The same write or probe, rebuilt from short fields that cannot quote a Secret, so that it may be sent on. */
export function trimAuditEvent(input: unknown, ownUsers: readonly string[]): object | undefined {
  if (isOwnProbe(input, ownUsers))
    return { objectRef: { name: AUDIT_PROBE.name }, user: { username: ownUsers[0] } };
  const event = parseAuditEvent(input);
  const write = auditWriteIn(event, ownUsers);
  if (!event || !write) return undefined;
  const { stage, verb, objectRef, responseStatus } = event;
  const stageTimestamp = write.time?.slice(0, MAX_TIME_LENGTH);
  return { stage, verb, objectRef, responseStatus, stageTimestamp, user: { username: write.by } };
}
