// Keys in someone else's Secret, on the modelled fleet. merges/ has the seeds.
import { expect, test } from 'vitest';
import { explain } from '../../shared/commands/explain/run.js';
import { syncOnce } from '../../shared/commands/sync/run.js';
import type { Replication } from '../../shared/config/schema.js';
import { validateConfig } from '../../shared/config/validate.js';
import { ANNOTATION } from '../../shared/model/marks.js';
import { deploy as storeConfig } from '../../shared/worker/deploy.js';
import { configOf, Fleet } from './fleet.js';

const THEIRS = { admin: 'theirs' };

const merging = (name: string, more: Partial<Replication> = {}, merge = true): Replication => ({
  name,
  from: { secretsManager: { name } },
  to: [{ clusters: ['hub'], namespaces: ['argo'], name: 'shared', merge }],
  ...more,
});
const [sso, git] = [merging('sso'), merging('git')];

async function deployed(replications: Replication[], hasHost = true) {
  const fleet = new Fleet();
  const hub = fleet.cluster('hub');
  hub.putNamespace('argo');
  if (hasHost) hub.putSecret('argo/shared', { data: THEIRS });
  fleet.secretsManager.put('sso', { sso: '1' });
  fleet.secretsManager.put('git', { git: '1' });
  const deploy = (...next: Replication[]) => fleet.deploy(validateConfig(configOf(...next)));
  await deploy(...replications);
  return {
    fleet,
    hub,
    deploy,
    data: () => hub.read('argo/shared'),
    problems: async () => (await fleet.status()).problems,
  };
}

test('keys wait for their Secret, and follow its creation by its event', async () => {
  const { fleet, hub, data, problems } = await deployed([sso], false);
  expect([data(), await problems()]).toMatchObject([undefined, [{ code: 'TargetMissing' }]]);
  hub.putSecret('argo/shared', { data: THEIRS });
  await fleet.settle(1000);
  expect([data(), await problems()]).toEqual([{ ...THEIRS, sso: '1' }, []]);
});

test('of two replications that want one key, the holder keeps it', async () => {
  const { deploy, data, problems } = await deployed([sso]);
  await deploy(sso, merging('git', { secret: { rename: { git: 'sso' } }, adopt: 'overwrite' }));
  expect([data(), await problems()]).toMatchObject([{ sso: '1' }, [{ code: 'Conflict' }]]);
});

test('twenty replications share one Secret with no failure', async () => {
  const many = Array.from({ length: 20 }, (_, index) => ({
    ...sso,
    name: `r${index}`,
    secret: { rename: { sso: `k${index}` } },
  }));
  const { fleet, data } = await deployed(many);
  expect(Object.keys(data()!)).toHaveLength(21);
  expect(new Set(fleet.events.map(({ type }) => type))).toEqual(new Set(['Replication Completed']));
});

test('only the users of our keys are restarted, and not for a rename', async () => {
  const { fleet, hub, deploy } = await deployed([{ ...sso, restart: true }]);
  for (const key of ['sso', 'admin'])
    hub.addWorkload(`argo/${key}`, [{ name: 'shared', keys: [key], isOptional: false }]);
  await fleet.settle();
  fleet.secretsManager.put('sso', { sso: '2' });
  await fleet.settle(60_000);
  expect(fleet.events.at(-1)?.type).toBe('Restarts Completed');
  await deploy({ ...sso, name: 'login', restart: true });
  await fleet.settle(60_000);
  expect([...hub.workloads.values()].map(({ restarts }) => restarts.length)).toEqual([1, 0]);
  expect(Object.keys(hub.secrets.get('argo/shared')!.annotations).toSorted()).toEqual([
    'marks.merge.secretcast.dev/login',
    'merge.secretcast.dev/login',
  ]);
});

test('a copy that is fought over becomes a host in place, as `Contended` suggests', async () => {
  const { fleet, hub, deploy, data, problems } = await deployed([merging('sso', {}, false)], false);
  const { uid } = hub.secrets.get('argo/shared')!;
  for (let round = 0; round < 4; round++) {
    hub.putSecret('argo/shared', { data: { ...data(), ...THEIRS } }, 'argocd');
    await fleet.settle(round < 3 ? 5000 : 1000);
  }
  expect(await problems()).toMatchObject([{ code: 'Contended', fix: expect.stringContaining('`merge`') }]);
  await deploy(sso);
  await fleet.sweep();
  expect([data(), await problems()]).toEqual([{ ...THEIRS, sso: '1' }, []]);
  await deploy();
  expect(hub.secrets.get('argo/shared')).toMatchObject({ uid });
  expect([data(), hub.secrets.get('argo/shared')!.labels]).toEqual([THEIRS, {}]);
});

