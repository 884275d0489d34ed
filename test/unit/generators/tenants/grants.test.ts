import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseResourceSpec } from '../../../../shared/config/resource-spec.js';
import { ANNOTATION, LABEL } from '../../../../shared/model/marks.js';
import { selects } from '../../../../shared/model/selector.js';
import { budgetOf, tenantName } from '../../../../shared/config/tenant-names.js';
import { sourceId, targetsIn } from '../../../../shared/config/replication.js';
import { deploymentOf } from '../../deployment.js';
import { APPLICANT, CLUSTERS, configWith, managed, resolved } from './tenant.js';

const NAMESPACES = [
  { name: 'team-a', labels: {} },
  { name: 'team-a-ci', labels: { tier: 'ci' } },
  { name: 'team-b', labels: { tier: 'prod' } },
  { name: 'shared', labels: { tier: 'prod', open: 'yes' } },
];
const PLACES = CLUSTERS.flatMap((cluster) => NAMESPACES.map((namespace) => ({ cluster, namespace })));
const nameOf = ({ cluster, namespace }) => `${cluster.name}/${namespace.name}`;

const placesOf = (replication) =>
  PLACES.filter(
    ({ cluster, namespace }) =>
      replication && targetsIn(replication, cluster).some(({ namespaces }) => selects(namespaces, namespace)),
  );

const own = (fields = {}) => ({ kubernetes: { name: 'ca', ...fields } });
const to = (clusters, namespaces) => ({
  to: [{ clusters: { names: clusters }, namespaces: { names: namespaces } }],
});
const where = (clusters, namespaces) => ({ clusters, namespaces });
const ANY_SECRET = [{ secretsManager: ['*'] }];
const TWO_GRANTS = [{}, { secretsManager: ['public/*'], to: [where(['*'], ['shared'])] }];

test.each([
  ['its own namespace by default', [{}], {}, ['hub/team-a']],
  [
    'a Secret of its own with no Secrets Manager grant',
    [{ secretsManager: undefined }],
    { from: [own()] },
    ['hub/team-a'],
  ],
  ['only what is granted of a glob', [{}], to(['*'], ['*']), ['hub/team-a']],
  [
    'the namespaces that {namespace} stands for',
    [{ to: [where(['edge'], { names: ['{namespace}*'], exclude: ['{namespace}'] })] }],
    to(['*'], ['*']),
    ['edge/team-a-ci'],
  ],
  ['the targets of the one grant that allows its source', TWO_GRANTS, to(['*'], ['*']), ['hub/team-a']],
  [
    'the targets of both grants for a source that both allow',
    TWO_GRANTS,
    { from: [own()], ...to(['*'], ['*']) },
    ['hub/team-a', 'hub/shared', 'edge/shared'],
  ],
])('a resource gets %s', (_name, grants, spec, places) => {
  const { replication, problems } = resolved(configWith(...grants), spec);
  expect({ places: placesOf(replication).map(nameOf), problems }).toEqual({ places, problems: [] });
});

test.each([
  ['with no grant at all', [], {}, /declare replications/],
  ['in a cluster that is not granted', [{ clusters: ['edge'] }], {}, /declare replications/],
  [
    'without the label of its grant',
    [{ namespaces: { matchLabels: { a: 'b' } } }],
    {},
    /declare replications/,
  ],
  ["for another team's secret", [{}], { from: [managed('teams/team-b/db')] }, /read secretsmanager:teams/],
  ['for a team whose name starts like its own', [{}], { from: [managed('teams/team-a-ci/db')] }, /read/],
  ['for a secret when the grant names none', [{ secretsManager: undefined }], {}, /read/],
  ["for another namespace's Secret", ANY_SECRET, { from: [own({ namespace: 'team-a-ci' })] }, /not in this/],
  ['for its namesake in another cluster', ANY_SECRET, { from: [own({ cluster: 'edge' })] }, /not in this/],
  ['for a stored kubeconfig', ANY_SECRET, { from: [managed('clusters/edge')] }, /read/],
  ['for a webhook token', ANY_SECRET, { from: [managed('secretcast/other/webhook/edge')] }, /read/],
  ['for a merge with one refused source', [{}], { from: [own(), managed('payroll')] }, /payroll/],
  [
    'for a merge across two grants',
    TWO_GRANTS,
    { from: [managed('teams/team-a/db'), managed('public/ca')] },
    /No one grant/,
  ],
  ["for one grant's source in the other's target", TWO_GRANTS, to(['hub'], ['shared']), /shared in hub/],
  ['for another cluster', [{}], to(['edge'], ['team-a']), /the cluster edge/],
  ['for another namespace', [{}], to(['*'], ['team-b']), /the namespace team-b\./],
  ['for a glob of other clusters', [{}], to(['e*'], ['*']), /these clusters/],
  ['for a glob of other namespaces', [{}], to(['hub'], ['kube-*']), /these namespaces/],
])('a resource gets nothing %s', (_name, grants, spec, cause) => {
  const { replication, problems } = resolved(configWith(...grants), spec);
  expect(replication?.to ?? []).toEqual([]);
  expect(problems).toMatchObject([{ code: 'NotGranted', cause: expect.stringMatching(cause) }]);
});

