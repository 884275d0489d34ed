// The scheduled run of the renewal function.
import { ecrTokens } from '../config/ecr-tokens.js';
import { activeIn } from '../generators/deployment.js';
import { readDeployment } from '../generators/load.js';
import type { Ports } from '../model/ports.js';
import { tokenId } from '../sources/ecr/names.js';
import { type RenewalPorts, renewTokens } from '../sources/ecr/renewal.js';
import { pollJobs } from './schedule.js';

export async function renewDeployed(ports: RenewalPorts & Pick<Ports, 'table' | 'queue'>): Promise<void> {
  const deployment = await readDeployment(ports.table);
  if (!deployment) return;
  const renewals = await renewTokens(ports, deployment.config.name, ecrTokens(deployment.config));
  // Poll the readers of tokens that were not renewed this time. If an earlier renewal's event was lost and there is no
  // sweep, their copies would expire unnoticed.
  const kept = new Set(renewals.filter(({ isRenewed }) => !isRenewed).map(({ spec }) => tokenId(spec)));
  const readers = activeIn(deployment)
    .flatMap(({ units }) => units)
    .filter(({ spec }) => spec.sources.some(({ kind, pin }) => kind === 'ecr' && kept.has(pin)));
  await ports.queue.send(pollJobs(readers));
}
