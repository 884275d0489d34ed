// External Secrets Operator: ExternalSecret and ClusterExternalSecret, on Secrets Manager, Parameter Store and ECR.
import { z } from 'zod';
import type { Source } from '../../../../shared/config/schema.js';
import { idOf, type Manifest } from '../../manifest.js';
import {
  dependsOnLabels,
  exactly,
  excluding,
  intersect,
  named,
  type Namespaces,
  targetsOf,
} from '../../namespaces.js';
import type { Conversion, Draft, Peer, Scene } from '../../peer.js';
import { parseFields, Refusal } from '../../refusal.js';
import { configSyncer } from '../config-syncer.js';
import { reflector } from '../reflector.js';
import { replicator } from '../replicator.js';
import { type Metadata, metadataFields } from '../metadata.js';
import { contentOf } from './content.js';
import { generatedSource } from './generators.js';
import { isPinned, remoteName } from './remote.js';
import {
  clusterExternalSecretSpec,
  externalSecretSpec,
  GROUP,
  type Spec,
  status,
  type StoreRef,
} from './schema.js';
import { convertSources } from './sources.js';
import { findStore, type Store } from './stores.js';

const FLEET_KIND = 'ClusterExternalSecret';

const ASSUMPTIONS = [
  "Each ExternalSecret may read what it names. Secretcast reads with its own role, so a store's IAM policy no longer limits who gets what.",
  'No JSON member that is copied is null, or a number such as 1.0 that External Secrets respells. If one is, plan reports that the data differs.',
  'No secret that is extracted whole is stored as binary. If one is, plan reports that the data differs.',
];
const NESTED_ASSUMPTION =
  'No dotted property names an object or array that is spaced out or has needless escapes. Secretcast writes it compactly. If one does, plan reports that the data differs.';

/** An ExternalSecret, or all those that a ClusterExternalSecret makes. */
interface Request {
  readonly spec: Spec;
  readonly name: string;
  readonly metadata: Metadata;
  readonly namespaces: Namespaces;
}

function requestOf(resource: Manifest): Request {
  if (resource.kind !== FLEET_KIND) {
    return {
      spec: parseFields(externalSecretSpec, resource.spec, 'spec'),
      name: resource.name,
      metadata: parseFields(z.object(metadataFields), resource, 'metadata'),
      namespaces: named([resource.namespace]),
    };
  }
  const spec = parseFields(clusterExternalSecretSpec, resource.spec, 'spec');
  return {
    spec: spec.externalSecretSpec,
    name: spec.externalSecretName || resource.name,
    metadata: spec.externalSecretMetadata ?? {},
    namespaces: [
      ...named((spec.namespaces ?? []).map(exactly)),
      ...(spec.namespaceSelector ? [spec.namespaceSelector] : []),
      ...(spec.namespaceSelectors ?? []),
    ],
  };
}

/** One that fails may be asking for what its store denies it, and Secretcast would deliver that. */
function assertWorking(resource: Manifest, { inventory }: Scene): void {
  const made =
    resource.kind === FLEET_KIND ? inventory.all.filter((each) => makerOf(each) === resource.name) : [];
  const isFailing = (each: Manifest): boolean | undefined =>
    status.safeParse(each.status).data?.conditions.some((it) => it.type === 'Ready' && it.status === 'False');
  if (![resource, ...made].some(isFailing)) return;
  throw new Refusal(
    'External Secrets reports that it is not ready, so it may ask for a secret that it is denied.',
    'Repair or remove it, and import again.',
  );
}

const makerOf = ({ owners }: Manifest): string | undefined =>
  owners.find(({ kind }) => kind === FLEET_KIND)?.name;

/** A ClusterExternalSecret passes over a namespace that already has an ExternalSecret of the name. */
const occupiedNamespaces = (fleet: Manifest, name: string, { inventory }: Scene): string[] =>
  inventory.all
    .filter((each) => each.group === GROUP && each.kind === 'ExternalSecret' && each.name === name)
    .filter((each) => each.namespace && makerOf(each) !== fleet.name)
    .map(({ namespace }) => namespace);

function assertFollows({ refreshPolicy, refreshInterval }: Spec, sources: readonly Source[]): void {
  const polls = (refreshPolicy ?? 'Periodic') === 'Periodic' && /^[^-]*[1-9]/.test(refreshInterval ?? '1h');
  if (polls || sources.every(isPinned)) return;
  throw new Refusal(
    'It does not refresh when its source changes, and Secretcast would.',
    'Give it a refreshInterval, or pin each source to one version, and import again.',
  );
}

function deletesWithSource({ target }: Spec, sources: readonly Source[]): boolean {
  const { deletionPolicy: policy, creationPolicy } = target ?? {};
  if (policy !== 'Delete' && policy !== 'Merge') return false;
  if (policy === 'Merge' && creationPolicy !== 'Merge')
    throw new Refusal(
      'With deletionPolicy Merge it empties its own Secret, which Secretcast keeps or deletes whole.',
    );
  if (new Set(sources.map(remoteName)).size === 1) return true;
  throw new Refusal(
    `With deletionPolicy ${policy}, it drops the keys of one deleted source and keeps those of the rest.`,
  );
}

