// Faults that seeded runs found, each cut down to the steps that matter.
import { expect, test } from 'vitest';
import type { Config, Replication } from '../../shared/config/schema.js';
import { deploy } from '../../shared/worker/deploy.js';
import { readHolds } from '../../shared/commands/requests.js';
import { snapshotKeysOf } from '../../shared/generators/load.js';
import type { Job } from '../../shared/model/job.js';
import type { Head } from '../../shared/model/records.js';
import { configOf, Fleet, sweepFunction } from './fleet.js';
import { unseal } from './model/cluster.js';

const DB: Replication = {
  name: 'db',
  from: { secretsManager: { name: 'db' } },
  to: [{ clusters: ['*'], namespaces: ['app'], name: 'db' }],
};

const TEAMS: Replication = {
  name: 'teams',
  from: { secretsManager: { pattern: 'teams/{name}', tags: { share: 'yes' } } },
  to: [{ clusters: ['*'], namespaces: ['app'] }],
};

const SHARED = { tags: { share: 'yes' } };

function setUp() {
  const fleet = new Fleet();
  const hub = fleet.cluster('hub');
  hub.putNamespace('app');
  hub.putNamespace('src');
  const written: (string | undefined)[] = [];
  fleet.watchers.push({
    secretChanged: (_cluster, _change, call) => call && written.push(hub.read('app/db')?.['value']),
  });
  const status = () => fleet.status();
  return { fleet, hub, secrets: fleet.secretsManager, written, status };
}

test('a source that cannot be read at the first look after a deploy is looked at again', async () => {
  const { fleet, hub } = setUp();
  hub.putSecret('src/db', { data: { value: 'one' } });
  await fleet.settle();
  fleet.inject({ subject: 'src/db' }, { kind: 'fail' }, 1);
  await fleet.deploy(
    configOf({ ...DB, from: { kubernetes: { cluster: 'hub', namespace: 'src', name: 'db' } } }),
  );
  expect(hub.read('app/db')).toEqual({ value: 'one' });
});

test('an approval that arrives before the first look after a deploy still deletes', async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', 'one');
  await fleet.deploy(configOf(DB));
  const narrowed = { ...configOf({ ...DB, to: [{ ...DB.to[0]!, namespaces: ['src'] }] }), maxDeletes: 0 };
  await fleet.deploy(narrowed);
  expect(hub.read('app/db')).toEqual({ value: 'one' });

  await fleet.run(async (ports) => {
    const approvals = (await readHolds(ports.table, 'db')).map(({ job }) => job);
    const sendLate = async (jobs: readonly Job[]) => {
      for (const job of jobs) await ports.queue.sendLater(job, 3000);
    };
    await deploy(narrowed, { ...ports, queue: { ...ports.queue, send: sendLate } });
    await ports.queue.send(approvals);
  });
  await fleet.settle();
  expect(hub.read('app/db')).toBeUndefined();
});

test('a member that lists did not yet show at the deploy is found without a sweep', async () => {
  const { fleet, hub, secrets } = setUp();
  const { weather } = fleet;
  fleet.weather = { ...weather, lagMs: ({ method }) => (method === 'list' ? 299_000 : 0) };
  secrets.put('teams/db', 'one', SHARED);
  await fleet.settle();
  await fleet.deploy(configOf(TEAMS));
  await fleet.settle(300_000);
  expect(hub.read('app/db')).toEqual({ value: 'one' });
});

test("a deleted member's copy goes once the secret is back, but outside the set", async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('teams/db', 'one', SHARED);
  await fleet.deploy(configOf(TEAMS));
  secrets.destroy('teams/db');
  await fleet.settle(300_000);
  expect(hub.read('app/db')).toEqual({ value: 'one' });
  secrets.put('teams/db', 'two');
  await fleet.sweep();
  expect(hub.read('app/db')).toBeUndefined();
});

