// What to do about the keys that one replication wants in someone else's object.
import { REFUSED_TYPES } from '../../content/acceptance.js';
import { kindNameOf, type SecretBody } from '../../model/kubernetes.js';
import { holderOf, isAnyCopy, LABEL, targetOf } from '../../model/marks.js';
import type { Problem } from '../../model/problem.js';
import { sameData } from '../../model/sealed.js';
import type { Content } from '../../model/source.js';
import type { Step, WantedCopy } from '../../model/target.js';
import { sameJson } from '../../state/digest.js';
import { isClusterCa, type Site } from '../secret/adoption.js';
import { hostWith, keysOf, type LivePart, livePartOf, otherParts, pick, replicationsIn } from './parts.js';

/** The admission policy compares each key with each that is listed, within a budget of the API server's. */
export const MAX_MERGED_KEYS = 200;
const MAX_NAMED_KEYS = 5;

type Fault = Omit<Problem, 'subject'>;

const isOurs = ({ cluster, declarations }: Site, part: LivePart): boolean =>
  holderOf(part, declarations.installation, cluster) !== undefined;

/** Parts that are not ours come first, and then those of other replications. */
export function overlappingParts(site: Site, own: LivePart, content: Content): [LivePart, ...LivePart[]] {
  const { host } = own;
  const data = pick(host.data, new Set([...own.mergedKeys, ...content.data.keys()]));
  const others = otherParts(site, own).filter((part) => part.mergedKeys.some((key) => content.data.has(key)));
  const [first = own, ...rest] = [...others, own]
    .toSorted((a, b) => Number(isOurs(site, a)) - Number(isOurs(site, b)))
    .map((part) => ({ ...part, data }));
  return [first, ...rest];
}

function hostFault(site: Site, { host }: LivePart, { content, marks }: WantedCopy): Fault | undefined {
  const kind = kindNameOf(host);
  const holder = holderOf(host, site.declarations.installation, site.cluster);
  if (holder !== undefined && holder !== marks.labels[LABEL.replication])
    return {
      code: 'Conflict',
      cause: `The ${kind} is a whole copy of ${holder}, and goes when that no longer wants it.`,
      fix: `To share it, set \`merge\` on ${holder} too.`,
    };
  if (isClusterCa(host))
    return { code: 'Rejected', cause: 'Kubernetes itself keeps it.', fix: 'Name another ConfigMap.' };
  if (content.data.size > MAX_MERGED_KEYS)
    return {
      code: 'TooLarge',
      cause: `It would get ${content.data.size} keys, and \`merge\` keeps at most ${MAX_MERGED_KEYS}.`,
      fix: 'Choose fewer with `secret.keys`, or make a whole copy.',
    };
  if (REFUSED_TYPES.includes(host.type))
    return {
      code: 'Rejected',
      cause: `A Secret of type ${host.type} is never written.`,
      fix: 'Name another Secret.',
    };
  if (site.declarations.selectsAsSource(site.cluster, host))
    return {
      code: 'Conflict',
      cause: `A replication selects this ${kind} as a source, so it is never written.`,
      fix: `Name another ${kind}, or leave this one out of that set.`,
    };
  if (host.immutable && !sameData(pick(host.data, new Set(content.data.keys())), content.data))
    return {
      code: 'ReplaceBlocked',
      cause: `The ${kind} is immutable, and \`merge\` never replaces one.`,
      fix: 'Have its owner make it again without `immutable`.',
    };
  return undefined;
}

/** The wanted keys that are there, and that are not ours to change without `adopt`. */
function foreignKeys(site: Site, live: LivePart, { content, adopt }: WantedCopy): string[] {
  const { host } = live;
  const present = [...content.data.keys()].filter((key) => host.data.has(key));
  if (isAnyCopy(host)) return adopt ? present : [];
  const ours = replicationsIn(host)
    .filter((name) => !adopt || isOurs(site, livePartOf(site, host, name)))
    .flatMap((name) => keysOf(host, name));
  return present.filter((key) => !ours.includes(key));
}

const named = (keys: readonly string[]): string =>
  keys.slice(0, MAX_NAMED_KEYS).join(', ') + (keys.length > MAX_NAMED_KEYS ? ' and more' : '');

function adoptionFault(site: Site, live: LivePart, wanted: WantedCopy, keys: string[]): Fault | undefined {
  const { content, adopt = wanted.adoptKeys } = wanted;
  const installations = overlappingParts(site, live, content).map(({ labels }) => labels[LABEL.installation]);
  if (installations.some((it) => it !== undefined && it !== site.declarations.installation))
    return {
      code: 'AdoptRefused',
      cause: 'Another installation holds it, or some of these keys.',
      fix: 'Use other keys, or have that installation release them with `onRemoved: keep`.',
    };
  if (keys.length > 0 && /* guard: foreign-keys */ !adopt)
    return {
      code: 'NotOwned',
      cause: `The ${kindNameOf(live)} has ${named(keys)} already, and no replication lists that as its own.`,
      fix: 'Use other keys, remove those if they are unused, or take them over with `adopt`.',
    };
  const differing = keys.filter((key) => !content.data.get(key)?.equals(live.host.data.get(key)));
  if (adopt === true && differing.length > 0)
    return {
      code: 'AdoptRefused',
      cause: `It differs from the source in ${named(differing)}.`,
      fix: 'Find out which is right. To replace those keys, set `adopt: overwrite`.',
    };
  return undefined;
}

const isSame = (a: SecretBody, b: SecretBody): boolean =>
  sameData(a.data, b.data) && sameJson([a.labels, a.annotations], [b.labels, b.annotations]);

export function planPart(site: Site, wanted: WantedCopy, live: LivePart | undefined): Step {
  const refuse = (fault: Fault): Step => ({
    kind: 'refuse',
    problem: { ...fault, subject: targetOf(site.cluster, wanted) },
  });
  if (!live)
    return refuse({
      code: 'TargetMissing',
      cause: `The ${kindNameOf(wanted)} does not exist, and \`merge\` never creates one.`,
      fix: 'Have its owner create it, or correct its name and namespaces. The keys follow by themselves.',
    });
  const { host, mergedKeys: _mergedKeys, ...frame } = live;
  const foreign = foreignKeys(site, live, wanted);
  const fault = hostFault(site, live, wanted) ?? adoptionFault(site, live, wanted, foreign);
  if (fault) return refuse(fault);
  const body = { ...frame, ...wanted.marks, data: wanted.content.data };
  if (isSame(hostWith(host, body), host)) return { kind: 'keep' };
  return { kind: foreign.length > 0 ? 'adopt' : 'update', body, live };
}
