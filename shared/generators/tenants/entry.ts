import type { Replication } from '../../config/schema.js';
import type { StringMap } from '../../model/kubernetes.js';
import type { Problem } from '../../model/problem.js';
import type { Declarer } from '../../model/tenants.js';

/** A resource as it was last seen. It outlives an unreachable cluster, a missing CRD and a rebuilt cluster. */
export interface TenantEntry extends Declarer {
  readonly uid: string;
  readonly resourceGeneration: number;
  readonly definitionUid: string;
  readonly namespaceLabels: StringMap;
  /** Its labels changed its grants while it was out of sight. A rebuilt cluster may just not have them yet. */
  readonly isGrantInDoubt?: true;
  /** The last spec that was accepted, before grants narrow it. A bad edit leaves it running. */
  readonly accepted?: Replication;
  /** Why the present spec is not the accepted one. */
  readonly problems: readonly Problem[];
  /** When what runs of it last changed. */
  readonly generation: number;
}

/** The part of a resource that the grants allow. */
export type TenantReplication = Replication & {
  readonly tenancy: Declarer & {
    readonly definitionUid: string;
    /** A digest of what the grants allow it, so that a change to them is a new revision. */
    readonly grants: string;
  };
};
