import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Config, Replication, Target } from '../../../shared/config/schema.js';
import { auditEventJobs } from '../../../shared/hints/audit-events.js';
import { auditLogFilter } from '../../../shared/hints/patterns.js';
import { AUDIT_PROBE } from '../../../shared/model/installation.js';
import { jobSchema } from '../../../shared/state/messages.js';
import { MAX_EDITS, replicationOf } from '../../../shared/model/job.js';
import { mayTarget } from '../../../shared/config/replication.js';
import { memoryTable } from '../../../shared/commands/sync/memory-table.js';
import { matchNamespace } from '../../../shared/engine/namespace.js';
import { found } from '../../../shared/model/result.js';
import { deploymentOf } from '../deployment.js';
import { auditEvent } from './audit-event.js';

const NOW = Date.parse('2026-03-01T12:00:10Z');
const hub = { name: 'hub', eks: { name: 'hub' } };

const replication = (
  name: string,
  from: Replication['from'],
  target: Omit<Target, 'clusters'>,
): Replication => ({
  name,
  from,
  to: [{ clusters: ['*'], ...target }],
});

const config: Config = {
  name: 'prod',
  clusters: [hub, { name: 'edge' }, { name: 'frozen', paused: true }],
  replications: [
    replication('db', { secretsManager: { name: 'db' } }, { namespaces: ['shop', 'shop-*'], name: 'db' }),
    replication(
      'ca',
      { kubernetes: { cluster: 'hub', namespace: 'kafka', name: 'ca' } },
      { namespaces: { matchLabels: { kafka: 'client' } } },
    ),
    {
      ...replication('paused', { secretsManager: { name: 'x' } }, { namespaces: ['*'], name: 'db' }),
      paused: true,
    },
  ],
};
const deployment = deploymentOf(config);

const jobsFor = (events: unknown[], cluster = 'hub', from = deployment) =>
  auditEventJobs(from, { cluster, events }, NOW).map((job) => jobSchema.parse(job));
const inBrief = (job) => `${job.kind} ${job.unit ?? job.cluster}`;
const summary = (...events: unknown[]) => jobsFor(events).map(inBrief);

/** The jobs for an event, with each `namespace` job replaced by those that it sends. */
async function jobsReachedBy(
  event: unknown,
  { from = deployment, labels = { kafka: 'client' }, exists = true } = {},
) {
  const jobs = [];
  const ports = {
    table: memoryTable(),
    declarationsAt: async () => from,
    cluster: () => ({
      listNamespaces: async (name) => found(exists ? [{ name, labels, terminating: false }] : []),
    }),
    store: () => ({ listMetadata: async () => found([]) }),
    queue: { send: async (sent) => void jobs.push(...sent) },
  };
  for (const job of jobsFor([event], 'hub', from)) {
    if (job.kind === 'namespace') await matchNamespace(job, ports);
    else jobs.push(job);
  }
  return jobs;
}

const source = { namespace: 'kafka', name: 'ca' };

describe('a changed source', () => {
  test('is coordinated once for a batch, at the time of its latest change', () => {
    const events = [auditEvent(source, { stageTimestamp: '2026-03-01T12:00:05Z' }), auditEvent(source)];
    expect(jobsFor(events)).toEqual([
      {
        kind: 'coordinate',
        unit: 'ca',
        cause: 'event',
        changedAt: NOW - 5000,
        hintedAt: NOW,
        source: { id: 'kubernetes:hub/kafka/ca', name: 'ca', author: { name: 'editor' } },
      },
    ]);
  });

  test('cannot have changed in the future', () => {
    expect(jobsFor([auditEvent(source, { stageTimestamp: '2040-01-01T00:00:00Z' })])).toMatchObject([
      { changedAt: NOW },
    ]);
  });

  test('is only a possible copy in another cluster', () => {
    expect(jobsFor([auditEvent(source)], 'edge')).toMatchObject([{ kind: 'deliver', cluster: 'edge' }]);
  });

  test('may have gone with all the Secrets of its namespace', () => {
    expect(
      summary(auditEvent({ namespace: 'kafka', name: undefined }, { verb: 'deletecollection' })),
    ).toContain('coordinate ca');
  });
});

