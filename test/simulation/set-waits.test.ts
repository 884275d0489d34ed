// A `wait` for one namespace, while a set has trouble with other members.
import { expect, test } from 'vitest';
import { dbFleet, GOOD } from './db-fleet.js';

/** `count` new secrets of the namespace `other` cannot be read. */
async function withUnreadable(count: number) {
  const { fleet, hub, secrets, deploy } = dbFleet();
  hub.putNamespace('other');
  secrets.put('teams/app/db', GOOD);
  await deploy({
    name: 'teams',
    from: { secretsManager: { pattern: 'teams/{namespace}/{name}' } },
    to: [{ clusters: ['*'], namespaces: ['*'] }],
  });
  fleet.inject(({ method, subject }) => method === 'describe' && subject.startsWith('teams/other/'));
  for (let index = 0; index < count; index++) secrets.put(`teams/other/s${index}`, GOOD);
  await fleet.settle();
  async function isOver(namespace?: string): Promise<boolean> {
    const poll = fleet.startWait({ namespace });
    for (let round = 0; round < 4; round++) {
      if ((await poll()).behind.length === 0) return true;
      await fleet.settle();
    }
    return false;
  }
  return { fleet, isOver };
}

test.each([1, 30])('%i unreadable new members hold up only a wait that may cover them', async (count) => {
  const { isOver } = await withUnreadable(count);
  expect([await isOver('app'), await isOver('other'), await isOver()]).toEqual([true, false, false]);
});

test('a list that fails still holds up every wait', async () => {
  const { fleet, isOver } = await withUnreadable(30);
  fleet.inject({ method: 'list' });
  expect(await isOver('app')).toBe(false);
});
