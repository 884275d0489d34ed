// What the commands do and say, on the modelled fleet.
import { expect, test } from 'vitest';
import type { Config, Replication } from '../../shared/config/schema.js';
import { deploy } from '../../shared/worker/deploy.js';
import { readHolds } from '../../shared/commands/requests.js';
import { syncOnce } from '../../shared/commands/sync/run.js';
import type { WaitOptions } from '../../shared/commands/wait.js';
import { configOf, Fleet } from './fleet.js';
import { WRITES } from './model/weather.js';

const copyOf = (name: string, namespaces: string[]): Replication => ({
  name,
  from: { secretsManager: { name } },
  to: [{ clusters: ['*'], namespaces, name: 'db' }],
});

const TEAMS: Replication = {
  name: 'teams',
  from: { secretsManager: { pattern: 'teams/{namespace}/{name}' } },
  to: [{ clusters: ['*'], namespaces: ['*'] }],
};

function setUp() {
  const fleet = new Fleet();
  const hub = fleet.cluster('hub');
  for (const name of ['a', 'b', 'c']) hub.putNamespace(name);
  for (const name of ['old', 'new']) fleet.secretsManager.put(name, name);
  const run = (dryRun: boolean) => (config: Config) =>
    fleet.run((ports) => syncOnce(config, ports, { dryRun, prune: false }));
  async function wait(options: WaitOptions) {
    const pollOnce = fleet.startWait(options);
    await pollOnce();
    await fleet.settle();
    return pollOnce();
  }
  return { fleet, hub, secrets: fleet.secretsManager, plan: run(true), sync: run(false), wait };
}

test('a plan reports the conflict of two replications that would both create one name', async () => {
  const { plan, sync } = setUp();
  const config = configOf(copyOf('old', ['a']), copyOf('new', ['a']));
  const planned = await plan(config);
  expect(planned.problems).toMatchObject([{ code: 'Conflict', subject: 'hub/a/db' }]);
  expect(planned).toEqual(await sync(config));
});

test('a plan that moves a namespace between replications shows the new data, and no conflict', async () => {
  const { hub, plan, sync } = setUp();
  await sync(configOf(copyOf('old', ['a', 'b']), copyOf('new', ['c'])));
  const moved = configOf(copyOf('old', ['a']), copyOf('new', ['b', 'c']));
  const planned = await plan(moved);
  expect(hub.read('b/db')).toEqual({ value: 'old' });
  expect(planned.problems).toEqual([]);
  expect(planned.changes).toMatchObject([
    { action: 'update', replication: 'new', namespace: 'b', keys: { changed: ['value'] } },
    { action: 'handOver', replication: 'old', namespace: 'b' },
  ]);
  expect(planned).toEqual(await sync(moved));
});

test("a member that has no value yet does not hold up the wait for another's namespace", async () => {
  const { fleet, secrets, wait } = setUp();
  secrets.put('teams/a/key', 'one');
  secrets.put('teams/b/key', 'draft', { stage: 'AWSPENDING' });
  await fleet.deploy(configOf(TEAMS));
  expect(await wait({ namespace: 'a' })).toEqual({ copies: 1, current: 1, behind: [] });
  for (const options of [{ namespace: 'b' }, {}])
    expect((await wait(options)).behind.map(({ code }) => code)).toContain('VersionMissing');
});

test("a member that has no value yet does not hold up the adoption of another's copy", async () => {
  const { fleet, hub, secrets } = setUp();
  hub.putSecret('a/key', { data: { value: 'stale' } });
  secrets.put('teams/a/key', 'one');
  secrets.put('teams/b/key', 'draft', { stage: 'AWSPENDING' });
  await fleet.deploy(configOf({ ...TEAMS, adopt: 'overwrite' }));
  expect(hub.read('a/key')).toEqual({ value: 'one' });
});

test('a plan sends no write of any kind, and still reports the deletes that would be held', async () => {
  const { fleet, hub, plan, sync } = setUp();
  hub.putNamespace('d');
  await sync(configOf(copyOf('old', ['a', 'b']), copyOf('new', ['c', 'd'])));
  const retyped = { ...copyOf('new', ['a', 'c']), secret: { type: 'example.com/other' } };
  const calls = fleet.recordCalls();
  const planned = await plan({ ...configOf(copyOf('old', ['b']), retyped), maxDeletes: 0 });
  expect(planned.changes.map(({ action, namespace }) => `${action} ${namespace}`)).toEqual([
    'replace a',
    'replace c',
    'delete d',
    'handOver a',
  ]);
  expect(planned.problems.map(({ code }) => code)).toEqual(['DeletesHeld']);
  expect(calls.filter(({ method }) => WRITES.includes(method))).toEqual([]);
});

