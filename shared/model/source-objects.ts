// What a source reads in a cluster, whatever its kind.
import type { ObjectName, SecretMetadata } from './kubernetes.js';
import { type Selector, selects } from './selector.js';

export interface SourceObjects extends Omit<ObjectName, 'name'> {
  readonly cluster: string;
  /** Of the one object, which is also the source's name. */
  readonly name?: string;
  /** Of a set. */
  readonly selector?: Selector;
}

/** Whether the source reads objects of this kind in this namespace, whatever their names. */
export const readsIn = (
  objects: SourceObjects,
  cluster: string,
  { objectKind, namespace }: Omit<ObjectName, 'name'>,
): boolean =>
  objects.cluster === cluster && objects.namespace === namespace && objects.objectKind === objectKind;

export const isInSet = (objects: SourceObjects, cluster: string, object: SecretMetadata): boolean =>
  objects.selector !== undefined && readsIn(objects, cluster, object) && selects(objects.selector, object);
