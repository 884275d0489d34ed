// One replication that means something else in each cluster or namespace.
import { expect, onTestFinished, test, vi } from 'vitest';
import { refresh } from '../../shared/commands/requests.js';
import { liquidEngine } from '../../shared/content/liquid.js';
import { DB, dbFleet } from './db-fleet.js';
import { Fleet } from './fleet.js';

const MINUTE_MS = 60_000;
const BY_ENV = { secretsManager: { name: '{cluster.labels.env}/db' } };

async function deployed(fields: object, prepare = (_fleet: Fleet) => undefined) {
  const fleet = new Fleet();
  const envs = { hub: 'prod', shop: 'prod', lab: 'staging' };
  for (const name of Object.keys(envs))
    for (const it of ['app', 'app-2', 'certs']) fleet.cluster(name).putNamespace(it);
  for (const env of ['prod', 'staging']) fleet.secretsManager.put(`${env}/db`, { pass: `${env}-1` });
  prepare(fleet);
  async function deploy(labels = {}, changed = {}) {
    await fleet.deploy({
      name: 'test',
      clusters: Object.entries({ ...envs, ...labels }).map(([name, env]) => ({
        name,
        labels: { env },
        eks: { name },
      })),
      replications: [
        {
          name: 'db',
          from: BY_ENV,
          to: [{ clusters: ['*'], namespaces: ['app*'], name: 'db' }],
          ...fields,
          ...changed,
        },
      ],
    });
    await fleet.settle(MINUTE_MS);
  }
  await deploy();
  const status = () => fleet.status();
  return {
    fleet,
    deploy,
    status,
    codes: async () => (await status()).problems.map(({ code }) => code),
    held: (key = 'pass', namespace = 'app') =>
      Object.keys(envs).map((name) => fleet.cluster(name).read(`${namespace}/db`)?.[key]),
    put: async (name: string, value: object, options = {}) => {
      fleet.secretsManager.put(name, value, options);
      await fleet.settle(MINUTE_MS);
    },
  };
}

test('each environment gets its own value, and a rotation calls no other', async () => {
  const { fleet, held, put, status } = await deployed({});
  const calls = fleet.recordCalls();
  await put('staging/db', { pass: 'staging-2' });
  expect(held()).toEqual(['prod-1', 'prod-1', 'staging-2']);
  expect(new Set(calls.flatMap(({ cluster }) => cluster ?? []))).toEqual(new Set(['lab']));
  expect(fleet.events.at(-1).detail).toMatchObject({
    member: 'env=staging',
    counts: { clusters: 1, copies: 2 },
  });
  expect((await status()).replications).toMatchObject([
    { state: 'InSync', clusters: [{ current: 2 }, { current: 2 }, { current: 2 }] },
  ]);
});

test('a relabelled cluster converges in place, and its workloads restart once', async () => {
  const { fleet, held, deploy, codes } = await deployed({ restart: true });
  const shop = fleet.cluster('shop');
  shop.addWorkload('app/web', ['db']);
  const { uid } = shop.secrets.get('app/db');
  await deploy({ shop: 'staging' });
  expect([held(), await codes()]).toEqual([['prod-1', 'staging-1', 'staging-1'], []]);
  await deploy();
  expect([held()[1], shop.secrets.get('app/db').uid, shop.workloads.get('app/web').restarts.length]).toEqual([
    'prod-1',
    uid,
    2,
  ]);
});

test("a cluster whose new source is missing gets nothing more of its old environment's", async () => {
  const { fleet, held, deploy, put, codes } = await deployed({});
  await deploy({ shop: 'test' });
  fleet.cluster('shop').deleteSecret('app-2/db');
  await put('prod/db', { pass: 'prod-2' });
  expect([held(), held('pass', 'app-2')[1], await codes()]).toEqual([
    ['prod-2', 'prod-1', 'staging-1'],
    undefined,
    ['SourceMissing'],
  ]);
});

test("a wave of another environment's clusters holds nobody", async () => {
  const waves = [
    { clusters: ['lab'], soak: '1h' },
    { clusters: ['hub'], soak: '5m' },
  ];
  const { fleet, held, put } = await deployed({ rollout: { waves } });
  await fleet.settle(10 * MINUTE_MS);
  await put('prod/db', { pass: 'prod-2' });
  expect(held()).toEqual(['prod-2', 'prod-1', 'staging-1']);
});

