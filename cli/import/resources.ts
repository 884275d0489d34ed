// From ExternalSecrets to SecretReplications that their teams own, and the narrowest grants that serve them.
import { sourcesOf } from '../../shared/config/replication.js';
import { parseResourceSpec } from '../../shared/config/resource-spec.js';
import type { Config, Grant, Replication, Source } from '../../shared/config/schema.js';
import { resolve } from '../../shared/generators/tenants/resolve.js';
import { MAX_ENTRIES, MAX_ITEMS } from '../../shared/manifests/crd.js';
import { groupsOf } from '../../shared/model/groups.js';
import type { Reach } from '../../shared/model/place.js';
import { usesLabels } from '../../shared/model/selector.js';
import {
  CRD,
  type Declarer,
  MAX_RESOURCES_PER_NAMESPACE,
  MAX_SPEC_BYTES,
} from '../../shared/model/tenants.js';
import { pathName, rooted } from '../../shared/sources/parameter-store/names.js';
import { sameJson } from '../../shared/state/digest.js';
import { nameGiver, toReplication } from './assemble.js';
import { idOf } from './manifest.js';
import type { Converted } from './peer.js';

export interface Resource {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly namespace: string };
  readonly spec: object;
}

export interface Handout {
  readonly resources: readonly Resource[];
  readonly grants: readonly Grant[];
  /** What no resource can stand for. */
  readonly central: readonly Converted[];
  /** Why, for each ExternalSecret among those. */
  readonly notes: readonly string[];
}

/** The config without grants, and the name of the cluster that was read. */
type Fleet = Config & { readonly cluster: string };

interface Candidate {
  readonly declarer: Declarer;
  readonly spec: object;
  /** As the worker reads the spec. */
  readonly asked: Replication;
  /** With their places, as they must be once the grants are applied. */
  readonly sources: readonly Source[];
}

function reachOf({ secretsManager, parameterStore }: Source = {}): Reach {
  const { region, roleArn } = secretsManager ?? parameterStore ?? {};
  return { ...(region && { region }), ...(roleArn && { roleArn }) };
}

const NOWHERE = { region: undefined, roleArn: undefined };

const placeless = (source: Source): Source => ({
  ...source,
  secretsManager: source.secretsManager && { ...source.secretsManager, ...NOWHERE },
  parameterStore: source.parameterStore && { ...source.parameterStore, ...NOWHERE },
});

function fitsCrd(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return true;
  const members = Object.values(value);
  return members.length <= (Array.isArray(value) ? MAX_ITEMS : MAX_ENTRIES) && members.every(fitsCrd);
}

/** A candidate, or the reason that there can be none. */
function candidateFor({ manifest, drafts: [draft, second] }: Converted, fleet: Fleet): Candidate | string {
  const declarer = { cluster: fleet.cluster, namespace: manifest.namespace, name: manifest.name };
  const [{ clusters, namespaces, ...target } = {}, otherTarget] = draft?.to ?? [];
  if (namespaces && usesLabels(namespaces))
    return "its store admits its namespace by a label, and a resource's copy does not depend on one";
  if (
    !draft ||
    second ||
    otherTarget ||
    !sameJson([clusters, namespaces], [[fleet.cluster], [manifest.namespace]])
  )
    return 'its Secret is copied to other namespaces';
  const replication = toReplication('', draft);
  const sources = sourcesOf(replication);
  if (sources.some(({ ecr }) => ecr)) return 'tenants get no ECR tokens';
  if (sources.some((source) => !sameJson(reachOf(source), reachOf(sources[0]))))
    return 'it reads from several accounts or regions, and a grant has one';
  const to = sameJson(target, { name: manifest.name }) ? undefined : [target];
  const json = JSON.stringify({ ...replication, name: undefined, from: sources.map(placeless), to });
  const spec: object = JSON.parse(json);
  if (Buffer.byteLength(json) > MAX_SPEC_BYTES || !fitsCrd(spec))
    return `a resource holds at most ${MAX_SPEC_BYTES / 1024} KiB, ${MAX_ITEMS} items in a list and ${MAX_ENTRIES} in a map`;
  const asked = parseResourceSpec(spec, declarer, fleet.clusters);
  if (asked.kind === 'unknown') return `a resource cannot have its ${asked.problem.subject}`;
  return { declarer, spec, asked: asked.value, sources };
}

