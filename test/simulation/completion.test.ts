// Nothing is called done, and no wave opens, while some copy, pod or member is still unaccounted for.
import { expect, test } from 'vitest';
import type { WaitOptions } from '../../shared/commands/wait.js';
import type { Config, Replication } from '../../shared/config/schema.js';
import { Fleet } from './fleet.js';
import type { Call } from './model/weather.js';

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;

const DB: Replication = {
  name: 'db',
  from: { secretsManager: { name: 'db' } },
  to: [{ clusters: ['*'], namespaces: ['app'], name: 'db' }],
};
const RESTARTING: Replication = { ...DB, restart: true };
const ONLY_HUB: Replication = { ...RESTARTING, to: [{ ...DB.to[0]!, clusters: ['hub'] }] };
const SOAK = { waves: [{ clusters: ['hub'], soak: '10m' }] };

const configOf = (replication: Replication, prod: object = {}, rest: Partial<Config> = {}): Config => ({
  name: 'test',
  clusters: [
    { name: 'hub', eks: { name: 'hub' } },
    { name: 'prod', eks: { name: 'prod' }, ...prod },
  ],
  replications: [replication],
  ...rest,
});

function setUp() {
  const fleet = new Fleet();
  const [hub, prod] = [fleet.cluster('hub'), fleet.cluster('prod')];
  for (const cluster of [hub, prod]) cluster.putNamespace('app');
  fleet.secretsManager.put('db', 'one');
  return {
    fleet,
    hub,
    prod,
    secrets: fleet.secretsManager,
    status: () => fleet.status(),
    rotate: async (value = 'two') => {
      await fleet.advance(10 * MINUTE_MS);
      fleet.events.length = 0;
      fleet.secretsManager.put('db', value);
      await fleet.settle(MINUTE_MS);
    },
    isClaimed: () => fleet.events.some(({ type }) => type === 'Restarts Completed'),
    isWaitOver: async (options: WaitOptions) => {
      const ask = fleet.startWait(options);
      await ask();
      await fleet.settle();
      return (await ask()).behind.length === 0;
    },
  };
}

test.each([
  ['unreachable', {}],
  ['paused', { paused: true }],
])(
  'restarts are not complete while a cluster that is %s, and no longer selected, keeps its copy',
  async (how, fields) => {
    const { fleet, prod, rotate, isClaimed, isWaitOver } = setUp();
    await fleet.deploy(configOf(RESTARTING));
    prod.addWorkload('app/web', ['db']);
    const mend = fleet.inject(({ cluster }) => how === 'unreachable' && cluster === 'prod');
    await fleet.deploy(configOf(ONLY_HUB, fields));
    await rotate();
    expect(prod.read('app/db')).toEqual({ value: 'one' });
    expect([isClaimed(), await isWaitOver({ replication: 'db', restarts: true })]).toEqual([false, false]);

    mend();
    if (how === 'paused') await fleet.deploy(configOf(ONLY_HUB));
    await fleet.settle(11 * MINUTE_MS);
    expect([prod.read('app/db'), isClaimed()]).toEqual([undefined, true]);
  },
);

test.each([
  ['was never paused', false],
  ['was paused and resumed', true],
])('a held delete keeps restarts incomplete in a cluster that %s', async (_, isPaused) => {
  const { fleet, prod, rotate, isClaimed, isWaitOver, status } = setUp();
  await fleet.deploy(configOf(RESTARTING));
  prod.addWorkload('app/web', ['db']);
  const held = (fields: object) => configOf(ONLY_HUB, fields, { maxDeletes: 0 });
  await fleet.deploy(held({}));
  if (isPaused) await fleet.deploy(held({ paused: true }));
  await fleet.deploy(held({}));
  await fleet.sweep();
  await rotate();
  expect(prod.read('app/db')).toEqual({ value: 'one' });
  const { replications } = await status();
  expect([
    replications[0]?.state,
    isClaimed(),
    await isWaitOver({ replication: 'db', restarts: true }),
  ]).toEqual(['Failed', false, false]);
});