/** Each of its Secrets would be a source, and which of them another namespace gets is a matter of chance. */
function assertNotCopiedOn({ secret }: Draft, resource: Manifest): void {
  const made = { ...resource, annotations: secret?.annotations ?? {} };
  const peer = [reflector, replicator, configSyncer].find((each) => each.isDirectedBy?.(made));
  if (!peer) return;
  throw new Refusal(
    `It has ${peer.name} copy each of its Secrets on.`,
    'Select those namespaces in it too, remove the annotations, and import again.',
  );
}

function convertRequest(
  { spec, name, metadata, namespaces }: Request,
  resource: Manifest,
  scene: Scene,
): Conversion {
  const stores = new Map<string, Store>();
  const storeOf = (ref: StoreRef | null | undefined): Store => {
    const store = findStore(ref?.name ? ref : spec.secretStoreRef, resource.namespace, scene);
    stores.set(store.id, store);
    return store;
  };
  const own = new Set<string>();
  const assume = (assumption: string): void => void own.add(`${idOf(resource)}: ${assumption}`);
  const supply = convertSources(
    spec,
    storeOf,
    (ref) => generatedSource(ref, resource.namespace, scene, assume),
    scene,
  );
  const { sources } = supply;
  if ([...supply.named.values()].some(({ lookup }) => lookup)) assume(NESTED_ASSUMPTION);
  assertFollows(spec, sources);
  const permitted = [...stores.values()].reduce(
    (rest, store) => intersect(rest, store.permitted),
    namespaces,
  );
  if (namespaces.length > 0 && permitted.length === 0) {
    throw new Refusal(
      "Its store's conditions do not admit its namespace.",
      'Remove it, or admit the namespace.',
    );
  }
  // Several conditions may admit one namespace, and one that needs no label makes the rest redundant.
  const admitted =
    resource.namespace && permitted.some((terms) => !dependsOnLabels([terms])) ? namespaces : permitted;
  const creationPolicy = spec.target?.creationPolicy || 'Owner';
  const followsLabels = dependsOnLabels(namespaces) && creationPolicy === 'Owner';
  const occupied = resource.kind === FLEET_KIND ? occupiedNamespaces(resource, name, scene) : [];
  const targets = targetsOf(scene.cluster, excluding(admitted, occupied), spec.target?.name || name);
  const draft = {
    ...contentOf(spec, supply, metadata, scene, assume),
    to: creationPolicy === 'Merge' ? targets.map((target) => ({ ...target, merge: true })) : targets,
    ...(deletesWithSource(spec, sources) && { onSourceDeleted: 'delete' as const }),
    // No two tokens are alike.
    ...(sources.some(({ ecr }) => ecr) && { adopt: 'overwrite' as const }),
    ...(followsLabels && { onRemoved: 'delete' as const }),
  };
  if (resource.kind === FLEET_KIND) assertNotCopiedOn(draft, resource);
  return {
    drafts: [draft],
    assumptions: [
      ...[...stores.values()].flatMap((each) => each.assumptions),
      ...(stores.size > 0 ? ASSUMPTIONS : []),
      ...own,
    ],
  };
}

function convert(resource: Manifest, scene: Scene): Conversion {
  if (resource.version !== 'v1' && resource.version !== 'v1beta1') {
    throw new Refusal(
      'Only the versions v1 and v1beta1 are converted.',
      'Export it from the cluster as one of those.',
    );
  }
  assertWorking(resource, scene);
  return convertRequest(requestOf(resource), resource, scene);
}

export const externalSecrets: Peer = {
  name: 'External Secrets',
  claims: ({ group, kind }) => group === GROUP && (kind === 'ExternalSecret' || kind === FLEET_KIND),
  convert,
  stop: 'Scale the External Secrets controller to zero, and leave its webhook running. While it runs, it makes itself the owner of an adopted Secret again.',
  remove:
    'Delete the converted resources, here and in Git. They linger until the controller is back to take off their finalizers.',
  // In the foreground, the ExternalSecrets that it made are deleted now, before they can claim a Secret again.
  removal: ({ kind, namespace, name }) => [
    kind === FLEET_KIND
      ? ['delete', `clusterexternalsecrets.${GROUP}`, name, '--cascade=foreground', '--wait=false']
      : ['delete', `externalsecrets.${GROUP}`, name, '-n', namespace, '--cascade=orphan', '--wait=false'],
  ],
  finish:
    'When every converted ExternalSecret, those that a ClusterExternalSecret made included, is gone or has a deletionTimestamp, start the controller again. ' +
    'Uninstall it only once they are gone and nothing else needs it: deleting its CRDs deletes every Secret that it still owns.',
};
