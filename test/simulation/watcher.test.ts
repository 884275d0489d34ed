// The watcher on the modelled fleet. No sweep runs, so only watches explain a result.
import { expect, test } from 'vitest';
import { explain } from '../../shared/commands/explain/run.js';
import { requireDeployment } from '../../shared/commands/facts.js';
import type { Config, Replication } from '../../shared/config/schema.js';
import type { Job } from '../../shared/model/job.js';
import type { WatcherRecord } from '../../shared/model/watch.js';
import { Fleet } from './fleet.js';

const MINUTE_MS = 60_000;
const CA: Replication = {
  name: 'ca',
  from: { kubernetes: { cluster: 'hub', namespace: 'src', name: 'ca' } },
  to: [{ clusters: ['*'], namespaces: ['app-*'] }],
};

async function deployed({ names = ['hub', 'edge'], namespaces = 1, audit = false } = {}) {
  const fleet = new Fleet();
  const clusters = names.map((name) => ({ name, eks: { name }, watch: true, audit }));
  const config: Config = { name: 'test', sweep: 'off', clusters, replications: [CA] };
  for (const name of names)
    for (let index = 0; index < namespaces; index++) fleet.cluster(name).putNamespace(`app-${index}`);
  const hub = fleet.cluster('hub');
  hub.putNamespace('src');
  const rotate = (value: string) => hub.putSecret('src/ca', { data: { crt: value, chain: 'root' } });
  rotate('one');
  await fleet.deploy(config);
  // Until the first bookmarks are stored.
  await fleet.advance(10_000);
  const jobs: Job[] = [];
  const silences: number[] = [];
  fleet.watchers.push({
    invoked: ({ job }) => job && jobs.push(job),
    wrote: (channel, json) =>
      channel === 'log' && silences.push(...[JSON.parse(json).values?.WatchSilenceSeconds ?? []].flat()),
  });
  return {
    fleet,
    config,
    hub,
    rotate,
    jobs,
    silences,
    watcher: fleet.watcherFunction(),
    copy: (cluster = 'edge') => fleet.cluster(cluster).read('app-0/ca'),
    notices: async () => (await fleet.status()).notices,
    repairs: () => fleet.events.filter(({ type }) => type === 'Copy Repaired').map(({ detail }) => detail),
  };
}

test('the writes of a fan-out come back as one look at each cluster', async () => {
  const { fleet, rotate, jobs } = await deployed({ namespaces: 200 });
  rotate('two');
  await fleet.settle();
  const looks = jobs.flatMap((job) => (job.kind === 'deliver' && job.cause === 'event' ? job.cluster : []));
  expect(looks.toSorted()).toEqual(['edge', 'hub']);
});

test('an edit that only removes a key seems our own, and is repaired all the same', async () => {
  const { fleet, copy } = await deployed();
  fleet.cluster('edge').putSecret('app-0/ca', { data: { crt: 'one' } });
  await fleet.advance(2000);
  expect(copy()).toEqual({ crt: 'one', chain: 'root' });
});

test('writes that concern nobody cause no job, and a read of the table every few seconds at most', async () => {
  const { fleet, hub, jobs } = await deployed();
  const calls = fleet.recordCalls();
  for (let index = 0; index < 300; index++) {
    hub.putSecret('src/other', { data: { index: String(index) } });
    await fleet.advance(100);
  }
  expect(jobs).toEqual([]);
  expect(calls.filter(({ method, by }) => by.isWatcher && method === 'table.get').length).toBeLessThan(20);
});

test('no change waits for a hand-over, and none lists again', async () => {
  const { fleet, rotate, copy, jobs, watcher } = await deployed();
  const before = watcher.billedMs;
  // The fourteenth minute has the hand-over.
  await fleet.advance(13.5 * MINUTE_MS);
  const holder = () => (fleet.table.items.get('watcher/0')!.body as WatcherRecord).holder;
  const first = holder();
  for (let index = 0; index < 200; index++) {
    rotate(`v${index}`);
    await fleet.advance(400);
    expect(copy()?.['crt']).toBe(`v${index}`);
  }
  expect(holder()).not.toBe(first);
  await fleet.advance(45 * MINUTE_MS);
  expect(jobs.filter(({ kind }) => kind === 'sweep')).toEqual([]);
  expect((watcher.billedMs - before) / (58.5 * MINUTE_MS + 80_000)).toBeCloseTo(1, 1);
});

test.each([
  ['from its bookmarks', undefined, 0],
  ['by a list, if the server was restarted', false, 1],
  ['by a list, if the server was restored to lower versions', true, 1],
])("a killed watcher's successor catches up %s", async (_how, isRestored, sweeps) => {
  const { fleet, rotate, copy, jobs, watcher } = await deployed();
  watcher.kill();
  rotate('two');
  if (isRestored !== undefined) watcher.history('hub').restart(isRestored);
  await fleet.advance(105_000);
  expect(copy()?.['crt']).toBe('two');
  expect(jobs.filter(({ kind }) => kind === 'sweep')).toHaveLength(sweeps);
});

