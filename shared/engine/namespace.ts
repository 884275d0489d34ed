// A namespace came, went or was relabelled. One read of it says which units are concerned.
import type { EnginePorts } from '../model/engine-ports.js';
import type { NamespaceJob } from '../model/job.js';
import { usesLabels } from '../model/selector.js';
import { readDeclarations } from '../state/records.js';
import { listCopiesIn } from './copies/inventory.js';
import {
  activeCluster,
  allowsNamespace,
  byName,
  deliverJob,
  selectsNamespace,
  targetsIn,
} from './placement.js';

/** If more units than this may have had copies in a namespace that is gone, a sweep is the cheaper way to find which. */
const MAX_GUESSES = 50;

export async function matchNamespace(job: NamespaceJob, ports: EnginePorts): Promise<void> {
  const declarations = await readDeclarations(ports);
  const cluster = activeCluster(declarations, job.cluster);
  if (!declarations || !cluster) return;
  const listed = await ports.cluster(cluster).listNamespaces(job.namespace);
  const namespace = listed.kind === 'found' ? listed.value[0] : undefined;
  // After a relabel, only the copies in the namespace show which units selected it before.
  const inventory =
    namespace && job.isEdit
      ? await listCopiesIn(ports, declarations, cluster, byName([namespace]), namespace.name)
      : undefined;
  const hintedAt = job.hintedAt ?? ports.now();
  const { copies = [], unlisted = [] } = inventory?.kind === 'found' ? inventory.value : {};
  const owners = new Set(copies.map(({ copy }) => declarations.unitOf(copy)));
  // A namespace that is gone may have had any labels.
  const concerned = [...declarations.units.values()].filter(
    (unit) =>
      !unit.paused &&
      targetsIn(unit.spec, cluster)
        .filter(
          (target) =>
            allowsNamespace(target, job.namespace) && (!job.isEdit || usesLabels(target.namespaces)),
        )
        .some((target) => !namespace || selectsNamespace(target, namespace) || owners.has(unit)),
  );
  // If the namespace or its copies could not be read, any unit may be concerned. A sweep finds which, and retries.
  const sweep = { kind: 'sweep', cluster: cluster.name, hintedAt } as const;
  if (
    listed.kind === 'unknown' ||
    inventory?.kind === 'unknown' ||
    (!namespace && concerned.length > MAX_GUESSES)
  )
    return ports.queue.send([sweep]);

  const isRevoked = copies.some((it) => declarations.ownershipOf(it).kind === 'revoked');
  await ports.queue.send([
    ...concerned.map((unit) =>
      deliverJob(unit, cluster.name, { cause: 'event', namespace: job.namespace, hintedAt }),
    ),
    ...(unlisted.length > 0 ? [sweep] : []),
    ...(isRevoked ? [{ kind: 'prune', cluster: cluster.name, hintedAt } as const] : []),
  ]);
}
