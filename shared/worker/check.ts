// For `doctor`: tries what a delivery would need, and changes no copy and no status.
import pMap from 'p-map';
import { bindSource } from '../config/compile.js';
import { setOf, sourcesOf } from '../config/replication.js';
import type { Config, Replication } from '../config/schema.js';
import { allVariants } from '../config/variants.js';
import { sendProbe } from '../engine/sweep/heartbeat.js';
import type { DeploymentPorts } from '../generators/deployment.js';
import { grantsIn } from '../generators/tenants/grants.js';
import { surveyCluster } from '../generators/tenants/survey.js';
import { workerRights } from '../manifests/cluster.js';
import type { ClusterConfig } from '../model/cluster.js';
import type { CheckJob } from '../model/job.js';
import { sourceMissing } from '../model/notices.js';
import type { Cluster, Ports } from '../model/ports.js';
import { distinct, type Problem } from '../model/problem.js';
import type { ClusterCheck, SourceCheck } from '../model/records.js';
import { found, type Result } from '../model/result.js';
import type { Observation, SourceClient } from '../model/source.js';
import type { BoundSource } from '../model/unit.js';
import { kindOf } from '../sources/kinds.js';
import { clusterCheckKey, readDeclarations, sourceCheckKey, update } from '../state/records.js';
import { policyProblems } from './policy-check.js';

const READ_CONCURRENCY = 16;
const MAX_PROBLEMS = 20;

type ClientOf = (kind: string) => SourceClient;

interface Observed {
  readonly source: BoundSource;
  readonly read: Result<Observation>;
}

/** The replication's sources as they are now. For a set, its members. */
export async function observeSources(
  clientOf: ClientOf,
  replication: Replication,
  clusters: readonly ClusterConfig[],
): Promise<Result<Observed[]>> {
  const set = setOf(replication);
  if (!set) {
    const sources = allVariants({ replications: [replication], clusters })
      .flatMap(sourcesOf)
      .map((source) => bindSource(source));
    return found(
      await pMap(sources, async (source) => ({ source, read: await clientOf(source.kind).observe(source) }), {
        concurrency: READ_CONCURRENCY,
      }),
    );
  }
  const { name: kind, spec } = kindOf(set);
  const list = await clientOf(kind).list?.(spec);
  if (!list) throw new TypeError(`A source of the kind ${kind} is never a set.`);
  return list.kind === 'unknown'
    ? list
    : found([...list.value].map(([name, it]) => ({ source: bindSource(set, name), read: it })));
}

/** Reads each value too, and drops it: a role may describe a secret that it cannot decrypt. */
export async function checkSource(
  clientOf: ClientOf,
  replication: Replication,
  clusters: readonly ClusterConfig[],
): Promise<SourceCheck> {
  const observed = await observeSources(clientOf, replication, clusters);
  if (observed.kind === 'unknown') return { problems: [observed.problem] };
  const problems = await pMap(
    observed.value,
    async ({ source, read: seen }) => {
      if (seen.kind === 'unknown') return [seen.problem];
      if (seen.value.gone) return [sourceMissing(source.id)];
      const value = await clientOf(source.kind).read(source, seen.value);
      return [seen.value.warning ?? [], value.kind === 'unknown' ? value.problem : []].flat();
    },
    { concurrency: READ_CONCURRENCY },
  );
  return { problems: distinct(problems.flat()).slice(0, MAX_PROBLEMS) };
}

async function rightsProblems(client: Cluster, config: Config, cluster: ClusterConfig): Promise<Problem[]> {
  const answers = await pMap(
    workerRights(config, cluster),
    async (right) => ({ right, answer: await client.allows(right) }),
    { concurrency: READ_CONCURRENCY },
  );
  const unanswered = answers.flatMap(({ answer }) => (answer.kind === 'unknown' ? answer.problem : []));
  if (unanswered.length > 0) return distinct(unanswered);
  const lacking = answers
    .filter(({ answer }) => answer.kind === 'found' && !answer.value)
    .map(({ right }) => `${right.verb} ${right.resource}`);
  if (lacking.length === 0) return [];
  return [
    {
      code: 'Forbidden',
      subject: cluster.name,
      cause: `This identity may not ${lacking.join(', ')}.`,
      fix: `Apply the output of \`secretcast manifests ${cluster.name}\` to the cluster.`,
    },
  ];
}

export async function checkCluster(
  ports: Pick<Ports, 'cluster' | 'now'>,
  config: Config,
  cluster: ClusterConfig,
): Promise<ClusterCheck> {
  const client = ports.cluster(cluster);
  const probe = await sendProbe(ports, cluster);
  // A server that forbids a request has been reached, and knows who asked.
  if (probe.kind === 'unknown' && probe.problem.code !== 'Forbidden')
    return { reach: [{ ...probe.problem, subject: cluster.name }] };
  const rights = await rightsProblems(client, config, cluster);
  const hasTenants = grantsIn(config, cluster).length > 0;
  const survey = hasTenants ? await surveyCluster(client, cluster.name) : undefined;
  return {
    reach: [],
    rights,
    // The policies judge only the worker's identity, which a local kubeconfig does not have.
    policies: cluster.kubeconfig?.file ? undefined : await policyProblems(client, config, cluster),
    definition: survey && (survey.kind === 'found' ? survey.value.problems : [survey.problem]),
    probedAt: probe.kind === 'found' ? probe.value : undefined,
  };
}

export async function check({ subject, name }: CheckJob, ports: DeploymentPorts): Promise<void> {
  const deployment = await readDeclarations(ports);
  if (!deployment) return;
  const { config } = deployment;
  const isNamed = (it: { name: string; paused?: boolean }): boolean => it.name === name && !it.paused;
  const cluster = subject === 'cluster' ? config.clusters.find(isNamed) : undefined;
  const replication = subject === 'source' ? config.replications.find(isNamed) : undefined;
  if (cluster) await update(ports, clusterCheckKey(name), () => checkCluster(ports, config, cluster));
  if (replication)
    await update(ports, sourceCheckKey(name), () =>
      checkSource((kind) => ports.source(kind, deployment), replication, config.clusters),
    );
}
