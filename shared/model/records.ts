// What the table holds. None of it is, or is derived from, a secret value. Times are epoch milliseconds.
import type { SecretcastEvent } from './events.js';
import type { History } from './history.js';
import type { Request, UnitId } from './job.js';
import type { ObjectName, StringMap } from './kubernetes.js';
import type { Problem } from './problem.js';
import type { RestartReport, RestartState } from './restarts.js';
import type { FormerScope } from './scope.js';
import type { AcceptedVersion, SourceVersion } from './source.js';
import type { TargetKind, UnitSpec, UnitTarget } from './unit.js';

/** Where the head keeps one cluster's tenant resources. Without it, nothing is known of them. */
export interface Registry {
  readonly cluster: string;
  readonly generation: number;
  readonly definitionUid: string;
  readonly keys: readonly string[];
  /** Clusters in which this change, or an earlier one that was not followed up, may have left copies unwanted. */
  readonly prunes: readonly string[];
}

/** A cluster that did not answer. */
export interface Outage {
  readonly problem: Problem;
  /** When it is next tried. */
  readonly probedUntil: number;
}

export interface Head {
  /** By cluster, where only an earlier config had copies, until the last of them is seen to be gone. */
  readonly formerScopes?: Readonly<Record<string, readonly FormerScope[]>>;
  /** Rises with every deploy, a rollback included. */
  readonly generation: number;
  /** The generation that first wrote to this table. */
  readonly firstGeneration: number;
  readonly deployedAt: number;
  readonly snapshotKey: string;
  readonly registries?: readonly Registry[];
  /** By replication, the snapshot that lists a set's members. */
  readonly rosters?: StringMap;
  readonly outages?: Readonly<Record<string, Outage>>;
}

export interface Retry {
  readonly attempts: number;
  /** When the one pending timer fires. */
  readonly wakeAt?: number;
}

/** What a change of source is judged by. It describes key names, in short digests, and no value. */
export interface Shape {
  readonly keys: readonly string[];
  /** It has no key, or only empty values. */
  readonly isBlank: boolean;
  /** It has only the key that a value gets when it is not an object. */
  readonly isPlain: boolean;
  /** Each certificate and the private key that belongs to it. */
  readonly pairs: readonly (readonly [certificate: string, key: string])[];
  /** Of what each source supplied, where the copy alone would not show that one was emptied. */
  readonly parts?: readonly Shape[];
}

export type Guard = 'keys' | 'pairs';

export interface Revision {
  /** Of the job that first saw it. Its deliveries and receipts are logged under this id. */
  readonly changeId?: string;
  /** Only rises, even when the table is lost, since it is never behind the clock. */
  readonly sequence: number;
  readonly changedAt: number;
  readonly spec: UnitSpec;
  /** In the order of the spec's sources. */
  readonly sources: readonly SourceVersion[];
  /** Later versions that give the same content, and may be the only ones that can still be read. */
  readonly equivalent?: readonly SourceVersion[];
  /** False when no good value is known, so that it writes no copy. */
  readonly hasContent: boolean;
  /** Of its content, or else of the last good one. */
  readonly shape?: Shape;
  /** Some copy has had that shape, whatever the latest reports say. */
  readonly wasTaken?: true;
  /** The checks that each delivery must make against the live copies, because no record said what those hold. */
  readonly guards: readonly Guard[];
  /** How many revisions in a row before it were superseded while they were being delivered. */
  readonly interruptions?: number;
  /** The clusters to which this is the released revision. */
  readonly clusters: readonly string[];
}

export interface Rollout {
  readonly wave: number;
  /** The wave's timeout counts from this, so it moves on by any time for which the timeout stood still. */
  readonly startedAt: number;
  /** The timeout has stood still since then. */
  readonly stoppedAt?: number;
  readonly soakUntil?: number;
  /** The round that checks the wave again, after its soak or a source fault. */
  readonly recheckRound?: number;
  /** The source held the wave back from then, and no check has begun since. The wave needs one before it passes. */
  readonly sourceFaultAt?: number;
  readonly halted?: true;
  /** Since when the last wave has been waiting, through this revision and those that it superseded. */
  readonly heldSince?: number;
  readonly stalled?: true;
  /** Workloads that were restarted since then must stay available. Unlike `heldSince`, it outlasts a broken source. */
  readonly watchedSince?: number;
}

