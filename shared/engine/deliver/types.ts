// What the steps of a delivery hand each other.
import type { Edit, Job } from '../../model/job.js';
import type { LiveSecret, ObjectName, ObjectVersion } from '../../model/kubernetes.js';
import type { Problem } from '../../model/problem.js';
import type { Result } from '../../model/result.js';
import type { Content } from '../../model/source.js';
import type { WriteStep } from '../../model/target.js';
import type { Assignment } from '../copies/assignment.js';
import type { Origin } from '../copies/marks.js';
import type { Claimant } from '../copies/ownership.js';
import type { RepairAttempt, RepairLog } from './repairs.js';
import type { Replacements } from './replacements.js';

/** Resolves with whether a write may be made. Make one after the read that the write rests on. */
export type Fence = () => Promise<boolean>;

/** What stays the same throughout a pass. */
export interface Pass extends Assignment, Claimant {
  readonly origin: Origin;
  /** Reads the value when a copy first needs it. */
  readonly content: () => Promise<Result<Content>>;
  readonly newFence: () => Fence;
  readonly repairs: RepairLog;
  /** Who changed a copy, by `NAMESPACE/NAME`, as far as the audit events said. */
  readonly edits: ReadonlyMap<string, Edit>;
  readonly replacements: Replacements;
}

/** One place, as it was read. */
export interface Situation {
  readonly place: ObjectName;
  readonly live: LiveSecret | undefined;
  readonly content: Content;
  readonly isSameData: boolean;
  /** The place was verified at this revision, so someone else has changed it. */
  readonly isRepair: boolean;
  /** It is written anyway, so marks that would not be worth a write may change too. */
  readonly isWritten?: boolean;
  /** It is deleted and made again, so for a moment there is none. */
  readonly isReplaced?: boolean;
}

export interface Failure {
  /** An `unanswered` write may still land. */
  readonly state: 'failed' | 'unanswered';
  readonly problem: Problem;
  /** The fault is the revision's, and not this copy's. */
  readonly isRefusal?: true;
  /** It is a repair that waits for its turn, and needs no retry before then. */
  readonly hasTimer?: true;
  /** What may end the failure. */
  readonly job?: Job;
}

interface Success {
  readonly state: 'current';
  readonly version: ObjectVersion;
  readonly write?: WriteStep['kind'];
  /** It was written with a restart mark. */
  readonly isRestartDue?: boolean;
}

/** What became of one wanted place. */
export type Verdict = (Success | Failure | { readonly state: 'untried' | 'namespaceGone' }) & {
  readonly repair?: RepairAttempt;
};

export type Outcome = Verdict & { readonly place: ObjectName };

export const failed = (problem: Problem): Failure => ({ state: 'failed', problem });

export const current = ({ uid, resourceVersion }: ObjectVersion): Success => ({
  state: 'current',
  version: { uid, resourceVersion },
});

export const wasWritten = (outcome: Outcome): boolean =>
  outcome.state === 'current' && outcome.write !== undefined;
