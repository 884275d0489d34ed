// From what a tenant asked for to the replication that the engine runs: the part of it that grants allow.
import { type Config, GRANT_KINDS, type Replication, type Source, type Target } from '../../config/schema.js';
import { type Selector, allowsName, bothOf, selects, termsOf } from '../../model/selector.js';
import type { Reach } from '../../model/place.js';
import type { Problem } from '../../model/problem.js';
import type { TenantEntry, TenantReplication } from './entry.js';
import { digestOf, sameJson } from '../../state/digest.js';
import { nameInId, sourceId, sourcesOf } from '../../config/replication.js';
import { allowancesOf, mayRead, mayWrite, type Allowance } from './grants.js';

type Applicant = Pick<TenantEntry, 'cluster' | 'namespace' | 'name' | 'namespaceLabels' | 'definitionUid'>;

interface Resolved {
  /** Absent when nothing of it is granted. */
  readonly replication?: TenantReplication;
  readonly problems: readonly Problem[];
}

const ASK = 'Ask the owner of the Secretcast config to grant it under `tenants`';

const notGranted = (subject: string, cause: string): Problem => ({
  code: 'NotGranted',
  subject,
  cause,
  fix: `${ASK}, or take it out.`,
});

export const noGrant = ({ cluster, namespace }: Pick<Applicant, 'cluster' | 'namespace'>): Problem => ({
  code: 'NotGranted',
  subject: `${cluster}/${namespace}`,
  cause: 'No grant lets this namespace declare replications.',
  fix: `${ASK}.`,
});

function narrow(config: Config, asked: Target, allowances: readonly Allowance[]): Target[] {
  return allowances
    .flatMap(({ to }) => to)
    .map((granted) => ({
      ...asked,
      clusters: config.clusters
        .filter((it) => selects(asked.clusters, it) && selects(granted.clusters, it))
        .map(({ name }) => name),
      namespaces: /* guard: granted-namespaces */ bothOf(asked.namespaces, granted.namespaces),
    }))
    .filter(({ clusters }) => clusters.length > 0);
}

const spelledOut = (selector: Selector): string[] =>
  (termsOf(selector).names ?? []).filter((name) => !name.includes('*') && allowsName(selector, name));

/** A glob or a label selector means "as far as I may". A place that is spelled out, and refused, is an error. */
function refusedPlace(asked: Target, granted: readonly Target[]): string | undefined {
  const [clusters, namespaces] = [spelledOut(asked.clusters), spelledOut(asked.namespaces)];
  const refusedAmong = (targets: readonly Target[]): string | undefined =>
    namespaces.find((name) => !targets.some((it) => allowsName(it.namespaces, name)));
  for (const cluster of clusters) {
    const there = granted.filter((it) => allowsName(it.clusters, cluster));
    if (there.length === 0) return `the cluster ${cluster}`;
    const namespace = refusedAmong(there);
    if (namespace) return `the namespace ${namespace} in ${cluster}`;
  }
  if (granted.length === 0) return 'these clusters';
  const namespace = refusedAmong(granted);
  return namespace && `the namespace ${namespace}`;
}

function refusedTargets(asked: Target, granted: readonly Target[], index: number): Problem[] {
  const place = refusedPlace(asked, granted);
  const cause = `No grant lets this namespace write these sources to ${place}.`;
  return place ? [notGranted(`spec.to[${index}]`, cause)] : [];
}

/** False when names alone show that it selects no namespace. */
function maySelectAny({ namespaces }: Target): boolean {
  const { names = ['*'], alsoNames = ['*'] } = termsOf(namespaces);
  return [names, alsoNames].every((globs) =>
    globs.some((glob) => glob.includes('*') || allowsName(namespaces, glob)),
  );
}

function refusedSource(id: string | undefined): Problem {
  if (id === undefined)
    return notGranted('spec.from', 'No one grant lets this namespace read all of these sources.');
  if (GRANT_KINDS.some((kind) => nameInId({ [kind]: {} }, id) !== undefined))
    return notGranted('spec.from', `No grant lets this namespace read ${id}.`);
  return {
    ...notGranted('spec.from', `${id} is not in this namespace, and no grant can allow that.`),
    fix: 'Declare the replication in the namespace of that Secret, or in the central config.',
  };
}

