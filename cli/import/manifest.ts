// What the converters see of a Kubernetes object. A Secret's values are dropped here.
import { z } from 'zod';
import { Refusal } from './refusal.js';

const anyMap = z.record(z.string(), z.unknown()).nullish();

const objectSchema = z.object({
  apiVersion: z.string(),
  kind: z.string().regex(/^\w{1,63}$/),
  metadata: z
    .object({
      name: z.string().nullish(),
      namespace: z.string().nullish(),
      labels: anyMap,
      annotations: anyMap,
      ownerReferences: z.array(z.object({ kind: z.string(), name: z.string() })).nullish(),
      deletionTimestamp: z.string().nullish(),
    })
    .nullish(),
  type: z.string().nullish().catch(undefined),
  data: anyMap.catch(undefined),
  stringData: anyMap.catch(undefined),
  binaryData: anyMap.catch(undefined),
  spec: z.unknown().optional(),
  status: z.unknown().optional(),
});

export interface Manifest {
  /** `FILE:LINE`, or the context. */
  readonly place: string;
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  /** Empty if the object has none. */
  readonly namespace: string;
  readonly name: string;
  readonly labels: Readonly<Record<string, unknown>>;
  /** Never print these: `last-applied-configuration` can hold every value. */
  readonly annotations: Readonly<Record<string, unknown>>;
  readonly owners: readonly { readonly kind: string; readonly name: string }[];
  readonly terminating: boolean;
  readonly type: string;
  /** The names in a Secret's data. */
  readonly keys: readonly string[];
  readonly spec: unknown;
  readonly status: unknown;
  /** Set on a Secret that is known only from the resource that makes it. */
  readonly madeBy?: string;
}

export function toManifest(object: unknown, place: string, defaultNamespace = ''): Manifest | undefined {
  const { data: parsed } = objectSchema.safeParse(object);
  if (!parsed) return undefined;
  const { apiVersion, kind, metadata, type, data, stringData, binaryData, spec, status } = parsed;
  const [version = '', group = ''] = apiVersion.split('/').reverse();
  return {
    place,
    group,
    version,
    kind,
    namespace: kind.startsWith('Cluster') ? '' : metadata?.namespace || defaultNamespace,
    name: metadata?.name ?? '',
    labels: metadata?.labels ?? {},
    annotations: metadata?.annotations ?? {},
    owners: metadata?.ownerReferences ?? [],
    terminating: Boolean(metadata?.deletionTimestamp),
    type: type || 'Opaque',
    keys: Object.keys({ ...data, ...stringData, ...binaryData }),
    spec,
    status,
  };
}

export const idOf = ({ kind, namespace, name }: Pick<Manifest, 'kind' | 'namespace' | 'name'>): string =>
  `${kind} ${namespace && `${namespace}/`}${name || '(no name)'}`;

export const isSecret = ({ group, kind }: Manifest): boolean => group === '' && kind === 'Secret';

export const isCopyable = ({ group, kind }: Manifest): boolean =>
  group === '' && (kind === 'Secret' || kind === 'ConfigMap');

export const hasAnnotationUnder = (prefix: string, { annotations }: Manifest): boolean =>
  Object.keys(annotations).some((key) => key.toLowerCase().startsWith(prefix));

/** The annotations under a prefix. Any but the `known` is refused: it may be a mistyped restriction. */
export function annotationsUnder<Name extends string>(
  prefix: string,
  known: readonly Name[],
  manifest: Manifest,
): Partial<Record<Name, string>> {
  const found: Partial<Record<Name, string>> = {};
  for (const [key, value] of Object.entries(manifest.annotations)) {
    if (!key.toLowerCase().startsWith(prefix)) continue;
    const name = known.find((each) => prefix + each === key);
    if (!name || typeof value !== 'string') {
      throw new Refusal(
        `On ${idOf(manifest)}, ${key} is ${name ? 'not text' : 'not an annotation that the importer knows'}.`,
        name ? 'Put its value in quotes; an empty one is "".' : 'Correct or remove the annotation.',
      );
    }
    found[name] = value;
  }
  return found;
}

const templateMetadata = z.object({ labels: anyMap, annotations: anyMap });
const certificate = z.object({ secretName: z.string(), secretTemplate: templateMetadata.nullish() });
const sealedSecret = z.object({
  template: z.object({ type: z.string().nullish(), metadata: templateMetadata.nullish() }).nullish(),
});

const externalSecret = z.object({
  target: z
    .object({
      name: z.string().nullish(),
      creationPolicy: z.enum(['Owner', 'Orphan']).nullish(),
      template: z.object({ type: z.string().nullish(), metadata: templateMetadata.nullish() }).nullish(),
    })
    .nullish(),
});

/** The Secret that a Certificate, ExternalSecret or SealedSecret describes. In Git, that is where its annotations are. */
export function secretMadeBy(maker: Manifest): Manifest | undefined {
  const made = (name: string, metadata: object, type?: string | null): Manifest | undefined => {
    const object = { apiVersion: 'v1', kind: 'Secret', metadata: { ...metadata, name }, type };
    const secret = toManifest(object, maker.place, maker.namespace);
    return secret && { ...secret, madeBy: idOf(maker) };
  };
  if (maker.group === 'cert-manager.io' && maker.kind === 'Certificate') {
    const { data } = certificate.safeParse(maker.spec);
    return data && made(data.secretName, data.secretTemplate ?? {}, 'kubernetes.io/tls');
  }
  if (maker.group === 'external-secrets.io' && maker.kind === 'ExternalSecret') {
    const { data } = externalSecret.safeParse(maker.spec);
    const { name, template } = data?.target ?? {};
    const metadata = template ? template.metadata : { labels: maker.labels, annotations: maker.annotations };
    return data && made(name || maker.name, metadata ?? {}, template?.type);
  }
  if (maker.group !== 'bitnami.com' || maker.kind !== 'SealedSecret') return undefined;
  const { data } = sealedSecret.safeParse(maker.spec);
  return data && made(maker.name, data.template?.metadata ?? {}, data.template?.type);
}