/** A whole copy that is declared a host while there is no value to write it with. */
async function unwrittenHost() {
  const it = await deployed([merging('sso', {}, false)], false);
  it.fleet.secretsManager.scheduleDeletion('sso');
  await it.fleet.settle();
  it.hub.putSecret('argo/shared', { data: { ...it.data(), ...THEIRS } }, 'argocd');
  await it.deploy(sso);
  return it;
}

test.each([
  ['is removed', []],
  ['leaves the namespace', [{ ...sso, to: [{ ...sso.to[0]!, namespaces: ['other'] }] }]],
])('a copy that got `merge` with a broken source stays when its replication %s', async (_, next) => {
  const { fleet, hub, deploy, data } = await unwrittenHost();
  hub.putNamespace('other');
  await deploy(...next);
  await fleet.sweep();
  expect([data(), hub.secrets.get('argo/shared')?.labels]).toEqual([{ ...THEIRS, sso: '1' }, {}]);
});

test('a copy that got `merge` with a broken source is written once, and is a host when that is mended', async () => {
  const { fleet, deploy, data } = await unwrittenHost();
  const calls = fleet.recordCalls();
  await fleet.sweep();
  expect(calls.filter(({ method }) => method === 'updateSecret')).toEqual([]);
  fleet.secretsManager.destroy('sso');
  fleet.secretsManager.put('sso', { sso: '2' });
  await fleet.settle(60_000);
  expect(data()).toEqual({ ...THEIRS, sso: '2' });
  await deploy();
  expect(data()).toEqual(THEIRS);
});

test('a copy whose `merge` waits behind a wave keeps its mark, and a sweep writes nothing', async () => {
  const { fleet, hub } = await deployed([], false);
  fleet.cluster('canary').putNamespace('argo');
  const clusters = ['hub', 'canary'].map((name) => ({ name, eks: { name } }));
  const rollout = { waves: [{ clusters: ['canary'], soak: '1h' }] };
  const deploy = (merge: boolean) => {
    const to = [{ ...sso.to[0]!, clusters: ['*'], merge }];
    return fleet.deploy(validateConfig({ ...configOf({ ...sso, to, rollout }), clusters }));
  };
  const mark = () => hub.secrets.get('argo/shared')?.annotations[ANNOTATION.onRemoved];
  await deploy(false);
  await fleet.settle(2 * 3_600_000);
  await deploy(true);
  const calls = fleet.recordCalls();
  await fleet.sweep();
  expect([mark(), calls.filter(({ method }) => method === 'updateSecret').length]).toEqual(['keep', 0]);
});

test('`sync` keeps a copy that got `merge` with a broken source', async () => {
  const { fleet, data } = await deployed([], false);
  const sync = (...replications: Replication[]) =>
    fleet.run((ports) => syncOnce(configOf(...replications), ports, { dryRun: false, prune: true }));
  await sync(merging('sso', {}, false));
  fleet.secretsManager.scheduleDeletion('sso');
  await sync(sso);
  expect([(await sync()).changes, data()]).toMatchObject([[{ action: 'release' }], { sso: '1' }]);
});

test('a copy goes if the deploy that adds `merge` leaves its namespace out', async () => {
  const { hub, deploy, data } = await deployed([merging('sso', {}, false)], false);
  hub.putNamespace('other');
  await deploy({ ...sso, to: [{ ...sso.to[0]!, namespaces: ['other'] }] });
  expect(data()).toBeUndefined();
});

test('dropping `merge` by mistake neither empties nor adopts the Secret', async () => {
  const { deploy, data, problems } = await deployed([sso]);
  await deploy(merging('sso', { adopt: 'overwrite' }, false));
  expect([data(), await problems()]).toMatchObject([{ ...THEIRS, sso: '1' }, [{ code: 'AdoptRefused' }]]);
});

test("keys are removed after the owner has reset the object's labels", async () => {
  const { fleet, hub, deploy, data } = await deployed([sso]);
  hub.putSecret('argo/shared', { labels: { app: 'argo' } });
  await fleet.settle();
  await deploy();
  expect(data()).toEqual(THEIRS);
});

