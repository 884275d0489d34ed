import { describe, expect, test, vi } from 'vitest';
import { loopbackCertificate } from '../../../sandbox/certificate.js';
import { clusterPool, createCluster } from '../../../shared/kube/cluster.js';
import { watchForOutages } from '../../../shared/worker/outages.js';
import {
  copy,
  db,
  faultServer,
  faultyCluster,
  type Seen,
  send,
  status,
  stored,
  version,
} from './fault-server.js';

const tokens = (seen: Seen[]) => seen.map(({ headers }) => headers.authorization?.replace('Bearer ', ''));
const sockets = (seen: Seen[]) => new Set(seen.map(({ clientPort }) => clientPort)).size;
const otherCa = (await loopbackCertificate()).cert;

describe('throttling', () => {
  test('is waited out for as long as Retry-After says', async () => {
    const times: number[] = [];
    const { cluster } = await faultyCluster((response) =>
      times.push(performance.now()) === 1
        ? send(response, 429, 'Too many', { 'retry-after': '1' })
        : send(response, 200, stored),
    );
    expect(await cluster.updateSecret(copy, version)).toEqual({ kind: 'done', version });
    expect((times[1] ?? 0) - (times[0] ?? 0)).toBeGreaterThan(990);
  });

  test.each([
    ['never ends', '0', 9],
    ['asks for a wait beyond the timeout', '32', 1],
  ])('that %s is a problem', async (_name, seconds, requests) => {
    const { cluster, seen } = await faultyCluster((response) =>
      send(response, 429, '', { 'retry-after': seconds }),
    );
    expect(await cluster.getSecret(db)).toMatchObject({ problem: { code: 'Throttled' } });
    expect(seen).toHaveLength(requests);
  });
});

describe('credentials', () => {
  test('are read again once for all the requests that a 401 met', async () => {
    const { cluster, seen } = await faultyCluster((response, { headers }) =>
      headers.authorization === 'Bearer t1' ? send(response, 401, status()) : send(response, 200, stored),
    );
    const reads = await Promise.all(Array.from({ length: 8 }, () => cluster.getSecret(db)));
    expect(reads.filter(({ kind }) => kind === 'found')).toHaveLength(8);
    expect(new Set(tokens(seen))).toEqual(new Set(['t1', 't2']));
  });

  test('that are refused twice are a problem', async () => {
    const { cluster, seen } = await faultyCluster((response) => send(response, 401, status()));
    expect(await cluster.getSecret(db)).toMatchObject({ problem: { code: 'Unauthorized' } });
    expect(tokens(seen)).toEqual(['t1', 't2']);
  });

  test('are replaced before they expire, over the same socket', async () => {
    const { cluster, seen, clock } = await faultyCluster((response) => send(response, 200, stored), {
      tokenLifeMs: 90_000,
    });
    for (clock.now of [0, 20_000, 40_000]) await cluster.getSecret(db);
    expect(tokens(seen)).toEqual(['t1', 't1', 't2']);
    expect(sockets(seen)).toBe(1);
  });

  test('and sockets are both new after a long freeze', async () => {
    const { cluster, seen, clock } = await faultyCluster((response) => send(response, 200, stored));
    for (clock.now of [0, 16 * 60_000]) await cluster.getSecret(db);
    expect(tokens(seen)).toEqual(['t1', 't2']);
    expect(sockets(seen)).toBe(2);
  });

  test.each([
    ['a plain http server', { server: 'http://127.0.0.1:9' }],
    ['a token over two lines', { token: 'plum-47\nx' }],
    ['a broken client certificate', { cert: 'plum-47', key: 'plum-47' }],
  ])('with %s are refused before anything is sent', async (_name, fault) => {
    const { access, seen } = await faultServer((response) => send(response, 200, stored));
    const read = await createCluster({ name: 'hub' }, async () => ({ ...access, ...fault })).getSecret(db);
    expect(read).toMatchObject({ problem: { code: 'CredentialsInvalid', subject: 'hub' } });
    expect(JSON.stringify(read)).not.toContain('plum-47');
    expect(seen).toEqual([]);
  });

  test('that fail to load with a foreign error quote none of it', async () => {
    const read = await createCluster({ name: 'hub' }, () => Promise.reject(new Error('plum-47'))).getSecret(
      db,
    );
    expect(read).toMatchObject({ problem: { code: 'InternalError' } });
    expect(JSON.stringify(read)).not.toContain('plum-47');
  });
});

