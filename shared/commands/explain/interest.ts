// Why a replication does or does not want one Secret, in the order in which the planner would rule it out.
import { copyKindOf, mayName, setOf, sourcesOf } from '../../config/replication.js';
import type { Config, Replication } from '../../config/schema.js';
import { allVariants } from '../../config/variants.js';
import type { ClusterConfig } from '../../model/cluster.js';
import { kindNameOf, type Namespace, type ObjectName } from '../../model/kubernetes.js';
import { targetOf } from '../../model/marks.js';
import type { Read } from '../../model/result.js';
import { allowsName, selects } from '../../model/selector.js';
import { readsIn } from '../../model/source-objects.js';
import { kindOf } from '../../sources/kinds.js';

export interface Location {
  readonly config: Config;
  readonly cluster: ClusterConfig;
  readonly secret: ObjectName;
  readonly namespace: Read<Namespace>;
}

export interface Interest {
  /** Absent when it cannot be told. */
  readonly wants?: boolean;
  readonly reason: string;
}

const no = (reason: string): Interest => ({ wants: false, reason });

function reads(replication: Replication, { config, cluster, secret }: Location): boolean {
  return allVariants({ ...config, replications: [replication] })
    .flatMap(sourcesOf)
    .some((source) => {
      const { kind, spec } = kindOf(source);
      const objects = kind.inCluster?.objectsOf(spec);
      return objects && readsIn(objects, cluster.name, secret) && kind.mayRead(spec, secret.name, config);
    });
}

/** Whether the replication gives copies this name anywhere, or may read this Secret. */
export const isConcerned = (replication: Replication, location: Location): boolean =>
  reads(replication, location) ||
  replication.to.some((target) => mayName(replication, target, location.secret.name));

/** The answer, if the selectors alone rule the place out. */
export function exclusionOf(replication: Replication, location: Location): Interest | undefined {
  const { cluster, secret, namespace } = location;
  const named = replication.to.filter((target) => mayName(replication, target, secret.name));
  const inCluster = named.filter((target) => selects(target.clusters, cluster));
  const byName = inCluster.filter((target) => allowsName(target.namespaces, secret.namespace));
  if (named.length === 0) return no('Its copies have another name.');
  const objectKind = copyKindOf(replication);
  if (objectKind !== secret.objectKind) {
    const place = targetOf(cluster.name, { ...secret, objectKind });
    return no(`Its copies are ${kindNameOf({ objectKind })}s: ask about ${place}.`);
  }
  if (inCluster.length === 0) return no(`Its cluster selector leaves out ${cluster.name}.`);
  if (cluster.drain) return no(`The cluster ${cluster.name} has \`drain\`, so no copy is wanted there.`);
  if (byName.length === 0) return no(`Its namespace selector leaves out ${secret.namespace}.`);
  if (namespace.kind === 'unknown')
    return { reason: 'The names match, but the namespace could not be read.' };
  if (namespace.kind === 'absent') return no('The namespace does not exist.');
  if (namespace.value.terminating) return no('The namespace is being deleted.');
  if (byName.some((target) => selects(target.namespaces, namespace.value))) return undefined;
  const selectors = byName.map((target) => JSON.stringify(target.namespaces)).join(' or ');
  return no(`The namespace's labels do not match ${selectors}.`);
}

/** For a replication none of whose units wants the place. */
export function whyNot(
  replication: Replication,
  location: Location,
  known: { readonly isReleased: boolean; readonly isListed: boolean; readonly isWithdrawn: boolean },
): Interest {
  if (reads(replication, location))
    return no(
      setOf(replication)
        ? 'It takes its sources from this namespace.'
        : `This ${kindNameOf(location.secret)} is its source.`,
    );
  const exclusion = exclusionOf(replication, location);
  if (exclusion) return exclusion;
  if (!known.isListed) return { reason: 'The selectors match, but its set could not be listed.' };
  if (!known.isReleased)
    return { reason: 'The selectors match, but no revision has been released to this cluster.' };
  if (setOf(replication)) return no('No secret in its set is copied to this name and namespace.');
  return no(
    known.isWithdrawn
      ? 'Its source was deleted, and `onSourceDeleted` is `delete`.'
      : 'The selectors match, but the revision that is released to this cluster is older than they are.',
  );
}
