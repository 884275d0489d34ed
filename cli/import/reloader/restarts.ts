// Gives `restart` to a replication if Reloader restarts workloads for its copies, and no other would be.
import { fixedName } from '../../../shared/config/replication.js';
import { append } from '../../../shared/model/groups.js';
import { allowsName } from '../../../shared/model/selector.js';
import { someOf } from '../../views/words.js';
import { toReplication } from '../assemble.js';
import { idOf, type Manifest } from '../manifest.js';
import type { Converted, Draft, Scene } from '../peer.js';
import { Refusal } from '../refusal.js';
import type { Step } from '../steps.js';
import {
  asksReloader,
  listedSecrets,
  reloadsOn,
  watchesOtherKinds,
  whyNotRestarted,
  type Workload,
  workloadOf,
} from './workloads.js';

const MAX_NAMED = 5;
const KEEP = 'Keep Reloader for it.';
const ASSUMPTION =
  'Every workload that uses a copy with `restart` is in the input, and Reloader runs without --auto-reload-all or limits of its own. A workload that is added later is restarted too, unless it opts out.';

/** A workload in a namespace that may get a copy. */
interface Neighbour {
  readonly workload: Workload;
  readonly name: string;
  readonly asks: boolean;
}

interface Ledger {
  readonly workloads: readonly Workload[];
  /** By the name of a Secret that their pods use. */
  readonly users: ReadonlyMap<string, readonly Workload[]>;
  /** Those that list Secrets for Reloader, which their pods need not use. */
  readonly listing: readonly Workload[];
  /** For each workload, the copies that Secretcast will restart it for. */
  readonly served: Map<Workload, string[]>;
  readonly refusals: Map<Workload, Refusal>;
}

type Annotations = Manifest['annotations'];

const annotationsOn = (name: string, namespace: string, { inventory }: Scene): Annotations | undefined =>
  inventory.namesakes('Secret', name).find((it) => it.namespace === namespace)?.annotations;

/** What the old replicator puts on a copy that is not in the input. */
function likelyAnnotations({ from, secret }: Draft, { kind }: Manifest, scene: Scene): Annotations {
  const { name = '', namespace = '' } = [from].flat()[0]?.kubernetes ?? {};
  if (secret?.copyAnnotations) return annotationsOn(name, namespace, scene) ?? {};
  // An ExternalSecret's own Secret counts as in the input, so this is one that was copied on.
  return kind === 'ExternalSecret' || kind === 'Secret' ? {} : (secret?.annotations ?? {});
}

/** An expression that cannot be evaluated is refused, and counts as not asking. */
function asksFor(workload: Workload, name: string, annotations: Annotations, ledger: Ledger): boolean {
  try {
    return reloadsOn(workload, name, annotations);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    ledger.refusals.set(workload, error);
    return false;
  }
}

function neighboursOf(draft: Draft, origin: Manifest, scene: Scene, ledger: Ledger): Neighbour[] {
  if (origin.kind === 'ConfigMap') return [];
  const likely = likelyAnnotations(draft, origin, scene);
  return draft.to.flatMap((target) => {
    const name = fixedName(toReplication('', draft), target);
    if (name === undefined || !allowsName(target.clusters, scene.cluster)) return [];
    return [...new Set([...(ledger.users.get(name) ?? []), ...ledger.listing])]
      .filter(({ manifest }) => !manifest.namespace || allowsName(target.namespaces, manifest.namespace))
      .map((workload) => {
        const annotations = annotationsOn(name, workload.manifest.namespace, scene) ?? likely;
        return { workload, name, asks: asksFor(workload, name, annotations, ledger) };
      });
  });
}

