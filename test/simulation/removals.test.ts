// What must stay when a replication or its copies are renamed or removed, and what must go.
import { expect, test } from 'vitest';
import { syncOnce } from '../../shared/commands/sync/run.js';
import type { Config, Replication } from '../../shared/config/schema.js';
import { validateConfig } from '../../shared/config/validate.js';
import { DB, dbFleet, GOOD, THEIRS } from './db-fleet.js';
import { configOf } from './fleet.js';

const SSO: Replication = {
  name: 'sso',
  from: { secretsManager: { name: 'sso' } },
  to: [{ clusters: ['*'], namespaces: ['app*'], name: 'shared', merge: true }],
};

const withTarget = (replication: Replication, target: Partial<Replication['to'][number]>): Replication => ({
  ...replication,
  to: [{ ...replication.to[0]!, ...target }],
});

const twoClusters = (...replications: Replication[]): Config =>
  validateConfig({
    ...configOf(...replications),
    clusters: ['hub', 'edge'].map((name) => ({ name, eks: { name } })),
  });

function setUp() {
  const scene = dbFleet();
  scene.secrets.put('sso', { sso: '1' });
  return scene;
}

test.each([undefined, { account: '123456789012', region: 'eu-west-1' }])(
  '`onRemoved: keep` keeps the last copy of a source that is gone, as the plan says, with the new home %j',
  async (home) => {
    const { fleet, hub, secrets, deploy } = setUp();
    await deploy(DB);
    secrets.destroy('db');
    await fleet.settle(300_000);
    await deploy({ ...DB, onRemoved: 'keep' });
    await fleet.sweep();
    const config = { ...configOf(), home };
    const { changes } = await fleet.run((ports) =>
      syncOnce(config, ports, { dryRun: true, prune: false, deployed: ports.table }),
    );
    expect(changes.map(({ action }) => action)).toEqual(['release']);
    await fleet.deploy(config);
    expect(hub.read('app/db')).toEqual(GOOD);
  },
);

test('a renamed copy stays while its source cannot be read', async () => {
  const { fleet, hub, deploy } = setUp();
  await deploy(DB);
  fleet.inject({ method: 'getValue' }, { kind: 'fail' });
  await deploy(withTarget(DB, { name: 'database' }));
  await fleet.settle(300_000);
  expect(hub.read('app/db') ?? hub.read('app/database')).toEqual(GOOD);
});

test('a renamed copy stays while its new name is refused', async () => {
  const { fleet, hub, deploy } = setUp();
  await deploy(DB);
  hub.deniesCreatesSince = fleet.clock.now;
  await deploy(withTarget(DB, { name: 'database' }));
  await fleet.settle(300_000);
  expect(hub.read('app/db') ?? hub.read('app/database')).toEqual(GOOD);
});

test('a copy that is renamed with its replication stays while its source is gone', async () => {
  const { fleet, hub, secrets, deploy } = setUp();
  await deploy(DB);
  secrets.destroy('db');
  await fleet.settle(300_000);
  await deploy({ ...withTarget(DB, { name: 'database' }), name: 'database' });
  await fleet.settle(300_000);
  expect(hub.read('app/db') ?? hub.read('app/database')).toEqual(GOOD);
});

test.each([
  ['reshaped', 'oops'],
  ['emptied', {}],
])('renaming a replication that merges does not let its %s source through', async (_, bad) => {
  const { fleet, hub, secrets, deploy, codes } = setUp();
  hub.putSecret('app/shared', { data: THEIRS });
  await deploy(SSO);
  secrets.put('sso', bad);
  await fleet.settle();
  expect(await codes()).toEqual(['ChangeHeld']);
  await deploy({ ...SSO, name: 'login' });
  await fleet.settle(300_000);
  expect([hub.read('app/shared'), await codes()]).toEqual([{ ...THEIRS, sso: '1' }, ['ChangeHeld']]);
});

test.each([20, 25])(
  'a renamed replication that cannot merge yet keeps its keys in %i hosts',
  async (count) => {
    const { fleet, hub, secrets, deploy } = setUp();
    const hosts = Array.from({ length: count }, (_, index) => `app${index || ''}/shared`);
    for (const host of hosts) {
      hub.putNamespace(host.split('/')[0]!);
      hub.putSecret(host, { data: THEIRS });
    }
    await deploy(SSO);
    secrets.put('sso', { sso: '1', admin: 'ours' });
    await fleet.settle();
    await deploy({ ...SSO, name: 'login' });
    await fleet.settle(300_000);
    expect(hosts.filter((host) => hub.read(host)?.['sso'] === undefined)).toEqual([]);
  },
);

