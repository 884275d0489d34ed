// What an operator relies on: guarded deletes, adoption, restarts, waves, `wait` and receipts.
// Each scenario keeps to its own namespaces, so they run at once.
import { X509Certificate } from 'node:crypto';
import { EventBridgeClient, PutEventsCommand } from '@aws-sdk/client-eventbridge';
import { DescribeSecretCommand } from '@aws-sdk/client-secrets-manager';
import { generate } from 'selfsigned';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import type { LocalCluster } from '../../sandbox/control-plane.js';
import { readHolds } from '../../shared/commands/requests.js';
import { marked } from './support/leaks.js';
import {
  createNamespace,
  createSecret,
  eventually,
  mustCall,
  secretPath,
  textOf,
  type ObjectMetadata,
  type StoredSecret,
} from './support/sandbox.js';
import { password, problem, startStage, type Scenario, type Stage } from './support/stage.js';
import { applyWorkloads, isRestarted, restartCounts, runPods, USES, workload } from './support/workloads.js';

vi.setConfig({ maxConcurrency: 30, testTimeout: 300_000 });

let stage: Stage;
let canary: LocalCluster;
let prod: LocalCluster;

beforeAll(async () => {
  stage = await startStage({
    name: 'ops',
    sweep: '1h',
    maxDeletes: 2,
    clusters: ['canary', 'prod'].map((name) => ({ name, eks: { name } })),
  });
  canary = stage.sandbox.cluster('canary');
  prod = stage.sandbox.cluster('prod');
});

afterAll(() => stage?.sandbox.stop());

const uidsOf = (secrets: Record<string, StoredSecret>) =>
  Object.entries(secrets).map(([at, { metadata }]) => [at, metadata.uid]);

const keysOf = ({ metadata }: StoredSecret) => Object.keys({ ...metadata.labels, ...metadata.annotations });

async function report(...args: string[]) {
  const { code, stdout } = await stage.command(...args, '--json');
  return { code, ...JSON.parse(stdout) };
}