test('a kubeconfig that the config names by ARN is refused by name', () => {
  const secret = 'arn:aws:secretsmanager:eu-west-1:123456789012:secret:clusters/edge-AbCdEf';
  const config = { ...configWith(...ANY_SECRET), clusters: [{ name: 'hub', kubeconfig: { secret } }] };
  expect(resolved(config, { from: [managed('clusters/edge')] }).replication).toBeUndefined();
});

test.each([
  ['an ARN', { from: [managed('arn:aws:secretsmanager:eu-west-1:1:secret:teams/team-a/db-AbCdEf')] }],
  ['a glob for a name', { from: [managed('teams/team-a/*')] }],
  ['a role', { from: [{ secretsManager: { name: 'a', roleArn: 'arn:aws:iam::123456789012:role/a' } }] }],
  ['a set', { from: [{ secretsManager: { pattern: '*' } }] }],
  ['a path in a name', { from: [own({ name: '../team-b/ca' })] }],
  ['adopt that overwrites', { adopt: 'overwrite' }],
  ['a name of its own choice', { name: 'central' }],
  ['one of our marks', { secret: { annotations: { [ANNOTATION.declaredBy]: 'hub/team-b/db' } } }],
  ['an unknown cluster', to(['hubb'], ['team-a'])],
])('%s is invalid, even if the CRD let it in', (_name, spec) => {
  expect(resolved(configWith(...ANY_SECRET), spec)).toEqual({
    problems: [expect.objectContaining({ code: 'InvalidConfig', subject: expect.stringMatching(/^spec/) })],
  });
});

test('a pair of names that no grant joins is reported, and the rest is served', () => {
  const config = configWith({ to: [where(['hub'], ['team-a', 'shared']), where(['edge'], ['team-a'])] });
  const { replication, problems } = resolved(config, to(['hub', 'edge'], ['team-a', 'shared']));
  expect(placesOf(replication).map(nameOf)).toEqual(['hub/team-a', 'hub/shared', 'edge/team-a']);
  expect(problems).toMatchObject([
    { subject: 'spec.to[0]', cause: expect.stringContaining('shared in edge') },
  ]);
});

test.each([
  [[{}], false],
  [[{ restart: true }], true],
  [[{ restart: true }, { to: [where(['*'], ['shared'])] }], false],
  [[{ restart: true }, { secretsManager: ['public/*'] }], true],
])('restart under the grants %j is %s', (grants, restart) => {
  expect(resolved(configWith(...grants), { restart: true })).toMatchObject({
    replication: { restart },
    problems: restart ? [] : [{ subject: 'spec.restart' }],
  });
});

function ownershipAt(config, replication, place, { entry = APPLICANT, registries = [], marks = {} } = {}) {
  const copy = {
    labels: { [LABEL.replication]: replication.name },
    annotations: {
      [ANNOTATION.source]: replication.from.map((source) => sourceId(source)).join(','),
      [ANNOTATION.declaredBy]: 'hub/team-a/db',
      [ANNOTATION.definition]: 'crd-1',
      ...marks,
    },
  };
  const deployment = deploymentOf(config, {
    entries: entry ? [{ ...entry, generation: 1 }] : [],
    registries,
  });
  return deployment.ownershipOf({ ...place, copy }).kind;
}

describe('a copy', () => {
  const { replication } = resolved(configWith({}), {});
  const surveyed = (definitionUid) => ({ entry: null, registries: [{ cluster: 'hub', definitionUid }] });
  test.each([
    ['whose grant is gone', 'revoked', [], {}],
    ['whose grant is gone, before any survey', 'revoked', [], { entry: null }],
    ['whose source is no longer granted', 'revoked', [{ secretsManager: ['other'] }], {}],
    ['whose place is no longer granted', 'revoked', [{ to: [where(['edge'], ['*'])] }], {}],
    ['whose namespace lacks the label', 'revoked', [{ namespaces: { matchLabels: { a: 'b' } } }], {}],
    [
      "whose namespace's labels are unknown",
      'protected',
      [{ namespaces: { matchLabels: { a: 'b' } } }],
      { entry: null },
    ],
    ['whose resource has no accepted spec', 'protected', [{}], {}],
    ['whose cluster was never surveyed', 'protected', [{}], { entry: null }],
    ['whose CRD was made again', 'protected', [{}], surveyed('crd-2')],
    ['whose own CRD no longer lists its resource', 'ordinary', [{}], surveyed('crd-1')],
    [
      'whose marks disagree',
      'protected',
      [],
      { entry: null, marks: { [ANNOTATION.declaredBy]: 'hub/team-b/db' } },
    ],
  ])('%s is %s', (_name, ownership, grants, known) => {
    expect(ownershipAt(configWith(...grants), replication, PLACES[0], known)).toBe(ownership);
  });
});