describe('the connection', () => {
  test('sends nothing to a server that the CA does not vouch for, and finds a rotated CA', async () => {
    const { access, seen } = await faultServer((response) => send(response, 200, stored));
    const cas = [otherCa, otherCa, access.ca];
    const cluster = createCluster({ name: 'hub' }, async () => ({ ...access, ca: cas.shift() }));
    expect(await cluster.createSecret(copy)).toMatchObject({
      problem: { code: 'ClusterUntrusted', subject: 'hub' },
    });
    expect(seen).toEqual([]);
    expect(await cluster.createSecret(copy)).toMatchObject({ kind: 'done' });
  });

  test('is made again when a kept socket turns out to be closed', async () => {
    const { cluster } = await faultyCluster((response, _request, index) =>
      index === 1 ? response.destroy() : send(response, 200, stored),
    );
    await cluster.getSecret(db);
    expect(await cluster.updateSecret(copy, version)).toMatchObject({ kind: 'done' });
  });

  test('to a stopped server is a problem of the cluster', async () => {
    const { cluster, stop } = await faultyCluster(() => undefined);
    stop();
    expect(await cluster.listNamespaces()).toMatchObject({
      problem: { code: 'ClusterUnreachable', subject: 'hub', cause: expect.stringContaining('refused') },
    });
  });

  test('that breaks within a body gives no answer', async () => {
    const { cluster } = await faultyCluster((response) =>
      response
        .writeHead(200, { 'content-length': 9000 })
        .write(JSON.stringify(stored), () => response.destroy()),
    );
    expect(await cluster.getSecret(db)).toMatchObject({
      kind: 'unknown',
      problem: { code: 'ClusterUnreachable' },
    });
  });
});

describe('a timeout', () => {
  const timeout = '100ms';

  test('covers the body, and names its length and its setting', async () => {
    const { cluster } = await faultyCluster((response) => response.writeHead(200).write('{"kind":'), {
      timeout,
    });
    expect(await cluster.getSecret(db)).toMatchObject({
      problem: {
        code: 'Timeout',
        subject: 'hub/shop/db',
        cause: expect.stringContaining('100ms'),
        fix: expect.stringContaining('`timeout`'),
      },
    });
  });

  // A request that was sent has the Secret for its subject; one that failed fast has the cluster.
  test('of a read makes the cluster fail fast, for a short while', async () => {
    const { cluster, clock } = await faultyCluster(() => undefined, { timeout });
    await cluster.getSecret(db);
    expect(await cluster.createSecret(copy)).toMatchObject({ problem: { code: 'Timeout', subject: 'hub' } });
    clock.now += 15_000;
    expect(await cluster.createSecret(copy)).toMatchObject({ problem: { subject: 'hub/shop/db' } });
  });

  test.each([
    ['is no outage if a small read is answered', true, 0, 'found'],
    ['is an outage if a small read hangs too', false, 1, 'unknown'],
  ])('of one list %s', async (_name, isWell, outages, nextRead) => {
    const { cluster, clock } = await faultyCluster(
      (response, { url }) => {
        // An API server sends no header until it has the whole page.
        if (url.searchParams.has('limit')) clock.now += 10_000;
        else if (isWell) send(response, 200, stored);
      },
      { timeout: '1s' },
    );
    const table = { get: async () => [{ version: '1', body: {} }], put: vi.fn(async () => true) };
    const ports = { cluster: () => cluster, table, now: () => clock.now, randomId: () => '2' };
    await watchForOutages(ports).cluster({ name: 'hub' }).listPods();
    expect(table.put).toHaveBeenCalledTimes(outages);
    expect((await cluster.getSecret(db)).kind).toBe(nextRead);
  });

  test('of a write holds up no other request', async () => {
    const { cluster } = await faultyCluster(() => undefined, { timeout });
    await cluster.createSecret(copy);
    expect(await cluster.createSecret({ ...copy, namespace: 'b' })).toMatchObject({
      problem: { subject: 'hub/b/db' },
    });
  });

  test("is forgotten when the cluster's config changes", async () => {
    let isHung = true;
    const { access } = await faultServer((response) => isHung || send(response, 200, stored));
    const pool = clusterPool(async () => access);
    expect(pool({ name: 'hub', timeout })).toBe(pool({ name: 'hub', timeout }));
    expect(await pool({ name: 'hub', timeout }).getSecret(db)).toMatchObject({
      problem: { code: 'Timeout' },
    });
    isHung = false;
    expect(await pool({ name: 'hub', timeout: '20s' }).getSecret(db)).toMatchObject({ kind: 'found' });
  });
});

test('fan-outs to many clusters keep 512 sockets open, and those of the latest', async () => {
  const open = new Set();
  const { access, seen } = await faultServer((response) => {
    const { socket } = response;
    if (!open.has(socket)) open.add(socket.on('close', () => open.delete(socket)));
    send(response, 200, stored);
  });
  const clusters = Array.from({ length: 9 }, (_, index) =>
    createCluster({ name: `c${index}` }, async () => access),
  );
  const fanOut = (cluster) => Promise.all(Array.from({ length: 64 }, () => cluster.getSecret(db)));
  for (const cluster of clusters) await fanOut(cluster);
  await vi.waitFor(() => expect(open.size).toBe(512), { timeout: 20_000 });

  await fanOut(clusters.at(-1));
  expect(sockets(seen.slice(-128))).toBe(64);
  expect(await clusters[0].getSecret(db)).toMatchObject({ kind: 'found' });
});