describe.concurrent('deleting and taking over', () => {
  test('more than maxDeletes are held, and an approval covers only the copies that it showed', async () => {
    const scenario = await stage.replicate('mass', { clusters: ['prod'], namespaces: 7 });
    const subjects = (...indexes: number[]) => indexes.map((index) => `prod/mass-${index}/mass`);
    const left = async () => Object.keys(await scenario.copies()).map((at) => `${at}/mass`);
    const namespaces = { matchLabels: { scenario: 'mass' }, exclude: ['mass-0', 'mass-1', 'mass-2'] };
    await scenario.deploy({ to: [{ clusters: ['prod'], namespaces, name: 'mass' }] });
    await stage.expectProblem('DeletesHeld', 'mass in prod', '3 copies', 'secretcast approve mass');

    await scenario.rotate('v2');
    await eventually(async () => expect((await scenario.copies())['prod/mass-6']).toEqual(password('v2')));
    expect((await report('approve', 'mass', '--dry-run')).holds).toMatchObject([
      { copies: subjects(0, 1, 2) },
    ]);

    // An approval of those three is still on its way when a fourth is deselected.
    const approvals = await readHolds(stage.ports.table, 'mass');
    await mustCall(prod, 'PATCH', '/api/v1/namespaces/mass-3', { metadata: { labels: null } });
    await stage.expectProblem('DeletesHeld', 'mass in prod', '4 copies', 'secretcast approve mass');
    await stage.ports.queue.send(approvals.map(({ job }) => job));
    await scenario.readBack();
    expect(await left()).toEqual(subjects(0, 1, 2, 3, 4, 5, 6));

    expect(await report('approve', 'mass')).toMatchObject({
      code: 0,
      holds: [{ copies: subjects(0, 1, 2, 3) }],
    });
    await eventually(async () => expect(await left()).toEqual(subjects(4, 5, 6)));

    // The approval is spent: the next deletes are held again.
    await stage.replace('mass');
    await stage.expectProblem(
      'DeletesHeld',
      'mass in prod',
      '3 copies',
      '`secretcast approve mass --only deletes`',
    );
    expect(await left()).toEqual(subjects(4, 5, 6));
    const { stdout } = await stage.command('approve', '--only', 'deletes');
    expect(stdout.match(/prod\/\S+/g)).toEqual(subjects(4, 5, 6));
    await scenario.expectCopies({});
  });

  test('adopt takes a matching Secret in place, refuses the others, and lets go when it is removed', async () => {
    const scenario = await stage.prepare('heir', { namespaces: 5, adopt: true });
    const put = (index: number, metadata: Partial<ObjectMetadata>, label = 'v1') =>
      createSecret(canary, { namespace: `heir-${index}`, name: 'heir', ...metadata }, password(label));
    const ownedBy = (apiVersion: string, kind: string) => [
      { apiVersion, kind, name: 'db', uid: crypto.randomUUID() },
    ];
    const original = await put(0, {
      ownerReferences: ownedBy('external-secrets.io/v1', 'ExternalSecret'),
      labels: { 'reconcile.external-secrets.io/managed': 'true', team: 'orders' },
    });
    const refused = await Promise.all([
      put(1, {}, 'other'),
      put(2, { ownerReferences: ownedBy('kafka.strimzi.io/v1beta2', 'KafkaUser') }),
      put(3, { labels: { 'app.kubernetes.io/managed-by': 'Helm' } }),
      put(4, {
        labels: { 'secretcast.dev/installation': 'other', 'secretcast.dev/replication': 'heir' },
        annotations: { 'secretcast.dev/target': 'canary/heir-4/heir' },
      }),
    ]);
    await scenario.deploy();

    await Promise.all([
      stage.expectProblem('AdoptRefused', 'canary/heir-1/heir', 'data differs', 'adopt: overwrite'),
      stage.expectProblem('AdoptRefused', 'canary/heir-2/heir', 'KafkaUser db', 'another name'),
      stage.expectProblem('AdoptRefused', 'canary/heir-3/heir', 'managed-by', 'another name'),
      stage.expectProblem('AdoptRefused', 'canary/heir-4/heir', 'another installation', 'another name'),
    ]);
    await eventually(async () => {
      const { metadata } = (await scenario.secrets())['canary/heir-0']!;
      expect([metadata.uid, metadata.ownerReferences, metadata.labels]).toEqual([
        original.metadata.uid,
        undefined,
        { 'secretcast.dev/installation': 'ops', 'secretcast.dev/replication': 'heir', team: 'orders' },
      ]);
    });

    await stage.replace('heir');
    await eventually(async () => {
      const [released, ...others] = Object.values(await scenario.secrets());
      expect(keysOf(released!)).toEqual(['team']);
      expect([released!.metadata.uid, textOf(released!)]).toEqual([original.metadata.uid, password('v1')]);
      expect(others).toMatchObject(refused.map(({ metadata, data }) => ({ metadata, data })));
    });
  });

  test('adopt: overwrite also takes a Secret that differs, in place', async () => {
    const scenario = await stage.prepare('usurper', { namespaces: 1, adopt: 'overwrite' });
    await createSecret(canary, { namespace: 'usurper-0', name: 'usurper' }, { old: marked('old') });
    const before = await scenario.secrets();
    await scenario.deploy();

    await scenario.expectConverged('v1');
    expect(uidsOf(await scenario.secrets())).toEqual(uidsOf(before));
  });

  test('the copies of a removed replication go, or with onRemoved: keep lose only our marks', async () => {
    const [gone, kept] = await Promise.all([
      stage.replicate('gone'),
      stage.replicate('kept', { onRemoved: 'keep' }),
    ]);
    const before = await kept.secrets();

    await Promise.all([stage.replace('gone'), stage.replace('kept')]);

    await gone.expectCopies({});
    await eventually(async () => expect(Object.values(await kept.secrets()).map(keysOf)).toEqual([[], []]));
    expect(uidsOf(await kept.secrets())).toEqual(uidsOf(before));
    expect(await kept.copies()).toEqual(kept.all('v1'));
  });

  test('a renamed replication takes its copies over, and a watch never sees one missing', async () => {
    const scenario = await stage.replicate('maiden');
    const path = '/api/v1/secrets?fieldSelector=metadata.name=maiden';
    const { metadata } = await mustCall<{ metadata: { resourceVersion: string } }>(canary, 'GET', path);
    const watch = `${path}&watch=true&timeoutSeconds=1&resourceVersion=${metadata.resourceVersion}`;

    await stage.replace('maiden', { ...scenario.replication, name: 'married' });
    await scenario.rotate('v2');
    await scenario.expectCopies(scenario.all('v2'));

    // A watch from a resource version replays every change since.
    const changes = await eventually(async () => {
      const lines = (await canary.kubectl(['get', '--raw', watch])).trim().split('\n');
      const seen: { type: string; object: StoredSecret }[] = lines.map((line) => JSON.parse(line));
      const latest = new Map(seen.map(({ object }) => [object.metadata.namespace, textOf(object)]));
      expect([...latest.values()]).toEqual([password('v2'), password('v2')]);
      return seen;
    });
    expect(new Set(changes.map(({ type }) => type))).toEqual(new Set(['MODIFIED']));
    const holders = changes.map(({ object }) => object.metadata.labels?.['secretcast.dev/replication']);
    expect(new Set(holders)).toEqual(new Set(['married']));
  });
});

