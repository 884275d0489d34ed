// A fleet as format 1 left it. The new member keys/c was soaking in `stage` when keys/a rotated, and in `prod` the
// deletes of a tenant's deleted resource and of a revoked grant are held.
import { expect, test } from 'vitest';
import { requireDeployment } from '../../../shared/commands/facts.js';
import { recordKeysOf } from '../../../shared/state/records.js';
import fixture from './format-1-late.json' with { type: 'json' };
import { thaw } from './thaw.js';

const MINUTE = 60_000;

async function upgraded() {
  const { fleet, resume } = await thaw(fixture);
  const { config } = await fleet.run(({ table }) => requireDeployment(table));
  await fleet.deploy({ ...config, maxDeletes: 1000 });
  await resume();
  await fleet.sweep();
  return { fleet, prod: fleet.cluster('prod') };
}

test("a set's new member goes on soaking", async () => {
  const { fleet, prod } = await upgraded();
  await fleet.settle(60 * MINUTE);
  expect(prod.read('app/keys-c')).toBeUndefined();
  await fleet.settle(90 * MINUTE);
  expect(prod.read('app/keys-c')).toEqual({ value: 'new' });
});

test.each(['deleted', 'revoked'])("the held deletes of a tenant's %s resource stay held", async (name) => {
  const { prod } = await upgraded();
  expect(['t1', 't2', 't3'].map((it) => prod.read(`${it}/${name}`)?.['value'])).toEqual([
    'one',
    'one',
    'one',
  ]);
});

test('a deploy mends a table that has lost its snapshot', async () => {
  const { fleet } = await thaw(fixture);
  const { config, snapshotKey } = await fleet.run(({ table }) => requireDeployment(table));
  await fleet.run(({ table }) => table.delete(snapshotKey));
  await fleet.deploy(config);
  expect((await fleet.run(({ table }) => requireDeployment(table))).config).toEqual(config);
});

test("a retired member's tombstones do no harm to a later set of the same name", async () => {
  const { fleet, prod } = await upgraded();
  const keys = recordKeysOf('keys/secretsmanager:keys/d', [{ name: 'stage' }, { name: 'prod' }]);
  await fleet.run(({ table }) => Promise.all(keys.map((key) => table.delete(key))));
  const { config } = await fleet.run(({ table }) => requireDeployment(table));
  await fleet.deploy({ ...config, replications: config.replications.filter(({ name }) => name !== 'keys') });
  await fleet.settle(10 * MINUTE);
  expect([...fleet.table.items.values()].map(({ version }) => version)).toContain('retired');
  fleet.secretsManager.put('keys/d', 'newer');
  await fleet.deploy(config);
  await fleet.settle(300 * MINUTE);
  expect(prod.read('app/keys-d')).toEqual({ value: 'newer' });
  expect((await fleet.status()).replications.find(({ name }) => name === 'keys')?.state).toBe('InSync');
});
