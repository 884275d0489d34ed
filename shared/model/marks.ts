import type { ClusterConfig } from './cluster.js';
import { keyOf, type ObjectName, type SecretMetadata } from './kubernetes.js';

export const MARK_PREFIX = 'secretcast.dev/';

export const LABEL = {
  installation: `${MARK_PREFIX}installation`,
  replication: `${MARK_PREFIX}replication`,
} as const;

export const ANNOTATION = {
  source: `${MARK_PREFIX}source`,
  /** `CLUSTER/NAMESPACE/NAME`. A clone carries its original's, which is how we tell them apart. */
  target: `${MARK_PREFIX}target`,
  /** The revision at which the data last changed. */
  revision: `${MARK_PREFIX}revision`,
  onRemoved: `${MARK_PREFIX}on-removed`,
  /** `deployment` or `sync`. */
  writer: `${MARK_PREFIX}writer`,
  /** The label and annotation keys that we set, so that they can go when no longer wanted. */
  labelKeys: `${MARK_PREFIX}label-keys`,
  annotationKeys: `${MARK_PREFIX}annotation-keys`,
  /** On a tenant's copy: `CLUSTER/NAMESPACE/NAME` of its resource, and the UID of that cluster's CRD. */
  declaredBy: `${MARK_PREFIX}declared-by`,
  definition: `${MARK_PREFIX}crd-uid`,
  /** When the data changed. Written with the data, and removed once every consumer was restarted. */
  restartDue: `${MARK_PREFIX}restart-due`,
  /** The same for a repair, whose restarts are rationed. */
  repairRestartDue: `${MARK_PREFIX}repair-restart-due`,
  /** The data is still its former owner's. It goes with the new owner's first write. */
  handedOver: `${MARK_PREFIX}handed-over`,
  /** With `restart`: when each key last changed. */
  changes: `${MARK_PREFIX}changes`,
  /** Digests of the declaration and the source versions that the data came from. Neither depends on a value. */
  origin: `${MARK_PREFIX}origin`,
} as const;

export const isMark = (key: string): boolean => key.startsWith(MARK_PREFIX);

/** Set to `false` on a workload that must not be restarted, or to `true` on an operator's that may be. */
export const RESTART_OPT_OUT = `${MARK_PREFIX}restart`;

/** Set to `true` on a pod or a workload that rereads its files, and so is neither restarted nor stale. */
export const RELOADS = `${MARK_PREFIX}reloads`;

/** Followed by a replication's name, on a pod template or a Rollout. */
export const RESTART_STAMP_PREFIX = 'restart.secretcast.dev/';

/** An object that someone else owns gets these, and none of a copy's marks. */
export const MERGE = {
  /** An annotation, followed by a replication's name: the keys that it keeps there. */
  keys: 'merge.secretcast.dev/',
  /** An annotation, followed by a replication's name: the marks that a whole copy would have, as JSON. */
  marks: 'marks.merge.secretcast.dev/',
} as const;

export const hasMergedKeys = ({ annotations }: SecretMetadata): boolean =>
  Object.keys(annotations).some((key) => key.startsWith(MERGE.keys));

export const targetOf = (cluster: string, object: ObjectName): string => `${cluster}/${keyOf(object)}`;

/** The replication that holds this Secret, if it is this installation's copy in this very place. */
export function holderOf(secret: SecretMetadata, installation: string, cluster: string): string | undefined {
  const isOurs =
    secret.labels[LABEL.installation] === installation &&
    /* guard: clone */ secret.annotations[ANNOTATION.target] === targetOf(cluster, secret);
  return isOurs ? secret.labels[LABEL.replication] : undefined;
}

/** The same for a copy that was made in this place under one of the cluster's former names. */
export const formerHolderOf = (
  secret: SecretMetadata,
  installation: string,
  { formerly = [] }: ClusterConfig,
): string | undefined =>
  /* guard: former-names */ formerly.map((name) => holderOf(secret, installation, name)).find(Boolean);

/** The other cluster's name in the marks of what a restore or a rename brought here. Anyone may have written it. */
export function restoredFrom(
  secret: SecretMetadata,
  installation: string,
  cluster: string,
): string | undefined {
  const name = /^[-.\w]{1,63}(?=\/)/.exec(secret.annotations[ANNOTATION.target] ?? '')?.[0];
  return name && name !== cluster && holderOf(secret, installation, name) ? name : undefined;
}

/** Whether any installation holds this Secret. Each may know the cluster by another name. */
export function isAnyCopy(secret: SecretMetadata): boolean {
  const target = secret.annotations[ANNOTATION.target] ?? '';
  return LABEL.installation in secret.labels && target.endsWith(targetOf('', secret));
}

export const isRestartMark = (key: string): boolean =>
  key === ANNOTATION.restartDue || key === ANNOTATION.repairRestartDue;

export const hasRestartDue = ({ annotations }: Pick<SecretMetadata, 'annotations'>): boolean =>
  ANNOTATION.restartDue in annotations || ANNOTATION.repairRestartDue in annotations;

/** Every mark that tells `restart` of a change of data. */
export const isChangeMark = (key: string): boolean => isRestartMark(key) || key === ANNOTATION.changes;
