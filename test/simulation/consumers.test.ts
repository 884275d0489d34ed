// "Restarts completed" is judged by the pods, and only the workloads that need a restart get one.
import { expect, test } from 'vitest';
import { Fleet } from './fleet.js';

const MINUTE_MS = 60_000;
const NAMESPACES = ['app', 'app-2'];

async function deployed({ restart = true, rollout, namespaces = NAMESPACES, maxDeletes } = {}) {
  const fleet = new Fleet();
  const [hub, prod] = ['hub', 'prod'].map((name) => fleet.cluster(name));
  for (const cluster of [hub, prod]) for (const name of namespaces) cluster.putNamespace(name);
  fleet.secretsManager.put('db', { a: '1', b: '1' });
  const deploy = (fields = {}) =>
    fleet.deploy({
      name: 'test',
      maxDeletes,
      clusters: ['hub', 'prod'].map((name) => ({ name, eks: { name } })),
      replications: [
        {
          name: 'db',
          from: { secretsManager: { name: 'db' } },
          to: [{ clusters: ['*'], namespaces: ['app*'] }],
          restart,
          rollout,
          ...fields,
        },
      ],
    });
  await deploy();
  const status = () => fleet.status();
  return {
    fleet,
    hub,
    prod,
    deploy,
    rotate: async (a = '2') => {
      await fleet.advance(10 * MINUTE_MS);
      fleet.secretsManager.put('db', { a, b: '1' });
      await fleet.settle(MINUTE_MS);
    },
    problems: async () => (await status()).problems,
    codes: async () => (await status()).problems.map(({ code, subject }) => `${code} ${subject}`).toSorted(),
    restarts: (name: string) => hub.workloads.get(`app/${name}`).restarts.length,
    /** Whether the newest revision has had its `Restarts Completed`. */
    isClaimed: () => {
      const last = (wanted: string) => fleet.events.findLast(({ type }) => type === wanted)?.detail.revision;
      return last('Restarts Completed') === last('Replication Completed');
    },
    behind: async (scope: object) => {
      const ask = fleet.startWait(scope);
      await ask();
      await fleet.settle();
      return (await ask()).behind;
    },
  };
}

test.each([
  ['a bare pod', ({ apps }) => apps.addPod('app/it', 'Pod', ['db']), 'No controller'],
  ['a Job', ({ apps }) => apps.addPod('app/it', 'Job', ['db']), "A Job's pods"],
  [
    "another controller's pod",
    ({ apps }) => apps.addPod('app/it', 'StrimziPodSet', ['db']),
    'this StrimziPodSet',
  ],
  [
    'a workload that opted out',
    (hub) => hub.addWorkload('app/it', ['db'], { annotations: { 'secretcast.dev/restart': 'false' } }),
    'annotated',
  ],
  ['a paused Deployment', (hub) => hub.addWorkload('app/it', ['db'], { holdback: 'paused' }), 'paused'],
  [
    'an OnDelete StatefulSet',
    (hub) => hub.addWorkload('app/it', ['db'], { kind: 'StatefulSet', holdback: 'onDelete' }),
    'OnDelete',
  ],
  [
    "an operator's workload",
    (hub) => hub.addWorkload('app/it', ['db'], { operator: { kind: 'Kafka', name: 'main' } }),
    'Kafka main',
  ],
])('%s is named, and holds the claim back until its pod is replaced', async (_name, add, reason) => {
  const { fleet, hub, rotate, problems, isClaimed, behind } = await deployed();
  add(hub);
  await rotate();
  const stale = [{ code: 'ConsumersStale', subject: 'hub/app/it', cause: expect.stringContaining(reason) }];
  expect(await problems()).toMatchObject(stale);
  expect(await behind({ restarts: true })).toMatchObject(stale);
  expect([isClaimed(), await behind({}), await behind({ restarts: true, namespace: 'app-2' })]).toEqual([
    false,
    [],
    [],
  ]);

  hub.apps.replacePods('app/it');
  await fleet.settle(MINUTE_MS);
  expect([isClaimed(), await problems()]).toEqual([true, []]);
});

