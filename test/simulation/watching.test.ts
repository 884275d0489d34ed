// What an operator sees: the ids in the logs, and the measurements that the alarms read.
import { expect, test } from 'vitest';
import type { Config, Replication } from '../../shared/config/schema.js';
import { runJob } from '../../shared/worker/run.js';
import { overdueSweeps, readStatus } from '../../shared/commands/status.js';
import { Fleet } from './fleet.js';

const MINUTE_MS = 60_000;
const DB: Replication = {
  name: 'db',
  from: { secretsManager: { name: 'db' } },
  to: [{ clusters: ['*'], namespaces: ['app'], name: 'db' }],
};
const CLUSTERS = ['hub', 'edge'].map((name) => ({ name, eks: { name } }));
const WAVES = { waves: [{ clusters: ['hub'], soak: '30m' }] };

async function deployed(fields: Partial<Config> = {}) {
  const fleet = new Fleet();
  for (const { name } of CLUSTERS) fleet.cluster(name).putNamespace('app');
  fleet.secretsManager.put('db', 'one');
  const log = [];
  fleet.watchers.push({ wrote: (channel, json) => channel === 'log' && log.push(JSON.parse(json)) });
  await fleet.deploy({ name: 'test', clusters: CLUSTERS, replications: [DB], ...fields });
  /** The highest value that one more sweep gives the metric. */
  async function sweepFor(metric: string) {
    log.length = 0;
    await fleet.sweep();
    return Math.max(...log.flatMap(({ values }) => values?.[metric] ?? []));
  }
  const notices = async () => (await fleet.status()).notices;
  return { fleet, log, sweepFor, notices };
}

test('a change keeps its id to the last wave and the receipt, though another job releases them', async () => {
  const { fleet, log } = await deployed({ replications: [{ ...DB, rollout: WAVES }] });
  await fleet.settle(31 * MINUTE_MS);
  fleet.dropEvents();
  fleet.secretsManager.put('db', 'two');
  await fleet.settle();
  const look = (changeId: string) =>
    fleet.run((ports) => runJob({ kind: 'coordinate', unit: 'db', cause: 'event', changeId }, ports));
  await look('the-change');
  await fleet.settle(20 * MINUTE_MS);
  await look('a-later-hint');
  await fleet.settle(20 * MINUTE_MS);
  const steps = log.filter(({ changeId, message }) => changeId === 'the-change' && message !== 'coordinated');
  expect([...new Set(steps.map(({ message, cluster, type }) => `${message} ${cluster ?? type}`))]).toEqual([
    'delivered hub',
    'delivered edge',
    'published Replication Completed',
  ]);
});

test('a cluster that waits for its wave lags, but is not stale', async () => {
  const { fleet, sweepFor } = await deployed({ replications: [{ ...DB, rollout: WAVES }] });
  await fleet.advance(20 * MINUTE_MS);
  expect(await sweepFor('LagSeconds')).toBeGreaterThan(1200);
  expect(await sweepFor('StaleSeconds')).toBe(0);
  expect(await sweepFor('Failing')).toBe(0);
});

test('a cluster that refuses a rotation is stale and failing until it takes it', async () => {
  const { fleet, sweepFor } = await deployed();
  const mend = fleet.inject({ method: 'updateSecret', cluster: 'edge' });
  fleet.secretsManager.put('db', 'two');
  await fleet.advance(20 * MINUTE_MS);
  expect(await sweepFor('StaleSeconds')).toBeGreaterThan(1100);
  expect(await sweepFor('Failing')).toBe(1);
  mend();
  await fleet.settle(6 * MINUTE_MS);
  expect([await sweepFor('StaleSeconds'), await sweepFor('Failing')]).toEqual([0, 0]);
});

test('a feed is silent from the first probe that it does not bring back, until it brings one', async () => {
  // The model logs no reads, so both feeds are silent unless the test speaks for them.
  const clusters = [CLUSTERS[0], { ...CLUSTERS[1], audit: false }];
  const { fleet, sweepFor, notices } = await deployed({ clusters });
  await fleet.advance(20 * MINUTE_MS);
  expect(await sweepFor('AuditSilenceSeconds')).toBeGreaterThan(1200);
  expect(await notices()).toMatchObject([{ code: 'AuditSilent', subject: 'hub' }]);

  await fleet.run((ports) => runJob({ kind: 'heartbeat', cluster: 'hub', at: ports.now() }, ports));
  await fleet.advance(60 * MINUTE_MS);
  expect(await sweepFor('AuditSilenceSeconds')).toBe(0);
  expect(await notices()).toEqual([]);
});

test('a cluster that cannot be reached is failing, and its feed is not blamed', async () => {
  const { fleet, sweepFor } = await deployed({ clusters: [CLUSTERS[0]] });
  await fleet.run((ports) => runJob({ kind: 'heartbeat', cluster: 'hub', at: ports.now() }, ports));
  fleet.inject({ cluster: 'hub' });
  expect(await sweepFor('Failing')).toBe(1);
  await fleet.advance(20 * MINUTE_MS);
  expect(await sweepFor('AuditSilenceSeconds')).toBe(0);
});

test('a sweep is overdue after three intervals, unless it is off or the cluster is paused', async () => {
  const config = {
    name: 'test',
    clusters: [CLUSTERS[0], { ...CLUSTERS[1], paused: true }],
    replications: [DB],
  };
  const { fleet } = await deployed(config);
  const overdue = (fields = {}) =>
    fleet.run(async ({ table, now }) =>
      overdueSweeps({ ...config, ...fields }, await readStatus(table, now()), now()),
    );
  await fleet.advance(14 * MINUTE_MS);
  expect(await overdue()).toEqual([]);
  await fleet.advance(2 * MINUTE_MS);
  expect(await overdue()).toMatchObject([{ code: 'SweepOverdue', subject: 'hub' }]);
  expect(await overdue({ sweep: 'off' })).toEqual([]);
  await fleet.sweep();
  expect(await overdue()).toEqual([]);
});

test.each([
  [50, undefined, 50],
  [51, undefined, 0],
  [51, true, 51],
  [1, false, 0],
])(
  'of %i replications with perReplication %s, %i have series of their own',
  async (count, perReplication, own) => {
    const replications = Array.from({ length: count }, (_, index) => ({
      ...DB,
      name: `db-${index}`,
      to: [{ clusters: ['hub'], namespaces: ['app'], name: `db-${index}` }],
    }));
    const { log } = await deployed({ replications, monitoring: { perReplication } });
    const named = log.filter(({ series }) => series === 'replication').map(({ of }) => of.replication);
    expect(new Set(named).size).toBe(own);
  },
);
