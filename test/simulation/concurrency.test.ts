import { expect, test } from 'vitest';
import { ROTATION_CONCURRENCY, WRITE_CONCURRENCY } from '../../shared/engine/parallel.js';
import { configOf, Fleet } from './fleet.js';
import { WRITES } from './model/weather.js';

const NAMESPACES = Array.from({ length: 100 }, (_, index) => `app-${index}`);
const STALL_MS = 5000;

/** How many writes the change starts before any has its answer. */
async function writesAtOnce(fleet: Fleet, change: () => unknown) {
  const startedAt: number[] = [];
  const stop = fleet.inject(({ method }) => WRITES.includes(method) && startedAt.push(fleet.clock.now) > 0, {
    kind: 'stall',
    ms: STALL_MS,
  });
  await change();
  await fleet.settle(60_000);
  stop();
  expect(startedAt).toHaveLength(NAMESPACES.length);
  return startedAt.filter((time) => time < startedAt[0]! + STALL_MS).length;
}

test.each([
  ['a small value', 1000, false, ROTATION_CONCURRENCY],
  ['a large value', 200_000, false, WRITE_CONCURRENCY],
  ['keys in objects of unknown size', 1000, true, WRITE_CONCURRENCY],
])('the writes in flight are bounded for %s', async (_what, bytes, merge, inRotation) => {
  const fleet = new Fleet();
  fleet.pageSize = Infinity;
  const hub = fleet.cluster('hub');
  for (const name of ['src', ...NAMESPACES]) hub.putNamespace(name);
  for (const name of merge ? NAMESPACES : []) hub.putSecret(`${name}/db`, { data: { theirs: 'kept' } });
  const put = (letter: string) => hub.putSecret('src/db', { data: { value: letter.repeat(bytes) } });
  put('a');
  const config = configOf({
    name: 'db',
    from: { kubernetes: { cluster: 'hub', namespace: 'src', name: 'db' } },
    to: [{ clusters: ['*'], namespaces: ['app-*'], name: 'db', merge }],
  });

  expect(await writesAtOnce(fleet, () => fleet.deploy(config))).toBe(WRITE_CONCURRENCY);
  expect(await writesAtOnce(fleet, () => put('b'))).toBe(inRotation);
  expect(NAMESPACES.filter((name) => hub.read(`${name}/db`)?.['value'] !== 'b'.repeat(bytes))).toEqual([]);
});