test('keys that a slow worker writes after their replication has gone are removed, with no sweep', async () => {
  const { fleet, deploy, data } = await deployed([git]);
  fleet.inject(
    { method: 'updateSecret' },
    { kind: 'stall', ms: 25_000, afterEffect: false, outlives: false },
  );
  await fleet.run((ports) => storeConfig(configOf(git, sso), ports));
  await fleet.advance(10_000);
  await deploy(git);
  await fleet.settle(60_000);
  expect(data()).toEqual({ ...THEIRS, git: '1' });
});

test('a paused neighbour holds up no removal, but a paused successor does', async () => {
  const { deploy, data } = await deployed([sso, git]);
  await deploy({ ...git, paused: true });
  expect(data()).toEqual({ ...THEIRS, git: '1' });
  await deploy({ ...git, name: 'renamed', paused: true });
  expect(data()).toEqual({ ...THEIRS, git: '1' });
});

test("thirty replications' keys leave one Secret without a retry", async () => {
  const many = Array.from({ length: 30 }, (_, index) => ({
    ...sso,
    name: `r${index}`,
    secret: { rename: { sso: `k${index}` } },
  }));
  const { fleet, data } = await deployed(many);
  await fleet.deploy(validateConfig({ ...configOf(), maxDeletes: 30 }));
  expect(data()).toEqual(THEIRS);
});

test('a whole copy that is no longer wanted goes, though another replication merges there', async () => {
  const { deploy, data, problems } = await deployed([merging('sso', {}, false)], false);
  await deploy(git);
  expect([data(), await problems()]).toMatchObject([undefined, [{ code: 'TargetMissing' }]]);
});

test('an object with merged keys is no source', async () => {
  const { hub, deploy, problems } = await deployed([sso]);
  await deploy({
    name: 'onward',
    from: { kubernetes: { cluster: 'hub', namespace: 'argo', name: 'shared' } },
    to: [{ clusters: ['hub'], namespaces: ['argo'], name: 'onward' }],
  });
  expect([hub.read('argo/onward'), await problems()]).toMatchObject([undefined, [{ code: 'SourceIsCopy' }]]);
});

test("the cluster's own CA bundle gets no key", async () => {
  const { hub, deploy, problems } = await deployed([]);
  hub.putSecret('argo/configmap:kube-root-ca.crt', { data: { 'ca.crt': 'theirs' } });
  const to = [{ ...sso.to[0]!, name: 'kube-root-ca.crt', kind: 'ConfigMap' as const }];
  await deploy({ ...sso, to, secret: { keys: ['sso'] } });
  expect(hub.read('argo/configmap:kube-root-ca.crt')).toEqual({ 'ca.crt': 'theirs' });
  expect(await problems()).toMatchObject([{ code: 'Rejected' }]);
});

test('`plan`, `sync` and `explain` speak of keys', async () => {
  const { fleet, data } = await deployed([]);
  const run = async (dryRun: boolean, ...replications: Replication[]) =>
    (await fleet.run((ports) => syncOnce(configOf(...replications), ports, { dryRun, prune: true }))).changes;
  const added = [{ action: 'update', merged: true, keys: { added: ['git'] } }, { keys: { added: ['sso'] } }];
  expect([await run(true, sso, git), data()]).toMatchObject([added, THEIRS]);
  expect(await run(false, sso, git)).toMatchObject(added);
  const place = { namespace: 'argo', name: 'shared' };
  expect(await fleet.run((ports) => explain({ ports, config: configOf(sso) }, 'hub', place))).toMatchObject({
    state: 'Merged',
    reason: expect.stringContaining('sso keeps sso'),
    problems: [],
  });
  expect(await run(false, sso)).toMatchObject([
    { action: 'delete', merged: true, keys: { removed: ['git'] } },
  ]);
  expect(data()).toEqual({ ...THEIRS, sso: '1' });
});

test.each([
  [{ secret: { type: 'kubernetes.io/tls' } }, "its owner's"],
  [{ to: [...sso.to, { ...sso.to[0]!, merge: false }] }, 'both whole copies and merged keys'],
  [
    { from: { secretsManager: { pattern: 'a/*' } }, to: [{ ...sso.to[0]!, name: undefined }] },
    'needs the name',
  ],
])('a config with %j is refused', (more, cause) => {
  expect(() => validateConfig(configOf({ ...sso, ...more }))).toThrow(cause);
});
