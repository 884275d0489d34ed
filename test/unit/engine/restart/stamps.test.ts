import { expect, test } from 'vitest';
import { timeOf, WRITE_DELAY_MS } from '../../../../shared/engine/copies/changes.js';
import {
  nextRepairRestartAt,
  recentRepairRestarts,
  stampOf,
} from '../../../../shared/engine/restart/stamps.js';

const NOW = Date.UTC(2026, 0, 1);
const ago = (minutes: number) => NOW - minutes * 60_000;

test.each([
  ['a bare time', '2026-01-01T00:00:00.000Z', NOW],
  ['a stamp with repairs', stampOf(ago(9), [ago(5)]), ago(9)],
  ['a time just ahead', stampOf(NOW + WRITE_DELAY_MS, []), NOW + WRITE_DELAY_MS],
  ['a time in the future', stampOf(NOW + WRITE_DELAY_MS + 1, []), 0],
  ['nonsense', 'soon', 0],
  ['no stamp', undefined, 0],
])('the time of %s', (_name, text, time) => {
  expect(timeOf(text, NOW)).toBe(time);
});

test('recent restarts for repairs are gathered from all stamps, once each and oldest first', () => {
  const stamps = [
    stampOf(ago(1), [ago(70), ago(5)]),
    stampOf(ago(2), [ago(30), ago(5)]),
    stampOf(ago(3), []),
    'a b c',
  ];
  expect(recentRepairRestarts(stamps, NOW)).toEqual([ago(30), ago(5)]);
});

test.each([
  [[], 0],
  [[20, 10], 0],
  [[30, 20, 10], ago(30 - 60) + WRITE_DELAY_MS],
  [[40, 30, 20, 10], ago(30 - 60) + WRITE_DELAY_MS],
])(
  'after restarts for repairs %j minutes ago, the next waits until it is the third in an hour',
  (minutes, time) => {
    expect(nextRepairRestartAt(minutes.map(ago))).toBe(time);
  },
);
