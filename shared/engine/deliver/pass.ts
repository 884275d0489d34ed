// One pass over a unit's places in a cluster: update the copies that are there, then create those that are not.
import { earliestExpiry } from '../../content/expiry.js';
import { chunksOf, groupsOf } from '../../model/groups.js';
import {
  keyOf,
  type LiveSecret,
  type Namespace,
  type ObjectName,
  ofKind,
  type SecretMetadata,
  type StringMap,
} from '../../model/kubernetes.js';
import { hasRestartDue } from '../../model/marks.js';
import type { Problem } from '../../model/problem.js';
import type { Expiry } from '../../model/records.js';
import { ABSENT, found, type Read } from '../../model/result.js';
import type { UnitTarget } from '../../model/unit.js';
import { copyQueries, isConfined, isOwn } from '../copies/assignment.js';
import { ownershipProblem, placeProblem } from '../copies/ownership.js';
import { MAX_COPIES, slotOf, tokenOf } from '../copies/places.js';
import { inParallel, rotationConcurrency } from '../parallel.js';
import { byName, sourceMarkOf, type Wanted, wantedPlaces } from '../placement.js';
import { isClosed } from '../revisions.js';
import { converge } from './converge.js';
import { FEW, listCopies, type Page } from './listing.js';
import { current, failed, type Failure, type Fence, type Outcome, type Pass, type Verdict } from './types.js';

const CREATE_BATCH = 256;
/** A Secret that is taken over is read whole, and each may hold a megabyte. */
const TAKEOVER_BATCH = 32;

export interface Scope {
  readonly targets: readonly UnitTarget[];
  /** Only this namespace is listed. */
  readonly namespace: string | undefined;
  /** The places as the last pass at this revision left them. */
  readonly known: StringMap;
  /** The failure of a place that had its turn in an earlier slice. */
  readonly earlierFailure: (place: ObjectName) => Failure | undefined;
  /** True once no more writes may start. */
  readonly isStopped: () => boolean;
}

/** What the listing of a unit's copies showed. */
interface Sightings {
  /** Copies that are not wanted. Undefined when the pass stopped before the end of the listing. */
  readonly strays: readonly ObjectName[] | undefined;
  readonly expiry: Expiry | undefined;
  /** The namespaces of the copies that have a restart mark. */
  readonly marked: readonly string[];
}

/** `listed` has an outcome for each wanted place. */
export type PassResult = { readonly outcomes: readonly Outcome[] } & (
  | { readonly kind: 'unlisted'; readonly problem: Problem }
  | ({ readonly kind: 'listed'; readonly namespaces: readonly Namespace[] } & Sightings)
);

interface Placement {
  readonly wanted: Wanted;
  /** What has the name now. Its data is read if it is needed and not here. */
  readonly occupant: Read<SecretMetadata | LiveSecret>;
}

const hasData = (copy: SecretMetadata): copy is LiveSecret => 'data' in copy;

const placeOf = ({ objectKind, namespace, name }: ObjectName): ObjectName => ({
  ...ofKind(objectKind),
  namespace,
  name,
});

/** Whether a new revision meets copies that were verified, so that its value will be needed. */
const isRotation = ({ item, revision }: Pass): boolean =>
  item !== undefined && item.body.current > 0 && item.body.revision !== revision.sequence;

/** The verdict on a place that needs no value. */
function settledVerdict(pass: Pass, scope: Scope, { wanted, occupant }: Placement): Verdict | undefined {
  if (occupant.kind === 'unknown') return failed(occupant.problem);
  const copy = occupant.kind === 'found' ? occupant.value : undefined;
  const problem = placeProblem(pass, wanted) ?? (copy && ownershipProblem(pass, wanted.within, copy));
  if (problem) return failed(problem);
  const known = scope.known[slotOf(wanted)];
  return copy && known !== undefined && known === tokenOf(copy)
    ? current(copy)
    : scope.earlierFailure(wanted);
}

/** A batch is taken up while the last writes of the one before are in flight, so the server is never idle. */
async function convergeAll(
  pass: Pass,
  scope: Scope,
  batches: AsyncIterable<readonly Placement[]> | Iterable<readonly Placement[]>,
  concurrency?: number,
): Promise<Outcome[]> {
  async function prepare(placement: Placement): Promise<(fence: Fence) => Promise<Outcome>> {
    const { wanted, occupant } = placement;
    const place = placeOf(wanted);
    const settled = settledVerdict(pass, scope, placement);
    if (settled) return async () => ({ ...settled, place });
    const copy = occupant.kind === 'found' ? occupant.value : undefined;
    const read = !copy ? ABSENT : hasData(copy) ? found(copy) : await pass.store.get(place);
    return async (fence) => ({ ...(await converge(pass, wanted, read, fence)), place });
  }
  async function* tasks(): AsyncIterable<() => Promise<Outcome>> {
    for await (const batch of batches) {
      const prepared = await inParallel(batch, prepare);
      const fence = pass.newFence();
      for (const work of prepared) yield () => work(fence);
      // Leave the later pages to the next job: with large values, reading them is most of the work.
      if (scope.isStopped()) return;
    }
  }
  return inParallel(tasks(), (task) => task(), concurrency);
}