test('a doubt is not confirmed by a read that lags behind a later rotation', async () => {
  const { fleet, secrets, written } = setUp();
  secrets.put('db', 'one');
  secrets.put('db', 'two');
  await fleet.deploy(configOf(DB));
  secrets.rollBack('db');
  await fleet.advance(2000);
  secrets.put('db', 'three');
  await fleet.advance(1000);
  fleet.weather = { ...fleet.weather, lagMs: () => 4900 };
  await fleet.settle();
  expect(written).toEqual(['two', 'three']);
});

test('a copy that was deleted to be replaced is put back, even if the source breaks meanwhile', async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', 'one');
  await fleet.deploy(configOf(DB));
  hub.putSecret('app/db', { immutable: true });
  fleet.inject({ method: 'deleteSecret' }, { kind: 'stall', ms: 5000 }, 1);
  secrets.put('db', 'two');
  await fleet.advance(1000);
  secrets.put('db', '{"broken');
  await fleet.settle();
  expect(hub.read('app/db')).toEqual({ value: 'two' });
});

async function setUpFrozenCopy() {
  const { fleet, hub, secrets } = setUp();
  hub.addWorkload('app/web', ['db']);
  secrets.put('db', 'one');
  await fleet.deploy(
    configOf({ ...DB, to: [{ clusters: ['*'], namespaces: ['app*'], name: 'db' }], restart: true }),
  );
  hub.putSecret('app/db', { immutable: true });
  await fleet.settle();
  return { fleet, hub, secrets, restarts: (key: string) => hub.workloads.get(key)?.restarts.length };
}

test('a replacement whose delete timed out, and took effect, still restarts the consumers', async () => {
  const { fleet, hub, secrets, restarts } = await setUpFrozenCopy();
  fleet.inject({ method: 'deleteSecret' }, { kind: 'fail', code: 'Timeout', effectAfterMs: 1 }, 1);
  secrets.put('db', 'two');
  await fleet.settle();
  expect([hub.read('app/db'), restarts('app/web')]).toEqual([{ value: 'two' }, 1]);
});

test('a replacement in one namespace does not make a first copy in another restart anything', async () => {
  const { fleet, hub, secrets, restarts } = await setUpFrozenCopy();
  hub.putNamespace('app-taken');
  hub.putSecret('app-taken/db', { data: { value: 'theirs' } });
  secrets.put('db', 'two');
  await fleet.settle();
  hub.putNamespace('app-new');
  hub.addWorkload('app-new/web', ['db']);
  await fleet.settle();
  expect([hub.read('app-new/db'), restarts('app/web'), restarts('app-new/web')]).toEqual([
    { value: 'two' },
    1,
    0,
  ]);
});

test("a tenant's old copy goes, though a set in the config could have wanted its name", async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', 'one');
  hub.resources.install();
  const tenants = [{ name: 'apps', clusters: ['*'], namespaces: ['app'], secretsManager: ['db'] }];
  await fleet.deploy({ ...configOf(TEAMS), tenants });
  for (const name of ['old', 'new']) {
    hub.resources.put('app/db', { from: [{ secretsManager: { name: 'db' } }], to: [{ name }] });
    await fleet.settle();
  }
  expect([...hub.secrets.keys()]).toEqual(['app/new']);
});

test('a rotation during a deploy whose last write is slow is delivered, though reads lag', async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', 'one');
  await fleet.deploy(configOf());
  fleet.weather = { ...fleet.weather, lagMs: () => 4900 };
  fleet.inject({ method: 'table.put', subject: 'head' }, { kind: 'stall', ms: 6000 }, 1);
  fleet.later(5500, () => secrets.put('db', 'two'));
  await fleet.deploy(configOf(DB));
  expect(hub.read('app/db')).toEqual({ value: 'two' });
});

test('a replication that becomes a set does not hand out its old source, which is no member', async () => {
  const { fleet, secrets, written } = setUp();
  secrets.put('teams/db', 'one');
  const elsewhere = [{ clusters: ['*'], namespaces: ['src'], name: 'db' }];
  await fleet.deploy(
    configOf({ name: TEAMS.name, from: { secretsManager: { name: 'teams/db' } }, to: elsewhere }),
  );
  await fleet.deploy(configOf(TEAMS));
  expect(written).not.toContain('one');
});

