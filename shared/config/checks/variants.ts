// A source with variables must be a valid source for each cluster that it is copied to.
import type { ClusterConfig } from '../../model/cluster.js';
import { groupsOf } from '../../model/groups.js';
import type { Home } from '../../sources/kind.js';
import { kindsIn } from '../../sources/kinds.js';
import { type Finding, type Findings, type Path, quote } from '../finding.js';
import { setOf, sourcesOf, targetsIn } from '../replication.js';
import { type Replication, replicationSchema } from '../schema.js';
import { checkShape } from '../shape.js';
import { filledIn, memberFor, valueIn, variablesIn } from '../variants.js';
import { checkFrom, checkSourcePlaces } from './source.js';

const fromSchema = replicationSchema.pick({ from: true });

function* checkLabels(path: Path, { from }: Replication, selected: readonly ClusterConfig[]): Findings {
  for (const key of variablesIn(from)) {
    const [first, ...others] = selected.filter((it) => valueIn(it, key) === '');
    if (!first) continue;
    yield {
      path,
      cause: `The source uses the label ${quote(key ?? '')}, which the cluster ${quote(first.name)} lacks${others.length > 0 ? `, as do ${others.length} more` : ''}.`,
      fix: 'Give each cluster under `to` a value for that label, or leave the cluster out.',
    };
  }
}

function* checkUse(path: Path, replication: Replication): Findings {
  if (/\{\s*cluster\b(?!")/.test(JSON.stringify(filledIn(replication.from, { name: '' }))))
    yield {
      path: [...path, 'from'],
      cause: 'The source has a variable that is not known.',
      fix: 'Write {cluster} or {cluster.labels.KEY}, with no spaces.',
    };
  if (variablesIn(replication.from).length === 0) return;
  if (setOf(replication))
    yield {
      path: [...path, 'from'],
      cause: 'Cluster variables are not supported in a set.',
      fix: 'Name one secret, or write one replication for each value.',
    };
  const isNameVaried = kindsIn(sourcesOf(replication)[0]).some(
    ({ kind, spec }) => !kind.unnamedAs && variablesIn(kind.nameOf(spec)).length > 0,
  );
  for (const [index, { name }] of replication.to.entries())
    if (isNameVaried && name === undefined)
      yield {
        path: [...path, 'to', index, 'name'],
        cause: "The source's name varies, so the copy needs one of its own.",
        fix: 'Set name to the name of the Secret that pods use.',
      };
}

function findingsFor(
  path: Path,
  replication: Replication,
  cluster: ClusterConfig,
  all: readonly ClusterConfig[],
  home: Home,
): Finding[] {
  const from = filledIn(replication.from, cluster);
  const shape = checkShape(fromSchema, { from }).map((it) => ({ ...it, path: [...path, ...it.path] }));
  const rules = [
    ...checkFrom([...path, 'from'], from, all),
    ...checkSourcePlaces([...path, 'from'], from, home),
  ];
  return [...shape, ...rules].map((it) => ({
    ...it,
    cause: `For the cluster ${quote(cluster.name)}: ${it.cause}`,
  }));
}

/** Returns the replication with its variables filled in, unless that gives no valid source. */
export function* checkVariants(
  path: Path,
  replication: Replication,
  clusters: readonly ClusterConfig[] | undefined,
  home: Home,
): Generator<Finding, Replication | undefined> {
  const misuses = [...checkUse(path, replication)];
  const variables = variablesIn(replication.from);
  yield* misuses;
  if (variables.length === 0) return replication;
  const selected = clusters?.filter((it) => targetsIn(replication, it).length > 0) ?? [];
  const unlabelled = [...checkLabels([...path, 'from'], replication, selected)];
  const groups =
    misuses.length + unlabelled.length > 0 ? [] : groupsOf(selected, (it) => memberFor(variables, it));
  // One cluster's faults say enough.
  const faults = groups
    .map(([it]) => findingsFor(path, replication, it, clusters ?? [], home))
    .find((it) => it.length > 0);
  yield* [...unlabelled, ...(faults ?? [])];
  const [first] = selected;
  return groups.length > 0 && first && !faults
    ? { ...replication, from: filledIn(replication.from, first) }
    : undefined;
}