/** Converges the copies page by page, as they are listed, so that no more than a page of data is in memory. */
async function updateExisting(
  pass: Pass,
  scope: Scope,
  wanted: ReadonlyMap<string, Wanted>,
  namespaces: ReadonlyMap<string, Namespace>,
  pages: AsyncIterable<Page>,
): Promise<Sightings & { outcomes: Outcome[]; problem?: Problem }> {
  const strays: ObjectName[] = [];
  const marked: string[] = [];
  const seen: { problem?: Problem; isAll?: true; sample?: LiveSecret } = {};
  async function* placements(): AsyncIterable<Placement[]> {
    for await (const page of pages) {
      if (page.kind === 'unknown') return void (seen.problem = page.problem);
      const own = page.value.filter((copy) => isOwn(pass, copy));
      const unwanted = own.filter(
        (copy) =>
          !wanted.has(keyOf(copy)) &&
          !copy.terminating &&
          namespaces.get(copy.namespace)?.terminating === false,
      );
      for (const copy of unwanted) strays.push(placeOf(copy));
      seen.sample ??= own.find(hasData);
      for (const copy of own.filter(hasRestartDue)) marked.push(copy.namespace);
      yield own.flatMap((copy) => {
        const place = wanted.get(keyOf(copy));
        return place ? { wanted: place, occupant: found(copy) } : [];
      });
    }
    seen.isAll = true;
  }
  const content = isRotation(pass) ? await pass.content() : undefined;
  // The size of a value that differs by target is not known yet.
  const concurrency =
    content?.kind === 'found' && !content.value.byTarget
      ? rotationConcurrency(pass.store.writeBytes(content.value))
      : undefined;
  const outcomes = await convergeAll(pass, scope, placements(), concurrency);
  const expiry = seen.sample && earliestExpiry(sourceMarkOf(pass.spec), seen.sample.data);
  return {
    outcomes,
    problem: seen.problem,
    strays: seen.isAll && strays,
    expiry,
    marked,
  };
}

/** Reads before it creates: a blind create would send the value to a server that can only refuse it. */
async function findOccupants(pass: Pass, missing: readonly Wanted[]): Promise<Placement[]> {
  const { store } = pass;
  async function ofOneName(places: readonly Wanted[], name: string): Promise<Placement[]> {
    if (missing.length <= FEW || isConfined(pass, name) || places.every((it) => placeProblem(pass, it)))
      return inParallel(places, async (wanted) => ({
        wanted,
        occupant: placeProblem(pass, wanted) ? ABSENT : await store.getMetadata(wanted),
      }));
    const list = await store.listMetadata({ name });
    if (list.kind === 'unknown') return places.map((wanted) => ({ wanted, occupant: list }));
    const occupants = new Map(list.value.map((it) => [keyOf(it), found(it)]));
    return places.map((wanted) => ({ wanted, occupant: occupants.get(keyOf(wanted)) ?? ABSENT }));
  }
  const groups = groupsOf(missing, ({ name }) => name);
  return (await inParallel(groups, (places) => ofOneName(places, places[0].name))).flat();
}

async function createMissing(pass: Pass, scope: Scope, missing: readonly Wanted[]): Promise<Outcome[]> {
  const placements = await findOccupants(pass, missing);
  const size = placements.some(({ occupant }) => occupant.kind === 'found') ? TAKEOVER_BATCH : CREATE_BATCH;
  return convergeAll(pass, scope, chunksOf(placements, size));
}

function withoutOutcome(wanted: Iterable<Wanted>, outcomes: readonly Outcome[]): Wanted[] {
  const done = new Set(outcomes.map(({ place }) => keyOf(place)));
  return [...wanted].filter((place) => !done.has(keyOf(place)));
}

const tooMany = ({ unit, cluster }: Pass): Problem => ({
  code: 'TooLarge',
  subject: `${unit.replication} in ${cluster.name}`,
  cause: `It selects more than ${MAX_COPIES} places in this cluster.`,
  fix: 'Split it into several replications.',
});

async function runListed(
  pass: Pass,
  scope: Scope,
  namespaces: readonly Namespace[],
  pages: AsyncIterable<Page>,
): Promise<PassResult> {
  const known = byName(namespaces);
  const wanted = wantedPlaces(pass.spec, scope.targets, pass.cluster.name, known);
  if (wanted.size > MAX_COPIES) return { kind: 'unlisted', outcomes: [], problem: tooMany(pass) };
  const {
    outcomes: updated,
    problem,
    ...sightings
  } = await updateExisting(pass, scope, wanted, known, pages);
  if (problem) return { kind: 'unlisted', outcomes: updated, problem };

  const isAllListed = sightings.strays !== undefined;
  const missing =
    isAllListed && isClosed(pass.unit, pass.record) ? [] : withoutOutcome(wanted.values(), updated);
  // A change that is too bad for the copies that exist is too bad for new ones.
  const refusal = updated.find((it) => it.state === 'failed' && it.isRefusal);
  const created =
    isAllListed && !refusal && !scope.isStopped() ? await createMissing(pass, scope, missing) : [];
  const rest = withoutOutcome(missing, created).map((it): Outcome => ({
    ...(refusal ?? scope.earlierFailure(it) ?? { state: 'untried' }),
    place: placeOf(it),
  }));
  return { kind: 'listed', outcomes: [...updated, ...created, ...rest], namespaces, ...sightings };
}

export async function runPass(pass: Pass, scope: Scope): Promise<PassResult> {
  const [namespaces, pages] = await Promise.all([
    pass.ports.cluster(pass.cluster).listNamespaces(scope.namespace),
    listCopies(pass, copyQueries(pass, scope.namespace), scope.known),
    isRotation(pass) && pass.content(),
  ]);
  if (namespaces.kind === 'unknown') return { kind: 'unlisted', outcomes: [], problem: namespaces.problem };
  return runListed(pass, scope, namespaces.value, pages);
}
