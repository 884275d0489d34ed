// When a rollout goes on, halts or stalls, while something else is wrong too.
import { expect, test } from 'vitest';
import type { Replication } from '../../shared/config/schema.js';
import { DB, GOOD } from './db-fleet.js';
import { configOf, Fleet } from './fleet.js';

const MINUTE_MS = 60_000;
const BAD = { password: 'bad' };
const IN_WAVES: Replication = {
  ...DB,
  restart: true,
  rollout: { waves: [{ clusters: ['hub'], soak: '10m' }], timeout: '5m' },
};

/** A bad value has reached the canary, and begun to soak. */
async function soaking() {
  const fleet = new Fleet();
  const [hub, prod] = [fleet.cluster('hub'), fleet.cluster('prod')];
  for (const cluster of [hub, prod]) cluster.putNamespace('app');
  const clusters = ['hub', 'prod'].map((name) => ({ name, eks: { name } }));
  const deploy = (replication: Replication) => fleet.deploy({ ...configOf(replication), clusters });
  const secrets = fleet.secretsManager;
  secrets.put('db', GOOD);
  await deploy(IN_WAVES);
  await fleet.settle(15 * MINUTE_MS);
  hub.addWorkload('app/web', ['db']);
  await fleet.advance(MINUTE_MS);
  secrets.put('db', BAD);
  await fleet.settle(MINUTE_MS);
  return {
    fleet,
    hub,
    prod,
    secrets,
    deploy,
    codes: async () => (await fleet.status()).problems.map(({ code }) => code),
    setCanary: (available: boolean) =>
      hub.workloads.set('app/web', { ...hub.workloads.get('app/web')!, available }),
  };
}

test('a canary that is down after its soak halts the rollout, though its restart has stalled', async () => {
  const { fleet, prod, codes, setCanary } = await soaking();
  setCanary(false);
  // A look during the soak starts the time after which the workload counts as stalled.
  await fleet.startWait({})();
  await fleet.advance(11 * MINUTE_MS);
  expect(await codes()).toContain('Halted');
  setCanary(true);
  await fleet.settle(10 * MINUTE_MS);
  expect(prod.read('app/db')).toEqual(GOOD);
});

test('a canary that is down after its soak halts the rollout, though another copy cannot be written', async () => {
  const { fleet, hub, prod, codes, setCanary } = await soaking();
  const mend = fleet.inject({ cluster: 'hub', method: 'createSecret' });
  hub.putNamespace('app-new');
  setCanary(false);
  await fleet.advance(11 * MINUTE_MS);
  mend();
  setCanary(true);
  await fleet.settle(30 * MINUTE_MS);
  expect([await codes(), prod.read('app/db')]).toEqual([['Halted'], GOOD]);
});

test.each(['getValue', 'createSecret'])(
  'a healthy canary passes once it has a copy that %s kept from it after its soak',
  async (method) => {
    const { fleet, hub, prod, codes } = await soaking();
    const mend = fleet.inject({ method });
    hub.putNamespace('app-new');
    hub.addWorkload('app-new/web', ['db']);
    await fleet.advance(10 * MINUTE_MS);
    expect(prod.read('app/db')).toEqual(GOOD);
    mend();
    await fleet.settle(30 * MINUTE_MS);
    expect([await codes(), prod.read('app/db')]).toEqual([[], BAD]);
  },
);

test.each(['opted out', 'a Job', 'hidden'])(
  'a healthy canary passes though a new copy is late after its soak, and a stale consumer is %s',
  async (consumer) => {
    const { fleet, hub, prod, secrets, codes } = await soaking();
    if (consumer === 'opted out')
      hub.addWorkload('app/batch', ['db'], { annotations: { 'secretcast.dev/restart': 'false' } });
    else if (consumer === 'a Job') hub.apps.addPod('app/batch', 'Job', ['db']);
    else hub.apps.isDenied = true;
    await fleet.advance(MINUTE_MS);
    secrets.put('db', { password: 'next' });
    await fleet.advance(9 * MINUTE_MS);
    const mend = fleet.inject({ method: 'createSecret' });
    hub.putNamespace('app-new');
    await fleet.advance(2 * MINUTE_MS);
    mend();
    await fleet.advance(30 * MINUTE_MS);
    expect(await codes()).not.toContain('Halted');
    expect(prod.read('app/db')).toEqual({ password: 'next' });
  },
);

test('the restart that follows a repair halts the rollout if the second check sees it', async () => {
  const { fleet, hub, prod, codes } = await soaking();
  const mend = fleet.inject({ cluster: 'hub', method: 'createSecret' });
  hub.deleteSecret('app/db');
  await fleet.advance(11 * MINUTE_MS);
  mend();
  await fleet.settle(30 * MINUTE_MS);
  expect([await codes(), prod.read('app/db')]).toEqual([['Halted'], GOOD]);
});