test('a renamed set keeps the merged keys of a deleted member', async () => {
  const { fleet, hub, secrets, deploy } = setUp();
  const teams: Replication = {
    ...SSO,
    from: { secretsManager: { pattern: 'teams/{namespace}', tags: { share: 'yes' } } },
  };
  hub.putNamespace('app2');
  for (const namespace of ['app', 'app2']) {
    hub.putSecret(`${namespace}/shared`, { data: THEIRS });
    secrets.put(`teams/${namespace}`, { sso: '1' }, { tags: { share: 'yes' } });
  }
  await deploy(teams);
  secrets.destroy('teams/app');
  await fleet.settle(400_000);
  expect(hub.read('app/shared')).toEqual({ ...THEIRS, sso: '1' });
  await deploy({ ...teams, name: 'login' });
  await fleet.settle(400_000);
  expect(hub.read('app/shared')).toEqual({ ...THEIRS, sso: '1' });
});

test('the keys of a removed replication go, though another wants their object whole', async () => {
  const { fleet, hub, deploy, codes } = setUp();
  hub.putSecret('app/shared', { data: THEIRS });
  await deploy(SSO);
  await deploy({ ...withTarget(DB, { name: 'shared' }), adopt: 'overwrite' });
  await fleet.settle(3_600_000);
  await fleet.sweep();
  expect([hub.read('app/shared'), await codes()]).toEqual([GOOD, []]);
});

test('`onRemoved: keep` keeps the copies of a paused replication', async () => {
  const { fleet, hub, deploy } = setUp();
  await deploy(DB);
  await deploy({ ...DB, paused: true, onRemoved: 'keep' });
  await fleet.sweep();
  await deploy();
  expect(hub.read('app/db')).toEqual(GOOD);
});

test('keys that an old revision merges behind a wave are removed after it', async () => {
  const { fleet, hub, codes } = setUp();
  const edge = fleet.cluster('edge');
  edge.putNamespace('other');
  const rollout = { waves: [{ clusters: ['hub'], soak: '30m' }, { clusters: ['edge'] }] };
  for (const name of ['shared', 'next']) hub.putSecret(`app/${name}`, { data: THEIRS });
  await fleet.deploy(twoClusters({ ...SSO, rollout }));
  await fleet.settle(3_600_000);
  await fleet.deploy(twoClusters({ ...withTarget(SSO, { name: 'next' }), rollout }));
  for (let round = 0; round < 2; round += 1) {
    await fleet.settle(300_000);
    await fleet.sweep();
  }
  edge.putNamespace('app');
  for (const name of ['shared', 'next']) edge.putSecret(`app/${name}`, { data: THEIRS });
  await fleet.settle();
  expect(edge.read('app/shared')).toEqual({ ...THEIRS, sso: '1' });
  await fleet.settle(3_600_000);
  await fleet.sweep();
  expect([edge.read('app/shared'), await codes()]).toEqual([THEIRS, []]);
});

test('adding `adopt` makes `keep` the default for the copies that the same deploy deselects', async () => {
  const { hub, deploy } = setUp();
  hub.putNamespace('app2');
  await deploy(DB);
  await deploy({ ...withTarget(DB, { namespaces: ['app2'] }), adopt: true });
  expect(hub.read('app/db')).toEqual(GOOD);
});

test('a renamed copy goes once its new name is filled, and not before', async () => {
  const { fleet, hub, deploy } = setUp();
  await deploy(DB);
  const mend = fleet.inject({ method: 'createSecret' });
  await deploy(withTarget(DB, { name: 'database' }));
  expect([hub.read('app/db'), hub.read('app/database')]).toEqual([GOOD, undefined]);
  mend();
  await fleet.settle(600_000);
  expect([hub.read('app/db'), hub.read('app/database')]).toEqual([undefined, GOOD]);
});

test('a copy becomes a source once it is released', async () => {
  const { hub, deploy, codes } = setUp();
  hub.putNamespace('web');
  await deploy({ ...DB, onRemoved: 'keep' });
  await deploy();
  await deploy({
    name: 'local',
    from: { kubernetes: { cluster: 'hub', namespace: 'app', name: 'db' } },
    to: [{ clusters: ['*'], namespaces: ['web'] }],
  });
  expect([hub.read('web/db'), await codes()]).toEqual([GOOD, []]);
});
