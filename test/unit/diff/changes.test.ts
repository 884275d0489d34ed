import { describe, expect, test } from 'vitest';
import { CONFIG, DB, difference, EDGE, HUB, TARGET, withDb } from './support.js';

const ALL = 'secretsmanager:prod/db [all keys]';
const GETS = `Secret db gets ${ALL}`;
const COPY = `Secret db, with ${ALL}`;
const NONE = { ...CONFIG, replications: [] };

async function expectChanges(_name, base, head, expected: string[]) {
  const { lines, widened } = await difference(base, head);
  expect(lines).toEqual(expected);
  const widening = expected.flatMap((line) => /^(\S+) (widens|mayWiden):/.exec(line)?.[1] ?? []);
  expect(widened).toEqual([...new Set(widening)].toSorted((a, b) => a.localeCompare(b)));
}

describe('replications', () => {
  const other = { ...DB, name: 'other', from: { secretsManager: { name: 'prod/other' } } };
  const halves = ['a', 'b'].map((name) => ({ ...DB, name, to: [{ ...TARGET, namespaces: [name] }] }));
  test.each([
    ['added', NONE, CONFIG, [`db widens: ${GETS} @ hub / orders`, 'db changes: is added']],
    ['removed', CONFIG, NONE, [`db deletes: ${COPY} @ hub / orders`, 'db changes: is removed']],
    [
      'renamed',
      CONFIG,
      withDb({ name: 'main' }),
      ['main changes: was db, and takes over the copies that it still wants'],
    ],
    [
      'split in two',
      withDb({ name: 'a' }, { namespaces: ['a', 'b'] }),
      { ...CONFIG, replications: halves },
      ['b changes: is added'],
    ],
    [
      'with another name for its copy',
      CONFIG,
      withDb({}, { name: 'pg' }),
      [`db widens: Secret pg gets ${ALL} @ hub / orders`, `db deletes: ${COPY} @ hub / orders`],
    ],
    [
      'removed, leaving its copy to a rival',
      { ...CONFIG, replications: [DB, other] },
      { ...CONFIG, replications: [other] },
      [
        'other mayWiden: Secret db may be taken over from another replication that wanted it @ hub / orders',
        'db narrows: Secret db loses secretsmanager:prod/db @ hub / orders',
        'db changes: is removed',
      ],
    ],
    [
      'unpaused',
      withDb({ paused: true }),
      CONFIG,
      ['db mayWiden: paused goes from true to false: the writes and deletes that waited are made'],
    ],
    [
      'that adopts more',
      withDb({ adopt: true }),
      withDb({ adopt: 'overwrite' }),
      ['db mayWiden: adopt goes from true to overwrite: Secrets that others made are taken over'],
    ],
  ])('%s', expectChanges);
});

describe('onRemoved', () => {
  const KEPT = `db narrows: ${COPY}, stays without its marks and is no longer updated @ hub / orders`;
  const two = { namespaces: ['orders', 'shop'] };
  const one = { namespaces: ['shop'] };
  test.each([
    ['keep, of a removed replication', withDb({ onRemoved: 'keep' }), NONE, [KEPT, 'db changes: is removed']],
    ['is keep by default with adopt', withDb({ adopt: true }, two), withDb({ adopt: true }, one), [KEPT]],
    [
      'turned to keep in the same edit',
      withDb({}, two),
      withDb({ onRemoved: 'keep' }, one),
      [
        'db mayWiden: onRemoved goes from delete to keep: a namespace that is deselected keeps its copy',
        KEPT,
      ],
    ],
    [
      'turned to delete in the same edit',
      withDb({ onRemoved: 'keep' }, two),
      withDb({ onRemoved: 'delete' }, one),
      [`db deletes: ${COPY} @ hub / orders`, 'db changes: onRemoved goes from keep to delete'],
    ],
    [
      'waits while paused',
      withDb({ paused: true }, two),
      withDb({ paused: true }, one),
      [`db mayDelete: ${COPY}, once unpaused @ hub / orders`],
    ],
  ])('%s', expectChanges);
});

