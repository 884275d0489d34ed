// Later work makes up for a message that was lost.
import { expect, test } from 'vitest';
import { DB, dbFleet, GOOD } from './db-fleet.js';

const HOUR_MS = 3_600_000;

test('a failed create is tried again, though its report and its retry both went to the dead letters', async () => {
  const { fleet, hub, deploy, codes } = dbFleet();
  await deploy(DB);
  await fleet.settle(HOUR_MS);
  fleet.weather = { ...fleet.weather, maxReceives: 3 };
  fleet.inject({ method: 'createSecret' }, { kind: 'fail' }, 1);
  // Every call fails from the moment that the failure is recorded.
  let isRecorded = false;
  const endOutage = fleet.inject(
    ({ method, subject }) => {
      const isDown = isRecorded;
      isRecorded ||= method === 'table.put' && subject === 'delivery/db/hub';
      return isDown;
    },
    { kind: 'fail' },
  );
  hub.putNamespace('app-2');
  await fleet.advance(24 * HOUR_MS);
  endOutage();
  await fleet.advance(HOUR_MS);
  expect(hub.read('app-2/db')).toBeUndefined();
  await fleet.sweep();
  expect([hub.read('app-2/db'), await codes()]).toEqual([GOOD, []]);
});

test('a copy goes when it is deselected again, though only `prune` saw that it was wanted in between', async () => {
  const { fleet, hub, deploy } = dbFleet();
  const select = (isSelected: boolean) => hub.putNamespace('app', isSelected ? { db: 'yes' } : {});
  select(true);
  hub.putNamespace('other', { db: 'yes' });
  await deploy({ ...DB, to: [{ clusters: ['*'], namespaces: { matchLabels: { db: 'yes' } }, name: 'db' }] });
  await fleet.settle(HOUR_MS);
  const allowDeletes = fleet.inject({ method: 'deleteSecret' });
  select(false);
  await fleet.advance(10_000);
  const resumeEvents = fleet.dropEvents();
  select(true);
  allowDeletes();
  await fleet.settle(HOUR_MS);
  expect(hub.read('app/db')).toEqual(GOOD);
  resumeEvents();
  select(false);
  await fleet.settle(HOUR_MS);
  expect(hub.read('app/db')).toBeUndefined();
});

test("a worker that outlives its message cannot leave a set's record with a timer that has already fired", async () => {
  const { fleet, hub, deploy, codes } = dbFleet();
  hub.putNamespace('src');
  hub.putSecret('src/db', { data: GOOD, labels: { share: 'yes' } });
  const secrets = { matchLabels: { share: 'yes' } };
  const from = { kubernetes: { cluster: 'hub', namespace: 'src', secrets } };
  await deploy({ name: 'shared', from, to: [{ clusters: ['*'], namespaces: ['app'] }] });
  await fleet.settle(HOUR_MS);
  fleet.inject({ method: 'getSecretMetadata', subject: 'src/other' }, { kind: 'fail', code: 'Forbidden' }, 1);
  fleet.inject({ method: 'sendLater' }, { kind: 'stall', ms: 30_000, afterEffect: true, outlives: true }, 1);
  hub.putSecret('src/other', { data: GOOD });
  await fleet.settle(HOUR_MS);
  expect(await codes()).toEqual([]);
});

test('a stray that a pause keeps does not make each new namespace prune the whole cluster', async () => {
  const { fleet, hub, deploy } = dbFleet();
  const to = (namespaces: string[]) => [{ clusters: ['*'], namespaces, name: 'db' }];
  hub.putNamespace('old');
  await deploy({ ...DB, to: to(['app*', 'old']) });
  await fleet.settle(HOUR_MS);
  await deploy(DB, { ...DB, name: 'rival', to: to(['old']), paused: true });
  await fleet.settle(HOUR_MS);
  const calls = fleet.recordCalls();
  for (const name of ['app-1', 'app-2', 'app-3']) {
    hub.putNamespace(name);
    await fleet.settle(HOUR_MS);
  }
  expect([hub.read('old/db'), hub.read('app-3/db')]).toEqual([GOOD, GOOD]);
  expect(
    calls.filter(({ method, subject }) => method === 'table.put' && subject === 'prune/hub').length,
  ).toBe(0);
});
