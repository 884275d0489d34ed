import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Config, Replication } from '../../../../shared/config/schema.js';
import { originOf } from '../../../../shared/engine/copies/marks.js';
import { collisionProblem } from '../../../../shared/engine/copies/ownership.js';
import { converge } from '../../../../shared/engine/deliver/converge.js';
import { byName, wantedPlaces } from '../../../../shared/engine/placement.js';
import { keyOf, type LiveSecret, type SecretBody } from '../../../../shared/model/kubernetes.js';
import { ANNOTATION, LABEL } from '../../../../shared/model/marks.js';
import { ABSENT, found } from '../../../../shared/model/result.js';
import { Sealed } from '../../../../shared/model/sealed.js';
import type { Content } from '../../../../shared/model/source.js';
import { objectStore } from '../../../../shared/targets/secret/store.js';
import { deploymentOf } from '../../deployment.js';

const NOW = Date.UTC(2026, 0, 1);
const cluster = { name: 'hub', eks: { name: 'hub' } };
const db: Replication = {
  name: 'db',
  from: { secretsManager: { name: 'db' } },
  to: [{ clusters: ['*'], namespaces: ['shop'], name: 'db' }],
};
const config: Config = { name: 'prod', clusters: [cluster], replications: [] };
const wanted = { namespace: 'shop', name: 'db', within: { name: 'shop', labels: {}, terminating: false } };

const sealed = (texts: Record<string, string>) =>
  new Map(Object.entries(texts).map(([key, text]) => [key, Sealed.of(text)]));
const opened = ({ data }: SecretBody) =>
  Object.fromEntries([...data].map(([key, value]) => [key, value.reveal().toString()]));
const content = (fields: Partial<Content> = {}): Content => ({
  type: 'Opaque',
  data: sealed({ password: 'new' }),
  labels: {},
  annotations: {},
  ...fields,
});

/** A first pass at a revision. `isConfirmed` says that its source was read after the last deploy. */
function context(replication: Partial<Replication> = {}, { sequence = 7, isConfirmed = true } = {}) {
  const declarations = deploymentOf({
    ...config,
    replications: [
      { ...db, ...replication },
      { ...db, name: 'rival' },
    ],
  });
  const unit = declarations.units.get('db');
  const { spec, generation } = unit;
  const revision = {
    sequence,
    spec,
    sources: [{ id: 'secretsmanager:db', version: 'v' }],
    clusters: ['hub'],
    guards: [],
  };
  return {
    ports: { now: () => NOW, writer: 'deployment' },
    declarations,
    unit,
    spec,
    cluster,
    revision,
    origin: originOf(revision),
    record: {
      generation,
      revisions: [revision],
      source: { confirmed: isConfirmed ? { generation } : undefined },
    },
    goneSiblings: new Set(),
    repairs: {},
    editors: new Map(),
    replacements: { places: new Set() },
  };
}

const stored = (body: SecretBody): LiveSecret => ({
  ...body,
  uid: 'u',
  resourceVersion: '1',
  terminating: false,
  changedAt: 0,
});

/** `result` is the kind of write, `keep`, or the code of the problem. `body` is what the place then holds. */
async function step(held: Content, live: LiveSecret | undefined, within = context()) {
  let body: SecretBody | undefined = live;
  const store = {
    ...objectStore({}, { cluster: 'hub', declarations: within.declarations }),
    async apply(write) {
      body = write.body;
      return { kind: 'done', version: { uid: 'u', resourceVersion: '2' } };
    },
  };
  const pass = { ...within, store, content: async () => found(held) };
  const outcome = await converge(pass, wanted, live ? found(live) : ABSENT, async () => true);
  return { result: outcome.state === 'current' ? (outcome.write ?? 'keep') : outcome.problem.code, body };
}

async function bodyAfter(...args: Parameters<typeof step>): Promise<SecretBody> {
  const { result, body } = await step(...args);
  expect(['create', 'update', 'replace', 'keep']).toContain(result);
  return body!;
}

const current = stored(await bodyAfter(content(), undefined));
const old = { ...current, data: sealed({ password: 'old' }) };
const foreign = { ...current, labels: {}, annotations: {} };
const heldBy = (holder: string, live = old) => ({
  ...live,
  labels: { ...live.labels, [LABEL.replication]: holder },
});

test.each([
  ['creates a missing copy', context(), undefined, 'create'],
  ['keeps a current copy', context(), current, 'keep'],
  ['repairs edited data under intact marks', context(), old, 'update'],
  ['replaces an immutable copy whose data differs', context(), { ...old, immutable: true }, 'replace'],
  ['keeps an immutable copy that is current', context(), { ...current, immutable: true }, 'keep'],
  ['replaces a copy of another type', context(), { ...current, type: 'example.com/old' }, 'replace'],
  [
    'does not delete what a finalizer would hold',
    context(),
    { ...old, immutable: true, finalizers: ['x'] },
    'ReplaceBlocked',
  ],
  ['refuses a foreign Secret, even an equal one', context(), foreign, 'NotOwned'],
  [
    'refuses a clone',
    context(),
    { ...old, annotations: { ...old.annotations, [ANNOTATION.target]: 'hub/other/db' } },
    'NotOwned',
  ],
  ['leaves a name with its holder', context(), heldBy('rival'), 'Conflict'],
  ['takes over from a replication that is gone', context(), heldBy('renamed'), 'update'],
  [
    'does not take over with a revision that may be older',
    context({}, { isConfirmed: false }),
    heldBy('renamed'),
    'Pending',
  ],
  ['adopts an equal Secret', context({ adopt: true }), foreign, 'adopt'],
  [
    'does not adopt one that differs',
    context({ adopt: true }),
    { ...foreign, data: old.data },
    'AdoptRefused',
  ],
  [
    'overwrites one that differs when told to',
    context({ adopt: 'overwrite' }),
    { ...foreign, data: old.data },
    'adopt',
  ],
  [
    "does not adopt another installation's copy",
    context({ adopt: 'overwrite' }),
    { ...old, labels: { ...old.labels, [LABEL.installation]: 'staging' } },
    'AdoptRefused',
  ],
])('%s', async (_name, within, live, outcome) => {
  expect((await step(content(), live, within)).result).toBe(outcome);
});

