// Reads the deployment from the table. The head is small, and points at snapshots that never change.
import { HEAD_KEY } from '../model/installation.js';
import type { Item, Table } from '../model/ports.js';
import { ProblemError } from '../model/problem.js';
import type { Head } from '../model/records.js';
import { sameJson } from '../state/digest.js';
import { headKey, read, readEach } from '../state/records.js';
import { compileDeployment } from './compile.js';
import type { Deployment, Roster, Snapshot } from './deployment.js';
import type { TenantEntry } from './tenants/entry.js';

const MAX_TRIES = 5;

interface Loaded {
  readonly head: Item<Head>;
  readonly snapshots: ReadonlyMap<string, unknown>;
  readonly deployment: Deployment;
}

const lastLoaded = new WeakMap<Table, Loaded>();

const entryKeysOf = ({ registries = [] }: Head): string[] => registries.flatMap(({ keys }) => keys);

/** The snapshots of the tenants' resources and of the rosters. */
export const partKeysOf = (head: Head): string[] => [
  ...entryKeysOf(head),
  ...Object.values(head.rosters ?? {}),
];

export const snapshotKeysOf = (head: Head): string[] => [head.snapshotKey, ...partKeysOf(head)];

/** Undefined when a snapshot is gone, as it soon is once the head has moved on. */
async function load(table: Table, head: Item<Head>): Promise<Deployment | undefined> {
  const cached = lastLoaded.get(table);
  if (cached?.head.version === head.version) return cached.deployment;
  const { outages } = head.body;
  if (cached && sameJson({ ...cached.head.body, outages }, head.body))
    return { ...cached.deployment, outages };

  const keys = snapshotKeysOf(head.body);
  const fetched = await readEach<unknown>(
    table,
    keys.filter((key) => !cached?.snapshots.has(key)),
    (key) => key,
  );
  const snapshots = new Map(keys.map((key) => [key, cached?.snapshots.get(key) ?? fetched.get(key)]));
  if ([...snapshots.values()].includes(undefined)) return undefined;
  const parts = {
    snapshot: snapshots.get(head.body.snapshotKey) as Snapshot,
    entries: entryKeysOf(head.body).flatMap((key) => snapshots.get(key) as TenantEntry[]),
    rosters: new Map(
      Object.entries(head.body.rosters ?? {}).map(([name, key]) => [name, snapshots.get(key) as Roster]),
    ),
  };
  const deployment = compileDeployment(head.body, parts, cached?.deployment);
  lastLoaded.set(table, { head, snapshots, deployment });
  return deployment;
}

export async function deploymentAt(
  table: Table,
  firstHead: Item<Head> | undefined,
): Promise<Deployment | undefined> {
  for (let head = firstHead, tries = 1; head; tries += 1) {
    const deployment = await load(table, head);
    if (deployment) return deployment;
    if (tries === MAX_TRIES) {
      throw new ProblemError({
        code: 'NotDeployed',
        subject: HEAD_KEY,
        cause: 'The declarations that it points to are not in the table.',
        fix: 'Try again. If it lasts, deploy again.',
      });
    }
    [head] = await read(table, [headKey]);
  }
  return undefined;
}

/** Undefined means that nothing is deployed, and so nothing may be written. It never means "all removed". */
export const readDeployment = async (table: Table): Promise<Deployment | undefined> =>
  deploymentAt(table, (await read(table, [headKey]))[0]);
