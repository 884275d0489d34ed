// Rounds ask deliveries to read copies back. Each `wait` gets one, for the part of the fleet that it is about.
import type { Request } from '../../model/job.js';
import type { Rounds } from '../../model/records.js';
import { nextSequence } from '../../state/records.js';

const MAX_REQUESTS = 200;
/** A `wait` that lasts longer asks again. */
const REQUEST_LIFE_MS = 3_600_000;

export function fullRound(rounds: Rounds | undefined, now: number): Rounds {
  const latest = nextSequence(rounds?.latest, now);
  return { latest, full: latest, requests: rounds?.requests ?? [] };
}

export function addRequest(rounds: Rounds, request: Request | undefined, now: number): Rounds {
  const live = rounds.requests.filter(({ receivedAt }) => now < receivedAt + REQUEST_LIFE_MS);
  if (!request || live.some(({ id }) => id === request.id)) return { ...rounds, requests: live };
  const latest = nextSequence(rounds.latest, now);
  return {
    ...rounds,
    latest,
    requests: [{ ...request, receivedAt: now, round: latest }, ...live].slice(0, MAX_REQUESTS),
  };
}

/** Gives `revision` as the answer to each request from before `seenAt`, when it was known to match the source. */
export const answerRequests = (rounds: Rounds, revision: number, seenAt: number): Rounds => ({
  ...rounds,
  requests: rounds.requests.map((it) =>
    it.revision === undefined && it.receivedAt <= seenAt ? { ...it, revision } : it,
  ),
});