describe('a possible copy', () => {
  test.each(['create', 'update', 'patch', 'delete'])("is delivered again after someone's %s", (verb) => {
    const edits = [{ namespace: 'shop', name: 'db', by: 'editor', at: 1_772_366_400_123 }];
    expect(jobsFor([auditEvent({}, { verb })])).toEqual([
      {
        kind: 'deliver',
        cluster: 'hub',
        unit: 'db',
        lane: deployment.units.get('db').policy.lane,
        cause: 'event',
        namespace: 'shop',
        hintedAt: NOW,
        edits,
      },
    ]);
  });

  test.each([
    ['a write that timed out', { responseStatus: { code: 504 } }],
    ['a delete whose body may have overruled its dry run', { verb: 'delete', requestURI: '/x?dryRun=All' }],
    ['a write that only mentions a dry run', { requestURI: '/x?fieldManager=dryRun=All' }],
  ])('is looked at after %s', (_name, rest) => {
    expect(summary(auditEvent({}, rest))).toEqual(['deliver db']);
  });

  test.each([
    ['deletecollection', ['deliver ca', 'deliver db']],
    ['create', []],
  ])('a %s that names no Secret wakes %j', async (verb, woken) => {
    const jobs = await jobsReachedBy(auditEvent({ name: undefined }, { verb }));
    expect(jobs.map(inBrief).sort()).toEqual(woken);
  });

  test('was changed by the caller, even one who impersonates us', () => {
    const event = auditEvent({}, { impersonatedUser: { username: 'secretcast:prod' } });
    expect(jobsFor([event])).toMatchObject([{ edits: [{ by: 'editor as secretcast:prod' }] }]);
  });

  test('gives one valid job, however many the edits and however long the names', () => {
    const user = { username: `a\n${'x'.repeat(9000)}` };
    const events = Array.from({ length: 200 }, (_, index) =>
      auditEvent({ namespace: `shop-${index}` }, { user, impersonatedUser: user }),
    );
    const edit = { by: expect.stringMatching(/^a\?x+ as a\?x+$/) };
    expect(jobsFor(events)).toMatchObject([{ edits: Array.from({ length: MAX_EDITS }, () => edit) }]);
  });
});

test.each([
  ['created', 'shop-2', { verb: 'create' }, ['deliver ca', 'deliver db']],
  [
    'created by an apply',
    'shop-2',
    { verb: 'patch', responseStatus: { code: 201 } },
    ['deliver ca', 'deliver db'],
  ],
  ['created with a generated name', undefined, { verb: 'create' }, ['sweep hub']],
  ['created outside the globs', 'workshop', { verb: 'create' }, ['deliver ca']],
  ['relabelled', 'shop', { verb: 'patch' }, ['deliver ca']],
  ['deleted', 'shop', { verb: 'delete' }, ['deliver ca', 'deliver db']],
])('a namespace that is %s reaches those who could care', async (_name, name, rest, expected) => {
  const event = auditEvent({ resource: 'namespaces', namespace: undefined, name }, rest);
  const jobs = await jobsReachedBy(event, { exists: rest.verb !== 'delete' });
  expect(jobs.map(inBrief).sort()).toEqual(expected);
});

test('a new namespace that nothing selects wakes no replication', async () => {
  const event = auditEvent(
    { resource: 'namespaces', namespace: undefined, name: 'other' },
    { verb: 'create' },
  );
  expect(await jobsReachedBy(event, { labels: {} })).toEqual([]);
});