describe.concurrent('following a rotation', () => {
  const clusters = ['canary', 'prod'];
  const stops: (() => Promise<void>)[] = [];
  const expectRestarts = (cluster: LocalCluster, namespace: string, counts: object) =>
    eventually(async () => expect(await restartCounts(cluster, namespace)).toEqual(counts));
  const restartsOf = (scenario: Scenario) =>
    scenario.writes().filter(({ verb, responseStatus }) => verb === 'patch' && responseStatus?.code === 200);

  afterAll(() => Promise.all(stops.map((stop) => stop())));

  test('a healthy rollout goes wave by wave, and restarts each consumer once', async () => {
    const rollout = { waves: [{ clusters: ['canary'], soak: '2s' }] };
    const scenario = await stage.prepare('healthy', { clusters, namespaces: 1, restart: true, rollout });
    const consumers = [
      workload('Deployment', 'env', USES.env('healthy')),
      workload('Deployment', 'env-from', USES.envFrom('healthy')),
      workload('Deployment', 'init', USES.init('healthy')),
      workload('StatefulSet', 'volume', USES.volume('healthy')),
      workload('DaemonSet', 'projected', USES.projected('healthy')),
      workload('Deployment', 'twice', { ...USES.volume('healthy'), ...USES.env('healthy') }),
    ];
    const inCanary = [
      ...consumers,
      workload('Deployment', 'opted-out', USES.volume('healthy'), {
        'secretcast.dev/restart': 'false',
        'secretcast.dev/reloads': 'true',
      }),
      workload('Deployment', 'unrelated', USES.env('another')),
    ];
    const counts = (restarts: number) => ({
      ...Object.fromEntries(consumers.map(({ metadata }) => [metadata.name, restarts])),
      'opted-out': 0,
      unrelated: 0,
    });
    await mustCall(canary, 'POST', '/api/v1/nodes', { metadata: { name: 'node' } });
    await applyWorkloads(canary, 'healthy-0', inCanary);
    await applyWorkloads(prod, 'healthy-0', consumers.slice(0, 1));
    stops.push(runPods(canary, 'healthy-0'), runPods(prod, 'healthy-0'));
    await scenario.deploy();
    await scenario.expectConverged('v1');
    await expectRestarts(canary, 'healthy-0', counts(0));

    const version = await scenario.rotate('v2');
    expect(await report('wait', 'healthy', '--restarts')).toMatchObject({ code: 0, copies: 2, current: 2 });

    expect(await scenario.copies()).toEqual(scenario.all('v2'));
    expect(await restartCounts(canary, 'healthy-0')).toEqual(counts(1));
    expect(await restartCounts(prod, 'healthy-0')).toEqual({ env: 1 });
    const receipt = {
      installation: 'ops',
      revision: (await scenario.standing())?.revision,
      counts: { clusters: 2, copies: 2, current: 2 },
      sources: [{ source: 'secretsmanager:test/healthy', version }],
    };
    await eventually(() => expect(scenario.events('Restarts Completed').at(-1)).toMatchObject(receipt));
    expect(scenario.events('Replication Completed')).toMatchObject([{}, receipt]);
    expect(scenario.events('Replication Completed')[1]?.secondsSinceChange).toBeGreaterThanOrEqual(2);
    // Audit records come in batches, and without them the comparison below always holds.
    await eventually(() => expect(restartsOf(scenario)).toHaveLength(consumers.length + 1));
    const timesOf = (cluster: string, verb: string) =>
      scenario
        .writes()
        .filter((write) => write.cluster === cluster && write.verb === verb)
        .map(({ stageTimestamp }) => Date.parse(stageTimestamp));
    expect(Math.min(...timesOf('prod', 'update'))).toBeGreaterThan(
      Math.max(...timesOf('canary', 'patch')) + 2000,
    );

    // Neither a GitOps sync, nor new metadata, nor a new version with equal data is a reason to restart.
    await applyWorkloads(canary, 'healthy-0', inCanary);
    await scenario.deploy({ secret: { labels: { tier: 'db' } } });
    await scenario.rotate('v2');
    await scenario.readBack();
    expect((await scenario.secrets())['prod/healthy-0']?.metadata.labels).toMatchObject({ tier: 'db' });
    expect(await restartCounts(canary, 'healthy-0')).toEqual(counts(1));
    expect(restartsOf(scenario)).toHaveLength(consumers.length + 1);
  });

  test('a canary that never becomes ready halts the rollout with production untouched, until approved', async () => {
    const rollout = { waves: [{ clusters: ['canary'] }], timeout: '8s' };
    const scenario = await stage.prepare('sick', { clusters, namespaces: 1, restart: true, rollout });
    for (const cluster of [canary, prod]) {
      await applyWorkloads(cluster, 'sick-0', [workload('Deployment', 'app', USES.env('sick'))]);
      stops.push(runPods(cluster, 'sick-0', (pod) => cluster === prod || !isRestarted(pod)));
    }
    await scenario.deploy();
    await eventually(async () => {
      // On a busy machine even the first delivery can outlast so short a timeout.
      if ((await scenario.standing())?.state === 'Halted') await stage.command('approve', 'sick');
      expect(await scenario.copies()).toEqual(scenario.all('v1'));
    });
    const untouched = await scenario.secrets(['prod']);

    await scenario.rotate('v2');

    const halted = ['Halted', 'sick', 'Wave 1 did not become', 'secretcast approve sick'] as const;
    await stage.expectProblem(...halted);
    await stage.expectProblem(
      'RestartStalled',
      'canary/sick-0/app',
      'not become available',
      'Look at its pods',
    );
    const { revision, lagSeconds } = await scenario.expectState('Halted');
    expect(lagSeconds).toBeGreaterThanOrEqual(7);
    await eventually(() =>
      expect(scenario.logged().findLast((it) => 'LagSeconds' in it)?.['LagSeconds']).toBeGreaterThanOrEqual(
        7,
      ),
    );
    expect(await scenario.copies(['canary'])).toEqual(scenario.all('v2', ['canary']));
    expect(await scenario.secrets(['prod'])).toEqual(untouched);

    // A repair and a new namespace get what is released to their cluster, not the value that is held back.
    await mustCall(prod, 'DELETE', secretPath('sick-0', 'sick'));
    await createNamespace(prod, 'sick-new', { scenario: 'sick' });
    await scenario.expectCopies({ 'prod/sick-0': password('v1'), 'prod/sick-new': password('v1') }, ['prod']);
    expect(await restartCounts(prod, 'sick-0')).toEqual({ app: 0 });
    // This comes after the repair, since a copy that is deleted before a wait has seen its pods restarts them.
    const waited = await report('wait', 'sick', '--timeout', '2s');
    expect(waited).toMatchObject({
      code: 1,
      timedOut: true,
      problems: expect.arrayContaining([problem(...halted)]),
    });
    const ofRevision = <T extends { revision: number }>(events: T[]) =>
      events.filter((it) => it.revision === revision);
    expect(ofRevision(scenario.events('Replication Completed'))).toEqual([]);
    expect(ofRevision(scenario.events('Replication Halted'))).toMatchObject([
      { wave: 1, heldClusters: ['prod'], problems: expect.arrayContaining([problem(...halted)]) },
    ]);

    expect(await report('approve', 'sick')).toMatchObject({
      code: 0,
      holds: [{ kind: 'rollout', revision }],
    });

    await scenario.expectCopies({ 'prod/sick-0': password('v2'), 'prod/sick-new': password('v2') }, ['prod']);
    await expectRestarts(prod, 'sick-0', { app: 1 });
    expect(await restartCounts(canary, 'sick-0')).toEqual({ app: 1 });
    await eventually(() => expect(ofRevision(scenario.events('Replication Completed'))).toHaveLength(1));
  });

  test('a restart that is refused is tried again, and happens once', async () => {
    const scenario = await stage.prepare('refused', { namespaces: 1, restart: true });
    await applyWorkloads(canary, 'refused-0', [workload('Deployment', 'app', USES.env('refused'))]);
    stops.push(runPods(canary, 'refused-0'));
    const group = '/apis/admissionregistration.k8s.io/v1';
    const metadata = { name: 'freeze' };
    const matchConstraints = {
      resourceRules: [
        { apiGroups: ['apps'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['deployments'] },
      ],
      namespaceSelector: { matchLabels: { scenario: 'refused' } },
    };
    await mustCall(canary, 'POST', `${group}/validatingadmissionpolicies`, {
      metadata,
      spec: { matchConstraints, validations: [{ expression: 'false' }] },
    });
    await mustCall(canary, 'POST', `${group}/validatingadmissionpolicybindings`, {
      metadata,
      spec: { policyName: 'freeze', validationActions: ['Deny'] },
    });
    const deployment = '/apis/apps/v1/namespaces/refused-0/deployments/app?dryRun=All';
    await eventually(async () => expect((await canary.request('PATCH', deployment, {})).status).toBe(422));
    await scenario.deploy();
    await scenario.expectConverged('v1');

    await scenario.rotate('v2');
    await stage.expectProblem('AdmissionDenied', 'canary/refused-0/app', 'Policy freeze', 'Read its rules');
    await mustCall(canary, 'DELETE', `${group}/validatingadmissionpolicybindings/freeze`);

    await scenario.expectConverged('v2');
    await scenario.readBack();
    expect(await restartCounts(canary, 'refused-0')).toEqual({ app: 1 });
  });

  test('wait returns once a new namespace has its copy, and otherwise exits 1 and says why', async () => {
    const scenario = await stage.replicate('pull', { namespaces: 1 });
    await createNamespace(canary, 'pull-new', { scenario: 'pull' });
    expect(await report('wait', 'pull', '--namespace', 'pull-new')).toMatchObject({
      code: 0,
      copies: 1,
      current: 1,
    });
    expect((await scenario.copies())['canary/pull-new']).toEqual(password('v1'));

    await createNamespace(canary, 'pull-taken');
    await createSecret(canary, { namespace: 'pull-taken', name: 'pull' }, password('theirs'));
    await mustCall(canary, 'PATCH', '/api/v1/namespaces/pull-taken', {
      metadata: { labels: { scenario: 'pull' } },
    });
    await stage.expectProblem('NotOwned', 'canary/pull-taken/pull', 'not our copy', 'adopt');
    // Another scenario's deploy hides the cause until the next look, and the timeout may end just then.
    const waitBlocked = async () => {
      const outcome = await stage.command('wait', 'pull', '--namespace', 'pull-taken', '--timeout', '3s');
      const isTooEarly = outcome.code === 1 && !outcome.stdout.includes('not our copy');
      return !isTooEarly && outcome;
    };
    const [blocked, elsewhere, nowhere] = await Promise.all([
      vi.waitUntil(waitBlocked, 120_000),
      report('wait', 'pull', '--namespace', 'pull-new'),
      report('wait', 'pull', '--namespace', 'default'),
    ]);
    expect(blocked.code).toBe(1);
    expect(blocked.stdout).toMatch(/Timed out after 3s.*canary\/pull-taken\/pull.*not our copy/s);
    expect(elsewhere.code).toBe(0);
    expect(nowhere).toMatchObject({ code: 1, problems: [{ code: 'NoTarget' }] });
  });

  test('a failed rotation is announced and shown, until one succeeds', async () => {
    const scenario = await stage.replicate('stuck', { namespaces: 1 });
    const { ARN } = await stage.sandbox.secretsManager.send(
      new DescribeSecretCommand({ SecretId: scenario.source }),
    );
    const announce = (eventName: string) => {
      const Detail = JSON.stringify({
        eventSource: 'secretsmanager.amazonaws.com',
        eventName,
        additionalEventData: { SecretId: ARN },
      });
      const entry = { Source: 'aws.secretsmanager', DetailType: 'AWS Service Event via CloudTrail', Detail };
      return new EventBridgeClient(stage.sandbox.aws()).send(new PutEventsCommand({ Entries: [entry] }));
    };

    await announce('RotationFailed');

    const failed = [
      'RotationFailed',
      'secretsmanager:test/stuck',
      'rotation failed',
      'rotate again',
    ] as const;
    await stage.expectProblem(...failed);
    await eventually(() =>
      expect(scenario.events('Rotation Failed')).toMatchObject([{ problem: problem(...failed) }]),
    );
    await announce('RotationSucceeded');
    await eventually(async () =>
      expect((await stage.status()).problems).not.toContainEqual(problem(...failed)),
    );
  });

  test('status and metrics give the first expiry in a bundle of certificates', async () => {
    const expiringIn = async (days: number) =>
      (await generate(undefined, { keyType: 'ec', notAfterDate: new Date(Date.now() + days * 86_400_000) }))
        .cert;
    const [late, soon] = await Promise.all([expiringIn(90), expiringIn(3)]);
    const scenario = await stage.prepare('bundle', { namespaces: 1 });
    await stage.sandbox.putSource(scenario.source, { 'ca.crt': `${late}\n${soon}`, ...password('v1') });
    await scenario.deploy();
    await scenario.expectState('InSync');

    const at = new Date(new X509Certificate(soon).validTo).toISOString();
    // The lag ends one job after the delivery that makes the state `InSync`.
    await eventually(async () =>
      expect((await report('status')).replications).toContainEqual(
        expect.objectContaining({
          name: 'bundle',
          lagSeconds: 0,
          expiry: { at, source: 'secretsmanager:test/bundle', key: 'ca.crt' },
        }),
      ),
    );
    await eventually(() => {
      const gauges = scenario.logged().findLast((record) => 'LagSeconds' in record);
      expect(gauges).toMatchObject({
        installation: 'ops',
        LagSeconds: 0,
        _aws: { CloudWatchMetrics: [{ Namespace: 'Secretcast' }] },
      });
      expect(Number(gauges?.['SecondsToExpiry']) / 86_400).toBeCloseTo(3, 1);
    });
  });
});

test('when events stop, a sweep delivers what they missed, and status shows the silence', async () => {
  const { sandbox } = stage;
  sandbox.dropEvents();
  // Until its last timer has fired, a replication would see the change without a sweep.
  await sandbox.idle();
  await sandbox.putSource('test/usurper', password('v2'));

  sandbox.runSchedules();

  await eventually(async () =>
    expect(await sandbox.copies('usurper')).toEqual({ 'canary/usurper-0': password('v2') }),
  );
  await eventually(async () =>
    expect((await stage.status()).notices).toContainEqual(
      problem('EventsMissed', 'usurper', 'no event had announced', 'event rule'),
    ),
  );
});