describe('clusters', () => {
  const SHOP = { ...HUB, name: 'shop', eks: { name: 'prod-shop' } };
  const of = (...clusters) => ({ ...CONFIG, clusters });
  const STAYS = `db narrows: ${COPY}, stays but is no longer updated`;
  test.each([
    [
      'added',
      CONFIG,
      of(HUB, EDGE, SHOP),
      [`db widens: ${GETS} @ shop / orders`, 'clusters/shop changes: is added'],
    ],
    [
      'removed',
      of(HUB, EDGE, SHOP),
      CONFIG,
      [
        `${STAYS} @ shop / orders`,
        'clusters/shop changes: is removed, and its copies stay: to delete them, first deploy it with drain',
      ],
    ],
    [
      'renamed',
      CONFIG,
      of({ ...HUB, name: 'main' }, EDGE),
      [
        `db widens: ${GETS} @ main / orders`,
        `${STAYS} @ hub / orders`,
        'clusters/hub changes: is removed, and its copies stay: to delete them, first deploy it with drain',
        'clusters/main changes: is added, and is reached as hub was: to take over the copies made under that name, put it in formerly',
      ],
    ],
    [
      'relabelled into a selector',
      CONFIG,
      of(HUB, { ...EDGE, labels: HUB.labels }),
      [`db widens: ${GETS} @ edge / orders`, 'clusters/edge changes: labels.env goes from dev to prod'],
    ],
    [
      'relabelled out of one',
      CONFIG,
      of({ ...HUB, labels: EDGE.labels }, EDGE),
      [
        `db deletes: ${COPY} @ hub / orders`,
        'clusters/hub changes: labels.env goes from prod to dev',
        'db changes: has a target that selects no cluster, so the deletes that this causes wait for approval',
      ],
    ],
    [
      'at another endpoint',
      CONFIG,
      of({ ...HUB, eks: { name: 'other' } }, EDGE),
      [
        'db mayWiden: in the cluster hub, eks.name goes from prod-hub to other: it may be another cluster',
        'clusters/hub changes: eks.name goes from prod-hub to other: it may be another cluster',
      ],
    ],
    [
      'with another kubeconfig, where nothing goes',
      CONFIG,
      of(HUB, { ...EDGE, kubeconfig: { secret: 'x' } }),
      ['clusters/edge changes: kubeconfig.secret goes from clusters/edge to x: it may be another cluster'],
    ],
  ])('%s', expectChanges);

  test('another identity in the cluster of a source may widen', async () => {
    const base = withDb({ from: { kubernetes: { cluster: 'edge', namespace: 'a', name: 'db' } } });
    const edge = { ...EDGE, kubeconfig: { ...EDGE.kubeconfig, context: 'admin' } };
    expect(await difference(base, { ...base, clusters: [HUB, edge] })).toMatchObject({
      widened: ['db'],
      manifests: ['edge'],
    });
  });
});

describe('namespaces', () => {
  const team = (operator, ...values) => ({
    matchExpressions: [{ key: 'team', operator, ...(values.length > 0 && { values }) }],
  });
  const gets = (effect, where) => `db ${effect}: ${GETS} @ hub / ${where}`;
  const loses = (effect, where) => `db ${effect}: ${COPY} @ hub / ${where}`;
  test.each([
    [
      ['a', 'b'],
      ['b', 'c'],
      [gets('widens', 'c'), loses('deletes', 'a')],
    ],
    [['a-1'], ['a-*'], [gets('widens', 'a-*, but not (a-1)')]],
    [['a-*'], ['a-b*'], [loses('deletes', 'a-*, but not (a-b*)')]],
    [['a-*'], ['a-*', 'a-1'], []],
    [{ exclude: ['kube-*'] }, ['*'], [gets('widens', 'kube-*')]],
    [{ exclude: ['kube-*'] }, { exclude: ['kube-*', 'ci'] }, [loses('deletes', 'ci')]],
    [
      ['a'],
      { matchLabels: { team: 'a' } },
      [gets('mayWiden', '* labelled team=a, but not (a)'), loses('mayDelete', 'a labelled team!=a')],
    ],
    [
      { matchLabels: { team: 'a' } },
      { matchLabels: { team: 'b' } },
      [gets('widens', '* labelled team=b'), loses('deletes', '* labelled team=a')],
    ],
    [{ matchLabels: { team: 'a' } }, team('In', 'a'), []],
    [team('Exists'), team('In', 'a', 'b'), [loses('mayDelete', '* labelled team,team notin (a,b)')]],
    [team('DoesNotExist'), team('NotIn', 'a'), [gets('mayWiden', '* labelled team!=a,team')]],
  ])('from %j to %j', async (before, after, expected) => {
    const { lines } = await difference(withDb({}, { namespaces: before }), withDb({}, { namespaces: after }));
    expect(lines).toEqual(expected);
  });
});

