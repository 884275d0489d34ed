// All that changes from one config to another.
import { auditedConfigMaps } from '../../shared/config/config-maps.js';
import { isAudited } from '../../shared/model/cluster.js';
import type { Config } from '../../shared/config/schema.js';
import { clusterManifests } from '../../shared/manifests/cluster.js';
import { groupsOf } from '../../shared/model/groups.js';
import { selects } from '../../shared/model/selector.js';
import { sameJson } from '../../shared/state/digest.js';
import { type Change, EFFECTS, mayWiden } from './change.js';
import { gains } from './gains.js';
import { type IamChanges, iamChanges } from './iam.js';
import { losses } from './losses.js';
import { clusterNamed, type Pair, pairOf } from './pair.js';
import { addressOf, replicationSettings, settingChanges } from './settings.js';
import { fleetChanges, changesFromOutside } from './surroundings.js';
import { grantChanges } from './tenants.js';

export interface Difference {
  /** There was no earlier config. */
  readonly isFirst: boolean;
  /** The gravest first. */
  readonly changes: readonly Change[];
  /** The replications, and as `tenants/NAME` the grants, that may now reach more. */
  readonly widened: readonly string[];
  readonly iam: IamChanges;
  /** The clusters that need their manifests applied again. */
  readonly manifests: readonly string[];
}

const byName = new Intl.Collator('en', { numeric: true }).compare;

function replicationChanges({ base, head, versions }: Pair): Change[] {
  const note = (subject: string, description: string): Change => ({
    subject,
    effect: 'changes',
    description,
  });
  const kept = head.config.replications.flatMap((replication) => {
    const { name } = replication;
    const old = versions.get(replication);
    if (!old) return [note(name, 'is added')];
    return [
      ...(old.name === name
        ? []
        : [note(name, `was ${old.name}, and takes over the copies that it still wants`)]),
      ...settingChanges(replicationSettings(old), replicationSettings(replication)).map((it) => ({
        subject: name,
        ...it,
      })),
    ];
  });
  const removed = base.config.replications.filter((it) => !versions.has(it));
  return [...kept, ...removed.map(({ name }) => note(name, 'is removed'))];
}

/** A target that chooses no cluster has no flow to report, and is probably a typo. */
function emptyTargets({ base, head, versions }: Pair): Change[] {
  const [before, after] = [base, head].map(
    ({ config: { clusters, replications } }) =>
      new Set(
        replications.filter(({ to }) =>
          to.some((target) => !clusters.some((it) => selects(target.clusters, it))),
        ),
      ),
  );
  const description =
    'has a target that selects no cluster, so the deletes that this causes wait for approval';
  return [...(after ?? [])]
    .filter((replication) => !before?.has(versions.get(replication) ?? replication))
    .map(({ name }) => ({ subject: name, effect: 'changes', description }));
}

/** Changes that differ only in their clusters become one. */
const merged = (changes: readonly Change[]): Change[] =>
  groupsOf(changes, ({ subject, effect, description, namespaces }) =>
    JSON.stringify([subject, effect, description, namespaces]),
  ).map((same) => ({
    ...same[0],
    clusters:
      same[0].clusters && [...new Set(same.flatMap(({ clusters = [] }) => clusters))].toSorted(byName),
  }));

const gravestFirst = (a: Change, b: Change): number =>
  EFFECTS.indexOf(a.effect) - EFFECTS.indexOf(b.effect) || byName(a.subject, b.subject);

/** A cluster that is new, or may be another, has none yet. */
function staleManifests({ base: { config: base }, head: { config: head }, home }: Pair): string[] {
  const hasMoved = !sameJson(base.home ?? home, home);
  return head.clusters
    .filter((cluster) => {
      const old = clusterNamed(base, cluster.name);
      if (!old || hasMoved || !sameJson(addressOf(old, home), addressOf(cluster, home))) return true;
      const hasAuditPolicy = !cluster.eks && isAudited(cluster);
      const isPolicyCurrent =
        isAudited(old) && sameJson(auditedConfigMaps(base, old), auditedConfigMaps(head, cluster));
      if (hasAuditPolicy && !isPolicyCurrent) return true;
      return !sameJson(clusterManifests(base, cluster.name), clusterManifests(head, cluster.name));
    })
    .map(({ name }) => name)
    .toSorted(byName);
}

export function compareConfigs(earlier: Config | undefined, head: Config): Difference {
  const base = earlier ?? { ...head, clusters: [], replications: [], tenants: [] };
  const pair = pairOf(base, head);
  const fleet = fleetChanges(pair);
  const reach = [
    ...gains(pair),
    ...losses(pair),
    ...grantChanges(pair),
    ...changesFromOutside(pair, fleet),
    ...replicationChanges(pair),
    ...emptyTargets(pair),
  ];
  // What widens in the fleet is said of each replication that it concerns.
  const settings = fleet.map((change): Change => ({ ...change, effect: 'changes' }));
  const changes = merged([...reach, ...settings]).toSorted(gravestFirst);
  return {
    isFirst: !earlier,
    changes,
    widened: [...new Set(changes.filter(mayWiden).map(({ subject }) => subject))].toSorted(byName),
    iam: iamChanges(base, head),
    manifests: staleManifests(pair),
  };
}
