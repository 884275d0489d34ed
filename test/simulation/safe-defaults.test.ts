// What the defaults do about careless people and lasting faults, where the time or the count matters.
import { describe, expect, test } from 'vitest';
import { readHolds, refresh } from '../../shared/commands/requests.js';
import { syncOnce } from '../../shared/commands/sync/run.js';
import type { Config, Replication } from '../../shared/config/schema.js';
import { Fleet } from './fleet.js';

const MINUTE = 60_000;
const GOOD = '{"user":"app","password":"one"}';

const copyOf = (name: string, more: Partial<Replication> = {}): Replication => ({
  name,
  from: { secretsManager: { name } },
  to: [{ clusters: ['*'], namespaces: ['app-*'], name }],
  ...more,
});

async function deployed(replications: Replication[], { clusters = 2, namespaces = 2, ...fields } = {}) {
  const fleet = new Fleet();
  const names = Array.from({ length: clusters }, (_, index) => `c${index}`);
  for (const name of names)
    for (let index = 0; index < namespaces; index += 1) fleet.cluster(name).putNamespace(`app-${index}`);
  for (const { name } of replications) fleet.secretsManager.put(name, GOOD);
  const config: Config = {
    name: 'test',
    clusters: names.map((name) => ({ name, eks: { name } })),
    replications,
    ...fields,
  };
  const failing: number[] = [];
  fleet.watchers.push({
    wrote: (channel, json) => channel === 'log' && failing.push(JSON.parse(json).values?.Failing ?? 0),
  });
  await fleet.deploy(config);
  return {
    fleet,
    config,
    first: fleet.cluster('c0'),
    copies: () => names.reduce((total, name) => total + fleet.cluster(name).secrets.size, 0),
    codes: async () => (await fleet.status()).problems.map(({ code }) => code),
    approve: async (name?: string, cluster?: string) => {
      await fleet.run(async ({ table, queue }) =>
        queue.send((await readHolds(table, name, cluster)).map(({ job }) => job)),
      );
      await fleet.settle();
    },
    isAlarming: async () => {
      failing.length = 0;
      await fleet.sweep();
      return failing.includes(1);
    },
  };
}

describe('a held change', () => {
  test.each(['{}', '{"user":"","password":""}', '"{\\"user\\":\\"app\\"}"', 'user=app', '{"USER":"app"}'])(
    '%s changes no copy, and raises the alarm',
    async (value) => {
      const { fleet, first, codes, isAlarming } = await deployed([copyOf('db')]);
      fleet.secretsManager.put('db', value);
      await fleet.settle();
      expect([first.read('app-0/db'), await codes(), await isAlarming()]).toEqual([
        JSON.parse(GOOD),
        ['ChangeHeld'],
        true,
      ]);
    },
  );

  test('stays held when the table is lost', async () => {
    const { fleet, config, first, codes } = await deployed([copyOf('db')]);
    fleet.secretsManager.put('db', '{}');
    await fleet.settle();
    fleet.table.items.clear();
    await fleet.deploy(config);
    expect([first.read('app-0/db'), await codes()]).toEqual([JSON.parse(GOOD), ['ChangeHeld']]);
  });

  test('stays held when the replication is renamed', async () => {
    const { fleet, config, first, codes } = await deployed([copyOf('db')]);
    fleet.secretsManager.put('db', '{}');
    await fleet.deploy({ ...config, replications: [{ ...copyOf('db'), name: 'renamed' }] });
    await fleet.settle(MINUTE);
    expect([first.read('app-0/db'), await codes()]).toEqual([JSON.parse(GOOD), ['ChangeHeld']]);
  });

  test('keeps a renamed copy until its new name can be filled', async () => {
    const { fleet, config, first } = await deployed([copyOf('db')]);
    fleet.secretsManager.put('db', '{}');
    await fleet.settle();
    fleet.inject(
      ({ method, by }) => method === 'getValue' && by.job?.kind === 'deliver',
      { kind: 'fail' },
      20,
    );
    await fleet.deploy({
      ...config,
      replications: [copyOf('db', { to: [{ clusters: ['*'], namespaces: ['app-*'], name: 'new' }] })],
    });
    expect([...first.secrets.keys()]).toEqual(['app-0/db', 'app-1/db']);
    fleet.secretsManager.put('db', GOOD);
    await fleet.settle(30 * MINUTE);
    expect([...first.secrets.keys()]).toEqual(['app-0/new', 'app-1/new']);
  });

  test('is released by name only, and for the version that was shown', async () => {
    const { fleet, first, approve } = await deployed([copyOf('db')]);
    fleet.secretsManager.put('db', '{"token":"a"}');
    await fleet.settle();
    await approve();
    const [shown] = await fleet.run(({ table }) => readHolds(table, 'db'));
    fleet.secretsManager.put('db', '{}');
    fleet.queue.send(shown!.job);
    await fleet.settle();
    expect(first.read('app-0/db')).toEqual(JSON.parse(GOOD));
    await approve('db');
    expect(first.read('app-0/db')).toEqual({});
  });

  test('gives sync nothing to put in a new cluster, whichever cluster it reads first', async () => {
    const { fleet, config, copies } = await deployed([]);
    const sync = () =>
      fleet.run((ports) =>
        syncOnce({ ...config, replications: [copyOf('db')] }, ports, { dryRun: false, prune: false }),
      );
    fleet.secretsManager.put('db', GOOD);
    await sync();
    fleet.cluster('c0').secrets.clear();
    fleet.inject({ cluster: 'c1', method: 'listSecrets' }, { kind: 'stall', ms: 3000 });
    fleet.secretsManager.put('db', '{}');
    expect(await sync()).toMatchObject({ changes: [], problems: [{ code: 'ChangeHeld' }] });
    expect(copies()).toBe(2);
  });
});

