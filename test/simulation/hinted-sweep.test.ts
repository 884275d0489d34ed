// A sweep that stands in for a namespace's event does that event's work. No scheduled sweep follows it here.
import { describe, expect, test } from 'vitest';
import { DB, GOOD } from './db-fleet.js';
import { configOf, Fleet, sweepFunction } from './fleet.js';

const HOUR_MS = 3_600_000;
const WAVES = { rollout: { waves: [{ clusters: ['canary'], soak: '10m' }] } };
const NARROW = { to: [{ clusters: ['*'], namespaces: ['app'], name: 'db' }] };
const SET = {
  from: { secretsManager: { pattern: '{name}', tags: { share: 'yes' } } },
  to: [{ clusters: ['*'], namespaces: ['app*'] }],
};

function twoClusters() {
  const fleet = new Fleet();
  const clusters = ['canary', 'hub'].map((name) => ({ name, eks: { name } }));
  for (const { name } of clusters) for (const it of ['app', 'app-1']) fleet.cluster(name).putNamespace(it);
  fleet.secretsManager.put('db', GOOD);
  const deploy = (edit = {}) => fleet.deploy({ ...configOf({ ...DB, ...edit }), clusters });
  const rest = () => fleet.settle(HOUR_MS);
  return { fleet, hub: fleet.cluster('hub'), deploy, rest };
}

const listsNamespacesOfHub =
  (kind: string) =>
  ({ method, cluster, by }) =>
    method === 'listNamespaces' && cluster === 'hub' && by.job?.kind === kind;

/** Runs `act` while the next copy in `hub` is created. By then its delivery has listed the namespaces. */
function duringNextDelivery(fleet: Fleet, act: () => void) {
  let hasBegun = false;
  fleet.inject(
    (call) => {
      if (hasBegun || call.method !== 'createSecret' || call.cluster !== 'hub') return false;
      fleet.clock.after(1000, act);
      return (hasBegun = true);
    },
    { kind: 'stall', ms: 18_000 },
  );
}

/** Each prepares the fleet, and returns the change that brings the delivery. */
const DELIVERIES = {
  'a first delivery': ({ deploy }) => deploy,
  'the delivery of an edit': async ({ deploy, rest }) => {
    await deploy(NARROW);
    await rest();
    return deploy;
  },
  'the delivery of an edit that waited for a wave': async ({ deploy, rest }) => {
    await deploy({ ...NARROW, ...WAVES });
    await rest();
    await deploy(WAVES);
    return rest;
  },
  "the delivery of a set's member that has come back": async ({ fleet, hub, deploy, rest }) => {
    fleet.secretsManager.tag('db', { share: 'yes' });
    await deploy(SET);
    fleet.secretsManager.scheduleDeletion('db');
    await rest();
    hub.putNamespace('app-3');
    await rest();
    return () => fleet.secretsManager.restore('db');
  },
};

describe.each(Object.entries(DELIVERIES))(
  'a namespace that is made during %s gets its copy',
  (_, prepare) => {
    test.each([
      ['at once', () => {}],
      ['on its retry', (fleet) => fleet.inject(listsNamespacesOfHub('sweep'), { kind: 'fail' }, 1)],
    ])('from the sweep %s', async (_when, disturb) => {
      const fixture = twoClusters();
      const { fleet, hub, rest } = fixture;
      const change = await prepare(fixture);
      fleet.inject(listsNamespacesOfHub('namespace'));
      duringNextDelivery(fleet, () => {
        disturb(fleet);
        hub.putNamespace('app-2');
      });
      await change();
      await rest();
      expect(hub.read('app-2/db')).toEqual(GOOD);
    });
  },
);

test('a scheduled sweep does not take the place of one that stands in for an event', async () => {
  const { fleet, hub, deploy, rest } = twoClusters();
  fleet.inject(listsNamespacesOfHub('namespace'));
  duringNextDelivery(fleet, () => {
    // The scheduled sweep is first in the queue, and begins well after the event.
    fleet.inject(
      ({ by }) => by.job?.kind === 'sweep' && by.job.cluster === 'hub',
      { kind: 'stall', ms: 8000 },
      1,
    );
    fleet.invoke(sweepFunction, () => {});
    fleet.clock.after(1000, () => hub.putNamespace('app-2'));
  });
  await deploy();
  await rest();
  expect(hub.read('app-2/db')).toEqual(GOOD);
});
