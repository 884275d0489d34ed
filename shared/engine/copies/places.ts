// What a delivery remembers of each place, in so few bytes that one record holds them all.
import {
  type ObjectName,
  type ObjectVersion,
  qualifiedName,
  type StringMap,
  versionOf,
} from '../../model/kubernetes.js';
import type { CopyCounts, DeliveryRecord } from '../../model/records.js';
import { shortDigest } from '../../state/digest.js';

/** For one unit in one cluster. More would not fit in a table item. */
export const MAX_COPIES = 25_000;

/** What stands in a place that has no verified copy. A `stray` is a copy that is not wanted. */
export const MARKER = {
  failed: '!failed',
  unanswered: '!unanswered',
  untried: '!untried',
  stray: '!stray',
} as const;

const PREFIX_LENGTH = shortDigest('').length;

export const slotPrefix = (namespace: string): string => shortDigest(namespace);

export const slotOf = (place: ObjectName): string => slotPrefix(place.namespace) + qualifiedName(place);

export const nameInSlot = (slot: string): string => slot.slice(PREFIX_LENGTH);

/** While a copy's version gives the token that was recorded, it is still right, and no value need be read. */
export const tokenOf = (copy: ObjectVersion): string => shortDigest(versionOf(copy));

export const isToken = (entry: string | undefined): boolean => entry !== undefined && !entry.startsWith('!');

/** Whether the delivery verified a copy there, though that may since have come to need a repair. */
export const hasVerified = ({ places, repairs }: DeliveryRecord, slot: string): boolean =>
  isToken(places[slot]) || repairs[slot]?.isDue === true;

export const isWanted = (entry: string | undefined): boolean => entry !== undefined && entry !== MARKER.stray;

export const hasStrays = (places: StringMap, prefix: string = ''): boolean =>
  Object.entries(places).some(([slot, entry]) => entry === MARKER.stray && slot.startsWith(prefix));

export function countsOf(places: StringMap, prefix: string = ''): CopyCounts {
  const entries = Object.entries(places).flatMap(([slot, entry]) => (slot.startsWith(prefix) ? entry : []));
  return {
    copies: entries.filter(isWanted).length,
    current: entries.filter(/* guard: verified */ isToken).length,
  };
}
