// What the engine relies on in every kind of source. A new kind adds one entry to `KINDS`.
import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SSM } from '@aws-sdk/client-ssm';
import { afterAll, afterEach, assert, describe, expect, test, vi } from 'vitest';
import { startControlPlane } from '../../sandbox/control-plane.js';
import { createNamespace, encodeData, mustCall, secretPath } from '../../sandbox/demo/objects.js';
import { jsonResponse } from '../../sandbox/listener.js';
import { startMoto } from '../../sandbox/moto.js';
import { awsParameterStore } from '../../shared/aws/parameter-store.js';
import { awsSecretsManager } from '../../shared/aws/secrets-manager.js';
import { bindSource } from '../../shared/config/compile.js';
import { sourceId } from '../../shared/config/replication.js';
import { GRANT_KINDS } from '../../shared/config/schema.js';
import { createCluster } from '../../shared/kube/cluster.js';
import { targetOf } from '../../shared/model/marks.js';
import type { AcceptedVersion, Observation } from '../../shared/model/source.js';
import type { BoundSource } from '../../shared/model/unit.js';
import { sourceClient } from '../../shared/sources/clients.js';
import { versionIdFor } from '../../shared/sources/ecr/lifetime.js';
import { tokenSecretName } from '../../shared/sources/ecr/names.js';
import { EVENT_READERS } from '../../shared/sources/events.js';
import { type KindName, SOURCE_KINDS, SOURCE_SCHEMAS, type Specs } from '../../shared/sources/kinds.js';
import { passThrough, startFaultProxy } from '../e2e/support/fault-proxy.js';
import { findLeaks, marked } from '../e2e/support/leaks.js';
import { plainData } from './data.js';

/** How to declare a kind, and how to change its secrets as their owner would. */
interface Entry<Spec> {
  one(name: string): Spec;
  /** The secrets whose names begin with the prefix, if the kind has sets. */
  set?(prefix: string): Spec;
  create(name: string, data: Record<string, string>): Promise<unknown>;
  change(name: string, data: Record<string, string>): Promise<unknown>;
  /** Changes only its metadata. */
  touch(name: string): Promise<unknown>;
  /** For good, so that the name is free again. */
  remove(name: string): Promise<unknown>;
  /** The stack makes its secrets, so one that is missing is a fault and never a deletion. */
  readonly isOwned?: true;
}

const [moto, plane] = await Promise.all([startMoto(), startControlPlane()]);
const hub = await plane.startCluster('hub');
const [awsProxy, hubProxy] = await Promise.all([
  startFaultProxy({ server: moto.endpoint }),
  startFaultProxy(hub),
]);
const proxies = [awsProxy, hubProxy];
vi.stubEnv('AWS_ENDPOINT_URL', awsProxy.server);
await createNamespace(hub, 'sources');

afterEach(() => proxies.forEach((proxy) => proxy.interceptBy(passThrough)));
afterAll(() => Promise.all([...proxies, moto, plane].map((part) => part.stop())));

const aws = new SecretsManager({ endpoint: moto.endpoint });
const ssm = new SSM({ endpoint: moto.endpoint });
const putParameter = (Name: string, data: object) =>
  ssm.putParameter({ Name, Value: JSON.stringify(data), Type: 'SecureString', Overwrite: true });
const patchSecret = (name: string, body: object) => mustCall(hub, 'PATCH', secretPath('sources', name), body);

const tokenSecret = (name: string) => tokenSecretName('test', { repositories: [name] });
const tokenVersion = (data: object) => ({
  SecretString: JSON.stringify(data),
  ClientRequestToken: versionIdFor(Date.now() + 12 * 3_600_000, randomUUID()),
});

