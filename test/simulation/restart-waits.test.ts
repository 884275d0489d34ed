// How long a restart is waited for, and what is said about it meanwhile.
import { expect, test } from 'vitest';
import type { Replication } from '../../shared/config/schema.js';
import { refresh } from '../../shared/commands/requests.js';
import { MAX_ROLLING } from '../../shared/engine/restart/start.js';
import { Fleet } from './fleet.js';

const MINUTE = 60_000;

async function deployed(workloads: number, rollout?: Replication['rollout']) {
  const fleet = new Fleet();
  const [canary, prod] = [fleet.cluster('canary'), fleet.cluster('prod')];
  for (const cluster of [canary, prod]) cluster.putNamespace('app');
  for (let index = 0; index < workloads; index += 1) canary.addWorkload(`app/web-${index}`, ['db']);
  fleet.secretsManager.put('db', 'one');
  await fleet.deploy({
    name: 'test',
    clusters: ['canary', 'prod'].map((name) => ({ name, eks: { name } })),
    replications: [
      {
        name: 'db',
        from: { secretsManager: { name: 'db' } },
        to: [{ clusters: ['*'], namespaces: ['app'], name: 'db' }],
        restart: true,
        rollout,
      },
    ],
  });
  await fleet.settle(60 * MINUTE);
  fleet.events.length = 0;
  return {
    fleet,
    canary,
    prod,
    status: () => fleet.status(),
    eventTypes: () => fleet.events.map(({ type }) => type),
    /** For a reason of its own, such as a new image. */
    takeDown: (key: string) => {
      canary.setPodsStart(false);
      canary.workloads.set(key, { ...canary.workloads.get(key)!, available: false });
    },
  };
}

test('a workload that rolls for its own reasons, long after its restart, is no failure', async () => {
  const { fleet, status, eventTypes, takeDown } = await deployed(1);
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(60 * MINUTE);
  takeDown('app/web-0');
  await fleet.run((ports) => refresh(ports, 'db'));
  await fleet.settle(MINUTE);
  expect((await status()).problems).toEqual([]);
  expect(eventTypes()).not.toContain('Replication Failed');
});

test('healthy restarts that take longer than the timeout in all are no failure', async () => {
  const { fleet, eventTypes } = await deployed(10 * MAX_ROLLING, {
    waves: [{ clusters: ['*'] }],
    timeout: '30s',
  });
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(30 * MINUTE);
  expect(eventTypes()).toEqual(['Replication Completed', 'Restarts Completed']);
});

test('a canary that is down at the end of a soak halts the rollout, however long the soak', async () => {
  const { fleet, canary, prod, status, takeDown } = await deployed(1, {
    waves: [{ clusters: ['canary'], soak: '30m' }],
  });
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(20 * MINUTE);
  takeDown('app/web-0');
  await fleet.settle(12 * MINUTE);
  canary.setPodsStart(true);
  await fleet.settle(20 * MINUTE);
  expect(prod.read('app/db')).toEqual({ value: 'one' });
  expect((await status()).replications[0]?.state).toBe('Halted');
});

test('one failed look at a slow restart is retried at once, however long it has been watched', async () => {
  const { fleet, canary, prod } = await deployed(1, { waves: [{ clusters: ['canary'] }], timeout: '3h' });
  canary.setPodsStart(false);
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(120 * MINUTE);
  fleet.inject({ method: 'listWorkloads' }, { kind: 'fail' }, 1);
  canary.setPodsStart(true);
  await fleet.settle(2 * MINUTE);
  expect(prod.read('app/db')).toEqual({ value: 'two' });
});

test('stalled restarts say how many workloads wait behind them, and the polls end', async () => {
  const { fleet, canary, status } = await deployed(MAX_ROLLING + 2);
  canary.setPodsStart(false);
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(12 * MINUTE);
  const { problems } = await status();
  expect(problems.map(({ code }) => code)).toEqual(Array(MAX_ROLLING).fill('RestartStalled'));
  expect(problems[0]?.cause).toContain('2 more');
  await fleet.settle(26 * 60 * MINUTE);
  const calls = fleet.recordCalls();
  await fleet.settle(60 * MINUTE);
  expect(calls).toEqual([]);
});

test('a workload that is applied again without our stamp, while others wait their turn, is not restarted twice', async () => {
  const { fleet, canary } = await deployed(2 * MAX_ROLLING);
  canary.setPodsStart(false);
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(MINUTE);
  for (const [key, workload] of canary.workloads)
    canary.workloads.set(key, { ...workload, podAnnotations: {} });
  await fleet.settle(MINUTE);
  canary.setPodsStart(true);
  await fleet.settle(5 * MINUTE);
  expect([...canary.workloads.values()].map(({ restarts }) => restarts.length)).toEqual(
    Array(2 * MAX_ROLLING).fill(1),
  );
});
