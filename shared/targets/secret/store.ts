// Copies that are whole Secrets or ConfigMaps.
import { TRIAL_NAME } from '../../model/installation.js';
import { type ObjectKind, type SecretBody, versionOf } from '../../model/kubernetes.js';
import { ANNOTATION, targetOf } from '../../model/marks.js';
import type { Cluster, Write } from '../../model/ports.js';
import { dataBytes } from '../../model/sealed.js';
import type { TargetStore } from '../../model/target.js';
import type { Site } from './adoption.js';
import { holdsContent, planSecret } from './plan.js';

/** A right on one name allows only an apply. Until the manifests of named access are there, only a plain create is allowed. */
async function create(client: Cluster, { isNamed }: Site, body: SecretBody, dryRun?: true): Promise<Write> {
  const write = await client.createSecret(body, { byName: isNamed, dryRun });
  const isDenied = write.kind === 'failed' && write.problem.code === 'Forbidden';
  return isNamed && isDenied ? client.createSecret(body, { dryRun }) : write;
}

/** An apply finds a name taken before the server validates anything, so it is tried under a name that is free. */
async function tryCreate(client: Cluster, site: Site, body: SecretBody): Promise<Write> {
  if (!site.isNamed) return create(client, site, body, true);
  const trial = { ...body, name: TRIAL_NAME };
  const annotations = { ...body.annotations, [ANNOTATION.target]: targetOf(site.cluster, trial) };
  const write = await create(client, site, { ...trial, annotations }, true);
  const subject = targetOf(site.cluster, body);
  if (write.kind === 'failed') return { ...write, problem: { ...write.problem, subject } };
  if (write.kind !== 'stale') return write;
  const cause = `It must be replaced, and the name ${TRIAL_NAME}, under which that is tried first, is taken.`;
  const fix = `Rename or delete ${TRIAL_NAME} in that namespace.`;
  return { kind: 'failed', problem: { code: 'ReplaceBlocked', subject, cause, fix } };
}

/** It puts its own kind on each name, so no caller can make it read or write the other. */
export const objectStore = (client: Cluster, site: Site, objectKind?: ObjectKind): TargetStore => ({
  listMetadata: (query) => client.listSecretMetadata({ ...query, objectKind }),
  list: (query) => client.listSecrets({ ...query, objectKind }),
  getMetadata: (name) => client.getSecretMetadata({ ...name, objectKind }),
  get: (name, options) => client.getSecret({ ...name, objectKind }, options),
  holds: holdsContent,
  overlapping: (live) => [live],
  neighbours: () => [],
  writeBytes: ({ data }) => dataBytes(data),
  plan: (wanted, live) => planSecret(site, { ...wanted, objectKind }, live),
  remove: (copy) => client.deleteSecret({ ...copy, objectKind }),

  async apply(step, { echo = false, beforeDelete } = {}) {
    if (step.kind === 'create') return create(client, site, step.body);
    if (step.kind !== 'replace') return client.updateSecret(step.body, step.live, { echo });
    // The old copy goes only once the server has said that it would accept the new one.
    const trial = await tryCreate(client, site, step.body);
    if (/* guard: dry-run */ trial.kind === 'failed' || trial.kind === 'namespaceGone') return trial;
    await beforeDelete?.();
    const deleted = await client.deleteSecret(step.live);
    // No fence stands here: a revision that superseded this one may be broken or paused, and fill no gap.
    return deleted.kind === 'done' ? create(client, site, step.body) : deleted;
  },

  async relabel(copy, { labels, annotations }) {
    const read = await client.getSecret({ ...copy, objectKind });
    if (read.kind === 'unknown') return { kind: 'failed', problem: read.problem };
    if (read.kind === 'absent' || versionOf(read.value) !== versionOf(copy)) return { kind: 'stale' };
    return client.updateSecret({ ...read.value, labels, annotations }, copy);
  },
});
