// A wave's timeout stands still while the source does not give its value, and runs on otherwise.
import { expect, test } from 'vitest';
import { DB, GOOD } from './db-fleet.js';
import { configOf, Fleet } from './fleet.js';

const MINUTE_MS = 60_000;
const NEXT = { password: 'next' };

/** At rest, with a workload in the canary `hub`. The soak and the timeout are ten minutes each. */
async function atRest({ isSourceInHub = false, canaries = ['hub'] } = {}) {
  const fleet = new Fleet();
  const clusters = [...canaries, 'prod'].map((name) => ({ name, eks: { name } }));
  for (const { name } of clusters) fleet.cluster(name).putNamespace('app');
  const [hub, prod] = [fleet.cluster('hub'), fleet.cluster('prod')];
  hub.putNamespace('sources');
  const put = (data) =>
    isSourceInHub ? hub.putSecret('sources/db', { data }) : fleet.secretsManager.put('db', data);
  const from = isSourceInHub ? { kubernetes: { cluster: 'hub', namespace: 'sources', name: 'db' } } : DB.from;
  const rollout = { waves: [{ clusters: canaries, soak: '10m' }] };
  const deploy = (edit = {}, hubEdit = {}) =>
    fleet.deploy({
      ...configOf({ ...DB, from, restart: true, rollout, ...edit }),
      clusters: clusters.map((it) => (it.name === 'hub' ? { ...it, ...hubEdit } : it)),
    });
  put(GOOD);
  await deploy();
  await fleet.settle(30 * MINUTE_MS);
  hub.addWorkload('app/web', ['db']);
  await fleet.advance(MINUTE_MS);
  const codes = async () => [...new Set((await fleet.status()).problems.map(({ code }) => code))];
  return {
    fleet,
    hub,
    put,
    deploy,
    codes,
    /** The canary is out of reach while the change is accepted, and by then the source has gone wrong. */
    changeThen: async <T>(change: () => unknown, goWrong: () => T) => {
      const reach = fleet.inject({ cluster: 'hub' });
      await change();
      await fleet.advance(5000);
      const result = goWrong();
      reach();
      return result;
    },
    ending: async () => {
      await fleet.settle(60 * MINUTE_MS);
      return [await codes(), prod.read('app/db')];
    },
  };
}

test.each([
  ['a new value', ['describe', 'getValue']],
  ['a new value', ['getValue']],
  ['an edit', ['describe', 'getValue']],
])('the wave of %s neither halts nor stalls while the source refuses %j', async (change, methods) => {
  const { fleet, put, deploy, codes, changeThen, ending } = await atRest();
  const mends = await changeThen(
    () => (change === 'an edit' ? deploy({ secret: { template: NEXT } }) : put(NEXT)),
    () => methods.map((method) => fleet.inject({ method })),
  );
  await fleet.advance(45 * MINUTE_MS);
  expect(await codes()).toEqual(['SourceUnavailable']);
  for (const mend of mends) mend();
  expect(await ending()).toEqual([[], NEXT]);
});

test('a canary that is down from the last value does not halt the next, which it cannot read yet', async () => {
  const { fleet, hub, put, changeThen, ending } = await atRest();
  hub.setPodsStart(false);
  put({ password: 'bad' });
  await fleet.advance(2 * MINUTE_MS);
  const mend = await changeThen(
    () => put(NEXT),
    () => fleet.inject({ method: 'getValue' }),
  );
  await fleet.advance(20 * MINUTE_MS);
  mend();
  hub.setPodsStart(true);
  expect(await ending()).toEqual([[], NEXT]);
});

test('a source that is deleted before the canary reads it rolls out once it is restored', async () => {
  const { fleet, put, changeThen, ending } = await atRest();
  await changeThen(
    () => put(NEXT),
    () => fleet.secretsManager.scheduleDeletion('db'),
  );
  await fleet.advance(20 * MINUTE_MS);
  fleet.secretsManager.restore('db');
  expect(await ending()).toEqual([[], NEXT]);
});