test.each([100, 101])('a stale pod is remembered when its copy goes, among %i namespaces', async (count) => {
  const { fleet, hub, rotate, isClaimed } = setUp();
  fleet.pageSize = 500;
  const names = Array.from({ length: count }, (_, index) => `team-${1000 + index}`);
  for (const name of names) hub.putNamespace(name, { db: 'yes' });
  await fleet.deploy(
    configOf({
      ...RESTARTING,
      to: [{ clusters: ['hub'], namespaces: { matchLabels: { db: 'yes' } }, name: 'db' }],
    }),
  );
  for (const name of names) hub.apps.addPod(`${name}/job`, 'Job', ['db']);
  await rotate();
  const last = names.pop()!;
  hub.putNamespace(last, {});
  await fleet.settle();
  for (const name of names) hub.apps.replacePods(`${name}/job`);
  await fleet.settle(10 * MINUTE_MS);
  expect([hub.read(`${last}/db`), hub.apps.podsOf(`${last}/job`).length]).toEqual([undefined, 1]);
  expect(isClaimed()).toBe(false);
});

test.each([
  ['an edit', false],
  ['a mistyped edit and its correction', true],
])('%s does not let a value past a canary that went down in its soak', async (_, isMistyped) => {
  const { fleet, hub, prod, rotate } = setUp();
  const withKeys = (...keys: string[]) =>
    configOf({ ...RESTARTING, rollout: SOAK, ...(keys.length > 0 && { secret: { keys } }) });
  await fleet.deploy(withKeys());
  await fleet.settle(15 * MINUTE_MS);
  hub.addWorkload('app/web', ['db']);
  await rotate('bad');
  hub.workloads.set('app/web', { ...hub.workloads.get('app/web')!, available: false });
  if (isMistyped) await fleet.deploy(withKeys('valeu'));
  await fleet.deploy(withKeys('value'));
  await fleet.settle(30 * MINUTE_MS);
  expect([hub.workloads.get('app/web')?.available, prod.read('app/db')]).toEqual([false, { value: 'one' }]);
});

test('a canary that is added during a soak soaks too', async () => {
  const { fleet, prod, rotate } = setUp();
  const edge = fleet.cluster('edge');
  edge.putNamespace('app');
  const config = configOf({ ...DB, rollout: { waves: [{ clusters: ['hub', 'edg*'], soak: '10m' }] } });
  await fleet.deploy(config);
  await fleet.settle(15 * MINUTE_MS);
  await rotate();
  await fleet.advance(8 * MINUTE_MS);
  await fleet.deploy({ ...config, clusters: [...config.clusters, { name: 'edge', eks: { name: 'edge' } }] });
  await fleet.settle(2 * MINUTE_MS);
  expect([edge.read('app/db'), prod.read('app/db')]).toEqual([{ value: 'two' }, { value: 'one' }]);
});

test('a pause does not use up the timeout of a canary that is well', async () => {
  const { fleet, hub, secrets, status } = setUp();
  const inWaves = { ...RESTARTING, rollout: SOAK };
  await fleet.deploy(configOf(inWaves));
  await fleet.settle(15 * MINUTE_MS);
  hub.addWorkload('app/web', ['db']);
  await fleet.advance(MINUTE_MS);
  secrets.put('db', 'two');
  await fleet.advance(3000);
  await fleet.deploy(configOf({ ...inWaves, paused: true }));
  await fleet.advance(11 * MINUTE_MS);
  await fleet.deploy(configOf(inWaves));
  expect([hub.read('app/db'), hub.workloads.get('app/web')?.available]).toEqual([{ value: 'two' }, true]);
  expect((await status()).problems.map(({ code }) => code)).toEqual([]);
});

test('a restart that waits for a write that keeps failing is tried less and less often', async () => {
  const { fleet, hub, rotate } = setUp();
  const to = ['db', 'db-2'].map((name) => ({ clusters: ['hub'], namespaces: ['app'], name }));
  await fleet.deploy(configOf({ ...RESTARTING, to }));
  hub.addWorkload('app/web', ['db', 'db-2']);
  fleet.inject({ method: 'updateSecret', subject: 'app/db-2' }, { kind: 'fail', code: 'ServerError' });
  await rotate();
  await fleet.advance(30 * HOUR_MS);
  let restartJobs = 0;
  fleet.watchers.push({ invoked: ({ job }) => void (restartJobs += Number(job?.kind === 'restart')) });
  await fleet.advance(HOUR_MS);
  expect(restartJobs).toBeLessThanOrEqual(12);
});

