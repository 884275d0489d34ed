import * as z from 'zod';
import type { Job } from '../model/job.js';
import { parseJson } from '../model/json.js';
import { found, type Result, unknown } from '../model/result.js';
import { jobSchema, MESSAGE_FORMAT } from '../state/messages.js';
import { oldJobSchema } from '../upgrade/format-1.js';

const envelope = z.object({ format: z.number() });

const messageSchema = z.discriminatedUnion('format', [
  z.object({ format: z.literal(MESSAGE_FORMAT), job: jobSchema }),
  z.object({ format: z.literal(1), job: oldJobSchema }),
]);

type Message = z.infer<typeof messageSchema>;

export const encodeMessage = (job: Job): string => JSON.stringify({ format: MESSAGE_FORMAT, job });

/** The problem quotes nothing from the body, since anyone with access to the queue may have written it. */
export function decodeMessage(messageId: string, body: string): Result<Message> {
  const bad = (
    cause: string,
    fix = 'Look at it in the dead-letter queue, and find out who sent it.',
  ): Result<Message> => unknown({ code: 'BadMessage', subject: `message ${messageId}`, cause, fix });
  const json = parseJson(body);
  if (json === undefined) return bad('The message is not JSON.');
  if ((envelope.safeParse(json).data?.format ?? 0) > MESSAGE_FORMAT) {
    return bad(
      'The message has the format of a newer version of Secretcast.',
      'Deploy that version, then redrive the dead-letter queue.',
    );
  }
  const { data: message } = messageSchema.safeParse(json);
  return message ? found(message) : bad('The message is not a job.');
}