const KINDS: { [Name in KindName]: Entry<Specs[Name]> } = {
  secretsManager: {
    one: (name) => ({ name }),
    set: (prefix) => ({ pattern: `${prefix}*` }),
    create: (Name, data) => aws.createSecret({ Name, SecretString: JSON.stringify(data) }),
    change: (SecretId, data) => aws.putSecretValue({ SecretId, SecretString: JSON.stringify(data) }),
    touch: (SecretId) => aws.tagResource({ SecretId, Tags: [{ Key: 'touched', Value: 'yes' }] }),
    remove: (SecretId) => aws.deleteSecret({ SecretId, ForceDeleteWithoutRecovery: true }),
  },
  kubernetes: {
    one: (name) => ({ cluster: 'hub', namespace: 'sources', name }),
    set: (prefix) => ({ cluster: 'hub', namespace: 'sources', secrets: [`${prefix}*`] }),
    create: (name, data) =>
      mustCall(hub, 'POST', '/api/v1/namespaces/sources/secrets', {
        metadata: { name },
        data: encodeData(data),
      }),
    change: (name, data) => patchSecret(name, { data: encodeData(data) }),
    touch: (name) => patchSecret(name, { metadata: { annotations: { touched: 'yes' } } }),
    remove: (name) => mustCall(hub, 'DELETE', secretPath('sources', name)),
  },
  parameterStore: {
    one: (name) => ({ name }),
    create: putParameter,
    change: putParameter,
    touch: (ResourceId) =>
      ssm.addTagsToResource({
        ResourceType: 'Parameter',
        ResourceId,
        Tags: [{ Key: 'touched', Value: 'yes' }],
      }),
    remove: (Name) => ssm.deleteParameter({ Name }),
  },
  ecr: {
    isOwned: true,
    one: (name) => ({ repositories: [name] }),
    create: (name, data) => aws.createSecret({ Name: tokenSecret(name), ...tokenVersion(data) }),
    change: (name, data) => aws.putSecretValue({ SecretId: tokenSecret(name), ...tokenVersion(data) }),
    touch: (name) => KINDS.secretsManager.touch(tokenSecret(name)),
    remove: (name) => KINDS.secretsManager.remove(tokenSecret(name)),
  },
};

const CONFIG_MAPS = '/api/v1/namespaces/sources/configmaps';
const patchConfigMap = (name: string, body: object) => mustCall(hub, 'PATCH', `${CONFIG_MAPS}/${name}`, body);

/** Its objects have the names of the Secrets above. */
const configMaps: Entry<Specs['kubernetes']> = {
  one: (name) => ({ cluster: 'hub', namespace: 'sources', name, kind: 'ConfigMap' }),
  set: (prefix) => ({ cluster: 'hub', namespace: 'sources', secrets: [`${prefix}*`], kind: 'ConfigMap' }),
  create: (name, data) => mustCall(hub, 'POST', CONFIG_MAPS, { metadata: { name }, data }),
  change: (name, data) => patchConfigMap(name, { data }),
  touch: (name) => patchConfigMap(name, { metadata: { annotations: { touched: 'yes' } } }),
  remove: (name) => mustCall(hub, 'DELETE', `${CONFIG_MAPS}/${name}`),
};

const CASES: [string, KindName, Entry<unknown>][] = [
  ...(Object.keys(KINDS) as KindName[]).map((name): (typeof CASES)[number] => [name, name, KINDS[name]]),
  ['ConfigMap', 'kubernetes', configMaps],
];

/** moto's ciphertext is the value, after the name of its key. */
const withoutCiphertext = (answer: string) => answer.replace(/"kms:alias\/aws\/ssm:(\\.|[^"\\])*"/g, '""');

const surroundings = { name: 'test', clusters: [{ name: 'hub', timeout: '1m' }] };
const cluster = createCluster(surroundings.clusters[0]!, async () => ({ ...hubProxy, token: hub.token }));
const ports = {
  cluster: () => cluster,
  secretsManager: awsSecretsManager(),
  parameterStore: awsParameterStore(),
  now: Date.now,
};
const [V1, V2] = [{ password: marked('v1') }, { password: marked('v2') }];

test('every kind of source has an entry', () => {
  expect(Object.keys(KINDS).toSorted()).toEqual(Object.keys(SOURCE_KINDS).toSorted());
});

test('no two kinds give an event rule the same id', () => {
  const ids = Object.values(SOURCE_KINDS).flatMap(({ aws }) => Object.keys(aws?.patterns ?? {}));
  expect(ids).toEqual([...new Set(ids)]);
});

