// Finds the SecretReplications of one cluster, and makes those that are granted part of the declarations.
import pMap from 'p-map';
import { tenantName } from '../../config/tenant-names.js';
import { activeCluster } from '../../engine/placement.js';
import { backoff, isHintCovered, isScheduled, isStaleTimer, setTimer } from '../../engine/timer.js';
import type { DiscoverJob, Job } from '../../model/job.js';
import type { Cluster } from '../../model/ports.js';
import { isTransient } from '../../model/problem.js';
import type { DiscoveryRecord, Registry } from '../../model/records.js';
import type { Result } from '../../model/result.js';
import { sameJson } from '../../state/digest.js';
import {
  deleteQuietly,
  discoveryKey,
  headKey,
  nextSequence,
  read,
  recordKeysOf,
  write,
} from '../../state/records.js';
import { type Deployment, type DeploymentPorts, isRunning } from '../deployment.js';
import { register, type Refusal } from './registry.js';
import { findStaleStatuses, MAX_REPORT_ATTEMPTS, needsStatus, writeStatus } from './report.js';
import { entryProblems } from './resolve.js';
import { registryOf, storeRegistry } from './store.js';
import { surveyCluster, type Surveyed, surveyNamespaces } from './survey.js';

/** A flood of refused resources costs a pass no more writes than this. The next pass goes on. */
const MAX_REFUSAL_WRITES = 50;
const STATUS_CONCURRENCY = 8;

interface Found {
  readonly deployment: Deployment;
  readonly survey: Surveyed;
  readonly previous: DiscoveryRecord | undefined;
}

/** The clusters whose `prune` jobs, for the registry's last change, are not known to have been sent. */
const unsentPrunes = (registry: Registry, previous: DiscoveryRecord | undefined): readonly string[] =>
  registry.generation === previous?.announced ? [] : registry.prunes;

/** The deployment with this cluster's resources as they were found. Undefined when it moved on meanwhile. */
async function updateRegistry(
  ports: DeploymentPorts,
  { deployment, survey, previous }: Found,
): Promise<{ deployment: Deployment; refusals: readonly Refusal[] } | undefined> {
  const { cluster, definitionUid } = survey;
  const { config } = deployment;
  const old = registryOf(deployment, cluster);
  const before = [...deployment.tenants.values()].filter((entry) => entry.cluster === cluster);
  const generation = nextSequence(Math.max(deployment.generation, old?.generation ?? 0), ports.now());
  const { entries, refusals, prunes } = register(config, survey, before, generation);
  if (old?.definitionUid === definitionUid && sameJson(entries, before)) return { deployment, refusals };

  // Before the first survey, nobody could say whether the resource behind a copy was gone, so every cluster is pruned.
  const unsent = old ? unsentPrunes(old, previous) : config.clusters.map(({ name }) => name);
  const head = await storeRegistry(
    ports,
    deployment,
    { cluster, generation, definitionUid, prunes: [...new Set([...unsent, ...prunes])] },
    entries,
  );
  const present = head && (await ports.declarationsAt(head));
  if (!present) return undefined;
  const removed = before.map(tenantName).filter((name) => !present.tenants.has(name));
  await deleteQuietly(
    ports.table,
    removed.flatMap((name) => recordKeysOf(name, config.clusters)),
  );
  return { deployment: present, refusals };
}

/** The jobs for all that changed since the record's `announced`, in case an earlier run died before it sent its own. */
function followUps({ deployment, survey, previous }: Found, stale: ReadonlySet<string>, now: number): Job[] {
  const announced = previous?.announced ?? 0;
  const registry = registryOf(deployment, survey.cluster);
  const reports = survey.resources.flatMap(({ namespace, name, status }): Job[] => {
    const replication = tenantName({ cluster: survey.cluster, namespace, name });
    const entry = deployment.tenants.get(replication);
    const runs = isRunning(deployment, replication);
    if (!entry || (runs && entry.generation > announced)) return [];
    // `coordinate` reports a running unit's status, but does not run for an edit that leaves the unit as it was.
    const isRefusalShown = status.conditions?.some(({ reason }) => reason === 'NotGranted') ?? false;
    const isRefused = entryProblems(deployment.config, entry).some(({ code }) => code === 'NotGranted');
    const isReported =
      entry.generation <= announced &&
      status.observedGeneration === entry.resourceGeneration &&
      isRefusalShown === isRefused;
    if (!isReported) return [{ kind: 'report', replication }];
    // A running unit's report starts with its attempts used up, so the next sweep is its only retry and the two never
    // overlap. A resource whose unit is not running keeps the usual retries.
    return stale.has(replication)
      ? [{ kind: 'report', replication, attempts: runs ? MAX_REPORT_ATTEMPTS : 0 }]
      : [];
  });
  const changed = [...deployment.tenants].filter(
    ([unit, entry]) =>
      entry.cluster === survey.cluster && entry.generation > announced && isRunning(deployment, unit),
  );
  const prunes = registry ? unsentPrunes(registry, previous) : [];
  return [
    ...changed.map(([unit]): Job => ({ kind: 'coordinate', unit, cause: 'refresh' })),
    ...reports,
    ...prunes.map((cluster): Job => ({ kind: 'prune', cluster, hintedAt: now })),
  ];
}

