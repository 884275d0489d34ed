import { expect, test } from 'vitest';
import { resource } from '../../e2e/support/peers.js';
import { ESO, external } from './external.js';
import { converted, importObjects } from './support.js';

const [PROD, DEV] = ['111111111111', '222222222222'];
const roleIn = (account: string) => `arn:aws:iam::${account}:role/eso`;

function team(namespace: string, account: string, role?: string) {
  const auth = { jwt: { serviceAccountRef: { name: 'eso' } } };
  const annotations = { 'eks.amazonaws.com/role-arn': roleIn(account) };
  return [
    resource('v1', 'ServiceAccount', `${namespace}/eso`, {}, { annotations }),
    resource(ESO, 'SecretStore', `${namespace}/aws`, {
      provider: { aws: { service: 'SecretsManager', auth, role } },
    }),
    external({ secretStoreRef: { name: 'aws' } }, {}, `${namespace}/app`),
  ];
}

test('stores that log in to one account share a replication', () => {
  expect(converted([...team('prod', PROD), ...team('dev', PROD)])).toMatchObject([
    { to: [{ namespaces: ['prod', 'dev'] }] },
  ]);
});

test("one account's secret does not go to a namespace that reads another's", () => {
  const objects = [...team('prod', PROD), ...team('dev', DEV)];
  expect(importObjects(objects)).toMatchObject({ replications: [], problems: [{}, {}] });
  expect(importObjects(objects, { account: PROD })).toMatchObject({
    replications: [{ to: [{ namespaces: ['prod'] }] }],
    problems: [{ cause: expect.stringContaining(`reads account ${DEV}`) }],
  });
});

test('a role on the store settles it', () => {
  const objects = [...team('prod', PROD), ...team('dev', DEV, roleIn(DEV))];
  expect(converted(objects, { account: PROD }).map(({ from }) => from)).toEqual([
    { secretsManager: { name: 'db' } },
    { secretsManager: { name: 'db', roleArn: roleIn(DEV) } },
  ]);
});
