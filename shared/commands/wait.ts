import { mayTarget, placeOf, sourceId, targetsIn as declaredTargetsIn } from '../config/replication.js';
import { isTenantName } from '../config/tenant-names.js';
import { allowsNamespace, targetsIn } from '../engine/placement.js';
import type { Declared, Deployment } from '../generators/deployment.js';
import type { Job, Request } from '../model/job.js';
import { paused, pending } from '../model/notices.js';
import type { Ports } from '../model/ports.js';
import { distinct, type Problem, ProblemError } from '../model/problem.js';
import { behindOn, totalProgress, waitProgress, type WaitProgress, type WaitScope } from './awaited.js';
import {
  chooseReplications,
  readFacts,
  type ReplicationFacts,
  requireDeployment,
  setProblems,
} from './facts.js';

/** A request is lost with the table, or ignored while its replication is paused. Asking again is harmless. */
const ASK_AGAIN_MS = 30_000;

export interface WaitOptions extends WaitScope {
  readonly replication?: string;
}

/** The replications that may have a copy where the caller asked, each with only the units that may. */
function inScope(
  deployment: Deployment,
  { replication: only, cluster: name, namespace }: WaitOptions,
): Declared[] {
  const clusters = deployment.clusters.filter((cluster) => cluster.name === (name ?? cluster.name));
  return (
    chooseReplications(deployment, only)
      // A tenant's mistake must not hold up a pipeline that waits for the whole fleet.
      .filter(({ replication }) => !isTenantName(replication.name) || (only ?? namespace) !== undefined)
      .filter(({ replication }) =>
        clusters.some((it) =>
          namespace === undefined
            ? declaredTargetsIn(replication, it).length > 0
            : mayTarget(replication, it, { namespace }),
        ),
      )
      .map((declared) => ({
        ...declared,
        units: declared.units.filter(({ spec }) =>
          clusters.some((it) =>
            targetsIn(spec, it).some(
              (target) => namespace === undefined || allowsNamespace(target, namespace),
            ),
          ),
        ),
      }))
  );
}

/** Leaves out the secrets that the set has yet to read, and their problems, if their names put them in another namespace. */
function withoutOtherNamespaces(facts: ReplicationFacts, { namespace }: WaitScope): ReplicationFacts {
  const { replication, set } = facts.declared;
  const { setRecord } = facts;
  if (!set || !setRecord || namespace === undefined) return facts;
  const isElsewhere = (name: string): boolean =>
    replication.to.every(
      (target) => (placeOf(replication, target, name).namespace ?? namespace) !== namespace,
    );
  const ids = new Set(
    Object.keys(setRecord.awaited)
      .filter(isElsewhere)
      .map((name) => sourceId(set.source, name)),
  );
  const awaited = Object.fromEntries(
    Object.entries(setRecord.awaited).filter(([name]) => !isElsewhere(name)),
  );
  const problems = setRecord.problems.filter(({ subject }) => !ids.has(subject));
  return { ...facts, setRecord: { ...setRecord, awaited, problems } };
}

function unansweredJobs({ declared, units, setRecord }: ReplicationFacts, request: Request): Job[] {
  const isSetAsked = !declared.set || setRecord?.requests.includes(request.id);
  return [
    ...(isSetAsked
      ? []
      : [{ kind: 'expand', replication: declared.replication.name, cause: 'refresh', request } as const]),
    ...units
      .filter(({ record }) => !record?.rounds.requests.some(({ id }) => id === request.id))
      .map(({ unit }): Job => ({ kind: 'coordinate', unit: unit.id, cause: 'refresh', request })),
  ];
}

/** Follows whether the members of each set are all known, as of one request. */
function followSets({ id }: Request): {
  isKnown: (facts: ReplicationFacts) => boolean;
  note: (facts: ReplicationFacts) => void;
} {
  const known = new Set<string>();
  /** By set, when the last secret that an event had named before the request is to be read. */
  const lastReadAt = new Map<string, number>();
  return {
    isKnown: ({ declared }) => !declared.set || known.has(declared.replication.name),
    note({ declared: { replication }, setRecord }) {
      if (!setRecord?.requests.includes(id) || setRecord.problems.length > 0) return;
      const reads = Object.values(setRecord.awaited);
      const last = lastReadAt.get(replication.name) ?? Math.max(0, ...reads);
      lastReadAt.set(replication.name, last);
      if (reads.every((time) => time > last)) known.add(replication.name);
    },
  };
}

function unknownMembers(facts: ReplicationFacts, isKnown: boolean): readonly Problem[] {
  const { replication, set } = facts.declared;
  const problems = set && replication.paused ? [paused(replication.name)] : setProblems(facts);
  return problems.length > 0 || isKnown
    ? problems
    : [pending(replication.name, 'Its set has not been listed since you asked.')];
}

const podsUnknown = (subject: string): Problem => ({
  code: 'BadUsage',
  subject,
  cause: 'It has no `restart`, so nothing looks at its pods, and `--restarts` could prove nothing.',
  fix: 'Set `restart: true` on it and deploy, or leave `--restarts` out.',
});

/**
 * Returns a poll. Its first call asks for a fresh look. The wait is over when nothing is `behind`; if there
 * are then no `copies`, it matched no target.
 */
export function startWait(
  ports: Pick<Ports, 'table' | 'queue' | 'now' | 'randomId'>,
  options: WaitOptions,
): () => Promise<WaitProgress> {
  const request = { id: ports.randomId(), cluster: options.cluster, namespace: options.namespace };
  const askedAt = new Map<string, number>();
  const sets = followSets(request);
  async function readScope(): Promise<ReplicationFacts[]> {
    const deployment = await requireDeployment(ports.table);
    const { replication: name = '', restarts } = options;
    const named = deployment.replications.get(name)?.replication;
    if (restarts && named && !named.restart) throw new ProblemError(podsUnknown(name));
    const facts = await readFacts(ports.table, deployment, inScope(deployment, options));
    return facts.map((it) => withoutOtherNamespaces(it, options));
  }
  return async () => {
    const first = await readScope();
    const unknown = first.filter((it) => !sets.isKnown(it));
    unknown.forEach(sets.note);
    // A roster is read before the record which says that it is complete, so it is then read again.
    const facts = unknown.some(sets.isKnown) ? await readScope() : first;

    const now = ports.now();
    const jobs = facts
      .flatMap((it) => unansweredJobs(it, request))
      .filter((job) => now >= (askedAt.get(JSON.stringify(job)) ?? -Infinity) + ASK_AGAIN_MS);
    await ports.queue.send(jobs);
    for (const job of jobs) askedAt.set(JSON.stringify(job), now);
    const progress = totalProgress(
      facts.flatMap((it) => [
        behindOn(unknownMembers(it, sets.isKnown(it))),
        ...it.units.map((unit) => waitProgress(unit, request.id, options)),
      ]),
    );
    const unchecked = facts.flatMap(({ declared: { replication } }) =>
      replication.restart ? [] : replication.name,
    );
    return { ...progress, behind: distinct(progress.behind), ...(options.restarts && { unchecked }) };
  };
}