describe('the budget of deletes', () => {
  const names = Array.from({ length: 10 }, (_, index) => `r${index}`);

  test('holds for 20 clusters that are pruned at once, and approve --cluster releases one', async () => {
    const { fleet, config, copies, approve, isAlarming } = await deployed(
      names.map((name) => copyOf(name)),
      { clusters: 20 },
    );
    await fleet.deploy({ ...config, replications: [] });
    await fleet.settle(3 * 60 * MINUTE);
    expect([copies(), await isAlarming()]).toEqual([400 - 20, true]);
    await approve(undefined, [...fleet.clusters.values()].find(({ secrets }) => secrets.size > 0)!.name);
    expect(copies()).toBe(400 - 40);
  });

  test.each(['db', 'renamed'])(
    'holds a typo in the selector of %s, and one approval releases all of it',
    async (name) => {
      const { fleet, config, copies, approve } = await deployed([copyOf('db')], { clusters: 1 });
      await fleet.deploy({
        ...config,
        replications: [
          { ...copyOf('db', { to: [{ clusters: ['*'], namespaces: ['ap-*'], name: 'db' }] }), name },
        ],
      });
      expect(copies()).toBe(2);
      await approve('db');
      expect(copies()).toBe(0);
    },
  );

  test('a selector that never matched is no typo when another is narrowed, for a plan as for the deploy', async () => {
    const narrowedTo = (namespace: string) => [
      copyOf('db', {
        to: [namespace, 'preview-*'].map((glob) => ({ clusters: ['*'], namespaces: [glob], name: 'db' })),
      }),
    ];
    const { fleet, config, copies } = await deployed(narrowedTo('app-*'), { clusters: 1 });
    const narrowed = { ...config, replications: narrowedTo('app-0') };
    const plan = await fleet.run((ports) =>
      syncOnce(narrowed, ports, { dryRun: true, prune: false, deployed: ports.table }),
    );
    await fleet.deploy(narrowed);
    expect([plan.changes.map(({ action, held }) => [action, held]), plan.problems, copies()]).toEqual([
      [['delete', undefined]],
      [],
      1,
    ]);
  });

  test('sync holds a typo until it is told to approve the deletes', async () => {
    const { fleet, config, copies } = await deployed([]);
    fleet.secretsManager.put('db', GOOD);
    const sync = (glob: string, approvesDeletes = false) => {
      const replications = [copyOf('db', { to: [{ clusters: ['*'], namespaces: [glob], name: 'db' }] })];
      return fleet.run((ports) =>
        syncOnce({ ...config, replications }, ports, { dryRun: false, prune: true, approvesDeletes }),
      );
    };
    await sync('app-*');
    expect([(await sync('ap-*')).problems.map(({ code }) => code), copies()]).toEqual([
      ['DeletesHeld', 'DeletesHeld'],
      4,
    ]);
    expect([(await sync('ap-*', true)).problems, copies()]).toEqual([[], 0]);
  });

  test('a plan shows the deletes of a grant whose labels no longer match', async () => {
    const grantTo = (team: string) => [
      { name: 'teams', clusters: ['*'], namespaces: { matchLabels: { team } }, secretsManager: ['db'] },
    ];
    const { fleet, config, first } = await deployed([], { clusters: 1, tenants: grantTo('a') });
    fleet.secretsManager.put('db', GOOD);
    first.putNamespace('app-0', { team: 'a' });
    first.resources.install();
    first.resources.put('app-0/db', { from: [{ secretsManager: { name: 'db' } }] });
    await fleet.settle();
    const plan = (team: string) =>
      fleet.run((ports) =>
        syncOnce({ ...config, tenants: grantTo(team) }, ports, {
          dryRun: true,
          prune: false,
          deployed: ports.table,
        }),
      );
    expect([(await plan('a')).changes, (await plan('b')).changes]).toMatchObject([
      [],
      [{ action: 'delete', namespace: 'app-0' }],
    ]);
  });

  test('counts labels that are removed one by one, and is free again after an hour', async () => {
    const to = [
      {
        clusters: ['*'],
        namespaces: { matchExpressions: [{ key: 'off', operator: 'DoesNotExist' as const }] },
        name: 'db',
      },
    ];
    const { fleet, first, copies } = await deployed([copyOf('db', { to })], { clusters: 1, namespaces: 40 });
    async function deselect(from: number, until: number) {
      for (let index = from; index < until; index += 1) {
        first.putNamespace(`app-${index}`, { off: 'yes' });
        await fleet.settle();
      }
    }
    await deselect(0, 20);
    await fleet.settle(70 * MINUTE);
    await deselect(20, 40);
    expect(copies()).toBe(0);
    for (let index = 0; index < 40; index += 1) first.putNamespace(`app-${index}`);
    await fleet.settle();
    await deselect(0, 40);
    expect(copies()).toBe(35);
  });

  test("a plan shows a removed replication's deletes, and counts what the deployment has spent", async () => {
    const { fleet, config } = await deployed([copyOf('a'), copyOf('b')], { clusters: 1, namespaces: 20 });
    await fleet.deploy({ ...config, replications: [copyOf('a')] });
    const plan = (isDeployed: boolean) =>
      fleet.run((ports) =>
        syncOnce({ ...config, replications: [] }, ports, {
          dryRun: true,
          prune: false,
          deployed: isDeployed ? ports.table : undefined,
        }),
      );
    expect((await plan(false)).changes.map(({ action, held }) => [action, held])).toEqual(
      Array(20).fill(['delete', undefined]),
    );
    expect((await plan(true)).changes.map(({ action, held }) => [action, held])).toEqual(
      Array(20).fill(['delete', true]),
    );
  });

  test('a tenant that has spent its own cannot outlast a withdrawn grant', async () => {
    const tenants = [
      {
        name: 'all',
        clusters: ['c0'],
        namespaces: ['app-0'],
        secretsManager: ['db'],
        to: [{ clusters: ['*'], namespaces: ['*'] }],
      },
    ];
    const { fleet, config, first, copies } = await deployed([], { clusters: 1, namespaces: 20, tenants });
    fleet.secretsManager.put('db', GOOD);
    first.resources.install();
    for (const name of ['one', 'two', 'three']) {
      first.resources.put('app-0/db', {
        from: [{ secretsManager: { name: 'db' } }],
        to: [{ name, namespaces: { names: name === 'three' ? ['app-0'] : ['*'] } }],
      });
      await fleet.settle();
    }
    expect(copies()).toBe(21);
    await fleet.deploy({ ...config, tenants: [] });
    expect(copies()).toBe(0);
  });
});

