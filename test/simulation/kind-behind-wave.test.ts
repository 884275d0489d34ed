// A change of kind leaves objects that the new kind's passes do not list. No sweep runs after the deploy's own.
import { expect, test } from 'vitest';
import { DB, GOOD, THEIRS } from './db-fleet.js';
import { configOf, Fleet } from './fleet.js';

const HOUR_MS = 3_600_000;
const KINDS = {
  'a Secret': { target: { name: 'db' }, object: 'app/db', without: undefined },
  'a ConfigMap': {
    target: { name: 'db', kind: 'ConfigMap' },
    object: 'app/configmap:db',
    without: undefined,
  },
  'merged keys': { target: { name: 'theirs', merge: true }, object: 'app/theirs', without: THEIRS },
};
const NAMES = Object.keys(KINDS);

test.each(NAMES.flatMap((from) => NAMES.filter((to) => to !== from).map((to) => [from, to])))(
  'a change from %s to %s removes the old copy when its wave comes',
  async (from, to) => {
    const fleet = new Fleet();
    const clusters = ['canary', 'prod'].map((name) => ({ name, eks: { name } }));
    for (const { name } of clusters) {
      fleet.cluster(name).putNamespace('app');
      fleet.cluster(name).putSecret('app/theirs', { data: THEIRS });
    }
    fleet.secretsManager.put('db', GOOD);
    const deploy = (kind: string) =>
      fleet.deploy({
        ...configOf({
          ...DB,
          to: [{ clusters: ['*'], namespaces: ['app'], ...KINDS[kind].target }],
          secret: { keys: ['password'] },
          rollout: { waves: [{ clusters: ['canary'], soak: '10m' }] },
        }),
        clusters,
      });
    const inProd = () => [from, to].map((kind) => fleet.cluster('prod').read(KINDS[kind].object));
    await deploy(from);
    await fleet.settle(HOUR_MS);
    await deploy(to);
    expect(inProd()).toEqual([{ ...KINDS[from].without, ...GOOD }, KINDS[to].without]);
    await fleet.settle(HOUR_MS);
    expect(inProd()).toEqual([KINDS[from].without, { ...KINDS[to].without, ...GOOD }]);
  },
);