test('workloads that cannot roll take no slot and halt no wave', async () => {
  const { hub, prod, rotate, codes, restarts } = await deployed({
    rollout: { waves: [{ clusters: ['hub'] }] },
  });
  const stuck = ['a', 'b', 'c', 'd', 'e'];
  for (const name of stuck)
    hub.addWorkload(`app/${name}`, ['db'], { holdback: name < 'd' ? 'onDelete' : 'paused' });
  hub.addWorkload('app/web', ['db']);
  await rotate('2');
  await rotate('3');
  expect([restarts('web'), prod.read('app/db').a]).toEqual([2, '3']);
  expect(await codes()).toEqual(stuck.map((name) => `ConsumersStale hub/app/${name}`));
});

test('restarts that are refused leave their slots to others', async () => {
  const { fleet, hub, rotate, restarts } = await deployed();
  for (const name of ['a', 'b', 'c', 'd', 'e', 'f', 'web']) hub.addWorkload(`app/${name}`, ['db']);
  fleet.inject(({ method, subject }) => method === 'restartWorkload' && subject !== 'app/web', {
    kind: 'fail',
    code: 'AdmissionDenied',
  });
  await rotate();
  expect(restarts('web')).toBe(1);
});

test('only the readers of a changed key restart, and those that reload never do', async () => {
  const { hub, rotate, restarts, isClaimed } = await deployed();
  for (const key of ['a', 'b'])
    hub.addWorkload(`app/${key}`, [{ name: 'db', keys: [key], isOptional: false }]);
  hub.addWorkload('app/reloads', ['db'], { annotations: { 'secretcast.dev/reloads': 'true' } });
  hub.addWorkload('app/rollout', ['db'], { kind: 'Rollout' });
  hub.apps.addPod('app/bare', 'Pod', [{ name: 'db', keys: ['b'], isOptional: false }]);
  await rotate('2');
  await rotate('3');
  expect([...['a', 'b', 'reloads', 'rollout'].map(restarts), isClaimed()]).toEqual([2, 0, 0, 2, true]);
});

test('a first copy restarts the pod that started without it, and not the one that waited', async () => {
  const { fleet, hub, restarts } = await deployed({ namespaces: [] });
  hub.putNamespace('app');
  hub.addWorkload('app/optional', [{ name: 'db', isOptional: true }]);
  hub.addWorkload('app/required', ['db']);
  await fleet.settle();
  expect(['optional', 'required'].map(restarts)).toEqual([1, 0]);
});

test.each([
  ['the same data', '1', 0],
  ['other data', '2', 1],
])('a copy that is deleted and made again with %s', async (_name, a, expected) => {
  const { fleet, hub, restarts, isClaimed } = await deployed();
  hub.addWorkload('app/web', ['db']);
  await fleet.advance(10 * MINUTE_MS);
  const endSilence = fleet.dropEvents();
  hub.deleteSecret('app/db');
  if (a !== '1') fleet.secretsManager.put('db', { a, b: '1' });
  await fleet.advance(MINUTE_MS);
  endSilence();
  await fleet.sweep();
  await fleet.settle(MINUTE_MS);
  expect([hub.read('app/db').a, restarts('web'), isClaimed()]).toEqual([a, expected, true]);
});

test('a deleted copy whose repair failed is no first copy when it comes back with a new value', async () => {
  const { fleet, hub, restarts, isClaimed } = await deployed();
  await fleet.advance(10 * MINUTE_MS - (fleet.clock.now % 1000));
  // All of this falls in one second, so the pod's start time cannot show that it read the deleted copy.
  hub.addWorkload('app/web', ['db']);
  const allowCreates = fleet.inject({ method: 'createSecret' });
  hub.deleteSecret('app/db');
  await fleet.advance(400);
  allowCreates();
  fleet.secretsManager.put('db', { a: '2', b: '1' });
  await fleet.settle(MINUTE_MS);
  expect([hub.read('app/db').a, restarts('web'), isClaimed()]).toEqual(['2', 1, true]);
});

test('turning restart on restarts the pods that missed a rotation, and no others', async () => {
  const { fleet, hub, deploy, rotate, restarts, isClaimed } = await deployed({ restart: false });
  hub.addWorkload('app/old', ['db']);
  await rotate();
  hub.addWorkload('app/new', ['db']);
  await deploy({ restart: true });
  await fleet.settle(MINUTE_MS);
  expect([...['old', 'new'].map(restarts), isClaimed()]).toEqual([1, 0, true]);
});

