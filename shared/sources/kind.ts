import type { KnownClusters } from '../config/checks/selector.js';
import type { Findings, Path } from '../config/finding.js';
import type { SourceHint } from '../model/job.js';
import type { ObjectName } from '../model/kubernetes.js';
import type { AwsPlace, Reach } from '../model/place.js';
import type { ClusterConfig } from '../model/cluster.js';
import type { SourceVersion } from '../model/source.js';
import type { SourceObjects } from '../model/source-objects.js';
import type { BoundSource } from '../model/unit.js';

/** What a kind may know of the config. */
export interface Surroundings {
  /** The installation's. */
  readonly name: string;
  readonly home?: AwsPlace;
  readonly clusters: readonly ClusterConfig[];
}

export interface Rollback {
  /** The words of a command, unquoted. */
  readonly command?: readonly string[];
  readonly advice?: string;
}

/** The parts of the deployment's place that are known. */
export type Home = Partial<AwsPlace>;

/** What a set's declaration says of its members before any is found. */
export interface SetTerms {
  /** All their names, if it spells them out. */
  readonly names?: readonly string[];
  /** Each goes to a namespace of its own, so their copies may share a name. */
  readonly isOnePerNamespace?: boolean;
  /** Tags choose them and nothing places them, so it may mean one secret whose name is not known. */
  readonly isByTags?: boolean;
}

/** The shape of CDK's `EventPattern`, in which `detailType` stands for `detail-type`. */
export interface EventPattern {
  readonly source: string[];
  readonly detailType: string[];
  readonly detail?: Record<string, unknown>;
}

export interface AwsService<Spec> {
  /** As messages name it. */
  readonly title: string;
  /** One EventBridge rule each, by its id, in every place where the service is read. */
  readonly patterns: Readonly<Record<string, EventPattern>>;
  /** What follows where no trail records its calls, if its events need one. */
  readonly withoutTrail: string | undefined;
  reachOf(spec: Spec): Reach;
}

export interface InCluster<Spec> {
  objectsOf(spec: Spec): SourceObjects;
  /** The same declaration in another cluster, for `formerly`. */
  movedTo(spec: Spec, cluster: string): Spec;
}

/**
 * The pure half of a kind of source, so that ingest and the construct import no client.
 * A member that may be undefined is still required, so that a new kind has to answer it.
 */
export interface SourceKind<Spec> {
  /** The service in which the worker reads it, at home or through a spoke. */
  readonly aws: AwsService<Spec> | undefined;
  /** If its secrets are objects in a cluster. RBAC, audit filters and watches follow from this. */
  readonly inCluster: InCluster<Spec> | undefined;
  /** What messages call one such source, if its name is not meant for a copy. */
  readonly unnamedAs: string | undefined;
  /** Why its copies must not wait in a rollout, if they must not. */
  readonly whyNoRollout: string | undefined;
  /** The rules that its schema cannot express. */
  check(path: Path, spec: Spec, clusters: KnownClusters): Findings;
  /** A name that says where its secret is must agree with where the secret is read. */
  checkPlace(path: Path, spec: Spec, home: Home): Findings;
  /** Undefined unless `spec` chooses a set. */
  setIn(spec: Spec): SetTerms | undefined;
  /** The name of the one secret that `spec` means. Undefined for a set. */
  nameOf(spec: Spec): string | undefined;
  /** A secret's id is this, and then its name. */
  idPrefix(spec: Spec): string;
  /**
   * Whether a secret of this name could be the source, or in the set. Tags and labels are not considered. The name
   * may come from a copy's mark, which anyone who edits the copy can set to any text.
   */
  mayRead(spec: Spec, name: string, surroundings: Surroundings): boolean;
  /** Whether a glob in a tenant's grant covers this name. A kind that cannot be granted says no. */
  isGranted(glob: string, name: string, surroundings: Surroundings): boolean;
  bind(spec: Spec, name: string): Pick<BoundSource, 'pin' | 'location'>;
  /** The name of a member's copies, and their only namespace, as far as the set says. */
  placeOf(spec: Spec, name: string): Partial<ObjectName>;
  /** How a person takes the source from what it is now back to an earlier version. */
  rollBack(spec: Spec, name: string, now: SourceVersion, earlier: SourceVersion): Rollback;
}

/** What one event says may have changed. */
export interface SourceChange<Spec> {
  /** Undefined when it may be any secret in some place. */
  readonly name: string | undefined;
  readonly changedAt: number;
  /** Undefined when a source that is declared so is not concerned. It has a `name` if the source's is another. */
  hintFor(spec: Spec, surroundings: Surroundings): Partial<Omit<SourceHint, 'id'>> | undefined;
}
