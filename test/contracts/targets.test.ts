// What the engine relies on in every kind of copy. A new kind adds one entry to `KINDS`.
import { afterAll, afterEach, assert, describe, expect, test } from 'vitest';
import { startControlPlane } from '../../sandbox/control-plane.js';
import { createNamespace, encodeData, mustCall } from '../../sandbox/demo/objects.js';
import { jsonResponse } from '../../sandbox/listener.js';
import { createCluster } from '../../shared/kube/cluster.js';
import { type ObjectName, versionOf } from '../../shared/model/kubernetes.js';
import { ANNOTATION, isMark, LABEL, targetOf } from '../../shared/model/marks.js';
import type { Content } from '../../shared/model/source.js';
import type { ApplyOptions, WantedCopy } from '../../shared/model/target.js';
import type { TargetKind } from '../../shared/model/unit.js';
import { TARGET_STORES } from '../../shared/targets/stores.js';
import { passThrough, startFaultProxy } from '../e2e/support/fault-proxy.js';
import { findLeaks, marked } from '../e2e/support/leaks.js';
import { plainData, sealedData } from './data.js';

/** How someone other than Secretcast writes an object of the kind. */
interface Entry {
  readonly resource: string;
  /** The `type` of its content. */
  readonly type: string;
  readonly fieldsOf: (data: Record<string, string>) => object;
}

const KINDS = {
  secret: { resource: 'secrets', type: 'Opaque', fieldsOf: (data) => ({ data: encodeData(data) }) },
  configMap: { resource: 'configmaps', type: 'Opaque', fieldsOf: (data) => ({ data }) },
} satisfies Partial<Record<TargetKind, Entry>>;

/** These write only some keys of an object of that kind. */
const MERGED_KINDS = { secretKeys: KINDS.secret, configMapKeys: KINDS.configMap };

const plane = await startControlPlane();
const hub = await plane.startCluster('hub');
const proxy = await startFaultProxy(hub);
await Promise.all(['copies', 'elsewhere'].map((name) => createNamespace(hub, name)));

afterEach(() => proxy.interceptBy(passThrough));
afterAll(() => Promise.all([proxy.stop(), plane.stop()]));

const client = createCluster({ name: 'hub', timeout: '1m' }, async () => ({ ...proxy, token: hub.token }));
const site = { cluster: 'hub', declarations: { installation: 'contract', selectsAsSource: () => false } };
const storeOf = (kind: string, replication?: string) => TARGET_STORES[kind](client, site, replication);
const [V1, V2] = [{ password: marked('v1') }, { password: marked('v2') }];

test('every kind of copy has an entry', () => {
  expect(Object.keys({ ...KINDS, ...MERGED_KINDS })).toEqual(Object.keys(TARGET_STORES));
});

