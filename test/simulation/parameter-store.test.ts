// Parameters and paths as sources, on the modelled fleet.
import { expect, test } from 'vitest';
import { configOf, Fleet } from './fleet.js';

const MINUTE_MS = 60_000;
const CLUSTERS = ['hub', 'shop'];
const PATH = { path: '/app' };

async function deployed(parameterStore: object, values: Record<string, string>, fields = {}, seed = 1) {
  const fleet = new Fleet(seed);
  const store = fleet.parameterStore;
  for (const name of CLUSTERS) fleet.cluster(name).putNamespace('app');
  for (const [name, value] of Object.entries(values)) store.put(name, value);
  await fleet.advance(MINUTE_MS);
  await fleet.deploy({
    name: 'test',
    clusters: CLUSTERS.map((name) => ({ name, eks: { name } })),
    replications: [
      {
        name: 'env',
        from: { parameterStore },
        to: [{ clusters: ['*'], namespaces: ['app*'], name: 'env' }],
        ...fields,
      },
    ],
  });
  await fleet.settle(MINUTE_MS);
  return {
    fleet,
    store,
    copy: (cluster = 'hub', namespace = 'app') => fleet.cluster(cluster).read(`${namespace}/env`),
    codes: async () => {
      await fleet.settle(MINUTE_MS);
      return (await fleet.status()).problems.map(({ code }) => code);
    },
  };
}

const many = (count: number, value: string) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`/app/p${index}`, value]));

test('a parameter that is made anew is followed, though its version is 1 again', async () => {
  const { store, copy, codes } = await deployed({ name: '/db' }, { '/db': '{"pass":"old"}' });
  store.delete('/db');
  store.put('/db', '{"pass":"new"}');
  expect([await codes(), copy()]).toEqual([[], { pass: 'new' }]);
});

test('a label is followed forward and back, and one that is missing deletes nothing', async () => {
  const source = { name: '/db', label: 'live' };
  const { store, copy, codes } = await deployed(source, { '/db': 'one' }, { onSourceDeleted: 'delete' });
  store.put('/db', 'two');
  for (const [version, value] of [
    [2, 'two'],
    [1, 'one'],
  ] as const) {
    store.label('/db', 'live', version);
    expect([await codes(), copy()]).toEqual([[], { value }]);
  }
  store.delete('/db');
  store.put('/db', 'unlabelled');
  expect(await codes()).toContain('VersionMissing');
  expect(copy()).toEqual({ value: 'one' });
});

test('a path is one copy, without its neighbours, and stays when the path is emptied', async () => {
  const values = { '/app/a': '1', '/app/db/b': '{"x":2}', '/app': 'no', '/apple/c': 'no' };
  const { store, copy, codes } = await deployed(PATH, values);
  expect(copy()).toEqual({ a: '1', db_b: '{"x":2}' });
  store.delete('/app/db/b');
  expect([await codes(), copy()]).toEqual([[], { a: '1' }]);
  store.delete('/app/a');
  expect([await codes(), copy()]).toEqual([['SourceMissing'], { a: '1' }]);
});

test('two names that give one key change no copy', async () => {
  const { store, copy, codes } = await deployed(PATH, { '/app/db/pass': '1' });
  store.put('/app/db_pass', '2');
  expect([await codes(), copy()]).toEqual([['SourceInvalid'], { db_pass: '1' }]);
});

test('a page that is refused takes no key away', async () => {
  const { fleet, store, copy, codes } = await deployed(PATH, many(25, 'old'));
  const end = fleet.inject({ subject: '/app 10' }, { kind: 'fail', code: 'SourceUnavailable' });
  store.put('/app/p0', 'new');
  expect(await codes()).toContain('SourceUnavailable');
  expect(Object.values(copy()!)).toEqual(Array(25).fill('old'));
  end();
  await fleet.settle(15 * MINUTE_MS);
  expect([await codes(), copy()!['p0']]).toEqual([[], 'new']);
});

test('a cluster in a later wave fills a new namespace with the earlier values', async () => {
  const rollout = { waves: [{ clusters: ['hub'], soak: '1h' }] };
  const { fleet, store, copy } = await deployed(PATH, { '/app/a': '1', '/app/b': '1' }, { rollout });
  await fleet.settle(61 * MINUTE_MS);
  for (const [name, value] of [
    ['a', '2'],
    ['a', '3'],
    ['c', '1'],
  ])
    store.put(`/app/${name}`, value!);
  await fleet.settle(MINUTE_MS);
  fleet.cluster('shop').putNamespace('app-2');
  await fleet.settle(MINUTE_MS);
  expect([copy(), copy('shop', 'app-2')]).toEqual([
    { a: '3', b: '1', c: '1' },
    { a: '1', b: '1' },
  ]);
});