test('turning restart on restarts a pod that missed a rotation in the second in which the copy was made', async () => {
  const { fleet, hub, deploy, isClaimed } = await deployed({ restart: false });
  await fleet.advance(1000 - (fleet.clock.now % 1000));
  hub.putNamespace('app-3');
  hub.addWorkload('app-3/web', ['db']);
  await fleet.advance(300);
  fleet.secretsManager.put('db', { a: '2', b: '1' });
  await fleet.settle(MINUTE_MS);
  await deploy({ restart: true });
  await fleet.settle(MINUTE_MS);
  expect([hub.workloads.get('app-3/web').restarts.length, isClaimed()]).toEqual([1, true]);
});

test('without the right to list pods, restarts and waves go on, and nothing is claimed until it is given', async () => {
  const { fleet, hub, prod, rotate, problems, restarts, isClaimed } = await deployed({
    rollout: { waves: [{ clusters: ['hub'] }] },
  });
  hub.apps.isDenied = true;
  hub.addWorkload('app/web', ['db']);
  hub.addWorkload('app/rollout', ['db'], { kind: 'Rollout' });
  await rotate();
  expect([restarts('web'), restarts('rollout'), prod.read('app/db').a, isClaimed()]).toEqual([
    1,
    0,
    '2',
    false,
  ]);
  expect(await problems()).toMatchObject([
    { code: 'Forbidden', fix: expect.stringContaining('secretcast manifests hub') },
  ]);

  hub.apps.isDenied = false;
  await fleet.settle(5 * MINUTE_MS);
  expect([restarts('web'), restarts('rollout'), isClaimed(), await problems()]).toEqual([1, 1, true, []]);
});

test('a workload that is past its progress deadline is named at once', async () => {
  const { fleet, hub, rotate, problems } = await deployed();
  hub.addWorkload('app/web', ['db']);
  hub.setPodsStart(false);
  await rotate();
  expect(await problems()).toEqual([]);
  hub.workloads.set('app/web', { ...hub.workloads.get('app/web'), hasGivenUp: true });
  await fleet.advance(20_000);
  expect(await problems()).toMatchObject([
    { code: 'RestartStalled', cause: expect.stringContaining('progress deadline') },
  ]);
});

test('pods are listed only where a copy is, and again only where something is awaited', async () => {
  const { fleet, hub, rotate } = await deployed({ namespaces: [...NAMESPACES, 'other'] });
  hub.apps.addPod('app/bare', 'Pod', ['db']);
  const calls = fleet.recordCalls();
  await rotate();
  hub.putNamespace('app-3');
  await fleet.settle();
  const lists = (namespace: string) =>
    calls.filter(
      ({ method, cluster, subject }) => method === 'listPods' && cluster === 'hub' && subject === namespace,
    ).length;
  expect(['other', 'app-2', 'app-3'].map(lists)).toEqual([0, 1, 1]);
  expect(lists('app')).toBeGreaterThan(1);
});

test('a copy that is deleted in the middle of a restart does not end it', async () => {
  const { fleet, hub, rotate, isClaimed } = await deployed();
  hub.addWorkload('app/web', ['db']);
  hub.setPodsStart(false);
  await rotate();
  fleet.dropEvents();
  hub.deleteSecret('app/db');
  await fleet.settle(5 * MINUTE_MS);
  expect([isClaimed(), hub.read('app/db')]).toEqual([false, { a: '2', b: '1' }]);
  hub.setPodsStart(true);
  await fleet.settle(10 * MINUTE_MS);
  expect(isClaimed()).toBe(true);
});

test('nor does one that goes before its pods could be listed, and is not made again at once', async () => {
  const { fleet, hub, rotate, restarts, isClaimed } = await deployed();
  hub.addWorkload('app/web', ['db']);
  await fleet.advance(10 * MINUTE_MS);
  const allowLists = fleet.inject({ method: 'listPods' }, { kind: 'fail', code: 'Throttled' });
  await rotate();
  const allowCreates = fleet.inject({ method: 'createSecret' });
  hub.deleteSecret('app/db');
  await fleet.advance(1000);
  allowLists();
  await fleet.advance(10 * MINUTE_MS);
  expect([restarts('web'), isClaimed()]).toEqual([0, false]);
  allowCreates();
  await fleet.settle(20 * MINUTE_MS);
  expect([restarts('web'), isClaimed()]).toEqual([1, true]);
});