test('an outage of a cluster that is both source and canary halts nothing if it begins before the write', async () => {
  const { fleet, put, ending } = await atRest({ isSourceInHub: true });
  let isOut = false;
  const mend = fleet.inject(({ cluster, by }) => cluster === 'hub' && (isOut ||= by.job?.kind === 'deliver'));
  put(NEXT);
  await fleet.advance(20 * MINUTE_MS);
  mend();
  expect(await ending()).toEqual([[], NEXT]);
});

test.each(['describe', 'getValue'])(
  'a canary that stays down halts its wave, though %s fails now and then',
  async (method) => {
    const { fleet, hub, put, ending } = await atRest();
    hub.setPodsStart(false);
    put(NEXT);
    for (let step = 1; step <= 180; step += 1) {
      await fleet.advance(10_000);
      if (step % 24 > 0) continue;
      // A `wait` has the source observed, and a new namespace has its value read.
      fleet.inject({ method }, { kind: 'fail' }, 2);
      if (method === 'describe') await fleet.startWait({})();
      else hub.putNamespace(`app-${step}`);
    }
    hub.setPodsStart(true);
    expect(await ending()).toEqual([['Halted'], GOOD]);
  },
);

test('a canary that stays down halts on time, though another cluster of its wave reads the value only at times', async () => {
  const { fleet, hub, put, codes } = await atRest({ canaries: ['hub', 'edge'] });
  fleet.inject({ cluster: 'edge', method: 'updateSecret' }, { kind: 'fail', code: 'AdmissionDenied' });
  hub.setPodsStart(false);
  put(NEXT);
  await fleet.advance(MINUTE_MS);
  let reads = 0;
  fleet.inject(({ method, by }) => method === 'getValue' && by.job?.cluster === 'edge' && reads++ % 2 === 0);
  await fleet.advance(10 * MINUTE_MS);
  expect(await codes()).toContain('Halted');
});

/** Each makes the source go wrong after `NEXT` was put, and returns what mends it. */
const SOURCE_FAULTS = {
  unreadable: async (fleet: Fleet) => {
    const mend = fleet.inject({ method: 'describe' });
    await fleet.startWait({})();
    return mend;
  },
  held: async (fleet: Fleet) => {
    fleet.secretsManager.put('db', {});
    return () => fleet.secretsManager.rollBack('db');
  },
};

test.each(['unreadable', 'held'] as const)(
  'a canary that stays down halts on time while the source is %s',
  async (fault) => {
    const { fleet, hub, put, codes, ending } = await atRest();
    hub.setPodsStart(false);
    put(NEXT);
    await fleet.advance(MINUTE_MS);
    const mend = await SOURCE_FAULTS[fault](fleet);
    await fleet.advance(10 * MINUTE_MS);
    expect(await codes()).toContain('Halted');
    hub.setPodsStart(true);
    await fleet.advance(10 * MINUTE_MS);
    mend();
    expect(await ending()).toEqual([['Halted'], GOOD]);
  },
);

test.each(['unreadable', 'held'] as const)(
  'a canary that comes up in time does not halt, however long the source is %s',
  async (fault) => {
    const { fleet, hub, put, ending } = await atRest();
    hub.setPodsStart(false);
    put(NEXT);
    await fleet.advance(MINUTE_MS);
    const mend = await SOURCE_FAULTS[fault](fleet);
    await fleet.advance(MINUTE_MS);
    hub.setPodsStart(true);
    await fleet.advance(30 * MINUTE_MS);
    // A `wait` has the workloads checked again, and until then they do not count as healthy.
    await fleet.startWait({})();
    await fleet.advance(MINUTE_MS);
    mend();
    expect(await ending()).toEqual([[], NEXT]);
  },
);

const setAvailable = (hub, available: boolean) =>
  hub.workloads.set('app/web', { ...hub.workloads.get('app/web'), available });