test('a path of 1,000 is decrypted once to judge a change and once a cluster, and never by an idle sweep', async () => {
  const { fleet, store, copy, codes } = await deployed(PATH, many(1000, 'old'));
  const calls = fleet.recordCalls();
  function passes() {
    const made = calls.splice(0);
    return ['describePage', 'openPage'].map((it) => made.filter(({ method }) => method === it).length / 100);
  }
  await fleet.sweep();
  expect(passes()).toEqual([1, 0]);

  store.put('/app/p500', 'new');
  expect(await codes()).toEqual([]);
  expect(passes()).toEqual([2, 1 + CLUSTERS.length]);

  for (const name of Object.keys(many(1000, ''))) {
    store.put(name, 'burst');
    await fleet.advance(20);
  }
  expect(await codes()).toEqual([]);
  expect(Object.values(copy('shop')!)).toEqual(Array(1000).fill('burst'));
  const [observed, decrypted] = passes();
  expect(observed).toBeLessThanOrEqual(8);
  expect(decrypted).toBe(1 + CLUSTERS.length);
});

test('a path that never rests is still copied', async () => {
  const { fleet, store, copy } = await deployed(PATH, { '/app/pass': 'old', '/app/lease': '0' });
  store.put('/app/pass', 'new');
  for (let round = 1; round <= 25; round++) {
    store.put('/app/lease', String(round));
    await fleet.advance(3000);
  }
  expect(copy().pass).toBe('new');
});

test('a path that keeps losing parameters keeps its last copy and says so, until it rests', async () => {
  const { fleet, store, copy, codes } = await deployed(PATH, { '/app/pass': 'old', '/app/lease0': 'x' });
  store.put('/app/pass', 'new');
  for (let round = 1; round <= 40; round++) {
    store.put(`/app/lease${round}`, 'x');
    store.delete(`/app/lease${round - 1}`);
    await fleet.advance(3000);
  }
  expect(copy()).toEqual({ pass: 'old', lease0: 'x' });
  expect((await fleet.status()).problems.map(({ code }) => code)).toEqual(['VersionMissing']);
  expect([await codes(), copy()]).toEqual([[], { pass: 'new', lease40: 'x' }]);
});

test('a path that never rests gives no copy that it never was, though its later pages lag', async () => {
  const { fleet, store, copy } = await deployed(PATH, { '/app/pass': 'one', '/app/user': 'me' });
  store.pageSize = 2;
  const written: string[][] = [];
  fleet.watchers.push({ secretChanged: () => written.push(Object.keys(copy()).toSorted()) });
  // Each new key sorts first, so one of the others falls between the first page and the second.
  fleet.weather = { ...fleet.weather, lagMs: ({ subject }) => (subject === '/app 0' ? 0 : 4000) };
  const states = [['pass', 'user']];
  for (let key = 99; key > 60; key--) {
    store.put(`/app/${key}`, 'new');
    states.push([String(key), ...states.at(-1)!]);
    await fleet.advance(3000);
  }
  await fleet.settle();
  for (const keys of written) expect(states).toContainEqual(keys);
  expect(written.at(-1)).toEqual(states.at(-1));
});

test('the first copy of a path is whole, though its first reads took their pages from different times', async () => {
  const fleet = new Fleet();
  const { parameterStore: store, clock } = fleet;
  const hub = fleet.cluster('hub');
  hub.putNamespace('app');
  store.pageSize = 2;
  for (const key of ['pass', 'user']) store.put(`/app/${key}`, key);
  await fleet.advance(MINUTE_MS);
  const written: unknown[] = [];
  fleet.watchers.push({ secretChanged: () => written.push(hub.read('app/env')) });
  // The first page has the new parameter and the second does not, so `user` falls between them.
  fleet.weather = { ...fleet.weather, lagMs: ({ subject }) => (subject === '/app 2' ? 4000 : 0) };
  clock.after(4500, () => store.put('/app/host', 'host'));
  await fleet.deploy(
    configOf({
      name: 'env',
      from: { parameterStore: PATH },
      to: [{ clusters: ['*'], namespaces: ['app'], name: 'env' }],
    }),
  );
  await fleet.settle(MINUTE_MS);
  expect(written).toEqual([{ host: 'host', pass: 'pass', user: 'user' }]);
});
