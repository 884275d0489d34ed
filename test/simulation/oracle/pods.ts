// Nothing may say that restarts are complete while a pod runs on a value from before the change.
import { keyOf, type LiveSecret } from '../../../shared/model/kubernetes.js';
import type { SecretcastEvent } from '../../../shared/model/events.js';
import type { SecretData } from '../../../shared/model/sealed.js';
import type { SecretUse } from '../../../shared/model/workloads.js';
import type { ModelPod } from '../model/apps.js';
import { type ModelCluster, sameData, type SecretChange } from '../model/cluster.js';
import type { Call } from '../model/weather.js';
import type { Watcher, World } from '../model/world.js';
import { INJECTED } from '../scenario/names.js';
import type { History } from './history.js';
import { holderOf } from './marks.js';
import { sourceOf } from './meaning.js';
import { replicationIn, type SteadyClaim, steadyClaims } from './origins.js';
import { Violation } from './violation.js';

/** Whether the use reads a key in which the two differ. */
export function differFor(
  { keys }: SecretUse,
  a: SecretData | undefined,
  b: SecretData | undefined,
): boolean {
  const read = keys ?? [...(a?.keys() ?? []), ...(b?.keys() ?? [])];
  return read.some((key) => key !== INJECTED && a?.get(key)?.revealBase64() !== b?.get(key)?.revealBase64());
}

interface DataWrite {
  readonly at: number;
  readonly secret: LiveSecret;
  /** Whether it made the first copy of its replication in that place. */
  readonly isFirstCopy: boolean;
}

const ORIGIN = 'secretcast.dev/origin';
const RELOADS = 'secretcast.dev/reloads';

export class PodWatcher implements Watcher {
  /** By place, the engine's writes that changed or created data. */
  readonly #writes = new Map<string, DataWrite[]>();
  /** By place, the resource version at which someone else last wrote data or marks there. */
  readonly #tamperedAt = new Map<string, number>();
  /** By place, the copy as someone left it who took off the only mark that showed its data to be the engine's. */
  readonly #stripped = new Map<string, LiveSecret>();
  readonly #seen = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly history: History,
    private readonly clusters: readonly string[],
  ) {}

  secretChanged({ name }: ModelCluster, { before, after }: SecretChange, call: Call | undefined): void {
    if (!after) return;
    const place = `${name}/${keyOf(after)}`;
    const isNewData = !sameData(before?.data, after.data);
    const mark = (secret: LiveSecret | undefined) => secret?.annotations['secretcast.dev/changes'];
    const earlier = this.#writes.get(place) ?? [];
    const isFirstCopy =
      !before && earlier.every(({ secret }) => holderOf(name, secret) !== holderOf(name, after));
    if (call && isNewData)
      this.#writes.set(place, [...earlier, { at: this.world.clock.now, secret: after, isFirstCopy }]);
    const isReleased = call && !holderOf(name, after);
    if (isReleased || (!call && (isNewData || mark(before) !== mark(after))))
      this.#tamperedAt.set(place, Number(after.resourceVersion));
    if (!call && !mark(before) && before?.annotations[ORIGIN] && !after.annotations[ORIGIN])
      this.#stripped.set(place, after);
  }

  published({ type, detail }: SecretcastEvent): void {
    if (type !== 'Restarts Completed' || this.#seen.has(detail.id)) return;
    this.#seen.add(detail.id);
    // A revision's number is the time at which it was made.
    const claims = this.#claims(detail.replication, detail.revision).filter(
      ({ inputs }) => inputs[0]!.id === sourceOf(detail.member ?? inputs[0]!.id),
    );
    const isCovered = ({ secret }: DataWrite) =>
      Number(secret.annotations['secretcast.dev/revision']) <= detail.revision;
    this.#check(`${detail.replication} completed the restarts of ${detail.revision}`, claims, isCovered);
  }

  /** `wait --restarts`, asked at `askedAt`, has passed. */
  checkWait(name: string, namespace: string | undefined, askedAt: number): void {
    const claims = this.#claims(name, askedAt).filter(({ key }) =>
      key.startsWith(namespace ? `${namespace}/` : ''),
    );
    this.#check(`wait --restarts passed for ${name}`, claims, ({ at }) => at < askedAt);
  }

  #claims(name: string, since: number): SteadyClaim[] {
    const [replication, ...others] = new Set(
      this.history.configsSince(since).map((it) => replicationIn(it, name)),
    );
    return replication?.restart && others.length === 0
      ? steadyClaims(this.history, replication, this.clusters, since)
      : [];
  }

  #check(claimed: string, claims: readonly SteadyClaim[], isCovered: (write: DataWrite) => boolean): void {
    for (const claim of claims) {
      const pod = this.#stalePod(claim, isCovered);
      if (pod)
        throw new Violation(
          'no stale pod',
          `${claimed} while ${claim.cluster}/${keyOf(pod)} had an old ${claim.name}`,
        );
    }
  }

  /** One that read the Secret before the change, and holds what no write since would give it. */
  #stalePod(
    { cluster, key, name, replication }: SteadyClaim,
    isCovered: (write: DataWrite) => boolean,
  ): ModelPod | undefined {
    const writes = this.#writes.get(`${cluster}/${key}`) ?? [];
    let index = writes.findLastIndex(isCovered);
    if (index < 0 || holderOf(cluster, writes[index]!.secret) !== replication.name) return undefined;
    // A repair brings no new value, and may come after the claim was made.
    while (index > 0 && sameData(writes[index - 1]!.secret.data, writes[index]!.secret.data)) index -= 1;
    const first = writes[index]!;
    const changedAt = Number(first.secret.resourceVersion);
    // The marks are the only record of a change, so an edit that replaces them can hide one.
    const tamperedAt = this.#tamperedAt.get(`${cluster}/${key}`) ?? 0;
    if (tamperedAt > changedAt) return undefined;
    const stripped = this.#stripped.get(`${cluster}/${key}`);
    // What a pod had missed by then is hidden. It is still judged for every later change.
    const isHidden = (use: SecretUse): boolean =>
      stripped !== undefined &&
      changedAt < Number(stripped.resourceVersion) &&
      writes.slice(index).some(({ secret }) => !differFor(use, stripped.data, secret.data));
    // It read a Secret that went in the second in which the copy came, so it looks like one that waited for the copy.
    const seemsToHaveWaited = ({
      isOptional,
      startedAt = 0,
    }: Omit<ModelPod['uses'][number], 'loaded'>): boolean =>
      !isOptional && first.isFirstCopy && startedAt >= first.secret.createdAt;
    const { apps } = this.world.cluster(cluster);
    const reloads = ({ namespace, owner, annotations }: ModelPod): boolean =>
      RELOADS in { ...annotations, ...apps.workloads.get(`${namespace}/${owner.name}`)?.annotations };
    return apps.pods
      .filter((pod) => key.startsWith(`${pod.namespace}/`) && !reloads(pod))
      .find(({ uses }) =>
        uses.some(
          ({ loaded, ...use }) =>
            use.name === name &&
            loaded &&
            loaded.revision < changedAt &&
            loaded.revision > tamperedAt &&
            !isHidden(use) &&
            !seemsToHaveWaited(use) &&
            writes.slice(index).every(({ secret }) => differFor(use, loaded.data, secret.data)),
        ),
      );
  }
}
