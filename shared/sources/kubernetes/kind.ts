// Secrets and ConfigMaps in a cluster, as sources.
import * as z from 'zod';
import { exactlyOne } from '../../config/checks/rules.js';
import { checkClusterName, checkSelector } from '../../config/checks/selector.js';
import { optional, selectorOf, varying } from '../../config/field-schemas.js';
import {
  isValidName,
  type ObjectKind,
  type ObjectName,
  type SecretMetadata,
} from '../../model/kubernetes.js';
import { targetOf } from '../../model/marks.js';
import { allowsName, selects, spelledNames } from '../../model/selector.js';
import type { SourceChange, SourceKind } from '../kind.js';

export const kindField = z.enum(['Secret', 'ConfigMap']);

export const objectKindOf = ({ kind }: { readonly kind?: z.infer<typeof kindField> }): ObjectKind =>
  kind === 'ConfigMap' ? kind : undefined;

export const kubernetesSource = z.strictObject({
  cluster: varying('name').describe('One of the clusters in this config.'),
  namespace: varying('namespace').describe('The namespace of the source.'),
  name: optional(varying('secretName'), 'One Secret.'),
  secrets: optional(selectorOf('secretGlob'), 'A set of Secrets in that namespace.'),
  kind: optional(kindField, 'ConfigMap makes name and secrets choose ConfigMaps. Default: Secret.'),
});

export type KubernetesSource = z.infer<typeof kubernetesSource>;

export const kubernetesKind: SourceKind<KubernetesSource> = {
  aws: undefined,
  unnamedAs: undefined,
  whyNoRollout: undefined,
  *check(path, spec, clusters) {
    yield* exactlyOne(path, spec, 'name', 'secrets');
    yield* checkClusterName([...path, 'cluster'], spec.cluster, clusters);
    if (spec.secrets) yield* checkSelector([...path, 'secrets'], spec.secrets);
  },
  checkPlace: () => [],
  setIn: ({ secrets }) => secrets && { names: spelledNames(secrets) },
  nameOf: ({ name }) => name,
  idPrefix: (spec) => `${objectKindOf(spec) ? 'configmap' : 'kubernetes'}:${spec.cluster}/${spec.namespace}/`,
  mayRead: ({ secrets, name: only }, name) =>
    secrets ? isValidName(name) && allowsName(secrets, name) : only === name,
  // A tenant reads those of its own namespace without a grant, and no others.
  isGranted: () => false,
  bind: ({ cluster, namespace, secrets, kind }, name) => ({
    pin: secrets ? JSON.stringify(secrets) : '',
    location: targetOf(cluster, { objectKind: objectKindOf({ kind }), namespace, name }),
  }),
  placeOf: () => ({}),
  rollBack: ({ cluster, namespace }, name) => ({
    advice: `Kubernetes keeps no earlier value. Apply ${namespace}/${name} in ${cluster} again as it was, from Git, a backup or whatever writes it.`,
  }),
  selectsObject: (spec, cluster, secret) => isInSet(spec, cluster, secret),
};

export const isInSet = (set: KubernetesSource, cluster: string, secret: SecretMetadata): boolean =>
  set.secrets !== undefined &&
  objectKindOf(set) === secret.objectKind &&
  set.cluster === cluster &&
  set.namespace === secret.namespace &&
  selects(set.secrets, secret);

/** A write to an object, or without a name to any of its kind in the namespace. */
export const kubernetesChange = (
  cluster: string,
  {
    objectKind,
    namespace,
    name,
    by,
  }: Omit<ObjectName, 'name'> & { readonly name?: string; readonly by?: string },
  changedAt: number,
): SourceChange<KubernetesSource> => ({
  name,
  changedAt,
  hintFor: (spec) =>
    spec.cluster === cluster && spec.namespace === namespace && objectKindOf(spec) === objectKind
      ? { author: by === undefined ? undefined : { name: by } }
      : undefined,
});
