// A former name may stay in the config, but only for another cluster.
import type { ClusterConfig } from '../../model/cluster.js';
import { sameJson } from '../../state/digest.js';
import { type Findings, type Path, quote } from '../finding.js';
import type { Home } from '../../sources/kind.js';

/** A role gives its account, and another role there reaches the same cluster. */
const endpointOf = ({ eks, kubeconfig }: ClusterConfig, home: Home): unknown =>
  eks ? [eks.name, eks.region ?? home.region, eks.roleArn?.split(':')[4] ?? home.account] : kubeconfig;

export function* checkFormerly(
  path: Path,
  cluster: ClusterConfig,
  clusters: readonly ClusterConfig[],
  home: Home,
): Findings {
  for (const [index, former] of (cluster.formerly ?? []).entries()) {
    const declared = clusters.find(({ name }) => name === former);
    if (!declared || !sameJson(endpointOf(declared, home), endpointOf(cluster, home))) continue;
    yield {
      path: [...path, 'formerly', index],
      ...(former === cluster.name
        ? { cause: `${quote(former)} is its present name.`, fix: 'List only earlier names.' }
        : {
            cause: `The cluster ${quote(former)} is still declared, and is reached as this one is.`,
            fix: `After a rename, remove ${quote(former)} from clusters.`,
          }),
    };
  }
}
