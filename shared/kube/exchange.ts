// One HTTPS request and its whole answer, within a time and a size.
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { request } from 'node:https';
import { parseJson } from '../model/json.js';
import type { Session } from './session.js';

/** Holds 16 Secrets of the largest size, annotations included. */
const MAX_ANSWER_BYTES = 32 * 1024 * 1024;

/** The API server names the field manager after the user agent. */
export const FIELD_MANAGER = 'secretcast';

export interface ApiRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Encoded, with its query. */
  readonly path: string;
  readonly accept: string;
  readonly body?: object;
  /** A patch is a server-side apply. */
  readonly isApply?: boolean | undefined;
  /** Applies if it is shorter than the cluster's own. */
  readonly timeoutMs?: number | undefined;
  /** For problems: what was asked, in RBAC's words, and of what. */
  readonly verb: string;
  readonly resource: string;
  readonly subject: string;
}

export interface Answer {
  readonly kind: 'answer';
  readonly status: number;
  /** `undefined` if the body is not JSON. It may quote a Secret, whatever the status. */
  readonly json: unknown;
  readonly bytes: number;
  readonly retryAfter: string | undefined;
}

export type Exchange =
  | Answer
  | { readonly kind: 'oversized' }
  | { readonly kind: 'timeout'; readonly wasAnswering: boolean }
  /** `wasIdle`: a kept socket failed before any answer, so the server had probably closed it. */
  | { readonly kind: 'broken'; readonly code: string; readonly wasIdle: boolean };

const answerOf = ({ statusCode = 0, headers }: IncomingMessage, body: Buffer): Answer => ({
  kind: 'answer',
  status: statusCode,
  bytes: body.length,
  retryAfter: headers['retry-after'],
  json: parseJson(body.toString()),
});

function headersOf(
  { method, accept, isApply }: ApiRequest,
  token: string | undefined,
  body?: Buffer,
): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = { accept, 'user-agent': FIELD_MANAGER };
  if (token) headers.authorization = `Bearer ${token}`;
  if (body) {
    const patchType = isApply ? 'application/apply-patch+yaml' : 'application/merge-patch+json';
    headers['content-type'] = method === 'PATCH' ? patchType : 'application/json';
    headers['content-length'] = body.length;
  }
  return headers;
}

/** The server reads an apply as YAML, which takes some of these characters for line breaks, and refuses the rest. */
const escapedForYaml = (json: string): string =>
  json.replace(
    /[\u007f-\u009f\u2028\u2029\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

export function exchange(
  { connection, token }: Session,
  call: ApiRequest,
  timeoutMs: number,
): Promise<Exchange> {
  const json = call.body && JSON.stringify(call.body);
  const body = json === undefined ? undefined : Buffer.from(call.isApply ? escapedForYaml(json) : json);
  const path = connection.pathPrefix + call.path;
  connection.closeIdle();
  return new Promise((resolve) => {
    const outgoing = request({
      ...connection.options,
      method: call.method,
      path,
      headers: headersOf(call, token, body),
    });
    let wasAnswering = false;
    const abandon = (outcome: Exchange): void => {
      clearTimeout(timer);
      resolve(outcome);
      outgoing.destroy();
    };
    const timer = setTimeout(() => abandon({ kind: 'timeout', wasAnswering }), timeoutMs);
    const onError = ({ code = 'UNKNOWN' }: NodeJS.ErrnoException): void =>
      abandon({ kind: 'broken', code, wasIdle: outgoing.reusedSocket && !wasAnswering });
    outgoing.on('error', onError).on('response', (incoming) => {
      wasAnswering = true;
      const chunks: Buffer[] = [];
      let bytes = 0;
      incoming.on('error', onError).on('data', (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > MAX_ANSWER_BYTES) abandon({ kind: 'oversized' });
        else chunks.push(chunk);
      });
      incoming.on('end', () => {
        clearTimeout(timer);
        resolve(answerOf(incoming, Buffer.concat(chunks.splice(0))));
      });
    });
    outgoing.end(body);
  });
}
