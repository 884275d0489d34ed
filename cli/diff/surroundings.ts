// Changes outside a replication or a grant by which it may reach more or less, though it reads as before.
import { parseQualifiedName } from '../../shared/model/kubernetes.js';
import { bindSource } from '../../shared/config/compile.js';
import {
  fixedName,
  mayTarget,
  readableName,
  setOf,
  sourceId,
  sourcesOf,
} from '../../shared/config/replication.js';
import type { Config, Grant, Replication, Source } from '../../shared/config/schema.js';
import { allVariants } from '../../shared/config/variants.js';
import type { ClusterConfig } from '../../shared/model/cluster.js';
import { selects } from '../../shared/model/selector.js';
import { objectsIn } from '../../shared/sources/kinds.js';
import { secretNameOf } from '../../shared/sources/secrets-manager/names.js';
import { sameJson } from '../../shared/state/digest.js';
import { type Change, type Effect, GRANT_PREFIX, mayWiden, WHOLE_CONFIG } from './change.js';
import { clusterNamed, type Pair, renamedTo } from './pair.js';
import { globsMayMeet } from './selectors.js';
import {
  addressOf,
  clusterSettings,
  configSettings,
  type SettingChange,
  settingChanges,
} from './settings.js';

/** One such change, and whom it concerns. */
interface Cause {
  /** @default 'mayWiden' */
  readonly effect?: Effect;
  readonly description: string;
  readonly concernsReplication: (replication: Replication) => boolean;
  readonly concernsGrant: (grant: Grant) => boolean;
}

const clusterSubject = (name: string): string => `clusters/${name}`;

function removalText(pair: Pair, cluster: ClusterConfig): string {
  const renamed = renamedTo(pair, cluster.name);
  if (renamed) return `is renamed to ${renamed}`;
  return cluster.drain
    ? 'is removed after its drain: status must first say that no copy is left'
    : 'is removed, and its copies stay: to delete them, first deploy it with drain';
}

function additionText({ base, home }: Pair, cluster: ClusterConfig): string {
  const { formerly = [] } = cluster;
  const twin = base.config.clusters.find(
    (it) => !formerly.includes(it.name) && sameJson(addressOf(it, home), addressOf(cluster, home)),
  );
  if (twin)
    return `is added, and is reached as ${twin.name} was: to take over the copies made under that name, put it in formerly`;
  return formerly.length > 0
    ? `is added, and takes over the copies in it that were made for ${formerly.join(', ')}`
    : 'is added';
}

function clusterChanges(pair: Pair, name: string): SettingChange[] {
  const { base, head, home } = pair;
  const [before, after] = [base, head].map(({ config }) => clusterNamed(config, name));
  if (before && after) return settingChanges(clusterSettings(before, home), clusterSettings(after, home));
  const description = before ? removalText(pair, before) : after && additionText(pair, after);
  return description ? [{ effect: 'changes', description }] : [];
}

/** The changes to the config's own settings and to its clusters. */
export function fleetChanges(pair: Pair): Change[] {
  const [base, head] = [pair.base.config, pair.head.config];
  const names = new Set([...head.clusters, ...base.clusters].map(({ name }) => name));
  return [
    ...settingChanges(configSettings(base), configSettings(head)).map((it) => ({
      subject: WHOLE_CONFIG,
      ...it,
    })),
    ...[...names].flatMap((name) =>
      clusterChanges(pair, name).map((it) => ({ subject: clusterSubject(name), ...it })),
    ),
  ];
}

/** A setting concerns all that reads from or writes to its cluster, or for the whole config everything. */
function settingCause({ clusters }: Config, { subject, description }: Change): Cause {
  const cluster = clusters.find(({ name }) => clusterSubject(name) === subject);
  if (!cluster) return { description, concernsReplication: () => true, concernsGrant: () => true };
  return {
    description: `in the cluster ${cluster.name}, ${description}`,
    concernsReplication: (replication) =>
      replication.to.some((it) => selects(it.clusters, cluster)) ||
      allVariants({ clusters, replications: [replication] })
        .flatMap(sourcesOf)
        .some((source) => objectsIn(source)?.cluster === cluster.name),
    concernsGrant: (grant) => [grant, ...(grant.to ?? [])].some((it) => selects(it.clusters, cluster)),
  };
}

/** No set and no grant reads a cluster's kubeconfig. These secrets are one in `guarded`, and not in `open`. */
function kubeconfigCauses(guarded: Config, open: Config, effect: Effect, text: string): Cause[] {
  const mayRead = (source: Source | undefined, name: string): boolean =>
    !!source?.secretsManager && readableName(open, source, sourceId(source, name)) !== undefined;
  return guarded.clusters
    .flatMap(({ kubeconfig }) => (kubeconfig?.secret ? secretNameOf(kubeconfig.secret) : []))
    .filter((name) => mayRead({ secretsManager: {} }, name))
    .map((name) => ({
      effect,
      description: `the secret ${name} ${text}`,
      concernsReplication: (replication) => mayRead(setOf(replication), name),
      concernsGrant: ({ secretsManager = [] }) => secretsManager.some((glob) => globsMayMeet(glob, name)),
    }));
}

const namedSources = (config: Config): string[] =>
  allVariants(config)
    .filter((it) => !setOf(it))
    .flatMap(sourcesOf)
    .flatMap((source) => bindSource(source).location ?? []);

/** A Secret that the config names as a source is never written. Once it is not, a target that names it may write it. */
function freedSources(base: Config, head: Config): Cause[] {
  const stillNamed = new Set(namedSources(head));
  return [...new Set(namedSources(base))]
    .filter((location) => !stillNamed.has(location))
    .map((location) => {
      const [clusterName = '', namespace = '', qualified = ''] = location.split('/');
      const { name } = parseQualifiedName(qualified);
      const cluster = clusterNamed(head, clusterName);
      return {
        description: `${location} is no longer a source, so it may now be written`,
        concernsReplication: (it) =>
          !!cluster &&
          mayTarget(it, cluster, { namespace, name }) &&
          (!!it.adopt || it.to.some((to) => fixedName(it, to) === name)),
        concernsGrant: () => false,
      };
    });
}

const changesBy = ({ effect = 'mayWiden', description, ...cause }: Cause, config: Config): Change[] =>
  [
    ...config.replications.filter(cause.concernsReplication).map(({ name }) => name),
    ...(config.tenants ?? []).filter(cause.concernsGrant).map(({ name }) => GRANT_PREFIX + name),
  ].map((subject) => ({ subject, effect, description }));

export function changesFromOutside(pair: Pair, fleet: readonly Change[]): Change[] {
  const [base, head] = [pair.base.config, pair.head.config];
  const causes = [
    ...fleet.filter(mayWiden).map((change) => settingCause(head, change)),
    ...kubeconfigCauses(
      base,
      head,
      'mayWiden',
      "is no longer a cluster's kubeconfig, so it may now be copied",
    ),
    ...freedSources(base, head),
  ];
  const guarded = kubeconfigCauses(
    head,
    base,
    'mayDelete',
    "is now a cluster's kubeconfig, so it is no longer copied",
  );
  return [
    ...causes.flatMap((cause) => changesBy(cause, head)),
    ...guarded.flatMap((cause) => changesBy(cause, base)),
  ];
}
