// A job is a hint: it names what to look at, and never carries a value.
import type { Author } from './history.js';

/** A replication's name. For a member of a set, a slash and the id of its source follow. */
export type UnitId = string;

export const unitId = (replication: string, member?: string): UnitId =>
  member === undefined ? replication : `${replication}/${member}`;

export const replicationOf = (unit: UnitId): string => unit.replace(/\/.*/, '');

/** The most edits that one job attributes. The repair covers every copy regardless. */
export const MAX_EDITS = 50;

interface AnyJob {
  /** Follows one change through the logs. A job passes it on to those that it sends. */
  readonly changeId?: string;
  /** How many jobs led to this one since an event or a timer. */
  readonly hops?: number;
  /** Set on a timer. One that its record no longer names is dropped. */
  readonly wakeAt?: number;
  /** When the hint was received. Work that began later has covered it. */
  readonly hintedAt?: number;
}

/** What an event said of one source. */
export interface SourceHint {
  readonly id: string;
  readonly name: string;
  /** Given only when what the unit follows moved to this version. */
  readonly version?: string;
  readonly rotation?: 'failed' | 'succeeded';
  readonly author?: Author;
}

/** One `wait`, and the part of the fleet that it asks about. */
export interface Request {
  readonly id: string;
  readonly cluster?: string;
  readonly namespace?: string;
}

export interface CoordinateJob extends AnyJob {
  readonly kind: 'coordinate';
  readonly unit: UnitId;
  /** `refresh` also has copies read back. `confirm` asks for a read of the source that cannot predate the deploy. */
  readonly cause: 'event' | 'sweep' | 'refresh' | 'timer' | 'confirm' | 'progress';
  /** When the event says that the source changed. */
  readonly changedAt?: number;
  readonly source?: SourceHint;
  readonly request?: Request;
  /** Approves this very halt, and no later one. */
  readonly resume?: { readonly revision: number; readonly wave: number };
  /** Approves the held change that has this id. */
  readonly approve?: string;
  /** The cluster whose delivery record, or whose prune record, has news. */
  readonly delivered?: string;
  readonly pruned?: string;
}

export interface Edit {
  readonly namespace: string;
  /** As `qualifiedName` gives it. */
  readonly name: string;
  /** Only an audit event names a user. */
  readonly by?: string;
  readonly at?: number;
}

interface LaneJob extends AnyJob {
  readonly unit: UnitId;
  readonly cluster: string;
  readonly lane: string;
}

export interface DeliverJob extends LaneJob {
  readonly kind: 'deliver';
  /** `release` does only what the record asks for. `continue` goes on where time ran out. */
  readonly cause: 'release' | 'event' | 'sweep' | 'recheck' | 'continue';
  /** The job's scope: nothing outside this namespace is thought to have changed. */
  readonly namespace?: string;
  readonly edits?: readonly Edit[];
}

export interface RestartJob extends LaneJob {
  readonly kind: 'restart';
}

export interface PruneJob extends AnyJob {
  readonly kind: 'prune';
  readonly cluster: string;
  /** The id of the held deletes that someone approved. */
  readonly approve?: string;
}

export interface SweepJob extends AnyJob {
  readonly kind: 'sweep';
  readonly cluster: string;
}

export interface NamespaceJob extends AnyJob {
  readonly kind: 'namespace';
  readonly cluster: string;
  readonly namespace: string;
  /** It was there before and still is, so only its labels can matter. */
  readonly isEdit: boolean;
}

export interface PollJob extends AnyJob {
  readonly kind: 'poll';
  readonly lane: string;
  readonly units: readonly UnitId[];
}

export interface ExpandJob extends AnyJob {
  readonly kind: 'expand';
  readonly replication: string;
  /** `copy` makes `source` a member because it has a copy, whatever has become of it. */
  readonly cause: 'event' | 'sweep' | 'refresh' | 'timer' | 'copy';
  readonly changedAt?: number;
  readonly source?: SourceHint;
  readonly request?: Request;
}

export interface DiscoverJob extends AnyJob {
  readonly kind: 'discover';
  readonly cluster: string;
}

export interface ReportJob extends AnyJob {
  readonly kind: 'report';
  readonly replication: string;
  readonly attempts?: number;
}

/** The cluster's audit feed brought back one of the worker's probes. */
export interface HeartbeatJob extends AnyJob {
  readonly kind: 'heartbeat';
  readonly cluster: string;
  readonly at: number;
}

export interface CheckJob extends AnyJob {
  readonly kind: 'check';
  readonly subject: 'cluster' | 'source';
  readonly name: string;
}

export interface ReconnectJob extends AnyJob {
  readonly kind: 'reconnect';
}

export type Job =
  | CoordinateJob
  | DeliverJob
  | RestartJob
  | PruneJob
  | SweepJob
  | NamespaceJob
  | PollJob
  | ExpandJob
  | DiscoverJob
  | ReportJob
  | HeartbeatJob
  | CheckJob
  | ReconnectJob;

/** What a log line says of the job that it is about. */
export const namesIn = (job: Job): Record<string, string | undefined> => ({
  changeId: job.changeId,
  job: job.kind,
  replication: 'unit' in job ? replicationOf(job.unit) : 'replication' in job ? job.replication : undefined,
  cluster: 'cluster' in job ? job.cluster : undefined,
});
