import type { ClusterConfig } from './cluster.js';
import type { Job, UnitId } from './job.js';
import type { Namespace, SecretMetadata } from './kubernetes.js';
import type { Head, HoldReason } from './records.js';
import type { CopyScope } from './scope.js';
import type { Unit, UnitSpec } from './unit.js';

/** A copy, where it was found. */
export interface FoundCopy {
  readonly cluster: ClusterConfig;
  readonly namespace: Namespace;
  readonly copy: SecretMetadata;
}

/** What the declarations say of a copy, before any record is read. */
export type Ownership =
  /** Nobody may have it there, so it goes whatever its marks say. */
  | { readonly kind: 'revoked'; readonly holdReason?: HoldReason }
  /** Whoever declared it is paused or out of sight. If it may return for this very copy, no successor inherits it. */
  | { readonly kind: 'protected'; readonly mayReturn: boolean }
  | {
      readonly kind: 'ordinary';
      /** Absent when its unit no longer exists. */
      readonly owner: Unit | undefined;
      readonly budget: string;
      readonly onRemoved: UnitSpec['onRemoved'];
      /** Why its delete would need an approval, however few there are. */
      readonly holdReason?: HoldReason;
    };

/** How a copy can pass from its holder to another unit: once the holder is gone, only through `prune`, or not at all. */
export type Transfer = 'free' | 'handOver' | 'never';

/** A replication that may yet get a unit for some place. `job` finds out, unless it is paused. */
export interface Undecided {
  readonly replication: string;
  readonly job?: Job;
  /** Its units have yet to be listed. Otherwise only this copy's own source is in doubt. */
  readonly isUnlisted?: true;
}

/** All that is deployed, compiled. */
export interface Declarations extends Head {
  readonly installation: string;
  readonly clusters: readonly ClusterConfig[];
  readonly maxDeletes: number;
  readonly units: ReadonlyMap<UnitId, Unit>;
  /** The `location` of each source that the config names. These are never written. */
  readonly namedSources: ReadonlySet<string>;
  /** No record of the unit is older, unless it is left from an earlier one with its id, or a lost table. */
  firstGenerationOf(unit: Unit): number;
  /** Whether the worker's rights there cover only what the config names. */
  hasNamedAccess(cluster: ClusterConfig): boolean;
  /** Where the config and its tenants may have copies in this cluster. */
  copyScopesIn(cluster: ClusterConfig): readonly CopyScope[];
  /** The units that give copies this name, in any place. */
  unitsNaming(name: string): readonly Unit[];
  /** The other units of its replication that may want one of its places. */
  siblingsOf(unit: Unit): Unit[];
  /** The unit that the marks of one of our copies name. */
  unitOf(copy: SecretMetadata): Unit | undefined;
  /** The spec as it would have been under each former name of its sources' clusters. */
  formerSpecsOf(spec: UnitSpec): UnitSpec[];
  ownershipOf(found: FoundCopy): Ownership;
  transferOf(copy: SecretMetadata, to: Unit): Transfer;
  undecidedAbout(found: FoundCopy): Undecided[];
  /** Whether a selector makes this object a source, though it may have no unit yet. */
  selectsAsSource(cluster: string, object: SecretMetadata): boolean;
}
