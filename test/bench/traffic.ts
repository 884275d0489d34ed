// What the servers saw: the AWS proxy's calls, the API servers' audit logs, and the invoker's invocations.
import type { Invocation } from '../../sandbox/aws/lambda.js';
import type { AwsCall } from '../../sandbox/aws/proxy.js';
import type { AuditEvent } from '../../sandbox/observer.js';
import { decodeMessage } from '../../shared/aws/message.js';
import type { Job } from '../../shared/model/job.js';

export interface Traffic {
  /** Of the functions. */
  readonly aws: AwsCall[];
  /** Of Lambda's poller. */
  readonly polls: AwsCall[];
  readonly kubernetes: (AuditEvent & { readonly cluster: string })[];
  readonly invocations: Invocation[];
}

export const noTraffic = (): Traffic => ({ aws: [], polls: [], kubernetes: [], invocations: [] });

/** The benchmark's own set-up sends no user agent. */
export const isContender = ({ userAgent }: AuditEvent): boolean =>
  userAgent !== undefined && !userAgent.startsWith('kube-');

export const requestsOf = ({ kubernetes }: Traffic): string[] =>
  kubernetes.filter(isContender).map(({ verb, objectRef }) => `${verb} ${objectRef?.resource}`);

export const writesOf = (traffic: Traffic): number =>
  requestsOf(traffic).filter((request) => !/^(get|list) /.test(request)).length;

/** Between a source's event and the first write of a copy, one after another. One more runs beside them. */
export const AWS_CALLS_ON_THE_WAY = { Kubernetes: 7, 'Secrets Manager': 10 } as const;

export const callsOf = ({ aws }: Traffic): string[] => aws.map(({ action }) => action);

export const valueReadsOf = ({ aws }: Traffic): number =>
  aws.filter(({ action, parameters }) => action === 'GetSecretValue' && 'VersionId' in parameters).length;

export const keysReadBy = ({ parameters }: AwsCall): number =>
  Object.values((parameters['RequestItems'] ?? {}) as Record<string, { Keys: unknown[] }>).flatMap(
    ({ Keys }) => Keys,
  ).length;

/** When the first function started. Invocations are recorded as they end, so it need not be the first listed. */
export const receivedAtOf = ({ invocations }: Traffic): number =>
  Math.min(...invocations.map(({ startedAt }) => startedAt));

export const workerRuns = ({ invocations }: Traffic): Invocation[] =>
  invocations.filter(({ name }) => name === 'worker');

export const peakWorkerMb = (traffic: Traffic): number =>
  Math.max(0, ...workerRuns(traffic).map(({ maxRssBytes = 0 }) => maxRssBytes / 2 ** 20));

export function jobsOf(traffic: Traffic): Job[] {
  return workerRuns(traffic)
    .flatMap(({ event }) => (event as { Records: { body: string; eventSourceARN: string }[] }).Records)
    .filter(({ eventSourceARN }) => eventSourceARN.endsWith('.fifo'))
    .map(({ body }) => decodeMessage('', body))
    .flatMap((job) => (job.kind === 'found' && job.value.format !== 1 ? job.value.job : []));
}

type Span = Pick<Invocation, 'startedAt' | 'durationMs'>;

/** How much of the period lies in at least one of the spans. */
export function coveredMs(spans: readonly Span[], from: number, to: number): number {
  let covered = 0;
  let countedTo = from;
  for (const { startedAt, durationMs } of spans.toSorted((a, b) => a.startedAt - b.startedAt)) {
    const end = Math.min(startedAt + durationMs, to);
    covered += Math.max(0, end - Math.max(startedAt, countedTo));
    countedTo = Math.max(countedTo, end);
  }
  return covered;
}

/** When a function, or the poller about to start one, was waiting on moto. */
export function motoWaits(traffic: Traffic): Span[] {
  const receipts = traffic.polls.filter(
    ({ result }) => (result['Messages'] as unknown[] | undefined)?.length,
  );
  return [...traffic.aws, ...receipts].map(({ startedAt, motoMs }) => ({
    startedAt,
    durationMs: motoMs,
  }));
}

/** `Date.parse` would drop the microseconds. */
const auditMs = (time: string): number =>
  Date.parse(`${time.slice(0, 19)}Z`) + 1000 * Number(time.slice(19, -1));

/** The wait on moto alone: time in which an API server was answering a request too is not counted. */
export function motoWaitMs(traffic: Traffic, from: number, to: number): number {
  const requests = traffic.kubernetes.filter(isContender).map((event) => {
    const startedAt = auditMs(event.requestReceivedTimestamp);
    return { startedAt, durationMs: auditMs(event.stageTimestamp) - startedAt };
  });
  return coveredMs([...motoWaits(traffic), ...requests], from, to) - coveredMs(requests, from, to);
}
