// Reads the events of Secrets Manager, native and through CloudTrail, into one shape.
import * as z from 'zod';
import type { Author } from '../../model/history.js';
import type { SourceHint } from '../../model/job.js';
import { type AwsPlace, isAt } from '../../model/place.js';
import { eventTime } from '../../model/duration.js';
import type { SourceChange } from '../kind.js';
import { followedStage, type SecretsManagerSource } from './kind.js';
import { secretNameOf } from './names.js';
import { DETAIL_TYPE, ROTATION_EVENTS, SECRET_CALLS, SECRETS_MANAGER_SOURCE } from './patterns.js';

type Change =
  /** These staging labels moved, to `versionId` if the event says where. */
  | { readonly kind: 'labels'; readonly labels: readonly string[]; readonly versionId: string | undefined }
  | { readonly kind: 'rotation'; readonly outcome: 'failed' | 'succeeded' }
  | { readonly kind: 'tags' }
  | { readonly kind: 'any' };

interface SecretChange {
  /** Two when an ARN may be full or partial. */
  readonly names: readonly string[];
  readonly change: Change;
  readonly author?: Author;
  readonly time: string | undefined;
  readonly place: Partial<AwsPlace>;
}

const MAX_NAME_LENGTH = 512;
const PRINCIPAL_ARN = /^arn:[\w-]{1,20}:(iam|sts)::\d{12}:[!-~]{1,600}$/;

/** These shapes are loosely documented, so a field that is null or odd costs only that field. */
const lenient = <T extends z.ZodType>(schema: T): z.ZodCatch<z.ZodOptional<T>> =>
  schema.optional().catch(undefined);
const text = lenient(z.string().min(1));
const versionId = lenient(z.string().min(1).max(64));

const labelDetail = z.object({ name: text, labelUpdated: text, versionId });

const trailDetail = z.object({
  eventName: z.enum([...SECRET_CALLS, ...ROTATION_EVENTS]),
  eventTime: text,
  errorCode: text,
  userIdentity: lenient(z.object({ arn: lenient(z.string().regex(PRINCIPAL_ARN)) })),
  requestParameters: lenient(
    z.object({
      secretId: text,
      name: text,
      versionStage: text,
      versionStages: lenient(z.array(z.string()).min(1)),
      moveToVersionId: versionId,
      clientRequestToken: versionId,
    }),
  ),
  responseElements: lenient(z.object({ arn: text, aRN: text })),
  additionalEventData: lenient(z.object({ SecretId: text })),
  serviceEventDetails: lenient(z.object({ secretId: text })),
});

const envelope = z.object({
  source: z.literal(SECRETS_MANAGER_SOURCE),
  account: text,
  region: text,
  time: text,
  resources: lenient(z.array(z.string())),
});

const eventSchema = z.discriminatedUnion('detail-type', [
  envelope.extend({ 'detail-type': z.literal(DETAIL_TYPE.label), detail: labelDetail }),
  envelope.extend({ 'detail-type': z.enum([DETAIL_TYPE.call, DETAIL_TYPE.service]), detail: trailDetail }),
]);

type TrailDetail = z.infer<typeof trailDetail>;

/** `given` is what a caller typed: a name, a full ARN, or a partial ARN, which can look like a full one. */
function namesOf(fullArn: string | undefined, given: string | undefined): string[] {
  const id = fullArn ?? given;
  if (id === undefined) return [];
  const withoutPrefix = (name: string): string => name.replace(/^arn:(?:[^:]*:){5}/, '');
  const readings = fullArn === undefined ? [secretNameOf(id), id] : [secretNameOf(id)];
  return [...new Set(readings.map(withoutPrefix))].filter((name) => name && name.length <= MAX_NAME_LENGTH);
}

const labelMove = (label: string | undefined, to: string | undefined): Change =>
  label === undefined ? { kind: 'any' } : { kind: 'labels', labels: [label], versionId: to };

