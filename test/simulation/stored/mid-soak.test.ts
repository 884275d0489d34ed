// Today's engine takes over a fleet that each format left as in mid-soak.ts. Mend the engine, never a fixture.
import { describe, expect, test } from 'vitest';
import { requireDeployment } from '../../../shared/commands/facts.js';
import { readHolds } from '../../../shared/commands/requests.js';
import { readStatus } from '../../../shared/commands/status.js';
import format1 from './format-1-soak.json' with { type: 'json' };
import format2 from './format-2.json' with { type: 'json' };
import { WORKERS } from './mid-soak.js';
import { thaw } from './thaw.js';

const MINUTE = 60_000;
const HELD = [
  'prod/app/removed',
  'prod/ops/narrowed',
  'prod/ops/removed',
  'prod/team/narrowed',
  'prod/team/removed',
];

describe.each([
  [1, format1],
  [2, format2],
])('after an upgrade from format %i', (_format, fixture) => {
  /** The new deploy allows any number of deletes, so only a hold that was kept can stop them. */
  async function upgraded(removed?: string) {
    const { fleet, resume } = await thaw(fixture);
    const prod = fleet.cluster('prod');
    const changed: string[] = [];
    fleet.watchers.push({
      secretChanged: ({ name }, { before, after }) => {
        const { namespace, name: secret } = (after ?? before)!;
        if (!before?.data.get('value')?.equals(after?.data.get('value')))
          changed.push(`${name}/${namespace}/${secret}`);
      },
    });
    const { config } = await fleet.run(({ table }) => requireDeployment(table));
    const replications = config.replications.filter(({ name }) => name !== removed);
    await fleet.deploy({ ...config, replications, maxDeletes: 1000 });
    prod.setPodsStart(true);
    await resume();
    return { fleet, prod, changed };
  }

  test('a soak ends when it was going to, and only the copies behind it are written', async () => {
    const { fleet, changed } = await upgraded();
    await fleet.advance(fixture.frozenAt + 18 * MINUTE - fleet.clock.now);
    expect(changed).toEqual([]);
    await fleet.settle(3 * MINUTE);
    await fleet.sweep();
    expect(changed.toSorted()).toEqual(['prod/app/db', 'prod/app/keys-a']);
  });

  test('the restarts that were due are made, and no others', async () => {
    const { fleet } = await upgraded();
    await fleet.settle(30 * MINUTE);
    const restarted = [...fleet.clusters.values()].flatMap(({ name, workloads }) =>
      [...workloads].flatMap(([key, { restarts }]) => restarts.map(() => `${name}/${key}`)),
    );
    expect(restarted.toSorted()).toEqual(
      ['app/signer', 'app/web', ...WORKERS.slice(5)].map((key) => `prod/${key}`),
    );
  });

  test('the receipts that were unsent arrive', async () => {
    const { fleet } = await upgraded();
    await fleet.settle(5 * MINUTE);
    const completed = fleet.events.filter(({ type }) => type === 'Replication Completed');
    expect(completed.map(({ detail }) => detail.replication)).toEqual(
      expect.arrayContaining(['api', 'queues']),
    );
    expect(
      fleet.events.filter(({ type }) => type === 'Replication Failed' || type === 'Copy Repaired'),
    ).toEqual([]);
  });

  test('a member that the rollout was not about sends no receipt', async () => {
    const { fleet } = await upgraded();
    await fleet.settle(40 * MINUTE);
    const senders = fleet.events.map(({ detail }) => detail.member);
    expect(senders).toContain('secretsmanager:keys/a');
    expect(senders).not.toContain('secretsmanager:keys/b');
  });

  test('a member that leaves and is restored starts from its newest value', async () => {
    const { fleet, prod } = await upgraded();
    await fleet.settle(60 * MINUTE);
    fleet.secretsManager.put('keys/a', 'three');
    await fleet.settle(60 * MINUTE);
    fleet.secretsManager.scheduleDeletion('keys/a');
    await fleet.settle(5 * MINUTE);
    for (const cluster of fleet.clusters.values()) cluster.deleteSecret('app/keys-a');
    for (let sweeps = 0; sweeps < 4; sweeps += 1) {
      await fleet.settle(30 * MINUTE);
      await fleet.sweep();
    }
    const written = new Set<string | undefined>();
    fleet.watchers.push({ secretChanged: () => void written.add(prod.read('app/keys-a')?.['value']) });
    fleet.secretsManager.restore('keys/a');
    await fleet.settle(60 * MINUTE);
    expect([...written].filter(Boolean)).toEqual(['three']);
  });

  test('a hold outlasts an upgrade that also removes its replication', async () => {
    const { prod } = await upgraded('narrowed');
    expect(prod.read('ops/narrowed')).toEqual({ value: 'one' });
  });

  test('the deletes stay held until they are approved, and then all is in sync', async () => {
    const { fleet, changed } = await upgraded();
    await fleet.settle(90 * MINUTE);
    await fleet.sweep();
    const holds = await fleet.run(({ table }) => readHolds(table, undefined));
    expect(holds.flatMap((hold) => hold.copies).toSorted((a, b) => a.localeCompare(b))).toEqual(HELD);
    changed.length = 0;
    for (const { job } of holds) fleet.queue.send(job);
    await fleet.settle();
    expect(changed.toSorted()).toEqual(HELD);
    const { replications, problems } = await fleet.run(({ table, now }) => readStatus(table, now()));
    expect([problems, new Set(replications.map(({ state }) => state))]).toEqual([[], new Set(['InSync'])]);
  });
});
