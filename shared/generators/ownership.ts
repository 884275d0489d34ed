// What the declarations say of a copy that was found in a cluster.
import { copyKindOf, mayName, placeOf, readableName, targetsIn } from '../config/replication.js';
import { budgetOf, isTenantName } from '../config/tenant-names.js';
import type { FoundCopy, Ownership, Transfer, Undecided } from '../model/declarations.js';
import { unitId } from '../model/job.js';
import { ANNOTATION, LABEL } from '../model/marks.js';
import type { HoldReason } from '../model/records.js';
import { selects } from '../model/selector.js';
import type { Metadata } from '../model/target.js';
import type { Unit } from '../model/unit.js';
import type { Declared, Deployment } from './deployment.js';
import { isFormerMember } from './moves.js';
import { isStillServed, revocationHold, tenantOwnership } from './tenants/copies.js';

/** Whether a selector that would otherwise cover this copy chooses no cluster, or no source. */
function hasEmptySelector(
  { clusters, tenants }: Deployment,
  { replication, set }: Declared,
  { cluster, namespace, copy }: FoundCopy,
): boolean {
  const isClusterLost = targetsIn(replication, cluster).length === 0;
  // What runs of a tenant's resource has no target that matches nothing.
  const { to } = tenants.get(replication.name)?.accepted ?? replication;
  const losesClusters = to.some(
    (target) =>
      (isClusterLost || (mayName(replication, target, copy.name) && selects(target.namespaces, namespace))) &&
      !clusters.some((it) => selects(target.clusters, it)),
  );
  return losesClusters || set?.hasMatched === false;
}

function holdReasonOf(deployment: Deployment, declared: Declared, found: FoundCopy): HoldReason | undefined {
  const id = found.copy.annotations[ANNOTATION.source] ?? '';
  // A member that the new cluster lacks may not have been restored yet.
  if (declared.set && isFormerMember(deployment.clusters, declared.set.source, id)) return 'rebuilt';
  return hasEmptySelector(deployment, declared, found) ? 'selector' : undefined;
}

export function ownershipOf(deployment: Deployment, found: FoundCopy): Ownership {
  const holder = found.copy.labels[LABEL.replication] ?? '';
  const kind = isTenantName(holder) ? tenantOwnership(deployment, found, holder) : 'ordinary';
  if (kind === 'revoked') return { kind, holdReason: revocationHold(deployment, found, holder) };
  const declared = deployment.replications.get(holder);
  // A drained cluster keeps nothing for a resource that may come back.
  if ((kind === 'protected' && !found.cluster.drain) || declared?.replication.paused)
    return { kind: 'protected', mayReturn: isStillServed(deployment, found) };
  const { onRemoved, adopt } = declared?.replication ?? {};
  return {
    kind: 'ordinary',
    budget: budgetOf(holder),
    owner: deployment.unitOf(found.copy),
    onRemoved: onRemoved ?? (adopt || deployment.keptOnRemoval.has(holder) ? 'keep' : undefined),
    holdReason: declared && holdReasonOf(deployment, declared, found),
  };
}

/** A tenant is only ever given a copy that its own namespace declared, and no copy to or from one is simply taken. */
export function transferOf({ labels }: Metadata, { replication }: Unit): Transfer {
  const holder = labels[LABEL.replication] ?? '';
  if (isTenantName(replication)) return budgetOf(replication) === budgetOf(holder) ? 'handOver' : 'never';
  return isTenantName(holder) ? 'handOver' : 'free';
}

/** Whether the set may have a member for this place that its roster does not show. */
export function undecidedAbout(
  deployment: Deployment,
  { replication, set }: Declared,
  { cluster, namespace, copy }: FoundCopy,
): Undecided[] {
  const { name } = replication;
  const targets = targetsIn(replication, cluster).filter(
    (it) => selects(it.namespaces, namespace) && mayName(replication, it, copy.name),
  );
  if (!set || cluster.drain || copyKindOf(replication) !== copy.objectKind || targets.length === 0) return [];
  if (replication.paused) return [{ replication: name }];
  if (!set.isListed)
    return [
      { replication: name, isUnlisted: true, job: { kind: 'expand', replication: name, cause: 'timer' } },
    ];
  // A list may lag, and leaves out a deleted secret. Only a read of the copy's own source can tell.
  const id = copy.annotations[ANNOTATION.source] ?? '';
  const sourceName = readableName(deployment.config, set.source, id);
  if (sourceName === undefined || deployment.units.has(unitId(name, id))) return [];
  if (!targets.some((target) => placeOf(replication, target, sourceName).name === copy.name)) return [];
  return [
    {
      replication: name,
      job: { kind: 'expand', replication: name, cause: 'copy', source: { id, name: sourceName } },
    },
  ];
}
