// Someone else's edit of a copy is repaired, and is mistaken neither for a bad change nor for a fight.
import { expect, test } from 'vitest';
import type { Config, Replication } from '../../shared/config/schema.js';
import { configOf, Fleet } from './fleet.js';

const DB: Replication = {
  name: 'db',
  from: { secretsManager: { name: 'db' } },
  to: [{ clusters: ['*'], namespaces: ['app*'], name: 'db' }],
};

const twoClusters = (replication: Replication): Config => ({
  ...configOf(replication),
  clusters: ['hub', 'edge'].map((name) => ({ name, eks: { name } })),
});

function setUp() {
  const fleet = new Fleet();
  const hub = fleet.cluster('hub');
  hub.putNamespace('app');
  fleet.secretsManager.put('db', { password: 'one' });
  const status = () => fleet.status();
  const codes = async () => (await status()).problems.map(({ code }) => code);
  return { fleet, hub, secrets: fleet.secretsManager, codes };
}

test('an edit of one copy does not hold a rotation back from other clusters', async () => {
  const { fleet, hub, secrets, codes } = setUp();
  const edge = fleet.cluster('edge');
  edge.putNamespace('app');
  hub.putNamespace('app2');
  await fleet.deploy(
    twoClusters({ ...DB, secret: { template: { url: '{{ password }}@{{ target.namespace }}' } } }),
  );
  // The repair of the last edit has to wait, and the rotation comes meanwhile.
  for (const waitMs of [2000, 5000, 1000, 100]) {
    hub.putSecret('app2/db', { data: { other: 'theirs' } }, 'rival');
    await fleet.advance(waitMs);
  }
  const endOutage = fleet.inject({ cluster: 'edge' });
  secrets.put('db', { password: 'two' });
  await fleet.advance(5000);
  endOutage();
  await fleet.settle(3_600_000);
  await fleet.sweep();
  expect([edge.read('app/db'), hub.read('app2/db'), await codes()]).toEqual([
    { url: 'two@app' },
    { url: 'two@app2' },
    [],
  ]);
});

test('an edit of one copy is no bad change of the source while another cluster is paused', async () => {
  const { fleet, hub, secrets, codes } = setUp();
  fleet.cluster('edge').putNamespace('app');
  const config = twoClusters(DB);
  const clusters = config.clusters.map((it) => ({ ...it, paused: it.name === 'edge' }));
  await fleet.deploy({ ...config, clusters });
  const endLoss = fleet.dropEvents();
  hub.putSecret('app/db', { data: { other: 'theirs' } }, 'rival');
  await fleet.settle();
  endLoss();
  secrets.put('db', { password: 'two' });
  await fleet.settle();
  hub.putNamespace('app2');
  await fleet.settle(3_600_000);
  await fleet.sweep();
  expect([hub.read('app/db'), hub.read('app2/db'), await codes()]).toEqual([
    { password: 'two' },
    { password: 'two' },
    [],
  ]);
});

test('2,400 copies that are each deleted once are no fight', async () => {
  const { fleet, hub, codes } = setUp();
  const places = Array.from({ length: 2400 }, (_, index) => `app${index}`);
  for (const name of places) hub.putNamespace(name);
  await fleet.settle();
  await fleet.deploy(configOf(DB));
  await fleet.settle(120_000);
  for (const name of places.slice(0, 2000)) hub.deleteSecret(`${name}/db`);
  await fleet.settle(60_000);
  for (let from = 2000; from < 2400; from += 50) {
    for (const name of places.slice(from, from + 50)) hub.deleteSecret(`${name}/db`);
    await fleet.settle(20_000);
  }
  expect([places.filter((name) => !hub.read(`${name}/db`)).length, await codes()]).toEqual([0, []]);
});

test.each([
  ['left alone', false],
  ['annotated', true],
])(
  'an emptied source does not reach a copy that was %s while its cluster was paused',
  async (_, isAnnotated) => {
    const { fleet, hub, secrets, codes } = setUp();
    fleet.cluster('edge').putNamespace('app');
    const config = twoClusters(DB);
    const pause = (...names: string[]) =>
      fleet.deploy({
        ...config,
        clusters: config.clusters.map((it) => ({ ...it, paused: names.includes(it.name) })),
      });
    await pause('edge');
    await pause('edge', 'hub');
    const { annotations } = hub.secrets.get('app/db')!;
    if (isAnnotated) hub.putSecret('app/db', { annotations: { ...annotations, note: 'x' } }, 'kubectl');
    for (const value of [{ password: 'two' }, {}]) {
      secrets.put('db', value);
      await fleet.settle(60_000);
    }
    expect(hub.read('app/db')).toEqual({ password: 'one' });
    await pause('edge');
    await fleet.settle(3_600_000);
    expect([hub.read('app/db'), await codes()]).toEqual([{ password: 'one' }, ['ChangeHeld']]);
  },
);