describe.each(Object.keys(KINDS) as TargetKind[])('a copy of the kind %s', (kind) => {
  const { resource, type, fieldsOf } = KINDS[kind];
  const store = storeOf(kind);
  const pathOf = ({ namespace }: ObjectName) => `/api/v1/namespaces/${namespace}/${resource}`;
  const edit = (copy: ObjectName, body: object) =>
    mustCall(hub, 'PATCH', `${pathOf(copy)}/${copy.name}`, body);

  const wanted = (
    name: string,
    data: Record<string, string | Uint8Array> = V1,
    more: Partial<Content> = {},
  ): WantedCopy => ({
    namespace: 'copies',
    name,
    content: { type, data: sealedData(data), labels: {}, annotations: {}, ...more },
    marks: {
      labels: { [LABEL.installation]: 'contract', [LABEL.replication]: name },
      annotations: { [ANNOTATION.target]: `hub/copies/${name}` },
    },
  });

  async function live(copy: ObjectName) {
    const read = await store.get(copy);
    assert(read.kind === 'found');
    return read.value;
  }

  async function writeStep(copy: WantedCopy) {
    const read = await store.get(copy);
    const step = store.plan(copy, read.kind === 'found' ? read.value : undefined);
    assert(step.kind !== 'keep' && step.kind !== 'refuse');
    return step;
  }

  /** Plans and applies, and checks that nothing is then left to do. */
  async function converge(copy: WantedCopy, options?: ApplyOptions) {
    const step = await writeStep(copy);
    const write = await store.apply(step, options);
    const after = await live(copy);
    assert(write.kind === 'done');
    expect(versionOf(write.version)).toBe(versionOf(after));
    expect(store.holds(after, copy.content)).toBe(true);
    expect(store.plan({ ...copy, adopt: undefined }, after)).toEqual({ kind: 'keep' });
    return { step: step.kind, write, after };
  }

  test('keeps the prefix from which its name was generated', async () => {
    const copy = wanted('generated');
    await converge(copy);
    await edit(copy, { metadata: { generateName: 'gen' } });
    expect((await converge(wanted('generated', V2))).after.generateName).toBe('gen');
  });

  test('is created with its marks and its exact bytes', async () => {
    const bytes = Buffer.from('feed0080', 'hex');
    const copy = wanted('exact', { ...V1, bytes, empty: '' });
    expect([await store.get(copy), await store.getMetadata(copy)]).toEqual([
      { kind: 'absent' },
      { kind: 'absent' },
    ]);
    const { step, after } = await converge(copy);
    expect([step, after.labels, after.annotations]).toEqual([
      'create',
      copy.marks.labels,
      copy.marks.annotations,
    ]);
    expect([after.data.size, after.data.get('bytes')?.reveal()]).toEqual([3, bytes]);
  });

  test('is updated in place to exactly the wanted data, which can be echoed', async () => {
    const { after: before } = await converge(wanted('updated', { ...V1, dropped: 'x' }));
    const { step, write, after } = await converge(wanted('updated', V2), { echo: true });
    expect([step, after.uid, plainData(after.data)]).toEqual(['update', before.uid, V2]);
    expect(plainData(write.stored!)).toEqual(V2);
  });

  test('is judged by its data, whatever its marks say', async () => {
    const copy = wanted('edited');
    await converge(copy);
    for (const data of [V2, { extra: 'x' }]) {
      await edit(copy, fieldsOf(data));
      expect(store.holds(await live(copy), copy.content)).toBe(false);
      expect(plainData((await converge(copy)).after.data)).toEqual(V1);
    }
  });

  test('keeps the metadata that others added, and loses ours when it is no longer wanted', async () => {
    const copy = wanted('shared', V1, { labels: { ours: 'a' }, annotations: { ours: 'a' } });
    const theirs = { theirs: 'b' };
    await converge(copy);
    await edit(copy, { metadata: { labels: theirs, annotations: theirs } });
    expect(store.plan(copy, await live(copy))).toEqual({ kind: 'keep' });
    const { after } = await converge(wanted('shared'));
    expect(after.labels).toEqual({ ...copy.marks.labels, ...theirs });
    expect(after.annotations).toEqual({ ...copy.marks.annotations, ...theirs });
  });

  test('is not written, relabelled or removed if it changed after it was read', async () => {
    const copy = wanted('raced');
    const create = await writeStep(copy);
    const { after: read } = await converge(copy);
    const update = await writeStep(wanted('raced', V2));
    await edit(copy, { metadata: { labels: { theirs: 'b' } } });
    const before = await live(copy);
    const writes = [
      await store.apply(create),
      await store.apply(update),
      await store.relabel(read, { labels: {}, annotations: {} }),
      await store.remove(read),
    ];
    expect(writes.map((it) => it.kind)).toEqual(['stale', 'stale', 'stale', 'stale']);
    expect(versionOf(await live(copy))).toBe(versionOf(before));
  });

  test('is not brought back by an update that was planned before its removal', async () => {
    const { after } = await converge(wanted('removed'));
    const update = await writeStep(wanted('removed', V2));
    expect((await store.remove(after)).kind).toBe('done');
    expect([(await store.apply(update)).kind, (await store.remove(after)).kind]).toEqual(['stale', 'stale']);
    expect(await store.get(after)).toEqual({ kind: 'absent' });
  });

  test('keeps its data when it is relabelled', async () => {
    const { after } = await converge(wanted('released'));
    const metadata = { labels: { team: 'shop' }, annotations: {} };
    expect((await store.relabel(after, metadata)).kind).toBe('done');
    const { labels, annotations, data, uid } = await live(after);
    expect([{ labels, annotations }, plainData(data), uid]).toEqual([metadata, V1, after.uid]);
  });

  test('is replaced when it is immutable, but only if the new one would be accepted', async () => {
    const { after: old } = await converge(wanted('frozen'));
    await edit(old, { immutable: true });
    const invalid = await writeStep(wanted('frozen', V2, { labels: { 'not a label': 'x' } }));
    expect((await store.apply(invalid)).kind).toBe('failed');

    const present: string[] = [];
    const beforeDelete = async () => void present.push((await live(old)).uid);
    const { step, after } = await converge(wanted('frozen', V2), { beforeDelete });
    expect([step, present]).toEqual(['replace', [old.uid]]);
    expect(after.uid).not.toBe(old.uid);
  });

  test('is adopted in place if its data matches or may be overwritten, and never from a controller', async () => {
    const copy = wanted('foreign', V2);
    const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
    await mustCall(hub, 'POST', pathOf(copy), { metadata: { name: copy.name, labels }, ...fieldsOf(V1) });
    const stepFor = async (it: WantedCopy) => store.plan(it, await live(copy)).kind;
    expect(await stepFor({ ...copy, adopt: 'overwrite' })).toBe('refuse');
    await edit(copy, { metadata: { labels: null } });
    expect(await stepFor({ ...copy, adopt: true })).toBe('refuse');
    expect(await stepFor({ ...wanted('foreign', V1), adopt: true })).toBe('adopt');
    const { uid } = await live(copy);
    expect(await converge({ ...copy, adopt: 'overwrite' })).toMatchObject({ step: 'adopt', after: { uid } });
  });

  test('is listed by label, name and namespace, with or without its data', async () => {
    const copy = wanted('listed');
    await converge(copy);
    await converge({ ...copy, namespace: 'elsewhere' });
    for (const [query, namespaces] of [
      [{ labels: copy.marks.labels }, ['copies', 'elsewhere']],
      [{ name: 'listed' }, ['copies', 'elsewhere']],
      [{ namespace: 'elsewhere' }, ['elsewhere']],
      [{ name: 'unlisted' }, []],
    ] as const) {
      const metadata = await store.listMetadata(query);
      expect(metadata).toMatchObject({
        value: namespaces.map((namespace) => ({ namespace, name: 'listed' })),
      });
      const whole = [];
      for await (const page of store.list(query)) {
        assert(page.kind === 'found');
        whole.push(...page.value.map((it) => [it.namespace, plainData(it.data)]));
      }
      expect(whole).toEqual(namespaces.map((namespace) => [namespace, V1]));
    }
  });

  test('is not created in a namespace that is missing or terminating', async () => {
    const step = await writeStep({ ...wanted('homeless'), namespace: `leaving-${resource}` });
    expect(await store.apply(step)).toEqual({ kind: 'namespaceGone' });
    await createNamespace(hub, step.body.namespace);
    await mustCall(hub, 'DELETE', `/api/v1/namespaces/${step.body.namespace}`);
    expect(await store.apply(step)).toEqual({ kind: 'namespaceGone' });
  });

  test.each([
    ['denied', jsonResponse(403, { kind: 'Status', message: V1.password })],
    ['lost', { status: 404, body: `No route to ${V1.password}` }],
    ['garbled', { status: 200, body: `<html>${V1.password}` }],
  ])('is unknown, never absent or written, when a request is %s', async (name, answer) => {
    const { after } = await converge(wanted(name));
    const update = await writeStep(wanted(name, V2));
    proxy.interceptBy(async () => answer);
    const reads: { kind: string }[] = [
      await store.get(after),
      await store.getMetadata(after),
      await store.listMetadata({ name }),
    ];
    for await (const page of store.list({ name })) reads.push(page);
    const writes = [await store.apply(update), await store.relabel(after, after), await store.remove(after)];
    expect(reads.map((it) => it.kind)).toEqual(['unknown', 'unknown', 'unknown', 'unknown']);
    expect(writes.map((it) => it.kind)).toEqual(['failed', 'failed', 'failed']);
    expect(findLeaks({ reads, writes })).toEqual([]);
  });
});

