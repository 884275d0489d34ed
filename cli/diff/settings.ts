// The fields that say neither what is copied nor where. One that is not listed as harmless may widen.
import { isMerged, sourcesOf } from '../../shared/config/replication.js';
import { type Config, DEFAULTS, type Replication } from '../../shared/config/schema.js';
import { onRemovedOf } from '../../shared/engine/copies/marks.js';
import { type ClusterConfig, isAudited } from '../../shared/model/cluster.js';
import type { AwsPlace } from '../../shared/model/place.js';
import { objectsIn } from '../../shared/sources/kinds.js';
import { sameJson } from '../../shared/state/digest.js';
import type { Effect } from './change.js';

export interface SettingChange {
  readonly effect: Effect;
  readonly description: string;
}

type Settings = Readonly<Record<string, unknown>>;

/** What it means that a field goes from one value to another. Undefined if only that it changes. */
type Rule = (before: unknown, after: unknown) => readonly [Effect, string] | undefined;

const harmless: Rule = () => undefined;

const doubtful =
  (reason: string): Rule =>
  () => ['mayWiden', reason];

export const adoptionRank = (adopt: unknown): number => (adopt === 'overwrite' ? 2 : Number(adopt === true));

const ELSEWHERE = doubtful('it may be another cluster');
const UNKNOWN = doubtful('its effect is not known');

const RULES: Readonly<Record<string, Rule>> = {
  name: doubtful('this is another installation, which does not own the old copies'),
  home: doubtful('the same names may mean other secrets and clusters'),
  eks: ELSEWHERE,
  kubeconfig: ELSEWHERE,
  paused: (before) => (before ? ['mayWiden', 'the writes and deletes that waited are made'] : undefined),
  drain: (before) =>
    before
      ? ['mayWiden', 'it gets copies again']
      : ['mayDelete', "its copies go as onRemoved says, tenants' too"],
  formerly: (before, after) =>
    [after].flat().some((name) => ![before].flat().includes(name))
      ? ['mayWiden', 'the copies made under those names are taken over']
      : undefined,
  adopt: (before, after) =>
    adoptionRank(after) > adoptionRank(before)
      ? ['mayWiden', 'Secrets that others made are taken over']
      : undefined,
  onRemoved: (_before, after) =>
    after === 'keep' ? ['mayWiden', 'a namespace that is deselected keeps its copy'] : undefined,
  onSourceDeleted: (_before, after) =>
    after === 'keep'
      ? ['mayWiden', 'copies outlive their source']
      : ['mayDelete', 'copies go with a source that is deleted'],
  maxDeletes: (before, after) => [
    'changes',
    `${Number(after) > Number(before) ? 'fewer' : 'more'} deletes wait for approval`,
  ],
  merge: (_before, after) =>
    after
      ? ['mayWiden', 'the keys go into objects that others own, and its own copies are left to others']
      : [
          'mayWiden',
          'a copy is made wherever the object is missing, and the keys in the others stay as they are',
        ],
  'secret.type': () => ['changes', 'a copy of another type is deleted and made again'],
  ...Object.fromEntries(
    [
      'access',
      'sweep',
      'network',
      'monitoring',
      'labels',
      'timeout',
      'audit',
      'watch',
      'holdChanges',
      'restart',
      'rollout',
    ].map((field) => [field, harmless]),
  ),
};

const valueText = (value: unknown): string =>
  typeof value === 'string' ? value : (JSON.stringify(value) ?? 'unset');

const isMapping = (value: unknown): value is Settings =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const changedFields = (before: Settings, after: Settings): string[] =>
  Object.keys({ ...before, ...after }).filter((field) => !sameJson(before[field], after[field]));

/** Names the innermost fields that differ. */
function changeText(path: string, before: unknown, after: unknown): string {
  if (!isMapping(before) || !isMapping(after))
    return `${path} goes from ${valueText(before)} to ${valueText(after)}`;
  return changedFields(before, after)
    .map((field) => changeText(`${path}.${field}`, before[field], after[field]))
    .join(', ');
}

export const settingChanges = (before: Settings, after: Settings): SettingChange[] =>
  changedFields(before, after).map((field) => {
    const [effect = 'changes', reason] = (RULES[field] ?? UNKNOWN)(before[field], after[field]) ?? [];
    const change = changeText(field, before[field], after[field]);
    return { effect, description: reason ? `${change}: ${reason}` : change };
  });

export function configSettings(config: Config): Settings {
  const { clusters: _clusters, replications: _replications, tenants: _tenants, ...rest } = config;
  const { maxDeletes, sweep, staleAfter, expiryWarning } = DEFAULTS;
  const monitoring = { dashboard: true, staleAfter, expiryWarning, ...config.monitoring };
  return { maxDeletes, sweep, ...rest, monitoring };
}

/** How the cluster is reached. */
export const addressOf = ({ eks, kubeconfig }: ClusterConfig, home: AwsPlace | undefined): Settings => ({
  eks: eks && { ...eks, region: eks.region ?? home?.region },
  kubeconfig,
});

export const clusterSettings = (cluster: ClusterConfig, home: AwsPlace | undefined): Settings => ({
  labels: {},
  audit: isAudited(cluster),
  watch: false,
  drain: false,
  formerly: [],
  paused: false,
  timeout: DEFAULTS.timeout,
  ...cluster,
  ...addressOf(cluster, home),
});

export function replicationSettings(replication: Replication): Settings {
  const { name: _name, from: _from, to: _to, secret, rollout, ...rest } = replication;
  const [first, second] = sourcesOf(replication);
  return {
    adopt: false,
    onSourceDeleted: 'keep',
    holdChanges: true,
    paused: false,
    restart: false,
    ...rest,
    merge: isMerged(replication),
    onRemoved: onRemovedOf(replication),
    'secret.type': secret?.type ?? (objectsIn(first) && !second ? "the source's" : 'Opaque'),
    rollout: rollout && { timeout: DEFAULTS.rolloutTimeout, ...rollout },
  };
}
