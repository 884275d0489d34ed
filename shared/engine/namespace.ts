// A namespace came, went or was relabelled. One read of it says which units are concerned.
import type { EnginePorts } from '../model/engine-ports.js';
import type { NamespaceJob } from '../model/job.js';
import { usesLabels } from '../model/selector.js';
import { readDeclarations } from '../state/records.js';
import { listCopiesIn } from './inventory.js';
import {
  activeCluster,
  allowsNamespace,
  byName,
  deliverJob,
  selectsNamespace,
  targetsIn,
} from './placement.js';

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
  // If the namespace or its copies could not be read, any unit may be concerned. A sweep finds which, and retries.
  const sweep = { kind: 'sweep', cluster: cluster.name, hintedAt } as const;
  if (!namespace || inventory?.kind === 'unknown') return ports.queue.send([sweep]);

  const { copies = [], unlisted = [] } = inventory?.value ?? {};
  const owners = new Set(copies.map(({ copy }) => declarations.unitOf(copy)));
  const concerned = [...declarations.units.values()].filter(
    (unit) =>
      !unit.paused &&
      targetsIn(unit.spec, cluster)
        .filter(
          (target) =>
            allowsNamespace(target, namespace.name) && (!job.isEdit || usesLabels(target.namespaces)),
        )
        .some((target) => selectsNamespace(target, namespace) || owners.has(unit)),
  );
  const isRevoked = copies.some((it) => declarations.ownershipOf(it).kind === 'revoked');
  await ports.queue.send([
    ...concerned.map((unit) =>
      deliverJob(unit, cluster.name, { cause: 'event', namespace: namespace.name, hintedAt }),
    ),
    ...(unlisted.length > 0 ? [sweep] : []),
    ...(isRevoked ? [{ kind: 'prune', cluster: cluster.name, hintedAt } as const] : []),
  ]);
}
