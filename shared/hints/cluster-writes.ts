// From a batch of writes in one cluster to the few jobs that it calls for. Audit events and watches both come here.
import {
  activeCluster,
  allowsNamespace,
  deliverJob,
  givesName,
  isOwnSource,
  targetsIn,
} from '../engine/placement.js';
import type { Deployment } from '../generators/deployment.js';
import { grantsByLabelIn, grantsIn } from '../generators/tenants/grants.js';
import type { ClusterConfig } from '../model/cluster.js';
import { groupsOf } from '../model/groups.js';
import { type Job, MAX_EDITS } from '../model/job.js';
import { keyOf, type ObjectKind, ofKind, qualifiedName } from '../model/kubernetes.js';
import { allowsName, usesLabels } from '../model/selector.js';
import { readsIn, type SourceObjects } from '../model/source-objects.js';
import { objectKindIn } from '../model/unit.js';
import type { SourceChange } from '../sources/kind.js';
import { objectsIn } from '../sources/kinds.js';
import { changeJobs, latestOfEach, type Reader, readersOf } from './source-changes.js';

/** For more namespaces than this in one batch, one sweep of the cluster is less work. */
const MAX_NAMESPACE_JOBS = 20;

export type Written =
  | {
      readonly kind: 'secret';
      readonly objectKind?: ObjectKind;
      readonly namespace: string;
      /** Unknown for `generateName` and `deletecollection`. */
      readonly name: string | undefined;
      /** It was made with `generateName`, so it is no copy. */
      readonly isGenerated?: true;
    }
  | {
      readonly kind: 'namespace';
      /** Unknown for `generateName`. */
      readonly name: string | undefined;
      /** The namespace was there before and still is, so only its labels can matter. */
      readonly isEdit: boolean;
    }
  /** A SecretReplication, or its CRD. */
  | { readonly kind: 'declaration' };

export type ClusterWrite = Written & { readonly at: number; readonly by?: string };

interface Batch {
  readonly deployment: Deployment;
  readonly cluster: ClusterConfig;
  /** Oldest first. */
  readonly writes: readonly ClusterWrite[];
  readonly now: number;
}

type Readers = ReadonlyMap<string, readonly Reader<SourceObjects>[]>;

/** Cached, because a watcher calls `sourcesIn` for each event that it receives. */
const knownReaders = new WeakMap<Deployment['replications'], Map<string, Readers>>();

/** The readers of the cluster's Secrets and ConfigMaps, by the source's namespace. */
export function sourcesIn(deployment: Deployment, cluster: string): Readers {
  const byCluster =
    knownReaders.get(deployment.replications) ??
    new Map(
      groupsOf(readersOf(deployment, objectsIn), ({ spec }) => spec.cluster).map((all) => [
        all[0].spec.cluster,
        new Map(groupsOf(all, ({ spec }) => spec.namespace).map((group) => [group[0].spec.namespace, group])),
      ]),
    );
  knownReaders.set(deployment.replications, byCluster);
  return byCluster.get(cluster) ?? new Map();
}

const changeOf = (
  cluster: string,
  write: ClusterWrite & { kind: 'secret' },
): SourceChange<SourceObjects> => ({
  name: write.name,
  changedAt: write.at,
  hintFor: (objects) =>
    readsIn(objects, cluster, write)
      ? { author: write.by === undefined ? undefined : { name: write.by } }
      : undefined,
});

function sourceJobs({ deployment, cluster, writes, now }: Batch): Job[] {
  const byNamespace = sourcesIn(deployment, cluster.name);
  return latestOfEach(
    writes.flatMap((write) =>
      write.kind === 'secret'
        ? changeJobs(deployment, byNamespace.get(write.namespace) ?? [], changeOf(cluster.name, write), now)
        : [],
    ),
  );
}

