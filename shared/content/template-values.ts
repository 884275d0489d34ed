// Converts the values in a template, and refuses where Liquid would make something up.
import { isUtf8 } from 'node:buffer';
import { toValue } from 'liquidjs';
import { isSafeNumber } from 'lossless-json';

const DECIMAL = /^-?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
/** A double holds this many decimal digits faithfully. */
const EXACT_DIGITS = 15;

/** A fault that we found ourselves, so its message quotes no value. */
export class TemplateFault extends Error {}

/** Bytes that are not UTF-8. They can be written out or encoded, and refuse to become text. */
export class Binary {
  readonly #bytes: Buffer;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  bytes(): Buffer {
    return this.#bytes;
  }

  toString(): never {
    throw new TemplateFault('it treats binary data as text; apply base64_encode first');
  }

  toJSON(): never {
    return this.toString();
  }
}

export const toTemplateValue = (bytes: Buffer): string | Binary =>
  isUtf8(bytes) ? bytes.toString() : new Binary(bytes);

/** Arithmetic on fractions leaves noise in the last digits, as in 0.30000000000000004. */
export function assertExact(value: unknown): void {
  if (typeof value !== 'number' || Number.isSafeInteger(value)) return;
  if (Number.isInteger(value) || Number(value.toPrecision(EXACT_DIGITS)) !== value)
    throw new TemplateFault('it writes out a number that is not exact; round a fraction first');
}

export function toText(value: unknown): string {
  const plain: unknown = toValue(value);
  if (plain === undefined || plain === null || Array.isArray(plain)) {
    throw new TemplateFault('an expression gives nothing, or a list, where text is needed');
  }
  assertExact(plain);
  // oxlint-disable-next-line typescript/no-base-to-string -- Each object in scope has its own conversion.
  return String(plain);
}

export function toBytes(value: unknown): Buffer {
  if (value instanceof Binary) return value.bytes();
  const text = toText(value);
  if (/\p{Surrogate}/u.test(text)) throw new TemplateFault('it cuts a character in half');
  return Buffer.from(text);
}

/** Liquid's own conversion takes any other text for 0, and rounds a long id. */
export function toNumber(value: unknown): number {
  const text = typeof value === 'number' ? String(value) : toText(value).trim().replace(/^\+/, '');
  if (!DECIMAL.test(text)) throw new TemplateFault('a filter needs a number, and was given something else');
  if (!isSafeNumber(text))
    throw new TemplateFault('a filter was given a number with too many digits to be exact');
  return Number(text);
}