describe.each(CASES)('a source of the kind %s', (_title, kindName, entry) => {
  const kind = SOURCE_KINDS[kindName];
  const client = sourceClient(ports, surroundings, kindName);
  const bound = (name: string, spec = entry.one(name)) => bindSource({ [kindName]: spec }, name);

  async function observed(source: BoundSource) {
    const result = await client.observe(source);
    assert(result.kind === 'found');
    return result.value;
  }

  async function created(name: string, data: Record<string, string> = V1) {
    await entry.create(name, data);
    const source = bound(name);
    return { source, first: await observed(source) };
  }

  async function dataAt(source: BoundSource, version: Observation) {
    const read = await client.read(source, version);
    return read.kind === 'found' ? plainData(read.value.members ?? read.value.data) : read.kind;
  }

  test('lists sets only if it can declare one', () => {
    expect('list' in client).toBe('set' in entry);
  });

  test('is declared as one secret or as a set, and may read only those', () => {
    const [one, set] = [entry.one('db'), entry.set?.('team-') ?? entry.one('team-a')];
    expect([one, set].map((spec) => SOURCE_SCHEMAS[kindName].parse(spec))).toEqual([one, set]);
    expect([kind.nameOf(one), kind.nameOf(set)]).toEqual(['db', entry.set ? undefined : 'team-a']);
    const readable = (spec: unknown) =>
      ['db', 'db2', 'team-a', 'my-team-a'].filter((name) => kind.mayRead(spec, name, surroundings));
    expect([readable(one), readable(set)]).toEqual([['db'], ['team-a']]);
  });

  test('passes its own checks, and is a set exactly when it has no name', () => {
    for (const spec of [entry.one('db'), entry.set?.('team-') ?? entry.one('team-a')]) {
      expect([...kind.check([], spec, surroundings.clusters), ...kind.checkPlace([], spec, {})]).toEqual([]);
      expect(kind.setIn(spec) !== undefined).toBe(kind.nameOf(spec) === undefined);
    }
  });

  test('is granted only if a grant can name it, and then only as far as the glob goes', () => {
    const granted = ['/team/db', '/other/db'].filter((name) => kind.isGranted('/team/*', name, surroundings));
    expect(granted).toEqual(GRANT_KINDS.some((it) => it === kindName) ? ['/team/db'] : []);
  });

  test.runIf(kind.aws)(
    'in another account has the id that a grant there gives, and its events go home',
    () => {
      const reach = { region: 'us-east-1', roleArn: 'arn:aws:iam::222222222222:role/reader' };
      const spec = Object.assign({}, entry.one('db'), reach);
      expect(kind.aws?.reachOf(spec)).toMatchObject(reach);
      expect(bound('db', spec).id).toBe(sourceId({ [kindName]: reach }, 'db'));
      expect(bound('db', spec).id).not.toBe(bound('db').id);
      expect(EVENT_READERS[kindName].trim).toBeDefined();
    },
  );

  test('names objects in a cluster exactly when it is read from one', async () => {
    const requests = vi.fn(passThrough);
    hubProxy.interceptBy(requests);
    const { source } = await created('placed');
    const objects = kind.inCluster?.objectsOf(source.spec);
    expect(objects !== undefined).toBe(requests.mock.calls.length > 0);
    expect(source.location).toBe(objects && targetOf(objects.cluster, { ...objects, name: objects.name! }));
  });

  test.runIf(kind.inCluster)('under a former name of its cluster is the same objects there', () => {
    const inCluster = kind.inCluster!;
    for (const spec of [entry.one('db'), entry.set?.('team-') ?? entry.one('team-a')])
      expect(inCluster.objectsOf(inCluster.movedTo(spec, 'old'))).toEqual({
        ...inCluster.objectsOf(spec),
        cluster: 'old',
      });
  });

  test('has one id, alone or in a set, which no other kind gives', () => {
    const { id } = bound('team-a');
    expect(bound('team-a', entry.set?.('team-')).id).toBe(id);
    expect(id).toBe(`${kind.idPrefix(entry.one('team-a'))}team-a`);
    const ids = CASES.map(([, name, other]) => bindSource({ [name]: other.one('team-a') }).id);
    expect(ids.filter((it) => it === id)).toHaveLength(1);
  });

  test('gives its keys byte for byte, in a form that cannot print', async () => {
    const data = { ...V1, text: 'é<&>"\n', empty: '' };
    const { source, first } = await created('exact', data);
    expect(first).toMatchObject({ id: source.id, version: expect.any(String) });
    expect(await dataAt(source, first)).toEqual(data);
    const read = await client.read(source, first);
    expect(findLeaks({ first, read, printed: inspect(read, { depth: Infinity }) })).toEqual([]);
  });

  test('is observed without its value crossing the wire, and is never written', async () => {
    const { source, first } = await created('quiet');
    const answers: string[] = [];
    for (const proxy of proxies) {
      proxy.interceptBy(async (request, pass) => {
        const answer = await pass({ headers: { ...request.headers, 'accept-encoding': 'identity' } });
        answers.push(withoutCiphertext(String(answer.body)));
        return answer;
      });
    }
    await client.observe(source);
    await client.list?.(entry.set!('quiet'));
    expect(findLeaks({ answers })).toEqual([]);
    await client.read(source, first);
    expect(findLeaks({ answers })).not.toEqual([]);
    expect(await observed(source)).toEqual(first);
  });

  test('has a new version after a change, and the old version never gives the new value', async () => {
    const { source, first } = await created('rotated');
    await entry.change('rotated', V2);
    const second = await observed(source);
    expect(second.version).not.toBe(first.version);
    expect(second.changedAt).toBeGreaterThanOrEqual(first.changedAt);
    expect(await dataAt(source, second)).toEqual(V2);
    expect([V1, 'absent']).toContainEqual(await dataAt(source, first));
  });

  test('says truly whether a write to its metadata gives a new version', async () => {
    const { source, first } = await created('touched');
    await entry.touch('touched');
    expect((await observed(source)).version !== first.version).toBe(client.hasIdleWrites);
  });

  test('is gone once deleted, and is not mistaken for a later secret of its name', async () => {
    const { source, first } = await created('reborn');
    await entry.remove('reborn');
    const missing = { kind: 'unknown', problem: expect.objectContaining({ code: 'SourceMissing' }) };
    const deleted = {
      kind: 'found',
      value: { id: source.id, gone: 'deleted', changedAt: expect.any(Number) },
    };
    expect(await client.observe(source)).toEqual(entry.isOwned ? missing : deleted);
    expect(await dataAt(source, first)).toBe('absent');

    await entry.create('reborn', V2);
    expect(await dataAt(source, first)).toBe('absent');
    expect(await dataAt(source, await observed(source))).toEqual(V2);
  });

  test('accepts a change at once, and a deletion once no read can lag behind it', async () => {
    const { source, first } = await created('followed');
    const accept = (before: AcceptedVersion | undefined, seen: Observation, at = Date.now()) =>
      client.accept(before, { ...seen, pin: source.pin }, { startedAt: at, endedAt: at });
    await entry.change('followed', V2);
    const second = await observed(source);
    const accepted = accept(accept(undefined, first), second);
    expect(accepted.version).toBe(second.version);
    // Only a kind whose reads lag can see the old version again.
    expect(accept(accepted, client.lagMs > 0 ? first : second).version).toBe(second.version);

    if (entry.isOwned) return;
    await entry.remove('followed');
    const gone = await observed(source);
    const doubted = accept(accepted, gone);
    expect(doubted.gone).toBe(client.lagMs > 0 ? undefined : 'deleted');
    expect(accept(doubted, gone, Date.now() + client.lagMs).gone).toBe('deleted');
  });

  test.runIf('set' in entry)('lists the members of a set that exist, as each is observed', async () => {
    const set = entry.set!('team-');
    for (const name of ['team-a', 'team-b', 'team-gone', 'my-team-c']) await entry.create(name, V1);
    await entry.remove('team-gone');
    const list = await client.list!(set);
    assert(list.kind === 'found');
    expect([...list.value.keys()].toSorted()).toEqual(['team-a', 'team-b']);
    for (const [name, member] of list.value) expect(member).toEqual(await client.observe(bound(name, set)));
    expect(await client.list!(entry.set!('nobody-'))).toEqual({ kind: 'found', value: new Map() });
  });

  test.each([
    ['denied', jsonResponse(403, { kind: 'Status', __type: 'AccessDeniedException', message: V1.password })],
    ['lost', { status: 404, body: `No route to ${V1.password}` }],
    ['garbled', { status: 200, body: `<html>${V1.password}` }],
  ])('is unknown, never gone or empty, when a request is %s', async (name, answer) => {
    const { source, first } = await created(name);
    for (const proxy of proxies) proxy.interceptBy(async () => answer);
    const results = [
      await client.observe(source),
      await client.read(source, first),
      ...(entry.set ? [await client.list!(entry.set(name))] : []),
    ];
    expect(new Set(results.map((it) => it.kind))).toEqual(new Set(['unknown']));
    expect(findLeaks({ results })).toEqual([]);
  });
});