/** Versions that did not become a revision. An approval names `id`. */
export interface Refusal {
  readonly id: string;
  readonly sources: readonly SourceVersion[];
  readonly problem: Problem;
}

export interface SourceState {
  readonly accepted: readonly AcceptedVersion[];
  readonly observedAt: number;
  readonly problems: readonly Problem[];
  /** The problems of sources that were read all the same. They are reported, and hold nothing back. */
  readonly warnings?: readonly Problem[];
  /** A read may not show a hinted change yet, so the source is observed again. `eagerSince` if a version was named. */
  readonly awaited?: { readonly until: number; readonly eagerSince?: number };
  readonly refused?: Refusal;
  /** The accepted versions have yet to be judged, at this time or, with 0, on the next retry. */
  readonly undecidedUntil?: number;
  /** The last deploy after which a read too late to lag behind it was made, or is due at `dueAt`. */
  readonly confirmed?: { readonly generation: number; readonly dueAt?: number };
  readonly failedRotations: readonly string[];
  /** When a sweep found a change that no event had announced. */
  readonly missedAt?: number;
}

export interface WaitRequest extends Request {
  readonly receivedAt: number;
  readonly round: number;
  /** Set once a read is sure to have seen the source as it was when asked. */
  readonly revision?: number;
}

/** A round asks for copies to be read back. A delivery answers every round up to the one that it records. */
export interface Rounds {
  readonly latest: number;
  /** The last that was for every copy. */
  readonly full: number;
  readonly requests: readonly WaitRequest[];
}

/** The states of the newest revision for which an event is in the outbox or was sent. */
export interface Announced {
  readonly completed?: true;
  readonly restarted?: true;
  readonly failing?: true;
  readonly haltedWave?: number;
  readonly failedRotations?: readonly string[];
}

export interface CopyCounts {
  readonly copies: number;
  readonly current: number;
}

export interface Expiry {
  readonly at: number;
  readonly source: string;
  readonly key: string;
}

/** What a delivery tells its unit. */
export interface DeliveryReport extends CopyCounts, RestartReport {
  readonly revision: number;
  readonly round: number;
  /** Whether the namespaces and copies could be listed. */
  readonly listed: boolean;
  /** Its source was gone, so it wanted only the copies that it had. */
  readonly isClosed?: true;
  /** It has copies there that it does not want. */
  readonly hasStrays?: true;
  /** A copy needed the value, and the source did not give it. */
  readonly isSourceUnread?: true;
  readonly problems: readonly Problem[];
  /** Counts for the namespaces that `wait` asked about, if they have copies. */
  readonly namespaces: readonly (CopyCounts & { readonly name: string })[];
  /** One verified copy, with which a new version of the source can be compared. */
  readonly witness?: ObjectName & { readonly version: string };
  /** Why one of the revision's guards stopped it. */
  readonly refusal?: Problem;
  readonly expiry?: Expiry;
  readonly missedAt?: number;
}

export interface UnitRecord extends Retry {
  readonly generation: number;
  readonly source: SourceState;
  /** The newest, then older ones that are still released somewhere. */
  readonly revisions: readonly [Revision, ...Revision[]];
  readonly rollout: Rollout;
  readonly rounds: Rounds;
  /** By cluster. With these, no job reads more than one cluster's records. */
  readonly reports: Readonly<Record<string, DeliveryReport>>;
  readonly pruneProblems: Readonly<Record<string, readonly Problem[]>>;
  /** With `restart`: clusters that it no longer selects, where no `prune` has looked for its copies since. */
  readonly leaving?: readonly string[];
  readonly behindSince?: number;
  readonly history?: History;
  readonly announced: Announced;
  /** Stored with the change that causes them, and cleared once sent, so a crash loses neither. */
  readonly outbox: readonly SecretcastEvent[];
  readonly dispatchDue?: true;
  readonly publishAttempts?: number;
}

/** The recent repairs of one copy. */
export interface Repairs {
  /** The last three. */
  readonly times: readonly number[];
  readonly count: number;
  /** Who last changed the copy. */
  readonly by?: string;
  /** It differs again, and has not been repaired yet. */
  readonly isDue?: true;
  /** The user whom an audit event named for the change that awaits its repair. */
  readonly editor?: string;
  /** The copy, once it has had to be repaired too often. */
  readonly contended?: string;
}

