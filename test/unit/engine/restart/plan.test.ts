import { describe, expect, test } from 'vitest';
import { changesOn, markWith } from '../../../../shared/engine/copies/changes.js';
import { planRestarts } from '../../../../shared/engine/restart/plan.js';
import { stampOf } from '../../../../shared/engine/restart/stamps.js';
import {
  ANNOTATION,
  RELOADS,
  RESTART_OPT_OUT,
  RESTART_STAMP_PREFIX,
} from '../../../../shared/model/marks.js';
import { formatChanges, parseChanges } from '../../../../shared/state/changes-mark.js';

const NOW = Date.UTC(2026, 0, 1);
const ago = (minutes: number) => NOW - minutes * 60_000;
const [OURS, OTHER, FORMER] = ['db', 'other', 'former'].map((name) => RESTART_STAMP_PREFIX + name);

const CHANGED = { [ANNOTATION.restartDue]: stampOf(ago(10), []) };
const REPAIRED = { [ANNOTATION.repairRestartDue]: stampOf(ago(10), []) };
const marked = (fields = {}) => ({
  [ANNOTATION.changes]: formatChanges([{ cause: 'change', at: ago(10), ...fields }]),
});
const KEY_A = { ...CHANGED, ...marked({ keys: ['a'], isDue: true }) };

const using = (fields = {}) => ({ uses: [{ name: 'db', isOptional: false, ...fields }] });
const workload = (fields = {}) => ({
  kind: 'Deployment',
  name: 'web',
  uid: 'u',
  namespace: 'shop',
  createdAt: 0,
  annotations: {},
  podAnnotations: {},
  ...using(),
  available: true,
  ...fields,
});
const pod = (fields = {}) => ({
  namespace: 'shop',
  name: 'web-1',
  owner: { kind: 'Deployment', name: 'web' },
  createdAt: ago(60),
  annotations: {},
  ...using({ startedAt: ago(60) }),
  ...fields,
});
const stamp = (key: string, minutes: number, repairs: number[] = []) => ({
  [key]: stampOf(ago(minutes), repairs.map(ago)),
});
const stamped = (...args) => ({ podAnnotations: stamp(...args) });

const copy = (annotations: object) => ({ annotations, createdAt: ago(10), writtenAt: ago(10) });
const plan = (marks: object, workloads: object[], more = {}) =>
  planRestarts({
    stampKey: OURS,
    declaredKeys: new Set([OURS, OTHER]),
    changes: new Map([['shop/db', changesOn(copy(marks), NOW).map((it) => ({ ...it, copy: 'shop/db' }))]]),
    remembered: {},
    workloads: workloads.map(workload),
    pods: [],
    hasRecovered: () => false,
    now: NOW,
    ...more,
  });

const OPERATOR = { operator: { kind: 'Kafka', name: 'main' } };

test.each([
  ['has not seen a change', CHANGED, {}, 'queued'],
  ['saw an earlier change', CHANGED, stamped(OURS, 20), 'queued'],
  ['saw the change', CHANGED, stamped(OURS, 10), 'done'],
  [
    'saw the change, and is not yet available',
    CHANGED,
    { ...stamped(OURS, 10), available: false },
    'rolling',
  ],
  ['reads a copy that did not change', {}, {}, undefined],
  ['reads another Secret', CHANGED, using({ name: 'api' }), undefined],
  ['reads the key that changed', KEY_A, using({ keys: ['a'] }), 'queued'],
  ['reads only another key', KEY_A, using({ keys: ['b'] }), undefined],
  ['reads every key', KEY_A, {}, 'queued'],
  ['has no pod, after its restart was recorded', marked({ isDue: true }), {}, undefined],
  ['is in another namespace', CHANGED, { namespace: 'blog' }, undefined],
  ['opted out', CHANGED, { annotations: { [RESTART_OPT_OUT]: ' False' } }, undefined],
  ['opted out on its template', CHANGED, { podAnnotations: { [RESTART_OPT_OUT]: 'false' } }, undefined],
  ['reloads', CHANGED, { annotations: { [RELOADS]: 'True' } }, undefined],
  ['has pods that reload', CHANGED, { podAnnotations: { [RELOADS]: 'true' } }, undefined],
  ["is an operator's", CHANGED, OPERATOR, undefined],
  [
    "is an operator's, and opted in",
    CHANGED,
    { ...OPERATOR, annotations: { [RESTART_OPT_OUT]: 'true' } },
    'queued',
  ],
  ['is a Rollout that saw the change', CHANGED, { kind: 'Rollout', annotations: stamp(OURS, 10) }, 'done'],
  ['was made well after the change', CHANGED, { createdAt: ago(1) }, undefined],
  ['was made while the write could still land', CHANGED, { createdAt: ago(9) }, 'queued'],
  ['has a stamp from the future', CHANGED, stamped(OURS, -600), 'queued'],
  ['saw the change before its replication was renamed', CHANGED, stamped(FORMER, 10), 'done'],
  ['saw a later change of a replication that is gone', CHANGED, stamped(FORMER, 5), 'queued'],
  ["saw another replication's change of the same time", CHANGED, stamped(OTHER, 10), 'queued'],
  ['had two restarts for repairs', REPAIRED, stamped(OURS, 20, [30, 20]), 'queued'],
  ['had three restarts for repairs', REPAIRED, stamped(OURS, 20, [40, 30, 20]), 'rationed'],
  ['had three for another replication', REPAIRED, stamped(OTHER, 20, [40, 30, 20]), 'rationed'],
  ['had three, one over an hour ago', REPAIRED, stamped(OURS, 20, [70, 30, 20]), 'queued'],
  ['had three, and meets a rotation', { ...CHANGED, ...REPAIRED }, stamped(OURS, 20, [40, 30, 20]), 'queued'],
])('a workload that %s', (_name, marks, fields, state) => {
  expect(plan(marks, [fields])[0]?.restart?.state).toBe(state);
});