test.each(['unreadable', 'held'] as const)(
  'a canary that is down when its soak ends halts, though the source is %s until it has recovered',
  async (fault) => {
    const { fleet, hub, put, ending } = await atRest();
    put(NEXT);
    await fleet.advance(3 * MINUTE_MS);
    const mend = await SOURCE_FAULTS[fault](fleet);
    await fleet.advance(2 * MINUTE_MS);
    setAvailable(hub, false);
    await fleet.advance(40 * MINUTE_MS);
    setAvailable(hub, true);
    await fleet.advance(MINUTE_MS);
    mend();
    expect(await ending()).toEqual([['Halted'], GOOD]);
  },
);

test.each([
  ['unreadable', '10m'],
  ['unreadable', undefined],
  ['held', '10m'],
  ['held', undefined],
] as const)(
  'a canary that goes down after its last check halts once the source is no longer %s, with the soak %s',
  async (fault, soak) => {
    const { fleet, hub, put, deploy, ending } = await atRest();
    await deploy({ rollout: { waves: [{ clusters: ['hub'], soak }] } });
    await fleet.settle(30 * MINUTE_MS);
    // Without a soak, only slow pods keep the wave open until the source goes wrong.
    hub.setPodsStart(soak !== undefined);
    put(NEXT);
    await fleet.advance(3 * MINUTE_MS);
    const mend = await SOURCE_FAULTS[fault](fleet);
    hub.setPodsStart(true);
    await fleet.advance(15 * MINUTE_MS);
    await fleet.startWait({})();
    await fleet.advance(2 * MINUTE_MS);
    setAvailable(hub, false);
    await fleet.advance(30 * MINUTE_MS);
    mend();
    expect(await ending()).toEqual([expect.arrayContaining(['Halted']), GOOD]);
  },
);

test('a canary that goes down during a source fault is seen, though its wave was waiting for another', async () => {
  const { fleet, hub, put, deploy, ending } = await atRest({ canaries: ['hub', 'edge'] });
  const edge = fleet.cluster('edge');
  edge.addWorkload('app/web', ['db']);
  await deploy({ rollout: { waves: [{ clusters: ['hub', 'edge'] }] } });
  await fleet.settle(30 * MINUTE_MS);
  edge.setPodsStart(false);
  put(NEXT);
  await fleet.advance(2 * MINUTE_MS);
  const mend = await SOURCE_FAULTS.unreadable(fleet);
  await fleet.advance(MINUTE_MS);
  setAvailable(hub, false);
  await fleet.advance(3 * MINUTE_MS);
  mend();
  await fleet.advance(MINUTE_MS);
  edge.setPodsStart(true);
  expect(await ending()).toEqual([expect.arrayContaining(['Halted']), GOOD]);
});

test('an edit passes its wave while the source is held, though each check waits long in the queue', async () => {
  const { fleet, deploy, ending } = await atRest();
  await deploy({ secret: { template: NEXT } });
  await fleet.advance(3 * MINUTE_MS);
  await SOURCE_FAULTS.held(fleet);
  const send = fleet.queue.send.bind(fleet.queue);
  fleet.queue.send = (job) => {
    if (job.kind === 'deliver') fleet.clock.after(70_000, () => send(job));
    else send(job);
  };
  expect(await ending()).toEqual([['ChangeHeld'], NEXT]);
});

test.each([
  ['replication', [{ paused: true }]],
  ['canary', [{}, { paused: true }]],
])('the timeout begins again when the %s is resumed', async (_what, pause) => {
  const { fleet, hub, put, deploy, codes } = await atRest();
  hub.setPodsStart(false);
  put(NEXT);
  await fleet.advance(6 * MINUTE_MS);
  await deploy(...pause);
  await fleet.advance(6 * MINUTE_MS);
  await deploy();
  await fleet.advance(9 * MINUTE_MS);
  expect(await codes()).not.toContain('Halted');
  await fleet.advance(2 * MINUTE_MS);
  expect(await codes()).toContain('Halted');
});

test('a canary that stays paused halts its wave', async () => {
  const { fleet, put, deploy, ending } = await atRest();
  put(NEXT);
  await fleet.advance(2 * MINUTE_MS);
  await deploy({}, { paused: true });
  await fleet.advance(30 * MINUTE_MS);
  await deploy();
  expect(await ending()).toEqual([['Halted'], GOOD]);
});
