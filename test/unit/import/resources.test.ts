import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { resourceLines } from '../../../cli/import/print.js';
import { entry, external, fleet, store, storeOf } from './external.js';
import { importObjects } from './support.js';

const roleArn = 'arn:aws:iam::444455556666:role/team';
const STORES = [
  store,
  storeOf({ region: 'us-east-2', role: roleArn }, {}, 'far'),
  storeOf({ service: 'ParameterStore' }, {}, 'ssm'),
];
const via = (name: string) => ({ kind: 'ClusterSecretStore', name });
const reading = (place: string, key: string, spec = {}) =>
  external({ data: [entry('pass', { key })], ...spec }, {}, place);
const handedOut = (...objects: object[]) =>
  importObjects([...STORES, ...objects], { asResources: true, region: 'eu-west-1' });
const grant = (name: string, namespace: string, fields: object) => ({
  name,
  clusters: ['hub'],
  namespaces: [namespace],
  adopt: true,
  ...fields,
});

test('each ExternalSecret becomes a resource, and each namespace is granted only what it reads', () => {
  const path = {
    data: [],
    dataFrom: [{ find: { path: '/shop', name: { regexp: '.*' } } }],
    secretStoreRef: via('ssm'),
  };
  const { config, resources, stderr } = handedOut(
    reading('shop/db', 'shop/db', { target: { name: 'database' } }),
    external(path, {}, 'shop/env'),
    reading('shop/pay', 'pay', { secretStoreRef: via('far') }),
    reading('mail/db', 'mail/db'),
  );
  expect(config.replications).toEqual([]);
  expect(config.tenants).toEqual([
    grant('shop', 'shop', { secretsManager: ['shop/db'], parameterStore: ['/shop/*'] }),
    grant('shop-2', 'shop', { secretsManager: ['pay'], region: 'us-east-2', roleArn }),
    grant('mail', 'mail', { secretsManager: ['mail/db'] }),
  ]);
  expect(resources.map(({ spec }) => spec)).toEqual([
    {
      from: [{ secretsManager: { name: 'shop/db' } }],
      to: [{ name: 'database' }],
      secret: { keys: ['pass'] },
      adopt: true,
    },
    { from: [{ parameterStore: { path: '/shop' }, keyPrefix: '_shop_' }], adopt: true },
    { from: [{ secretsManager: { name: 'pay' } }], secret: { keys: ['pass'] }, adopt: true },
    { from: [{ secretsManager: { name: 'mail/db' } }], secret: { keys: ['pass'] }, adopt: true },
  ]);
  expect(stderr).toContain(
    'Converted 4 resources into 4 SecretReplications, 3 grants and 0 replications; refused 0.',
  );
  expect(stderr).toMatch(/apply -f resources.yaml[^]*delete externalsecrets/);
});

test('kubectl reads the printed resources as they are meant', () => {
  const imported = handedOut(external({ data: [entry('on'), entry('010')] }, { labels: { public: 'no' } }));
  const documents = parseAllDocuments(resourceLines(imported).join('\n'), { version: '1.1' });
  expect(documents.map((it) => it.toJS())).toEqual(imported.resources);
});

const many = (count: number) => Array.from({ length: count }, (_, index) => `k${index}`);

test.each([
  [
    [reading('shop/a', 'db'), reading('shop/b', 'db', { secretStoreRef: via('far') })],
    1,
    'same name in another',
  ],
  [
    [external({ data: [entry('a'), { ...entry('b'), sourceRef: { storeRef: via('far') } }] })],
    0,
    'several accounts',
  ],
  [
    [reading('shop/a', 'arn:aws:secretsmanager:eu-west-1:111122223333:secret:db-AbCdEf')],
    0,
    'spec.from[0].secretsManager.name',
  ],
  [[reading('shop/a', 'secretcast/main/webhook/hub')], 0, 'own secrets'],
  [[external({ data: many(33).map((key) => entry(key)) })], 0, '32 items'],
  [many(26).map((name) => reading(`shop/${name}`, name)), 25, 'only 25 resources'],
])('what no resource can stand for stays in the config, and gets no grant (%#)', (objects, count, reason) => {
  const { config, resources, assumptions } = handedOut(...objects);
  expect([resources.length, config.replications.length]).toEqual([count, 1]);
  expect(config.tenants?.flatMap(({ secretsManager }) => secretsManager) ?? []).toHaveLength(count);
  expect(assumptions.at(-1)).toContain(reason);
});

test("a ClusterExternalSecret is no team's", () => {
  expect(handedOut(fleet({ namespaces: ['shop'] }))).toMatchObject({
    resources: [],
    replications: [{ name: 'db' }],
  });
});

test("a store's conditions keep a resource in the config only if it needs a label", () => {
  const labelled = { namespaceSelector: { matchLabels: { a: 'b' } } };
  const imported = (...conditions: object[]) =>
    importObjects([storeOf({}, { conditions }), external()], { asResources: true });
  expect(imported({ namespaces: ['shop'] }, { namespaceRegexes: ['^sh'] }, labelled)).toMatchObject({
    replications: [],
    resources: [{ metadata: { namespace: 'shop', name: 'app' } }],
  });
  expect(imported(labelled).assumptions).toContainEqual(
    expect.stringContaining('admits its namespace by a label'),
  );
});
