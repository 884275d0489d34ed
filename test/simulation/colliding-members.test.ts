// Members and variants through a lost table, a rename and a relabelling.
import { expect, test } from 'vitest';
import { syncOnce } from '../../shared/commands/sync/run.js';
import type { Replication } from '../../shared/config/schema.js';
import { ANNOTATION } from '../../shared/model/marks.js';
import { DB, dbFleet } from './db-fleet.js';
import { configOf } from './fleet.js';

const MINUTE_MS = 60_000;
const tags = { app: 'orders' };
const TAGGED: Replication = { ...DB, from: { secretsManager: { tags } } };
const TEAM: Replication = {
  name: 'team',
  from: { secretsManager: { pattern: 'team/{name}' } },
  to: [{ clusters: ['*'], namespaces: ['app'] }],
};

async function deployed(replication: Replication, first: string) {
  const it = dbFleet();
  const put = async (name: string, value: object) => {
    it.secrets.put(name, value, { tags });
    await it.fleet.settle(10 * MINUTE_MS);
  };
  await put(first, { password: 'first' });
  await it.deploy(replication);
  await it.fleet.settle(10 * MINUTE_MS);
  return { ...it, put, copy: () => it.hub.read('app/db') };
}

test('a blank successor stays held when the table is lost', async () => {
  const { fleet, secrets, deploy, put, copy, codes } = await deployed(TAGGED, 'rds-1');
  secrets.scheduleDeletion('rds-1');
  await put('rds-2', {});
  expect([copy(), await codes()]).toEqual([{ password: 'first' }, expect.arrayContaining(['ChangeHeld'])]);
  fleet.table.items.clear();
  await deploy(TAGGED);
  await fleet.settle(10 * MINUTE_MS);
  expect([copy(), await codes()]).toEqual([{ password: 'first' }, expect.arrayContaining(['ChangeHeld'])]);
  await put('rds-2', { password: 'second' });
  expect([copy(), await codes()]).toEqual([{ password: 'second' }, []]);
});

test("a member takes no sibling's copy while a lost table's set cannot be listed", async () => {
  const { fleet, deploy, put, copy, codes } = await deployed(TEAM, 'team/db');
  await put('team/DB', { password: 'other' });
  fleet.table.items.clear();
  const mend = fleet.inject(({ method, cluster }) => !cluster && method.startsWith('list'));
  await deploy(TEAM);
  await put('team/DB', { password: 'other-2' });
  mend();
  await fleet.sweep();
  await fleet.settle(10 * MINUTE_MS);
  expect([copy(), await codes()]).toEqual([{ password: 'first' }, ['Conflict']]);
});

test.each([
  ['listed', 'team'],
  ['unlisted', 'team'],
  ['unlisted', 'renamed'],
])(
  "under `formerly`, a member takes no sibling's copy while the %s set is called %s",
  async (state, name) => {
    const { fleet, hub, put, codes } = await deployed(TEAM, 'team/db');
    await put('team/DB', { password: 'other' });
    const green = fleet.cluster('green');
    green.putNamespace('app');
    green.putSecret('app/db', { ...hub.secrets.get('app/db'), data: hub.read('app/db') });
    fleet.table.items.clear();
    const mend = fleet.inject(({ method }) => method === 'list' && state === 'unlisted');
    const clusters = [{ name: 'green', eks: { name: 'green' }, formerly: ['hub'] }];
    await fleet.deploy({ ...configOf({ ...TEAM, name }), clusters });
    await put('team/DB', { password: 'other-2' });
    expect(green.read('app/db')).toEqual({ password: 'first' });
    mend();
    await fleet.sweep();
    await put('team/db', { password: 'rotated' });
    expect([green.read('app/db'), await codes()]).toEqual([{ password: 'rotated' }, ['Conflict']]);
  },
);

