import type { Deployment } from '../generators/deployment.js';
import { readDeployment } from '../generators/load.js';
import type { Job } from '../model/job.js';
import type { Table } from '../model/ports.js';

/** The jobs for an event. Before the first deploy there are none: that deploy sweeps everything. */
export async function jobsFor(table: Table, jobsOf: (deployment: Deployment) => Job[]): Promise<Job[]> {
  const deployment = await readDeployment(table);
  return deployment ? jobsOf(deployment) : [];
}
