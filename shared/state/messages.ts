// Jobs as the queue carries them.
import * as z from 'zod';
import { type Job, MAX_EDITS, replicationOf } from '../model/job.js';
import { bucketOf } from './digest.js';

/** A queue message is the JSON of `{ format, job }`. */
export const MESSAGE_FORMAT = 2;

/** A large set then takes no more than this many workers to coordinate. */
const GROUPS_PER_SET = 16;

const name = z.string().min(1).max(1024);
const time = z.number().int().nonnegative();

const anyJob = z.object({
  changeId: name.optional(),
  hops: time.optional(),
  wakeAt: time.optional(),
  hintedAt: time.optional(),
});
const inCluster = anyJob.extend({ cluster: name });
const inLane = inCluster.extend({ unit: name, lane: name });
const aboutSource = anyJob.extend({
  changedAt: time.optional(),
  source: z
    .object({
      // An ECR source is named after all of its repositories.
      id: z.string().min(1),
      name: z.string().min(1),
      version: name.optional(),
      rotation: z.enum(['failed', 'succeeded']).optional(),
      author: z.object({ name, version: name.optional() }).optional(),
    })
    .optional(),
  request: z.object({ id: name, cluster: name.optional(), namespace: name.optional() }).optional(),
});

export const jobSchema: z.ZodType<Job> = z.discriminatedUnion('kind', [
  aboutSource.extend({
    kind: z.literal('coordinate'),
    unit: name,
    cause: z.enum(['event', 'sweep', 'refresh', 'timer', 'confirm', 'progress']),
    resume: z.object({ revision: time, wave: time }).optional(),
    approve: name.optional(),
    delivered: name.optional(),
    pruned: name.optional(),
  }),
  inLane.extend({
    kind: z.literal('deliver'),
    cause: z.enum(['release', 'event', 'sweep', 'recheck', 'continue']),
    namespace: name.optional(),
    edits: z
      .array(z.object({ namespace: name, name, by: name.optional(), at: time.optional() }))
      .max(MAX_EDITS)
      .optional(),
  }),
  inLane.extend({ kind: z.literal('restart') }),
  inCluster.extend({ kind: z.literal('prune'), approve: name.optional() }),
  inCluster.extend({ kind: z.literal('sweep') }),
  inCluster.extend({ kind: z.literal('namespace'), namespace: name, isEdit: z.boolean() }),
  anyJob.extend({ kind: z.literal('poll'), lane: name, units: z.array(name) }),
  aboutSource.extend({
    kind: z.literal('expand'),
    replication: name,
    cause: z.enum(['event', 'sweep', 'refresh', 'timer', 'copy']),
  }),
  inCluster.extend({ kind: z.literal('discover') }),
  anyJob.extend({ kind: z.literal('report'), replication: name, attempts: time.optional() }),
  inCluster.extend({ kind: z.literal('heartbeat'), at: time }),
  anyJob.extend({ kind: z.literal('check'), subject: z.enum(['cluster', 'source']), name }),
  anyJob.extend({ kind: z.literal('reconnect') }),
]);

/** The FIFO group. Jobs of one group run one at a time, which gives each record a single writer. */
export function groupOf(job: Job): string {
  switch (job.kind) {
    case 'coordinate': {
      const replication = replicationOf(job.unit);
      return `coordinate/${replication}${job.unit === replication ? '' : `/${bucketOf(job.unit, GROUPS_PER_SET)}`}`;
    }
    case 'deliver':
    case 'restart':
      return `deliver/${/* guard: cluster-lanes */ job.cluster}/${job.lane}`;
    case 'poll':
      return `poll/${job.lane}`;
    case 'expand':
    case 'report':
      return `${job.kind}/${job.replication}`;
    case 'check':
      return `check/${job.subject}/${job.name}`;
    case 'reconnect':
      return job.kind;
    case 'prune':
    case 'sweep':
    case 'namespace':
    case 'discover':
    case 'heartbeat':
      return `${job.kind}/${job.cluster}`;
  }
}
