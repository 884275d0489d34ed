// From other replicators' resources to a config. Pure.
import { checkConfig } from '../../shared/config/checks/config.js';
import { formatPath } from '../../shared/config/finding.js';
import type { ClusterConfig } from '../../shared/model/cluster.js';
import type { Config } from '../../shared/config/schema.js';
import type { Problem } from '../../shared/model/problem.js';
import { termsOf } from '../../shared/model/selector.js';
import { assemble, nameGiver, toReplication } from './assemble.js';
import { chainCheck } from './chains.js';
import { factsAbout, resourceName, type Vouched } from './facts.js';
import { joinFanOuts, writtenBy } from './fan-out.js';
import { takeInventory } from './inventory.js';
import { idOf, type Manifest } from './manifest.js';
import type { Converted, Draft, Scene, Settings } from './peer.js';
import { awsSecret } from './peers/aws-secret.js';
import { configSyncer } from './peers/config-syncer.js';
import { externalSecrets } from './peers/external-secrets/index.js';
import { k8ssandra } from './peers/k8ssandra.js';
import { reflector } from './peers/reflector.js';
import { replicator } from './peers/replicator.js';
import { Refusal } from './refusal.js';
import { withRestarts } from './reloader/restarts.js';
import { handOut, type Resource } from './resources.js';
import { rivalCheck } from './rivals.js';
import { assertConvertible, assertUnrelated, isSpokenFor } from './screening.js';
import { type Step, stepsFor } from './steps.js';

export const PEERS = [externalSecrets, reflector, replicator, configSyncer, k8ssandra, awsSecret];

/** No kubeconfig has this context, so nothing reaches a cluster that the user did not choose. */
const UNSET_CONTEXT = 'SET-THE-CONTEXT';
const DEFAULT_CLUSTER = 'main';

export interface ImportSettings extends Pick<Settings, 'region' | 'account'> {
  readonly facts: readonly Vouched[];
  readonly installation: string;
  readonly kubeconfig: string;
  readonly context?: string | undefined;
  readonly asResources?: boolean;
}

export interface Imported {
  readonly config: Config;
  /** Only with `asResources`. */
  readonly resources?: readonly Resource[];
  /** For each replication, the resources that it replaces. */
  readonly origins: Readonly<Record<string, readonly string[]>>;
  readonly assumptions: readonly string[];
  readonly steps: readonly Step[];
  readonly problems: readonly Problem[];
}

const clustersIn = (drafts: readonly Draft[]): string[] =>
  drafts.flatMap(({ to }) => to.flatMap(({ clusters }) => termsOf(clusters).names ?? []));

