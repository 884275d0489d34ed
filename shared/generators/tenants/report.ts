// Writes a SecretReplication's status. It is a job of its own, so that a slow cluster holds up no delivery.
import type { ReportJob } from '../../model/job.js';
import type { Cluster } from '../../model/ports.js';
import type { Deployment, DeploymentPorts } from '../deployment.js';
import type { UnitRecord } from '../../model/records.js';
import type { ReplicationResource } from '../../model/tenants.js';
import type { TenantEntry } from './entry.js';
import { tenantName } from '../../config/tenant-names.js';
import { sameJson } from '../../state/digest.js';
import { activeCluster } from '../../engine/placement.js';
import { statusOf } from '../../engine/status/unit.js';
import { statusFor, type Verdict } from './conditions.js';
import type { Survey } from './registry.js';
import { entryProblems } from './resolve.js';
import { ownRecord, readDeclarations, readEach, unitKey } from '../../state/records.js';
import { backoff } from '../../engine/timer.js';

/** About ten minutes. After that the next sweep, or the next change, tries again. */
export const MAX_REPORT_ATTEMPTS = 14;

export const needsStatus = (resource: ReplicationResource, verdict: Verdict): boolean =>
  !sameJson(statusFor(resource, verdict, 0), resource.status);

/** False when it should be tried again. */
export async function writeStatus(
  ports: DeploymentPorts,
  client: Cluster,
  resource: ReplicationResource,
  verdict: Verdict,
): Promise<boolean> {
  const write = await client.writeStatus(resource, statusFor(resource, verdict, ports.now()));
  if (write.kind === 'failed') ports.telemetry.problem(write.problem);
  if (write.kind === 'done') return true;
  // Without the subresource the server answers "not found". Discovery reports the true cause.
  const definition = await client.getDefinition();
  return definition.kind === 'absent' || (definition.kind === 'found' && !definition.value.hasStatus);
}

function verdictOn(
  declarations: Deployment,
  entry: TenantEntry,
  records: ReadonlyMap<string, UnitRecord>,
): Verdict {
  const unit = declarations.units.get(tenantName(entry));
  const record = unit && ownRecord(declarations, unit, records.get(unit.id));
  return {
    installation: declarations.installation,
    cluster: entry.cluster,
    problems: entryProblems(declarations.config, entry),
    status: unit && statusOf({ declarations, unit, record }),
    revision: record?.revisions[0].sequence,
  };
}

/** The resources whose status, as this installation wrote it, no longer agrees with their records. */
export async function findStaleStatuses(
  { table }: DeploymentPorts,
  declarations: Deployment,
  { cluster, resources }: Survey,
): Promise<Set<string>> {
  const own = new Map(
    resources
      // Two installations that serve one resource would overwrite each other at every sweep.
      .filter(({ status }) => status.installation === declarations.installation)
      .map((resource) => [tenantName({ ...resource, cluster }), resource]),
  );
  const names = [...own.keys()];
  const records = await readEach(
    table,
    names.filter((name) => declarations.units.has(name)),
    unitKey,
  );
  return new Set(
    names.filter((name) => {
      const [resource, entry] = [own.get(name), declarations.tenants.get(name)];
      return resource && entry && needsStatus(resource, verdictOn(declarations, entry, records));
    }),
  );
}

async function tryReport(job: ReportJob, ports: DeploymentPorts): Promise<boolean> {
  const first = await readDeclarations(ports);
  const known = first?.tenants.get(job.replication);
  const cluster = known && activeCluster(first, known.cluster);
  if (!known || !cluster) return true;
  const client = ports.cluster(cluster);
  const live = await client.getResource(known);
  if (live.kind !== 'found') return live.kind === 'absent';

  // Judged after the resource was read, and written on that version, so an older verdict never replaces a newer.
  const declarations = await readDeclarations(ports);
  const entry = declarations?.tenants.get(job.replication);
  const resource = live.value;
  // Discovery has yet to see this edit, and reports when it has.
  if (!declarations || entry?.uid !== resource.uid || entry.resourceGeneration !== resource.generation)
    return true;
  const names = declarations.units.has(job.replication) ? [job.replication] : [];
  const verdict = verdictOn(declarations, entry, await readEach(ports.table, names, unitKey));
  const isAnothers =
    !verdict.status && (resource.status.installation ?? verdict.installation) !== verdict.installation;
  return isAnothers || !needsStatus(resource, verdict) || writeStatus(ports, client, resource, verdict);
}

export async function report(job: ReportJob, ports: DeploymentPorts): Promise<void> {
  if (await tryReport(job, ports)) return;
  const attempts = (job.attempts ?? 0) + 1;
  const [delayMs] = backoff(attempts, 0);
  if (delayMs !== undefined && attempts <= MAX_REPORT_ATTEMPTS)
    await ports.queue.sendLater({ ...job, attempts }, delayMs);
}
