// Named access on the modelled fleet, with the rights that the printed manifests give.
import { expect, test } from 'vitest';
import { validateConfig } from '../../shared/config/validate.js';
import { configOf, Fleet } from './fleet.js';
import { Rights } from './scenario/rights.js';

const VALUE = { password: '1' };

const configFor = (...targets: object[]) =>
  validateConfig({
    ...configOf(),
    access: 'named',
    replications: targets.slice(0, 1).map(() => ({
      name: 'db',
      from: { secretsManager: { name: 'db' } },
      to: targets.map((target) => ({ clusters: ['hub'], ...target })),
    })),
  });

function setUp(namespaces: string[]) {
  const fleet = new Fleet();
  const hub = fleet.cluster('hub');
  for (const namespace of namespaces) hub.putNamespace(namespace);
  fleet.secretsManager.put('db', VALUE);
  const rights = new Rights(new Map([['hub', hub]]));
  const { weather } = fleet;
  fleet.weather = { ...weather, fault: (call) => rights.denial(call) ?? weather.fault(call) };
  return {
    fleet,
    hub,
    rights,
    copies: () => [...hub.secrets.keys()].toSorted(),
    problems: async () => (await fleet.status()).problems,
    sweepFor: async (minutes: number) => {
      for (let passed = 0; passed < minutes; passed += 5) {
        await fleet.advance(300_000);
        await fleet.sweep();
      }
    },
  };
}

test('one replication may spell out the namespaces of one name, and not those of another', async () => {
  const { fleet, rights, copies, problems } = setUp(['a', 'team-1']);
  const config = configFor({ namespaces: ['a'], name: 'x' }, { namespaces: ['team-*'], name: 'y' });
  rights.apply(config);
  await fleet.deploy(config);
  expect([copies(), await problems()]).toEqual([['a/x', 'team-1/y'], []]);
});

test('a renamed copy stays until the new name has its rights, and is reported while its own are gone', async () => {
  const { fleet, rights, copies, problems, sweepFor } = setUp(['team-1']);
  const [before, after] = ['old', 'new'].map((name) => configFor({ namespaces: ['team-*'], name }));
  rights.apply(before!);
  await fleet.deploy(before!);
  await fleet.deploy(after!);
  expect(copies()).toEqual(['team-1/old']);
  rights.apply(after!);
  await sweepFor(10);
  expect([copies(), await problems()]).toEqual([
    ['team-1/new', 'team-1/old'],
    [expect.objectContaining({ code: 'Forbidden', subject: 'hub/*/old' })],
  ]);
  rights.apply(configFor(...['old', 'new'].map((name) => ({ namespaces: ['team-*'], name }))));
  await sweepFor(10);
  expect([copies(), await problems()]).toEqual([['team-1/new'], []]);
});

test('a denied list of many places is not taken for their absence', async () => {
  const namespaces = Array.from({ length: 20 }, (_, index) => `n${index}`);
  const { fleet, rights, problems } = setUp(namespaces);
  rights.apply(configFor());
  await fleet.deploy(configFor({ namespaces, name: 'host', merge: true }));
  expect(new Set((await problems()).map(({ code }) => code))).toEqual(new Set(['Forbidden']));
});

test('a create that lands after its replication has gone is still removed', async () => {
  const { fleet, rights, copies, sweepFor } = setUp(['a']);
  const config = configFor({ namespaces: ['a'], name: 'db' });
  rights.apply(config);
  fleet.inject({ method: 'createSecret' }, { kind: 'fail', afterMs: 10_000, effectAfterMs: 25_000 });
  await fleet.deploy(config);
  await fleet.deploy(configFor());
  await sweepFor(10);
  expect(copies()).toEqual([]);
});

test('rights may go as soon as the copies have', async () => {
  const { fleet, rights, copies, problems } = setUp(['a']);
  const config = configFor({ namespaces: ['a'], name: 'db' });
  rights.apply(config);
  await fleet.deploy(config);
  await fleet.deploy(configFor());
  rights.apply(configFor());
  await fleet.sweep();
  expect([copies(), await problems()]).toEqual([[], []]);
});

test('an immutable copy is replaced only once a new one would be accepted', async () => {
  const { fleet, hub, rights, problems, sweepFor } = setUp(['a']);
  const config = configFor({ namespaces: ['a'], name: 'x' });
  rights.apply(config);
  await fleet.deploy(config);
  hub.putSecret('a/x', { immutable: true });
  hub.deniesCreatesSince = fleet.clock.now;
  fleet.secretsManager.put('db', { password: '2' });
  await fleet.settle();
  expect(hub.read('a/x')).toEqual(VALUE);
  expect(await problems()).toMatchObject([{ code: 'AdmissionDenied', subject: 'hub/a/x' }]);
  hub.deniesCreatesSince = undefined;
  hub.putSecret('a/secretcast-trial', { data: VALUE });
  await sweepFor(10);
  expect(await problems()).toMatchObject([{ code: 'ReplaceBlocked', subject: 'hub/a/x' }]);
  hub.deleteSecret('a/secretcast-trial');
  await sweepFor(10);
  expect(hub.read('a/x')).toEqual({ password: '2' });
});

test('a namespace that is deleted during a restart leaves no problem, though its rights go with it', async () => {
  const { fleet, hub, rights, problems, sweepFor } = setUp(['a', 'b']);
  const { replications, ...rest } = configFor({ namespaces: ['a', 'b'], name: 'db' });
  const config = { ...rest, replications: replications.map((it) => ({ ...it, restart: true })) };
  rights.apply(config);
  await fleet.deploy(config);
  hub.addWorkload('a/web', ['db']);
  hub.setPodsStart(false);
  fleet.secretsManager.put('db', { password: '2' });
  await fleet.advance(60_000);
  expect(hub.workloads.get('a/web')!.restarts).toHaveLength(1);
  hub.deleteNamespace('a');
  await sweepFor(10);
  expect([await problems(), (await fleet.status()).replications]).toMatchObject([[], [{ state: 'InSync' }]]);
});
