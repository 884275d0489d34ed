// What the grants let tenants do that they did not, and the reverse. Which resources exist is not known.
import { sourceId } from '../../shared/config/replication.js';
import { type Config, type Grant, GRANT_KINDS } from '../../shared/config/schema.js';
import { groupsOf } from '../../shared/model/groups.js';
import { type Selector, selects } from '../../shared/model/selector.js';
import { sameJson } from '../../shared/state/digest.js';
import { type Change, type Effect, GRANT_PREFIX } from './change.js';
import type { Pair } from './pair.js';
import { globsMayMeet, isGlobWithin, mayMeet, namesBeyond, selectorText } from './selectors.js';
import { settingChanges } from './settings.js';

/** One entry of a grant's `to`. Without `clusters`, it is the cluster of the resource. */
interface Outlet {
  readonly clusters?: readonly string[];
  readonly namespaces: Selector;
}

interface Resolved {
  readonly grant: Grant;
  readonly clusters: readonly string[];
  readonly outlets: readonly Outlet[];
}

function resolved({ tenants = [], clusters }: Config): Resolved[] {
  const chosen = (selector: Selector): string[] =>
    clusters.filter((it) => selects(selector, it)).map(({ name }) => name);
  return tenants.map((grant) => ({
    grant,
    clusters: chosen(grant.clusters),
    outlets: grant.to?.map((it) => ({ ...it, clusters: chosen(it.clusters) })) ?? [
      { namespaces: ['{namespace}'] },
    ],
  }));
}

/** The clusters that an outlet opens to resources in `home`, and that the rivals may not. Grants do not mix, so one must allow it all. */
function openedBy(grant: Grant, outlet: Outlet, home: string, rivals: readonly Resolved[]): string[] {
  const here = rivals.filter(({ clusters }) => clusters.includes(home));
  const reaches = ({ clusters = [home] }: Outlet, cluster: string): boolean => clusters.includes(cluster);
  const outlets = here.flatMap((it) => it.outlets);
  const groups = groupsOf(outlet.clusters ?? [home], (cluster) =>
    outlets.map((it) => reaches(it, cluster)).join(),
  );
  const isOpened = ([cluster]: [string, ...string[]]): boolean => {
    const covering = here.filter((rival) => {
      const selectors = rival.outlets
        .filter((it) => reaches(it, cluster))
        .map(({ namespaces }) => namespaces);
      return namesBeyond(outlet.namespaces, selectors).length === 0;
    });
    return (
      namesBeyond(
        grant.namespaces,
        covering.map((it) => it.grant.namespaces),
      ).length > 0
    );
  };
  return groups.filter(isOpened).flat();
}

const isSameReach = (a: Grant, b: Grant): boolean => a.region === b.region && a.roleArn === b.roleArn;

function excess(
  mine: readonly Resolved[],
  others: readonly Resolved[],
  effect: Effect,
  verb: string,
): Change[] {
  return mine.flatMap(({ grant, clusters, outlets }) => {
    const globs = GRANT_KINDS.flatMap((kind) => (grant[kind] ?? []).map((glob) => ({ kind, glob })));
    const rivals = others.filter(
      ({ grant: rival }) =>
        (globs.length === 0 || isSameReach(grant, rival)) &&
        mayMeet(rival.namespaces, grant.namespaces) &&
        globs.every(({ kind, glob }) => isGlobWithin(glob, rival[kind] ?? [])),
    );
    const reach = { region: grant.region, roleArn: grant.roleArn };
    const what =
      ['their own Secrets', ...globs.map(({ kind, glob }) => sourceId({ [kind]: reach }, glob))].join(
        ' and ',
      ) + (grant.roleArn ? ` (through ${grant.roleArn})` : '');
    return outlets.flatMap((outlet) => {
      const opened = clusters.map((home) => ({ home, targets: openedBy(grant, outlet, home, rivals) }));
      const groups = groupsOf(
        opened.filter(({ targets }) => targets.length > 0),
        ({ targets }) => outlet.clusters && targets.join(),
      );
      return groups.map((group): Change => {
        const homes = group.map(({ home }) => home);
        const from = outlet.clusters ? ` of ${homes.join(', ')}` : '';
        return {
          subject: GRANT_PREFIX + grant.name,
          effect,
          description: `tenants in ${selectorText(grant.namespaces)}${from} ${verb} ${what}`,
          namespaces: selectorText(outlet.namespaces),
          clusters: outlet.clusters ? group[0].targets : homes,
        };
      });
    });
  });
}