test('a rename between a restart and the clearing of its mark restarts nothing again', async () => {
  const { fleet, hub, secrets } = setUp();
  hub.addWorkload('app/web', ['db']);
  secrets.put('db', 'one');
  await fleet.deploy(configOf({ ...DB, restart: true }));
  const restarts = () => hub.workloads.get('app/web')?.restarts.length;
  const mend = fleet.inject(({ method }) => method === 'updateSecret' && restarts() === 1);
  secrets.put('db', 'two');
  await fleet.settle();
  await fleet.deploy(configOf({ ...DB, name: 'renamed', restart: true }));
  mend();
  await fleet.settle(60_000);
  expect([hub.secrets.get('app/db')?.labels['secretcast.dev/replication'], restarts()]).toEqual([
    'renamed',
    1,
  ]);
});

test('a rename does not let a value past a canary that is down', async () => {
  const { fleet, hub, secrets } = setUp();
  const prod = fleet.cluster('prod');
  prod.putNamespace('app');
  hub.addWorkload('app/web', ['db']);
  secrets.put('db', 'one');
  const named = (name: string): Config => ({
    ...configOf({ ...DB, name, restart: true, rollout: { waves: [{ clusters: ['hub'] }] } }),
    clusters: ['hub', 'prod'].map((cluster) => ({ name: cluster, eks: { name: cluster } })),
  });
  await fleet.deploy(named('db'));
  hub.setPodsStart(false);
  secrets.put('db', 'two');
  await fleet.settle();
  await fleet.deploy(named('renamed'));
  await fleet.settle(60_000);
  expect([hub.read('app/db'), prod.read('app/db')]).toEqual([{ value: 'two' }, { value: 'one' }]);
});

test('a relabelling takes a copy away with its grant, even while its resource is out of sight', async () => {
  const { fleet, hub, secrets } = setUp();
  hub.putNamespace('app', { tier: 'web' });
  secrets.put('db', 'one');
  hub.resources.install();
  hub.resources.put('app/db', { from: [{ secretsManager: { name: 'db' } }] });
  const to = [{ clusters: ['*'], namespaces: { matchLabels: { tier: 'web' } } }];
  const tenants = [{ name: 'apps', clusters: ['*'], namespaces: ['app'], secretsManager: ['db'], to }];
  await fleet.deploy({ ...configOf(), tenants });
  hub.resources.uninstall();
  fleet.table.items.clear();
  await fleet.deploy({ ...configOf(), tenants });
  expect(hub.read('app/db')).toEqual({ value: 'one' });
  hub.putNamespace('app');
  await fleet.settle();
  expect(hub.read('app/db')).toBeUndefined();
});

test('a restart that is due still happens when the member is deleted and its copy is kept', async () => {
  const { fleet, hub, secrets } = setUp();
  hub.addWorkload('app/web', ['db']);
  secrets.put('teams/db', 'one', SHARED);
  await fleet.deploy(configOf({ ...TEAMS, restart: true }));
  const mend = fleet.inject({ method: 'restartWorkload' });
  secrets.put('teams/db', 'two');
  await fleet.settle();
  secrets.scheduleDeletion('teams/db');
  await fleet.settle();
  mend();
  await fleet.settle(300_000);
  expect(hub.workloads.get('app/web')?.restarts).toHaveLength(1);
});

