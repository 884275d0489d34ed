import { expect, test } from 'vitest';
import { FORMATS } from '../../../shared/config/formats.js';
import { parseResourceSpec } from '../../../shared/config/resource-spec.js';
import { validateConfig } from '../../../shared/config/validate.js';
import { deliverJob } from '../../../shared/engine/placement.js';
import type { Job } from '../../../shared/model/job.js';
import { groupOf, jobSchema } from '../../../shared/state/messages.js';
import { sweepJobs } from '../../../shared/worker/schedule.js';
import { deploymentOf } from '../deployment.js';

/** What SQS takes as a `MessageGroupId`: 1 to 128 ASCII letters, digits and punctuation marks. */
const GROUP_ID = /^[!-~]{1,128}$/;

const longest = (format: keyof typeof FORMATS, start: string) => start.padEnd(FORMATS[format].maxLength, 'x');
const [cluster, single, set] = ['C_.-', 'R_.-', 'S_.-'].map((start) => longest('name', start));
const [namespace, name] = [longest('namespace', 'n-'), longest('secretName', 's.')];
const members = Array.from(
  { length: 200 },
  (_, index) => `secretsmanager:${`${index}/_+=.@!`.padEnd(512, 'x')}`,
);

const to = [{ clusters: ['*'], namespaces: ['app'] }];
const config = {
  name: 'prod',
  clusters: [{ name: cluster, eks: { name: 'hub' } }],
  replications: [
    { name: single, from: { kubernetes: { cluster, namespace, name } }, to },
    { name: set, from: { secretsManager: { pattern: '{name}' } }, to },
  ],
  tenants: [{ name: 'teams', clusters: ['*'], namespaces: ['*'] }],
};
const declarer = { cluster, namespace, name, namespaceLabels: {}, definitionUid: 'crd', generation: 1 };
const accepted = parseResourceSpec({ from: [{ kubernetes: { name } }] }, declarer, config.clusters).value;
const deployment = deploymentOf(config, {
  members: { [set]: members },
  entries: [{ ...declarer, accepted }],
});
const units = [...deployment.units.values()];

const jobs: Job[] = [
  ...sweepJobs(deployment),
  ...units.flatMap((unit) => [
    { kind: 'coordinate', unit: unit.id, cause: 'event' },
    deliverJob(unit, cluster, { cause: 'event', namespace }),
    { kind: 'restart', unit: unit.id, cluster, lane: unit.policy.lane },
    ...(unit.policy.statusJob ? [unit.policy.statusJob] : []),
  ]),
  { kind: 'prune', cluster },
  { kind: 'namespace', cluster, namespace, isEdit: false },
  { kind: 'heartbeat', cluster, at: 0 },
  { kind: 'check', subject: 'cluster', name: cluster },
  { kind: 'check', subject: 'source', name: single },
  { kind: 'reconnect' },
];

test('the longest names are allowed, and give a unit for a replication, each member and a tenant', () => {
  expect(() => validateConfig(config)).not.toThrow();
  expect(units).toHaveLength(members.length + 2);
});

test.each(jobSchema.options.map(({ shape }) => shape.kind.value))(
  'with the longest names, a %s job is valid, and so is its group',
  (kind) => {
    const alike = jobs.filter((job) => job.kind === kind);
    expect(alike).not.toEqual([]);
    expect(alike.map((job) => jobSchema.parse(job))).toEqual(alike);
    expect(alike.map(groupOf).filter((group) => !GROUP_ID.test(group))).toEqual([]);
  },
);

test("a unit's deliveries and restarts take turns, since they write one record", () => {
  const groups = (kind: string) => jobs.filter((job) => job.kind === kind).map(groupOf);
  expect(groups('restart')).toEqual(groups('deliver'));
});

test('a large set is coordinated in 16 groups', () => {
  const ofSet = jobs.filter((job) => job.kind === 'coordinate' && job.unit.startsWith(set));
  expect(new Set(ofSet.map(groupOf)).size).toBe(16);
});
