// Sends requests to one cluster, repeating those that are safe to repeat: every write of ours is conditional.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterConfig } from '../model/cluster.js';
import { DEFAULTS } from '../config/schema.js';
import { durationMs } from '../model/duration.js';
import { type Problem, ProblemError } from '../model/problem.js';
import type { ReadAccess } from './access.js';
import { type Answer, type ApiRequest, type Exchange, exchange } from './exchange.js';
import { connectionProblem, isTlsFailure, oversizedProblem, timeoutProblem } from './problems.js';
import { PROXY_FAULT } from './proxy.js';
import { type Session, sessionSource } from './session.js';
import { refusalOf } from './status.js';

const MAX_THROTTLES = 8;
const MAX_FAIL_FAST_MS = 15_000;
/** A server that stays away may have moved, but a fan-out must not ask where to once per copy. */
const REREAD_AFTER_MS = 10_000;

type Reply = Answer | { readonly kind: 'failed' | 'oversized'; readonly problem: Problem };

/** Never throws. */
export type Client = (call: ApiRequest) => Promise<Reply>;

const needsFreshAccess = (outcome: Exchange): boolean =>
  outcome.kind === 'broken'
    ? isTlsFailure(outcome.code) || outcome.code === `${PROXY_FAULT}407`
    : outcome.kind === 'answer' && outcome.status === 401;

function throttleMs(outcome: Exchange): number | undefined {
  if (outcome.kind !== 'answer' || outcome.status !== 429 || refusalOf(outcome)) return undefined;
  const seconds = /^\d+$/.test(outcome.retryAfter ?? '') ? Number(outcome.retryAfter) : 1;
  // Parallel writes are throttled together, and should not come back together.
  return seconds * 1000 + Math.random() * 200;
}

async function exchangeWithRetries(
  session: () => Promise<Session>,
  call: ApiRequest,
  timeoutMs: number,
  now: () => number,
): Promise<Exchange> {
  const waitUntil = now() + timeoutMs;
  const left = { sockets: 2, refreshes: 1, throttles: MAX_THROTTLES };
  for (;;) {
    const used = await session();
    const outcome = await exchange(used, call, timeoutMs);
    const waitMs = throttleMs(outcome);
    if (outcome.kind === 'broken' && outcome.wasIdle && left.sockets-- > 0) {
      used.connection.closeIdle(0);
    } else if (needsFreshAccess(outcome) && left.refreshes-- > 0) {
      used.staleAt = 0;
    } else if (waitMs !== undefined && now() + waitMs < waitUntil && left.throttles-- > 0) {
      await sleep(waitMs);
    } else {
      if (outcome.kind !== 'answer' && now() - used.openedAt > REREAD_AFTER_MS) used.staleAt = 0;
      return outcome;
    }
  }
}

function thrownProblem(cluster: string, error: unknown): Problem {
  const [problem] = error instanceof ProblemError ? error.problems : [];
  return (
    problem ?? {
      code: 'InternalError',
      subject: cluster,
      cause: `The request could not be made (${error instanceof Error ? error.name : 'unknown error'}).`,
      fix: "Check the cluster's entry in the config. If it is right, report this as a bug.",
    }
  );
}

export function createClient(
  { name, timeout = DEFAULTS.timeout }: Pick<ClusterConfig, 'name' | 'timeout'>,
  readAccess: ReadAccess,
  now: () => number,
): Client {
  const timeoutMs = durationMs(timeout);
  const session = sessionSource(name, readAccess, now);
  let answers = 0;
  let down: { readonly until: number; readonly problem: Problem } | undefined;

  async function send(call: ApiRequest): Promise<Reply> {
    const answersBefore = answers;
    const limitMs = Math.min(call.timeoutMs ?? timeoutMs, timeoutMs);
    const outcome = await exchangeWithRetries(session, call, limitMs, now);
    switch (outcome.kind) {
      case 'answer':
        answers += 1;
        down = undefined;
        return outcome;
      case 'oversized':
        return { kind: 'oversized', problem: oversizedProblem(call) };
      case 'broken':
        return { kind: 'failed', problem: connectionProblem(name, outcome.code) };
      case 'timeout': {
        // A healthy cluster may need longer than one caller would wait.
        if (limitMs < timeoutMs) return { kind: 'failed', problem: timeoutProblem(call, `${limitMs}ms`) };
        const problem = timeoutProblem(call, timeout);
        // A slow write may be one namespace's webhook, and a slow list its size. Only silence condemns a cluster.
        if (call.method === 'GET' && !outcome.wasAnswering && answers === answersBefore) {
          down = {
            until: now() + Math.min(timeoutMs, MAX_FAIL_FAST_MS),
            problem: { ...problem, subject: name },
          };
        }
        return { kind: 'failed', problem };
      }
    }
  }

  return async (call) => {
    // A read with its own short limit is always sent, since it is what tells a hang from one slow list.
    if (down && now() < down.until && call.timeoutMs === undefined)
      return { kind: 'failed', problem: down.problem };
    return send(call).catch((error: unknown) => ({ kind: 'failed', problem: thrownProblem(name, error) }));
  };
}
