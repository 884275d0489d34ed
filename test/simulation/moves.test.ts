// Clusters that are restored, renamed, drained and rebuilt, on the modelled fleet.
import { describe, expect, test } from 'vitest';
import { explain } from '../../shared/commands/explain/run.js';
import { requireDeployment } from '../../shared/commands/facts.js';
import { readHolds } from '../../shared/commands/requests.js';
import { syncOnce } from '../../shared/commands/sync/run.js';
import type { Config, Replication } from '../../shared/config/schema.js';
import { validateConfig } from '../../shared/config/validate.js';
import { Fleet } from './fleet.js';
import { unseal } from './model/cluster.js';

const TARGET = 'secretcast.dev/target';
const at = (name: string, fields = {}) => ({ name, eks: { name }, ...fields });
const [HUB, BLUE, GREEN] = [at('hub'), at('blue'), at('green', { formerly: ['blue'] })];
const DB: Replication = {
  name: 'db',
  from: { secretsManager: { name: 'db' } },
  to: [{ clusters: ['*'], namespaces: ['app-*'], name: 'db' }],
};

async function deployed(first: Partial<Config>, prepare = (_fleet: Fleet): unknown => undefined) {
  const fleet = new Fleet();
  const [hub, blue, green] = ['hub', 'blue', 'green'].map((name) => fleet.cluster(name));
  for (const cluster of [hub, blue, green]) {
    for (const name of ['app-a', 'app-b']) cluster.putNamespace(name);
    cluster.resources.install();
  }
  fleet.secretsManager.put('db', { pass: 'one' });
  prepare(fleet);
  await fleet.settle();
  const configWith = (fields) =>
    validateConfig({ name: 'test', clusters: [HUB, BLUE], replications: [DB], ...first, ...fields });
  const deploy = (fields = {}) => fleet.deploy(configWith(fields));
  await deploy();
  const status = () => fleet.status();
  return {
    fleet,
    hub,
    blue,
    green,
    deploy,
    status,
    codes: async () => (await status()).problems.map(({ code }) => code),
    sync: (fields, dryRun = true) =>
      fleet.run((ports) =>
        syncOnce(configWith(fields), ports, {
          dryRun,
          prune: true,
          deployed: dryRun ? ports.table : undefined,
        }),
      ),
    explained: (cluster: string) =>
      fleet.run(async (ports) =>
        explain({ ports, table: ports.table, deployment: await requireDeployment(ports.table) }, cluster, {
          namespace: 'app-a',
          name: 'db',
        }),
      ),
    approve: async (cluster?: string) => {
      await fleet.run(async ({ table, queue }) =>
        queue.send((await readHolds(table, undefined, cluster)).map(({ job }) => job)),
      );
      await fleet.settle();
    },
    /** Blue's Secrets and resources, as they are now, in green. */
    restore: () => {
      for (const [key, it] of blue.secrets) green.putSecret(key, { ...it, data: unseal(it.data) });
      for (const [key, { spec }] of blue.resources.items) green.resources.put(key, spec);
    },
  };
}