test('nor does a copy that stays away for a while', async () => {
  const { fleet, hub, rotate, isClaimed } = await deployed();
  hub.apps.addPod('app/it', 'Pod', ['db']);
  await rotate();
  const allowCreates = fleet.inject({ method: 'createSecret' });
  hub.deleteSecret('app/db');
  await fleet.advance(3 * MINUTE_MS);
  allowCreates();
  await fleet.advance(6 * MINUTE_MS);
  expect([isClaimed(), hub.read('app/db')]).toEqual([false, { a: '2', b: '1' }]);
});

const ONLY_APP_2 = { to: [{ clusters: ['*'], namespaces: ['app-2'] }] };

test.each([
  ['a namespace', [{ clusters: ['*'], namespaces: ['apq*'] }]],
  ['a cluster', [{ clusters: ['prod'], namespaces: ['app*'] }]],
])('a copy in %s whose delete is held keeps the old value, so nothing is claimed', async (_name, to) => {
  const { hub, deploy, rotate, isClaimed, behind, restarts } = await deployed({ maxDeletes: 0 });
  hub.addWorkload('app/web', ['db']);
  await deploy({ to });
  await rotate();
  expect([hub.read('app/db').a, isClaimed(), restarts('web')]).toEqual(['1', false, 0]);
  expect(await behind({ restarts: true })).not.toEqual([]);
  await deploy();
  await rotate('3');
  expect([isClaimed(), hub.apps.podsOf('app/web').length]).toEqual([true, 1]);
});

test('a pod that is stale stays so when its copy is removed', async () => {
  const { fleet, hub, deploy, rotate, isClaimed, problems } = await deployed();
  const pod = hub.apps.addPod('app/it', 'Pod', ['db']);
  await rotate();
  await deploy(ONLY_APP_2);
  await fleet.settle(20 * MINUTE_MS);
  expect([hub.read('app/db'), isClaimed()]).toEqual([undefined, false]);
  expect(await problems()).toMatchObject([
    { code: 'ConsumersStale', cause: expect.stringContaining('no longer wanted') },
  ]);
  hub.apps.deletePod(pod);
  await fleet.settle(20 * MINUTE_MS);
  expect([isClaimed(), await problems()]).toEqual([true, []]);
});

test.each([
  ['a volume', [{ mount: 'volume' }], 0],
  ['a subPath', [{ mount: 'subPath' }], 1],
  [
    'its environment, beside files of another Secret',
    [{}, { name: 'tls', mount: 'volume', isOptional: true }],
    1,
  ],
  ['its environment, with no files', [{}], 0],
])('a workload that reloads and reads %s', async (_name, uses, count) => {
  const { hub, rotate, restarts, isClaimed } = await deployed();
  const annotations = { 'secretcast.dev/reloads': 'true' };
  hub.addWorkload(
    'app/web',
    uses.map((use) => ({ name: 'db', isOptional: false, ...use })),
    { annotations },
  );
  await rotate();
  expect([restarts('web'), isClaimed()]).toEqual([count, true]);
});

test('a workload that is down for its own reasons is not blamed on a key that it does not read', async () => {
  const { fleet, hub, prod, problems, isClaimed } = await deployed({
    rollout: { waves: [{ clusters: ['hub'] }] },
  });
  hub.addWorkload('app/web', [{ name: 'db', keys: ['b'], isOptional: false }]);
  await fleet.advance(10 * MINUTE_MS);
  fleet.secretsManager.put('db', { a: '1', b: '2' });
  await fleet.settle(10 * MINUTE_MS);
  hub.workloads.set('app/web', { ...hub.workloads.get('app/web'), available: false });
  fleet.secretsManager.put('db', { a: '2', b: '2' });
  await fleet.settle(20 * MINUTE_MS);
  expect([prod.read('app/db').a, isClaimed(), await problems()]).toEqual(['2', true, []]);
});

test('a copy that is put back restarts no pod that had read it, nor the readers of other keys', async () => {
  const { fleet, hub, rotate, restarts, codes } = await deployed();
  hub.addWorkload('app/web', [{ name: 'db', keys: ['b'], isOptional: true }]);
  hub.apps.addPod('app/it', 'Pod', ['db']);
  await rotate();
  hub.deleteSecret('app/db');
  await fleet.settle(10 * MINUTE_MS);
  expect([hub.read('app/db').a, restarts('web'), await codes()]).toEqual([
    '2',
    0,
    ['ConsumersStale hub/app/it'],
  ]);
});