test('a hung cluster affects no other, and is reported until it answers', async () => {
  const { fleet, rotate, copy, notices, silences, watcher } = await deployed();
  const heal = fleet.inject({ cluster: 'edge' }, { kind: 'fail', code: 'Timeout', afterMs: 30_000 });
  watcher.history('edge').restart();
  await fleet.advance(20 * MINUTE_MS);
  expect(new Set((await notices()).map(({ code, subject }) => `${code} ${subject}`))).toEqual(
    new Set(['WatchSilent edge']),
  );
  rotate('two');
  await fleet.advance(200);
  expect(copy('hub')?.['crt']).toBe('two');
  expect(silences.at(-1)).toBeGreaterThan(18 * 60);
  heal();
  await fleet.advance(6 * MINUTE_MS);
  expect(await notices()).toEqual([]);
  expect(silences.at(-1)).toBeLessThan(30);
});

test('a watch that is denied stops no other of its cluster, and explain says so', async () => {
  const { fleet, rotate, copy, watcher } = await deployed();
  fleet.inject(
    { cluster: 'hub', method: 'follow', subject: 'namespaces' },
    { kind: 'fail', code: 'Forbidden' },
  );
  watcher.history('hub').restart();
  await fleet.settle();
  rotate('two');
  await fleet.advance(200);
  expect(copy()?.['crt']).toBe('two');
  const noticesOf = (cluster: string) =>
    fleet.run(async (ports) => {
      const context = { ports, table: ports.table, deployment: await requireDeployment(ports.table) };
      return (await explain(context, cluster, { namespace: 'app-0', name: 'ca' })).notices;
    });
  expect(await noticesOf('hub')).toMatchObject([{ code: 'WatchSilent' }]);
  expect(await noticesOf('edge')).toEqual([]);
});

test('watchers that die as they start do not pass for alive', async () => {
  const { fleet, notices, silences, watcher } = await deployed();
  fleet.inject({ method: 'currentVersion' }, { kind: 'crash' });
  watcher.kill();
  await fleet.advance(10 * MINUTE_MS);
  expect(silences.at(-1)).toBeGreaterThan(9 * 60);
  expect((await notices()).map(({ cause }) => cause)).toEqual(
    Array(2).fill(expect.stringContaining('No watcher has had its watches open')),
  );
});

test('a deploy opens the watches of a new cluster at once, and closes those of a paused one', async () => {
  const { fleet, config, watcher } = await deployed();
  fleet.cluster('west').putNamespace('app-0');
  const [hub, edge] = config.clusters;
  await fleet.deploy({
    ...config,
    clusters: [hub!, { ...edge!, paused: true }, { name: 'west', eks: { name: 'west' }, watch: true }],
  });
  const calls = fleet.recordCalls();
  for (const name of ['edge', 'west']) fleet.cluster(name).deleteSecret('app-0/ca');
  await fleet.advance(200);
  expect(fleet.cluster('west').read('app-0/ca')).toBeDefined();
  await fleet.advance(10 * MINUTE_MS);
  expect(calls.filter(({ cluster }) => cluster === 'edge')).toEqual([]);
  expect(watcher.running).toBe(1);

  await fleet.deploy({ ...config, clusters: config.clusters.map((it) => ({ ...it, watch: false })) });
  expect(watcher.running).toBe(0);
  expect(fleet.table.items.has('watcher/0')).toBe(false);
});

test('a deploy starts as many watchers as the fleet needs', async () => {
  const names = ['hub', ...Array.from({ length: 130 }, (_, index) => `c${index}`)];
  const { fleet, copy, watcher } = await deployed({ names });
  expect(watcher.running).toBe(3);
  fleet.cluster('c129').deleteSecret('app-0/ca');
  await fleet.advance(200);
  expect(copy('c129')).toBeDefined();
});

test('a deleted copy has its event, even if its repair must wait, and a new namespace has none', async () => {
  const { fleet, repairs, copy } = await deployed();
  const edge = fleet.cluster('edge');
  for (const waitMs of [200, 5000]) {
    edge.deleteSecret('app-0/ca', 'mallory');
    await fleet.advance(waitMs);
  }
  edge.deleteNamespace('app-0');
  await fleet.settle();
  edge.putNamespace('app-0');
  await fleet.settle();
  expect(copy()).toBeDefined();
  expect(repairs()).toMatchObject(Array(2).fill({ cluster: 'edge', name: 'ca', changedBy: undefined }));
});

test('with audit events too, the repair does not wait for them, and its event is sent again with the name', async () => {
  const { fleet, copy, repairs } = await deployed({ audit: true });
  fleet.weather = { ...fleet.weather, eventDelaysMs: () => [3 * MINUTE_MS] };
  for (const user of ['mallory', 'trent']) {
    fleet.cluster('edge').putSecret('app-0/ca', { data: { crt: user } }, user);
    await fleet.advance(10_000);
    expect(copy()?.['crt']).toBe('one');
  }
  await fleet.settle(4 * MINUTE_MS);
  const [first, second] = repairs().map(({ id }) => id);
  expect(repairs()).toMatchObject([
    { id: first, changedBy: undefined },
    { id: second, changedBy: undefined },
    { id: first, changedBy: 'mallory' },
    { id: second, changedBy: 'trent' },
  ]);
  expect(first).not.toBe(second);
});