describe('formerly', () => {
  test('is the fix that is named, and what plan and explain then say is what a deploy does', async () => {
    const { fleet, green, restore, deploy, status, sync, explained } = await deployed({});
    restore();
    fleet.secretsManager.put('db', { pass: 'two' });
    await deploy({ clusters: [HUB, at('green')] });
    const fix = expect.stringContaining('add blue to its `formerly`');
    expect((await status()).problems).toMatchObject([{ code: 'NotOwned', fix }, { fix }]);
    expect((await explained('green')).reason).toContain('`formerly` lets it be taken over');

    const narrowed = {
      clusters: [HUB, GREEN],
      replications: [{ ...DB, to: [{ ...DB.to[0], namespaces: ['app-a'] }] }],
    };
    const plan = await sync(narrowed);
    const left = [{ code: 'CopiesLeft', subject: 'green', cause: expect.stringMatching(/: app-b\/db\.$/) }];
    expect(plan.changes.filter(({ cluster }) => cluster === 'green')).toMatchObject([
      { action: 'takeOver', namespace: 'app-a', keys: { changed: ['pass'] } },
    ]);
    expect(plan).toMatchObject({ problems: [], notices: left });
    await deploy(narrowed);
    await fleet.sweep();
    expect([green.read('app-a/db'), green.read('app-b/db')]).toEqual([{ pass: 'two' }, { pass: 'one' }]);
    expect(await status()).toMatchObject({ problems: [], notices: left });
  });

  test('never takes a Secret whose marks name another namespace or name', async () => {
    const { blue, green, deploy, codes } = await deployed({});
    const copy = blue.secrets.get('app-a/db');
    green.putSecret('app-b/db', { ...copy, data: { pass: 'theirs' } });
    green.putSecret('app-a/db', {
      ...copy,
      annotations: { [TARGET]: 'blue/app-a/other' },
      data: { pass: 'theirs' },
    });
    await deploy({ clusters: [HUB, GREEN] });
    expect([green.read('app-a/db'), green.read('app-b/db')]).toEqual([
      { pass: 'theirs' },
      { pass: 'theirs' },
    ]);
    expect(await codes()).toEqual(['NotOwned', 'NotOwned']);
  });

  test('keeps the last good value when the source was emptied and no record knows of it', async () => {
    const { fleet, green, restore, deploy, codes } = await deployed({ clusters: [BLUE] });
    restore();
    fleet.table.items.clear();
    fleet.secretsManager.put('db', { pass: '' });
    await deploy({ clusters: [GREEN] });
    expect([green.read('app-a/db'), await codes()]).toEqual([{ pass: 'one' }, ['ChangeHeld']]);
  });

  test("takes over keys in someone else's object", async () => {
    const merging = { ...DB, to: [{ ...DB.to[0], namespaces: ['app-a'], merge: true }] };
    const { fleet, green, restore, deploy, codes } = await deployed(
      { clusters: [BLUE], replications: [merging] },
      (it) => it.cluster('blue').putSecret('app-a/db', { data: { admin: 'theirs' } }),
    );
    restore();
    fleet.secretsManager.put('db', { pass: 'two' });
    await deploy({ clusters: [GREEN] });
    expect([green.read('app-a/db'), await codes()]).toEqual([{ admin: 'theirs', pass: 'two' }, []]);
  });

  const WITH_TENANTS = {
    replications: [],
    tenants: [
      {
        name: 'all',
        clusters: ['*'],
        namespaces: ['app-*'],
        to: [{ clusters: ['*'], namespaces: ['app-*'] }],
      },
    ],
  };
  const SPEC = {
    from: [{ kubernetes: { name: 'own' } }],
    to: [{ clusters: { names: ['*'] }, namespaces: { names: ['app-b'] }, name: 'shared' }],
  };
  const declare = (fleet: Fleet) => {
    fleet.cluster('blue').putSecret('app-a/own', { data: { pass: 'one' } });
    fleet.cluster('blue').resources.put('app-a/team', SPEC);
  };

  test('gives a tenant its copies in every cluster, in place, and still withdraws what no grant allows', async () => {
    const { fleet, hub, green, restore, deploy, status } = await deployed(WITH_TENANTS, declare);
    restore();
    const uids = () => [hub, green].map(({ secrets }) => secrets.get('app-b/shared').uid);
    const before = uids();
    const end = fleet.inject({ method: 'listResources' });
    await deploy({ clusters: [HUB, GREEN] });
    green.putSecret('app-a/own', { data: { pass: 'two' } });
    end();
    await fleet.settle(60_000);
    expect([hub.read('app-b/shared'), green.read('app-b/shared')]).toEqual([
      { pass: 'two' },
      { pass: 'two' },
    ]);
    expect(uids()).toEqual(before);
    expect(await status()).toMatchObject({ problems: [], notices: [] });

    const other = await deployed(WITH_TENANTS, declare);
    await other.deploy({ clusters: [HUB, GREEN], tenants: [] });
    expect(other.hub.read('app-b/shared')).toBeUndefined();
  });

  test("leaves a tenant's copy elsewhere with its resource in the former cluster, though that cannot be seen", async () => {
    const { fleet, hub, blue, green, restore, deploy } = await deployed(WITH_TENANTS, declare);
    restore();
    green.putSecret('app-a/own', { data: { pass: 'two' } });
    blue.resources.uninstall();
    fleet.table.items.clear();
    await deploy({ clusters: [HUB, BLUE, GREEN] });
    await fleet.settle(60_000);
    expect([hub, green].map((it) => it.read('app-b/shared'))).toEqual([{ pass: 'one' }, { pass: 'two' }]);
    await deploy({ clusters: [HUB, GREEN] });
    await fleet.settle(60_000);
    expect(hub.read('app-b/shared')).toEqual({ pass: 'two' });
  });

  test("gives a tenant neither a neighbour's copy nor the config's", async () => {
    const { green, restore, deploy } = await deployed({ ...WITH_TENANTS, replications: [DB] }, declare);
    restore();
    green.resources.delete('app-a/team');
    green.putSecret('app-b/own', { data: { pass: 'neighbour' } });
    green.resources.put('app-b/team', { ...SPEC, to: [{ name: 'shared' }, { name: 'db' }] });
    await deploy({ clusters: [GREEN], replications: [] });
    expect([green.read('app-b/shared'), green.read('app-b/db')]).toEqual([{ pass: 'one' }, { pass: 'one' }]);
  });
});

