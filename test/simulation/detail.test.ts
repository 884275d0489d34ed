// What `status REPLICATION` tells the person on call.
import { expect, test } from 'vitest';
import { detailLines } from '../../cli/views/detail.js';
import { readDetail } from '../../shared/commands/detail/read.js';
import { requireDeployment } from '../../shared/commands/facts.js';
import { startWait } from '../../shared/commands/wait.js';
import { printed } from '../unit/cli/support.js';
import { Fleet } from './fleet.js';

const MINUTE_MS = 60_000;
const user = (name: string) => `arn:aws:iam::123456789012:user/${name}`;
const FROM_CLUSTER = { kubernetes: { cluster: 'hub', namespace: 'vault', name: 'db' } };

async function deployed(fields = {}, { clusters = ['hub', 'prod'], top = {} } = {}) {
  const fleet = new Fleet();
  for (const name of clusters) {
    fleet.cluster(name).putNamespace('app');
    fleet.cluster(name).addWorkload('app/web', ['db']);
  }
  const hub = fleet.cluster('hub');
  hub.putNamespace('vault');
  hub.putSecret('vault/db', { data: { password: 'plum-1' } });
  const first = fleet.secretsManager.put('db', { password: 'plum-1' });
  const deploy = (changed = {}) =>
    fleet.deploy({
      name: 'test',
      sweep: 'off',
      clusters: clusters.map((name) => ({ name, eks: { name } })),
      replications: [
        {
          name: 'db',
          from: { secretsManager: { name: 'db' } },
          to: [{ clusters: ['*'], namespaces: ['app'] }],
          restart: true,
          ...fields,
          ...changed,
        },
      ],
      ...top,
    });
  await deploy();
  await fleet.settle(10 * MINUTE_MS);
  const detail = (name = 'db') =>
    fleet.run(async ({ table, now }) => readDetail(table, await requireDeployment(table), name, now()));
  return {
    fleet,
    hub,
    first,
    deploy,
    detail,
    text: async () => printed(detailLines(await detail(), fleet.clock.now, false)).join('\n'),
    rotate: async (by: string, value: object = { password: `plum-${fleet.clock.now}` }, name = 'db') => {
      fleet.secretsManager.caller = user(by);
      const version = fleet.secretsManager.put(name, value);
      await fleet.settle(2 * MINUTE_MS);
      return version;
    },
  };
}

test('it says who changed what, when it arrived, who uses it and how to go back', async () => {
  const { fleet, first, rotate, detail, text } = await deployed();
  const changedAt = fleet.clock.now;
  const second = await rotate('alice');
  const { history, consumers, mayRevoke, rollback } = await detail();
  expect(history).toMatchObject([
    {
      changedBy: user('alice'),
      deployed: false,
      sources: [{ source: 'secretsmanager:db', version: second }],
    },
    { deployed: true, sources: [{ version: first }] },
  ]);
  expect(history[0].reached.map(({ cluster }) => cluster).toSorted()).toEqual(['hub', 'prod']);
  for (const { at } of history[0].reached) expect(Date.parse(at) - changedAt).toBeLessThan(5000);
  expect(consumers).toEqual(
    ['hub', 'prod'].map((cluster) => ({
      cluster,
      namespace: 'app',
      kind: 'Deployment',
      name: 'web',
      state: 'fresh',
    })),
  );
  expect(mayRevoke.answer).toBe('yes');
  const { arn } = fleet.secretsManager.get('db').description;
  expect(rollback.map(({ command }) => command)).toEqual([
    `aws secretsmanager update-secret-version-stage --region eu-west-1 --secret-id ${arn} --version-stage AWSCURRENT --move-to-version-id ${first} --remove-from-version-id ${second}`,
  ]);
  expect(await text()).toMatch(/^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC \(2m ago\), by arn:.*alice$/m);
  expect(await text()).not.toMatch(/\d{13}|plum/);
});

test('an event that comes minutes late names the author of its own revision', async () => {
  const { fleet, rotate, detail, first } = await deployed();
  const calm = fleet.weather;
  fleet.weather = { ...calm, eventDelaysMs: () => [7 * MINUTE_MS] };
  await rotate('alice');
  await fleet.sweep();
  fleet.weather = calm;
  fleet.secretsManager.caller = user('bob');
  fleet.secretsManager.moveStage('db', 'AWSCURRENT', first);
  await fleet.settle(10 * MINUTE_MS);
  expect((await detail()).history.map(({ changedBy }) => changedBy)).toEqual([
    user('bob'),
    user('alice'),
    user('admin'),
  ]);
});

