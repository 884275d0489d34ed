import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { assertDeployable, validateConfig } from '../../../shared/config/validate.js';
import { problemsOf } from './support.js';

const ARN = 'arn:aws:secretsmanager:eu-west-1:123456789012:secret:rds!db-1';
const hub = { name: 'hub', labels: { env: 'prod' }, eks: { name: 'hub' } };
const edge = { name: 'edge', kubeconfig: { secret: 'clusters/edge' } };
const one = { kubernetes: { cluster: 'hub', namespace: 'kafka', name: 'ca' } };
const target = { clusters: ['hub'], namespaces: ['orders'] };
const replication = { name: 'ca', from: one, to: [target] };

const top = (fields: object) => ({
  name: 'prod',
  clusters: [hub, edge],
  replications: [replication],
  ...fields,
});
const cluster = (fields: object) => top({ clusters: [{ ...hub, ...fields }] });
const grant = (fields: object) =>
  top({ tenants: [{ name: 'teams', clusters: ['hub'], namespaces: ['*'], ...fields }] });
const rule = (fields: object) => top({ replications: [{ ...replication, ...fields }] });
const to = (fields: object) => rule({ to: [{ ...target, ...fields }] });
const secret = (fields: object) => rule({ secret: fields });
const managed = (secretsManager: object, name?: string) =>
  rule({ from: { secretsManager }, to: [{ ...target, name }] });
const merge = (from: object[]) => rule({ from, to: [{ ...target, name: 'a' }] });
const requirement = (fields: object) => to({ namespaces: { matchExpressions: [{ key: 'env', ...fields }] } });

const R = 'replications[0]';
const MANAGED = `${R}.from.secretsManager`;

test.each([
  ['no replications', top({ replications: [] })],
  [
    'the longest names and limits',
    top({ name: 'a'.repeat(32), sweep: '1h30m', maxDeletes: 0, clusters: [{ ...hub, timeout: '2m' }] }),
  ],
  ['a full ARN', managed({ name: `${ARN}-AbC123`, versionStage: 'AWSPREVIOUS' }, 'db')],
  ['a pattern with tags', managed({ pattern: 'teams/{namespace}/*/{name}', tags: { 'cost centre': '' } })],
  ['a name for one secret per namespace', managed({ pattern: 'teams/{namespace}/db' }, 'db')],
  [
    'a grant that names its namespace twice',
    grant({ secretsManager: ['teams/{namespace}/*/{namespace}-*'] }),
  ],
  ['a list of one Kubernetes source with no name', rule({ from: [one] })],
  ['a selector that only excludes', to({ namespaces: { exclude: ['kube-*'] } })],
  ['a glob that matches no cluster yet', to({ clusters: ['eu-*'] })],
  ['a prefix that ends in a dot', to({ namePrefix: 'hub.' })],
  ['keys with dots', secret({ keys: ['tls.*', '.dockercfg'], rename: { 'tls.crt': '.crt' } })],
  [
    'waves',
    rule({
      adopt: 'overwrite',
      rollout: { waves: [{ clusters: { matchLabels: { env: 'prod' } }, soak: '0s' }] },
    }),
  ],
])('accepts %s unchanged', (_name, config) => {
  expect(validateConfig(structuredClone(config))).toEqual(config);
});

