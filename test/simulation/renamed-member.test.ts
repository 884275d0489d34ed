// What status says of a renamed copy whose new name cannot be filled.
import { expect, test } from 'vitest';
import type { Replication } from '../../shared/config/schema.js';
import { dbFleet, GOOD } from './db-fleet.js';

const REST_MS = 600_000;

const teams = (namePrefix?: string): Replication => ({
  name: 'teams',
  from: { secretsManager: { pattern: 'teams/{namespace}/{name}' } },
  to: [{ clusters: ['*'], namespaces: ['app*'], namePrefix }],
});

test("a deleted member's renamed copy is reported with a remedy that works", async () => {
  const { fleet, hub, secrets, deploy, codes } = dbFleet();
  secrets.put('teams/app/db', GOOD);
  await deploy(teams());
  await fleet.settle(REST_MS);
  secrets.destroy('teams/app/db');
  await fleet.settle(REST_MS);
  await deploy(teams('new-'));
  await fleet.settle(REST_MS);
  const { replications, problems, notices } = await fleet.status();
  expect([hub.read('app/db'), replications[0]?.state]).toEqual([GOOD, 'Failed']);
  expect([...problems, ...notices.filter(({ code }) => code !== 'AuditSilent')]).toMatchObject([
    { code: 'SourceMissing' },
    { code: 'Pending', subject: 'hub/app/db', fix: expect.stringContaining('delete this copy') as string },
  ]);

  hub.deleteSecret('app/db');
  await fleet.settle(REST_MS);
  expect(await codes()).toEqual([]);
});
