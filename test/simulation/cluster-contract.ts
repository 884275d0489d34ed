// What the engine may assume of a cluster. It runs against the model and against a real API server.
import { expect } from 'vitest';
import type { LiveSecret, StringMap } from '../../shared/model/kubernetes.js';
import type { Workload } from '../../shared/model/workloads.js';
import type { Cluster, SecretQuery } from '../../shared/model/ports.js';
import type { Read } from '../../shared/model/result.js';
import { type SecretFields, secretBody, unseal } from './model/cluster.js';

/** A cluster, and the things that only someone else does to it. */
export interface Subject {
  readonly cluster: Cluster;
  /** Exists, is empty, and is this case's own. */
  readonly namespace: string;
  /** More Secrets than one page of a list holds. */
  readonly overOnePage: number;
  readonly labelNamespace: (labels: StringMap) => Promise<void>;
  readonly deleteNamespace: () => Promise<void>;
  /** The CRD is the whole cluster's, so only one case may use these. */
  readonly installDefinition: () => Promise<void>;
  readonly uninstallDefinition: () => Promise<void>;
  readonly putResource: (name: string, spec: object) => Promise<void>;
  /** Sets a label as another writer. */
  readonly labelSecret: (name: string, writer: string) => Promise<void>;
  /** From some moment on, admission adds `injected: yes` to the data of this namespace's Secrets. */
  readonly mutateSecrets: () => Promise<void>;
  /** A Deployment whose pods read the Secret. */
  readonly addWorkload: (name: string, secretName: string) => Promise<void>;
}

function valueOf<T>(read: Read<T>): T {
  if (read.kind !== 'found') throw new Error(`Expected to find it, but got ${JSON.stringify(read)}`);
  return read.value;
}

function helpers({ cluster, namespace }: Subject) {
  const body = (fields: SecretFields = {}, name = 'db') =>
    secretBody(`${namespace}/${name}`, { data: { password: 'one' }, ...fields });
  const get = async (name = 'db') => valueOf(await cluster.getSecret({ namespace, name }));
  const create = async (fields?: SecretFields, name?: string) => {
    expect((await cluster.createSecret(body(fields, name))).kind).toBe('done');
    return get(name);
  };
  const list = async (query: SecretQuery) => {
    const secrets: LiveSecret[] = [];
    for await (const page of cluster.listSecrets(query)) secrets.push(...valueOf(page));
    return secrets;
  };
  const workload = async (): Promise<Workload> =>
    valueOf(await cluster.listWorkloads()).find((each) => each.namespace === namespace)!;
  return { body, get, create, list, workload };
}

type Case = (subject: Subject & ReturnType<typeof helpers>) => Promise<void>;

const STALE = { kind: 'stale' };
const REJECTED = { kind: 'failed', problem: { code: 'Rejected' } };
const versionOf = ({ uid, resourceVersion }: LiveSecret) => ({ uid, resourceVersion });

/** Repeats a read until the controllers have made it true. The test's own timeout bounds it. */
async function until(isSo: () => Promise<boolean>): Promise<void> {
  while (!(await isSo()));
}

const specFor = (name: string) => ({ from: [{ secretsManager: { name } }] });

const STATUS = {
  observedGeneration: 1,
  installation: 'a',
  replication: 'b',
  revision: '1',
  copies: 1,
  current: 1,
  conditions: [],
};

async function editsAndStatus({ cluster, namespace, putResource }: Subject): Promise<void> {
  const get = async () => valueOf(await cluster.getResource({ namespace, name: 'db' }));
  expect(await cluster.getResource({ namespace, name: 'db' })).toEqual({ kind: 'absent' });
  await putResource('db', specFor('one'));
  const first = await get();
  expect(first).toMatchObject({ generation: 1, spec: specFor('one'), status: { observedGeneration: -1 } });
  expect(valueOf(await cluster.listResources())).toEqual([first]);
  expect((await cluster.writeStatus(first, STATUS)).kind).toBe('done');
  expect(await cluster.writeStatus(first, { ...STATUS, current: 0 })).toEqual(STALE);
  expect(await get()).toMatchObject({ generation: 1, status: STATUS });
  await putResource('db', specFor('two'));
  expect(await get()).toMatchObject({ uid: first.uid, generation: 2, spec: specFor('two'), status: STATUS });
}

