// A witness that cannot be read back is tried again like any other failure.
import { expect, test } from 'vitest';
import { DB, dbFleet, GOOD } from './db-fleet.js';

const HOUR_MS = 3_600_000;

/** The revision is an hour old when its first copy is made. */
async function withLateCopy(failedReads: number) {
  const { fleet, hub, deploy } = dbFleet();
  hub.putSecret('app/source', { data: GOOD });
  await deploy({
    ...DB,
    from: { kubernetes: { cluster: 'hub', namespace: 'app', name: 'source' } },
    to: [{ clusters: ['*'], namespaces: ['web*'], name: 'db' }],
  });
  await fleet.settle(HOUR_MS);
  fleet.inject({ method: 'getSecret', subject: 'web/db' }, { kind: 'fail' }, failedReads);
  hub.putNamespace('web');
  await fleet.settle();
  expect(hub.read('web/db')).toEqual(GOOD);
  return fleet;
}

test('a few failed reads leave no work for later, however old the revision is', async () => {
  const fleet = await withLateCopy(3);
  const calls = fleet.recordCalls();
  await fleet.settle(HOUR_MS);
  expect(calls.filter(({ method }) => method === 'getSecret')).toEqual([]);
});

test('a read that keeps failing is tried less and less often', async () => {
  const fleet = await withLateCopy(Infinity);
  await fleet.settle(HOUR_MS);
  const calls = fleet.recordCalls();
  await fleet.settle(HOUR_MS);
  const reads = calls.filter(({ method }) => method === 'getSecret');
  expect(reads.length).toBeGreaterThan(0);
  expect(reads.length).toBeLessThanOrEqual(12);
});