describe('a move to a cluster with formerly', () => {
  const moved = { clusters: [HUB, GREEN] };
  const caFrom = (cluster: string, choice: object) => [
    {
      name: 'ca',
      from: { kubernetes: { cluster, namespace: 'app-a', ...choice } },
      to: [{ clusters: ['hub'], namespaces: ['app-b'] }],
    },
  ];
  const plant = (fleet: Fleet) => {
    for (const name of ['ca', 'cb'])
      fleet.cluster('blue').putSecret(`app-a/${name}`, { data: { crt: 'one' } });
  };
  const grant = { name: 'all', clusters: ['*'], namespaces: ['app-*'], secretsManager: ['db'] };
  const granted = {
    replications: [],
    tenants: [{ ...grant, to: [{ clusters: ['*'], namespaces: ['app-*'] }] }],
  };
  const declare = (fleet: Fleet) => {
    plant(fleet);
    fleet.cluster('blue').resources.put('app-a/team', {
      from: [{ kubernetes: { name: 'ca' } }],
      to: [{ clusters: { names: ['hub'] }, namespaces: { names: ['app-b'] } }],
    });
  };

  test("holds the delete of a set's member that has not been restored, until it is", async () => {
    const set = { secrets: ['c*'] };
    const { fleet, hub, green, deploy, codes } = await deployed({ replications: caFrom('blue', set) }, plant);
    green.putSecret('app-a/ca', { data: { crt: 'one' } });
    await deploy({ ...moved, replications: caFrom('green', set) });
    expect([hub.read('app-b/cb'), await codes()]).toEqual([{ crt: 'one' }, ['DeletesHeld']]);
    green.putSecret('app-a/cb', { data: { crt: 'two' } });
    await fleet.settle();
    await fleet.sweep();
    expect([hub.read('app-b/cb'), await codes()]).toEqual([{ crt: 'two' }, []]);
  });

  test('is no edit that lets an empty source through', async () => {
    const one = { name: 'ca' };
    const { hub, green, deploy, codes } = await deployed({ replications: caFrom('blue', one) }, plant);
    green.putSecret('app-a/ca', { data: { crt: '' } });
    await deploy({ ...moved, replications: caFrom('green', one) });
    expect([hub.read('app-b/ca'), await codes()]).toEqual([{ crt: 'one' }, ['ChangeHeld']]);
  });

  test("releases no tenant's held change", async () => {
    const { fleet, hub, blue, restore, deploy } = await deployed(granted, declare);
    blue.putSecret('app-a/ca', { data: { crt: '' } });
    await fleet.settle();
    restore();
    await deploy(moved);
    await fleet.settle(60_000);
    expect(hub.read('app-b/ca')).toEqual({ crt: 'one' });
  });

  test("names a tenant's copy whose resource was not restored, and a drain removes it", async () => {
    const { fleet, hub, deploy, status } = await deployed(granted, declare);
    await deploy(moved);
    await fleet.advance(300_000);
    await fleet.sweep();
    expect((await status()).notices).toMatchObject([{ code: 'CopiesLeft', subject: 'hub' }]);
    await deploy({ clusters: [{ ...HUB, drain: true }, GREEN] });
    expect(hub.read('app-b/ca')).toBeUndefined();
  });

  test('names the restored copies of a replication that goes in the same deploy, under named access', async () => {
    const { fleet, restore, deploy, status } = await deployed({ access: 'named' });
    restore();
    await deploy({ ...moved, replications: [] });
    await fleet.advance(300_000);
    await fleet.sweep();
    await fleet.sweep();
    expect((await status()).notices).toMatchObject([{ code: 'CopiesLeft', subject: 'green' }]);
  });

  test('is not drained while restored copies are left', async () => {
    const { restore, deploy, status } = await deployed({});
    restore();
    await deploy({ clusters: [HUB, { ...GREEN, drain: true }] });
    expect((await status()).clusters[1]).toMatchObject({ drained: false, copiesLeft: 2 });
  });
});