describe.each(Object.entries(MERGED_KINDS))('a copy of the kind %s', (kind, { resource, fieldsOf }) => {
  const path = `/api/v1/namespaces/copies/${resource}`;
  const objectKind = resource === 'configmaps' ? ('ConfigMap' as const) : undefined;
  const theirs = { admin: 'theirs' };
  const ofOwner = {
    generateName: 'host-',
    labels: { app: 'argo' },
    annotations: { note: 'theirs' },
    finalizers: ['a.example/b'],
  };
  const place = (name: string) => ({ objectKind, namespace: 'copies', name });
  const plant = (name: string, more = {}) =>
    mustCall(hub, 'POST', path, { metadata: { name, ...ofOwner }, ...fieldsOf(theirs), ...more });

  async function live(name: string, store = storeOf(kind.replace('Keys', ''))) {
    const read = await store.get(place(name));
    assert(read.kind === 'found');
    return read.value;
  }

  async function plan(name: string, replication: string, data: Record<string, string>, adoptKeys?) {
    const store = storeOf(kind, replication);
    const content = { type: 'Opaque', data: sealedData(data), labels: {}, annotations: {} };
    const marks = {
      labels: { [LABEL.installation]: 'contract', [LABEL.replication]: replication },
      annotations: { [ANNOTATION.target]: targetOf('hub', place(name)) },
    };
    const read = await store.get(place(name));
    const first = read.kind === 'found' ? store.overlapping(read.value, content)[0] : undefined;
    return store.plan({ ...place(name), content, marks, adoptKeys }, first);
  }

  async function converge(...args: Parameters<typeof plan>) {
    const store = storeOf(kind, args[1]);
    const write = await store.apply(await plan(...args), { echo: true });
    const after = await live(args[0], store);
    expect([versionOf(write.version), plainData(after.data)]).toEqual([versionOf(after), args[2]]);
    expect([plainData(write.stored), await plan(...args)]).toEqual([args[2], { kind: 'keep' }]);
    return after;
  }

  test('has exactly its keys beside those of others, and leaves no trace when it is removed', async () => {
    await plant('hosting');
    await converge('hosting', 'one', { ...V1, dropped: 'x' });
    await converge('hosting', 'two', { token: 't' });
    await converge('hosting', 'one', V2);
    const host = await live('hosting');
    expect([plainData(host.data), host.annotations['merge.secretcast.dev/one']]).toEqual([
      { ...theirs, ...V2, token: 't' },
      'password',
    ]);
    expect(Object.keys({ ...host.labels, ...host.annotations }).filter(isMark)).toEqual([]);

    const store = storeOf(kind);
    const list = async () =>
      (await store.listMetadata({ name: 'hosting', labels: { [LABEL.installation]: 'contract' } })).value;
    const [one, two] = await list();
    expect([one.mergedKeys, two.mergedKeys, one.uid === two.uid]).toEqual([['password'], ['token'], false]);
    expect([(await store.remove(one)).kind, (await store.remove(two)).kind]).toEqual(['done', 'done']);
    const { uid, generateName, labels, annotations, finalizers, data } = await live('hosting');
    expect([uid, { generateName, labels, annotations, finalizers }, plainData(data)]).toEqual([
      host.uid,
      ofOwner,
      theirs,
    ]);
  });

  test('sees its neighbours, and joins the keys of one that it is handed to', async () => {
    await plant('handed');
    const two = await converge('handed', 'two', { token: 't' });
    const one = await converge('handed', 'one', V1);
    const store = storeOf(kind);
    expect(store.neighbours(one).map(({ data }) => plainData(data))).toEqual([{ token: 't' }]);
    expect((await store.relabel(one, two)).kind).toBe('done');
    const joined = await live('handed', storeOf(kind, 'two'));
    expect([plainData(joined.data), store.neighbours(joined)]).toEqual([{ ...V1, token: 't' }, []]);
  });

  test('leaves its keys when it is released, and is not written over a later change', async () => {
    await plant('let-go');
    const part = await converge('let-go', 'one', V1);
    const late = await plan('let-go', 'one', V2);
    await storeOf(kind).relabel(part, { labels: {}, annotations: {} });
    expect(await storeOf(kind, 'one').apply(late)).toEqual({ kind: 'stale' });
    const host = await live('let-go');
    expect([host.annotations, plainData(host.data)]).toEqual([ofOwner.annotations, { ...theirs, ...V1 }]);
  });

  test("takes the owner's key only by adoption, and never makes or replaces the object", async () => {
    await Promise.all([plant('taken'), plant('sealed', { immutable: true })]);
    const refusals = [
      await plan('taken', 'one', theirs),
      await plan('taken', 'one', { admin: 'ours' }, true),
      await plan('missing', 'one', V1),
      await plan('sealed', 'one', V1),
    ];
    expect(refusals.map(({ problem }) => problem.code)).toEqual([
      'NotOwned',
      'AdoptRefused',
      'TargetMissing',
      'ReplaceBlocked',
    ]);
    expect(findLeaks(refusals)).toEqual([]);
    expect((await plan('taken', 'one', theirs, true)).kind).toBe('adopt');
    await converge('taken', 'one', { admin: 'ours' }, 'overwrite');
  });
});

