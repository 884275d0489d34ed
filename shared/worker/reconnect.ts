// Tries the clusters that hang. One job tries them all at once, so together they hold a single worker.
import { activeCluster } from '../engine/placement.js';
import { sendProbe } from '../engine/sweep/heartbeat.js';
import { CLOCK_SKEW_MS } from '../engine/timer.js';
import type { Deployment, DeploymentPorts } from '../generators/deployment.js';
import type { Outage } from '../model/records.js';
import { headKey, readDeclarations, update } from '../state/records.js';
import { silenceOf } from './outages.js';
import { sourceJobs } from './schedule.js';

const RETRY_MS = 60_000;

type Entry = [cluster: string, outage: Outage];

const changeOutages = (ports: DeploymentPorts, change: (all: Entry[]) => Entry[]): Promise<unknown> =>
  update(
    ports,
    headKey,
    (head) => head && { ...head, outages: Object.fromEntries(change(Object.entries(head.outages ?? {}))) },
  );

async function isSilent(ports: DeploymentPorts, deployment: Deployment, name: string): Promise<boolean> {
  const cluster = activeCluster(deployment, name);
  return cluster !== undefined && silenceOf(await sendProbe(ports, cluster)) !== undefined;
}

export async function reconnect(ports: DeploymentPorts): Promise<void> {
  const deployment = await readDeclarations(ports);
  const outages = Object.entries(deployment?.outages ?? {});
  const now = ports.now();
  if (!deployment || outages.every(([, { probedUntil }]) => probedUntil > now + CLOCK_SKEW_MS)) return;

  const probedUntil = now + RETRY_MS;
  await ports.queue.sendLater({ kind: 'reconnect', wakeAt: probedUntil }, RETRY_MS);
  await changeOutages(ports, (all) => all.map(([name, outage]) => [name, { ...outage, probedUntil }]));
  const tries = outages.map(async ([name]) => ((await isSilent(ports, deployment, name)) ? [] : [name]));
  const answered = (await Promise.all(tries)).flat();
  if (answered.length === 0) return;

  await changeOutages(ports, (all) => all.filter(([name]) => !answered.includes(name)));
  // The retries of the units that failed meanwhile may be minutes away, so they are woken.
  await ports.queue.send(sourceJobs(deployment).map((job) => ({ ...job, hintedAt: ports.now() })));
}