test("each cluster's own Secret goes to its own namespaces", async () => {
  const from = { kubernetes: { cluster: '{cluster}', namespace: 'certs', name: 'db' } };
  const { fleet, held } = await deployed({ from }, (it) => {
    for (const [name, cluster] of it.clusters) cluster.putSecret('certs/db', { data: { pass: name } });
  });
  fleet.cluster('lab').putSecret('certs/db', { data: { pass: 'renewed' } });
  await fleet.settle();
  expect(held()).toEqual(['hub', 'shop', 'renewed']);
});

test('a template follows the labels of its cluster', async () => {
  const secret = { template: { url: '{{ target.cluster.labels.env }}/{{ target.namespace }}/{{ pass }}' } };
  const { held, deploy } = await deployed({ from: { secretsManager: { name: 'prod/db' } }, secret });
  await deploy({ shop: 'test' });
  expect(held('url', 'app-2')).toEqual(['prod/app-2/prod-1', 'test/app-2/prod-1', 'staging/app-2/prod-1']);
});

/** Each rendering seems to take `eachMs`. `jobsMs` is what each delivery spent on them. */
async function deployedSlowly(eachMs: number) {
  const { fleet, hub, deploy, codes } = dbFleet();
  const namespaces = Array.from({ length: 200 }, (_, index) => `app-${index}`);
  for (const name of namespaces) hub.putNamespace(name);
  const jobsMs: number[] = [];
  let nowMs = 0;
  const { renderer } = liquidEngine();
  const render = renderer.renderTemplates.bind(renderer);
  onTestFinished(() => void vi.restoreAllMocks());
  vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
  vi.spyOn(renderer, 'renderTemplates').mockImplementation((...args) => {
    nowMs += eachMs;
    jobsMs.push((jobsMs.pop() ?? 0) + eachMs);
    return render(...args);
  });
  fleet.watchers.push({ invoked: ({ job }) => job?.kind === 'deliver' && jobsMs.push(0) });
  await deploy({ ...DB, secret: { template: { out: '{{ target.namespace }}' } } });
  const copies = () => namespaces.filter((name) => hub.read(`${name}/db`)?.out === name).length;
  return { fleet, codes, jobsMs, copies };
}

test.each([
  ['passes its limit fails everywhere', 2100, 0, ['TemplateFailed']],
  ['stays just under its limit reaches every namespace by retries', 1900, 200, []],
])('a template that %s, in short jobs that come to an end', async (_name, eachMs, reached, lasting) => {
  const { fleet, codes, jobsMs, copies } = await deployedSlowly(eachMs);
  expect(await codes()).toEqual(['TemplateFailed']);
  await fleet.advance(30 * 60 * MINUTE_MS);
  const jobs = jobsMs.length;
  await fleet.advance(60 * MINUTE_MS);
  expect([copies(), await codes(), jobsMs.length]).toEqual([reached, lasting, jobs]);
  expect(Math.max(...jobsMs)).toBeLessThan(33_000);
});

test("a change to one namespace's key is no idle write, and emptying it is held", async () => {
  const from = { kubernetes: { cluster: 'hub', namespace: 'certs', name: 'all' } };
  const put = (it: Fleet, second: string) =>
    it.cluster('hub').putSecret('certs/all', { data: { app: 'one', 'app-2': second } });
  const { fleet, held, codes } = await deployed(
    { from, secret: { template: { pass: '{{ data[target.namespace] }}' } } },
    (it) => put(it, 'two'),
  );
  for (const value of ['three', '']) {
    put(fleet, value);
    await fleet.settle(MINUTE_MS);
  }
  expect([held()[0], held('pass', 'app-2'), await codes()]).toEqual([
    'one',
    ['three', 'three', 'three'],
    ['ChangeHeld'],
  ]);
});