const CASES: Record<string, Case> = {
  'a missing Secret is absent': async ({ cluster, namespace }) => {
    expect(await cluster.getSecret({ namespace, name: 'db' })).toEqual({ kind: 'absent' });
    expect(await cluster.getSecretMetadata({ namespace, name: 'db' })).toEqual({ kind: 'absent' });
    expect(await cluster.getSecret({ namespace: 'nowhere', name: 'db' })).toEqual({ kind: 'absent' });
  },

  'a cluster keeps its identity, and is older than what it holds': async ({ cluster, create }) => {
    const identity = valueOf(await cluster.getIdentity());
    expect(identity.uid).not.toBe('');
    expect(identity.createdAt).toBeLessThanOrEqual((await create()).createdAt);
    expect(valueOf(await cluster.getIdentity())).toEqual(identity);
  },

  'a Secret reads back as it was created, at the version that was returned': async ({
    cluster,
    body,
    get,
  }) => {
    const metadata = { labels: { a: '1' }, annotations: { b: '2' }, finalizers: ['example.com/hold'] };
    const write = await cluster.createSecret(body({ ...metadata, type: 'example.com/custom' }));
    const secret = await get();
    expect(write).toEqual({ kind: 'done', version: versionOf(secret) });
    expect(secret).toMatchObject({
      ...metadata,
      type: 'example.com/custom',
      immutable: false,
      terminating: false,
    });
    expect(unseal(secret.data)).toEqual({ password: 'one' });
    expect(secret.changedAt % 1000).toBe(0);
  },

  'metadata is the Secret without its type and data': async ({ cluster, namespace, create }) => {
    const {
      type: _type,
      data: _data,
      immutable: _immutable,
      ...metadata
    } = await create({ labels: { a: '1' } });
    expect(valueOf(await cluster.getSecretMetadata({ namespace, name: 'db' }))).toEqual(metadata);
    expect(valueOf(await cluster.listSecretMetadata({ namespace }))).toEqual([metadata]);
  },

  'a create of a name that is taken is stale': async ({ cluster, body, create, get }) => {
    const first = await create();
    expect(await cluster.createSecret(body({ data: { password: 'two' } }))).toEqual(STALE);
    expect(versionOf(await get())).toEqual(versionOf(first));
  },

  'an update replaces data and metadata whole, and keeps the UID': async ({ cluster, body, create, get }) => {
    const before = await create({ labels: { a: '1' }, annotations: { b: '2' } });
    const write = await cluster.updateSecret(body({ data: { token: 'two' } }), before);
    const after = await get();
    expect(write).toEqual({ kind: 'done', version: versionOf(after) });
    expect([unseal(after.data), after.labels, after.annotations]).toEqual([{ token: 'two' }, {}, {}]);
    expect(after.uid).toBe(before.uid);
    expect(after.resourceVersion).not.toBe(before.resourceVersion);
  },

  'an update that changes nothing keeps the version': async ({ cluster, body, create }) => {
    const before = await create();
    expect(await cluster.updateSecret(body(), before)).toEqual({ kind: 'done', version: versionOf(before) });
  },

  'an update or delete at an old version is stale': async ({ cluster, body, create, get }) => {
    const old = await create();
    await cluster.updateSecret(body({ data: { password: 'two' } }), old);
    expect(await cluster.updateSecret(body({ data: { password: 'three' } }), old)).toEqual(STALE);
    expect(await cluster.deleteSecret(old)).toEqual(STALE);
    expect(unseal((await get()).data)).toEqual({ password: 'two' });
  },

  'an update or delete of a Secret that is gone, or was made again, is stale': async ({
    cluster,
    body,
    create,
  }) => {
    const old = await create();
    expect(await cluster.deleteSecret(old)).toEqual({ kind: 'done', version: versionOf(old) });
    expect(await cluster.updateSecret(body(), old)).toEqual(STALE);
    expect(await cluster.deleteSecret(old)).toEqual(STALE);
    expect((await create()).uid).not.toBe(old.uid);
    expect(await cluster.updateSecret(body(), old)).toEqual(STALE);
    expect(await cluster.deleteSecret(old)).toEqual(STALE);
  },

  'a read with a limit of its own finds the Secret': async ({ cluster, create }) => {
    const secret = await create();
    expect(versionOf(valueOf(await cluster.getSecret(secret, { timeoutMs: 20_000 })))).toEqual(
      versionOf(secret),
    );
  },

  'a past version can be read, even after a delete': async ({ cluster, body, create, get }) => {
    const first = await create();
    await cluster.updateSecret(body({ data: { password: 'two' } }), first);
    const second = await get();
    await cluster.deleteSecret(second);
    for (const secret of [first, second]) {
      const past = valueOf(await cluster.getSecretAt(secret, secret.resourceVersion));
      expect([past, unseal(past.data)]).toEqual([secret, unseal(secret.data)]);
    }
  },

  'a version from before the Secret, or from the future, is absent': async ({ cluster, create }) => {
    const earlier = await create({}, 'other');
    const secret = await create();
    expect(await cluster.getSecretAt(secret, earlier.resourceVersion)).toEqual({ kind: 'absent' });
    expect(await cluster.getSecretAt(secret, '999999999')).toEqual({ kind: 'absent' });
  },

  'an echo gives the data that was stored, after admission': async (subject) => {
    const { cluster, body, create, get, mutateSecrets } = subject;
    const echo = async () => {
      const write = await cluster.updateSecret(body({ data: { password: 'two' } }), await get(), {
        echo: true,
      });
      expect(write).toMatchObject({ kind: 'done', version: versionOf(await get()) });
      return write.kind === 'done' && write.stored ? unseal(write.stored) : {};
    };
    await create();
    expect(await echo()).toEqual({ password: 'two' });
    await mutateSecrets();
    await until(async () => 'injected' in (await echo()));
    const mutated = await get();
    expect(await echo()).toEqual({ password: 'two', injected: 'yes' });
    expect(versionOf(await get())).toEqual(versionOf(mutated));
  },

  'another writer is named, also after a write of ours': async ({
    cluster,
    body,
    create,
    get,
    labelSecret,
  }) => {
    expect((await create()).changedBy).toBeUndefined();
    await labelSecret('db', 'rival');
    const edited = await get();
    expect(edited.changedBy).toBe('rival');
    await cluster.updateSecret(body({ labels: edited.labels, data: { password: 'two' } }), edited);
    expect(valueOf(await cluster.getSecretMetadata(edited)).changedBy).toBe('rival');
  },

  'a type cannot change': async ({ cluster, body, create }) => {
    const before = await create();
    expect(await cluster.updateSecret(body({ type: 'example.com/custom' }), before)).toMatchObject(REJECTED);
  },

  'a type needs its keys': async ({ cluster, body }) => {
    expect(await cluster.createSecret(body({ type: 'kubernetes.io/tls' }))).toMatchObject(REJECTED);
  },

  'data over a mebibyte is refused': async ({ cluster, body }) => {
    const data = { large: 'x'.repeat(1024 * 1024 + 1) };
    expect(await cluster.createSecret(body({ data }))).toMatchObject(REJECTED);
  },

  'an immutable Secret takes new metadata, and nothing else': async ({ cluster, body, create }) => {
    const frozen = await create({ immutable: true });
    const changed = body({ immutable: true, data: { password: 'two' } });
    expect(await cluster.updateSecret(changed, frozen)).toMatchObject(REJECTED);
    expect(await cluster.updateSecret(body(), frozen)).toMatchObject(REJECTED);
    expect((await cluster.updateSecret(body({ immutable: true, labels: { a: '1' } }), frozen)).kind).toBe(
      'done',
    );
  },

  'a dry run writes nothing, and validates before it finds the name taken': async (subject) => {
    const { cluster, namespace, body, create } = subject;
    const dryRun = { dryRun: true };
    expect((await cluster.createSecret(body(), dryRun)).kind).toBe('done');
    expect(await cluster.getSecret({ namespace, name: 'db' })).toEqual({ kind: 'absent' });
    await create();
    expect(await cluster.createSecret(body(), dryRun)).toEqual(STALE);
    expect(await cluster.createSecret(body({ type: 'kubernetes.io/tls' }), dryRun)).toMatchObject(REJECTED);
  },

  'a dry run by name finds the name taken before it validates': async ({ cluster, body, create }) => {
    const invalid = body({ type: 'kubernetes.io/tls' });
    const options = { dryRun: true, byName: true };
    expect(await cluster.createSecret(invalid, options)).toMatchObject(REJECTED);
    await create();
    expect(await cluster.createSecret(invalid, options)).toEqual(STALE);
  },

  'a finalizer holds a deleted Secret, and its name, until it is removed': async (subject) => {
    const { cluster, namespace, body, create, get } = subject;
    const held = { finalizers: ['example.com/hold'] };
    expect((await cluster.deleteSecret(await create(held))).kind).toBe('done');
    expect(await cluster.createSecret(body())).toEqual(STALE);
    expect((await cluster.updateSecret(body({ ...held, data: { password: 'two' } }), await get())).kind).toBe(
      'done',
    );
    expect((await get()).terminating).toBe(true);
    expect((await cluster.updateSecret(body(), await get())).kind).toBe('done');
    expect(await cluster.getSecret({ namespace, name: 'db' })).toEqual({ kind: 'absent' });
  },

  'a list selects by namespace, name and labels': async ({ cluster, namespace, create, list }) => {
    await create({ labels: { owner: namespace, tier: 'web' } }, 'b');
    await create({ labels: { owner: namespace } }, 'a');
    await create({}, 'c');
    const queries: [SecretQuery, string[]][] = [
      [{ namespace }, ['a', 'b', 'c']],
      [{ namespace, name: 'c' }, ['c']],
      [{ labels: { owner: namespace } }, ['a', 'b']],
      [{ labels: { owner: namespace, tier: 'web' } }, ['b']],
      [{ namespace: 'nowhere' }, []],
    ];
    for (const [query, names] of queries) {
      expect((await list(query)).map(({ name }) => name)).toEqual(names);
      expect(valueOf(await cluster.listSecretMetadata(query)).map(({ name }) => name)).toEqual(names);
    }
  },

  'the pages of a list come from one snapshot, in order': async (subject) => {
    const { cluster, namespace, overOnePage, body, create, get } = subject;
    const names = Array.from({ length: overOnePage }, (_, index) => `s${1000 + index}`);
    await Promise.all(names.map((name) => cluster.createSecret(body({}, name))));
    const pages: string[][] = [];
    for await (const page of cluster.listSecrets({ namespace })) {
      if (pages.push(valueOf(page).map(({ name }) => name)) > 1) continue;
      await cluster.deleteSecret(await get(names.at(-1)));
      await create({}, 'z');
    }
    expect(pages.length).toBeGreaterThan(1);
    expect(pages.flat()).toEqual(names);
  },

  'a namespace is listed with its labels': async ({ cluster, namespace, labelNamespace }) => {
    await labelNamespace({ tier: 'web' });
    const listed = valueOf(await cluster.listNamespaces()).find(({ name }) => name === namespace);
    expect(listed).toMatchObject({ labels: { tier: 'web' }, terminating: false });
  },

  'a namespace is listed alone by its name': async ({ cluster, namespace }) => {
    expect(valueOf(await cluster.listNamespaces(namespace))).toMatchObject([{ name: namespace }]);
    expect(valueOf(await cluster.listNamespaces('nowhere'))).toEqual([]);
  },

  'a missing or terminating namespace takes no new Secret, but allows an update': async (subject) => {
    const { cluster, namespace, body, create, get, deleteNamespace } = subject;
    expect(await cluster.createSecret(secretBody('nowhere/db', {}))).toEqual({ kind: 'namespaceGone' });
    const finalizers = ['example.com/hold'];
    await create({ finalizers });
    await deleteNamespace();
    const listed = valueOf(await cluster.listNamespaces()).find(({ name }) => name === namespace);
    expect(listed?.terminating).toBe(true);
    // The namespace controller may write once, to mark the Secret as deleted.
    const update = async () =>
      (await cluster.updateSecret(body({ finalizers, labels: { a: '1' } }), await get())).kind;
    expect([await update(), await update()]).toContain('done');
    expect(await cluster.createSecret(body({}, 'other'))).toEqual({ kind: 'namespaceGone' });
  },

  'annotating pods rolls a workload, unless it changed since it was read': async (subject) => {
    const { cluster, addWorkload, workload } = subject;
    await addWorkload('web', 'db');
    let before = await workload();
    expect(before).toMatchObject({
      kind: 'Deployment',
      name: 'web',
      uses: [{ name: 'db', isOptional: false }],
      podAnnotations: {},
    });
    // The Deployment controller writes too.
    while (
      (await cluster.restartWorkload(before, { stampKey: 'example.com/at', stamp: '1', at: 0 })).kind ===
      'stale'
    )
      before = await workload();
    expect(await cluster.restartWorkload(before, { stampKey: 'example.com/at', stamp: '2', at: 0 })).toEqual(
      STALE,
    );
    const podAnnotations = { 'example.com/at': '1' };
    expect(await workload()).toMatchObject({ uid: before.uid, podAnnotations, available: false });
  },

  'resources live and die with their CRD, and without it a list is unknown': async (subject) => {
    const { cluster, installDefinition, uninstallDefinition } = subject;
    const install = async () => {
      await installDefinition();
      await until(async () => (await cluster.listResources()).kind === 'found');
      return valueOf(await cluster.getDefinition());
    };
    expect(await cluster.getDefinition()).toEqual({ kind: 'absent' });
    expect((await cluster.listResources()).kind).toBe('unknown');
    const first = await install();
    expect(first).toMatchObject({ terminating: false, isServed: true, hasStatus: true });
    await editsAndStatus(subject);

    await uninstallDefinition();
    const going = await cluster.getDefinition();
    expect(going.kind === 'absent' || valueOf(going).terminating).toBe(true);
    await until(async () => (await cluster.getDefinition()).kind === 'absent');
    await until(async () => (await cluster.listResources()).kind === 'unknown');
    expect((await install()).uid).not.toBe(first.uid);
    expect(valueOf(await cluster.listResources())).toEqual([]);
  },
};

export const CLUSTER_CONTRACT = Object.entries(CASES).map(([name, run], index) => ({
  name,
  namespace: `case-${index}`,
  run: (subject: Subject) => run({ ...subject, ...helpers(subject) }),
}));