function changeOf({ eventName, requestParameters: request }: TrailDetail): Change {
  switch (eventName) {
    case 'PutSecretValue':
      return {
        kind: 'labels',
        labels: request?.versionStages ?? ['AWSCURRENT'],
        versionId: request?.clientRequestToken,
      };
    case 'UpdateSecretVersionStage':
      return labelMove(request?.versionStage, request?.moveToVersionId);
    case 'TagResource':
    case 'UntagResource':
      return { kind: 'tags' };
    case 'RotationSucceeded':
      return { kind: 'rotation', outcome: 'succeeded' };
    case 'RotationFailed':
      return { kind: 'rotation', outcome: 'failed' };
    default:
      return { kind: 'any' };
  }
}

/** Only for a call that can change what is copied. A new description, for one, makes no version of its token. */
function authorOf({ eventName, userIdentity, requestParameters: request }: TrailDetail): Author | undefined {
  const version = request?.moveToVersionId ?? request?.clientRequestToken;
  const isChange = version !== undefined || eventName === 'DeleteSecret' || eventName === 'RestoreSecret';
  return isChange && userIdentity?.arn ? { name: userIdentity.arn, version } : undefined;
}

/** Only the fields that are read here. Tags and descriptions are left out, and of the caller all but its ARN. */
export function trimSecretEvent(input: unknown): object | undefined {
  const { data: event } = eventSchema.safeParse(input);
  return event && secretChangeIn(event) && event;
}

/** `undefined` for a failed call. */
function secretChangeIn(event: z.infer<typeof eventSchema>): SecretChange | undefined {
  const place = { account: event.account, region: event.region };
  if (event['detail-type'] === DETAIL_TYPE.label) {
    const { name, labelUpdated, versionId: to } = event.detail;
    return {
      names: namesOf(event.resources?.[0], name),
      change: labelMove(labelUpdated, to),
      time: event.time,
      place,
    };
  }
  const { detail } = event;
  const change = changeOf(detail);
  if (detail.errorCode !== undefined && change.kind !== 'rotation') return undefined;
  const { responseElements: response, requestParameters: request } = detail;
  const fullArn = response?.arn ?? response?.aRN ?? detail.additionalEventData?.SecretId;
  const given = request?.secretId ?? request?.name ?? detail.serviceEventDetails?.secretId;
  return {
    names: namesOf(fullArn, given),
    change,
    author: authorOf(detail),
    time: detail.eventTime ?? event.time,
    place,
  };
}

function hintOf(change: Change, source: SecretsManagerSource): Omit<SourceHint, 'id' | 'name'> | undefined {
  if (change.kind === 'rotation') return { rotation: change.outcome };
  if (change.kind === 'tags') return source.tags && {};
  if (change.kind === 'any') return {};
  const stage = followedStage(source);
  if (stage === undefined) return change.versionId === source.versionId ? {} : undefined;
  if (change.labels.includes(stage))
    return change.versionId === undefined ? {} : { version: change.versionId };
  // AWSPREVIOUS has no event of its own: it moves when AWSCURRENT does.
  return stage === 'AWSPREVIOUS' && change.labels.includes('AWSCURRENT') ? {} : undefined;
}

/** Only sources in the account and region where it happened are concerned. */
export function secretsManagerChanges(input: unknown, now: number): SourceChange<SecretsManagerSource>[] {
  const { data: event } = eventSchema.safeParse(input);
  const parsed = event && secretChangeIn(event);
  if (!parsed) return [];
  const { account = '', region = '' } = parsed.place;
  return parsed.names.map((name) => ({
    name,
    changedAt: eventTime(parsed.time, now),
    hintFor(spec, { home }) {
      const hint = isAt({ account, region }, spec, home) ? hintOf(parsed.change, spec) : undefined;
      return hint && { ...hint, author: parsed.author };
    },
  }));
}
