// The text of the mark that says when each key of a copy last changed.
import * as z from 'zod';
import { parseJson } from '../model/json.js';

const time = z.codec(z.iso.datetime(), z.number(), {
  decode: (text) => Date.parse(text),
  encode: (ms) => new Date(ms).toISOString(),
});

const changesSchema = z.array(
  z.object({
    /** `create` made the first copy known in its place. `restore` made one again, after a gap in which there was none. */
    cause: z.enum(['change', 'repair', 'create', 'restore']),
    /** By our clock, just before the write. A restart's stamp names the change by this. */
    at: time,
    /** By the API server's clock, which also dates the pods. Until it is noted here, the copy itself says. */
    landedAt: time.optional(),
    /** For a `restore`: the copy was still there at this time. */
    presentAt: time.optional(),
    /** Without these, every key changed. */
    keys: z.array(z.string()).optional(),
    /** The workloads that use these keys are restarted for it, whatever their pods say. */
    isDue: z.literal(true).optional(),
  }),
);

export type MarkedChange = z.output<typeof changesSchema>[number];

export const formatChanges = (changes: readonly MarkedChange[]): string =>
  JSON.stringify(z.encode(changesSchema, [...changes]));

/** A mark that was edited into nonsense counts as none. */
export const parseChanges = (text: string = '[]'): MarkedChange[] =>
  changesSchema.safeParse(parseJson(text)).data ?? [];