/** The fields whose changes are told as rights. Any other is a setting. */
const RIGHTS = new Set(['name', 'clusters', 'namespaces', 'to', 'region', 'roleArn', ...GRANT_KINDS]);

const settingsOf = (grant: Grant | undefined): Record<string, unknown> => ({
  restart: false,
  adopt: false,
  ...Object.fromEntries(Object.entries(grant ?? {}).filter(([field]) => !RIGHTS.has(field))),
});

const mayShadow = (a: Grant, b: Grant): boolean =>
  !isSameReach(a, b) &&
  mayMeet(a.namespaces, b.namespaces) &&
  GRANT_KINDS.some((kind) => a[kind]?.some((glob) => b[kind]?.some((other) => globsMayMeet(glob, other))));

/** The earlier grants that may take a name from this one, since the first that allows a name says where it is. */
const shadowsOf = (all: readonly Resolved[], one: Resolved): Resolved[] =>
  all.slice(0, all.indexOf(one)).filter(({ grant }) => mayShadow(grant, one.grant));

const applyingIn = (all: readonly Resolved[], cluster: string): Grant[] =>
  all.filter(({ clusters }) => clusters.includes(cluster)).map(({ grant }) => grant);

/** With the same rights, other grants before it in a cluster can give a resource another place's secret. */
function movedNames(before: readonly Resolved[], after: readonly Resolved[]): Change[] {
  return after.flatMap((now): Change[] => {
    const { name } = now.grant;
    const old = before.find(({ grant }) => grant.name === name);
    if (!old) return [];
    const [oldShadows, shadows] = [shadowsOf(before, old), shadowsOf(after, now)];
    const isSameIn = (cluster: string): boolean =>
      !old.clusters.includes(cluster) ||
      sameJson(applyingIn(oldShadows, cluster), applyingIn(shadows, cluster));
    if (now.clusters.every(isSameIn)) return [];
    const description =
      'has other grants before it, so a name that they share may now be read in another place';
    return [{ subject: GRANT_PREFIX + name, effect: 'mayWiden', description }];
  });
}

/** Adoption needs one grant that allows it all, so a grant without `adopt` covers nothing here. */
function widerAdoption(before: readonly Resolved[], after: readonly Resolved[]): Change[] {
  const adopting = before.filter(({ grant }) => grant.adopt);
  // A grant that has only now got `adopt` is reported for that setting.
  const kept = after.filter(
    ({ grant }) => grant.adopt && adopting.some((it) => it.grant.name === grant.name),
  );
  return excess(kept, adopting, 'mayWiden', 'may use adopt as they copy');
}

/** `restart` needs every grant for a resource's sources to allow it, so tenants gain it when one that refuses it shrinks. */
function freedRestarts(before: readonly Resolved[], after: readonly Resolved[]): Change[] {
  // Where a grant may write has no part in its refusal.
  const refusing = (all: readonly Resolved[]): Resolved[] =>
    all.filter(({ grant }) => !grant.restart).map((it) => ({ ...it, outlets: [{ namespaces: ['*'] }] }));
  const shrunk = refusing(before).filter((it) => excess([it], refusing(after), 'changes', '').length > 0);
  return after.flatMap(({ grant, clusters }): Change[] => {
    const names = shrunk
      .filter((it) => it.grant.name !== grant.name && mayMeet(it.grant.namespaces, grant.namespaces))
      .filter((it) => it.clusters.some((cluster) => clusters.includes(cluster)))
      .map((it) => it.grant.name);
    const description = `may now allow restarts that ${names.join(' and ')} refused`;
    return grant.restart && names.length > 0
      ? [{ subject: GRANT_PREFIX + grant.name, effect: 'changes', description }]
      : [];
  });
}

export function grantChanges({ base, head }: Pair): Change[] {
  const [before, after] = [resolved(base.config), resolved(head.config)];
  const settings = after.flatMap(({ grant }) => {
    const old = base.config.tenants?.find(({ name }) => name === grant.name);
    return settingChanges(settingsOf(old), settingsOf(grant)).map((it) => ({
      subject: GRANT_PREFIX + grant.name,
      ...it,
    }));
  });
  return [
    ...excess(after, before, 'mayWiden', 'may copy'),
    ...widerAdoption(before, after),
    ...excess(before, after, 'mayDelete', 'lose some or all of their right to copy'),
    ...movedNames(before, after),
    ...freedRestarts(before, after),
    ...settings,
  ];
}