test.each([
  ['config', undefined, 'missing'],
  ['name', top({ name: 'a'.repeat(33) }), 'at most 32'],
  ['name', top({ name: 'Prod' }), 'lower-case'],
  ['tenant', top({ tenant: [] }), 'Did you mean "tenants"'],
  ['tenants[0].secretsManager[0]', grant({ secretsManager: ['teams/*/{namespace}/*'] }), "another's secrets"],
  ['tenants[0].parameterStore[0]', grant({ parameterStore: ['/teams/{namespace}-*'] }), "another's secrets"],
  ['maxdeletes', top({ maxdeletes: 1 }), 'Did you mean "maxDeletes"?'],
  ['maxDeletes', top({ maxDeletes: -1 }), 'whole number, 0 or more'],
  ['maxDeletes', top({ maxDeletes: 1.5 }), 'whole number'],
  ['sweep', top({ sweep: '30s' }), 'from 1m'],
  ['sweep', top({ sweep: '90s' }), 'whole minutes'],
  ['sweep', top({ sweep: '1.5s' }), 'not a valid sweep interval'],
  ['clusters', top({ clusters: [] }), 'empty'],
  ['replications', top({ replications: null }), 'no value'],
  ['clusters[1].name', top({ clusters: [hub, hub] }), 'Two clusters'],
  ['replications[1].name', top({ replications: [replication, replication] }), 'Two replications'],
  ['clusters[1].name', top({ clusters: [hub, { ...edge, name: 'eu/edge' }] }), 'not a valid name'],
  ['clusters[0]', cluster({ eks: undefined }), 'Neither eks nor kubeconfig'],
  ['clusters[0]', cluster({ kubeconfig: { secret: 'a' } }), 'Both eks and kubeconfig'],
  [
    'clusters[0].kubeconfig',
    cluster({ eks: undefined, kubeconfig: { context: 'a' } }),
    'Neither secret nor file',
  ],
  ['clusters[0].eks.roleArn', cluster({ eks: { name: 'a', roleArn: 'admin' } }), 'full ARN'],
  ['clusters[0].timeout', cluster({ timeout: '121s' }), 'to 2m'],
  ['clusters[0].timeout', cluster({ timeout: '0s' }), 'from 100ms'],
  ['clusters[0].timeout', cluster({ timeout: '30' }), 'a unit'],
  ['clusters[0].labels["a b"]', cluster({ labels: { 'a b': 'c' } }), 'not a valid label'],
  [`${R}.name`, rule({ name: 'a'.repeat(64) }), 'at most 63'],
  [`${R}.adopt`, rule({ adopt: 'yes' }), 'true or false or overwrite'],
  [`${R}.onRemoved`, rule({ onRemoved: 'Keep' }), 'keep or delete'],
  [`${R}.from`, rule({ from: 'prod/db' }), 'a mapping of secretsManager, kubernetes'],
  [`${R}.from`, rule({ from: {} }), 'None of secretsManager, kubernetes, parameterStore'],
  [`${R}.from.secretManager`, rule({ from: { secretManager: {} } }), 'Did you mean "secretsManager"?'],
  [
    `${R}.from.kubernetes`,
    rule({ from: { kubernetes: { ...one.kubernetes, secrets: ['*'] } } }),
    'Both name and secrets',
  ],
  [
    `${R}.from.kubernetes.cluster`,
    rule({ from: { kubernetes: { ...one.kubernetes, cluster: 'hbu' } } }),
    'Did you mean "hub"?',
  ],
  [
    `${R}.from[1].kubernetes.namespace`,
    merge([one, { kubernetes: { cluster: 'hub', name: 'a' } }]),
    'missing',
  ],
  [`${R}.from[1]`, merge([one, { secretsManager: { pattern: 'a/*' } }]), 'is a set'],
  [`${R}.from[0].rename.b`, merge([{ ...one, keys: ['a'], rename: { b: 'c' } }]), 'Add it to keys'],
  [MANAGED, managed({}), 'None of name, pattern and tags'],
  [MANAGED, managed({ name: 'a', tags: { a: 'b' } }), 'together with'],
  [`${MANAGED}.region`, managed({ name: 'a', region: 'Ireland' }, 'a'), 'such as eu-west-1'],
  [`${MANAGED}.roleArn`, managed({ name: 'a', roleArn: 'reader' }, 'a'), 'full ARN'],
  [`${MANAGED}.name`, managed({ name: ARN }, 'a'), 'full ARN'],
  [`${MANAGED}.name`, managed({ name: 'prod/*' }, 'a'), 'use pattern'],
  [`${MANAGED}.tags`, managed({ tags: {} }), 'empty'],
  [`${MANAGED}.pattern`, managed({ pattern: 'a/{team}' }), 'not a valid pattern'],
  [`${MANAGED}.pattern`, managed({ pattern: '*/*' }), '* more than once'],
  [`${MANAGED}.pattern`, managed({ pattern: '{name}/{name}' }), '{name} more than once'],
  ...['*/{namespace}/{name}', '{name}/{namespace}/*', '{namespace}-{name}', 'teams/*-db{namespace}'].map(
    (pattern) => [`${MANAGED}.pattern`, managed({ pattern }), 'more than one {namespace}'],
  ),
  [`${MANAGED}.versionId`, managed({ pattern: '*', versionId: 'v' }), 'is a set'],
  [`${MANAGED}.versionId`, managed({ name: 'a', versionId: 'v', versionStage: 's' }, 'a'), 'Both'],
  [`${MANAGED}.asKey`, managed({ name: 'a', asKey: '..a' }, 'a'), 'not a valid key'],
  [`${R}.to[0].name`, managed({ name: 'a' }), 'needs a name'],
  [`${R}.to[0].name`, rule({ from: [one, one] }), 'a merge needs a name'],
  [`${R}.to[0].name`, managed({ pattern: '{namespace}/{name}' }, 'a'), 'cannot all have one name'],
  [`${R}.to[0].name`, to({ name: 'My_Secret' }), 'not a valid Secret name'],
  [`${R}.to[0]`, to({ name: 'a', namePrefix: 'b-' }), 'Both name and namePrefix'],
  [`${R}.to[0].namePrefix`, to({ namePrefix: '-' }), 'starting with'],
  [`${R}.to[0].clusters[0]`, to({ clusters: ['egde'] }), 'Did you mean "edge"?'],
  [`${R}.to[0].clusters.exclude[0]`, to({ clusters: { exclude: ['hbu'] } }), 'No cluster is named'],
  [`${R}.to[0].clusters[0]`, to({ clusters: ['hu.*'] }), 'regular expression'],
  ...[undefined, null, [], {}, 'orders'].map(
    (namespaces) => [`${R}.to[0].namespaces`, to({ namespaces }), '["*"]'] as const,
  ),
  ...['[db', 'team-.*', '^a$', 'a?', 'a,b', 'Orders', ''].map(
    (glob) => [`${R}.to[0].namespaces[0]`, to({ namespaces: [glob] }), 'only wildcard'] as const,
  ),
  [`${R}.to[0].namespaces.matchLabels`, to({ namespaces: { matchLabels: {} } }), 'empty'],
  [`${R}.to[0].namespaces.matchLabels`, to({ namespaces: { matchLabels: 'env in (qa,dev)' } }), 'a mapping'],
  [`${R}.to[0].namespaces.matchLabels.a`, to({ namespaces: { matchLabels: { a: '*' } } }), 'no wildcard'],
  [`${R}.to[0].namespaces.matchExpressions[0].operator`, requirement({ operator: 'in' }), 'In or NotIn'],
  [
    `${R}.to[0].namespaces.matchExpressions[0].values`,
    requirement({ operator: 'NotIn', values: [] }),
    'needs values',
  ],
  [
    `${R}.to[0].namespaces.matchExpressions[0].values`,
    requirement({ operator: 'Exists', values: ['a'] }),
    'takes no values',
  ],
  [`${R}.secret.keys[0]`, secret({ keys: ['db/url'] }), 'becomes "_"'],
  [`${R}.secret.rename.b`, secret({ rename: { a: 'c', b: 'c' } }), 'Two keys'],
  [`${R}.secret.rename.a`, secret({ rename: { a: 'c' }, template: { t: '' } }), 'Add it to keys'],
  [`${R}.secret.rename.__proto__`, secret({ rename: { ['__proto__']: 1 } }), 'reserved'],
  [`${R}.secret.type`, secret({ type: 'kubernetes.io/service-account-token' }), 'never written'],
  [`${R}.secret.labels["secretcast.dev/a"]`, secret({ labels: { 'secretcast.dev/a': 'b' } }), 'own marks'],
  [
    `${R}.secret.annotations["secretcast.dev/a"]`,
    secret({ annotations: { 'secretcast.dev/a': 'b' } }),
    'own marks',
  ],
  [`${R}.secret.template`, secret({ template: {} }), 'empty'],
  ...[
    ['{{ a', 'not closed'],
    ['\n{% if a %}', 'line 2 (not closed)'],
    ['{{ a base64_encode }}', 'no | or operator'],
    ['{% if a %}\n{{ a b }}{% endif %}', 'line 2 (two values'],
    ['{{ a | append: "b" strip }}', 'does not parse'],
    ['{{ a | strip upcase }}', 'does not parse'],
    ['{{ }}', 'does not parse'],
    ['{{ a | base64encode }}', 'Did you mean "base64_encode"?'],
    ['{{ "now" | date }}', 'undefined filter: date'],
    ['{{ a | sample }}', 'undefined filter: sample'],
    ['{% include "a" %}', 'cannot read files'],
    ['{% render "a" %}', 'cannot read files'],
    ['{% layout "a" %}', 'cannot read files'],
    ['a'.repeat(70_000), 'at most 65536'],
  ].map(([t, words]) => [`${R}.secret.template.t`, secret({ template: { t } }), words] as const),
  [`${R}.rollout.waves[0].clusters`, rule({ rollout: { waves: [{ clusters: ['edge'] }] } }), 'matches none'],
  [`${R}.rollout.waves[0].soak`, rule({ rollout: { waves: [{ clusters: ['hub'], soak: '8d' }] } }), 'to 7d'],
])('refuses a fault at %s (case %#)', (subject, config, words) => {
  const problems = problemsOf(() => validateConfig(config));
  expect(problems).toMatchObject([{ code: 'InvalidConfig', subject }]);
  expect(`${problems[0]?.cause} ${problems[0]?.fix}`).toContain(words);
});

