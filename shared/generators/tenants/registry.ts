// Folds a complete listing of a cluster's resources into its entries.
import { parseResourceSpec } from '../../config/resource-spec.js';
import type { Config } from '../../config/schema.js';
import { byName } from '../../engine/placement.js';
import { keyOf, type Namespace } from '../../model/kubernetes.js';
import type { Problem } from '../../model/problem.js';
import { MAX_RESOURCES_PER_NAMESPACE, type ReplicationResource } from '../../model/tenants.js';
import type { TenantEntry } from './entry.js';
import { sameJson } from '../../state/digest.js';
import { targetsIn } from '../../config/replication.js';
import { allowancesOf } from './grants.js';
import { noGrant, resolve, resolveEntry } from './resolve.js';

export interface Survey {
  readonly cluster: string;
  readonly definitionUid: string;
  readonly resources: readonly ReplicationResource[];
  /** Listed after the resources, so one that is not here is gone. */
  readonly namespaces: readonly Namespace[];
  /** Only the namespaces could be listed, so nothing is known of the resources. */
  readonly isPartial?: true;
}

export interface Refusal {
  readonly resource: ReplicationResource;
  readonly problem: Problem;
}

interface Registration {
  readonly entries: readonly TenantEntry[];
  /** Resources that get no entry, so that a namespace can never make us store more than its share. */
  readonly refusals: readonly Refusal[];
  /** Clusters in which the change may leave copies that nothing wants. */
  readonly prunes: readonly string[];
}

type Draft = Omit<TenantEntry, 'generation'>;

const overQuota = (subject: string): Problem => ({
  code: 'TooLarge',
  subject,
  cause: `This namespace already has ${MAX_RESOURCES_PER_NAMESPACE} SecretReplications, which is the most that are served.`,
  fix: 'Delete one, or ask for some to be moved into the central config.',
});

function draftOf(
  config: Config,
  survey: Survey,
  resource: ReplicationResource,
  namespace: Namespace,
  before: TenantEntry | undefined,
): Draft {
  const { cluster, definitionUid } = survey;
  const { name, uid, generation: resourceGeneration } = resource;
  const applicant = {
    cluster,
    namespace: namespace.name,
    name,
    namespaceLabels: namespace.labels,
    definitionUid,
  };
  const draft = { ...applicant, uid, resourceGeneration };
  const lastGood = before?.uid === uid ? before.accepted : undefined;
  const refused = (problems: readonly Problem[]): Draft => ({ ...draft, accepted: lastGood, problems });

  if (allowancesOf(config, applicant, namespace.labels).length === 0) return refused([noGrant(applicant)]);
  const asked = parseResourceSpec(resource.spec, applicant, config.clusters);
  if (asked.kind === 'unknown') return refused([asked.problem]);
  const { replication, problems } = resolve(config, applicant, asked.value);
  // If no target is granted, take the edit as a mistake and keep the last good spec, so that no copy is deleted.
  if (!replication?.to.length) return refused(problems);
  return { ...draft, accepted: asked.value, problems: [] };
}

/** The order in which resources fill their namespace's quota: those already served, then the oldest. */
function inQuotaOrder(
  resources: readonly ReplicationResource[],
  known: ReadonlyMap<string, TenantEntry>,
): ReplicationResource[] {
  const rank = (resource: ReplicationResource): number =>
    known.get(keyOf(resource))?.uid === resource.uid ? 0 : 1;
  return resources.toSorted((a, b) => rank(a) - rank(b) || a.createdAt - b.createdAt);
}

function draftAll(
  config: Config,
  survey: Survey,
  known: ReadonlyMap<string, TenantEntry>,
): { drafts: Map<string, Draft>; refusals: Refusal[] } {
  const namespaces = byName(survey.namespaces.filter(({ terminating }) => !terminating));
  const drafts = new Map<string, Draft>();
  const refusals: Refusal[] = [];
  const served = new Map<string, number>();
  for (const resource of inQuotaOrder(survey.resources, known)) {
    const namespace = namespaces.get(resource.namespace);
    if (!namespace || resource.terminating) continue;
    const place = { cluster: survey.cluster, namespace: namespace.name };
    const count = served.get(namespace.name) ?? 0;
    if (allowancesOf(config, place).length === 0) refusals.push({ resource, problem: noGrant(place) });
    else if (count >= MAX_RESOURCES_PER_NAMESPACE)
      refusals.push({ resource, problem: overQuota(`${survey.cluster}/${namespace.name}`) });
    else {
      served.set(namespace.name, count + 1);
      drafts.set(keyOf(resource), draftOf(config, survey, resource, namespace, known.get(keyOf(resource))));
    }
  }
  return { drafts, refusals };
}

/** The entry's CRD or cluster was made again, which is no proof that the resource or its source was deleted. */
const stranded = (entry: TenantEntry): Draft => ({
  ...entry,
  accepted: entry.accepted && { ...entry.accepted, onSourceDeleted: 'keep' },
});

/** Updates the labels of an entry whose resource was not listed, so that removing a label still revokes its grant. */
function relabelled(config: Config, draft: Draft, namespace: Namespace | undefined): Draft {
  const { labels = draft.namespaceLabels } = namespace ?? {};
  const hasSameGrants = sameJson(
    allowancesOf(config, draft, labels),
    allowancesOf(config, draft, draft.namespaceLabels),
  );
  return { ...draft, namespaceLabels: labels, ...(!hasSameGrants && { isGrantInDoubt: true }) };
}

export function register(
  config: Config,
  survey: Survey,
  before: readonly TenantEntry[],
  generation: number,
): Registration {
  const known = new Map(before.map((entry) => [keyOf(entry), entry]));
  const { drafts, refusals } = draftAll(config, survey, known);
  const namespaces = byName(survey.namespaces);
  for (const [key, entry] of known) {
    const isStranded = entry.definitionUid !== survey.definitionUid && allowancesOf(config, entry).length > 0;
    if (drafts.has(key) || !(isStranded || survey.isPartial)) continue;
    drafts.set(
      key,
      relabelled(config, isStranded ? stranded(entry) : entry, namespaces.get(entry.namespace)),
    );
  }

  const running = (entry: TenantEntry): unknown => resolveEntry(config, entry).replication;
  const entries = [...drafts]
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, draft]): TenantEntry => {
      const old = known.get(key);
      const unstamped = old && { ...draft, generation: old.generation };
      return unstamped && (sameJson(old, unstamped) || sameJson(running(old), running(unstamped)))
        ? unstamped
        : { ...draft, generation };
    });

  const unchanged = new Set(entries.filter((entry) => entry.generation !== generation).map(keyOf));
  const prunes = before
    .filter((entry) => !unchanged.has(keyOf(entry)))
    .flatMap((entry) => {
      // With a spec that never ran here, or was edited while paused, its copies could be anywhere.
      const { replication } = resolveEntry(config, entry);
      return config.clusters.filter(
        (cluster) => !replication || replication.paused || targetsIn(replication, cluster).length > 0,
      );
    });
  return { entries, refusals, prunes: [...new Set(prunes.map(({ name }) => name))] };
}