test('pods that were replaced while others queued stay fresh, also when a label is deployed', async () => {
  const { fleet, hub, deploy, restarts, isClaimed } = await deployed();
  for (let index = 0; index < 30; index++) hub.addWorkload(`app/web-${index}`, ['db']);
  hub.addWorkload('app/it', ['db'], { operator: { kind: 'Kafka', name: 'main' } });
  await fleet.advance(10 * MINUTE_MS);
  fleet.secretsManager.put('db', { a: '2', b: '1' });
  await fleet.advance(10_000);
  for (const name of ['it', 'web-29']) hub.apps.replacePods(`app/${name}`);
  await fleet.advance(5000);
  await deploy({ secret: { labels: { tier: 'db' } } });
  await fleet.settle(20 * MINUTE_MS);
  expect([isClaimed(), restarts('web-28'), restarts('web-29')]).toEqual([true, 1, 0]);
});

test('the lists of pods grow with the namespaces, and not with their square', async () => {
  const listsFor = async (size: number) => {
    const namespaces = Array.from({ length: size }, (_, index) => `app-${index}`);
    const { fleet, hub, rotate, isClaimed } = await deployed({ namespaces });
    for (const name of namespaces) hub.addWorkload(`${name}/web`, ['db']);
    const calls = fleet.recordCalls();
    await rotate();
    await fleet.settle(30 * MINUTE_MS);
    expect(isClaimed()).toBe(true);
    return calls.filter(({ method }) => method === 'listPods').length;
  };
  expect((await listsFor(300)) / (await listsFor(30))).toBeLessThan(14);
});

test('a replacement that is interrupted restarts its consumers, even where pods may not be listed', async () => {
  const { fleet, hub, rotate, restarts } = await deployed();
  hub.addWorkload('app/web', ['db']);
  hub.apps.isDenied = true;
  hub.putSecret('app/db', { immutable: true });
  fleet.inject(
    ({ method, isDryRun, cluster }) => method === 'createSecret' && !isDryRun && cluster === 'hub',
    undefined,
    1,
  );
  await rotate();
  await fleet.settle(5 * MINUTE_MS);
  expect([hub.read('app/db').a, restarts('web')]).toEqual(['2', 1]);
});

const OPTIONAL_B = [{ name: 'db', keys: ['b'], isOptional: true }];

/** Runs once, between the next delete of the hub's copy and its create. */
function inNextGap(fleet: Fleet, act: () => void): void {
  let isDone = false;
  fleet.watchers.push({
    secretChanged: ({ name }, { before, after }) => {
      if (isDone || after || name !== 'hub' || before?.namespace !== 'app') return;
      isDone = true;
      act();
    },
  });
}

test.each([
  ['another key', ({ rotate }) => rotate()],
  ['only the type', ({ deploy }) => deploy({ secret: { type: 'example.com/custom' } })],
])(
  'a replacement that changes %s restarts the pod that started in its gap, and no other',
  async (_name, change) => {
    const setup = await deployed();
    const { fleet, hub, restarts, isClaimed } = setup;
    hub.addWorkload('app/earlier', OPTIONAL_B);
    hub.putSecret('app/db', { immutable: true });
    await fleet.advance(10 * MINUTE_MS);
    inNextGap(fleet, () => {
      hub.addWorkload('app/optional', OPTIONAL_B);
      hub.addWorkload('app/required', [{ name: 'db', keys: ['b'], isOptional: false }]);
    });
    await change(setup);
    await fleet.settle(MINUTE_MS);
    expect([...['optional', 'required', 'earlier'].map(restarts), isClaimed()]).toEqual([1, 0, 0, true]);
  },
);

test('a pod that started in a gap stays stale through later replacements, and then the gaps are forgotten', async () => {
  const { fleet, hub, rotate, codes, isClaimed } = await deployed();
  const replace = (a: string) => {
    hub.putSecret('app/db', { immutable: true });
    return rotate(a);
  };
  inNextGap(fleet, () => hub.apps.addPod('app/it', 'Pod', OPTIONAL_B));
  await replace('2');
  await replace('3');
  expect([isClaimed(), await codes()]).toEqual([false, ['ConsumersStale hub/app/it']]);

  hub.apps.replacePods('app/it');
  await fleet.settle(20 * MINUTE_MS);
  await replace('4');
  const mark = hub.secrets.get('app/db').annotations['secretcast.dev/changes'];
  expect([isClaimed(), mark.match(/restore/g).length]).toEqual([true, 1]);
});