test('a ConfigMap has text under data and other bytes under binaryData, and an immutable one keeps them where they are', async () => {
  const store = storeOf('configMap');
  const path = '/api/v1/namespaces/copies/configmaps';
  const marks = { labels: { [LABEL.installation]: 'contract' }, annotations: {} };
  async function written(name: string, data: Record<string, string | Uint8Array>, adopt?: true) {
    const place = { namespace: 'copies', name };
    const read = await store.get(place);
    const content = { type: 'Opaque', data: sealedData(data), labels: {}, annotations: {} };
    const step = store.plan(
      { ...place, content, marks, adopt },
      read.kind === 'found' ? read.value : undefined,
    );
    assert(step.kind !== 'keep' && step.kind !== 'refuse');
    expect((await store.apply(step)).kind).toBe('done');
    return mustCall(hub, 'GET', `${path}/${name}`);
  }
  const text = '\ufeffgr\u00fc\u00df\r\n';
  expect(await written('mixed', { text, bytes: Buffer.from('ff', 'hex') })).toMatchObject({
    data: { text },
    binaryData: { bytes: '/w==' },
  });
  const binaryData = encodeData({ text });
  await mustCall(hub, 'POST', path, { metadata: { name: 'fixed' }, immutable: true, binaryData });
  expect(await written('fixed', { text }, true)).toMatchObject({
    binaryData,
    metadata: { labels: marks.labels },
  });
});
