// How an item is stored: `{ id, version, format, body }`, with the body as Brotli-compressed JSON.
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import type { Item } from '../model/ports.js';
import { ProblemError } from '../model/problem.js';

const FORMAT = '2';
const MAX_ITEM_BYTES = 400 * 1024;
/** The attributes' names, and the format. */
const OVERHEAD_BYTES = 32;
const FAST = { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } };
/** Saves a tenth or more, which the largest delivery records need, but takes thirty times as long. */
const TIGHT = { params: { [constants.BROTLI_PARAM_QUALITY]: 10 } };

export type StoredItem = Record<string, AttributeValue>;

export function encodeItem(id: string, { version, body }: Item): StoredItem {
  const json = JSON.stringify(body);
  const otherBytes = Buffer.byteLength(id + version) + OVERHEAD_BYTES;
  const fast = brotliCompressSync(json, FAST);
  const compressed = fast.length + otherBytes > MAX_ITEM_BYTES ? brotliCompressSync(json, TIGHT) : fast;
  const bytes = compressed.length + otherBytes;
  if (bytes > MAX_ITEM_BYTES) {
    throw new ProblemError({
      code: 'TooLarge',
      subject: id,
      cause: `The record takes ${Math.ceil(bytes / 1024)} KiB compressed, and a DynamoDB item holds 400 KiB.`,
      fix: 'Split a large set into several replications, or a large config into several installations.',
    });
  }
  return { id: { S: id }, version: { S: version }, format: { N: FORMAT }, body: { B: compressed } };
}

/** Throws for an item that it cannot read: taken for absent, it would be overwritten. */
export function decodeItem({ id, version, format, body }: StoredItem): Item {
  const unreadable = (cause: string, fix: string): ProblemError =>
    new ProblemError({ code: 'InternalError', subject: id?.S ?? 'table', cause, fix });
  if (Number(format?.N) > Number(FORMAT)) {
    throw unreadable(
      `The record has format ${Number(format?.N)}, which a newer version of Secretcast wrote.`,
      'Upgrade Secretcast to the version that was last deployed.',
    );
  }
  try {
    if (!version?.S || !body?.B) throw new TypeError('An attribute is missing.');
    const item = { version: version.S, body: JSON.parse(brotliDecompressSync(body.B).toString()) };
    return format?.N === '1' ? { ...item, format: 1 } : item;
  } catch {
    throw unreadable('The record is damaged.', 'Delete this item from the table, and deploy again.');
  }
}