test('a fight raises the alarm, restarts a workload three times an hour, and refresh ends its wait', async () => {
  const { fleet, first, codes, isAlarming } = await deployed([copyOf('db', { restart: true })]);
  first.addWorkload('app-0/web', ['db']);
  const fight = { isOn: true, edits: 0 };
  const edit = () =>
    fight.isOn && first.putSecret('app-0/db', { data: { password: `theirs-${(fight.edits += 1)}` } });
  fleet.watchers.push({
    secretChanged: (_cluster, { after }, call) => call && after && fleet.later(50, edit),
  });
  edit();
  await fleet.advance(59 * MINUTE);
  expect([await codes(), await isAlarming(), first.workloads.get('app-0/web')?.restarts.length]).toEqual([
    ['Contended', 'Contended'],
    true,
    3,
  ]);
  expect(fight.edits).toBeLessThan(20);
  fight.isOn = false;
  await fleet.run((ports) => refresh(ports, 'db'));
  await fleet.settle();
  expect(first.read('app-0/db')).toEqual(JSON.parse(GOOD));
  await fleet.settle(10 * MINUTE);
  expect([await codes(), first.workloads.get('app-0/web')?.restarts.length]).toEqual([[], 4]);
});

test('a fault that lasts costs each unit one job every five minutes, whatever the sweep does', async () => {
  const { fleet, isAlarming } = await deployed(Array.from({ length: 10 }, (_, index) => copyOf(`r${index}`)));
  fleet.inject({ cluster: 'c0' });
  await fleet.run((ports) => refresh(ports, undefined));
  await fleet.settle(60 * MINUTE);
  const jobs: string[] = [];
  fleet.watchers.push({ invoked: ({ job }) => job && 'unit' in job && jobs.push(job.kind) });
  for (let minutes = 0; minutes < 60; minutes += 5) {
    expect(await isAlarming()).toBe(true);
    await fleet.advance(5 * MINUTE - 15_000);
  }
  expect([new Set(jobs), jobs.length <= 10 * 13]).toEqual([new Set(['deliver']), true]);
});