test('a workload with two copies restarts after both have changed, though one write lands late', async () => {
  const { fleet, hub, secrets } = setUp();
  hub.addWorkload('app/web', ['db', 'other']);
  secrets.put('db', 'one');
  const to = ['db', 'other'].map((name) => ({ clusters: ['*'], namespaces: ['app'], name }));
  await fleet.deploy(configOf({ ...DB, to, restart: true }));
  const late = { kind: 'fail', code: 'Timeout', afterMs: 1000, effectAfterMs: 1500 } as const;
  fleet.inject({ method: 'updateSecret', subject: 'app/db' }, late, 1);
  secrets.put('db', 'two');
  await fleet.settle();
  const { restarts } = hub.workloads.get('app/web')!;
  const { uses } = hub.apps.podsOf('app/web').at(-1)!;
  expect(uses.map(({ loaded }) => unseal(loaded!.data!))).toEqual([{ value: 'two' }, { value: 'two' }]);
  expect(restarts).toHaveLength(1);
});

test('a rotation in the gap of a change of type restarts the consumers', async () => {
  const { fleet, hub, secrets } = setUp();
  hub.addWorkload('app/web', ['db']);
  secrets.put('db', 'one');
  await fleet.deploy(configOf({ ...DB, restart: true }));
  const mend = fleet.inject(({ method }) => method === 'createSecret' && !hub.secrets.has('app/db'));
  await fleet.deploy(configOf({ ...DB, restart: true, secret: { type: 'example.com/custom' } }));
  secrets.put('db', 'two');
  await fleet.settle();
  mend();
  await fleet.settle(60_000);
  expect([hub.read('app/db'), hub.workloads.get('app/web')?.restarts.length]).toEqual([{ value: 'two' }, 1]);
});

test('a restart that is due survives a rename while the source is missing', async () => {
  const { fleet, hub, secrets } = setUp();
  hub.addWorkload('app/web', ['db']);
  secrets.put('db', 'one');
  await fleet.deploy(configOf({ ...DB, restart: true }));
  const mend = fleet.inject({ method: 'restartWorkload' });
  secrets.put('db', 'two');
  await fleet.settle();
  secrets.scheduleDeletion('db');
  await fleet.deploy(configOf({ ...DB, name: 'renamed', restart: true }));
  mend();
  await fleet.settle(300_000);
  expect(hub.workloads.get('app/web')?.restarts).toHaveLength(1);
});

test('with no sweep, a copy goes when its heir stops wanting it before it could take it over', async () => {
  const { fleet, hub, secrets } = setUp();
  const to = [{ clusters: ['*'], namespaces: { matchLabels: { db: 'yes' } }, name: 'db' }];
  hub.putNamespace('app', { db: 'yes' });
  secrets.put('db', 'one');
  await fleet.deploy(configOf({ ...DB, to }));
  const mend = fleet.inject({ method: 'updateSecret' });
  await fleet.deploy(configOf({ ...DB, to, name: 'renamed' }));
  await fleet.settle(60_000);
  expect(hub.read('app/db')).toEqual({ value: 'one' });

  hub.putNamespace('app', {});
  mend();
  await fleet.settle(300_000);
  expect(hub.read('app/db')).toBeUndefined();
});

test('a copy that missed a rotation while its namespace was deselected is found by the sweep', async () => {
  const { fleet, hub, secrets } = setUp();
  const labels = { db: 'yes' };
  secrets.put('db', 'one');
  hub.putNamespace('app', labels);
  await fleet.deploy(configOf({ ...DB, to: [{ ...DB.to[0]!, namespaces: { matchLabels: labels } }] }));
  await fleet.sweep();
  const allowDeletes = fleet.inject({ method: 'deleteSecret' });
  hub.putNamespace('app', {});
  await fleet.settle();
  secrets.put('db', 'two');
  await fleet.settle();
  fleet.dropEvents();
  hub.putNamespace('app', labels);
  allowDeletes();
  await fleet.settle(3_600_000);
  await fleet.sweep();
  expect(hub.read('app/db')).toEqual({ value: 'two' });
});

