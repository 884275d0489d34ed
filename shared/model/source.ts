import type { StringMap } from './kubernetes.js';
import type { Problem } from './problem.js';
import type { Read, Result } from './result.js';
import type { Sealed, SecretData } from './sealed.js';
import type { BoundSource } from './unit.js';

/** What Secrets Manager says about a secret, without its value. */
export interface SecretDescription {
  readonly arn: string;
  readonly name: string;
  readonly tags: StringMap;
  /** Staging label to version id. */
  readonly stages: StringMap;
  /** `LastChangedDate` in epoch milliseconds; 0 if none is given. */
  readonly changedAt: number;
  /** Scheduled for deletion. */
  readonly deleted: boolean;
}

export interface ManagedValue {
  readonly kind: 'text' | 'binary';
  readonly bytes: Sealed;
}

/** What Parameter Store says about one version of a parameter, without its value. */
export interface Parameter {
  readonly name: string;
  readonly version: number;
  /** `LastModifiedDate` in epoch milliseconds. */
  readonly changedAt: number;
}

export interface OpenParameter extends Parameter {
  readonly value: Sealed;
}

/** A page may be empty, and yet not be the last. */
export interface ParameterPage<T extends Parameter> {
  readonly parameters: readonly T[];
  readonly next: string | undefined;
}

/** One version of a source, as keys. Only a source in a cluster has metadata. */
export interface SourceValue extends Partial<Content> {
  readonly data: SecretData;
  /** With this, `type` is only for a copy that has this key. */
  readonly typeKey?: string;
  /** Such as those of a binary value that is a JSON object. They are its keys only if the replication asks for one. */
  readonly members?: SecretData;
}

/** What every copy of one source, or of one merge, should hold, before our marks are added. */
export interface Content {
  readonly type: string;
  readonly data: SecretData;
  readonly labels: StringMap;
  readonly annotations: StringMap;
  /** What each source supplied, if it is merged or read by templates. */
  readonly parts?: readonly SecretData[];
  /** Set when a template reads its target. `data` then has only a stand-in for each such key. */
  readonly byTarget?: {
    /** The keys that the templates see. */
    readonly inputs: SecretData;
    render(cluster: string, namespace: string): Result<Content>;
  };
}

export interface SourceVersion {
  readonly id: string;
  /** Absent when the source is gone, or was never read. */
  readonly version?: string;
  /** Tells a source from an earlier one of its name, if the version does not. */
  readonly address?: string;
  /**
   * A source is `deselected` when it exists, but no longer has the tags or labels of its set. It is `lost` when its
   * store, such as a cluster, was made again without it.
   */
  readonly gone?: 'deleted' | 'deselected' | 'lost';
}

/** What makes the absence of a source count as its deletion. */
export interface Provenance {
  /** The store in which the source was last seen. */
  readonly storeId?: string;
  /** Set when no record says that this store ever had the source. */
  readonly storeCreatedAt?: number;
}

/** What one read of a source's metadata said. */
export interface Observation extends SourceVersion, Provenance {
  readonly changedAt: number;
  /** The version that this one replaced, if the source says. */
  readonly previous?: string;
  /** A problem that is reported, but does not keep this version from being delivered. */
  readonly warning?: Problem;
}

/** The version that a source is taken to be at. */
export interface AcceptedVersion extends SourceVersion, Provenance {
  readonly pin: string;
  readonly changedAt: number;
  /** Versions known to have come before this one. */
  readonly earlier?: readonly string[];
  /** Something else was seen, which may have been a lagging read. */
  readonly unconfirmed?: {
    readonly seen: string;
    readonly confirmAt: number;
    readonly since?: number;
    /** The read of a source that never rests, which is accepted at `confirmAt` even if no other agrees. */
    readonly late?: Observation & { readonly pin: string };
  };
}

export interface Interval {
  readonly startedAt: number;
  readonly endedAt: number;
}

/** Reads one kind of source. It never throws. */
export interface SourceClient<Spec = unknown> {
  /** How old a read of one source, and a list, may be. */
  readonly lagMs: number;
  readonly listLagMs: number;
  /** Whether a write that leaves the content as it was gives a new version, which nobody means as a rotation. */
  readonly hasIdleWrites: boolean;
  /** Whether to observe it takes many calls, so that a burst of events is to share them. Only for a kind that lags. */
  isCostly?(source: BoundSource<Spec>): boolean;
  /** Reads no value. */
  observe(source: BoundSource<Spec>): Promise<Result<Observation>>;
  /** For a kind whose store can be made again: adds the provenance to what `observe` saw. */
  trace?(
    source: BoundSource<Spec>,
    before: AcceptedVersion | undefined,
    seen: Observation,
  ): Promise<Result<Observation>>;
  /** Decides whether a read is believed, so that one that lags takes no copy back. */
  accept(
    before: AcceptedVersion | undefined,
    seen: Observation & { pin: string },
    read: Interval,
  ): AcceptedVersion;
  /** `absent` when the source no longer has this very version. */
  read(source: BoundSource<Spec>, version: SourceVersion): Promise<Read<SourceValue>>;
  /** For a kind that a deploy creates: what a plan takes for the value, while that is `SourceMissing`. */
  standIn?(source: BoundSource<Spec>): SourceValue;
  /** The members of a set, by name. One that has no value yet is `unknown`. A kind without sets has no `list`. */
  list?(set: Spec): Promise<Result<Map<string, Result<Observation>>>>;
}