test('a member that is declared again gives no later wave its earlier value, though its records were left', async () => {
  const { fleet, hub, prod, secrets } = setUp();
  const setOf = (pattern: string) =>
    configOf({
      name: 'teams',
      from: { secretsManager: { pattern } },
      to: [{ clusters: ['*'], namespaces: ['app'] }],
      rollout: SOAK,
    });
  secrets.put('teams/db', 'revoked');
  secrets.put('others/api', 'one');
  await fleet.deploy(setOf('teams/{name}'));
  await fleet.settle(15 * MINUTE_MS);
  const stop = fleet.inject({ method: 'table.delete' });
  await fleet.deploy(setOf('others/{name}'));
  stop();
  await fleet.settle(15 * MINUTE_MS);
  expect(prod.read('app/db')).toBeUndefined();
  secrets.put('teams/db', 'new');
  await fleet.deploy(setOf('teams/{name}'));
  expect([hub.read('app/db'), prod.read('app/db')]).toEqual([{ value: 'new' }, undefined]);
});

test('a new member whose event arrived is delivered, though members that are gone fill the roster', async () => {
  const { fleet, hub, secrets } = setUp();
  fleet.pageSize = 500;
  for (let index = 0; index < 2000; index += 1) secrets.put(`teams/idle-${index}/db`, 'one');
  await fleet.settle();
  await fleet.deploy(
    configOf({
      name: 'teams',
      from: { secretsManager: { pattern: 'teams/{namespace}/{name}' } },
      to: [{ clusters: ['hub'], namespaces: ['*'] }],
    }),
  );
  for (let index = 0; index < 10; index += 1) secrets.destroy(`teams/idle-${index}/db`);
  await fleet.settle(10 * MINUTE_MS);
  fleet.weather = { ...fleet.weather, lagMs: ({ method }) => (method === 'list' ? 2 * MINUTE_MS : 0) };
  secrets.put('teams/app/db', 'new');
  await fleet.settle();
  expect(hub.read('app/db')).toEqual({ value: 'new' });
});

test('a variant that is declared again gives no later wave its earlier value, though its records were left', async () => {
  const { fleet, hub, prod, secrets } = setUp();
  const inEnv = (env: string): Config => ({
    ...configOf({ ...DB, from: { secretsManager: { name: '{cluster.labels.env}/db' } }, rollout: SOAK }),
    clusters: ['hub', 'prod'].map((name) => ({ name, eks: { name }, labels: { env } })),
  });
  secrets.put('blue/db', 'revoked');
  secrets.put('green/db', 'green');
  await fleet.deploy(inEnv('blue'));
  await fleet.settle(15 * MINUTE_MS);
  const stop = fleet.inject({ method: 'table.delete' });
  await fleet.deploy(inEnv('green'));
  stop();
  await fleet.settle(15 * MINUTE_MS);
  expect(prod.read('app/db')).toEqual({ value: 'green' });
  fleet.secretsManager.put('blue/db', 'new');
  await fleet.deploy(inEnv('blue'));
  prod.deleteSecret('app/db');
  await fleet.sweep();
  expect(hub.read('app/db')).toEqual({ value: 'new' });
  expect(prod.read('app/db')).not.toEqual({ value: 'revoked' });
});

test.each(['before', 'during'])(
  'a wait covers a member that the retry of its list found %s a poll',
  async (when) => {
    const { fleet, hub } = setUp();
    hub.putNamespace('src');
    hub.putSecret('src/old', { data: { value: 'one' }, labels: { share: 'yes' } });
    await fleet.deploy(
      configOf({
        name: 'shared',
        from: {
          kubernetes: { cluster: 'hub', namespace: 'src', secrets: { matchLabels: { share: 'yes' } } },
        },
        to: [{ clusters: ['prod'], namespaces: ['app'] }],
      }),
    );
    expect(fleet.cluster('prod').read('app/old')).toEqual({ value: 'one' });
    fleet.dropEvents();
    hub.putSecret('src/new', { data: { value: 'one' }, labels: { share: 'yes' } });
    const mend = fleet.inject(
      ({ method, by }) => by.job?.kind === 'expand' && method === 'listSecretMetadata',
    );
    fleet.inject({ method: 'createSecret', subject: 'app/new' });
    const ask = fleet.startWait({});
    await ask();
    await fleet.advance(900);
    expect((await ask()).behind).not.toEqual([]);
    mend();
    const isOfWait = ({ method, subject, by }: Call) =>
      method === 'table.get' && !by.job && subject.startsWith('set/');
    if (when === 'before') await fleet.advance(2000);
    else fleet.inject(isOfWait, { kind: 'stall', ms: 2000 }, 1);
    const { behind } = await ask();
    expect(fleet.cluster('prod').read('app/new')).toBeUndefined();
    expect(behind).not.toEqual([]);
  },
);