test('a path in Parameter Store is read over many pages, as it is or was, and never in part', async () => {
  const client = sourceClient(ports, surroundings, 'parameterStore');
  const source = bindSource({ parameterStore: { path: '/paged' } });
  const put = (key: string, Value: string) =>
    ssm.putParameter({ Name: `/paged/${key}`, Value, Type: 'String', Overwrite: true });
  const data = Object.fromEntries(Array.from({ length: 25 }, (_, index) => [`k${index}`, V1.password]));
  for (const [key, value] of Object.entries(data)) await put(key, value);
  const first = await client.observe(source);
  assert(first.kind === 'found');
  expect(findLeaks({ first })).toEqual([]);

  await put('k20', V2.password);
  await put('later', V2.password);
  const read = await client.read(source, first.value);
  expect(read.kind === 'found' && plainData(read.value.data)).toEqual(data);
  await ssm.deleteParameter({ Name: '/paged/k3' });
  expect(await client.read(source, first.value)).toEqual({ kind: 'absent' });

  awsProxy.interceptBy(async (request, pass) =>
    String(request.body).includes('NextToken') ? jsonResponse(200, {}) : pass(),
  );
  expect(await client.observe(source)).toMatchObject({ kind: 'unknown' });
  let refusals = 1;
  awsProxy.interceptBy(async (_request, pass) =>
    refusals-- > 0 ? jsonResponse(400, { __type: 'ThrottlingException' }) : pass(),
  );
  expect(await client.observe(source)).toMatchObject({ kind: 'found' });
});
