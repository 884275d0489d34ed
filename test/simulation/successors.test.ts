// A copy waits for its successor, and for no replication that is only its neighbour.
import { expect, test } from 'vitest';
import type { Replication } from '../../shared/config/schema.js';
import { DB, dbFleet, GOOD, THEIRS } from './db-fleet.js';

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;

const target = (name: string, fields: Partial<Replication['to'][number]> = {}) => ({
  clusters: ['*'],
  namespaces: ['app*'],
  name,
  ...fields,
});
const replication = (name: string, source: string, ...to: Replication['to']): Replication => ({
  name,
  from: { secretsManager: { name: source } },
  to,
});

test('two replications that swap the objects they merge one key into both arrive', async () => {
  const { fleet, hub, secrets, deploy, codes } = dbFleet();
  secrets.put('cache', { password: 'other' });
  for (const name of ['x', 'y']) hub.putSecret(`app/${name}`, { data: THEIRS });
  const into = (name: string, host: string) => replication(name, name, target(host, { merge: true }));
  await deploy(into('db', 'x'), into('cache', 'y'));
  await deploy(into('db', 'y'), into('cache', 'x'));
  await fleet.settle(HOUR_MS);
  await fleet.sweep();
  expect([hub.read('app/x')?.['password'], hub.read('app/y')?.['password'], await codes()]).toEqual([
    'other',
    'one',
    [],
  ]);
});

test("a removed replication's copy goes, though another that reads its source is paused", async () => {
  const { fleet, hub, secrets, deploy, codes } = dbFleet();
  secrets.put('db', { password: 'one', host: 'db.example' });
  const host = { ...replication('host', 'db', target('db-host')), secret: { keys: ['host'] } };
  await deploy(DB, host);
  await deploy(DB, { ...host, paused: true });
  await deploy({ ...host, paused: true });
  await fleet.settle(HOUR_MS);
  await fleet.sweep();
  expect(hub.read('app/db-host')).toEqual({ host: 'db.example' });
  expect([hub.read('app/db'), await codes()]).toEqual([undefined, []]);
});

test("a removed replication's copy goes, though another that reads its source never had its name", async () => {
  const { fleet, hub, deploy, codes } = dbFleet();
  hub.putSecret('app/taken', { data: THEIRS });
  const other = replication('other', 'db', target('taken'));
  await deploy(DB, other);
  await deploy(other);
  await fleet.settle(HOUR_MS);
  await fleet.sweep();
  expect([hub.read('app/db'), await codes()]).toEqual([undefined, ['NotOwned']]);
});

test('a renamed copy stays until its new name is filled, also beside a second target', async () => {
  const { fleet, hub, secrets, deploy } = dbFleet();
  await deploy(replication('db', 'db', target('db'), target('second')));
  secrets.destroy('db');
  await fleet.settle(5 * MINUTE_MS);
  await deploy(replication('db', 'db', target('database'), target('second')));
  await fleet.settle(5 * MINUTE_MS);
  expect(hub.read('app/db') ?? hub.read('app/database')).toEqual(GOOD);
});

test.each([20, 21])(
  "a removed replication's keys go, though a neighbour lacks %i other hosts",
  async (count) => {
    const { fleet, hub, secrets, deploy } = dbFleet();
    for (let index = 0; index < count; index += 1) hub.putNamespace(`app${index}`);
    hub.putSecret('app/shared', { data: THEIRS });
    secrets.put('sso', { sso: '1' });
    const sso = replication('sso', 'sso', target('shared', { merge: true }));
    await deploy(sso, replication('db', 'db', target('shared', { merge: true, namespaces: ['app'] })));
    expect(hub.read('app/shared')).toEqual({ ...THEIRS, ...GOOD, sso: '1' });
    await deploy(sso);
    await fleet.settle(HOUR_MS);
    await fleet.sweep();
    expect(hub.read('app/shared')).toEqual({ ...THEIRS, sso: '1' });
  },
);

test('a renamed copy of a deleted member outlasts the next sweep', async () => {
  const { fleet, hub, secrets, deploy, codes } = dbFleet();
  const teams = (name: string): Replication => ({
    name: 'teams',
    from: { secretsManager: { pattern: 'teams/{namespace}', tags: { share: 'yes' } } },
    to: [target(name)],
  });
  hub.putNamespace('app2');
  for (const name of ['app', 'app2']) secrets.put(`teams/${name}`, GOOD, { tags: { share: 'yes' } });
  await deploy(teams('db'));
  secrets.destroy('teams/app');
  await fleet.settle(10 * MINUTE_MS);
  expect(await codes()).toEqual(['SourceMissing']);
  await deploy(teams('database'));
  await fleet.settle(HOUR_MS);
  expect([hub.read('app/db'), await codes()], 'before the sweep').toEqual([GOOD, ['SourceMissing']]);
  await fleet.sweep();
  await fleet.settle(HOUR_MS);
  expect([hub.read('app/db'), await codes()], 'after the sweep').toEqual([GOOD, ['SourceMissing']]);
});

test.each(['db', 'other'])(
  'a due restart is made, and the value stays, though the new owner cannot use its source %s',
  async (source) => {
    const { fleet, hub, secrets, deploy } = dbFleet();
    hub.addWorkload('app/web', ['db']);
    secrets.put('db', { password: 'one', user: 'app' });
    secrets.put('other', { password: 'other', user: 'app' });
    const next = {
      ...replication('next', source, target('db', { namespaces: ['ap*'] })),
      secret: { keys: ['password', 'user'] },
      restart: true,
    };
    await deploy({ ...DB, restart: true });
    await deploy({ ...DB, restart: true }, next);
    const mend = fleet.inject({ method: 'restartWorkload' });
    for (const name of ['db', 'other']) secrets.put(name, { password: 'two' });
    await fleet.settle(MINUTE_MS);
    await deploy(next);
    mend();
    await fleet.settle(10 * MINUTE_MS);
    expect(hub.workloads.get('app/web')?.restarts).toHaveLength(1);
    expect(hub.read('app/db')).toEqual({ password: 'two' });

    secrets.put(source, { password: 'three', user: 'app' });
    await fleet.settle(10 * MINUTE_MS);
    expect(hub.read('app/db')).toEqual({ password: 'three', user: 'app' });
    expect(hub.secrets.get('app/db')?.annotations).not.toHaveProperty(['secretcast.dev/handed-over']);
  },
);

test('a copy that was to be kept outlasts a successor that never filled it', async () => {
  const { fleet, hub, secrets, deploy } = dbFleet();
  hub.addWorkload('app/web', ['db']);
  await deploy({ ...DB, restart: true, onRemoved: 'keep' });
  const mend = fleet.inject({ method: 'restartWorkload' });
  secrets.put('db', { password: 'two' });
  await fleet.settle(MINUTE_MS);
  await deploy({ ...replication('next', 'typo', target('db')), restart: true });
  mend();
  await fleet.settle(10 * MINUTE_MS);
  await deploy();
  await fleet.settle(10 * MINUTE_MS);
  expect(hub.read('app/db')).toEqual({ password: 'two' });
});
