// Whether one replication wants a copy in the place that was asked about, and what stands in its way.
import { ownershipProblem, placeProblem } from '../../engine/copies/ownership.js';
import { sourceMarkOf, wantsCopy } from '../../engine/placement.js';
import { isWithdrawn } from '../../engine/revisions.js';
import type { State } from '../../engine/status/unit.js';
import type { Declared } from '../../generators/deployment.js';
import { holderOf, targetOf } from '../../model/marks.js';
import type { Problem } from '../../model/problem.js';
import { isMergedKind, type Unit } from '../../model/unit.js';
import { partOf } from '../../targets/merge/parts.js';
import { candidatesOf, type Question } from './candidates.js';
import { exclusionOf, whyNot } from './interest.js';

export interface ReplicationInterest {
  readonly name: string;
  readonly wants?: boolean;
  readonly reason: string;
  /** For one that wants it: what a deployment has released to the cluster, and how that delivery stands. */
  readonly revision?: number;
  readonly state?: State;
  readonly sources?: readonly { readonly source: string; readonly version?: string }[];
}

function refusalOf(
  { deployment, cluster, namespace, secret, live }: Question,
  unit: Unit,
): Problem | undefined {
  const claimant = {
    declarations: deployment,
    unit,
    spec: unit.spec,
    cluster,
    goneSiblings: new Set<string>(),
  };
  const object = live.kind === 'found' ? live.value : undefined;
  const site = { cluster: cluster.name, declarations: deployment };
  const occupant =
    object && isMergedKind(unit.spec.targetKind) ? partOf(site, object, unit.replication) : object;
  // With nothing deployed, a set has no roster, so its copies are known only by their marks.
  const isOurs =
    occupant &&
    holderOf(occupant, deployment.installation, cluster.name) === unit.replication &&
    !deployment.unitOf(occupant);
  return (
    placeProblem(claimant, secret) ??
    (occupant && !isOurs && namespace.kind === 'found'
      ? ownershipProblem(claimant, namespace.value, occupant)
      : undefined)
  );
}

export async function ask(
  question: Question,
  declared: Declared,
): Promise<{ interest: ReplicationInterest; problems: Problem[] }> {
  const { table, cluster, secret, namespace, live } = question;
  const { replication } = declared;
  const { name } = replication;
  // A held cluster may still be served by older selectors, which only the record knows.
  const isExcluded = exclusionOf(replication, question)?.wants === false && !(table && replication.rollout);
  const { candidates, problems } = isExcluded
    ? { candidates: [], problems: [] }
    : await candidatesOf(question, declared);
  const wanting = candidates.filter(
    ({ revision, isClosed: hasNoNewCopies }) =>
      revision &&
      !isWithdrawn(revision) &&
      !(hasNoNewCopies && live.kind === 'absent') &&
      namespace.kind === 'found' &&
      !namespace.value.terminating &&
      wantsCopy(revision.spec, { cluster, namespace: namespace.value, copy: secret }),
  );
  const winner =
    wanting.find(({ unit }) => live.kind === 'found' && question.deployment.unitOf(live.value) === unit) ??
    wanting[0];
  const known = {
    isListed: problems.length === 0,
    isReleased: candidates.every(({ revision }) => revision),
    isWithdrawn: candidates.some(({ revision }) => revision && isWithdrawn(revision)),
  };
  const interest = winner?.revision
    ? {
        wants: true,
        reason: `It wants ${isMergedKind(winner.revision.spec.targetKind) ? 'keys' : 'a copy'} of ${sourceMarkOf(winner.revision.spec)} here.`,
      }
    : whyNot(replication, question, known);
  if (interest.wants === false) return { interest: { name, ...interest }, problems: [] };

  const chosen = winner ?? (declared.set ? undefined : candidates[0]);
  const sources = winner?.revision?.sources.map(({ id: source, version }) => ({ source, version }));
  const subjects = new Set([
    name,
    `${name} (${chosen?.unit.member})`,
    cluster.name,
    `${name} in ${cluster.name}`,
    targetOf(cluster.name, secret),
    chosen && sourceMarkOf(chosen.unit.spec),
    ...(chosen?.unit.spec.sources.map(({ id }) => id) ?? []),
  ]);
  const refusal = winner && refusalOf(question, winner.unit);
  return {
    interest: { name, ...interest, sources, state: chosen?.state, revision: chosen?.revision?.sequence },
    problems: [
      ...(refusal ? [refusal] : []),
      ...problems,
      ...(chosen?.problems.filter(({ subject }) => subjects.has(subject)) ?? []),
    ],
  };
}
