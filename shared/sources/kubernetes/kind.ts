// Secrets and ConfigMaps in a cluster, as sources.
import * as z from 'zod';
import { exactlyOne } from '../../config/checks/rules.js';
import { checkClusterName, checkSelector } from '../../config/checks/selector.js';
import { optional, selectorOf, varying } from '../../config/field-schemas.js';
import { isValidName, type ObjectKind } from '../../model/kubernetes.js';
import { targetOf } from '../../model/marks.js';
import { allowsName, spelledNames } from '../../model/selector.js';
import type { SourceObjects } from '../../model/source-objects.js';
import type { SourceKind } from '../kind.js';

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

export const objectsOf = (spec: KubernetesSource): SourceObjects => ({
  cluster: spec.cluster,
  objectKind: objectKindOf(spec),
  namespace: spec.namespace,
  name: spec.name,
  selector: spec.secrets,
});

export const kubernetesKind: SourceKind<KubernetesSource> = {
  aws: undefined,
  inCluster: { objectsOf, movedTo: (spec, cluster) => ({ ...spec, cluster }) },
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
};