test.each([
  ['a read', auditEvent({}, { verb: 'get' })],
  ['a refused write', auditEvent({}, { responseStatus: { code: 403 } })],
  ['a dry run', auditEvent({}, { requestURI: '/x?fieldManager=kubectl&dryRun=All' })],
  ['our own write to EKS', auditEvent({}, { user: { username: 'secretcast:prod' } })],
  [
    'our own write elsewhere',
    auditEvent({}, { user: { username: 'system:serviceaccount:secretcast:secretcast-prod' } }),
  ],
  ['an earlier stage', auditEvent({}, { stage: 'RequestReceived' })],
  ["another group's secrets", auditEvent({ apiGroup: 'example.com' })],
  ["a namespace's status", auditEvent({ resource: 'namespaces', name: 'shop', subresource: 'status' })],
  ['an unrelated Secret', auditEvent({ name: 'db2' })],
])('%s gives no job', (_name, event) => {
  expect(summary(event)).toEqual([]);
});

test.each(['frozen', 'unknown'])('the cluster %s gives no job', (cluster) => {
  expect(jobsFor([auditEvent()], cluster)).toEqual([]);
});

test('malformed events cost no other, and nothing that an event quotes is passed on', () => {
  const quoting = { responseStatus: { code: 200, message: 'plum-47' }, requestObject: { data: 'plum-47' } };
  const jobs = jobsFor([
    null,
    7,
    'x',
    [],
    { verb: 'update' },
    auditEvent({ name: {} }),
    auditEvent({}, quoting),
  ]);
  expect(jobs).toHaveLength(1);
  expect(JSON.stringify(jobs)).not.toContain('plum-47');
});

test('the index finds exactly the replications that trying each one finds', async () => {
  const word = fc.stringMatching(/^[ab]{1,3}$/);
  const globs = fc.array(fc.stringMatching(/^[ab*]{1,3}$/), { minLength: 1, maxLength: 3 });
  const namespaces = fc.oneof(globs, fc.record({ names: globs, exclude: globs }, { requiredKeys: [] }));
  const targets = fc.array(
    fc.record({ namespaces, name: word, namePrefix: word }, { requiredKeys: ['namespaces'] }),
  );
  const property = fc.asyncProperty(
    targets,
    word,
    fc.option(word, { nil: undefined }),
    async (all, namespace, name) => {
      const replications = all.map((target, index) =>
        replication(`r${index}`, { secretsManager: { pattern: '{name}' } }, target),
      );
      // Each set has the member whose copy would get this name, if any could.
      const memberOf = ({ namePrefix = '' }) => name?.slice(namePrefix.length) || 'a';
      const members = Object.fromEntries(
        all.map((target, index) => [`r${index}`, [`secretsmanager:${memberOf(target)}`]]),
      );
      const from = deploymentOf({ ...config, replications }, { members });
      const jobs = await jobsReachedBy(auditEvent({ namespace, name }), { from });
      const isBarePrefix = (target) => name !== undefined && !target.name && target.namePrefix === name;
      const expected = replications.filter(
        (each) => mayTarget(each, hub, { namespace, name }) && !isBarePrefix(each.to[0]),
      );
      expect(new Set(jobs.map(({ unit }) => replicationOf(unit)))).toEqual(
        new Set(expected.map((each) => each.name)),
      );
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('the log filter fits CloudWatch Logs for the longest installation name', () => {
  expect(auditLogFilter('x'.repeat(63)).length).toBeLessThanOrEqual(1024);
});

test.each([
  ['secretcast:prod', [{ kind: 'heartbeat', cluster: 'hub', at: NOW }]],
  ['secretcast:other', []],
])("probes by %s count once, and only if they are this installation's", (username, jobs) => {
  const probe = { verb: 'get', user: { username }, objectRef: { resource: 'secrets', ...AUDIT_PROBE } };
  expect(auditEventJobs(deployment, { cluster: 'hub', events: [null, probe, probe] }, NOW)).toEqual(jobs);
});
