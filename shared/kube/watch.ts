// Metadata-only watches of one cluster.
import type { Readable } from 'node:stream';
import { DEFAULTS } from '../config/schema.js';
import type { ClusterConfig } from '../model/cluster.js';
import { durationMs } from '../model/duration.js';
import { parseJson } from '../model/json.js';
import { MARK_PREFIX } from '../model/marks.js';
import type { Problem } from '../model/problem.js';
import { ABSENT, found, type Read, unknown } from '../model/result.js';
import { CRD } from '../model/tenants.js';
import type { Watch, WatchClient, WatchListener } from '../model/watch.js';
import type { ReadAccess } from './access.js';
import type { Answer, ApiRequest } from './exchange.js';
import { pageOf } from './pages.js';
import { ACCEPT, pathOf, selectorsOf } from './paths.js';
import { answerProblem, connectionProblem, timeoutProblem } from './problems.js';
import { isVersionUnavailable } from './status.js';
import { lineReader } from './watch-events.js';
import { streamOpener } from './watch-opener.js';

/**
 * The server ends each watch after this long, which is before a NAT gateway drops an idle connection at 350 s.
 * A watch that does not end is stuck, even if its socket is still open.
 */
const WATCH_SECONDS = { least: 240, spread: 60 };
const MAX_ANSWER_LENGTH = 64 * 1024;
/** No object has this label, so the list holds nothing but its version. */
const NO_OBJECT = `${MARK_PREFIX}never-set`;

const describe = ({ resource, namespace, name }: Watch): string =>
  [resource, name && `named ${name}`, namespace && `in ${namespace}`].filter(Boolean).join(' ');

function callOf(
  cluster: string,
  watch: Watch,
  verb: 'list' | 'watch',
  query: Record<string, string>,
): ApiRequest {
  const parameters = new URLSearchParams({ ...selectorsOf({ name: watch.name }), ...query });
  return {
    method: 'GET',
    verb,
    resource: describe(watch),
    subject: cluster,
    path: `${pathOf(watch.resource, { namespace: watch.namespace })}?${parameters.toString()}`,
    accept: verb === 'list' ? ACCEPT.metadataList : ACCEPT.metadata,
  };
}

const answerOf = (status: number, json: unknown): Answer => ({
  kind: 'answer',
  status,
  json,
  bytes: 0,
  retryAfter: undefined,
});

function refusal(answer: Answer, watch: Watch, call: ApiRequest): Read<never> {
  if (isVersionUnavailable(answer)) return ABSENT;
  if (answer.status !== 404 || watch.resource !== CRD.plural) return unknown(answerProblem(answer, call));
  return unknown({
    code: 'CrdMissing',
    subject: call.subject,
    cause: `The ${CRD.kind} CRD is not installed.`,
    fix: `Apply the output of \`secretcast manifests ${call.subject}\`.`,
  });
}

/** Passes on the body's text until `onText` or `onEnd` gives an outcome, or the time is up. */
function consume<T>(
  body: Readable,
  limit: { readonly ms: number; readonly call: ApiRequest; readonly problem: () => Problem },
  onText: (text: string) => Read<T> | undefined,
  onEnd: () => Read<T>,
): Promise<Read<T>> {
  return new Promise((resolve) => {
    let isOver = false;
    const end = (outcome: Read<T> | undefined): void => {
      if (!outcome || isOver) return;
      isOver = true;
      clearTimeout(timer);
      body.destroy();
      resolve(outcome);
    };
    const timer = setTimeout(() => end(unknown(limit.problem())), limit.ms);
    const broken = ({ code = 'ECONNRESET' }: { code?: string } = {}): void =>
      end(unknown(connectionProblem(limit.call.subject, code)));
    body
      .setEncoding('utf8')
      .on('data', (text: string) => isOver || end(onText(text)))
      .on('end', () => end(onEnd()))
      .on('error', broken)
      .on('close', () => broken());
  });
}

const stuck = ({ subject, resource }: ApiRequest): Problem => ({
  code: 'Timeout',
  subject,
  cause: `The watch of ${resource} did not end when the API server was asked to end it, so its events may be held back too.`,
  fix: 'Check that no proxy or gateway in front of the API server buffers its answers.',
});

export function createWatchClient(
  { name: cluster, timeout = DEFAULTS.timeout }: Pick<ClusterConfig, 'name' | 'timeout'>,
  readAccess: ReadAccess,
): WatchClient {
  const timeoutMs = durationMs(timeout);
  const opener = streamOpener({ name: cluster, timeout }, readAccess);

  function readAnswer(status: number, body: Readable, call: ApiRequest): Promise<Read<Answer>> {
    let text = '';
    const answer = (): Read<Answer> => found(answerOf(status, parseJson(text)));
    const limit = { ms: timeoutMs, call, problem: () => timeoutProblem(call, timeout) };
    return consume(
      body,
      limit,
      (more) => ((text += more).length > MAX_ANSWER_LENGTH ? answer() : undefined),
      answer,
    );
  }

  function readEvents(
    body: Readable,
    watch: Watch,
    call: ApiRequest,
    seconds: number,
    listener: WatchListener,
  ): Promise<Read<undefined>> {
    const readLines = lineReader();
    const onText = (text: string): Read<undefined> | undefined => {
      const { events, version, failure } = readLines(text);
      if (version !== undefined) listener.received(events, version);
      const code = Number((failure?.status as { code?: unknown } | undefined)?.code) || 200;
      return failure && refusal(answerOf(code, failure.status), watch, call);
    };
    const limit = { ms: seconds * 1000 + timeoutMs, call, problem: () => stuck(call) };
    return consume(body, limit, onText, () => found(undefined));
  }

  async function list(call: ApiRequest): Promise<Read<Answer>> {
    const response = await opener.open(call);
    return response.kind === 'found'
      ? readAnswer(response.value.status, response.value.body, call)
      : response;
  }

  return {
    close: () => opener.close(),
    async lacksNamespace(name) {
      const answer = await list(
        callOf(cluster, { resource: 'namespaces', name }, 'list', { resourceVersion: '0' }),
      );
      return (
        answer.kind === 'found' && pageOf(answer.value, ['PartialObjectMetadataList'])?.items.length === 0
      );
    },
    async currentVersion(watch, bookmark) {
      // With any version given, the server answers from its cache, and spares etcd a scan.
      const call = callOf(cluster, watch, 'list', {
        labelSelector: NO_OBJECT,
        resourceVersion: bookmark ?? '0',
        resourceVersionMatch: 'NotOlderThan',
      });
      const answer = await list(call);
      if (answer.kind !== 'found') return answer;
      const { status, json } = answer.value;
      const version = (json as { metadata?: { resourceVersion?: unknown } } | null | undefined)?.metadata
        ?.resourceVersion;
      return status === 200 && version && typeof version === 'string'
        ? found(version)
        : refusal(answer.value, watch, call);
    },
    async follow(watch, resourceVersion, listener) {
      const seconds = WATCH_SECONDS.least + Math.floor(Math.random() * WATCH_SECONDS.spread);
      const call = callOf(cluster, watch, 'watch', {
        watch: 'true',
        allowWatchBookmarks: 'true',
        resourceVersion,
        timeoutSeconds: String(seconds),
      });
      const response = await opener.open(call);
      if (response.kind === 'unknown') return response;
      const { status, body } = response.value;
      if (status === 200) {
        listener.opened();
        return readEvents(body, watch, call, seconds, listener);
      }
      const answer = await readAnswer(status, body, call);
      return answer.kind === 'found' ? refusal(answer.value, watch, call) : answer;
    },
  };
}
