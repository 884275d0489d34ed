// What `tenants` allows a namespace. Everything that a tenant gets passes through here.
import type { ClusterConfig } from '../../model/cluster.js';
import { type Config, type Grant, GRANT_KINDS, type GrantKind, type Target } from '../../config/schema.js';
import { type Selector, allowsName, selects, termsOf, usesLabels } from '../../model/selector.js';
import type { Namespace, StringMap } from '../../model/kubernetes.js';
import type { Reach } from '../../model/place.js';
import type { Declarer } from '../../model/tenants.js';
import { nameInId } from '../../config/replication.js';
import { SOURCE_KINDS } from '../../sources/kinds.js';

type Where = Pick<Target, 'clusters' | 'namespaces'>;

type Globs = { readonly [Kind in GrantKind]?: readonly string[] };

/** A grant as it applies to one namespace, with its defaults and `{namespace}` filled in. */
export interface Allowance extends Globs {
  readonly to: readonly Where[];
  readonly restart: boolean;
  /** `reach` and `adopt` are left out unless they are set, so that the digest of a grant stays what it was. */
  readonly reach?: Reach;
  readonly adopt?: true;
}

export const grantsIn = ({ tenants = [] }: Config, cluster: ClusterConfig): Grant[] =>
  tenants.filter(({ clusters }) => selects(clusters, cluster));

const filled = (globs: readonly string[], namespace: string): string[] =>
  globs.map((glob) => glob.replaceAll('{namespace}', namespace));

/** The globs of each kind that a grant has, for these namespaces. */
export const globsFor = (grant: Globs, namespaces: readonly string[]): Globs =>
  Object.fromEntries(
    GRANT_KINDS.filter((kind) => grant[kind]).map((kind) => [
      kind,
      namespaces.flatMap((namespace) => filled(grant[kind] ?? [], namespace)),
    ]),
  );

function filledSelector(selector: Selector, namespace: string): Selector {
  const { names, exclude, ...labels } = termsOf(selector);
  return {
    ...labels,
    names: names && filled(names, namespace),
    exclude: exclude && filled(exclude, namespace),
  };
}

/** Without `labels`, the grants that could apply whatever they are. */
export function allowancesOf(
  config: Config,
  { cluster: name, namespace }: Omit<Declarer, 'name'>,
  labels?: StringMap,
): Allowance[] {
  const cluster = config.clusters.find((each) => each.name === name);
  return (cluster ? grantsIn(config, cluster) : [])
    .filter(({ namespaces }) =>
      labels ? selects(namespaces, { name: namespace, labels }) : allowsName(namespaces, namespace),
    )
    .map((grant) => {
      const {
        to = [{ clusters: [name], namespaces: [namespace] }],
        restart = false,
        region,
        roleArn,
        adopt,
      } = grant;
      return {
        // Stored digests have this field even when it is empty.
        secretsManager: [],
        ...globsFor(grant, [namespace]),
        to: to.map(({ clusters, namespaces }) => ({
          clusters,
          namespaces: filledSelector(namespaces, namespace),
        })),
        restart,
        reach: (region ?? roleArn) === undefined ? undefined : { region, roleArn },
        adopt: adopt || undefined,
      };
    });
}

/** Only the Secrets of its own namespace need no grant. */
export function mayRead(config: Config, declarer: Declarer, allowance: Allowance, sourceId: string): boolean {
  for (const kind of GRANT_KINDS) {
    const name = nameInId({ [kind]: allowance.reach ?? {} }, sourceId);
    if (name !== undefined)
      return allowance[kind]?.some((glob) => SOURCE_KINDS[kind].isGranted(glob, name, config)) ?? false;
  }
  return nameInId({ kubernetes: declarer }, sourceId) !== undefined;
}

/** One grant must allow every source, so that what one lets a tenant read never goes where another lets it write. */
export const allowancesFor = (
  config: Config,
  declarer: Declarer,
  allowances: readonly Allowance[],
  sourceIds: readonly string[],
): Allowance[] =>
  allowances.filter((allowance) => sourceIds.every((id) => mayRead(config, declarer, allowance, id)));

export const mayWrite = (
  allowances: readonly Allowance[],
  cluster: ClusterConfig,
  namespace: Namespace,
): boolean =>
  allowances.some(({ to }) =>
    to.some((where) => selects(where.clusters, cluster) && selects(where.namespaces, namespace)),
  );

/** Whether a change to a namespace's labels in this cluster could end some tenant's right to write there. */
export const grantsByLabelIn = ({ tenants = [] }: Config, cluster: ClusterConfig): boolean =>
  tenants
    .flatMap(({ to = [] }) => to)
    .some(({ clusters, namespaces }) => selects(clusters, cluster) && usesLabels(namespaces));

/** Globs that cover all that the tenants of one grant may read, in its place. */
export type GrantedGlobs = Globs & Reach;

/** IAM policies follow these. */
export const grantedGlobs = ({ tenants = [] }: Config): GrantedGlobs[] =>
  tenants.map((grant) => ({
    ...globsFor(grant, termsOf(grant.namespaces).names ?? ['*']),
    region: grant.region,
    roleArn: grant.roleArn,
  }));