describe('sources and keys', () => {
  const managed = (fields) => withDb({ from: { secretsManager: { name: 'prod/db', ...fields } } });
  const keys = (...names) => withDb({ secret: { keys: names } });
  const template = (url) => withDb({ secret: { template: { url } } });
  const merged = (...names) => withDb({ from: [DB.from, { secretsManager: { name: 'ca' }, keys: names }] });
  const line = (effect, text) => `db ${effect}: Secret db ${text} @ hub / orders`;
  const LOSES = line('narrows', 'loses secretsmanager:prod/db');
  test.each([
    [
      'another source',
      CONFIG,
      managed({ name: 'admin' }),
      [line('widens', 'gets secretsmanager:admin'), LOSES],
    ],
    [
      'another region',
      CONFIG,
      managed({ region: 'us-east-2' }),
      [line('widens', 'gets secretsmanager@us-east-2:prod/db'), LOSES],
    ],
    [
      'another stage',
      CONFIG,
      managed({ versionStage: 'AWSPENDING' }),
      [line('mayWiden', 'gets secretsmanager:prod/db (stage AWSPENDING)'), LOSES],
    ],
    [
      'a first merge',
      NONE,
      merged('crt'),
      [line('widens', 'gets secretsmanager:prod/db + key crt of secretsmanager:ca'), 'db changes: is added'],
    ],
    ['a source merged in', CONFIG, merged('crt'), [line('widens', 'gets key crt of secretsmanager:ca')]],
    [
      'another key of a merged source',
      merged('crt'),
      merged('crt', 'key'),
      [line('widens', 'gets key key of secretsmanager:ca')],
    ],
    [
      'other keys',
      keys('user', 'host'),
      keys('user', 'password'),
      [line('widens', 'gets key password'), line('narrows', 'loses key host')],
    ],
    ['a glob of keys', keys('tls.crt'), keys('tls.*'), [line('mayWiden', 'gets keys tls.*')]],
    ['no more choice of keys', keys('user'), CONFIG, [line('mayWiden', 'gets all other keys')]],
    ['a first choice of keys', CONFIG, keys('user'), [line('narrows', 'loses all other keys')]],
    [
      'a template in place of keys',
      keys('user'),
      template('{{ a }}'),
      [line('mayWiden', 'gets templated key url'), line('narrows', 'loses key user')],
    ],
    [
      'an edited template',
      template('{{ a }}'),
      template('{{ b }}'),
      [line('mayWiden', 'gets new content in the templated key url')],
    ],
  ])('%s', expectChanges);
});

describe('sets', () => {
  const set = (from) => withDb({ from, to: [{ clusters: ['hub'], namespaces: ['orders'] }] });
  const managed = (secretsManager) => set({ secretsManager });
  const secrets = (selector) => set({ kubernetes: { cluster: 'edge', namespace: 'a', secrets: selector } });
  const more = (source) => `db mayWiden: Secret * gets ${source} @ hub / orders`;
  const fewer = (source) =>
    `db mayDelete: Secret *, with ${source} [all keys], unless a source still fills it @ hub / orders`;
  test.each([
    [
      'a broader pattern',
      managed({ pattern: 'a/b/*' }),
      managed({ pattern: 'a/*' }),
      [more('secretsmanager:a/*')],
    ],
    [
      'a narrower pattern',
      managed({ pattern: 'a/*' }),
      managed({ pattern: 'a/b/*' }),
      [fewer('secretsmanager:a/*')],
    ],
    [
      'a tag fewer',
      managed({ tags: { a: 'x', b: 'y' } }),
      managed({ tags: { a: 'x' } }),
      [more('secretsmanager:* (tag a=x)')],
    ],
    [
      'a tag more',
      managed({ tags: { a: 'x' } }),
      managed({ tags: { a: 'x', b: 'y' } }),
      [fewer('secretsmanager:* (tag a=x)')],
    ],
    ['more Secrets', secrets(['ca-*']), secrets(['*']), [more('kubernetes:edge/a/*')]],
  ])('%s', expectChanges);

  test("a secret is in one only while it is no cluster's kubeconfig", async () => {
    const base = managed({ pattern: 'clusters/*' });
    const { lines } = await difference(base, { ...base, clusters: [HUB] });
    expect(lines[0]).toBe(
      "db mayWiden: the secret clusters/edge is no longer a cluster's kubeconfig, so it may now be copied",
    );
    expect((await difference({ ...base, clusters: [HUB] }, base)).lines[0]).toBe(
      "db mayDelete: the secret clusters/edge is now a cluster's kubeconfig, so it is no longer copied",
    );
  });
});

