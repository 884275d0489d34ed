// Which clusters and namespaces lose something, and what becomes of their copies.
import { isMerged } from '../../shared/config/replication.js';
import { onRemovedOf } from '../../shared/engine/copies/marks.js';
import type { Change } from './change.js';
import { contentText, excessOf } from './content.js';
import {
  beyond,
  changedFlows,
  clusterGroups,
  copyText,
  type Flow,
  isSurelyOutside,
  namespacesText,
  rivalsOf,
  shared,
} from './flows.js';
import { clusterNamed, type Pair, renamedTo } from './pair.js';
import { globsMayMeet, mayMeet, selectorText } from './selectors.js';
import { hasNoOtherMembers } from './sources.js';

type Loss = Omit<Change, 'clusters'>;

/** Whether the new owner wants each copy that the flow has in a namespace of both. A set wants only those of its members. */
function fillsAll({ content: newOwner }: Flow, { content }: Flow): boolean {
  const [[mine], [theirs]] = [content.inputs, newOwner.inputs];
  return (
    !newOwner.isSet ||
    (!!mine && mine.origin === theirs?.origin && hasNoOtherMembers(mine.source, theirs.source))
  );
}

/** Why no copy in the cluster is touched, for good or for now. Empty if they are. */
function clusterState(pair: Pair, name: string): '' | 'paused' | 'renamed' | 'unmanaged' {
  const { base, head } = pair;
  const cluster = clusterNamed(head.config, name);
  if (base.config.name !== head.config.name) return 'unmanaged';
  if (!cluster) return renamedTo(pair, name) ? 'renamed' : 'unmanaged';
  return cluster.paused ? 'paused' : '';
}

/** As `decide` in the engine: the replication's `onRemoved` if it still has one, else the mark on the copy. */
function removal(
  pair: Pair,
  gone: Flow,
  cluster: string,
  newOwners: readonly Flow[],
): Pick<Change, 'effect' | 'description'> {
  const { replication, name, content } = gone;
  const copy = `${copyText(gone)}, with ${contentText(content)}`;
  const state = clusterState(pair, cluster);
  if (state === 'renamed')
    return {
      effect: 'narrows',
      description: `${copy}, stays, and is updated only if it is wanted under the cluster's new name`,
    };
  if (state === 'unmanaged')
    return { effect: 'narrows', description: `${copy}, stays but is no longer updated` };
  const owner = pair.head.config.replications.find((it) => it.name === replication.name);
  if ((owner?.onRemoved ?? onRemovedOf(replication)) === 'keep')
    return { effect: 'narrows', description: `${copy}, stays without its marks and is no longer updated` };
  if (owner?.paused || state === 'paused')
    return { effect: 'mayDelete', description: `${copy}, once unpaused` };
  const mayBeTaken = pair.head.flows.some(
    (it) =>
      (it.content.isSet || content.isSet) &&
      it.kind === gone.kind &&
      !newOwners.includes(it) &&
      it.clusters.has(cluster) &&
      globsMayMeet(it.name, name) &&
      mayMeet(it.namespaces, gone.namespaces),
  );
  if (mayBeTaken) return { effect: 'mayDelete', description: `${copy}, unless a source still fills it` };
  return {
    effect: isSurelyOutside(gone, newOwners) ? 'deletes' : 'mayDelete',
    description: copy,
  };
}

/** What the copies lose that stay, under the same replication or another. */
function lossesTo(pair: Pair, lost: Flow, newOwner: Flow): Loss[] {
  const { replication, content } = lost;
  const kept = shared(lost, [newOwner]);
  if (!kept) return [];
  const namespaces = selectorText(kept.namespaces);
  const less = excessOf(content, newOwner.content).filter(({ kind }) => kind !== 'differs');
  const successor = pair.versions.get(replication);
  const subject = (successor ?? replication).name;
  const description = `${copyText(lost)} loses ${less.map(({ text }) => text).join('; ')}`;
  return less.length > 0 ? [{ subject, effect: 'narrows', description, namespaces }] : [];
}

/** Of two replications that wanted one copy, only one had it. The other, though unchanged, gets it now. */
function takeovers({ versions }: Pair, flow: Flow, present: readonly Flow[]): Loss[] {
  const successor = versions.get(flow.replication);
  const left = beyond(
    flow,
    present.filter((it) => it.replication === successor && fillsAll(it, flow)),
  );
  return present
    .filter((it) => it.replication !== successor && versions.has(it.replication))
    .filter(
      (it) =>
        left && !it.name.includes('*') && shared(left, [it]) && excessOf(it.content, flow.content).length > 0,
    )
    .map(({ replication, name, namespaces }) => ({
      subject: replication.name,
      effect: 'mayWiden',
      description: `${flow.kind} ${name} may be taken over from another replication that wanted it`,
      namespaces: selectorText(namespaces),
    }));
}

function lossesAmong(pair: Pair, flow: Flow, cluster: string, present: readonly Flow[]): Loss[] {
  const lost = beyond(
    flow,
    present.filter((it) => excessOf(flow.content, it.content).length === 0),
  );
  if (!lost) return [];
  const newOwners = present.filter((it) => fillsAll(it, flow));
  const gone = beyond(lost, newOwners);
  const subject = (pair.versions.get(flow.replication) ?? flow.replication).name;
  return [
    ...(gone
      ? [{ subject, ...removal(pair, gone, cluster, newOwners), namespaces: namespacesText(gone, newOwners) }]
      : []),
    ...newOwners.flatMap((newOwner) => lossesTo(pair, lost, newOwner)),
  ];
}

export function losses(pair: Pair): Change[] {
  const states = new Map(pair.base.config.clusters.map(({ name }) => [name, clusterState(pair, name)]));
  const sets = pair.head.flows.filter(({ content }) => content.isSet);
  return changedFlows(pair.base.flows, pair.head.flows, pair.versions).flatMap((flow) => {
    // Others that merge into the same object have keys of their own.
    const rivals = rivalsOf(flow, pair.head.flows).filter(
      (it) =>
        !isMerged(flow.replication) ||
        it.replication === pair.versions.get(flow.replication) ||
        excessOf(flow.content, it.content).length === 0,
    );
    // Whatever may take a copy over tells one cluster from another.
    const takers = (flow.content.isSet ? pair.head.flows : sets).filter((it) =>
      mayMeet(it.namespaces, flow.namespaces),
    );
    return clusterGroups(flow, [...rivals, ...takers], (name) => states.get(name) ?? '').flatMap(
      ({ clusters }) => {
        const present = rivals.filter((it) => it.clusters.has(clusters[0]));
        return [...lossesAmong(pair, flow, clusters[0], present), ...takeovers(pair, flow, present)].map(
          (loss) => ({ ...loss, clusters }),
        );
      },
    );
  });
}
