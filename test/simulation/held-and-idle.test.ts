// Held changes and idle writes, once the source's cluster has forgotten the last good version.
import { expect, test } from 'vitest';
import { readHolds } from '../../shared/commands/requests.js';
import type { Replication } from '../../shared/config/schema.js';
import { validateConfig } from '../../shared/config/validate.js';
import { Fleet } from './fleet.js';

const MINUTE_MS = 60_000;
/** Longer than a cluster keeps a past version. */
const REST_MS = 6 * MINUTE_MS;
const source = (name: string, cluster = 'hub') => ({ kubernetes: { cluster, namespace: 'src', name } });
const target = (more = {}) => [{ clusters: ['*'], namespaces: ['app*'], name: 'db', ...more }];
const declared = (name: string, more = {}) => ({ name, eks: { name }, ...more });
const CLUSTERS = ['hub', 'prod'].map((name) => declared(name));
const BOTH = { pass: 'one', host: 'h' };

async function deployed(fields: Partial<Replication> = {}, prepare = (_fleet: Fleet): unknown => undefined) {
  const fleet = new Fleet();
  const [hub, prod] = [fleet.cluster('hub'), fleet.cluster('prod')];
  for (const cluster of [hub, prod]) {
    for (const name of ['src', 'app']) cluster.putNamespace(name);
    cluster.putSecret('src/db', { data: { pass: 'one' } });
    cluster.putSecret('src/host', { data: { host: 'h' } });
  }
  prepare(fleet);
  const db = { name: 'db', from: source('db'), to: target(), ...fields };
  const deploy = (more = {}, clusters: object[] = CLUSTERS) =>
    fleet.deploy(validateConfig({ name: 'test', clusters, replications: [{ ...db, ...more }] }));
  await deploy();
  await fleet.settle(30 * MINUTE_MS);
  return {
    fleet,
    hub,
    prod,
    deploy,
    codes: async () => [...new Set((await fleet.status()).problems.map(({ code }) => code))],
    put: async (data: Record<string, string>, cluster = hub) => {
      cluster.putSecret('src/db', { data });
      await fleet.settle(REST_MS);
    },
    annotate: async (cluster = hub) => {
      cluster.putSecret('src/db', { annotations: { note: String(fleet.clock.now) } });
      await fleet.settle(REST_MS);
    },
    approve: async () => {
      await fleet.run(async ({ table, queue }) =>
        queue.send((await readHolds(table, 'db')).map(({ job }) => job)),
      );
      await fleet.settle();
    },
  };
}

const LIST = { from: [source('db'), source('host')] };

test('an emptied source in a list stays held through deploys that only add namespaces', async () => {
  const { prod, deploy, put, codes, approve } = await deployed(LIST);
  await put({});
  expect(await codes()).toEqual(['ChangeHeld']);
  await deploy({ to: target({ namespaces: ['app*', 'web'] }) });
  await deploy({ to: target({ namespaces: ['app*', 'web', 'api'] }) });
  expect([prod.read('app/db'), await codes()]).toEqual([BOTH, ['ChangeHeld']]);
  await approve();
  expect(prod.read('app/db')).toEqual({ host: 'h' });
});

test('an emptied source in a list stays held through a deploy and an idle write', async () => {
  const { prod, deploy, put, annotate, codes } = await deployed(LIST);
  await put({});
  await deploy({ to: target({ namespaces: ['app*', 'web'] }) });
  await annotate();
  expect([prod.read('app/db'), await codes()]).toEqual([BOTH, ['ChangeHeld']]);
});

test('a source in a list that is emptied while the target cluster is out of reach is held', async () => {
  const { fleet, prod, put, codes } = await deployed({ ...LIST, to: target({ clusters: ['prod'] }) });
  const mend = fleet.inject({ cluster: 'prod' });
  await fleet.startWait({})();
  await fleet.settle();
  await put({});
  mend();
  await fleet.settle(30 * MINUTE_MS);
  expect([prod.read('app/db'), await codes()]).toEqual([BOTH, ['ChangeHeld']]);
});

