import { expect, test } from 'vitest';
import { KUBED, REFLECTOR, resource, secret } from '../../e2e/support/peers.js';
import { external, store } from './external.js';
import { converted, importObjects } from './support.js';

const R = 'reloader.stakater.com';
const AUTO = { [`${R}/auto`]: 'true' };
const USES = { containers: [{ envFrom: [{ secretRef: { name: 'app' } }] }] };

const workload = (annotations: object, { place = 'shop/api', pod = USES as object, onPod = {} } = {}) =>
  resource(
    'apps/v1',
    'Deployment',
    place,
    { template: { metadata: { annotations: onPod }, spec: pod } },
    { annotations },
  );
const marked = (key: string) => external({}, { annotations: { [`${R}/${key}`]: 'true' } });
const restarts = (...objects: object[]) =>
  converted([store, ...objects]).map(({ restart }) => restart ?? false);
const stepsOf = (...objects: object[]) =>
  importObjects([store, ...objects]).steps.flatMap(({ peer, text }) => (peer === 'Reloader' ? text : []));

test.each([
  ['auto', external(), workload(AUTO), true],
  ['auto for Secrets', external(), workload({ [`secret.${R}/auto`]: 'true' }), true],
  ['auto on the pod template', external(), workload({}, { onPod: AUTO }), true],
  ['a list', external(), workload({ [`secret.${R}/reload`]: 'other, ap.*' }), true],
  ['a search that matches', marked('match'), workload({ [`${R}/search`]: 'true' }), true],
  ['a search that does not', external(), workload({ [`${R}/search`]: 'true' }), false],
  ['no annotation', external(), workload({}), false],
  ['auto for ConfigMaps', external(), workload({ [`configmap.${R}/auto`]: 'true' }), false],
  [
    'a refusal over the pod template',
    external(),
    workload({ [`${R}/auto`]: 'false' }, { onPod: AUTO }),
    false,
  ],
  ['an exclusion', external(), workload({ ...AUTO, [`secrets.exclude.${R}/reload`]: 'a,app' }), false],
  ['an ignored Secret', marked('ignore'), workload(AUTO), false],
  ['another namespace', external(), workload(AUTO, { place: 'web/api' }), false],
  ['a pull secret', external(), workload(AUTO, { pod: { imagePullSecrets: [{ name: 'app' }] } }), false],
])('restart follows %s', (_name, source, user, expected) => {
  expect(restarts(source, user)).toEqual([expected]);
});

test.each([
  { initContainers: [{ env: [{ name: 'A', valueFrom: { secretKeyRef: { name: 'app', key: 'user' } } }] }] },
  { volumes: [{ name: 'v', secret: { secretName: 'app' } }] },
  { volumes: [{ name: 'v', projected: { sources: [{ secret: { name: 'app' } }] } }] },
])('%j is a use', (pod) => {
  expect(restarts(external(), workload(AUTO, { pod }))).toEqual([true]);
});

test('a copy has `match` or `ignore` only if its replicator carried them', () => {
  const annotations = {
    [`${R}/match`]: 'true',
    [`${REFLECTOR}/reflection-allowed`]: 'true',
    [`${REFLECTOR}/reflection-auto-enabled`]: 'true',
  };
  const searching = workload({ [`${R}/search`]: 'true' }, { place: 'web/api' });
  expect(restarts(external({}, { annotations }), searching)).toEqual([false]);
  const synced = (key: string) =>
    secret('shop/app', {}, { annotations: { [`${R}/${key}`]: 'true', [`${KUBED}/sync`]: '' } });
  expect(restarts(synced('match'), searching)).toEqual([true]);
  expect(restarts(synced('ignore'), workload(AUTO, { place: 'web/api' }))).toEqual([false]);
});

test('a workload that did not ask is never restarted', () => {
  const bystander = workload({}, { place: 'shop/batch' });
  const { replications, problems } = importObjects([store, external(), workload(AUTO), bystander]);
  expect(replications.map(({ restart }) => restart)).toEqual([undefined]);
  expect(problems).toMatchObject([
    { cause: expect.stringContaining('would also restart Deployment shop/batch') },
  ]);
  const optedOut = workload({ 'secretcast.dev/restart': 'false' }, { place: 'shop/batch' });
  expect(restarts(external(), workload(AUTO), optedOut)).toEqual([true]);
});

test('namespaces that read the same are split by whether they asked', () => {
  const objects = [
    external(),
    external({}, {}, 'web/app'),
    workload(AUTO),
    workload({}, { place: 'web/api' }),
  ];
  expect(restarts(...objects)).toEqual([true, false]);
});

test.each([
  [workload({ [`secret.${R}/reload`]: 'app' }, { pod: {} }), 'its pods do not refer to it'],
  [workload({ [`secret.${R}/reload`]: '(a+)+' }), 'cannot evaluate'],
  [
    resource(
      'batch/v1',
      'CronJob',
      'shop/job',
      { jobTemplate: { spec: { template: { spec: USES } } } },
      { annotations: AUTO },
    ),
    'it is a CronJob',
  ],
])('what only Reloader can do is reported', (user, reason) => {
  expect(importObjects([store, external(), user]).problems).toMatchObject([
    { cause: expect.stringContaining(reason) },
  ]);
});

test('the steps say whether Reloader can go', () => {
  expect(stepsOf(external(), workload(AUTO))).toEqual([
    expect.stringContaining('twice: Deployment shop/api'),
    expect.stringContaining('Uninstall it'),
  ]);
  for (const volume of [{ configMap: { name: 'settings' } }, { secret: { secretName: 'other' } }]) {
    expect(stepsOf(external(), workload(AUTO, { pod: { ...USES, volumes: [volume] } }))).toEqual([
      expect.stringMatching(/^Keep it for .*Deployment shop\/api/),
    ]);
  }
});

test.each([
  AUTO,
  { [`secretproviderclass.${R}/auto`]: 'true' },
  { [`secretproviderclass.${R}/reload`]: 'vault' },
])('Reloader stays for a SecretProviderClass under %j', (annotations) => {
  const pod = { volumes: [{ csi: { volumeAttributes: { secretProviderClass: 'vault' } } }] };
  expect(stepsOf(external(), workload(AUTO), workload(annotations, { place: 'shop/csi', pod }))).toEqual([
    expect.stringContaining('twice: Deployment shop/api'),
    expect.stringMatching(/^Keep it for .*Deployment shop\/csi/),
  ]);
});
