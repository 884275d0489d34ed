// Copies that are some keys of a Secret or a ConfigMap that someone else owns. That is never created or deleted.
import { MAX_DATA_BYTES } from '../../content/acceptance.js';
import {
  type LiveSecret,
  type ObjectKind,
  type SecretBody,
  type SecretMetadata,
  versionOf,
} from '../../model/kubernetes.js';
import { LABEL, MERGE } from '../../model/marks.js';
import type { Cluster, SecretQuery, Write } from '../../model/ports.js';
import { found } from '../../model/result.js';
import { sameData } from '../../model/sealed.js';
import { hasAll } from '../../model/selector.js';
import type { TargetStore } from '../../model/target.js';
import { sameJson } from '../../state/digest.js';
import type { Site } from '../secret/adoption.js';
import {
  hostWith,
  hostWithout,
  keysOf,
  type LivePart,
  livePartOf,
  otherParts,
  partOf,
  partVersion,
  pick,
  replicationsIn,
} from './parts.js';
import { overlappingParts, planPart } from './plan.js';

const holderIn = ({ labels }: Pick<SecretMetadata, 'labels'>): string => labels[LABEL.replication] ?? '';

type Comparison = (now: SecretMetadata, before: SecretMetadata) => boolean;

const isUnchanged: Comparison = (now, before) => versionOf(now) === versionOf(before);

/** The owner and other replications write the host too, and that is no reason to put off a removal. */
const isSamePart: Comparison = (now, before) =>
  now.uid === before.uid &&
  sameJson(
    [now.labels, now.annotations, now.mergedKeys],
    [before.labels, before.annotations, before.mergedKeys],
  );

export function mergeStore(
  client: Cluster,
  site: Site,
  replication: string = '',
  objectKind?: ObjectKind,
): TargetStore {
  // A label of ours could be reset by the owner, so hosts are found by name.
  const hostQuery = (query: SecretQuery): SecretQuery => ({ ...query, objectKind, labels: undefined });

  /** By labels, the parts whose marks have them. By name alone, this replication's part of each object. */
  const partsIn = <Host extends SecretMetadata, Part extends SecretMetadata>(
    hosts: readonly Host[],
    { labels }: SecretQuery,
    read: (site: Site, host: Host, replication: string) => Part,
  ): Part[] =>
    hosts.flatMap((host) =>
      labels
        ? replicationsIn(host)
            .filter((name) => MERGE.marks + name in host.annotations)
            .map((name) => read(site, host, name))
            .filter((part) => hasAll(part.labels, labels))
        : read(site, host, replication),
    );

  async function write(host: LiveSecret, body: SecretBody, holder: string, echo = false): Promise<Write> {
    const result = await client.updateSecret(body, host, { echo });
    return result.kind === 'done' ? { ...result, version: partVersion(result.version, holder) } : result;
  }

  async function rewrite(
    copy: SecretMetadata,
    isSame: Comparison,
    change: (part: LivePart) => SecretBody,
  ): Promise<Write> {
    const read = await client.getSecret({ ...copy, objectKind });
    if (read.kind === 'unknown') return { kind: 'failed', problem: read.problem };
    const part = read.kind === 'found' ? livePartOf(site, read.value, holderIn(copy)) : undefined;
    if (!part || !isSame(part, copy)) return { kind: 'stale' };
    return write(part.host, change(part), holderIn(copy));
  }

  return {
    async listMetadata(query) {
      const list = await client.listSecretMetadata(hostQuery(query));
      return list.kind === 'found' ? found(partsIn(list.value, query, partOf)) : list;
    },
    async *list(query) {
      for await (const page of client.listSecrets(hostQuery(query)))
        yield page.kind === 'found' ? found(partsIn(page.value, query, livePartOf)) : page;
    },
    async getMetadata(name) {
      const read = await client.getSecretMetadata({ ...name, objectKind });
      return read.kind === 'found' ? found(partOf(site, read.value, replication)) : read;
    },
    async get(name, options) {
      const read = await client.getSecret({ ...name, objectKind }, options);
      return read.kind === 'found' ? found(livePartOf(site, read.value, replication)) : read;
    },
    holds: (live, content) => sameData(live.data, content.data),
    // The owner's keys are written back too.
    writeBytes: () => MAX_DATA_BYTES,
    // The engine hands back only what this store gave it.
    overlapping: (live, content) => overlappingParts(site, live as LivePart, content),
    neighbours: (live) => otherParts(site, live as LivePart),
    plan: (wanted, live) => planPart(site, { ...wanted, objectKind }, live as LivePart | undefined),

    async apply(step, { echo } = {}) {
      if (step.kind === 'create') throw new TypeError('A merge creates no object.');
      const { host } = step.live as LivePart;
      const result = await write(host, hostWith(host, step.body), holderIn(step.body), echo);
      if (result.kind !== 'done' || !result.stored) return result;
      const keys = new Set([...step.live.data.keys(), ...step.body.data.keys()]);
      return { ...result, stored: pick(result.stored, keys) };
    },

    relabel: (copy, marks) =>
      holderIn(marks)
        ? rewrite(copy, isUnchanged, ({ host, mergedKeys }) => {
            // A new holder keeps the keys that it has.
            const keys = new Set([...mergedKeys, ...keysOf(host, holderIn(marks))]);
            return hostWith(host, { ...marks, data: pick(host.data, keys) }, [...keys]);
          })
        : rewrite(copy, isSamePart, ({ host }) => hostWithout(host, holderIn(copy), 'leave')),
    remove: (copy) => rewrite(copy, isSamePart, ({ host }) => hostWithout(host, holderIn(copy), 'remove')),
  };
}
