// Changes that cost the same beside 20 units as beside 80.
import { expect, test } from 'vitest';
import type { Config, Grant, Replication } from '../../shared/config/schema.js';
import { validateConfig } from '../../shared/config/validate.js';
import { auditEventJobs } from '../../shared/hints/audit-events.js';
import { jobsFor } from '../../shared/hints/ingest.js';
import { configOf, Fleet } from './fleet.js';

const managed = (name: string) => ({ secretsManager: { name } });

interface Scene {
  readonly fleet: Fleet;
  readonly hub: ReturnType<Fleet['cluster']>;
  readonly teams: string[];
  readonly deploy: (fields: Partial<Config>) => Promise<void>;
}
/** Sets the fleet up, and returns the change. */
type Story = (scene: Scene) => Promise<() => unknown>;

async function workAt(size: number, story: Story) {
  const fleet = new Fleet();
  const hub = fleet.cluster('hub');
  const teams = Array.from({ length: size }, (_, index) => `t${index}`);
  for (const team of teams) {
    hub.putNamespace(team);
    fleet.secretsManager.put(`teams/${team}/db`, 'one');
  }
  let config = configOf();
  const deploy = (fields: Partial<Config>) =>
    fleet.deploy((config = validateConfig({ ...config, ...fields })));
  const change = await story({ fleet, hub, teams, deploy });
  await fleet.settle(600_000);
  await fleet.sweep();
  await fleet.sweep();
  const calls = fleet.recordCalls();
  await change();
  await fleet.settle(60_000);
  return {
    jobs: new Set(calls.filter(({ by }) => by.job).map(({ by }) => by.id)).size,
    keys: calls
      .filter(({ method }) => method.startsWith('table'))
      .flatMap(({ subject }) => subject.split(',')).length,
    lists: calls.filter(({ cluster, method }) => cluster && method.startsWith('list')).length,
  };
}

/** A sweep, and so a deploy, reads one record of each unit and has a `poll` for every 50. */
async function expectFlat(story: Story, sweeps = 0) {
  const [small, large] = [await workAt(20, story), await workAt(80, story)];
  const isFlat =
    large.jobs <= small.jobs + 2 && large.lists <= small.lists && large.keys <= small.keys + 10 + 60 * sweeps;
  expect(isFlat, `at 20: ${JSON.stringify(small)}, at 80: ${JSON.stringify(large)}`).toBe(true);
}

const GRANT: Grant = {
  name: 'teams',
  clusters: ['hub'],
  namespaces: ['t*'],
  secretsManager: ['teams/{namespace}/*'],
};
const SET: Replication = {
  name: 'teams',
  from: { secretsManager: { pattern: 'teams/{namespace}/{name}' } },
  to: [{ clusters: ['hub'], namespaces: ['*'] }],
};
const oneEach = (teams: string[], target: (team: string) => object): Replication[] =>
  teams.map((team) => ({
    name: team,
    from: managed(`teams/${team}/db`),
    to: [{ clusters: ['hub'], namespaces: [team], name: team, ...target(team) }],
  }));
function declareTenants({ hub, teams, deploy }: Scene, spec: object = {}) {
  hub.resources.install();
  for (const team of teams) hub.resources.put(`${team}/db`, { from: [managed(`teams/${team}/db`)], ...spec });
  return deploy({ tenants: [GRANT] });
}
const HUB = configOf().clusters[0]!;

test("one tenant's edit reports on no paused resource", () =>
  expectFlat(async (scene) => {
    await declareTenants(scene, { paused: true });
    return () => scene.hub.resources.put('t0/db', { from: [managed('teams/t0/db')] });
  }));

test("one tenant's edit reports on no refused resource", () =>
  expectFlat(async (scene) => {
    await declareTenants(scene, { from: [managed('not-granted')] });
    return () => scene.hub.resources.put('t0/db', { from: [managed('teams/t0/db')] });
  }));

test('a cluster label that nothing reads wakes no unit', () =>
  expectFlat(async ({ deploy }) => {
    await deploy({ replications: [SET] });
    return () => deploy({ clusters: [{ ...HUB, labels: { owner: 'platform' } }] });
  }, 1));

test("someone else's Secret with a generated name wakes no unit", () =>
  expectFlat(async ({ fleet, teams, deploy }) => {
    await deploy({ replications: oneEach(teams, () => ({ namespaces: ['t0'] })) });
    const event = {
      stage: 'ResponseComplete',
      verb: 'create',
      user: { username: 'cert-manager' },
      objectRef: { resource: 'secrets', namespace: 't0' },
      responseStatus: { code: 201 },
    };
    return () =>
      fleet.run(async ({ table, queue, now }) =>
        queue.send(
          await jobsFor(table, (it) => auditEventJobs(it, { cluster: 'hub', events: [event] }, now())),
        ),
      );
  }));

test('a deleted namespace wakes only the unit that had a copy there', () =>
  expectFlat(async ({ hub, teams, deploy }) => {
    await deploy({ replications: oneEach(teams, () => ({})) });
    return () => hub.deleteNamespace('t0');
  }));