test('a flood of problems is cut at 100, and says so', () => {
  const problems = problemsOf(() => validateConfig(to({ namespaces: Array(150).fill('!') })));
  expect(problems).toHaveLength(101);
  expect(problems[100]?.cause).toContain('50 more');
});

test('whatever stands in any place, the answer is the config or its problems', () => {
  const full = merge([
    { ...one, keys: ['a'], rename: { a: 'b' } },
    { secretsManager: { name: 'a', versionId: 'v' } },
  ]);
  Object.assign(full.replications[0], {
    secret: { template: { a: 'b' }, labels: { a: 'b' } },
    rollout: { waves: [{ clusters: { names: ['*'] } }] },
  });
  const placesIn = (value): [object, string][] =>
    typeof value === 'object'
      ? Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])])
      : [];
  fc.assert(
    fc.property(fc.nat(), fc.jsonValue({ maxDepth: 2 }), (place, value) => {
      const config = structuredClone(full);
      const places = placesIn(config);
      const [parent, key] = places[place % places.length];
      parent[key] = value;
      return problemsOf(() => validateConfig(config)).every(
        ({ cause, fix }) => cause !== '' && !fix.includes('Give .'),
      );
    }),
    { seed: 1, numRuns: 1500 },
  );
});

describe('unresolved values', () => {
  const TOKEN = '${Token[1]}';
  const isUnresolved = (value: unknown) => String(value).includes(TOKEN);

  test.each([
    ['a secret', managed({ name: TOKEN }, `db-${TOKEN}`)],
    [
      'a cluster name',
      cluster({ name: TOKEN, eks: { name: TOKEN, region: TOKEN, roleArn: TOKEN }, timeout: TOKEN }),
    ],
    ['a selector', to({ clusters: [TOKEN], namespaces: { matchLabels: { a: TOKEN } } })],
    [
      'the clusters of a replication with waves',
      rule({ to: [{ ...target, clusters: [TOKEN] }], rollout: { waves: [{ clusters: ['hub'] }] } }),
    ],
  ])('pass in %s only when the caller says so', (_name, config) => {
    expect(validateConfig(config, { isUnresolved })).toEqual(config);
    expect(problemsOf(() => validateConfig(config))).not.toEqual([]);
  });

  test('hide no other fault', () => {
    const problems = problemsOf(() =>
      validateConfig({ ...managed({ name: TOKEN }), nme: TOKEN }, { isUnresolved }),
    );
    expect(problems.map(({ subject }) => subject)).toEqual(['nme', `${R}.to[0].name`]);
  });
});

test('a kubeconfig file cannot be deployed', () => {
  const local = validateConfig(cluster({ eks: undefined, kubeconfig: { file: 'a' } }));
  expect(problemsOf(() => assertDeployable(local))).toMatchObject([
    { subject: 'clusters[0].kubeconfig.file' },
  ]);
  expect(problemsOf(() => assertDeployable(validateConfig(top({}))))).toEqual([]);
});
