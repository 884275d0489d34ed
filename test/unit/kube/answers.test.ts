import { describe, expect, test } from 'vitest';
import { Sealed } from '../../../shared/model/sealed.js';
import { copy, db, faultyCluster, send, status, stored, version } from './fault-server.js';

const answering = async (code: number, body: unknown) =>
  faultyCluster((response) => send(response, code, body));
const notFound = (kind: string, name: string) => status({ reason: 'NotFound', details: { kind, name } });
const forbidden = (reason: string) => status({ message: `secrets "db" is forbidden: ${reason}` });
const denied = { message: 'admission webhook "gate.example.com" denied the request: plum-47' };
const causes = [
  { reason: 'FieldValueRequired', field: 'data[tls.key]', message: 'plum-47' },
  { reason: 'plum-47', field: 'type' },
  { field: 'plum-47' },
  null,
];

test.each([
  [403, forbidden('User "plum-47" cannot create resource'), 'Forbidden', 'create secrets'],
  [403, forbidden('exceeded quota: small, requested: plum-47'), 'QuotaExceeded', 'ResourceQuota small '],
  [
    422,
    forbidden("ValidatingAdmissionPolicy 'rules' with binding 'b' denied request: plum-47"),
    'AdmissionDenied',
    'Policy rules ',
  ],
  [400, status(denied), 'AdmissionDenied', 'gate.example.com'],
  [409, status(denied), 'AdmissionDenied', 'gate.example.com'],
  [404, { ...notFound('namespaces', 'shop'), ...denied }, 'AdmissionDenied', 'gate.example.com'],
  [
    500,
    status({ message: 'Internal error occurred: failed calling webhook "slow.io": plum-47' }),
    'AdmissionDenied',
    'slow.io',
  ],
  [
    422,
    status({ message: 'Invalid value: admission webhook "plum-47" denied the request' }),
    'Rejected',
    'HTTP 422',
  ],
  [422, status({ details: { causes } }), 'Rejected', 'data[tls.key] is required, type is invalid.'],
  [413, '<html>plum-47</html>', 'TooLarge', 'too large'],
  [504, status({ message: 'plum-47' }), 'Timeout', '`timeout`'],
  [500, status({ message: 'etcd: plum-47' }), 'ServerError', 'HTTP 500'],
  [403, 'plum-47', 'ServerError', 'not one that an API server gives'],
  [409, 'plum-47', 'ServerError', 'HTTP 409'],
  [302, '', 'ServerError', 'HTTP 302'],
  [200, '{"data": plum-47', 'ServerError', 'HTTP 200'],
])('HTTP %i with %j is %s, and quotes no value', async (code, body, problemCode, cause) => {
  const write = await (await answering(code, body)).cluster.createSecret(copy);
  expect(write).toMatchObject({
    kind: 'failed',
    problem: { code: problemCode, subject: 'hub/shop/db', cause: expect.stringContaining(cause) },
  });
  expect(JSON.stringify(write)).not.toContain('plum-47');
});

test.each([
  [404, notFound('secrets', 'db'), 'absent', 'stale'],
  [404, notFound('secrets', 'other'), 'unknown', 'failed'],
  [404, status({ reason: 'NotFound', details: {} }), 'unknown', 'failed'],
  [404, '404 page not found', 'unknown', 'failed'],
  [200, {}, 'unknown', 'failed'],
])('HTTP %i with %j makes a read %s and a delete %s', async (code, body, read, write) => {
  const { cluster } = await answering(code, body);
  expect((await cluster.getSecret(db)).kind).toBe(read);
  expect((await cluster.deleteSecret({ ...db, ...version })).kind).toBe(write);
});

test.each([
  [409, status({ reason: 'AlreadyExists' }), 'stale'],
  [404, notFound('namespaces', 'shop'), 'namespaceGone'],
  [403, status({ details: { causes: [{ reason: 'NamespaceTerminating' }] } }), 'namespaceGone'],
])('HTTP %i with %j makes a create %s', async (code, body, kind) => {
  expect(await (await answering(code, body)).cluster.createSecret(copy)).toEqual({ kind });
});

