// ConfigMaps as sources and as copies, on the modelled fleet.
import { expect, test } from 'vitest';
import { syncOnce } from '../../shared/commands/sync/run.js';
import type { Config, Replication } from '../../shared/config/schema.js';
import { validateConfig } from '../../shared/config/validate.js';
import { configOf, Fleet } from './fleet.js';

const HOUR_MS = 3_600_000;
const [SECRET, CONFIG_MAP] = ['Secret', 'ConfigMap'] as const;
type Kind = typeof SECRET | typeof CONFIG_MAP;

const copying = (name: string, from: Kind, to: Kind, more: Partial<Replication> = {}): Replication => ({
  name,
  from: { kubernetes: { cluster: 'hub', namespace: 'src', name: 'ca', kind: from } },
  to: [{ clusters: ['hub'], namespaces: ['*'], kind: to }],
  ...more,
});
const secrets = copying('secrets', SECRET, SECRET);
const maps = copying('maps', CONFIG_MAP, CONFIG_MAP);

async function deployed(config: Config) {
  const fleet = new Fleet();
  const hub = fleet.cluster('hub');
  for (const name of ['src', 'app']) hub.putNamespace(name);
  hub.putSecret('src/ca', { data: { crt: 'public', pass: 'hidden' } });
  hub.putSecret('src/configmap:ca', { data: { crt: 'map' } });
  const calls = fleet.recordCalls();
  await fleet.deploy(validateConfig(config));
  return {
    fleet,
    hub,
    calls,
    copies: (namespace = 'app') => [hub.read(`${namespace}/ca`), hub.read(`${namespace}/configmap:ca`)],
    denyConfigMaps: () =>
      fleet.inject(({ subject }) => subject.includes('configmap:'), { kind: 'fail', code: 'Forbidden' }),
    problems: async () => (await fleet.status()).problems,
  };
}

const WHOLE = { crt: 'public', pass: 'hidden' };

test('a Secret and a ConfigMap of one name are followed and repaired apart', async () => {
  const { fleet, hub, copies, problems } = await deployed(configOf(secrets, maps));
  expect(copies()).toEqual([WHOLE, { crt: 'map' }]);
  hub.putSecret('src/configmap:ca', { data: { crt: 'next' } });
  await fleet.settle();
  hub.putSecret('app/configmap:ca', { data: { crt: 'edited' } });
  await fleet.settle();
  expect([copies(), await problems()]).toEqual([[WHOLE, { crt: 'next' }], []]);
  expect(fleet.events.filter(({ type }) => type === 'Copy Repaired')).toMatchObject([
    { detail: { name: 'configmap:ca', changedBy: 'editor' } },
  ]);
});

test('a copy may stand beside its source of the other kind', async () => {
  const { fleet, hub, copies, problems } = await deployed(
    configOf(copying('ca', SECRET, CONFIG_MAP, { secret: { keys: ['crt'] } })),
  );
  expect(await problems()).toMatchObject([{ code: 'NotOwned', subject: 'hub/src/configmap:ca' }]);
  hub.deleteSecret('src/configmap:ca');
  await fleet.settle();
  expect([copies('src'), await problems()]).toEqual([[WHOLE, { crt: 'public' }], []]);
});

test('a set of ConfigMaps takes no Secret', async () => {
  const from = { kubernetes: { cluster: 'hub', namespace: 'src', secrets: ['*'], kind: CONFIG_MAP } };
  const { fleet, hub } = await deployed(
    configOf({ name: 'set', from, to: [{ clusters: ['*'], namespaces: ['app'] }] }),
  );
  hub.putSecret('src/configmap:more', { data: { a: '1' } });
  hub.putSecret('src/other', { data: { a: '1' } });
  await fleet.settle();
  expect([...hub.secrets.keys()].filter((key) => key.startsWith('app/'))).toEqual([
    'app/configmap:ca',
    'app/configmap:more',
  ]);
});

test('a change of kind replaces the copies, either way', async () => {
  const as = (kind: Kind) => configOf({ ...maps, to: [{ clusters: ['hub'], namespaces: ['app'], kind }] });
  const { fleet, copies, problems } = await deployed(as(SECRET));
  await fleet.deploy(as(CONFIG_MAP));
  await fleet.settle(60_000);
  expect(copies()).toEqual([undefined, { crt: 'map' }]);
  await fleet.deploy(as(SECRET));
  await fleet.settle(60_000);
  expect([copies(), await problems()]).toEqual([[{ crt: 'map' }, undefined], []]);
});

test('a config without ConfigMaps asks for none, and one that drops them stops once they are gone', async () => {
  const { fleet, copies, calls } = await deployed(configOf(secrets));
  const asked = () => calls.splice(0).filter(({ subject }) => subject.includes('configmap:'));
  await fleet.sweep();
  expect(asked()).toEqual([]);
  await fleet.deploy(configOf(secrets, maps));
  await fleet.deploy(configOf(secrets));
  expect([copies(), asked().length > 0]).toEqual([[WHOLE, undefined], true]);
  // It looks once more, for a create that landed late.
  await fleet.advance(HOUR_MS);
  await fleet.sweep();
  asked();
  await fleet.sweep();
  expect(asked()).toEqual([]);
});

test('copies that lost their rights with their replication are reported, through later deploys', async () => {
  const { fleet, copies, denyConfigMaps, problems } = await deployed(configOf(secrets, maps));
  const allow = denyConfigMaps();
  await fleet.deploy(configOf(secrets));
  await fleet.deploy(configOf(secrets));
  expect(await problems()).toMatchObject([
    { code: 'Forbidden', cause: expect.stringContaining('may be left') },
  ]);
  allow();
  await fleet.settle(HOUR_MS);
  expect([copies(), await problems()]).toEqual([[WHOLE, undefined], []]);
});

test('without the rights for ConfigMaps, Secrets are still swept and pruned', async () => {
  const { fleet, hub, copies, denyConfigMaps } = await deployed(configOf(secrets, maps));
  denyConfigMaps();
  fleet.dropEvents();
  hub.deleteSecret('app/ca');
  await fleet.sweep();
  expect(copies()).toEqual([WHOLE, { crt: 'map' }]);
  await fleet.deploy(configOf(maps));
  expect(copies()).toEqual([undefined, { crt: 'map' }]);
});

test('a hold on ConfigMaps outlasts a denied list', async () => {
  const { fleet, copies, denyConfigMaps, problems } = await deployed(configOf(secrets, maps));
  await fleet.deploy({ ...configOf(secrets), maxDeletes: 0 });
  const allow = denyConfigMaps();
  await fleet.deploy(configOf(secrets));
  allow();
  await fleet.sweep();
  expect(copies()).toEqual([WHOLE, { crt: 'map' }]);
  expect((await problems()).map(({ code }) => code)).toEqual(['DeletesHeld']);
});

test('a plan names the ConfigMaps that a sync then writes', async () => {
  const { fleet, copies } = await deployed(configOf());
  async function changes(dryRun: boolean) {
    const report = await fleet.run((ports) =>
      syncOnce(configOf(secrets, maps), ports, { dryRun, prune: false }),
    );
    return [...report.changes.map(({ action, name }) => `${action} ${name}`), ...report.problems];
  }
  const creates = ['create configmap:ca', 'create ca'];
  expect([await changes(true), copies()]).toEqual([creates, [undefined, undefined]]);
  expect([await changes(false), copies()]).toEqual([creates, [WHOLE, { crt: 'map' }]]);
  expect(await changes(true)).toEqual([]);
});