test('a restart is due when data changes, and neither on creation nor for metadata', async () => {
  const dueAfter = async (held: Content, live?: LiveSecret) =>
    (await bodyAfter(held, live, context({ restart: true }))).annotations[ANNOTATION.restartDue];
  const earlier = { ...old, annotations: { ...old.annotations, [ANNOTATION.revision]: '6' } };
  expect(await dueAfter(content(), earlier)).toBe(new Date(NOW).toISOString());
  expect(await dueAfter(content())).toBeUndefined();
  expect(await dueAfter(content({ labels: { tier: 'web' } }), current)).toBeUndefined();
});

test('edited data under the marks of this revision is a repair, though no record says so', async () => {
  const { annotations } = await bodyAfter(content(), old, context({ restart: true }));
  expect(annotations[ANNOTATION.restartDue]).toBeUndefined();
  expect(annotations[ANNOTATION.repairRestartDue]).toBe(new Date(NOW).toISOString());
});

describe('for any two contents, and any metadata that others added between them', () => {
  const mapOf = (...keys: string[]) =>
    fc.dictionary(fc.constantFrom(...keys), fc.string({ maxLength: 3 }), { noNullPrototype: true });
  const anyContent = fc.record({
    type: fc.constantFrom('Opaque', 'example.com/other'),
    data: mapOf('a', 'b', 'constructor').map(sealed),
    labels: mapOf('l1', 'l2', 'constructor'),
    annotations: mapOf('a1', 'a2'),
  });
  const histories = fc.tuple(anyContent, anyContent, mapOf('theirs', 'example.com/theirs'));
  const forAnyHistory = (check) =>
    fc.asyncProperty(histories, async ([first, second, theirs]) => {
      const made = await bodyAfter(first, undefined);
      const live = stored({
        ...made,
        labels: { ...made.labels, ...theirs },
        annotations: { ...made.annotations, ...theirs },
      });
      await check({
        second,
        theirs,
        live,
        after: await bodyAfter(second, live, context({}, { sequence: 8 })),
      });
    });
  const unmarked = (map: object) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !key.startsWith('secretcast.dev/')));

  test('one step leaves exactly what is wanted, and what they added', async () => {
    const property = forAnyHistory(({ second, theirs, after }) => {
      expect([after.type, opened(after)]).toEqual([second.type, opened({ ...after, data: second.data })]);
      expect(new Map(Object.entries(unmarked(after.labels)))).toEqual(
        new Map(Object.entries({ ...theirs, ...second.labels })),
      );
      expect(unmarked(after.annotations)).toEqual({ ...theirs, ...second.annotations });
    });
    await fc.assert(property, { seed: 1 });
  });

  test('a second step writes nothing, whatever the revision', async () => {
    const property = forAnyHistory(async ({ second, after }) => {
      expect((await step(second, stored(after), context({}, { sequence: 9 }))).result).toBe('keep');
    });
    await fc.assert(property, { seed: 2 });
  });

  test('the revision mark moves only with the data', async () => {
    const property = forAnyHistory(({ live, after }) => {
      const texts = (body: SecretBody) =>
        Object.entries(opened(body))
          .map((entry) => JSON.stringify(entry))
          .sort()
          .join();
      expect(after.annotations[ANNOTATION.revision]).toBe(texts(live) === texts(after) ? '7' : '8');
    });
    await fc.assert(property, { seed: 3 });
  });
});

test('a set wants each member in each selected namespace, and refuses only names that collide', () => {
  const property = fc.property(
    fc.uniqueArray(fc.constantFrom('db', 'DB', 'api', 'a_b', 'a-b')),
    fc.uniqueArray(
      fc.record({ name: fc.constantFrom('team-a', 'team-b', 'other'), terminating: fc.boolean() }),
      { selector: ({ name }) => name },
    ),
    (members, namespaces) => {
      const replication: Replication = {
        name: 'set',
        from: { secretsManager: { pattern: 'all/{name}' } },
        to: [{ clusters: ['*'], namespaces: ['team-*'] }],
      };
      const declarations = deploymentOf(
        { ...config, replications: [replication] },
        { members: { set: members.map((name) => `secretsmanager:all/${name}`) } },
      );
      const present = byName(namespaces.map((it) => ({ ...it, labels: {} })));
      const places = [...declarations.units.values()].flatMap((unit) => {
        const claimant = { declarations, unit, spec: unit.spec, cluster, goneSiblings: new Set() };
        return [...wantedPlaces(unit.spec, unit.spec.targets, 'hub', present).values()].map((place) => [
          keyOf(place),
          collisionProblem(claimant, present.get(place.namespace), place)?.code,
        ]);
      });

      const names = members.map((name) => name.toLowerCase().replace('_', '-'));
      const expected = namespaces
        .filter(({ name, terminating }) => name !== 'other' && !terminating)
        .flatMap(({ name: namespace }) =>
          names.map((name) => [
            `${namespace}/${name}`,
            names.indexOf(name) === names.lastIndexOf(name) ? undefined : 'Conflict',
          ]),
        );
      expect(Object.fromEntries(places)).toStrictEqual(Object.fromEntries(expected));
    },
  );
  fc.assert(property, { seed: 4 });
});
