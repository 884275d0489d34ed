// Which clusters and namespaces get something that they did not.
import { isMerged } from '../../shared/config/replication.js';
import type { Replication } from '../../shared/config/schema.js';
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
import type { Pair } from './pair.js';
import { selectorText } from './selectors.js';
import { adoptionRank } from './settings.js';

/**
 * Moving a copy to another replication is no gain, unless the old one was paused or adopted less, or only one
 * of them merges: that one writes where the object exists, and the other where it does not.
 */
const wroteAsFreely = (old: Replication, now: Replication): boolean =>
  (!old.paused || now.paused === true) &&
  adoptionRank(old.adopt) >= adoptionRank(now.adopt) &&
  isMerged(old) === isMerged(now);

type Gain = Omit<Change, 'subject' | 'clusters'>;

const onceUnpaused = ({ replication }: Flow, gain: Gain): Gain =>
  replication.paused
    ? { ...gain, effect: 'mayWiden', description: `${gain.description}, once unpaused` }
    : gain;

/** The copies in namespaces that the known flows do not have. */
function newCopies(gained: Flow, known: readonly Flow[]): Gain[] {
  const fresh = beyond(gained, known);
  if (!fresh) return [];
  const effect = isSurelyOutside(fresh, known) ? 'widens' : 'mayWiden';
  const description = `${copyText(fresh)} gets ${contentText(fresh.content)}`;
  return [{ effect, description, namespaces: namespacesText(fresh, known) }];
}

/** What is added to the copies that the replication had. */
function newContent(gained: Flow, own: readonly Flow[]): Gain[] {
  const excess = own[0] ? excessOf(gained.content, own[0].content) : [];
  const kept = shared(gained, own);
  if (!kept || excess.length === 0) return [];
  const effect = excess.some(({ kind }) => kind === 'more') ? 'widens' : 'mayWiden';
  const description = `${copyText(kept)} gets ${excess.map(({ text }) => text).join('; ')}`;
  return [{ effect, description, namespaces: selectorText(kept.namespaces) }];
}

function gainsAmong({ versions }: Pair, flow: Flow, present: readonly Flow[]): Gain[] {
  const { replication, content } = flow;
  const own = present.filter((old) => old.replication === versions.get(replication));
  const covering = present.filter(
    (old) =>
      (own.includes(old) || wroteAsFreely(old.replication, replication)) &&
      excessOf(content, old.content).length === 0,
  );
  const gained = beyond(flow, covering);
  if (!gained) return [];
  return [...newCopies(gained, [...covering, ...own]), ...newContent(gained, own)].map((gain) =>
    onceUnpaused(flow, gain),
  );
}

export const gains = (pair: Pair): Change[] =>
  changedFlows(pair.head.flows, pair.base.flows, pair.versions).flatMap((flow) =>
    clusterGroups(flow, rivalsOf(flow, pair.base.flows)).flatMap(({ clusters, present }) =>
      gainsAmong(pair, flow, present).map((gain) => ({ subject: flow.replication.name, ...gain, clusters })),
    ),
  );