test('a grant that moves to a region without the secret holds the delete, and no pause outlasts the approval', async () => {
  const grant = { name: 'all', clusters: ['*'], namespaces: ['app-*'], secretsManager: ['db'] };
  const { fleet, blue, deploy, codes, approve } = await deployed(
    { replications: [], tenants: [grant] },
    (it) => it.cluster('blue').resources.put('app-a/team', { from: [{ secretsManager: { name: 'db' } }] }),
  );
  await deploy({ tenants: [{ ...grant, region: 'us-east-2' }] });
  expect([blue.read('app-a/team'), await codes()]).toEqual([{ pass: 'one' }, ['DeletesHeld']]);
  blue.resources.put('app-a/team', { from: [{ secretsManager: { name: 'db' } }], paused: true });
  await fleet.settle();
  await approve();
  expect(blue.read('app-a/team')).toBeUndefined();
});

describe('drain', () => {
  const DRAINED = { clusters: [HUB, { ...BLUE, drain: true }] };
  const blueIn = ({ clusters }) => clusters.find(({ name }) => name === 'blue');

  test('needs one approval however many copies there are, and then status says that none is left', async () => {
    const { fleet, hub, blue, deploy, status, approve, explained } = await deployed({}, (it) => {
      it.pageSize = 500;
      for (let index = 0; index < 4100; index++) it.cluster('blue').putNamespace(`app-${index}`);
    });
    await deploy(DRAINED);
    expect(blueIn(await status())).toMatchObject({ drained: false, copiesLeft: 4102 });
    expect((await explained('blue')).replications).toMatchObject([
      { wants: false, reason: expect.stringContaining('drain') },
    ]);
    await approve('blue');
    await fleet.settle(60_000);
    expect([blue.secrets.size, hub.secrets.size]).toEqual([0, 2]);
    expect(await status()).toMatchObject({
      problems: [],
      clusters: [{ name: 'hub' }, { drained: true, copiesLeft: 0 }],
    });

    await deploy();
    await deploy(DRAINED);
    expect(blue.secrets.size).toBe(4102);
  });

  test('is not called done while a pause holds copies, or while they cannot be listed', async () => {
    const { fleet, deploy, status } = await deployed({});
    await deploy({ ...DRAINED, replications: [{ ...DB, paused: true }] });
    expect(blueIn(await status())).toMatchObject({ drained: false, copiesLeft: 2 });
    fleet.inject({ cluster: 'blue', method: 'listSecretMetadata' }, { kind: 'fail', code: 'Forbidden' });
    await deploy(DRAINED);
    expect(blueIn(await status())).toMatchObject({ drained: false, copiesLeft: undefined });
  });

  test('leaves the Secrets of onRemoved: keep, without their marks', async () => {
    const { blue, deploy, status } = await deployed({ replications: [{ ...DB, onRemoved: 'keep' }] });
    await deploy(DRAINED);
    expect([blue.read('app-a/db'), blue.secrets.get('app-a/db').labels]).toEqual([{ pass: 'one' }, {}]);
    expect(blueIn(await status()).drained).toBe(true);
  });

  test('is what plan advises for a cluster that is removed with its copies', async () => {
    const { fleet, deploy, sync } = await deployed({});
    await fleet.sweep();
    const notices = async (clusters) => (await sync({ clusters })).notices;
    expect(await notices([HUB])).toMatchObject([
      {
        subject: 'blue',
        cause: expect.stringContaining('had 2 copies'),
        fix: expect.stringContaining('drain'),
      },
    ]);
    expect(await notices([HUB, { ...GREEN, eks: BLUE.eks }])).toEqual([]);
    expect((await sync(DRAINED)).changes).toMatchObject(Array(2).fill({ action: 'delete', cluster: 'blue' }));
    await deploy(DRAINED);
    expect(await notices([HUB])).toEqual([]);
  });
});