test("another replication takes no member's copy while a lost table's set cannot be listed", async () => {
  const { fleet, deploy, copy, codes } = await deployed(TEAM, 'team/db');
  await deploy(TEAM, DB);
  expect([copy(), await codes()]).toEqual([{ password: 'first' }, ['Conflict']]);
  fleet.table.items.clear();
  const mend = fleet.inject(({ method, cluster }) => !cluster && method.startsWith('list'));
  await deploy(TEAM, DB);
  await fleet.settle(10 * MINUTE_MS);
  mend();
  await fleet.sweep();
  await fleet.settle(10 * MINUTE_MS);
  expect([copy(), await codes()]).toEqual([{ password: 'first' }, ['Conflict']]);
});

test('a copy goes on following its member when the set is renamed during a collision', async () => {
  const { deploy, put, copy, codes } = await deployed(TEAM, 'team/db');
  await put('team/DB', { password: 'other' });
  await deploy({ ...TEAM, name: 'renamed' });
  await put('team/db', { password: 'rotated' });
  expect([copy(), await codes()]).toEqual([{ password: 'rotated' }, ['Conflict']]);
});

test('a blank successor stays held when the set is renamed', async () => {
  const { fleet, secrets, deploy, put, copy, codes } = await deployed(TAGGED, 'rds-1');
  secrets.scheduleDeletion('rds-1');
  await put('rds-2', {});
  await deploy({ ...TAGGED, name: 'renamed' });
  await fleet.settle(10 * MINUTE_MS);
  expect([copy(), await codes()]).toEqual([{ password: 'first' }, expect.arrayContaining(['ChangeHeld'])]);
  await put('rds-2', { password: 'second' });
  expect([copy(), await codes()]).toEqual([{ password: 'second' }, []]);
});

test.each(['keep', 'delete'] as const)(
  'a blank successor stays held through a sweep, with onSourceDeleted: %s',
  async (onSourceDeleted) => {
    const { fleet, secrets, put, copy, codes } = await deployed({ ...TAGGED, onSourceDeleted }, 'rds-1');
    await put('rds-2', {});
    secrets.scheduleDeletion('rds-1');
    await fleet.settle(20 * MINUTE_MS);
    await fleet.sweep();
    await fleet.settle(20 * MINUTE_MS);
    expect(copy()).toEqual({ password: 'first' });
    const calls = fleet.recordCalls();
    await fleet.advance(60 * MINUTE_MS);
    expect(calls.filter(({ cluster }) => cluster).length).toBeLessThan(100);
    await put('rds-2', { password: 'second' });
    expect([copy(), await codes()]).toEqual([{ password: 'second' }, []]);
  },
);

test("a member that is gone gives its name up to another's after an edit of the pattern", async () => {
  const from = { secretsManager: { pattern: 'team/old-{name}' } };
  const { fleet, secrets, deploy, put, copy } = await deployed({ ...TEAM, from }, 'team/old-db');
  secrets.destroy('team/old-db');
  await put('team/db', { password: 'second' });
  await deploy(TEAM);
  await fleet.settle(30 * MINUTE_MS);
  await fleet.sweep();
  expect(copy()).toEqual({ password: 'second' });
});

test.each([
  ['deleted', 'second', 'second'],
  ['untagged', 'second', 'second'],
  ['deleted', '', 'first'],
])('after its secret is %s, one sync with the successor "%s" leaves "%s"', async (end, next, left) => {
  const { fleet, hub, secrets } = dbFleet();
  async function sync() {
    await fleet.advance(10 * MINUTE_MS);
    await fleet.run((ports) => syncOnce(configOf(TAGGED), ports, { dryRun: false, prune: false }));
  }
  secrets.put('rds-1', { password: 'first' }, { tags });
  await sync();
  if (end === 'deleted') secrets.destroy('rds-1');
  else secrets.tag('rds-1', {});
  secrets.put('rds-2', { password: next }, { tags });
  await sync();
  expect(hub.read('app/db')).toEqual({ password: left });
});

