// Restarts for repairs are rationed, whatever the delivery record says of the copy.
import { expect, test } from 'vitest';
import { DB, dbFleet } from './db-fleet.js';

const MINUTE_MS = 60_000;

test('a repair by a worker that outlived its message counts toward the three an hour', async () => {
  const { fleet, hub, secrets, deploy } = dbFleet();
  await deploy({ ...DB, restart: true });
  hub.addWorkload('app/web', ['db']);
  const restarts = () => hub.workloads.get('app/web')!.restarts.length;
  const edit = () => hub.putSecret('app/db', { data: { password: 'theirs' } });
  for (let count = 0; count < 3; count += 1) {
    edit();
    await fleet.settle(MINUTE_MS);
  }
  expect(restarts()).toBe(3);

  // This worker has read the record from before the rotation, which another worker then delivers.
  const stall = { kind: 'stall', ms: 3 * MINUTE_MS, outlives: true } as const;
  fleet.inject(({ subject }) => subject === 'replacing/db/hub', stall, 1);
  secrets.put('db', { password: 'two' });
  await fleet.advance(2 * MINUTE_MS);
  expect(restarts()).toBe(4);
  fleet.dropEvents();
  edit();
  await fleet.settle(5 * MINUTE_MS);
  expect([hub.read('app/db'), restarts()]).toEqual([{ password: 'two' }, 4]);

  await fleet.settle(60 * MINUTE_MS);
  expect(restarts()).toBe(5);
});