describe.each([{ name: 'ca' }, { secrets: ['c*'] }])(
  'a cluster that comes back without the source %j',
  (choice) => {
    const replications: Replication[] = [
      {
        name: 'ca',
        from: { kubernetes: { cluster: 'hub', namespace: 'app-a', ...choice } },
        to: [{ clusters: ['blue'], namespaces: ['app-a'] }],
        onSourceDeleted: 'delete',
      },
    ];
    const putSource = (fleet: Fleet) => fleet.cluster('hub').putSecret('app-a/ca', { data: { crt: 'one' } });

    test('takes no copy along, whatever is approved, until it has had the source and deletes it', async () => {
      const { fleet, hub, blue, status, approve } = await deployed({ replications }, putSource);
      hub.rebuild();
      // A replacement may well be older than the last rotation.
      hub.identity = { ...hub.identity, createdAt: 0 };
      for (let round = 0; round < 3; round++) await fleet.sweep().then(() => approve());
      expect(blue.read('app-a/ca')).toEqual({ crt: 'one' });
      expect((await status()).problems).toMatchObject([
        { code: 'SourceMissing', cause: expect.stringContaining('rebuilt') },
      ]);
      putSource(fleet);
      await fleet.settle();
      hub.deleteSecret('app-a/ca');
      await fleet.settle();
      expect(blue.read('app-a/ca')).toBeUndefined();
    });

    test('has its deletes held when the replication is renamed as the table is lost', async () => {
      const { fleet, hub, blue, deploy } = await deployed({ replications }, putSource);
      hub.rebuild();
      fleet.table.items.clear();
      await deploy({ replications: [{ ...replications[0], name: 'renamed' }] });
      await fleet.settle(600_000);
      expect(blue.read('app-a/ca')).toEqual({ crt: 'one' });
    });

    test('releases no copy when the replication is renamed, and updates it once the source is back', async () => {
      const keeping = { ...replications[0], onRemoved: 'keep' };
      const { fleet, hub, blue, deploy } = await deployed({ replications: [keeping] }, putSource);
      hub.rebuild();
      await deploy({ replications: [{ ...keeping, name: 'renamed' }] });
      await fleet.settle(600_000);
      hub.putSecret('app-a/ca', { data: { crt: 'two' } });
      await fleet.settle(60_000);
      expect(blue.read('app-a/ca')).toEqual({ crt: 'two' });
    });

    test('has its deletes held, by sync too, when no record says where the source was', async () => {
      const { fleet, hub, blue, deploy, status, sync, approve } = await deployed({ replications }, putSource);
      hub.rebuild();
      fleet.table.items.clear();
      const held = expect.objectContaining({
        code: 'DeletesHeld',
        cause: expect.stringContaining('its cluster was replaced'),
      });
      expect((await sync({})).problems).toContainEqual(held);
      await deploy();
      await fleet.sweep();
      expect((await status()).problems).toContainEqual(held);
      expect(blue.read('app-a/ca')).toEqual({ crt: 'one' });
      await approve();
      expect(blue.read('app-a/ca')).toBeUndefined();
    });
  },
);

test('a restored immutable copy is replaced at once, though its former holder now has another name', async () => {
  const { fleet, blue, green, deploy, codes } = await deployed({ sweep: 'off' });
  fleet.secretsManager.put('other', { pass: 'other' });
  green.putSecret('app-a/db', { ...blue.secrets.get('app-a/db'), data: { pass: 'one' }, immutable: true });
  const moved = { ...DB, to: [{ ...DB.to[0]!, name: 'moved' }] };
  const other = { ...DB, name: 'other', from: { secretsManager: { name: 'other' } } };
  await deploy({ clusters: [HUB, GREEN], replications: [moved, other] });
  await fleet.settle(600_000);
  expect([green.read('app-a/db'), await codes()]).toEqual([{ pass: 'other' }, []]);
});