function repairJobs({ deployment, cluster, writes, now }: Batch): Job[] {
  const named = writes.flatMap((it) =>
    it.kind === 'secret' && it.name !== undefined
      ? { ...ofKind(it.objectKind), namespace: it.namespace, name: it.name, by: it.by, at: it.at }
      : [],
  );
  const touched = [...new Map(named.map((edit) => [keyOf(edit), edit])).values()].flatMap((edit) =>
    deployment
      .unitsNaming(edit.name)
      .filter(({ paused, spec }) => !paused && !isOwnSource(spec, cluster.name, edit))
      .filter(({ spec }) =>
        targetsIn(spec, cluster).some((it) => givesName(it, edit) && allowsNamespace(it, edit.namespace)),
      )
      .map((unit) => ({ unit, edit })),
  );
  return groupsOf(touched, ({ unit }) => unit).map((group) => {
    const [{ unit, edit: first }] = group;
    const edits = group.map(({ edit: { objectKind, ...edit } }) => ({
      ...edit,
      name: qualifiedName({ objectKind, name: edit.name }),
    }));
    const namespace = edits.every((it) => it.namespace === first.namespace) ? first.namespace : undefined;
    return deliverJob(unit, cluster.name, {
      cause: 'event',
      namespace,
      hintedAt: now,
      edits: edits.slice(0, MAX_EDITS),
    });
  });
}

/** A write to Secrets that names none, such as `deletecollection`, is taken as news of their whole namespace. */
function namespaceJobs({ deployment, cluster, writes, now: hintedAt }: Batch): Job[] {
  const hasCopies = (objectKind: ObjectKind): boolean =>
    deployment.copyScopesIn(cluster).some(({ kind }) => objectKindIn(kind) === objectKind);
  const news = writes.flatMap((it) => {
    if (it.kind === 'namespace') return { namespace: it.name, isEdit: it.isEdit };
    return it.kind === 'secret' && it.name === undefined && !it.isGenerated && hasCopies(it.objectKind)
      ? { namespace: it.namespace, isEdit: false }
      : [];
  });
  if (news.length === 0) return [];
  const targets = [...deployment.units.values()].flatMap(({ paused, spec }) =>
    paused ? [] : targetsIn(spec, cluster),
  );
  const byLabel = targets.filter(({ namespaces }) => usesLabels(namespaces));
  const mayRevoke = grantsByLabelIn(deployment.config, cluster);
  const relevant = groupsOf(news, (it) => JSON.stringify(it))
    .map(([it]) => it)
    .filter(
      ({ namespace, isEdit }) =>
        (isEdit && mayRevoke) ||
        (isEdit ? byLabel : targets).some((it) => namespace === undefined || allowsNamespace(it, namespace)),
    );
  const jobs = relevant.flatMap(({ namespace, isEdit }): Job[] =>
    namespace === undefined
      ? []
      : [{ kind: 'namespace', cluster: cluster.name, namespace, isEdit, hintedAt }],
  );
  return jobs.length < relevant.length || jobs.length > MAX_NAMESPACE_JOBS
    ? [{ kind: 'sweep', cluster: cluster.name, hintedAt }]
    : jobs;
}

/** A namespace's labels can gain or lose it a grant. */
function discoverJobs({ deployment, cluster, writes, now }: Batch): Job[] {
  const grants = grantsIn(deployment.config, cluster);
  const matters = (write: ClusterWrite): boolean =>
    write.kind === 'declaration' ||
    (write.kind === 'namespace' &&
      write.isEdit &&
      grants.some(({ namespaces }) => allowsName(namespaces, write.name ?? '')));
  return writes.some(matters) ? [{ kind: 'discover', cluster: cluster.name, hintedAt: now }] : [];
}

export function clusterWriteJobs(
  deployment: Deployment,
  name: string,
  unsorted: readonly ClusterWrite[],
  now: number,
): Job[] {
  const cluster = activeCluster(deployment, name);
  if (!cluster || unsorted.length === 0) return [];
  const batch = { deployment, cluster, writes: unsorted.toSorted((a, b) => a.at - b.at), now };
  return [sourceJobs, repairJobs, namespaceJobs, discoverJobs].flatMap((jobsOf) => jobsOf(batch));
}