async function setUpTenant() {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', 'one');
  hub.resources.install();
  hub.resources.put('app/db', { from: [{ secretsManager: { name: 'db' } }] });
  const tenants = [{ name: 'apps', clusters: ['*'], namespaces: ['app'], secretsManager: ['db'] }];
  await fleet.deploy({ ...configOf(), tenants });
  const shown = () => hub.resources.items.get('app/db')!.status;
  const loseReports = () => {
    fleet.weather = { ...fleet.weather, maxReceives: 1 };
    return fleet.inject(({ by }) => by.job?.kind === 'report');
  };
  return { fleet, hub, secrets, shown, loseReports };
}

test("the sweep shows a tenant's failure, though the job that writes its status was lost", async () => {
  const { fleet, hub, shown, loseReports } = await setUpTenant();
  const condition = () => shown().conditions?.find(({ status }) => status === 'True');
  const mend = loseReports();
  hub.deleteSecret('app/db');
  hub.putSecret('app/db', { data: { value: 'theirs' } });
  await fleet.settle();
  mend();
  expect(condition()).toMatchObject({ type: 'Ready' });
  await fleet.sweep();
  expect(condition()).toMatchObject({ type: 'Stalled', reason: 'NotOwned' });
});

test("the sweep shows a tenant's new revision, though the job that writes its status was lost", async () => {
  const { fleet, secrets, shown, loseReports } = await setUpTenant();
  const before = Number(shown().revision);
  const mend = loseReports();
  secrets.put('db', 'two');
  await fleet.settle(60_000);
  mend();
  expect(Number(shown().revision)).toBe(before);
  await fleet.sweep();
  expect(Number(shown().revision)).toBeGreaterThan(before);
});

test('the sweep sends no job for a tenant whose status is true', async () => {
  const { fleet } = await setUpTenant();
  await fleet.settle(60_000);
  const calls = fleet.recordCalls();
  await fleet.sweep();
  expect(calls.filter(({ by }) => by.job?.kind === 'report')).toEqual([]);
});

const OTHERS = { ...TEAMS, name: 'others', from: { secretsManager: { pattern: 'others/{name}' } } };

/** The next write of the head lands at once. Its answer is so late that the SDK repeats it. */
const delayHeadsAnswer = (fleet: Fleet) =>
  fleet.inject({ method: 'table.put', subject: 'head' }, { kind: 'stall', ms: 12_000, afterEffect: true }, 1);

const keysWith = (fleet: Fleet, text: string) =>
  [...fleet.table.items.keys()].filter((key) => key.includes(text));

test("a set keeps its roster when the write that stored it landed, but seemed to lose to another set's", async () => {
  const { fleet, hub, secrets } = setUp();
  await fleet.deploy(configOf(TEAMS, OTHERS));
  await fleet.settle(600_000);
  delayHeadsAnswer(fleet);
  secrets.put('teams/one', 'first', SHARED);
  await fleet.advance(2000);
  secrets.put('others/two', 'second');
  await fleet.settle(60_000);
  const head = fleet.table.items.get('head')!.body as Head;
  expect(snapshotKeysOf(head).filter((key) => !fleet.table.items.has(key))).toEqual([]);
  expect([hub.read('app/one'), hub.read('app/two')]).toEqual([{ value: 'first' }, { value: 'second' }]);
});

test("a set forgets a member that is gone, though another replication's deletes are held", async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', 'one');
  secrets.put('teams/stays', 'one', SHARED);
  secrets.put('teams/goes', 'one', SHARED);
  await fleet.deploy(configOf(DB, TEAMS));
  await fleet.deploy(configOf({ ...DB, to: [{ ...DB.to[0]!, namespaces: ['typo'] }] }, TEAMS));
  secrets.tag('teams/goes', { share: 'no' });
  await fleet.settle(600_000);
  await fleet.sweep();
  expect([hub.read('app/db'), hub.read('app/goes')]).toEqual([{ value: 'one' }, undefined]);
  expect(keysWith(fleet, 'teams/goes')).toEqual([]);
});