test('in a cluster, a write that changed nothing is not blamed for the next change', async () => {
  const { fleet, hub, detail } = await deployed({ from: FROM_CLUSTER });
  hub.putSecret('vault/db', { labels: { seen: 'yes' } }, 'labeller');
  await fleet.settle(MINUTE_MS);
  expect(await detail()).toMatchObject({ history: [{ changedBy: 'editor' }], rollback: [] });
  hub.putSecret('vault/db', { data: { password: 'plum-2' } }, 'alice');
  await fleet.settle(MINUTE_MS);
  hub.putSecret('vault/db', { labels: { seen: 'again' } }, 'labeller');
  await fleet.settle(MINUTE_MS);
  const { history, rollback } = await detail();
  expect(history.map(({ changedBy }) => changedBy)).toEqual(['alice', 'editor']);
  expect(rollback).toMatchObject([
    { command: undefined, advice: expect.stringContaining('vault/db in hub') },
  ]);
});

test('a later wave is reached later, and until then nothing may be revoked', async () => {
  const { fleet, rotate, detail } = await deployed({
    rollout: { waves: [{ clusters: ['hub'], soak: '5m' }] },
  });
  await rotate('alice');
  expect(await detail()).toMatchObject({
    mayRevoke: { answer: 'no' },
    history: [{ reached: [{ cluster: 'hub' }] }, {}],
  });
  await fleet.settle(10 * MINUTE_MS);
  const { history, mayRevoke } = await detail();
  const [hub, prod] = history[0].reached.map(({ at }) => Date.parse(at));
  expect([mayRevoke.answer, prod - hub > 5 * MINUTE_MS]).toEqual(['yes', true]);
});

test('a stale consumer comes first, and forbids revoking', async () => {
  const { fleet, rotate, detail } = await deployed();
  fleet.cluster('prod').apps.addPod('app/zed', 'Pod', ['db']);
  await rotate('alice');
  const { consumers, mayRevoke, problems } = await detail();
  expect(consumers.map(({ name, state }) => `${name} ${state}`)).toEqual([
    'zed stale',
    'web fresh',
    'web fresh',
  ]);
  expect([mayRevoke.answer, problems[0].code]).toEqual(['no', 'ConsumersStale']);
});

test('without restart nothing is known of pods, and `wait --restarts` says so', async () => {
  const { fleet, rotate, detail } = await deployed({ restart: false });
  await rotate('alice');
  expect(await detail()).toMatchObject({ state: 'InSync', consumers: [], mayRevoke: { answer: 'unknown' } });
  const wait = (scope) => fleet.run((ports) => startWait(ports, { restarts: true, ...scope })());
  await expect(wait({ replication: 'db' })).rejects.toThrow('no `restart`');
  expect((await wait({})).unchecked).toEqual(['db']);
});

test('once sweeps have stopped, a change may have been missed', async () => {
  const { fleet, rotate, detail } = await deployed({}, { top: { sweep: '15m' } });
  await rotate('alice');
  await fleet.advance(60 * MINUTE_MS);
  expect((await detail()).mayRevoke.answer).toBe('unknown');
  await fleet.sweep();
  expect((await detail()).mayRevoke.answer).toBe('yes');
});

test('a held change is rolled back to the value that the copies still hold', async () => {
  const { rotate, detail } = await deployed();
  const good = await rotate('alice');
  const emptied = await rotate('bob', {});
  const { mayRevoke, rollback, history, refused } = await detail();
  expect(refused).toMatchObject([{ changedBy: user('bob'), sources: [{ version: emptied }] }]);
  expect([mayRevoke.answer, history.length]).toEqual(['no', 2]);
  expect(rollback[0].command).toContain(`--move-to-version-id ${good} --remove-from-version-id ${emptied}`);
});

test('a deleted secret is restored', async () => {
  const { fleet, detail } = await deployed();
  fleet.secretsManager.scheduleDeletion('db');
  await fleet.settle(2 * MINUTE_MS);
  expect((await detail()).rollback[0].command).toMatch(/^aws secretsmanager restore-secret /);
});

test("a label's text stays one word of the command", async () => {
  const stage = "it's $(stable)";
  const { fleet, deploy, detail } = await deployed();
  fleet.secretsManager.put('db', { password: 'plum-2' }, { stage });
  await deploy({ from: { secretsManager: { name: 'db', versionStage: stage } } });
  fleet.secretsManager.put('db', { password: 'plum-3' }, { stage });
  await fleet.settle(2 * MINUTE_MS);
  expect((await detail()).rollback[0].command).toContain(`--version-stage 'it'\\''s $(stable)' `);
});

test('each environment has its own way back', async () => {
  const { fleet, rotate, deploy, detail } = await deployed();
  for (const name of ['hub', 'prod']) fleet.secretsManager.put(`${name}/db`, { password: 'plum' });
  await deploy({
    from: { secretsManager: { name: '{cluster}/db' } },
    to: [{ clusters: ['*'], namespaces: ['app'], name: 'db' }],
  });
  for (const name of ['prod', 'hub']) await rotate(name, undefined, `${name}/db`);
  const sources = (await detail()).rollback.map(({ source }) => source);
  expect(new Set(sources)).toEqual(new Set(['secretsmanager:hub/db', 'secretsmanager:prod/db']));
});