describe("tenants' grants", () => {
  const GRANT = {
    name: 'teams',
    clusters: ['hub'],
    namespaces: ['team-*'],
    secretsManager: ['t/{namespace}/*'],
  };
  const granting = (fields = {}) => ({ ...CONFIG, tenants: [{ ...GRANT, ...fields }] });
  const WHAT = 'their own Secrets and secretsmanager:t/{namespace}/*';
  test.each([
    [
      'added',
      CONFIG,
      granting(),
      [`tenants/teams mayWiden: tenants in team-* may copy ${WHAT} @ hub / {namespace}`],
    ],
    [
      'withdrawn',
      granting(),
      CONFIG,
      [
        `tenants/teams mayDelete: tenants in team-* lose some or all of their right to copy ${WHAT} @ hub / {namespace}`,
      ],
    ],
    ['renamed', granting(), granting({ name: 'squads' }), []],
    [
      'in another cluster too',
      granting(),
      granting({ clusters: ['*'] }),
      [`tenants/teams mayWiden: tenants in team-* may copy ${WHAT} @ edge / {namespace}`],
    ],
    [
      'with more to read',
      granting(),
      granting({ secretsManager: ['t/*'] }),
      [
        'tenants/teams mayWiden: tenants in team-* may copy their own Secrets and secretsmanager:t/* @ hub / {namespace}',
      ],
    ],
    [
      'with more places to write',
      granting(),
      granting({ to: [{ clusters: ['*'], namespaces: ['{namespace}'] }] }),
      [`tenants/teams mayWiden: tenants in team-* of hub may copy ${WHAT} @ edge / {namespace}`],
    ],
    [
      'with restarts',
      granting(),
      granting({ restart: true }),
      ['tenants/teams changes: restart goes from false to true'],
    ],
  ])('%s', expectChanges);
});

test.each([
  ['a new namespace', withDb({}, { namespaces: ['*'] }), []],
  ['restart', withDb({ restart: true }), ['hub']],
  ['adopt', withDb({ adopt: true }), ['hub']],
  ['a grant', { ...CONFIG, tenants: [{ name: 't', clusters: ['edge'], namespaces: ['*'] }] }, ['edge']],
  ['a new cluster', { ...CONFIG, clusters: [HUB, EDGE, { name: 'x', eks: { name: 'x' } }] }, ['x']],
  ['another installation', { ...CONFIG, name: 'next' }, ['edge', 'hub']],
])('the clusters that need their manifests after %s', async (_name, head, expected) => {
  expect((await difference(CONFIG, head)).manifests).toEqual(expected);
});

describe('IAM', () => {
  const home = { account: '123456789012', region: 'eu-west-1' };
  const arn = (name) => `arn:\${AWS::Partition}:secretsmanager:eu-west-1:123456789012:secret:${name}`;

  test('follows a source', async () => {
    const { iam } = await difference(
      { ...CONFIG, home },
      { ...withDb({ from: { secretsManager: { name: 'admin' } } }), home },
    );
    const grants = (name) => [
      { effect: 'Allow', action: 'secretsmanager:GetSecretValue', resource: arn(`${name}-??????`) },
      { effect: 'Allow', action: 'secretsmanager:DescribeSecret', resource: arn(`${name}*`) },
      expect.objectContaining({
        action: 'kms:Decrypt',
        condition: expect.stringContaining(arn(`${name}-??????`)),
      }),
    ];
    expect(iam).toEqual({ added: grants('admin'), removed: grants('prod/db'), notes: [] });
  });

  test('does not change when home is first written down', async () => {
    expect((await difference(CONFIG, { ...CONFIG, home })).iam).toEqual({
      added: [],
      removed: [],
      notes: [],
    });
  });

  test('is not compared if no policy can hold it, and says why', async () => {
    const head = withDb({ from: { secretsManager: { tags: { team: '決済' } } } }, { name: undefined });
    expect((await difference(CONFIG, head)).iam.notes).toEqual([
      expect.stringMatching(/^The new config cannot be deployed.*Latin-1/),
    ]);
  });
});

test.each([
  ['its source', { from: { secretsManager: { name: '{cluster.labels.env}/db' } } }, 'widens'],
  ['a template', { secret: { template: { password: '{{ data[target.cluster.labels.env] }}' } } }, 'mayWiden'],
])('a label that %s reads widens for the cluster that is relabelled', async (_name, fields, effect) => {
  const labelled = (envs: string[]) => ({
    ...withDb(fields, { clusters: ['*'] }),
    clusters: CONFIG.clusters.map((it, index) => ({ ...it, labels: { env: envs[index] } })),
  });
  const { changes, widened } = await difference(labelled(['prod', 'staging']), labelled(['prod', 'prod']));
  expect([widened, changes[0]]).toMatchObject([['db'], { effect, clusters: [CONFIG.clusters[1].name] }]);
});