async function byEnvironment(fields: Partial<Replication>) {
  const { fleet, secrets } = dbFleet();
  for (const name of ['shop', 'lab']) fleet.cluster(name).putNamespace('app');
  for (const env of ['prod', 'staging']) secrets.put(`${env}/db`, { pass: `${env}-1` });
  async function deploy(moved = {}) {
    const envs = { hub: 'prod', shop: 'prod', lab: 'staging', ...moved };
    await fleet.deploy({
      name: 'test',
      clusters: Object.entries(envs).map(([name, env]) => ({ name, labels: { env }, eks: { name } })),
      replications: [{ ...DB, from: { secretsManager: { name: '{cluster.labels.env}/db' } }, ...fields }],
    });
    await fleet.settle(10 * MINUTE_MS);
  }
  async function put(name: string, value: object) {
    secrets.put(name, value);
    await fleet.settle(20 * MINUTE_MS);
  }
  await deploy();
  return { deploy, put, copy: () => fleet.cluster('shop').read('app/db') };
}

test('a relabelled cluster does not go back in a source that both environments read', async () => {
  const from = [{ secretsManager: { name: 'db' } }, { secretsManager: { name: '{cluster.labels.env}/db' } }];
  const { deploy, put, copy } = await byEnvironment({ from });
  await put('staging/db', {});
  await put('db', { password: 'two' });
  expect(copy()?.password).toBe('two');
  await deploy({ shop: 'staging' });
  expect(copy()).toEqual({ password: 'two', pass: 'prod-1' });
  await put('staging/db', { pass: 'staging-2' });
  expect(copy()).toEqual({ password: 'two', pass: 'staging-2' });
});

test('a deleted source keeps its copy as it becomes a set and a single source again', async () => {
  const single = { ...DB, name: 'team', from: { secretsManager: { name: 'team/db' } } };
  const { fleet, secrets, deploy, put, copy, codes } = await deployed(single, 'team/db');
  await put('team/other', { password: 'other' });
  secrets.scheduleDeletion('team/db');
  for (const replication of [TEAM, single, TEAM]) {
    await deploy(replication);
    await fleet.settle(10 * MINUTE_MS);
    await fleet.sweep();
    expect([copy(), await codes()]).toEqual([{ password: 'first' }, ['SourceMissing']]);
  }
});

const FROM_CLUSTER = { kubernetes: { cluster: 'hub', namespace: 'src', secrets: ['*'] } };

test.each([
  ['Secrets Manager', TEAM.from, '_'.repeat(2000)],
  ['Secrets Manager', TEAM.from, '\uffff'],
  ['Kubernetes', FROM_CLUSTER, '_'],
])(
  'a source mark that no secret in %s can have is repaired, and makes no member',
  async (_kind, from, tail) => {
    const { fleet, hub, secrets, deploy, codes } = dbFleet();
    hub.putNamespace('src');
    hub.putSecret('src/db', { data: { password: 'first' } });
    secrets.put('team/db', { password: 'first' });
    await deploy({ ...TEAM, from });
    await fleet.settle(10 * MINUTE_MS);
    const { annotations } = hub.secrets.get('app/db')!;
    const source = annotations[ANNOTATION.source] + tail;
    hub.putSecret('app/db', { annotations: { ...annotations, [ANNOTATION.source]: source } });
    await fleet.settle(10 * MINUTE_MS);
    await fleet.sweep();
    expect(hub.secrets.get('app/db')!.annotations[ANNOTATION.source]).toBe(annotations[ANNOTATION.source]);
    expect([hub.read('app/db'), await codes()]).toEqual([{ password: 'first' }, []]);
  },
);

test('a member that has left stays in the roster while a pause keeps its copy, so sweeps are quiet', async () => {
  const { fleet, hub, secrets, deploy, put } = await deployed(TEAM, 'team/db');
  await put('team/other', { password: 'other' });
  const rival = {
    ...TEAM,
    name: 'rival',
    from: { secretsManager: { pattern: 'rival/{name}' } },
    paused: true,
  };
  await deploy({ ...TEAM, onSourceDeleted: 'delete' }, rival);
  secrets.destroy('team/db');
  await fleet.settle(10 * MINUTE_MS);
  await fleet.sweep();
  await fleet.settle(10 * MINUTE_MS);
  const calls = fleet.recordCalls();
  await fleet.sweep();
  expect(hub.read('app/db')).toEqual({ password: 'first' });
  expect(calls.filter(({ method, subject }) => method === 'table.put' && subject === 'head')).toEqual([]);
});