test.each(['describe', 'getValue'] as const)(
  'status reports a set whose %s calls hang, and it recovers when they answer',
  async (method) => {
    const { fleet, hub, secrets } = setUp();
    for (let index = 0; index < 320; index += 1) secrets.put(`teams/a/key-${index}`, 'one');
    await fleet.settle(300_000);
    const end = fleet.inject({ method }, { kind: 'fail', afterMs: 35_000 });
    await fleet.run((ports) => deploy(configOf(TEAMS), ports));
    await fleet.advance(120_000);
    const { problems } = await fleet.status();
    expect(problems.map(({ code }) => code)).toContain('SourceUnavailable');
    end();
    await fleet.settle(120_000);
    expect(hub.list({ namespace: 'a' })).toHaveLength(320);
  },
);

test('approve offers no deletes in a paused cluster, where it could not release them', async () => {
  const { fleet } = setUp();
  await fleet.deploy(configOf(copyOf('old', ['a', 'b'])));
  const narrowed = { ...configOf(copyOf('old', ['a'])), maxDeletes: 0 };
  const holds = () => fleet.run(({ table }) => readHolds(table, undefined));
  await fleet.deploy(narrowed);
  expect(await holds()).toMatchObject([{ copies: ['hub/b/db'] }]);
  await fleet.deploy({ ...narrowed, clusters: [{ name: 'hub', eks: { name: 'hub' }, paused: true }] });
  expect(await holds()).toEqual([]);
});

test("another installation's copy is named as such, since adopt would refuse it", async () => {
  const { sync } = setUp();
  const config = configOf(copyOf('old', ['a']));
  await sync({ ...config, name: 'other' });
  expect((await sync(config)).problems).toMatchObject([
    { code: 'NotOwned', cause: expect.stringContaining('another installation') },
  ]);
});

test('the copies in a renamed cluster are named as such, and adopt takes them', async () => {
  const { hub, sync } = setUp();
  const old = copyOf('old', ['a']);
  await sync(configOf(old));
  const { annotations } = hub.secrets.get('a/db')!;
  hub.putSecret('a/db', { annotations: { ...annotations, 'secretcast.dev/target': 'former/a/db' } });
  expect((await sync(configOf(old))).problems).toMatchObject([
    { code: 'NotOwned', cause: expect.stringContaining('made for the cluster former') },
  ]);
  expect((await sync(configOf({ ...old, adopt: true }))).changes).toMatchObject([{ action: 'adopt' }]);
});

test('sync never changes or removes a copy that a deployment wrote', async () => {
  const { fleet, hub } = setUp();
  await fleet.deploy(configOf(copyOf('old', ['a', 'b'])));
  await fleet.settle();
  const before = new Map(hub.secrets);
  fleet.dropEvents();
  fleet.secretsManager.put('old', 'rotated');
  await fleet.advance(60_000);
  const syncAndPrune = (config: Config) =>
    fleet.run((ports) => syncOnce(config, ports, { dryRun: false, prune: true }));

  const { problems } = await syncAndPrune(configOf(copyOf('old', ['a'])));
  expect(problems).toContainEqual(expect.objectContaining({ code: 'Deployed', subject: 'hub/a/db' }));
  await syncAndPrune(configOf());
  expect([before.size, hub.secrets]).toEqual([2, before]);
});

test('sync deletes the copies of a replication that its config lacks only when asked to prune', async () => {
  const { fleet, hub, sync } = setUp();
  await sync(configOf(copyOf('old', ['a'])));
  expect(await sync(configOf())).toMatchObject({ changes: [], unpruned: ['hub/a/db'] });
  expect(hub.read('a/db')).toEqual({ value: 'old' });
  await fleet.run((ports) => syncOnce(configOf(), ports, { dryRun: false, prune: true }));
  expect(hub.secrets.size).toBe(0);
});

test('a copy that is named as a source is reported, and not copied on', async () => {
  const { hub, sync } = setUp();
  const first = copyOf('old', ['a']);
  const second: Replication = {
    ...copyOf('second', ['b']),
    from: { kubernetes: { cluster: 'hub', namespace: 'a', name: 'db' } },
  };
  await sync(configOf(first));
  const { problems } = await sync(configOf(first, second));
  expect(problems.map(({ code }) => code)).toEqual(expect.arrayContaining(['SourceIsCopy', 'Conflict']));
  expect([...hub.secrets.keys()]).toEqual(['a/db']);
});