test('of a set or a merge, the source that changed last is the one to roll back', async () => {
  const { fleet, rotate, deploy, detail } = await deployed();
  for (const name of ['a', 'b']) fleet.secretsManager.put(`keys/${name}`, { [name]: 'plum' });
  const merge = ['a', 'b'].map((name) => ({ secretsManager: { name: `keys/${name}` } }));
  for (const from of [merge, { secretsManager: { pattern: 'keys/{name}' } }]) {
    await deploy({
      from,
      to: [{ clusters: ['*'], namespaces: ['app'], name: from === merge ? 'db' : undefined }],
    });
    await fleet.settle(10 * MINUTE_MS);
    for (const name of ['b', 'a']) await rotate(name, { [name]: `plum-${fleet.clock.now}` }, `keys/${name}`);
    const { history, rollback } = await detail();
    expect(history.slice(0, 2).map(({ changedBy }) => changedBy)).toEqual([user('a'), user('b')]);
    expect(rollback.map(({ source }) => source)).toEqual(['secretsmanager:keys/a']);
  }
});

test.each([
  [2, 10],
  [120, 5],
])('with %i clusters, history keeps %i revisions', async (size, kept) => {
  const clusters = ['hub', ...Array.from({ length: size - 1 }, (_, index) => `c-${index}`)];
  const { rotate, detail } = await deployed({ restart: false }, { clusters });
  for (let round = 0; round < 12; round++) await rotate(`user-${round}`);
  const { history } = await detail();
  expect([history.length, history[0].changedBy, history[0].reached.length]).toEqual([
    kept,
    user('user-11'),
    size,
  ]);
});

test("a tenant's mistake is a notice to the platform, and a problem in its own status", async () => {
  const tenants = [{ name: 'teams', clusters: ['hub'], namespaces: ['app'], secretsManager: ['team/*'] }];
  const { fleet, hub, detail } = await deployed({}, { top: { tenants } });
  hub.resources.install();
  hub.resources.put('app/typo', { from: [{ secretsManager: { name: 'team/absent' } }] });
  hub.resources.put('app/greedy', { from: [{ secretsManager: { name: 'db' } }] });
  await fleet.sweep();
  await fleet.settle(2 * MINUTE_MS);
  const { problems, notices } = await fleet.status();
  expect([problems, notices.map(({ code }) => code)]).toEqual([[], ['SourceMissing', 'NotGranted']]);
  expect((await detail('tenant_hub_app_typo')).problems).toMatchObject([{ code: 'SourceMissing' }]);
  await expect(detail('tenant_hub_app_greedy')).rejects.toThrow('NotGranted');
});

const targets = async (detail) =>
  (await detail()).rollback.map(({ toVersion, advice }) => toVersion ?? advice);

test('after a deploy, an old rotation is not what to roll back', async () => {
  const { fleet, first, rotate, deploy, detail } = await deployed();
  expect(await targets(detail)).toEqual([]);
  await rotate('alice');
  await deploy({ secret: { labels: { tier: 'db' } } });
  expect(await targets(detail)).toEqual([expect.stringContaining('was a deploy'), first]);
  await fleet.advance(3000 * MINUTE_MS);
  await deploy({ secret: { labels: { tier: 'web' } } });
  expect(await targets(detail)).toEqual([expect.stringContaining('was a deploy')]);
});

test('a secret that a deploy began to read is never rolled back', async () => {
  const { fleet, deploy, detail } = await deployed();
  for (const password of ['plum-2', 'plum-3']) fleet.secretsManager.put('other', { password });
  await deploy({
    from: { secretsManager: { name: 'other' } },
    to: [{ clusters: ['*'], namespaces: ['app'], name: 'db' }],
  });
  await fleet.settle(10 * MINUTE_MS);
  expect(await targets(detail)).toEqual([expect.stringContaining('was a deploy')]);
});

test('the way back skips a value that halted, and one that was written twice', async () => {
  const halting = await deployed({ rollout: { waves: [{ clusters: ['hub'] }] } });
  halting.hub.setPodsStart(false);
  for (const name of ['alice', 'bob']) await halting.rotate(name);
  expect(await targets(halting.detail)).toEqual([halting.first]);

  const twice = await deployed();
  for (const name of ['alice', 'bob']) await twice.rotate(name, { password: 'plum-bad' });
  expect(await targets(twice.detail)).toEqual([twice.first]);
});

test('a rollback is not offered to be rolled back, nor a source that is not being watched', async () => {
  const { fleet, rotate, deploy, detail } = await deployed();
  await rotate('alice');
  fleet.secretsManager.rollBack('db');
  await fleet.settle(5 * MINUTE_MS);
  expect(await targets(detail)).toEqual(['Its last change was itself a rollback.']);
  await rotate('bob');
  await deploy({ paused: true });
  expect(await targets(detail)).toEqual([expect.stringContaining('paused')]);
});