test.each([
  ['a change', CHANGED, [ago(20)]],
  ['a repair', REPAIRED, [ago(20), NOW]],
])('the stamp for %s has its time, and counts only repairs', (_name, marks, repairs) => {
  expect(plan(marks, [stamped(OURS, 20, [20])])).toMatchObject([
    { restart: { stamp: stampOf(ago(10), repairs), unseen: [{ copy: 'shop/db' }] } },
  ]);
});

test('a stamp that a GitOps tool dropped causes no second restart, though an old pod is left', () => {
  expect(plan(CHANGED, [{}], { remembered: { u: stampOf(ago(10), []) }, pods: [pod()] })).toMatchObject([
    { restart: { state: 'done', isUndone: true }, stalePods: [{ name: 'web-1' }] },
  ]);
});

test("an operator's workload is restarted while pods may not be listed", () => {
  expect(plan(CHANGED, [OPERATOR], { pods: undefined })[0].restart.state).toBe('queued');
});

test('a Rollout is restarted in place of the Deployment that lends it a template', () => {
  const rollout = { kind: 'Rollout', uid: 'r', uses: [], templateFrom: 'web' };
  expect(plan(CHANGED, [{}, rollout])).toMatchObject([{ kind: 'Rollout', restart: { state: 'queued' } }]);
});

const CREATED = marked({ cause: 'create' });
const RESTORED = marked({ cause: 'restore' });

test.each([
  ['is older than the change', marked(), {}, true],
  ['was made in the same second', marked(), { createdAt: ago(10) }, true],
  ['was made a second later', marked(), { createdAt: ago(10) + 1000 }, true],
  ['was made two seconds later', marked(), { createdAt: ago(10) + 2000 }, false],
  ['was made before a slow write landed', marked({ landedAt: ago(8) }), { createdAt: ago(9) }, true],
  [
    "is newer by the cluster's clock, though not by ours",
    marked({ landedAt: ago(30) }),
    { createdAt: ago(29) },
    false,
  ],
  ['seems older, and has the stamp', marked(), { annotations: stamp(OURS, 10) }, false],
  ['has an earlier stamp', marked(), { annotations: stamp(OURS, 20) }, true],
  ['reads only another key', marked({ keys: ['a'] }), using({ keys: ['b'] }), false],
  ['reloads', marked(), { annotations: { [RELOADS]: 'true' } }, false],
  ['waited for the first copy', CREATED, using({ startedAt: ago(10) }), false],
  ['still waits for the first copy', CREATED, using(), false],
  ['read an earlier Secret of that name', CREATED, {}, true],
  ['started without its optional copy', CREATED, using({ isOptional: true }), true],
  ['read a copy that was deleted and restored', RESTORED, {}, false],
  ['may have started while its optional copy was gone', RESTORED, using({ isOptional: true }), true],
])('a pod that %s', (_name, marks, fields, isStale) => {
  const [{ stalePods, restart }] = plan(marks, [{}], { pods: [pod(fields)] });
  expect([stalePods.length > 0, restart?.state === 'queued']).toEqual([isStale, isStale]);
});

describe('the mark of changes', () => {
  const change = (minutes: number, keys?: string[], cause = 'change') => ({ cause, at: ago(minutes), keys });
  const after = (...changes) =>
    changes.reduce((earlier, latest) => parseChanges(markWith(earlier, latest)), []);

  test('keeps the last change of each key, however often another changes', () => {
    const rotations = Array.from({ length: 50 }, (_, index) => change(50 - index, ['a']));
    expect(after(change(99, ['a', 'b']), ...rotations)).toEqual([change(99, ['b']), change(1, ['a'])]);
  });

  test('keeps a change beside its latest repair', () => {
    expect(after(change(9, ['a']), change(8, ['a'], 'repair'), change(7, ['a'], 'repair'))).toEqual([
      change(9, ['a']),
      change(7, ['a'], 'repair'),
    ]);
  });

  test('becomes a change of every key when the names would not fit', () => {
    const keys = Array.from({ length: 2000 }, (_, index) => `key-${index}`);
    expect(after(change(9, ['a']), change(1, keys))).toEqual([change(1)]);
  });

  test.each(['', '{', '[{"at":1}]', formatChanges([change(-600)])])(
    'counts as none when it is %j',
    (text) => {
      expect(changesOn(copy({ [ANNOTATION.changes]: text }), NOW)).toEqual([]);
    },
  );
});

test('a Deployment that lends its template to a Rollout is not stamped, even with pods of its own', () => {
  const rollout = { kind: 'Rollout', name: 'canary', uid: 'r', uses: [], templateFrom: 'web' };
  expect(plan(CHANGED, [{}, rollout], { pods: [pod()] })).toMatchObject([
    { name: 'web', restart: undefined, stalePods: [{}] },
    { name: 'canary', restart: { state: 'queued' } },
  ]);
});
