// What the engine runs. Replications, set members and tenants' resources all compile to units.
import type { Job, UnitId } from './job.js';
import type { ObjectKind, StringMap } from './kubernetes.js';
import type { Selector } from './selector.js';

export interface KeyChoice {
  readonly keys?: readonly string[];
  readonly rename?: StringMap;
}

/** What an entry of a merge does to its own keys. */
export interface EntryShaping extends KeyChoice {
  readonly keyCase?: 'upper' | 'lower';
  readonly keyPrefix?: string;
  /** Its keys replace those of earlier entries. */
  readonly override?: boolean;
}

/** One secret. Only the folder of its kind knows what is in `spec`. */
export interface BoundSource<Spec = unknown> extends EntryShaping {
  readonly kind: string;
  /** As marks, receipts and problems give it. */
  readonly id: string;
  readonly name: string;
  /** What is followed of it. A merge may follow two labels of one secret. */
  readonly pin: string;
  /** `CLUSTER/NAMESPACE/NAME`, if it is in a cluster, where a target could name it. */
  readonly location?: string;
  /** It is found by its tags, so one that loses them is missing, and has not merely left a set. */
  readonly isSole?: true;
  readonly spec: Spec;
}

export interface UnitTarget {
  readonly objectKind?: ObjectKind;
  readonly clusters: Selector;
  readonly namespaces: Selector;
  /** The only one of those namespaces that gets a copy. */
  readonly namespace?: string;
  readonly name: string;
}

export interface ContentSpec extends KeyChoice {
  readonly template?: StringMap;
  readonly type?: string;
  readonly labels?: StringMap;
  readonly annotations?: StringMap;
  readonly copyLabels?: readonly string[];
  readonly copyAnnotations?: readonly string[];
  /** It takes keys of a secret source to where more people can read them, so no private key may be among them. */
  readonly isExposed?: boolean;
  /** By cluster, for templates that read them. As part of the spec, a change to them is a new revision. */
  readonly clusterLabels?: Readonly<Record<string, StringMap>>;
}

/** A copy is a whole object, or some keys in an object that someone else owns. */
export type TargetKind = 'secret' | 'configMap' | 'secretKeys' | 'configMapKeys';

export const targetKindOf = (objectKind: ObjectKind, isMerged: boolean = false): TargetKind =>
  `${objectKind ? 'configMap' : 'secret'}${isMerged ? 'Keys' : ''}`;

export const objectKindIn = (kind: TargetKind): ObjectKind =>
  kind.startsWith('configMap') ? 'ConfigMap' : undefined;

export const isMergedKind = (kind: TargetKind): boolean => kind.endsWith('Keys');

/** The part of a unit that a revision keeps, so that a cluster behind a wave is still served by the old one. */
export interface UnitSpec {
  readonly sources: readonly BoundSource[];
  readonly targetKind: TargetKind;
  readonly targets: readonly UnitTarget[];
  readonly content: ContentSpec;
  readonly adopt?: boolean | 'overwrite';
  /** Confines `adopt` to one namespace. */
  readonly adoptsOnlyIn?: { readonly cluster: string; readonly namespace: string };
  readonly onSourceDeleted?: 'keep' | 'delete';
  readonly onRemoved?: 'keep' | 'delete';
  readonly holdChanges?: boolean;
  readonly restart?: boolean;
  readonly waves: readonly { readonly clusters: Selector; readonly soakMs: number }[];
  /** How long a wave, or a restart, may take. */
  readonly timeoutMs: number;
  /** Annotations that its copies get beside the usual marks. */
  readonly marks?: StringMap;
  /** A digest of the rights that it runs under. A revision that was made under other rights is checked again. */
  readonly authority?: string;
}

/** The budgets of the config and of withdrawn grants. Each tenant's namespace has one of its own. */
export const BUDGET = { config: 'config', revoked: 'revoked' } as const;

export interface Policy {
  /** Units of one lane take turns in a cluster. */
  readonly lane: string;
  /** What its deletes are paid from. */
  readonly budget: string;
  /** Whether its author may set `adopt` for any of its places, and learn who holds them. */
  readonly mayAdoptAnywhere: boolean;
  /** What its replication was called under the former names of the cluster that declares it. */
  readonly formerNames?: readonly string[];
  /** Its source is one of many that come and go. Once that is gone, it wants only the copies that it has. */
  readonly sourceMayGo: boolean;
  /** The pod template annotation by which it restarts workloads. */
  readonly stampKey: string;
  /** The series that its metrics go to. Without any, it raises no alarm. */
  readonly series: readonly ('installation' | 'replication')[];
  /** Sent whenever its status may have changed. */
  readonly statusJob?: Job;
}

/** What fills one copy name. It has its own revisions, rollout and receipts. */
export interface Unit {
  readonly id: UnitId;
  /** The public name, for marks, status, receipts and approvals. */
  readonly replication: string;
  /** Tells it from its replication's other units: the id of its source, or the values of its variables. */
  readonly member?: string;
  /** The time at which its declaration last changed. It only rises. */
  readonly generation: number;
  readonly paused: boolean;
  readonly spec: UnitSpec;
  readonly policy: Policy;
}
