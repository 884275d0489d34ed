// What a SecretStore or ClusterSecretStore means for the resources that use it.
import type { Reach } from '../../../../shared/model/place.js';
import { idOf } from '../../manifest.js';
import { EVERY_NAMESPACE, exactly, named, type Namespaces } from '../../namespaces.js';
import type { Scene } from '../../peer.js';
import { parseFields, Refusal } from '../../refusal.js';
import { globsOfSearch } from '../../regex.js';
import { assertOneLogin, locate } from './location.js';
import { type Condition, GROUP, type StoreRef, storeSpec } from './schema.js';

export interface Store {
  readonly id: string;
  readonly service: 'SecretsManager' | 'ParameterStore';
  /** Goes before each remote key. */
  readonly prefix: string;
  readonly permitted: Namespaces;
  readonly reach: Reach;
  readonly assumptions: readonly string[];
}

/** Any one condition, and any one part of it, admits a namespace. */
const admittedBy = ({ namespaceSelector, namespaces, namespaceRegexes }: Condition): Namespaces => [
  ...named([...(namespaces ?? []).map(exactly), ...(namespaceRegexes ?? []).flatMap(globsOfSearch)]),
  ...(namespaceSelector ? [namespaceSelector] : []),
];

/** `namespace` is that of the resource, and empty for a ClusterExternalSecret. */
export function findStore(ref: StoreRef | null | undefined, namespace: string, scene: Scene): Store {
  if (!ref?.name) throw new Refusal('It names no store.', 'Give it a secretStoreRef.');
  const kind = ref.kind ?? 'SecretStore';
  const isLocal = kind === 'SecretStore';
  if (isLocal && !namespace) {
    throw new Refusal('It uses a SecretStore, which may be a different store in each namespace.');
  }
  const place = { kind, namespace: isLocal ? namespace : '', name: ref.name };
  const id = idOf(place);
  const store = scene.inventory.find(GROUP, kind, place.namespace, place.name);
  if (!store) {
    throw new Refusal(
      `Its store, ${id}, is not in the input, so what it reads is not known.`,
      'Import the store along with it.',
    );
  }
  const { provider, conditions } = parseFields(storeSpec, store.spec, kind);
  const service = provider.aws?.service;
  if (!provider.aws || (service !== 'SecretsManager' && service !== 'ParameterStore')) {
    throw new Refusal(
      `Its store, ${id}, is neither AWS Secrets Manager nor Parameter Store.`,
      'Leave it with External Secrets.',
    );
  }
  assertOneLogin(store, scene);
  return {
    id,
    service,
    prefix: provider.aws.prefix ?? '',
    permitted: !isLocal && conditions?.length ? conditions.flatMap(admittedBy) : EVERY_NAMESPACE,
    ...locate(provider.aws, scene),
  };
}