test('no wave opens while a rollback cannot be read', async () => {
  const { fleet, hub, prod, secrets } = await soaking();
  const mend = fleet.inject({ method: 'describe' });
  secrets.rollBack('db');
  await fleet.settle(15 * MINUTE_MS);
  expect(prod.read('app/db')).toEqual(GOOD);
  mend();
  await fleet.settle(30 * MINUTE_MS);
  expect([hub.read('app/db'), prod.read('app/db')]).toEqual([GOOD, GOOD]);
});

test('no wave opens while the newest version is held, and that is no stall', async () => {
  const { fleet, prod, secrets, codes } = await soaking();
  secrets.put('db', { password: '' });
  await fleet.settle(60 * MINUTE_MS);
  expect([prod.read('app/db'), await codes()]).toEqual([GOOD, ['ChangeHeld']]);
});

test.each(['held', 'unreadable'])(
  'an edit of the config goes through the waves while the source is %s',
  async (state) => {
    const { fleet, prod, secrets, deploy } = await soaking();
    prod.putNamespace('app2');
    await fleet.settle(30 * MINUTE_MS);
    expect(prod.read('app2/db')).toEqual(BAD);
    if (state === 'held') secrets.put('db', { password: '' });
    else fleet.inject({ method: 'describe' });
    await fleet.sweep();
    await deploy({ ...IN_WAVES, to: [{ ...DB.to[0]!, namespaces: ['app'] }] });
    await fleet.settle(30 * MINUTE_MS);
    expect([prod.read('app/db'), prod.read('app2/db')]).toEqual([BAD, undefined]);
  },
);

test('a wave opens once its source can be read again', async () => {
  const { fleet, prod, codes } = await soaking();
  const mend = fleet.inject({ method: 'describe' });
  await fleet.sweep();
  await fleet.settle(60 * MINUTE_MS);
  mend();
  await fleet.settle(30 * MINUTE_MS);
  expect([prod.read('app/db'), await codes()]).toEqual([BAD, []]);
});

test('the change that ends a long halt is not stalled', async () => {
  const { fleet, secrets, codes, setCanary } = await soaking();
  setCanary(false);
  await fleet.settle(60 * MINUTE_MS);
  expect(await codes()).toContain('Halted');
  secrets.put('db', { password: 'mended' });
  await fleet.settle(2 * MINUTE_MS);
  expect(await codes()).toEqual([]);
});

test('a rollout is not stalled by a long pause', async () => {
  const { fleet, deploy, codes } = await soaking();
  await deploy({ ...IN_WAVES, paused: true });
  await fleet.advance(60 * MINUTE_MS);
  fleet.events.length = 0;
  await deploy(IN_WAVES);
  expect([await codes(), fleet.events.filter(({ type }) => type === 'Replication Failed')]).toEqual([[], []]);
});

test('a wave waits for a Rollout that is restarting, when Rollouts may no longer be listed', async () => {
  const { fleet, hub, prod, secrets, deploy, codes } = await soaking();
  await deploy({ ...IN_WAVES, rollout: { waves: [{ clusters: ['hub'] }], timeout: '5m' } });
  await fleet.settle(5 * MINUTE_MS);
  hub.addWorkload('app/argo', ['db'], { kind: 'Rollout' });
  await fleet.advance(MINUTE_MS);
  hub.workloads.delete('app/web');
  hub.setPodsStart(false);
  secrets.put('db', { password: 'worse' });
  await fleet.advance(MINUTE_MS);
  expect(hub.workloads.get('app/argo')!.restarts).toHaveLength(1);
  fleet.inject({ method: 'listRollouts' }, { kind: 'fail', code: 'Forbidden' });
  await fleet.advance(10 * MINUTE_MS);
  expect(prod.read('app/db')).toEqual(BAD);
  expect(await codes()).toEqual(expect.arrayContaining(['Forbidden', 'Halted']));
});

test('a copy that is given up passes to its successor once the wave comes, with no sweep', async () => {
  const fleet = new Fleet();
  const [hub, prod] = [fleet.cluster('hub'), fleet.cluster('prod')];
  hub.putNamespace('app');
  for (const name of ['app', 'other']) prod.putNamespace(name, { db: 'yes' });
  fleet.secretsManager.put('db', GOOD);
  const holder = {
    ...DB,
    to: [{ clusters: ['prod'], namespaces: { matchLabels: { db: 'yes' } }, name: 'db' }],
  };
  const successor: Replication = {
    ...DB,
    name: 'next',
    from: { secretsManager: { name: 'next' } },
    onSourceDeleted: 'delete',
    rollout: { waves: [{ clusters: ['hub'], soak: '10m' }] },
  };
  const clusters = ['hub', 'prod'].map((name) => ({ name, eks: { name } }));
  await fleet.deploy({ ...configOf(holder, successor), clusters });
  await fleet.settle(30 * MINUTE_MS);
  fleet.secretsManager.put('next', { password: 'next' });
  await fleet.advance(MINUTE_MS);
  prod.putNamespace('app', {});
  await fleet.advance(MINUTE_MS);
  expect(prod.read('app/db')).toEqual(GOOD);
  await fleet.advance(60 * MINUTE_MS);
  expect(prod.read('app/db')).toEqual({ password: 'next' });
});
