// Everything that the jobs need from outside. Lambda, the command line and the simulation each supply these.
import type { ClusterConfig } from './cluster.js';
import type { SecretcastEvent } from './events.js';
import type { Job } from './job.js';
import type {
  AdmissionKind,
  LiveSecret,
  Namespace,
  ObjectKind,
  ObjectName,
  ObjectVersion,
  Right,
  SecretBody,
  SecretMetadata,
  StringMap,
} from './kubernetes.js';
import type { Measurement } from './metrics.js';
import type { Reach } from './place.js';
import type { Problem } from './problem.js';
import type { Read, Result } from './result.js';
import type { SecretData } from './sealed.js';
import type { ManagedValue, OpenParameter, Parameter, ParameterPage, SecretDescription } from './source.js';
import type { Definition, ReplicationResource, ResourceStatus } from './tenants.js';
import type { Pod, Restart, Workload } from './workloads.js';

export type Write =
  /** `version` is the object's after the write; after a delete, the one that was deleted. */
  | {
      readonly kind: 'done';
      readonly version: ObjectVersion;
      /** With `echo`: the data that the server kept, which a mutating webhook may have changed. */
      readonly stored?: SecretData;
    }
  /** The object is not as it was read: changed, gone, or (for a create) already there. */
  | { readonly kind: 'stale' }
  /** A create met a missing or terminating namespace. */
  | { readonly kind: 'namespaceGone' }
  /** After a timeout or a broken connection, the write may still have happened. */
  | { readonly kind: 'failed'; readonly problem: Problem };

export interface SecretQuery {
  readonly objectKind?: ObjectKind;
  readonly namespace?: string;
  readonly name?: string;
  readonly labels?: StringMap;
}

/**
 * Never throws. Reads are consistent, and a list is whole or `unknown`. The methods for Secrets serve ConfigMaps
 * too, when the name or the query has that `objectKind`.
 */
export interface Cluster {
  /** With `name`, only that one, if it exists. */
  listNamespaces(name?: string): Promise<Result<Namespace[]>>;
  /** Of the namespace `kube-system`, which lasts exactly as long as the cluster does. */
  getIdentity(): Promise<Result<{ readonly uid: string; readonly createdAt: number }>>;
  listSecretMetadata(query: SecretQuery): Promise<Result<SecretMetadata[]>>;
  /** Pages of bounded size, from one snapshot, in key order. An `unknown` page is the last. */
  listSecrets(query: SecretQuery): AsyncIterable<Result<LiveSecret[]>>;
  getSecretMetadata(name: ObjectName): Promise<Read<SecretMetadata>>;
  /** `timeoutMs` shortens the limit for this read. Running out of it says nothing about the cluster's health. */
  getSecret(name: ObjectName, options?: { readonly timeoutMs: number }): Promise<Read<LiveSecret>>;
  /**
   * The Secret as it was at a resource version. A server keeps only some minutes of history, so `absent` also
   * means that the version is compacted or not yet reached. It is never evidence of a deletion.
   */
  getSecretAt(name: ObjectName, resourceVersion: string): Promise<Read<LiveSecret>>;
  /**
   * A dry run that passes validation and admission, but finds the name taken, is `stale`. With `byName`, a right on
   * that one name is enough, but a name that is taken is `stale` before any validation.
   */
  createSecret(
    secret: SecretBody,
    options?: { readonly dryRun?: boolean; readonly byName?: boolean },
  ): Promise<Write>;
  updateSecret(secret: SecretBody, read: ObjectVersion, options?: { readonly echo: boolean }): Promise<Write>;
  deleteSecret(read: ObjectName & ObjectVersion): Promise<Write>;
  /** Deployments, StatefulSets and DaemonSets. */
  listWorkloads(namespace?: string): Promise<Result<Workload[]>>;
  /** Argo Rollouts. There are none in a cluster without Argo's CRD. */
  listRollouts(namespace?: string): Promise<Result<Workload[]>>;
  listPods(namespace: string): Promise<Result<Pod[]>>;
  /** Only if the workload is still at the version read. */
  restartWorkload(workload: Workload, restart: Restart): Promise<Write>;
  /** The `spec` of an admission policy or its binding. */
  getAdmissionSpec(kind: AdmissionKind, name: string): Promise<Read<unknown>>;
  /** The SecretReplication CRD. */
  getDefinition(): Promise<Read<Definition>>;
  listResources(): Promise<Result<ReplicationResource[]>>;
  getResource(name: ObjectName): Promise<Read<ReplicationResource>>;
  /** Through the status subresource, if the resource is still at the version read. */
  writeStatus(resource: ReplicationResource, status: ResourceStatus): Promise<Write>;
  /** Whether this identity has the right. Without a `namespace`, in all of them. */
  allows(right: Right): Promise<Result<boolean>>;
}