export interface DeliveryRecord extends Retry, Omit<DeliveryReport, keyof RestartReport> {
  /** The unit's, when this was written. */
  readonly generation: number;
  /** When the last pass over all namespaces began. */
  readonly listedAt: number;
  /** The last pass, if it covered one namespace. */
  readonly lastScope?: { readonly namespace: string; readonly startedAt: number };
  readonly targetKind?: TargetKind;
  readonly targets: readonly UnitTarget[];
  /**
   * By digest, the namespace selectors that are known not to be typos. A `harmless` one has never matched, but was
   * seen to leave no copy behind.
   */
  readonly selectors: Readonly<Record<string, 'matched' | 'harmless'>>;
  /** For each place, the version of the copy that was verified there, or why there is none. */
  readonly places: StringMap;
  /** Of the copies that were verified. */
  readonly shape?: Pick<Shape, 'keys' | 'isPlain'>;
  readonly repairs: Readonly<Record<string, Repairs>>;
  readonly restarts?: RestartState;
}

export type HoldReason = 'budget' | 'selector' | 'rebuilt' | 'moved' | 'unlabelled';

/** The deletes of one replication in one cluster that wait for approval. */
export interface HeldDeletes {
  readonly id: string;
  readonly replication: string;
  /** Without it, the copies are held whichever budget would pay for them. */
  readonly budget?: string;
  readonly reason: HoldReason;
  readonly count: number;
  /** What an approval releases. Capped, so that more may need another approval. */
  readonly copies: readonly { readonly subject: string; readonly uid: string }[];
}

export interface PruneRecord extends Retry {
  readonly startedAt: number;
  /** When the last run began that could list every copy. */
  readonly listedAt?: number;
  /** `unit` is the one whose status shows it. */
  readonly problems: readonly { readonly unit?: UnitId; readonly problem: Problem }[];
  readonly held: readonly HeldDeletes[];
  readonly approvedUids: readonly string[];
  /** In a cluster that is drained, the ids of approved holds that had too many copies to list. */
  readonly approvedDrains?: readonly string[];
  /** The units with `restart` that no longer select this cluster, but still have a copy in it. */
  readonly unremoved?: readonly UnitId[];
  /** Units that have yet to be told that their problems changed. */
  readonly untold?: readonly UnitId[];
}

/** For each copy that a budget paid for lately, by a digest of its UID: when its delete was last allowed. */
export type Ledger = Readonly<Record<string, number>>;

export interface SweepRecord extends Retry {
  readonly startedAt: number;
  /** It stood in for an event, or for such a sweep that failed. */
  readonly isForEvent?: true;
  readonly problems: readonly Problem[];
  /** By shard, a digest of the namespaces and copies at a time when every delivery record agreed with them. */
  readonly shards: StringMap;
  /** How many copies it saw. Absent when some could not be listed. */
  readonly copies?: number;
  readonly notices?: readonly Problem[];
  /** When the first probe was sent that the audit feed is not known to have brought back. */
  readonly unansweredSince?: number;
}

export interface HeartbeatRecord {
  readonly receivedAt: number;
}

export interface SetRecord extends Retry {
  readonly generation: number;
  readonly problems: readonly Problem[];
  /** By name, the sources that an event spoke of, each with the time after which a read cannot lag behind it. */
  readonly awaited: Readonly<Record<string, number>>;
  /** A listing is due then. */
  readonly listAt?: number;
  /** When the last listing that succeeded began. */
  readonly listedAt: number;
  /** The ids of the latest waits. A listing has followed each, unless there are problems. */
  readonly requests: readonly string[];
  readonly missedAt?: number;
}

export interface DiscoveryRecord extends Retry {
  readonly startedAt: number;
  readonly problems: readonly Problem[];
  /** The generation of the cluster's registry whose follow-up jobs were all sent. */
  readonly announced?: number;
}

export interface SourceCheck {
  readonly problems: readonly Problem[];
}

/** The problems of each link. One that was not tried is absent. */
export interface ClusterCheck {
  readonly reach: readonly Problem[];
  readonly rights?: readonly Problem[];
  readonly policies?: readonly Problem[];
  readonly definition?: readonly Problem[];
  readonly probedAt?: number;
}