// The server reads an apply as YAML, which folds the first three of these as line breaks, and refuses the others.
test.each(['85', '2028', '2029', '7f', '92', 'fffe', 'ffff'])(
  'a create by name escapes U+%s',
  async (hex) => {
    const character = String.fromCharCode(parseInt(hex, 16));
    const text = `a ${character} é😀`;
    const { cluster, seen } = await answering(201, stored);
    const data = new Map([['text', Sealed.of(text)]]);
    await cluster.createSecret({ ...copy, objectKind: 'ConfigMap', data }, { byName: true });
    expect(seen[0]!.body).not.toContain(character);
    expect(JSON.parse(seen[0]!.body).data).toEqual({ text });
  },
);

describe('a name', () => {
  test('stays a name in a path and in a selector', async () => {
    const { cluster, seen } = await answering(200, stored);
    await cluster.getSecret({ namespace: 'a?b', name: 'c#d' });
    await cluster.listSecretMetadata({ name: 'a,type=x&limit=1', labels: { 'a.io/b': 'c' } });
    expect(seen[0]?.url.pathname).toBe('/api/v1/namespaces/a%3Fb/secrets/c%23d');
    expect(Object.fromEntries(seen[1]?.url.searchParams ?? [])).toMatchObject({
      fieldSelector: String.raw`metadata.name=a\,type\=x&limit\=1`,
      labelSelector: 'a.io/b=c',
    });
  });

  test.each(['', '.', '..', 'a/b', '\ud800'])(
    'such as %j, which no path can hold, is never sent',
    async (name) => {
      const { cluster, seen } = await answering(200, status());
      const refusal = { problem: { code: 'NameInvalid' } };
      expect(await cluster.deleteSecret({ ...db, ...version, name })).toMatchObject(refusal);
      expect(await cluster.getSecret({ ...db, name })).toMatchObject(refusal);
      expect(await cluster.listSecretMetadata({ namespace: name })).toMatchObject(refusal);
      expect(await cluster.listSecretMetadata({ labels: { a: `${name},b=c` } })).toMatchObject(refusal);
      expect(seen).toEqual([]);
    },
  );
});

describe('a list', () => {
  async function listOf(sizes: number[]) {
    const { cluster } = await faultyCluster((response, { url: { searchParams } }) => {
      const start = Number(searchParams.get('continue'));
      const end = start + Number(searchParams.get('limit'));
      const items = sizes.slice(start, end).map((size, index) => ({
        metadata: { ...stored.metadata, name: String(start + index) },
        data: { a: 'A'.repeat(size) },
      }));
      send(response, 200, {
        kind: 'SecretList',
        metadata: end < sizes.length ? { continue: String(end) } : {},
        items,
      });
    });
    const pages = [];
    for await (const page of cluster.listSecrets({}))
      pages.push(page.kind === 'found' ? page.value.map(({ name }) => Number(name)) : []);
    expect(pages.flat()).toEqual([...sizes.keys()]);
    return pages.map((page) => page.length);
  }
  const small = (count: number) => Array<number>(count).fill(1000);
  const large = (count: number) => Array<number>(count).fill(1_398_104);

  test('of small Secrets takes few pages', async () => {
    expect(await listOf(small(1000))).toEqual([16, 500, 484]);
  });

  test('of the largest Secrets takes small pages', async () => {
    expect(await listOf(large(28))).toEqual([16, 6, 6]);
  });

  test('shrinks its pages when large Secrets follow small ones', async () => {
    expect(await listOf([...small(16), ...large(25)])).toEqual([16, 8, 6, 6, 5]);
  });

  test('that fails on a later page is unknown, not short', async () => {
    const first = { kind: 'PartialObjectMetadataList', metadata: { continue: 'x' }, items: [stored] };
    const { cluster } = await faultyCluster((response, _request, index) =>
      index === 0 ? send(response, 200, first) : send(response, 410, status()),
    );
    expect(await cluster.listSecretMetadata({})).toMatchObject({
      kind: 'unknown',
      problem: { code: 'Contended' },
    });
  });

  test.each([
    [{ kind: 'PartialObjectMetadataList', metadata: {}, items: null }, 'found'],
    [{ kind: 'NamespaceList', metadata: {} }, 'unknown'],
    [{ kind: 'NamespaceList', metadata: {}, items: [null] }, 'unknown'],
    [{ items: [] }, 'unknown'],
    ['<html>Sign in</html>', 'unknown'],
  ])('answered with %j is %s', async (body, kind) => {
    expect((await (await answering(200, body)).cluster.listNamespaces()).kind).toBe(kind);
  });
});