describe('for any spec and grants', () => {
  const some = (...items) => fc.subarray(items, { minLength: 1 });
  const list = (item) => fc.array(item, { minLength: 1, maxLength: 3 });
  const selector = (globs, labels) =>
    fc
      .record(
        {
          names: some(...globs),
          exclude: fc.subarray(
            globs.filter((glob) => glob !== '*'),
            { minLength: 1, maxLength: 1 },
          ),
          matchLabels: fc.constantFrom(...labels),
          matchExpressions: fc.constant([{ key: 'tier', operator: 'NotIn', values: ['ci'] }]),
        },
        { requiredKeys: [], noNullPrototype: true },
      )
      .filter((terms) => Object.keys(terms).length > 0);
  const place = (...globs) =>
    fc.record({
      clusters: fc.oneof(fc.constant({ names: ['*'] }), selector(['*', 'hub', 'e*'], [{ env: 'prod' }])),
      namespaces: fc.oneof(
        some('*', 'team-*', 'shared', ...globs).map((names) => ({ names })),
        selector(['*', 'team-*', 'shared', ...globs], [{ tier: 'prod' }, { tier: 'ci' }, { open: 'yes' }]),
      ),
    });
  const grants = list(
    fc.record({
      namespaces: fc.constantFrom(['*'], ['team-*'], ['team-b']),
      secretsManager: some('teams/{namespace}/*', 'public/*'),
      to: fc.option(list(place('{namespace}', '{namespace}-*')), { nil: undefined }),
    }),
  );
  const spec = fc.record({
    from: some(managed('teams/team-a/db'), managed('public/ca'), own()),
    to: list(place('team-a', 'team-b')),
  });

  /** Place by place, with none of the code that narrows selectors. */
  function expected(tenants, { from, to: targets }) {
    const covers = (wheres, { cluster, namespace }) =>
      wheres.some((it) => selects(it.clusters, cluster) && selects(it.namespaces, namespace));
    const usable = JSON.parse(JSON.stringify(tenants).replaceAll('{namespace}', 'team-a')).filter(
      ({ namespaces, secretsManager }) =>
        selects(namespaces, NAMESPACES[0]) &&
        from.every((source) => source.kubernetes || selects(secretsManager, source.secretsManager)),
    );
    const granted = usable.flatMap((grant) => grant.to ?? where(['hub'], ['team-a']));
    return PLACES.filter((each) => covers(targets, each) && covers(granted, each));
  }

  test('the targets are exactly what both select, and no wanted copy is revoked', () => {
    let wanted = 0;
    fc.assert(
      fc.property(grants, spec, (tenants, asked) => {
        const config = configWith(...tenants);
        const { replication } = resolved(config, asked);
        const places = placesOf(replication);
        expect(places.map(nameOf)).toEqual(expected(tenants, asked).map(nameOf));
        const entry = { ...APPLICANT, accepted: parseResourceSpec(asked, APPLICANT, CLUSTERS).value };
        for (const each of places) expect(ownershipAt(config, replication, each, { entry })).toBe('ordinary');
        wanted += places.length;
      }),
      { seed: 5, numRuns: 500 },
    );
    expect(wanted).toBeGreaterThan(500);
  });
});

test('names of any length fit a label, differ, and share a key within a namespace only', () => {
  const texts = (letter, ...lengths) => lengths.map((length) => letter.repeat(length));
  const declarers = ['hub', 'a_b', 'c'.repeat(63)].flatMap((cluster) =>
    texts('n', 1, 33, 34, 63).flatMap((namespace) =>
      [...texts('r', 1, 18, 19, 31, 32, 50, 51, 253), 'a.b-'.repeat(60) + 'c'].map((name) => ({
        cluster,
        namespace,
        name,
      })),
    ),
  );
  const names = declarers.map(tenantName);
  expect(names.filter((name) => !/^tenant_[-\w.]{0,55}[A-Za-z0-9]$/.test(name))).toEqual([]);
  expect(new Set(names).size).toBe(declarers.length);
  expect(new Set(names.map(budgetOf)).size).toBe(3 * 4);
  expect(tenantName(APPLICANT)).toBe('tenant_hub_team-a_db');
});
