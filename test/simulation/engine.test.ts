// Behaviour that depends on time or on counts of calls, which the virtual clock makes exact.
import { describe, expect, test } from 'vitest';
import type { Config, Replication } from '../../shared/config/schema.js';
import { MAX_ROLLING } from '../../shared/engine/restart/start.js';
import { Fleet } from './fleet.js';

const MINUTE = 60_000;
const DB: Replication = {
  name: 'db',
  from: { secretsManager: { name: 'db' } },
  to: [{ clusters: ['*'], namespaces: ['app*'], name: 'db' }],
};
const WAVES = { restart: true, rollout: { waves: [{ clusters: ['canary'], soak: '30m' }], timeout: '5m' } };

async function deployed(replication: Partial<Replication> = {}, namespaces = ['app']) {
  const fleet = new Fleet();
  const [canary, prod] = [fleet.cluster('canary'), fleet.cluster('prod')];
  for (const name of namespaces) for (const cluster of [canary, prod]) cluster.putNamespace(name);
  fleet.secretsManager.put('db', 'one');
  const config: Config = {
    name: 'test',
    clusters: ['canary', 'prod'].map((name) => ({ name, eks: { name } })),
    replications: [{ ...DB, ...replication }],
  };
  await fleet.deploy(config);
  await fleet.settle(60 * MINUTE);
  return {
    fleet,
    canary,
    prod,
    config,
    status: () => fleet.status(),
    count: (type: string) => fleet.events.filter((event) => event.type === type).length,
  };
}

describe('waves', () => {
  test('no job runs during a soak but for one timer each quarter of an hour', async () => {
    const { fleet, prod } = await deployed(WAVES);
    fleet.secretsManager.put('db', 'two');
    await fleet.settle(MINUTE);
    const calls = fleet.recordCalls();
    await fleet.advance(28 * MINUTE);
    expect(calls.filter(({ method }) => method === 'describe').length).toBeLessThanOrEqual(2);
    expect(calls.filter(({ cluster }) => cluster)).toEqual([]);
    expect(prod.read('app/db')).toEqual({ value: 'one' });
    await fleet.settle(2 * MINUTE);
    expect(prod.read('app/db')).toEqual({ value: 'two' });
  });

  test('a held cluster is repaired, and a new namespace there filled, from the revision that it has', async () => {
    const { fleet, canary, prod } = await deployed(WAVES);
    fleet.secretsManager.put('db', 'two');
    await fleet.settle();
    prod.deleteSecret('app/db');
    prod.putNamespace('app-2');
    await fleet.sweep();
    expect([canary.read('app/db'), prod.read('app/db'), prod.read('app-2/db')]).toEqual([
      { value: 'two' },
      { value: 'one' },
      { value: 'one' },
    ]);
  });

  test('where the source no longer has that revision, the copy is reported held and not made', async () => {
    const { fleet, canary, prod, config, status } = await deployed(WAVES);
    canary.putNamespace('src');
    canary.putSecret('src/db', { data: { value: 'one' } });
    const from = { kubernetes: { cluster: 'canary', namespace: 'src', name: 'db' } };
    await fleet.deploy({ ...config, replications: [{ ...DB, ...WAVES, from }] });
    await fleet.settle(60 * MINUTE);
    canary.putSecret('src/db', { data: { value: 'two' } });
    await fleet.settle();
    prod.deleteSecret('app/db');
    await fleet.sweep();
    expect(prod.read('app/db')).toBeUndefined();
    expect((await status()).notices).toContainEqual(
      expect.objectContaining({ code: 'Held', subject: 'kubernetes:canary/src/db' }),
    );
  });

  test('a changed template waits at the gate like a changed value', async () => {
    const { fleet, canary, prod, config } = await deployed(WAVES);
    await fleet.deploy({
      ...config,
      replications: [{ ...DB, ...WAVES, secret: { template: { url: 'db://{{ value }}' } } }],
    });
    expect([canary.read('app/db'), prod.read('app/db')]).toEqual([{ url: 'db://one' }, { value: 'one' }]);
  });

  test('a rollback supersedes a halted rollout, and production is never written', async () => {
    const { fleet, canary, prod, status, count } = await deployed(WAVES);
    canary.addWorkload('app/web', ['db']);
    const before = prod.secrets.get('app/db');
    canary.setPodsStart(false);
    fleet.secretsManager.put('db', 'broken');
    await fleet.settle(20 * MINUTE);
    expect([(await status()).replications[0]?.state, count('Replication Halted')]).toEqual(['Halted', 1]);

    fleet.secretsManager.rollBack('db');
    await fleet.settle();
    canary.setPodsStart(true);
    await fleet.settle(40 * MINUTE);
    expect((await status()).replications[0]?.state).toBe('InSync');
    expect(canary.read('app/db')).toEqual({ value: 'one' });
    expect(prod.secrets.get('app/db')).toBe(before);
  });
});

test('only a few workloads roll at once, and the rest follow as those become available', async () => {
  const { fleet, prod, count } = await deployed({ restart: true });
  const total = 2 * MAX_ROLLING + 1;
  for (let index = 0; index < total; index += 1) prod.addWorkload(`app/web-${index}`, ['db']);
  const restarts = () => [...prod.workloads.values()].map((workload) => workload.restarts.length);
  const finished = count('Restarts Completed');
  prod.setPodsStart(false);
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(2 * MINUTE);
  expect([restarts().filter(Boolean).length, count('Restarts Completed')]).toEqual([MAX_ROLLING, finished]);

  prod.setPodsStart(true);
  await fleet.settle(5 * MINUTE);
  expect([restarts(), count('Restarts Completed')]).toEqual([Array(total).fill(1), finished + 1]);
});

test('a failure is announced when it begins, not on each retry, and the retries end', async () => {
  const { fleet, canary, count } = await deployed();
  fleet.inject({ cluster: 'prod' });
  fleet.secretsManager.put('db', 'two');
  await fleet.advance(2 * 24 * 60 * MINUTE);
  expect([canary.read('app/db'), count('Replication Failed')]).toEqual([{ value: 'two' }, 1]);
  const calls = fleet.recordCalls();
  await fleet.advance(24 * 60 * MINUTE);
  expect(calls).toEqual([]);
});

test('a rotation reads the value once to judge it and once for each cluster, and writes each copy once', async () => {
  const { fleet } = await deployed(
    {},
    Array.from({ length: 40 }, (_, index) => `app-${index}`),
  );
  const calls = fleet.recordCalls();
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(MINUTE);
  const times = (name: string) => calls.filter(({ method }) => method === name).length;
  expect([times('getValue'), times('updateSecret'), times('getSecret')]).toEqual([3, 80, 0]);
});

test("one member's rotation reads no other member's value", async () => {
  const { fleet, prod, config } = await deployed();
  for (const name of ['a', 'b', 'c']) fleet.secretsManager.put(`teams/${name}`, 'one');
  const teams = {
    name: 'teams',
    from: { secretsManager: { pattern: 'teams/{name}' } },
    to: [{ clusters: ['prod'], namespaces: ['app'] }],
  };
  await fleet.deploy({ ...config, replications: [teams] });
  const calls = fleet.recordCalls();
  fleet.secretsManager.put('teams/b', 'two');
  await fleet.settle();
  expect([
    prod.read('app/b'),
    new Set(calls.filter(({ method }) => method === 'getValue').map(({ subject }) => subject)).size,
  ]).toEqual([{ value: 'two' }, 1]);
});
