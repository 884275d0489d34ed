// How each kind of source reads EventBridge's events. A new kind does not compile until it is listed here.
import { ecrChanges } from './ecr/events.js';
import type { SourceChange } from './kind.js';
import type { KindName, Specs } from './kinds.js';
import { parameterStoreChanges, trimParameterEvent } from './parameter-store/events.js';
import { secretsManagerChanges, trimSecretEvent } from './secrets-manager/events.js';

interface EventReader<Spec> {
  readonly changesIn: (event: unknown, now: number) => readonly SourceChange<Spec>[];
  /** The part of an event that a spoke may send home. Without this, the kind's events are not forwarded. */
  readonly trim?: (event: unknown) => object | undefined;
}

export const EVENT_READERS: { [Name in KindName]: EventReader<Specs[Name]> } = {
  secretsManager: { changesIn: secretsManagerChanges, trim: trimSecretEvent },
  // Its changes come from audit logs and watches, through `hints/cluster-writes.ts`.
  kubernetes: { changesIn: () => [] },
  parameterStore: { changesIn: parameterStoreChanges, trim: trimParameterEvent },
  ecr: { changesIn: ecrChanges },
};
