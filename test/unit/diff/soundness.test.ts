// `diff` sees only the files. Whatever the fleet holds, it must miss nothing that the engine would then do.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { mayWiden } from '../../../cli/diff/change.js';
import { compareConfigs } from '../../../cli/diff/compare.js';
import { compileSpec } from '../../../shared/config/compile.js';
import { readableName, setOf, sourceId } from '../../../shared/config/replication.js';
import { renderContent } from '../../../shared/content/render.js';
import { onRemovedOf } from '../../../shared/engine/copies/marks.js';
import { byName, targetsIn, wantedPlaces } from '../../../shared/engine/placement.js';
import { allowancesFor, allowancesOf, mayWrite } from '../../../shared/generators/tenants/grants.js';
import { Sealed } from '../../../shared/model/sealed.js';
import { hasAll, selects } from '../../../shared/model/selector.js';
import { CLUSTERS, configPairs, labels, MANAGED, NAMESPACES, SECRETS } from './arbitraries.js';

const RUNS = { seed: 1, numRuns: 1500 };

const labelled = (names) => fc.tuple(...names.map((name) => fc.record({ name: fc.constant(name), labels })));
const fleets = fc.record({
  namespaces: fc.record(Object.fromEntries(CLUSTERS.map((name) => [name, labelled(NAMESPACES)]))),
  managed: labelled(MANAGED),
  secrets: labelled(SECRETS),
});

function specsOf(config, fleet, replication) {
  const set = setOf(replication);
  if (!set) return [compileSpec(replication)];
  const members = set.kubernetes
    ? fleet.secrets.filter((it) => selects(set.kubernetes.secrets, it))
    : fleet.managed.filter((it) => hasAll(it.labels, set.secretsManager.tags ?? {}));
  return members
    .filter(({ name }) => readableName(config, set, sourceId(set, name)))
    .map(({ name }) => compileSpec(replication, name));
}

/** Each value names its source and key, so a copy's data shows what reached it, even through a template. */
function valuesOf({ content, sources }) {
  const parts = sources.map((source) => {
    const origin = `${source.id} ${source.spec.versionStage ?? 'AWSCURRENT'}`;
    const data = new Map(['k1', 'k2', 'x'].map((key) => [key, Sealed.of(Buffer.from(`${origin} ${key}`))]));
    return { ...source, value: { data } };
  });
  const rendered = renderContent(content, parts);
  // Such a replication asks for a key that it cannot have, and `diff` compares what is asked for.
  fc.pre(rendered.kind === 'found');
  return [...rendered.value.data.values()].map((value) => value.reveal().toString());
}

const copiesOf = (config, fleet) =>
  config.replications.flatMap((replication) =>
    specsOf(config, fleet, replication).flatMap((spec) => {
      const values = valuesOf(spec);
      return config.clusters.flatMap((cluster) =>
        [
          ...wantedPlaces(
            spec,
            targetsIn(spec, cluster),
            cluster.name,
            byName(fleet.namespaces[cluster.name]),
          ).keys(),
        ].map((key) => ({
          replication,
          spec,
          cluster: cluster.name,
          place: `${cluster.name}/${key}`,
          values,
        })),
      );
    }),
  );

/** Each source that a tenant may copy, and where to, with the grant that allows it. */
const rightsOf = (config, fleet) =>
  config.tenants.flatMap((grant) =>
    placesOf(config, fleet).flatMap((from) => {
      const declarer = { cluster: from.cluster.name, namespace: from.namespace.name, name: 'r' };
      const all = allowancesOf({ ...config, tenants: [grant] }, declarer, from.namespace.labels);
      const ids = [`kubernetes:${from.key}/db`, ...MANAGED.map((name) => `secretsmanager:${name}`)];
      return ids.flatMap((id) => {
        const allowances = allowancesFor(config, declarer, all, [id]);
        if (allowances.length === 0) return [];
        return placesOf(config, fleet)
          .filter((to) => mayWrite(allowances, to.cluster, to.namespace))
          .map((to) => ({ grant: `tenants/${grant.name}`, right: `${from.key} ${id} ${to.key}` }));
      });
    }),
  );

const placesOf = (config, fleet) =>
  config.clusters.flatMap((cluster) =>
    fleet.namespaces[cluster.name].map((namespace) => ({
      cluster,
      namespace,
      key: `${cluster.name}/${namespace.name}`,
    })),
  );

const heldBy = ({ place, values }) => values.map((value) => `${place} ${value}`);

function expectGainsReported({ changes, widened }, before, after) {
  const held = new Set(before.flatMap(heldBy));
  const gained = after.filter((copy) => heldBy(copy).some((it) => !held.has(it)));
  const isReported = ({ replication: { name }, cluster }) =>
    widened.includes(name) &&
    changes.some((it) => mayWiden(it) && it.subject === name && (it.clusters?.includes(cluster) ?? true));
  expect(gained.find((copy) => !isReported(copy))?.place).toBeUndefined();
  return gained.length > 0;
}

function expectDeletesReported({ changes }, head, before, after) {
  // The engine never deletes what the config names as a source.
  const sources = head.replications.filter((it) => !setOf(it)).flatMap((it) => compileSpec(it).sources);
  const wanted = new Set([...after.map(({ place }) => place), ...sources.map(({ location }) => location)]);
  const deleted = before.filter(({ replication, spec, cluster, place }) => {
    const owner = head.replications.find(({ name }) => name === replication.name);
    const isManaged = head.clusters.some(({ name }) => name === cluster);
    return isManaged && !wanted.has(place) && (owner?.onRemoved ?? onRemovedOf(spec)) === 'delete';
  });
  const deletes = changes.filter(({ subject, effect }) => /delete/i.test(effect) && !subject.includes('/'));
  const isReported = ({ cluster }) => deletes.some((it) => it.clusters?.includes(cluster) ?? true);
  expect(deleted.find((copy) => !isReported(copy))?.place).toBeUndefined();
  return deleted.length > 0;
}

function expectRightsReported({ widened }, before, after) {
  const had = new Set(before.map(({ right }) => right));
  const gained = after.filter(({ right }) => !had.has(right));
  expect(gained.find(({ grant }) => !widened.includes(grant))).toBeUndefined();
  return gained.length > 0;
}

test("every gain and delete of the engine's placement, and every new right of a tenant, is reported", () => {
  const seen = { gains: 0, deletes: 0, rights: 0, nothingWidens: 0 };
  const property = fc.property(configPairs, fleets, (pair, fleet) => {
    const copies = pair.map((config) => copiesOf(config, fleet));
    const difference = compareConfigs(...pair);
    seen.gains += Number(expectGainsReported(difference, ...copies));
    seen.deletes += Number(expectDeletesReported(difference, pair[1], ...copies));
    seen.rights += Number(expectRightsReported(difference, ...pair.map((config) => rightsOf(config, fleet))));
    seen.nothingWidens += Number(difference.widened.length === 0);
  });
  fc.assert(property, RUNS);

  // The property would also hold if nothing ever changed, or if `diff` called everything wider.
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(RUNS.numRuns / 20);
});