test('a canary that is added to a wave that has passed gets the soak of that wave', async () => {
  const { fleet, secrets } = setUp();
  for (const name of ['edge', 'stage']) fleet.cluster(name).putNamespace('app');
  const waves = [
    { clusters: ['hub', 'edg*'], soak: '60m' },
    { clusters: ['stage'], soak: '5m' },
  ];
  const inClusters = (...names: string[]) =>
    configOf({ ...DB, rollout: { waves } }, {}, { clusters: names.map((name) => ({ name, eks: { name } })) });
  await fleet.deploy(inClusters('hub', 'stage', 'prod'));
  await fleet.settle(2 * HOUR_MS);
  secrets.put('db', 'two');
  await fleet.settle(62 * MINUTE_MS);
  expect(fleet.cluster('prod').read('app/db')).toEqual({ value: 'one' });
  await fleet.deploy(inClusters('hub', 'stage', 'prod', 'edge'));
  await fleet.settle(10 * MINUTE_MS);
  expect(fleet.cluster('prod').read('app/db')).toEqual({ value: 'one' });
});

test('the work for a deselected cluster that stays away ends after a day', async () => {
  const { fleet } = setUp();
  await fleet.deploy(configOf(RESTARTING));
  fleet.inject({ cluster: 'prod' });
  await fleet.deploy(configOf(ONLY_HUB));
  await fleet.advance(26 * HOUR_MS);
  const jobs: unknown[] = [];
  fleet.watchers.push({ invoked: ({ job }) => void jobs.push(job) });
  await fleet.advance(HOUR_MS);
  expect(jobs).toEqual([]);
});

test.each(['resumed', 'deleted by hand'])(
  'restarts are not complete while a copy waits for a paused new owner, until it is %s',
  async (end) => {
    const { fleet, prod, rotate, isClaimed } = setUp();
    const next = { ...DB, name: 'next', to: [{ ...DB.to[0]!, clusters: ['prod'] }] };
    const split = (paused: boolean) =>
      configOf(ONLY_HUB, {}, { replications: [ONLY_HUB, { ...next, paused }] });
    await fleet.deploy(configOf(RESTARTING));
    prod.addWorkload('app/web', ['db']);
    await fleet.deploy(split(true));
    await rotate();
    expect([prod.read('app/db'), isClaimed()]).toEqual([{ value: 'one' }, false]);

    if (end === 'resumed') await fleet.deploy(split(false));
    else prod.deleteSecret('app/db');
    await fleet.sweep();
    await fleet.settle(11 * MINUTE_MS);
    expect(isClaimed()).toBe(true);
  },
);

test('restarts are not complete for any member of a set whose deletes are held', async () => {
  const { fleet, prod, secrets, isClaimed } = setUp();
  const teams = (cluster: string): Replication => ({
    name: 'teams',
    from: { secretsManager: { pattern: 'teams/{name}' } },
    to: [{ clusters: [cluster], namespaces: ['app'] }],
    restart: true,
  });
  for (const name of ['a', 'b']) secrets.put(`teams/${name}`, 'one');
  await fleet.deploy(configOf(teams('*')));
  prod.addWorkload('app/web', ['a', 'b']);
  await fleet.deploy(configOf(teams('hub'), {}, { maxDeletes: 0 }));
  await fleet.advance(10 * MINUTE_MS);
  fleet.events.length = 0;
  for (const name of ['a', 'b']) secrets.put(`teams/${name}`, 'two');
  await fleet.settle(MINUTE_MS);
  expect([prod.read('app/b'), isClaimed()]).toEqual([{ value: 'one' }, false]);
});