const renamed = (fleet: Fleet, name: string) => {
  const cluster = fleet.cluster(`${name}2`);
  for (const it of ['src', 'app']) cluster.putNamespace(it);
  for (const [key, it] of fleet.cluster(name).secrets)
    cluster.putSecret(key, { ...it, data: fleet.cluster(name).read(key) });
  return cluster;
};

test("a change stays held when both of its sources' clusters are renamed", async () => {
  const { fleet, deploy, put, codes } = await deployed({ from: [source('db'), source('host', 'prod')] });
  await put({});
  const [, prod2] = [renamed(fleet, 'hub'), renamed(fleet, 'prod')];
  await deploy(
    { from: [source('db', 'hub2'), source('host', 'prod2')] },
    ['hub', 'prod'].map((name) => declared(`${name}2`, { formerly: [name] })),
  );
  await fleet.settle(REST_MS);
  expect([prod2.read('app/db'), await codes()]).toEqual([BOTH, expect.arrayContaining(['ChangeHeld'])]);
});

test('an emptied source in a list stays held after its cluster is renamed', async () => {
  const { fleet, prod, deploy, put, annotate, codes } = await deployed(LIST);
  await put({});
  const hub2 = renamed(fleet, 'hub');
  await deploy({ from: [source('db', 'hub2'), source('host', 'hub2')] }, [
    declared('hub2', { formerly: ['hub'] }),
    declared('prod'),
  ]);
  await fleet.settle(REST_MS);
  expect(await codes()).toContain('ChangeHeld');
  await annotate(hub2);
  expect([prod.read('app/db'), await codes()]).toEqual([BOTH, expect.arrayContaining(['ChangeHeld'])]);
});

test('a rollback is no idle write, though a webhook kept the old value in the witness', async () => {
  const { fleet, hub, prod, put } = await deployed();
  const { data } = hub.secrets.get('app/db');
  hub.webhook = (body) => (body.namespace === 'app' ? { ...body, data } : body);
  await put({ pass: 'two' });
  expect(prod.read('app/db')).toEqual({ pass: 'two' });
  hub.webhook = undefined;
  await put({ pass: 'one' });
  await fleet.sweep();
  expect(prod.read('app/db')).toEqual({ pass: 'one' });
});

test('an idle write sends no receipt, though the witnesses could not be read back at first', async () => {
  const { fleet, put, annotate } = await deployed();
  fleet.inject({ method: 'getSecret', subject: 'app/db' }, { kind: 'fail' }, 4);
  await put({ pass: 'two' });
  fleet.events.length = 0;
  await annotate();
  expect(fleet.events).toEqual([]);
});

const hosts = (fleet: Fleet) => {
  for (const it of fleet.clusters.values()) it.putSecret('app/db', { data: { admin: 'theirs' } });
};

test.each([
  ['plain', {}, undefined],
  ['restart', { restart: true }, undefined],
  ['list', LIST, undefined],
  ['merge', { to: target({ merge: true }) }, hosts],
])('an idle write after a rest sends no receipt: %s', async (_, fields, prepare) => {
  const { fleet, put, annotate } = await deployed(fields, prepare);
  await put({ pass: 'two' });
  fleet.events.length = 0;
  await annotate();
  expect(fleet.events.map(({ type }) => type)).toEqual([]);
});

test('a source that never rests soaks, and `wait` ends only when the last wave has it', async () => {
  const { fleet, hub, prod } = await deployed({ rollout: { waves: [{ clusters: ['hub'], soak: '10m' }] } });
  hub.putSecret('src/db', { data: { pass: 'two' } });
  const poll = fleet.startWait({});
  const startedAt = fleet.clock.now;
  for (let count = 0; count < 500 && (await poll()).behind.length > 0; count += 1) {
    hub.putSecret('src/db', { annotations: { note: String(count) } });
    await fleet.advance(2000);
  }
  expect(prod.read('app/db')).toEqual({ pass: 'two' });
  expect(fleet.clock.now - startedAt).toBeGreaterThan(10 * MINUTE_MS);
});