/** Never throws. Reads may lag, and lists may lag by minutes. Without `reach`, a call stays at home. */
export interface SecretsManager {
  /** A secret that is scheduled for deletion is `found`, with `deleted` set. */
  describe(nameOrArn: string, reach?: Reach): Promise<Read<SecretDescription>>;
  /** At least the secrets whose names have the prefix and that carry the tag keys. */
  list(
    filter: {
      readonly prefix: string;
      readonly tagKeys: readonly string[];
    },
    reach?: Reach,
  ): Promise<Result<SecretDescription[]>>;
  /** `absent` when the secret or the version is gone, or deletion is scheduled. */
  getValue(arn: string, versionId: string, reach?: Reach): Promise<Read<ManagedValue>>;
}

/** Never throws. Reads may lag, and the pages of a path are no snapshot. Only `open` and `openPage` decrypt. */
export interface ParameterStore {
  /** `selector` is a version or a label. `absent` when the parameter, or only that, is missing. */
  describe(name: string, selector: number | string | undefined, reach: Reach): Promise<Read<Parameter>>;
  open(name: string, version: number, reach: Reach): Promise<Read<OpenParameter>>;
  /** Of the parameters at any depth below the path. */
  describePage(
    path: string,
    token: string | undefined,
    reach: Reach,
  ): Promise<Result<ParameterPage<Parameter>>>;
  openPage(
    path: string,
    token: string | undefined,
    reach: Reach,
  ): Promise<Result<ParameterPage<OpenParameter>>>;
}

export interface Item<T = unknown> {
  /** Random and new on each write. */
  readonly version: string;
  /** Plain JSON. */
  readonly body: T;
  /** Set on an item that was stored in an earlier format. */
  readonly format?: 1;
}

/** A consistent key-value store. Throws `ProblemError` when it fails. */
export interface Table {
  /** One answer per key, in order. */
  get(keys: readonly string[]): Promise<(Item | undefined)[]>;
  /**
   * Writes only if the stored version is `expected` (or, for `undefined`, there is no item). False means that
   * someone else wrote last: this write may have landed before theirs, and its answer been lost.
   */
  put(key: string, item: Item, expected: string | undefined): Promise<boolean>;
  delete(key: string): Promise<void>;
}

/** Throws `ProblemError` unless every job was accepted. */
export interface Queue {
  send(jobs: readonly Job[]): Promise<void>;
  /** Not before `delayMs`, which is at most 15 minutes. */
  sendLater(job: Job, delayMs: number): Promise<void>;
}

export interface EventBus {
  /** Throws `ProblemError` unless every event was accepted. */
  publish(events: readonly SecretcastEvent[]): Promise<void>;
}

type LogFields = Readonly<Record<string, unknown>>;

export interface Telemetry {
  info(message: string, fields: LogFields): void;
  problem(problem: Problem, fields?: LogFields): void;
  measure(measurement: Measurement): void;
}

export interface Ports {
  /** Connects on first use; a failure to connect is the problem of the call that met it. */
  readonly cluster: (config: ClusterConfig) => Cluster;
  readonly secretsManager: SecretsManager;
  readonly parameterStore: ParameterStore;
  readonly table: Table;
  readonly queue: Queue;
  readonly events: EventBus;
  readonly telemetry: Telemetry;
  /** Epoch milliseconds. */
  readonly now: () => number;
  readonly randomId: () => string;
}
