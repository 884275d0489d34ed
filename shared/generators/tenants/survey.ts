// Lists a cluster's SecretReplications in a way that can count as evidence that one was deleted.
import { missingField } from '../../manifests/crd.js';
import type { Cluster } from '../../model/ports.js';
import type { Problem } from '../../model/problem.js';
import type { Registry } from '../../model/records.js';
import { found, unknown, type Result } from '../../model/result.js';
import { CRD, type Definition } from '../../model/tenants.js';
import type { Survey } from './registry.js';

export interface Surveyed extends Survey {
  readonly hasStatus: boolean;
  readonly problems: readonly Problem[];
}

const applyAgain = (cluster: string): string => `Apply the output of \`secretcast manifests ${cluster}\`.`;

const outdated = (cluster: string, cause: string): Problem => ({
  code: 'CrdOutdated',
  subject: cluster,
  cause: `The installed ${CRD.kind} CRD ${cause}`,
  fix: applyAgain(cluster),
});

async function readDefinition(client: Cluster, cluster: string): Promise<Result<Definition>> {
  const read = await client.getDefinition();
  if (read.kind === 'unknown') return read;
  if (read.kind === 'absent' || /* guard: dying-crd */ read.value.terminating) {
    const cause = `The ${CRD.kind} CRD is not installed. The resources that were last seen are still served.`;
    return unknown({ code: 'CrdMissing', subject: cluster, cause, fix: applyAgain(cluster) });
  }
  return read.value.isServed ? read : unknown(outdated(cluster, `does not serve ${CRD.version}.`));
}

function definitionProblems(cluster: string, { hasStatus, schema }: Definition): Problem[] {
  if (!hasStatus)
    return [
      outdated(cluster, 'has no status subresource. Copies are delivered, but resources show no status.'),
    ];
  const field = missingField(schema);
  return field === undefined
    ? []
    : [
        outdated(
          cluster,
          `is outdated: it lacks ${field}. Copies are delivered, but the cluster drops that field.`,
        ),
      ];
}

/** Pass `needsNamespaces` to list them even if no resource is found: their labels decide the grants of stored entries. */
export async function surveyCluster(
  client: Cluster,
  cluster: string,
  needsNamespaces: boolean = false,
): Promise<Result<Surveyed>> {
  const before = await readDefinition(client, cluster);
  if (before.kind === 'unknown') return before;
  const resources = /* guard: resource-list */ await client.listResources();
  if (resources.kind === 'unknown') return resources;
  const namespaces =
    needsNamespaces || resources.value.length > 0 ? await client.listNamespaces() : found([]);
  if (namespaces.kind === 'unknown') return namespaces;
  // Deleting a CRD deletes its resources first. The list counts only if the same CRD stood all along.
  const after = await readDefinition(client, cluster);
  if (after.kind === 'unknown') return after;
  if (after.value.uid !== before.value.uid) {
    return unknown({
      code: 'Contended',
      subject: cluster,
      cause: `The ${CRD.kind} CRD was replaced while it was being read.`,
      fix: 'None is needed: it is read again.',
    });
  }
  return found({
    cluster,
    definitionUid: after.value.uid,
    resources: resources.value,
    namespaces: namespaces.value,
    hasStatus: after.value.hasStatus,
    problems: definitionProblems(cluster, after.value),
  });
}

/** For a cluster whose resources cannot be listed. The labels of its namespaces still decide their grants. */
export async function surveyNamespaces(
  client: Cluster,
  { cluster, definitionUid }: Registry,
  problem: Problem,
): Promise<Result<Surveyed>> {
  const namespaces = await client.listNamespaces();
  if (namespaces.kind === 'unknown') return unknown(problem);
  return found({
    cluster,
    definitionUid,
    resources: [],
    namespaces: namespaces.value,
    isPartial: true,
    hasStatus: false,
    problems: [problem],
  });
}