function obstacleFor({ workload, name }: Neighbour, bystanders: readonly string[]): Refusal | undefined {
  const start = `Reloader restarts it when the Secret ${name} changes`;
  if (!workload.manifest.namespace)
    return new Refusal('It names no namespace.', 'Import with --namespace, as you would apply it.');
  const reason = workload.secrets.has(name) ? whyNotRestarted(workload) : 'its pods do not refer to it';
  if (reason) return new Refusal(`${start}. Secretcast would not, since ${reason}.`, KEEP);
  if (bystanders.length === 0) return undefined;
  return new Refusal(
    `${start}. \`restart\` is left off, since it would also restart ${someOf(bystanders, MAX_NAMED)}, which did not ask.`,
    `Give each of those Reloader's annotation, or secretcast.dev/restart: 'false', and import again. Or keep Reloader for it.`,
  );
}

function needsRestart(neighbours: readonly Neighbour[], { served, refusals }: Ledger): boolean {
  const bystanders = neighbours
    .filter(({ workload, name, asks }) => !asks && workload.secrets.has(name) && !whyNotRestarted(workload))
    .map(({ workload }) => idOf(workload.manifest));
  let isNeeded = false;
  for (const neighbour of neighbours.filter(({ asks }) => asks)) {
    const obstacle = obstacleFor(neighbour, [...new Set(bystanders)]);
    if (obstacle) refusals.set(neighbour.workload, obstacle);
    else append(served, neighbour.workload, neighbour.name);
    isNeeded ||= !obstacle;
  }
  return isNeeded;
}

function stillNeedsReloader(workload: Workload, { served, refusals }: Ledger, scene: Scene): boolean {
  if (refusals.has(workload) || watchesOtherKinds(workload)) return true;
  const isOther = (name: string): boolean => !served.get(workload)?.includes(name);
  const annotationsOf = (name: string): Annotations =>
    annotationsOn(name, workload.manifest.namespace, scene) ?? {};
  // With every listed name served, no expression is left that could be refused.
  return (
    listedSecrets(workload).some(isOther) ||
    [...workload.secrets].filter(isOther).some((name) => reloadsOn(workload, name, annotationsOf(name)))
  );
}

function reloaderSteps(ledger: Ledger, scene: Scene): Step[] {
  const asking = ledger.workloads.filter(asksReloader);
  const kept = new Set(asking.filter((each) => stillNeedsReloader(each, ledger, scene)));
  const freed = asking.filter((each) => !kept.has(each) && ledger.served.has(each));
  const names = (some: Iterable<Workload>): string => [...some].map((it) => idOf(it.manifest)).join(', ');
  const texts = [
    freed.length > 0 &&
      `Remove its annotations from these, or each change restarts them twice: ${names(freed)}.`,
    kept.size > 0
      ? `Keep it for these, which also reload on something that Secretcast does not restart them for: ${names(kept)}.`
      : asking.length > 0 && 'Uninstall it. No workload in the input needs it any more.',
  ];
  return texts.flatMap((text) => (text ? [{ peer: 'Reloader', text }] : []));
}

interface Restarts {
  readonly converted: readonly Converted[];
  readonly assumptions: readonly string[];
  readonly steps: readonly Step[];
  readonly refusals: readonly { readonly manifest: Manifest; readonly refusal: Refusal }[];
}

export function withRestarts(converted: readonly Converted[], scene: Scene): Restarts {
  const workloads = scene.inventory.all.flatMap((each) => workloadOf(each) ?? []);
  const users = new Map<string, Workload[]>();
  for (const workload of workloads) for (const name of workload.secrets) append(users, name, workload);
  const listing = workloads.filter((each) => listedSecrets(each).length > 0);
  const ledger: Ledger = { workloads, users, listing, served: new Map(), refusals: new Map() };
  const restarting = (draft: Draft, origin: Manifest): Draft =>
    needsRestart(neighboursOf(draft, origin, scene, ledger), ledger) ? { ...draft, restart: true } : draft;
  return {
    converted: converted.map((each) => ({
      ...each,
      drafts: each.drafts.map((it) => restarting(it, each.manifest)),
    })),
    assumptions: ledger.served.size > 0 ? [ASSUMPTION] : [],
    steps: reloaderSteps(ledger, scene),
    refusals: [...ledger.refusals].map(([{ manifest }, refusal]) => ({ manifest, refusal })),
  };
}
