// Nested JSON in templates. A number keeps its text, so that a long id or `1.10` survives.
import { type Context, Drop, toValue } from 'liquidjs';
import { isInteger, isSafeNumber, parse, stringify } from 'lossless-json';
import { assertExact, TemplateFault } from './template-values.js';

class JsonNumber extends Drop {
  constructor(private readonly text: string) {
    super();
  }

  override valueOf(): string {
    return this.text;
  }

  override toString(): string {
    return this.text;
  }

  // Liquid's `sort` compares with `<`, which asks for a number.
  [Symbol.toPrimitive](hint: string): number | bigint | string {
    if (hint !== 'number') return this.text;
    if (isSafeNumber(this.text)) return Number(this.text);
    if (isInteger(this.text)) return BigInt(this.text);
    throw new TemplateFault('it compares a number with too many digits to be exact');
  }

  // Liquid compares a value through these, if it has all five.
  equals = (other: unknown): boolean =>
    String(other) === this.text || (typeof other === 'number' && other === Number(this.text));
  gt = (other: unknown): boolean => Number(this.text) > Number(other);
  geq = (other: unknown): boolean => Number(this.text) >= Number(other);
  lt = (other: unknown): boolean => Number(this.text) < Number(other);
  leq = (other: unknown): boolean => Number(this.text) <= Number(other);
}

const NUMBERS = [{ test: (value: unknown): boolean => value instanceof JsonNumber, stringify: String }];

/** Liquid holds `nil`, `empty` and `blank` as objects of its own. This gives what they stand for. */
export const plainValue = (value: unknown): unknown => (value instanceof JsonNumber ? value : toValue(value));

/** Liquid's own `uniq` takes each JSON number for a different object. */
export function uniqueItems(items: readonly unknown[]): unknown[] {
  const first = new Map<unknown, unknown>();
  for (const item of items) {
    const key = item instanceof JsonNumber ? item[Symbol.toPrimitive]('number') : item;
    if (!first.has(key)) first.set(key, item);
  }
  return [...first.values()];
}

/** Liquid answers `size` with a count, which would hide that there is no key of that name. */
export const withoutSize = <T extends object>(object: T): T =>
  Object.hasOwn(object, 'size') ? object : Object.defineProperty(object, 'size', { value: undefined });

function refuseAsText(): never {
  throw new TemplateFault('it uses an object as text; name a field, or apply json first');
}

function asTemplateValue(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value) || value instanceof Drop)
    return value;
  return withoutSize(Object.defineProperty(value, Symbol.toPrimitive, { value: refuseAsText }));
}

/** Undefined if the text is not JSON. The parser's error would quote it. */
export function fromJson(text: string): unknown {
  try {
    return parse(text.trim(), asTemplateValue, (number) => new JsonNumber(number));
  } catch {
    return undefined;
  }
}

export function toJson(
  { memoryLimit }: Context,
  value: unknown,
  indent?: number | string,
): string | undefined {
  const counted = (_key: string, it: unknown): unknown => {
    memoryLimit.use(typeof it === 'string' ? it.length + 2 : 2);
    assertExact(it);
    return plainValue(it);
  };
  return stringify(value, counted, indent, NUMBERS);
}
