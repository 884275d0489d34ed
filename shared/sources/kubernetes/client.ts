// Reads Secrets and ConfigMaps in a cluster. An API server's reads are consistent, so every one is believed.
import pMap from 'p-map';
import { type LiveSecret, type ObjectName, type SecretMetadata, versionOf } from '../../model/kubernetes.js';
import { hasMergedKeys, isAnyCopy } from '../../model/marks.js';
import { paused } from '../../model/notices.js';
import type { Cluster, Ports } from '../../model/ports.js';
import { ABSENT, found, type Read, type Result, unknown } from '../../model/result.js';
import { spelledNames } from '../../model/selector.js';
import type { Observation, SourceClient } from '../../model/source.js';
import { isInSet } from '../../model/source-objects.js';
import type { BoundSource } from '../../model/unit.js';
import type { Surroundings } from '../kind.js';
import { kubernetesKind, type KubernetesSource, objectKindOf, objectsOf } from './kind.js';
import { traceInCluster } from './provenance.js';

const LIST_CONCURRENCY = 16;

const placeOf = (spec: KubernetesSource): Omit<ObjectName, 'name'> => ({
  objectKind: objectKindOf(spec),
  namespace: spec.namespace,
});

function observationOf(spec: KubernetesSource, secret: SecretMetadata): Result<Observation> {
  const id = kubernetesKind.idPrefix(spec) + secret.name;
  if (spec.secrets && isAnyCopy(secret)) return found({ id, gone: 'deleted', changedAt: 0 });
  if (spec.secrets && !isInSet(objectsOf(spec), spec.cluster, secret))
    return found({ id, gone: 'deselected', changedAt: 0 });
  const refuse = (cause: string, fix: string): Result<never> =>
    unknown({ code: 'SourceIsCopy', subject: id, cause: `${cause}, and a copy is never a source.`, fix });
  if (isAnyCopy(secret)) return refuse('It is a copy', 'Replicate from its original.');
  if (hasMergedKeys(secret))
    return refuse(
      'Some of its keys are copies that `merge` put there',
      'Replicate from their original. Or remove those keys and their `merge.secretcast.dev` annotations.',
    );
  return found({ id, version: versionOf(secret), changedAt: secret.changedAt });
}

async function observeIn(
  cluster: Cluster,
  { id, name, spec }: BoundSource<KubernetesSource>,
): Promise<Result<Observation>> {
  const read = await cluster.getSecretMetadata({ ...placeOf(spec), name });
  if (read.kind === 'absent') return found({ id, gone: 'deleted', changedAt: 0 });
  return read.kind === 'found' ? observationOf(spec, read.value) : read;
}

/** An API server keeps a few minutes of history, which is enough to copy a Secret that never rests. */
async function readVersion(cluster: Cluster, object: ObjectName, version: string): Promise<Read<LiveSecret>> {
  const present = await cluster.getSecret(object);
  if (present.kind !== 'found' || versionOf(present.value) === version) return present;
  const [uid, resourceVersion = ''] = version.split('/');
  if (present.value.uid !== uid) return ABSENT;
  const past = await cluster.getSecretAt(object, resourceVersion);
  return past.kind === 'found' && versionOf(past.value) !== version ? ABSENT : past;
}

export function kubernetesClient(
  ports: Pick<Ports, 'cluster'>,
  { clusters }: Surroundings,
): SourceClient<KubernetesSource> {
  /** Nothing is taken from a paused cluster, nor from one that has left the config. */
  async function inCluster<R>(
    spec: KubernetesSource,
    read: (cluster: Cluster) => Promise<R>,
  ): Promise<R | Result<never>> {
    const cluster = clusters.find(({ name }) => name === spec.cluster);
    return cluster && !cluster.paused ? read(ports.cluster(cluster)) : unknown(paused(spec.cluster));
  }

  return {
    lagMs: 0,
    listLagMs: 0,
    hasIdleWrites: true,
    accept: (_before, seen) => seen,
    observe: (source) => inCluster(source.spec, (cluster) => observeIn(cluster, source)),
    trace: (source, before, seen) =>
      inCluster(source.spec, (cluster) =>
        traceInCluster(cluster, before, seen, () => observeIn(cluster, source)),
      ),
    read: ({ name, spec }, { version = '' }) =>
      inCluster(spec, async (cluster) => {
        const read = await readVersion(cluster, { ...placeOf(spec), name }, version);
        if (read.kind !== 'found') return read;
        const { type, data, labels, annotations } = read.value;
        return found({ type, data, labels, annotations });
      }),
    list: (set) =>
      inCluster(set, async (cluster) => {
        // Named access gives a right on each name that the set spells out, and none on their namespace.
        const names = spelledNames(set.secrets ?? {}) ?? [undefined];
        const lists = await pMap(names, (name) => cluster.listSecretMetadata({ ...placeOf(set), name }), {
          concurrency: LIST_CONCURRENCY,
        });
        const failure = lists.find((list) => list.kind === 'unknown');
        if (failure) return failure;
        const members = lists
          .flatMap((list) => (list.kind === 'found' ? list.value : []))
          .filter((secret) => !isAnyCopy(secret) && isInSet(objectsOf(set), set.cluster, secret));
        return found(new Map(members.map((secret) => [secret.name, observationOf(set, secret)])));
      }),
  };
}