/** The source in the account and region of a grant. A resource cannot name those itself. */
function sourceAt(source: Source, reach: Reach | undefined): Source {
  const kind = GRANT_KINDS.find((each) => source[each]);
  return kind ? { ...source, [kind]: { ...source[kind], ...reach } } : source;
}

/** The first grant that allows every source sets their account and region. Grants for other places do not count. */
function grantedSources(
  config: Config,
  applicant: Applicant,
  all: readonly Allowance[],
  asked: readonly Source[],
): { from: Source[]; allowances: Allowance[] } | Problem {
  const allows = (allowance: Allowance, source: Source): boolean =>
    mayRead(config, applicant, allowance, sourceId(sourceAt(source, allowance.reach)));
  const able = all.filter((allowance) => asked.every((source) => allows(allowance, source)));
  const [first] = able;
  if (!first) {
    const refused = asked.find((source) => !all.some((allowance) => allows(allowance, source)));
    return refusedSource(refused && sourceId(refused));
  }
  const at = (reach: Reach | undefined): Source[] => asked.map((source) => sourceAt(source, reach));
  return {
    from: at(/* guard: granted-place */ first.reach),
    allowances: able.filter(({ reach }) => /* guard: one-place */ sameJson(at(reach), at(first.reach))),
  };
}

function mayAdopt({ clusters }: Config, applicant: Applicant, allowances: readonly Allowance[]): boolean {
  const own = { name: applicant.namespace, labels: applicant.namespaceLabels, terminating: false };
  const adopting = allowances.filter(({ adopt }) => /* guard: granted-adopt */ adopt);
  return clusters.some((cluster) => cluster.name === applicant.cluster && mayWrite(adopting, cluster, own));
}

export function resolve(config: Config, applicant: Applicant, asked: Replication): Resolved {
  const all = allowancesOf(config, applicant, applicant.namespaceLabels);
  if (all.length === 0) return { problems: [noGrant(applicant)] };
  const granted = grantedSources(config, applicant, all, sourcesOf(asked));
  if ('code' in granted) return { problems: [granted] };
  const { from, allowances } = granted;

  const targets = asked.to.map((target) => narrow(config, target, allowances));
  const problems = asked.to.flatMap((target, index) => refusedTargets(target, targets[index] ?? [], index));
  const to = targets.flat().filter(maySelectAny);
  if (to.length === 0 && problems.length === 0)
    problems.push(
      notGranted('spec.to', 'No grant lets this namespace write these sources to these namespaces.'),
    );
  const restart = asked.restart === true && allowances.every((allowance) => allowance.restart);
  if (asked.restart && !restart)
    problems.push(
      notGranted('spec.restart', 'Not every grant for these sources lets this namespace restart workloads.'),
    );
  const adopt = asked.adopt && mayAdopt(config, applicant, allowances);
  if (asked.adopt && !adopt)
    problems.push(
      notGranted('spec.adopt', 'No grant for these sources lets this namespace adopt its Secrets.'),
    );

  const { cluster, namespace, name, definitionUid } = applicant;
  const withClusterNames = all.map((it) => [
    it,
    it.to.map((where) =>
      config.clusters.filter((each) => selects(where.clusters, each)).map((each) => each.name),
    ),
  ]);
  const tenancy = {
    cluster,
    namespace,
    name,
    definitionUid,
    grants: digestOf([JSON.stringify(withClusterNames)]),
  };
  return { replication: { ...asked, from, to, restart, adopt, tenancy }, problems };
}

export const resolveEntry = (config: Config, entry: TenantEntry): Resolved =>
  entry.accepted ? resolve(config, entry, entry.accepted) : { problems: [] };

/** What is wrong with the resource's present spec, or else with the part of it that is not granted. */
export const entryProblems = (config: Config, entry: TenantEntry): readonly Problem[] =>
  entry.problems.length > 0 ? entry.problems : resolveEntry(config, entry).problems;