test.each([
  [{ keyPrefix: 'db_' }, {}],
  [{}, { override: true }],
])('shaping the entries of a merge as %j and %j may widen', async (...shapings) => {
  const merged = (entries: object[]) =>
    withDb({ from: ['a', 'b'].map((name, index) => ({ secretsManager: { name }, ...entries[index] })) });
  expect((await difference(merged([{}, { override: true, keys: ['x'] }]), merged(shapings))).widened).toEqual(
    ['db'],
  );
});

describe.each([true, false])('a target whose merge was %s, and is now the opposite,', (merge) => {
  const before = withDb({}, { namespaces: ['*'], merge });
  const after = withDb({}, { namespaces: ['*'], merge: !merge });

  test('may widen', async () => {
    expect((await difference(before, after)).widened).toEqual(['db']);
  });

  test('widens the replication that it moved to', async () => {
    const other = { ...DB, name: 'other', to: [{ ...TARGET, merge: !merge }] };
    const base = { ...before, replications: [...before.replications, other] };
    const head = { ...after, replications: [{ ...after.replications[0], name: 'other' }] };
    expect((await difference(base, head)).widened).toEqual(['other']);
  });
});

describe('beside a grant for every tenant', () => {
  const all = { name: 'all', clusters: ['*'], namespaces: ['*'], secretsManager: ['teams/*'] };

  test('one with adopt widens as it takes in more namespaces, and not as it drops them', async () => {
    const [few, more] = [['a'], ['a', 'b']].map((namespaces) => ({
      ...CONFIG,
      tenants: [all, { ...all, name: 'moving', namespaces, adopt: true }],
    }));
    expect((await difference(few, more)).widened).toEqual(['tenants/moving']);
    expect((await difference(more, few)).widened).toEqual([]);
  });

  describe('one without restart', () => {
    const strict = { ...all, name: 'strict', namespaces: ['a', 'b'] };
    const beside = (...others) => ({ ...CONFIG, tenants: [{ ...all, restart: true }, ...others] });
    const FREED = 'tenants/all changes: may now allow restarts that strict refused';

    test.each([
      ['goes', []],
      ['drops a namespace', [{ ...strict, namespaces: ['a'] }]],
      ['drops some sources', [{ ...strict, secretsManager: ['teams/a/*'] }]],
    ])('frees restarts when it %s', async (_name, others) => {
      expect((await difference(beside(strict), beside(...others))).lines).toEqual([FREED]);
    });

    test.each([
      ['is renamed', { ...strict, name: 'stricter' }],
      ['takes in a namespace', { ...strict, namespaces: ['a', 'b', 'c'] }],
      ['writes elsewhere', { ...strict, to: [{ clusters: ['hub'], namespaces: ['shared'] }] }],
    ])('frees none when it %s', async (_name, other) => {
      expect((await difference(beside(strict), beside(other))).lines).not.toContain(FREED);
    });
  });

  test('a cluster that is relabelled out of an earlier grant for another region widens the later one', async () => {
    const us = { ...all, name: 'us', clusters: { matchLabels: EDGE.labels }, region: 'us-east-1' };
    const base = { ...CONFIG, replications: [], tenants: [us, all] };
    const relabelled = { ...base, clusters: [HUB, { ...EDGE, labels: HUB.labels }] };
    expect((await difference(base, relabelled)).widened).toEqual(['tenants/all']);
    expect((await difference(base, { ...base, clusters: [HUB] })).widened).toEqual([]);
  });
});

test('a self-managed cluster needs its manifests when its audit is turned on, and not when it is turned off', async () => {
  const silent = { ...CONFIG, clusters: CONFIG.clusters.map((it) => ({ ...it, audit: false })) };
  expect((await difference(silent, CONFIG)).manifests).toEqual(['edge']);
  expect((await difference(CONFIG, silent)).manifests).toEqual([]);
});

test('a target that selects no cluster is pointed out when the source has a variable', async () => {
  const from = { secretsManager: { name: '{cluster}/db' } };
  const mistyped = withDb({ from }, { clusters: { matchLabels: { env: 'prd' } } });
  expect((await difference(withDb({ from }), mistyped)).lines).toContain(
    'db changes: has a target that selects no cluster, so the deletes that this causes wait for approval',
  );
});