/** Names a cluster for each context as it comes up. */
function clusterBook({ kubeconfig: file, context = UNSET_CONTEXT }: ImportSettings) {
  const giveName = nameGiver();
  const clusters = new Map<string, ClusterConfig>();
  const clusterOf = (its: string): string => {
    // The context of an EKS cluster is an ARN that ends in its name.
    const name =
      clusters.get(its)?.name ??
      giveName(its === UNSET_CONTEXT ? DEFAULT_CLUSTER : its.replace(/^arn:.*\//, ''));
    clusters.set(its, { name, kubeconfig: { file, context: its } });
    return name;
  };
  const cluster = clusterOf(context);
  const clustersFor = (drafts: readonly Draft[]): ClusterConfig[] => {
    const used = new Set([cluster, ...clustersIn(drafts)]);
    return [...clusters.values()].filter(({ name }) => used.has(name));
  };
  return { cluster, clusterOf, clustersFor, kubeconfig: { file, context } };
}

function assertValid(draft: Draft, clusters: ClusterConfig[]): void {
  const [finding] = checkConfig({ name: 'draft', clusters, replications: [toReplication('draft', draft)] });
  if (!finding) return;
  // Its cause is left out, as that quotes the text.
  throw new Refusal(`Its replication would be invalid at ${formatPath(finding.path.slice(2))}.`, finding.fix);
}

function convertOne(manifest: Manifest, shared: Scene, vouched: readonly Vouched[]): Converted[] {
  const resource = resourceName(manifest);
  const scene = { ...shared, resource, facts: factsAbout(resource, vouched) };
  const peers = PEERS.filter((peer) => peer.claims(manifest));
  if (peers.length === 0) assertUnrelated(manifest, PEERS);
  if (peers.length === 0 || isSpokenFor(manifest, scene.inventory)) return [];
  assertConvertible(manifest, scene.inventory);
  return peers.map((peer) => ({ peer, manifest, ...peer.convert(manifest, scene) }));
}

function contextAssumptions({ context }: ImportSettings, [, ...others]: readonly ClusterConfig[]): string[] {
  return [
    ...(context
      ? []
      : [`Files name no cluster. Replace ${UNSET_CONTEXT} with its context, or import with --context.`]),
    ...others.map(
      ({ name }) =>
        `The context of the cluster ${name} means the same in your kubeconfig as it does to its replicator.`,
    ),
  ];
}

const titleOf = (manifest: Manifest): string =>
  idOf(manifest) + (manifest.madeBy ? ` of ${manifest.madeBy}` : '');

/** Collects refusals, and leaves out what each is about. */
function refusalBook() {
  const problems: Problem[] = [];
  const refused = new Set<string>();
  const refuse = (manifest: Manifest, { message: cause, fix }: Refusal): void => {
    refused.add(idOf(manifest));
    problems.push({ code: 'NotImported', subject: `${titleOf(manifest)} (${manifest.place})`, cause, fix });
  };
  const attempt = (manifest: Manifest, work: () => Converted[]): Converted[] => {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refuse(manifest, error);
      return [];
    }
  };
  const passing = (all: readonly Converted[], check: (draft: Draft, of: Converted) => void): Converted[] =>
    all.flatMap((each) =>
      attempt(each.manifest, () => {
        for (const draft of each.drafts) check(draft, each);
        return [each];
      }),
    );
  return { problems, refused, refuse, attempt, passing };
}

function assertFanOutConverted(writer: Converted, refused: ReadonlySet<string>): void {
  const secret = writtenBy(writer);
  if (!secret || !refused.has(secret)) return;
  throw new Refusal(
    `Another replicator copies its ${secret} on, and that was refused.`,
    'Settle that refusal, and import again.',
  );
}

export function convertAll(manifests: readonly Manifest[], settings: ImportSettings): Imported {
  const { clustersFor, kubeconfig, ...names } = clusterBook(settings);
  const scene = { ...settings, ...names, resource: '', facts: [], inventory: takeInventory(manifests) };
  const { problems, refused, refuse, attempt, passing } = refusalBook();
  const drafted = scene.inventory.all.flatMap((each) =>
    attempt(each, () => convertOne(each, scene, settings.facts)),
  );
  const valid = passing(drafted, (draft) => assertValid(draft, clustersFor([draft])));
  const joined = joinFanOuts(passing(valid, (_draft, each) => assertFanOutConverted(each, refused)));
  const unchained = passing(joined, chainCheck(joined, scene));
  const accepted = passing(unchained, rivalCheck(unchained));
  const restarts = withRestarts(accepted, scene);
  for (const { manifest, refusal } of restarts.refusals) refuse(manifest, refusal);
  const converted = restarts.converted.filter(({ drafts }) => drafts.length > 0);
  const fleet = {
    name: settings.installation,
    cluster: scene.cluster,
    clusters: clustersFor([]),
    replications: [],
  };
  const handout = settings.asResources ? handOut(converted, fleet) : undefined;
  const hasResources = handout !== undefined && handout.resources.length > 0;
  const assembled = assemble(handout?.central ?? converted);
  const replications = assembled.map(({ replication }) => replication);
  const clusters = clustersFor(replications);
  return {
    config: {
      name: settings.installation,
      clusters,
      replications,
      ...(hasResources && { tenants: [...handout.grants] }),
    },
    ...(handout && { resources: handout.resources }),
    origins: Object.fromEntries(
      assembled.map(({ replication, origins }) => [replication.name, origins.map(titleOf)]),
    ),
    assumptions: [
      ...contextAssumptions(settings, clusters),
      ...new Set(accepted.flatMap((each) => each.assumptions ?? [])),
      ...restarts.assumptions,
      ...(handout?.notes ?? []),
    ],
    steps: stepsFor(converted, kubeconfig, restarts.steps, hasResources),
    problems,
  };
}
