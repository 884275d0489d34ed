import pMap, { pMapSkip } from 'p-map';

export const WRITE_CONCURRENCY = 32;

/**
 * Writes that arrive together cost a cluster less, since etcd commits them as one. But its lanes share one queue
 * in the API server, which refuses some writes if each lane sends twice this many.
 */
export const ROTATION_CONCURRENCY = 64;
const ROTATION_BYTES = 8 * 1024 * 1024;

/** How many writes of this size a rotation keeps in flight. Large ones would fill the worker's memory. */
export const rotationConcurrency = (writeBytes: number): number =>
  writeBytes * ROTATION_CONCURRENCY <= ROTATION_BYTES ? ROTATION_CONCURRENCY : WRITE_CONCURRENCY;

/**
 * After a failure it starts nothing more, and throws once the rest has ended. Lambda freezes when a handler ends:
 * a copy could be left between its delete and its create, and a late timeout be taken for an outage.
 */
export async function inParallel<T, R>(
  items: AsyncIterable<T> | Iterable<T>,
  work: (item: T) => Promise<R>,
  concurrency: number = WRITE_CONCURRENCY,
): Promise<R[]> {
  const errors: unknown[] = [];
  async function* untilFailure(): AsyncIterable<T> {
    for await (const item of items) {
      if (errors.length > 0) return;
      yield item;
    }
  }
  const noteFailure = (error: unknown): typeof pMapSkip => {
    errors.push(error);
    return pMapSkip;
  };
  const results = await pMap(untilFailure(), (item) => work(item).catch(noteFailure), { concurrency });
  if (errors.length > 0) throw errors[0];
  return results;
}

/** How long a job goes on starting writes, before it lets the others in its group have a turn. */
const SLICE_MS = 20_000;

/** Returns whether another write may start. The time counts from the first. */
export function timeSlice(now: () => number): () => boolean {
  let endsAt: number | undefined;
  return () => now() <= (endsAt ??= now() + SLICE_MS);
}
