import type { ClusterConfig } from './cluster.js';
import type { LiveSecret, ObjectName, SecretBody, SecretMetadata } from './kubernetes.js';
import type { SecretQuery, Write } from './ports.js';
import type { Problem } from './problem.js';
import type { Read, Result } from './result.js';
import type { Content } from './source.js';
import type { TargetKind, UnitSpec } from './unit.js';

export type Metadata = Pick<SecretMetadata, 'labels' | 'annotations'>;

export interface WantedCopy extends ObjectName {
  readonly content: Content;
  readonly marks: Metadata;
  /** Set when what has the name is not ours, and the unit may take it. */
  readonly adopt?: UnitSpec['adopt'];
  /** For keys that are in the way, and that no copy holds. */
  readonly adoptKeys?: UnitSpec['adopt'];
}

export type WriteStep =
  | { readonly kind: 'create'; readonly body: SecretBody }
  | { readonly kind: 'update' | 'adopt' | 'replace'; readonly body: SecretBody; readonly live: LiveSecret };

export type Step =
  { readonly kind: 'keep' } | { readonly kind: 'refuse'; readonly problem: Problem } | WriteStep;

export interface ApplyOptions {
  /** Asks for the data as it was stored, which an admission webhook may have changed. */
  readonly echo?: boolean;
  /** Awaited before a copy is deleted to be replaced. */
  readonly beforeDelete?: () => Promise<void>;
}

export interface StoreAddress {
  readonly cluster: ClusterConfig;
  readonly kind: TargetKind;
  /** Whose copy a name means, where several can share a place. A list of all copies needs none. */
  readonly replication?: string;
}

/** The copies of one kind in one cluster. Every write is conditional on the version that was read. */
export interface TargetStore {
  listMetadata(query: SecretQuery): Promise<Result<SecretMetadata[]>>;
  /** Pages of bounded size, from one snapshot. An `unknown` page is the last. */
  list(query: SecretQuery): AsyncIterable<Result<LiveSecret[]>>;
  getMetadata(name: ObjectName): Promise<Read<SecretMetadata>>;
  get(name: ObjectName, options?: { readonly timeoutMs: number }): Promise<Read<LiveSecret>>;
  /** Whether a copy has exactly this content, whatever its marks say. */
  holds(live: LiveSecret, content: Content): boolean;
  /**
   * The copies that writing this content would change, ours or not, each with the data that it would replace.
   * The write is planned on the first.
   */
  overlapping(live: LiveSecret, content: Content): [LiveSecret, ...LiveSecret[]];
  /** The other copies that share its object. */
  neighbours(live: LiveSecret): LiveSecret[];
  /** The most data that one write of this content may carry. */
  writeBytes(content: Content): number;
  plan(wanted: WantedCopy, live: LiveSecret | undefined): Step;
  apply(step: WriteStep, options?: ApplyOptions): Promise<Write>;
  /** Rewrites a copy's labels and annotations, and keeps its data. */
  relabel(copy: SecretMetadata, metadata: Metadata): Promise<Write>;
  remove(copy: SecretMetadata): Promise<Write>;
}
