// ECR tokens on the modelled fleet: the real renewal and engine, with no sweep unless a test runs one.
import { expect, test } from 'vitest';
import { syncOnce } from '../../shared/commands/sync/run.js';
import { ecrTokens } from '../../shared/config/ecr-tokens.js';
import { RENEWAL_PERIOD_MS } from '../../shared/sources/ecr/lifetime.js';
import { ecrClient } from '../../shared/sources/ecr/client.js';
import { tokenSecretName } from '../../shared/sources/ecr/names.js';
import { renewTokens } from '../../shared/sources/ecr/renewal.js';
import { renewDeployed } from '../../shared/worker/renew.js';
import { checkSource } from '../../shared/worker/check.js';
import { configOf, Fleet } from './fleet.js';
import { ModelEcr } from './model/ecr.js';

const HOUR_MS = 3_600_000;
const pull = (name: string, repositories: string[], fields = {}) => ({
  name,
  from: { ecr: { repositories } },
  to: [{ clusters: ['hub'], namespaces: ['app*'], name }],
  ...fields,
});
const CONFIG = configOf(pull('shop', ['shop/*']), pull('base', ['base']));

async function deployed(config = CONFIG, seed = 1, prepare = (_ecr: ModelEcr) => {}) {
  const fleet = new Fleet(seed);
  const ecr = new ModelEcr(fleet);
  const hub = fleet.cluster('hub');
  const written: string[] = [];
  fleet.watchers.push({ wrote: (_channel, json) => written.push(json) });
  hub.putNamespace('app');
  prepare(ecr);
  const specs = ecrTokens(config);
  for (const spec of specs) fleet.secretsManager.createEmpty(tokenSecretName('test', spec));
  await fleet.run((ports) => renewTokens({ ...ports, ecr }, 'test', specs));
  await fleet.deploy(config);
  const tokenIn = (name: string, namespace = 'app') =>
    ecr.issuedIn(JSON.stringify(hub.read(`${namespace}/${name}`)));
  return {
    fleet,
    ecr,
    hub,
    written,
    tokenIn,
    hoursLeft: (name: string) => (tokenIn(name)!.expiresAt - fleet.clock.now) / HOUR_MS,
    /** What the alarm reads: the least of the last run's measurements. */
    measuredHours: () =>
      Math.min(
        ...written
          .filter((json) => json.includes('TokenSecondsLeft'))
          .slice(-specs.length)
          .map((json) => JSON.parse(json).values.TokenSecondsLeft / 3600),
      ),
    schedule: async (hours: number, afterEach = () => {}) => {
      for (const end = fleet.clock.now + hours * HOUR_MS; fleet.clock.now < end; afterEach()) {
        fleet.invokeWithRetries((ports) => renewDeployed({ ...ports, ecr }));
        await fleet.advance(RENEWAL_PERIOD_MS);
      }
    },
    problems: async () => (await fleet.status()).problems.map(({ code, subject }) => `${code} ${subject}`),
  };
}

test('each copy has a token for its own repositories, renewed every four hours and never leaked', async () => {
  const { fleet, ecr, written, tokenIn, hoursLeft, measuredHours, schedule, problems } = await deployed();
  await schedule(25, () => expect(Math.min(hoursLeft('shop'), measuredHours())).toBeGreaterThan(7.5));
  expect(['shop', 'base'].map((name) => tokenIn(name)?.repositories)).toEqual([['shop/*'], ['base']]);
  expect(ecr.issued).toHaveLength(2 * 7);
  const receipts = fleet.events.filter(({ type }) => type === 'Replication Completed');
  expect(receipts).toHaveLength(ecr.issued.length);
  expect(await problems()).toEqual([]);
  expect(ecr.issuedIn(written.join())).toBeUndefined();
});

test('a renewal that keeps failing is measured and reported with hours left, alone, and then mends', async () => {
  const { ecr, hub, tokenIn, hoursLeft, measuredHours, schedule, problems } = await deployed();
  ecr.refuses = (policy) => policy.includes('shop/*');
  await schedule(4.9);
  expect([measuredHours() < 7, await problems()]).toEqual([false, []]);
  await schedule(0.5);
  expect([measuredHours() < 7, await problems()]).toEqual([true, ['RenewalOverdue ecr:shop/*']]);
  expect(hoursLeft('shop')).toBeGreaterThan(6);
  expect(hoursLeft('base')).toBeGreaterThan(10);

  hub.putNamespace('app-new');
  await schedule(0.1);
  expect(tokenIn('shop', 'app-new')).toBe(tokenIn('shop'));
  ecr.refuses = () => false;
  await schedule(0.1);
  expect([hoursLeft('shop') > 11, measuredHours() > 7, await problems()]).toEqual([true, true, []]);
});

