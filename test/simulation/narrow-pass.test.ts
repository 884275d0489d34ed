import { expect, test } from 'vitest';
import type { Selector } from '../../shared/model/selector.js';
import { ANNOTATION } from '../../shared/model/marks.js';
import { configOf, Fleet } from './fleet.js';

async function deployTo(namespaces: Selector) {
  const fleet = new Fleet();
  const hub = fleet.cluster('hub');
  for (const name of ['app', 'apple', 'other']) hub.putNamespace(name);
  fleet.secretsManager.put('db', 'one');
  await fleet.deploy({
    name: 'test',
    clusters: [{ name: 'hub', eks: { name: 'hub' } }],
    replications: [
      {
        name: 'db',
        from: { secretsManager: { name: 'db' } },
        to: [{ clusters: ['*'], namespaces, name: 'db' }],
      },
    ],
  });
  async function rotate() {
    const calls = fleet.recordCalls();
    fleet.secretsManager.put('db', 'two');
    await fleet.settle();
    return calls.filter(({ method }) => method.startsWith('list')).map(({ subject }) => subject);
  }
  return { fleet, hub, rotate };
}

test.each<[Selector, string]>([
  [['app'], 'app'],
  [{ names: ['app'], exclude: ['other'] }, 'app'],
  [['app*'], ''],
  [['app', 'other'], ''],
  [{ exclude: ['other'] }, ''],
])('a rotation to %j lists the namespace "%s", or with none the cluster', async (namespaces, listed) => {
  const { hub, rotate } = await deployTo(namespaces);
  expect(await rotate()).toEqual([listed, listed]);
  expect(hub.read('app/db')).toEqual({ value: 'two' });
});

test('a copy that turns up outside the one namespace is removed by the sweep after a rotation', async () => {
  const { fleet, hub, rotate } = await deployTo(['app']);
  const { labels, annotations } = hub.secrets.get('app/db')!;
  hub.putSecret('other/db', {
    labels,
    annotations: { ...annotations, [ANNOTATION.target]: 'hub/other/db' },
    data: { value: 'restored' },
  });
  await rotate();
  await fleet.sweep();
  expect(hub.read('other/db')).toBeUndefined();
  expect(hub.read('app/db')).toEqual({ value: 'two' });
});

test("a member's rotation reads no record of the members that have its name in other namespaces", async () => {
  const fleet = new Fleet();
  for (const team of ['a', 'b', 'c']) {
    fleet.cluster('hub').putNamespace(team);
    fleet.secretsManager.put(`teams/${team}/db`, 'one');
  }
  await fleet.deploy(
    configOf({
      name: 'teams',
      from: { secretsManager: { pattern: 'teams/{namespace}/{name}' } },
      to: [{ clusters: ['hub'], namespaces: ['*'] }],
    }),
  );
  await fleet.settle(600_000);
  const calls = fleet.recordCalls();
  fleet.secretsManager.put('teams/a/db', 'two');
  await fleet.settle();
  expect(fleet.cluster('hub').read('a/db')).toEqual({ value: 'two' });
  expect(calls.filter(({ subject }) => /teams\/[bc]\//.test(subject))).toEqual([]);
});