/** Writes the status of the resources that got no entry. False while some are left to write. */
async function tellRefused(
  ports: DeploymentPorts,
  client: Cluster,
  { deployment, survey }: Found,
  refusals: readonly Refusal[],
): Promise<boolean> {
  const { installation } = deployment;
  const due = refusals
    // Another installation in this cluster may well serve it.
    .filter(({ resource }) => (resource.status.installation ?? installation) === installation)
    .map(({ resource, problem }) => ({
      resource,
      verdict: { installation, cluster: survey.cluster, problems: [problem] },
    }))
    .filter(({ resource, verdict }) => survey.hasStatus && needsStatus(resource, verdict));
  const written = await pMap(
    due.slice(0, MAX_REFUSAL_WRITES),
    ({ resource, verdict }) => writeStatus(ports, client, resource, verdict),
    { concurrency: STATUS_CONCURRENCY },
  );
  return written.filter(Boolean).length === due.length;
}

async function surveyOf(
  client: Cluster,
  deployment: Deployment,
  cluster: string,
  previous: DiscoveryRecord | undefined,
): Promise<Result<Surveyed>> {
  const registry = registryOf(deployment, cluster);
  const hasEntries = registry !== undefined && registry.keys.length > 0;
  const surveyed = await surveyCluster(client, cluster, hasEntries);
  if (surveyed.kind === 'found' || !hasEntries) return surveyed;
  // Without the resources, a revoked grant's deletes need an approval. So retry a transient fault once before that.
  const isFirstFault = isTransient(surveyed.problem) && !previous?.attempts;
  return isFirstFault ? surveyed : surveyNamespaces(client, registry, surveyed.problem);
}

export async function discover(job: DiscoverJob, ports: DeploymentPorts): Promise<void> {
  const [head, item] = await read(ports.table, [headKey, discoveryKey(job.cluster)]);
  const deployment = await ports.declarationsAt(head);
  const cluster = activeCluster(deployment, job.cluster);
  const previous = item?.body;
  if (
    !deployment ||
    !cluster ||
    isStaleTimer(job, previous?.wakeAt) ||
    isHintCovered(job, previous?.startedAt)
  )
    return;

  const again: DiscoverJob = { kind: 'discover', cluster: cluster.name };
  const client = ports.cluster(cluster);
  const startedAt = ports.now();
  const surveyed = await surveyOf(client, deployment, cluster.name, previous);
  const problems = surveyed.kind === 'found' ? surveyed.value.problems : [surveyed.problem];
  let outcome = { announced: previous?.announced, isDone: !problems.some(isTransient) };
  if (surveyed.kind === 'found') {
    const updated = await updateRegistry(ports, { deployment, survey: surveyed.value, previous });
    if (!updated) return ports.queue.send([job]);
    const found = { deployment: updated.deployment, survey: surveyed.value, previous };
    // Only the sweep checks for a lost `report`, because the check reads every tenant's record.
    const stale = isScheduled(job)
      ? await findStaleStatuses(ports, found.deployment, found.survey)
      : new Set<string>();
    await ports.queue.send(followUps(found, stale, ports.now()));
    const announced = registryOf(found.deployment, cluster.name)?.generation;
    // A sweep that ran before these resources were known took their restored copies for unwanted.
    if (cluster.formerly && announced !== previous?.announced)
      await ports.queue.send([{ kind: 'sweep', cluster: cluster.name, hintedAt: ports.now() }]);
    outcome = {
      announced,
      isDone: (await tellRefused(ports, client, found, updated.refusals)) && outcome.isDone,
    };
  }

  for (const problem of problems) ports.telemetry.problem(problem);
  const attempts = outcome.isDone ? 0 : (previous?.attempts ?? 0) + 1;
  const wakeAt = await setTimer(ports, again, backoff(attempts, ports.now()), {
    recorded: previous?.wakeAt,
    fired: job.wakeAt,
  });
  const record = { startedAt, problems, announced: outcome.announced, attempts, wakeAt };
  if (!(await write(ports, discoveryKey(cluster.name), record, item))) await ports.queue.send([job]);
}
