// Every fault in a config: its shape first, then the rules between fields, for each part that can be read.
import { DURATION_PATTERN, durationMs } from '../../model/duration.js';
import type { Home } from '../../sources/kind.js';
import { checkKubeconfigPlace } from '../../sources/secrets-manager/places.js';
import { hasNamedAccess } from '../access.js';
import { type Finding, type Findings, type Path, quote, valueAt } from '../finding.js';
import type { ClusterConfig } from '../../model/cluster.js';
import { type Config, configSchema } from '../schema.js';
import { checkShape, type ShapeFinding } from '../shape.js';
import { checkNamedGrant, checkNamedTargets } from './access.js';
import { checkFormerly } from './formerly.js';
import { checkDelivery, checkReplication } from './replication.js';
import { durationWithin, exactlyOne } from './rules.js';
import { checkSourcePlaces } from './source.js';
import { checkGrant, checkReservedName } from './tenants.js';
import { checkVariants } from './variants.js';

export type IsUnresolved = (value: unknown) => boolean;

function* checkSweep(sweep: string): Findings {
  if (!DURATION_PATTERN.test(sweep)) return;
  const outOfRange = [...durationWithin(['sweep'], sweep, '1m', '7d')];
  yield* outOfRange;
  if (outOfRange.length === 0 && durationMs(sweep) % durationMs('1m') !== 0) {
    yield {
      path: ['sweep'],
      cause: `EventBridge schedules in whole minutes, which ${sweep} is not.`,
      fix: 'Give whole minutes, such as 5m or 1h, or write off.',
    };
  }
}

function* checkCluster(path: Path, cluster: ClusterConfig, home: Home): Findings {
  yield* exactlyOne(path, cluster, 'eks', 'kubeconfig');
  if (cluster.kubeconfig) yield* exactlyOne([...path, 'kubeconfig'], cluster.kubeconfig, 'secret', 'file');
  yield* checkKubeconfigPlace(path, cluster, home);
  yield* durationWithin([...path, 'timeout'], cluster.timeout, '100ms', '2m');
}

function* checkUniqueNames(field: string, items: readonly unknown[]): Findings {
  const names = new Set<string>();
  for (const [index, item] of items.entries()) {
    const name = valueAt(item, ['name']);
    if (typeof name !== 'string') continue;
    if (names.has(name)) {
      yield {
        path: [field, index, 'name'],
        cause: `Two ${field} are named ${quote(name)}.`,
        fix: 'Give each its own name.',
      };
    }
    names.add(name);
  }
}

/** `isReadable` says whether a top-level field, or an item of one, has its declared type. */
function* checkRules(
  config: Config,
  isReadable: (...path: Path) => boolean,
  isUnresolved: IsUnresolved,
): Findings {
  if (isReadable('sweep')) yield* checkSweep(config.sweep ?? 'off');
  if (isReadable('monitoring')) {
    const { staleAfter, expiryWarning } = config.monitoring ?? {};
    yield* durationWithin(['monitoring', 'staleAfter'], staleAfter, '1m', '1d');
    yield* durationWithin(['monitoring', 'expiryWarning'], expiryWarning, '1m', '365d');
  }
  const isHomeReadable = [['home'], ['home', 'account'], ['home', 'region']].every((at) => isReadable(...at));
  const home = (isHomeReadable && config.home) || {};
  const clusters = isReadable('clusters') ? config.clusters : [];
  const replications = isReadable('replications') ? config.replications : [];
  yield* checkUniqueNames('clusters', clusters);
  yield* checkUniqueNames('replications', replications);

  const isResolved = (value: unknown): boolean =>
    typeof value === 'object' ? Object.values(value ?? {}).every(isResolved) : !isUnresolved(value);
  const isKnown = (cluster: ClusterConfig, index: number): boolean =>
    isReadable('clusters', index) && isResolved([cluster.name, cluster.labels]);
  const known = clusters.length > 0 && clusters.every(isKnown) ? clusters : undefined;
  const named = known?.filter((it) => hasNamedAccess(config, it)) ?? [];
  for (const [index, cluster] of clusters.entries()) {
    if (!isReadable('clusters', index)) continue;
    yield* checkCluster(['clusters', index], cluster, home);
    yield* checkFormerly(
      ['clusters', index],
      cluster,
      clusters.filter((_, at) => isReadable('clusters', at)),
      home,
    );
  }
  for (const [index, replication] of replications.entries()) {
    if (!isReadable('replications', index)) continue;
    yield* checkReservedName(['replications', index, 'name'], replication.name);
    const selectors = [...replication.to, ...(replication.rollout?.waves ?? [])].map((each) => each.clusters);
    const [path, chosen] = [['replications', index], isResolved(selectors) ? known : undefined];
    const filled = yield* checkVariants(path, replication, chosen, home);
    if (filled) yield* checkSourcePlaces([...path, 'from'], filled.from, home);
    const findings = [
      ...(filled ? checkReplication(path, filled, chosen) : checkDelivery(path, replication, chosen)),
    ];
    yield* findings.length === 0 && filled && chosen ? checkNamedTargets(path, filled, named) : findings;
  }
  const grants = isReadable('tenants') ? (config.tenants ?? []) : [];
  yield* checkUniqueNames('tenants', grants);
  for (const [index, grant] of grants.entries()) {
    if (!isReadable('tenants', index)) continue;
    yield* checkGrant(['tenants', index], grant, isResolved(grant) ? known : undefined);
    if (isResolved(grant)) yield* checkNamedGrant(['tenants', index], grant, named);
  }
}

export function checkConfig(input: unknown, isUnresolved: IsUnresolved = () => false): Finding[] {
  const shape = checkShape(configSchema, input);
  const malformed = new Set(
    shape.filter((finding) => finding.malformed).map(({ path }) => path.slice(0, 2).join('/')),
  );
  if (malformed.has('')) return shape;
  const isReadable = (...path: Path): boolean => !malformed.has(path.join('/'));
  const isPending = ({ path }: Finding): boolean =>
    [valueAt(input, path), path.at(-1)].some((value) => typeof value !== 'object' && isUnresolved(value));
  const findings: (Finding & Partial<ShapeFinding>)[] = [
    ...shape,
    ...checkRules(input as Config, isReadable, isUnresolved),
  ];
  return findings.filter((finding) => finding.isUnknownField || !isPending(finding));
}