test('a source that changes within each soak skips none, and the rollout raises the alarm', async () => {
  const rollout = { waves: [{ clusters: ['c0'], soak: '10m' }], timeout: '5m' };
  const { fleet, codes, isAlarming } = await deployed([copyOf('db', { rollout })]);
  await fleet.settle(15 * MINUTE);
  for (let index = 0; index < 5; index += 1) {
    fleet.secretsManager.put('db', `{"password":"${index}"}`);
    await fleet.settle(8 * MINUTE);
  }
  expect([fleet.cluster('c1').read('app-0/db'), await codes(), await isAlarming()]).toEqual([
    JSON.parse(GOOD),
    ['RolloutStalled'],
    true,
  ]);
  await fleet.settle(5 * MINUTE);
  expect([fleet.cluster('c1').read('app-0/db'), await codes()]).toEqual([{ password: '4' }, []]);
});

test.each(['as a target', 'as a source'])(
  'a cluster that hangs %s holds one worker at a time, and is served again once it answers',
  async (role) => {
    const replications = Array.from({ length: 40 }, (_, index) => copyOf(`r${index}`));
    const { fleet, config, first, codes } = await deployed(replications);
    if (role === 'as a source') {
      first.putNamespace('src');
      for (const { name } of replications) first.putSecret(`src/${name}`, { data: JSON.parse(GOOD) });
      const to = [{ clusters: ['c1'], namespaces: ['app-*'] }];
      await fleet.deploy({
        ...config,
        maxDeletes: 100,
        replications: replications.map(({ name }) => ({
          name,
          to,
          from: { kubernetes: { cluster: 'c0', namespace: 'src', name } },
        })),
      });
    }
    const mend = fleet.inject({ cluster: 'c0' }, { kind: 'fail', code: 'Timeout', afterMs: 30_000 });
    await fleet.run((ports) => refresh(ports, undefined));
    await fleet.advance(2 * MINUTE);
    const waiting = new Set<number>();
    fleet.watchers.push({ faulted: ({ by }) => waiting.add(by.id) });
    await fleet.advance(10 * MINUTE);
    expect([waiting.size <= 10, new Set(await codes())]).toEqual([true, new Set(['Timeout'])]);
    mend();
    await fleet.settle(6 * MINUTE);
    expect(await codes()).toEqual([]);
  },
);

test('clusters that hang hold one worker between them, and each is served within two minutes of answering', async () => {
  const replications = Array.from({ length: 5 }, (_, index) => copyOf(`r${index}`));
  const { fleet } = await deployed(replications, { clusters: 6 });
  const [back, ...mends] = ['c1', 'c2', 'c3', 'c4', 'c5'].map((cluster) =>
    fleet.inject({ cluster }, { kind: 'fail', code: 'Timeout', afterMs: 30_000 }),
  );
  const rotateAll = (password: string) =>
    replications.forEach(({ name }) => fleet.secretsManager.put(name, { password }));
  rotateAll('two');
  await fleet.advance(30 * MINUTE);
  const waiting = new Set<string | undefined>();
  fleet.watchers.push({ faulted: ({ by }) => waiting.add(by.job?.kind) });
  rotateAll('three');
  await fleet.advance(30 * MINUTE);
  expect([...waiting]).toEqual(['reconnect']);

  back!();
  await fleet.advance(2 * MINUTE);
  expect(replications.map(({ name }) => fleet.cluster('c1').read(`app-0/${name}`))).toEqual(
    replications.map(() => ({ password: 'three' })),
  );
  for (const mend of mends) mend();
  await fleet.advance(4 * MINUTE);
  const jobs: unknown[] = [];
  fleet.watchers.push({ invoked: ({ job }) => jobs.push(job) });
  await fleet.advance(30 * MINUTE);
  expect(jobs).toEqual([]);
});