test('one secret is found by its tags; with none or two, no copy changes', async () => {
  const tags = { app: 'orders' };
  const { fleet, held, put, codes } = await deployed({ from: { secretsManager: { tags } } });
  await fleet.settle(10 * MINUTE_MS);
  expect(await codes()).toEqual(['SourceMissing']);
  await put('rds!db-1', { pass: 'first' }, { tags });
  expect([held(), await codes()]).toEqual([['first', 'first', 'first'], []]);
  await put('rds!db-2', { pass: 'second' }, { tags });
  expect([held()[0], new Set(await codes())]).toEqual(['first', new Set(['Conflict'])]);
  fleet.secretsManager.scheduleDeletion('rds!db-1');
  await fleet.settle(20 * MINUTE_MS);
  await fleet.sweep();
  expect([held(), await codes()]).toEqual([['second', 'second', 'second'], []]);
});

test('a create that lands after its source was deleted is removed by the sweep', async () => {
  const { fleet, held } = await deployed({ onSourceDeleted: 'delete' });
  const lab = fleet.cluster('lab');
  fleet.inject(
    { method: 'createSecret' },
    { kind: 'fail', code: 'Timeout', afterMs: 30_000, effectAfterMs: 60_000 },
    1,
  );
  lab.putNamespace('app-3');
  await fleet.advance(5000);
  fleet.secretsManager.scheduleDeletion('staging/db');
  await fleet.settle(5 * MINUTE_MS);
  expect(held('pass', 'app-3')[2]).toBe('staging-1');
  await fleet.sweep();
  expect(held('pass', 'app-3')[2]).toBeUndefined();
});

test.each([
  [
    'a source that overrides',
    { from: [{ secretsManager: { name: 'prod/db' } }, { ...BY_ENV, override: true }] },
  ],
  [
    "a source that a template's default would cover for",
    { secret: { template: { pass: '{{ pass | default: "none" }}' } } },
  ],
])('emptying %s is held', async (_name, fields) => {
  const { held, put, codes } = await deployed(fields);
  await put('staging/db', {});
  expect([held()[2], await codes()]).toEqual(['staging-1', ['ChangeHeld']]);
});

test('a secret that loses its tags keeps its copies, and a blank successor is held', async () => {
  const tags = { app: 'orders' };
  const { fleet, held, put, codes } = await deployed({ from: { secretsManager: { tags } } });
  await put('rds!db-1', { pass: 'first' }, { tags });
  fleet.secretsManager.tag('rds!db-1', {});
  await fleet.settle(MINUTE_MS);
  expect([held()[0], await codes()]).toEqual(['first', ['SourceMissing']]);
  await put('rds!db-2', {}, { tags });
  expect([held()[0], await codes()]).toEqual(['first', expect.arrayContaining(['ChangeHeld'])]);
  await put('rds!db-2', { pass: 'second' });
  await fleet.settle(5 * MINUTE_MS);
  expect([held(), await codes()]).toEqual([['second', 'second', 'second'], []]);
});

test('refresh reaches every environment, and a wait for one cluster ignores the others', async () => {
  const { fleet, held, put } = await deployed({});
  fleet.dropEvents();
  await put('prod/db', { pass: 'prod-2' });
  await put('staging/db', {});
  await fleet.run((ports) => refresh(ports, 'db'));
  await fleet.settle();
  expect(held()).toEqual(['prod-2', 'prod-2', 'staging-1']);
  const ask = fleet.startWait({ cluster: 'hub' });
  await ask();
  await fleet.settle();
  expect(await ask()).toEqual({ copies: 2, current: 2, behind: [] });
});

test("behind a wave, a relabelled cluster gets no new copy of its former environment's key", async () => {
  const fields = {
    from: { secretsManager: { name: 'all' } },
    secret: { template: { pass: '{{ data[target.cluster.labels.env] }}' } },
    rollout: { waves: [{ clusters: ['hub'], soak: '1h' }] },
  };
  const { fleet, held, deploy } = await deployed(fields, (it) =>
    it.secretsManager.put('all', { prod: 'p', staging: 's' }),
  );
  await fleet.settle(70 * MINUTE_MS);
  await deploy({ shop: 'staging' });
  fleet.cluster('shop').putNamespace('app-3');
  await fleet.settle(MINUTE_MS);
  expect(held('pass', 'app-3')[1]).toBeUndefined();
  await fleet.settle(70 * MINUTE_MS);
  expect([held()[1], held('pass', 'app-3')[1]]).toEqual(['s', 's']);
});