test('a deploy whose write landed, but seemed to lose, still forgets the replications that it removed', async () => {
  const { fleet, secrets } = setUp();
  secrets.put('db', 'one');
  await fleet.deploy(configOf(DB, TEAMS));
  await fleet.settle(600_000);
  expect(keysWith(fleet, '/db')).not.toEqual([]);
  delayHeadsAnswer(fleet);
  fleet.clock.after(2000, () => secrets.put('teams/one', 'one', SHARED));
  await fleet.deploy(configOf(TEAMS));
  expect(keysWith(fleet, '/db')).toEqual([]);
});

test('a replication that is declared again gives no later wave its earlier value, though its records were left', async () => {
  const { fleet, hub, secrets } = setUp();
  const prod = fleet.cluster('prod');
  prod.putNamespace('app');
  const inWaves: Config = {
    ...configOf({ ...DB, rollout: { waves: [{ clusters: ['hub'], soak: '10m' }] } }),
    clusters: ['hub', 'prod'].map((name) => ({ name, eks: { name } })),
  };
  secrets.put('db', 'revoked');
  await fleet.deploy(inWaves);
  await fleet.settle(900_000);
  const stop = fleet.inject({ method: 'table.delete' });
  await fleet.deploy({ ...inWaves, replications: [] });
  stop();
  expect(keysWith(fleet, 'replication/db')).not.toEqual([]);
  secrets.put('db', 'new');

  await fleet.deploy(inWaves);
  await fleet.deploy({ ...inWaves, maxDeletes: 10 });
  expect([hub.read('app/db'), prod.read('app/db')]).toEqual([{ value: 'new' }, undefined]);
  await fleet.settle(900_000);
  expect(prod.read('app/db')).toEqual({ value: 'new' });
});

test('a set whose write landed, but seemed to lose, still forgets the members that it retired', async () => {
  const { fleet, secrets } = setUp();
  secrets.put('teams/stays', 'one', SHARED);
  secrets.put('teams/goes', 'one', SHARED);
  await fleet.deploy(configOf(TEAMS, OTHERS));
  secrets.tag('teams/goes', { share: 'no' });
  await fleet.settle(600_000);
  expect(keysWith(fleet, 'teams/goes')).not.toEqual([]);
  delayHeadsAnswer(fleet);
  fleet.clock.after(2000, () => secrets.put('others/two', 'two'));
  await fleet.run(sweepFunction);
  await fleet.settle(60_000);
  expect(keysWith(fleet, 'teams/goes')).toEqual([]);
});

test.each([
  ['Secret', ''],
  ['ConfigMap', 'configmap:'],
] as const)('a member whose %s is held from deletion stays in its set', async (kind, prefix) => {
  const { fleet, hub } = setUp();
  for (const name of ['stays', 'goes']) hub.putSecret(`src/${prefix}${name}`, { data: { value: 'one' } });
  const from = { kubernetes: { cluster: 'hub', namespace: 'src', secrets: ['*'], kind } };
  await fleet.deploy({ ...configOf({ ...TEAMS, from, onSourceDeleted: 'delete' }), maxDeletes: 0 });
  hub.deleteSecret(`src/${prefix}goes`);
  await fleet.settle(600_000);
  const calls = fleet.recordCalls();
  await fleet.sweep();
  expect(hub.read(`app/${prefix}goes`)).toEqual({ value: 'one' });
  expect(calls.filter(({ method, subject }) => method === 'table.put' && subject === 'head')).toEqual([]);
});

test("a tenant's status that cannot be written is tried once for each sweep, after its own retries", async () => {
  const { fleet, secrets } = await setUpTenant();
  let writes = 0;
  fleet.inject(({ method }) => method === 'writeStatus' && ++writes > 0, { kind: 'fail', code: 'Forbidden' });
  secrets.put('db', 'two');
  await fleet.settle(3_600_000);
  writes = 0;
  await fleet.sweep();
  await fleet.settle(3_600_000);
  expect(writes).toBe(1);
});