const sorted = (names: readonly string[]): string[] => [...new Set(names)].toSorted();

/** One for each namespace and place, with the very names that are read there. */
const grantsFor = (candidates: readonly Candidate[]): Grant[] =>
  groupsOf(candidates, ({ sources }) => JSON.stringify(reachOf(sources[0]))).map((group) => {
    const { cluster, namespace } = group[0].declarer;
    const sources = group.flatMap((it) => it.sources);
    const secrets = sorted(sources.flatMap(({ secretsManager }) => secretsManager?.name ?? []));
    const parameters = sorted(
      sources
        .flatMap(({ parameterStore }) => parameterStore ?? [])
        .map(({ name = '', path }) => (path === undefined ? rooted(name) : `${pathName(path)}*`)),
    );
    return {
      name: namespace,
      clusters: [cluster],
      namespaces: [namespace],
      ...(secrets.length > 0 && { secretsManager: secrets }),
      ...(parameters.length > 0 && { parameterStore: parameters }),
      ...reachOf(sources[0]),
      adopt: true,
      ...(group.some(({ asked }) => asked.restart) && { restart: true }),
    };
  });

/** Asks the worker's own code whether each of one namespace's resources would get just what it reads today. */
function areServed(candidates: readonly Candidate[], fleet: Fleet): boolean {
  const config = { ...fleet, tenants: grantsFor(candidates) };
  return candidates.every(({ declarer, asked, sources }) => {
    const applicant = { ...declarer, namespaceLabels: {}, definitionUid: '' };
    const { replication, problems } = resolve(config, applicant, asked);
    return problems.length === 0 && sameJson(replication?.from, sources);
  });
}

function admit(converted: Converted, neighbours: readonly Candidate[], fleet: Fleet): Candidate | string {
  const candidate = candidateFor(converted, fleet);
  if (typeof candidate === 'string') return candidate;
  if (neighbours.length >= MAX_RESOURCES_PER_NAMESPACE)
    return `a namespace may have only ${MAX_RESOURCES_PER_NAMESPACE} resources`;
  if (!areServed([candidate], fleet)) return "no grant reaches Secretcast's own secrets";
  return areServed([...neighbours, candidate], fleet)
    ? candidate
    : 'its namespace reads a secret of the same name in another account or region';
}

export function handOut(all: readonly Converted[], fleet: Fleet): Handout {
  const byNamespace = new Map<string, Candidate[]>();
  const notes: string[] = [];
  const central: Converted[] = [];
  for (const converted of all) {
    const { manifest } = converted;
    const neighbours = byNamespace.get(manifest.namespace) ?? [];
    const admitted = manifest.kind === 'ExternalSecret' ? admit(converted, neighbours, fleet) : undefined;
    if (typeof admitted === 'object') byNamespace.set(manifest.namespace, [...neighbours, admitted]);
    else central.push(converted);
    if (typeof admitted === 'string')
      notes.push(`${idOf(manifest)}: It stays in the config, since ${admitted}.`);
  }
  const giveName = nameGiver();
  const groups = [...byNamespace.values()];
  return {
    resources: groups.flat().map(({ declarer: { name, namespace }, spec }) => ({
      apiVersion: `${CRD.group}/${CRD.version}`,
      kind: CRD.kind,
      metadata: { name, namespace },
      spec,
    })),
    grants: groups.flatMap(grantsFor).map((grant) => ({ ...grant, name: giveName(grant.name) })),
    central,
    notes,
  };
}
