// What a change of labels, meant or mistyped, does to tenants' copies.
import { expect, test } from 'vitest';
import type { Config, Grant, Replication } from '../../shared/config/schema.js';
import { validateConfig } from '../../shared/config/validate.js';
import { configOf, Fleet } from './fleet.js';

const clusterOf = (name: string, labels = {}) => ({ name, eks: { name }, labels });
const managed = (name: string) => ({ secretsManager: { name } });

const GRANT: Grant = {
  name: 'teams',
  clusters: ['hub'],
  namespaces: { matchLabels: { trusted: 'yes' } },
  secretsManager: ['db'],
  to: [{ clusters: ['*'], namespaces: ['{namespace}'] }],
};

async function setUp(spec: object = {}, fields: Partial<Config> = {}) {
  const fleet = new Fleet();
  const [hub, edge] = [fleet.cluster('hub'), fleet.cluster('edge')];
  hub.putNamespace('app', { trusted: 'yes' });
  edge.putNamespace('app');
  hub.resources.install();
  const put = (more: object) => hub.resources.put('app/db', { from: [managed('db')], ...more });
  put(spec);
  fleet.secretsManager.put('db', 'one');
  const deploy = (more: Partial<Config> = {}) =>
    fleet.deploy(
      validateConfig({
        ...configOf(),
        clusters: [clusterOf('hub'), clusterOf('edge', { env: 'prod' })],
        tenants: [GRANT],
        ...fields,
        ...more,
      }),
    );
  await deploy();
  return { fleet, hub, edge, put, deploy };
}

test.each(['left alone', 'removed', 'reinstalled'])(
  'a namespace that loses the label of its grant gets no new value, with the CRD %s',
  async (crd) => {
    const { fleet, hub } = await setUp();
    expect(hub.read('app/db')).toEqual({ value: 'one' });
    if (crd !== 'left alone') hub.resources.uninstall();
    await fleet.settle(60_000);
    if (crd === 'reinstalled') hub.resources.install();
    await fleet.sweep();
    hub.putNamespace('app', {});
    await fleet.sweep();
    await fleet.sweep();
    fleet.secretsManager.put('db', 'two');
    await fleet.settle();
    // Without the resource in sight, the delete waits for an approval.
    expect(hub.read('app/db')).toEqual(crd === 'left alone' ? undefined : { value: 'one' });
  },
);

test('a rebuilt cluster whose namespace gets its label late takes no copy along', async () => {
  const { fleet, hub, edge } = await setUp({ to: [{ clusters: { names: ['edge'] } }] });
  const codes = async () => (await fleet.status()).problems.map(({ code }) => code);
  hub.rebuild();
  hub.putNamespace('app', {});
  await fleet.sweep();
  await fleet.sweep();
  expect([edge.read('app/db'), await codes()]).toEqual([
    { value: 'one' },
    expect.arrayContaining(['DeletesHeld']),
  ]);
  hub.putNamespace('app', { trusted: 'yes' });
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(60_000);
  expect([edge.read('app/db'), await codes()]).toEqual([{ value: 'two' }, ['CrdMissing']]);
});

const PROD = { clusters: { matchLabels: { env: 'prod' } } };

test("a typo in a cluster's label deletes no tenant's copy", async () => {
  const replications: Replication[] = [
    { name: 'central', from: managed('db'), to: [{ ...PROD, namespaces: ['app'], name: 'central' }] },
  ];
  const { edge, deploy } = await setUp({ to: [PROD] }, { replications });
  expect(edge.read('app/db')).toEqual({ value: 'one' });
  await deploy({ clusters: [clusterOf('hub'), clusterOf('edge', { env: 'prdo' })] });
  expect(edge.read('app/central')).toEqual({ value: 'one' });
  expect(edge.read('app/db')).toEqual({ value: 'one' });
});

test("a typo in one of a tenant's cluster selectors deletes no copy", async () => {
  const { fleet, edge, put } = await setUp({ to: [{}, PROD] });
  expect(edge.read('app/db')).toEqual({ value: 'one' });
  put({ to: [{}, { clusters: { matchLabels: { env: 'prdo' } } }] });
  await fleet.settle();
  expect(edge.read('app/db')).toEqual({ value: 'one' });
});

test('a copy behind a soak is still repaired after a cluster is added', async () => {
  const { fleet, edge, deploy } = await setUp({
    to: [{ clusters: { names: ['*'] } }],
    rollout: { waves: [{ clusters: { names: ['hub'] }, soak: '30m' }] },
  });
  await fleet.settle(3_600_000);
  fleet.secretsManager.put('db', 'two');
  await fleet.settle(60_000);
  fleet.cluster('new').putNamespace('app');
  await deploy({ clusters: [clusterOf('hub'), clusterOf('edge', { env: 'prod' }), clusterOf('new')] });
  edge.putSecret('app/db', { data: { value: 'edited' } });
  await fleet.settle(60_000);
  expect(edge.read('app/db')).toEqual({ value: 'one' });
});

const TO_EDGE = { to: [{ clusters: { names: ['edge'] } }] };

test('one failed list of the resources does not hold a revocation', async () => {
  const { fleet, hub } = await setUp();
  fleet.inject({ method: 'listResources' }, { kind: 'fail' }, 1);
  hub.putNamespace('app', {});
  await fleet.settle(60_000);
  expect(hub.read('app/db')).toBeUndefined();
});

test('a rebuilt cluster that gets its resource before its label takes no copy along', async () => {
  const { fleet, hub, edge, put } = await setUp(TO_EDGE);
  hub.rebuild();
  hub.putNamespace('app', {});
  hub.resources.install();
  put(TO_EDGE);
  await fleet.settle(60_000);
  expect(edge.read('app/db')).toEqual({ value: 'one' });
});

test('a deploy that narrows a grant removes a stranded copy, though its label once came and went', async () => {
  const { fleet, hub, edge, deploy } = await setUp(TO_EDGE);
  hub.resources.uninstall();
  await fleet.settle(60_000);
  hub.resources.install();
  for (const labels of [{}, { trusted: 'yes' }]) {
    hub.putNamespace('app', labels);
    await fleet.sweep();
  }
  expect(edge.read('app/db')).toEqual({ value: 'one' });
  await deploy({ tenants: [{ ...GRANT, secretsManager: ['other'] }] });
  await fleet.sweep();
  expect(edge.read('app/db')).toBeUndefined();
});

test.each([
  ['hbu', 'prod'],
  ['hub', 'prdo'],
])('a typo in a label by which a grant selects clusters holds its deletes: %s, %s', async (role, env) => {
  const to = [{ ...PROD, namespaces: ['{namespace}'] }];
  const tenants = [{ ...GRANT, clusters: { matchLabels: { role: 'hub' } }, to }];
  const clusters = [clusterOf('hub', { role: 'hub' }), clusterOf('edge', { env: 'prod' })];
  const { fleet, edge, deploy } = await setUp({ to: [PROD] }, { tenants, clusters });
  await deploy({ clusters: [clusterOf('hub', { role }), clusterOf('edge', { env })] });
  expect(edge.read('app/db')).toEqual({ value: 'one' });
  expect((await fleet.status()).problems.map(({ code }) => code)).toContain('DeletesHeld');
});