test('an overdue token reaches a resumed and a new replication while it is valid, and no longer', async () => {
  const { fleet, ecr, hub, written, tokenIn, schedule, problems } = await deployed(
    configOf(pull('old', ['base'])),
  );
  const replications = (...names: string[]) => configOf(...names.map((name) => pull(name, ['base'])));
  await fleet.deploy(configOf(pull('old', ['base'], { paused: true })));
  await schedule(9);
  ecr.refuses = () => true;
  await schedule(4.5);
  await fleet.deploy(replications('old', 'new'));
  await schedule(1);
  expect([tokenIn('old'), tokenIn('new')]).toEqual([ecr.issued.at(-1), ecr.issued.at(-1)]);
  expect(new Set(await problems())).toEqual(new Set(['RenewalOverdue ecr:base']));

  written.length = 0;
  await fleet.sweep();
  expect(written.join()).toContain('"Failing":1');

  await schedule(7);
  await fleet.deploy(replications('old', 'new', 'late'));
  await schedule(0.5);
  expect(hub.read('app/late')).toBeUndefined();
  expect(new Set(await problems())).toEqual(new Set(['RenewalOverdue ecr:base']));
});

test('the check that doctor asks for reports an overdue token', async () => {
  const { fleet } = await deployed();
  await fleet.advance(5.1 * HOUR_MS);
  const { problems } = await fleet.run((ports) =>
    checkSource(() => ecrClient(ports, CONFIG), CONFIG.replications[0], CONFIG.clusters),
  );
  expect(problems).toMatchObject([{ code: 'RenewalOverdue' }]);
});

test('when the schedule stops, a sweep reports it with hours left', async () => {
  const { fleet, problems } = await deployed();
  await fleet.advance(5.1 * HOUR_MS);
  await fleet.sweep();
  expect(await problems()).toEqual(['RenewalOverdue ecr:shop/*', 'RenewalOverdue ecr:base']);
});

test('a first token that is refused is reported, and comes when it is allowed', async () => {
  const { ecr, tokenIn, measuredHours, schedule, problems } = await deployed(CONFIG, 1, (it) => {
    it.refuses = (policy) => policy.includes('shop/*');
  });
  expect([tokenIn('shop'), measuredHours(), await problems()]).toEqual([
    undefined,
    0,
    ['VersionMissing ecr:shop/*'],
  ]);
  ecr.refuses = () => false;
  await schedule(0.1);
  expect([tokenIn('shop')?.repositories, await problems()]).toEqual([['shop/*'], []]);
});

test.each([1, 2, 3, 4, 5])(
  'with lost events and failing calls, no copy goes back or nears expiry (%i)',
  async (seed) => {
    const { fleet, ecr, tokenIn, hoursLeft, schedule } = await deployed(CONFIG, seed);
    fleet.dropEvents();
    fleet.inject(() => fleet.random.chance(0.05));
    ecr.refuses = () => fleet.random.chance(0.3);
    const expiries: number[] = [];
    fleet.watchers.push({ secretChanged: () => expiries.push(tokenIn('shop')!.expiresAt) });
    await schedule(24, () => expect(hoursLeft('shop')).toBeGreaterThan(6));
    expect(expiries).toEqual(expiries.toSorted((a, b) => a - b));
  },
);

test('a value that someone else stored is replaced, and a deleted secret deletes no copy', async () => {
  const config = configOf(pull('shop', ['shop/*'], { onSourceDeleted: 'delete' }));
  const { fleet, ecr, tokenIn, measuredHours, schedule, problems } = await deployed(config);
  const name = tokenSecretName('test', { repositories: ['shop/*'] });
  fleet.secretsManager.put(name, 'not a token');
  await fleet.settle();
  expect(tokenIn('shop')).toBe(ecr.issued[0]);
  await schedule(0.1);
  expect([tokenIn('shop'), await problems()]).toEqual([ecr.issued[1], []]);
  fleet.secretsManager.destroy(name);
  await schedule(0.5);
  expect([tokenIn('shop'), measuredHours(), await problems()]).toEqual([
    ecr.issued[1],
    0,
    ['SourceMissing ecr:shop/*'],
  ]);
});

test('a plan shows the copies before the first token exists, and sync writes no stand-in', async () => {
  const fleet = new Fleet();
  fleet.installation = 'test';
  fleet.cluster('hub').putNamespace('app');
  const run = (dryRun: boolean) => fleet.run((ports) => syncOnce(CONFIG, ports, { dryRun, prune: false }));
  expect(await run(true)).toMatchObject({
    problems: [],
    changes: [{ action: 'create' }, { action: 'create' }],
  });
  expect(await run(false)).toMatchObject({
    changes: [],
    problems: [{ code: 'SourceMissing' }, { code: 'SourceMissing' }],
  });
});

test('a renewal is heard of, however long the names of its repositories are', async () => {
  const repositories = ['a', 'b', 'c', 'd', 'e'].map((letter) => letter.repeat(230));
  const { hoursLeft, schedule } = await deployed(configOf(pull('long', repositories)));
  await schedule(6, () => expect(hoursLeft('long')).toBeGreaterThan(7.5));
});