test('a copy goes that a slow write made after its replication was removed, though its record had been deleted', async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', 'one');
  const stop = fleet.inject({ method: 'createSecret' });
  await fleet.deploy({ ...configOf(DB), sweep: 'off' });
  stop();
  const calls = fleet.recordCalls();
  fleet.inject({ method: 'createSecret' }, { kind: 'stall', ms: 25_000 }, 1);
  await fleet.advance(10_000);
  await fleet.deploy({ ...configOf(), sweep: 'off' });
  await fleet.settle(60_000);
  expect(calls.filter(({ method }) => method === 'createSecret')).toHaveLength(1);
  expect(hub.read('app/db')).toBeUndefined();
});

test('the end of an outage wakes the units that wait, though the write that ended it seemed to lose', async () => {
  const { fleet, hub, secrets } = setUp();
  const api = { name: 'api', from: { secretsManager: { name: 'api' } }, to: [{ ...DB.to[0]!, name: 'api' }] };
  for (const name of ['db', 'api']) secrets.put(name, 'one');
  await fleet.deploy(configOf(DB, api, TEAMS));
  const outages = () => (fleet.table.items.get('head')!.body as Head).outages ?? {};
  const heal = fleet.inject({ cluster: 'hub' }, { kind: 'fail', code: 'Timeout', afterMs: 10_000 });
  // Their retries are then minutes apart.
  secrets.put('db', 'two');
  await fleet.advance(137_000);
  secrets.put('api', 'two');
  await fleet.advance(3_600_000);
  heal();
  const { probedUntil } = outages()['hub']!;
  await fleet.clock.runWhile(() => outages()['hub']?.probedUntil === probedUntil);
  delayHeadsAnswer(fleet);
  await fleet.advance(1000);
  expect(outages()).toEqual({});
  secrets.put('teams/one', 'one', SHARED);
  await fleet.advance(15_000);
  expect([hub.read('app/db'), hub.read('app/api')]).toEqual([{ value: 'two' }, { value: 'two' }]);
});

test('a promotion is awaited though another entry of the merge already has that version', async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', { password: 'one' });
  const next = secrets.put('db', { password: 'two' }, { stage: 'NEXT' });
  const staged = { secretsManager: { name: 'db', versionStage: 'NEXT' }, keyPrefix: 'next_' };
  await fleet.deploy(configOf({ ...DB, from: [{ secretsManager: { name: 'db' } }, staged] }));
  await fleet.settle(1_200_000);
  fleet.weather = { ...fleet.weather, lagMs: () => 3000 };
  secrets.moveStage('db', 'AWSCURRENT', next);
  await fleet.settle(60_000);
  expect(hub.read('app/db')).toEqual({ password: 'two', next_password: 'two' });
});

test("a sweep deletes a deleted source's copy when its prune was lost", async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', 'one');
  await fleet.deploy(configOf({ ...DB, onSourceDeleted: 'delete' }));
  await fleet.sweep();
  fleet.weather = { ...fleet.weather, maxReceives: 1 };
  const mend = fleet.inject(({ by }) => by.job?.kind === 'prune');
  secrets.destroy('db');
  await fleet.settle(300_000);
  mend();
  expect(hub.read('app/db')).toEqual({ value: 'one' });
  await fleet.sweep();
  expect(hub.read('app/db')).toBeUndefined();
});

test('a read that fails does not bring back the pause of a source that was busy long ago', async () => {
  const { fleet, hub, secrets } = setUp();
  secrets.put('db', 'first');
  await fleet.deploy(configOf(DB));
  const hasten = fleet.inject({ method: 'updateSecret' }, { kind: 'stall', ms: 40_000 });
  for (let write = 0; write < 100; write += 1) {
    secrets.put('db', `busy ${write}`);
    await fleet.advance(1000);
  }
  hasten();
  await fleet.settle(3_600_000);
  for (const value of ['later', 'latest']) {
    fleet.inject({ method: 'getValue' }, { kind: 'fail' }, 1);
    secrets.put('db', value);
    await fleet.advance(10_000);
    expect(hub.read('app/db')).toEqual({ value });
  }
});
