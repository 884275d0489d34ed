// Checks input against a schema, and puts each of zod's issues as a cause and a fix.
import type * as z from 'zod';
import { describeExpected, fieldsAt } from './fields.js';
import { type Finding, type Path, quote, suggestion, valueAt } from './finding.js';
import { type Format, FORMATS } from './formats.js';

type Issue = z.core.$ZodIssue;

export interface ShapeFinding extends Finding {
  /** The part that holds this does not have its declared type, so no further check may read it. */
  readonly malformed: boolean;
  readonly isUnknownField?: true;
}

const FORMAT_BY_NAME = new Map<string, Format>(Object.entries(FORMATS));
const SELECTOR_FIELDS = new Set<unknown>(['clusters', 'namespaces', 'secrets']);

const isWrongKind = ({ code, path }: Issue): boolean =>
  path.length === 0 && (code === 'invalid_type' || code === 'invalid_value');

/** Of a union's alternatives, the user meant the one that is of the kind they wrote. */
function* flatten(issues: readonly Issue[], base: Path): Generator<[Issue, Path]> {
  for (const issue of issues) {
    const path = [...base, ...(issue.path as Path)];
    const meant = issue.code === 'invalid_union' && issue.errors.find((each) => !each.some(isWrongKind));
    if (meant) yield* flatten(meant, path);
    else yield [issue, path];
  }
}

function kindOf(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (typeof value === 'string') return 'text';
  return typeof value === 'object' ? 'a mapping' : `a ${typeof value}`;
}

const selectorHint = (path: Path): string =>
  path.length > 1 && SELECTOR_FIELDS.has(path.at(-1)) ? ' To select everything, write ["*"].' : '';

function wrongValue(schema: z.ZodType, path: Path, value: unknown): ShapeFinding {
  const fix = `Give ${describeExpected(schema, path)}.${selectorHint(path)}`;
  const finding = (cause: string): ShapeFinding => ({ path, cause, fix, malformed: true });
  if (value === undefined) return finding('This required field is missing.');
  if (value === null) return finding('This has no value.');
  return finding(`This is ${kindOf(value)} that does not fit here.`);
}

function unknownField(schema: z.ZodType, path: Path, field: string): ShapeFinding {
  const fields = fieldsAt(schema, path);
  return {
    path: [...path, field],
    cause: `There is no field ${quote(field)} here.`,
    fix: `${suggestion(field, fields)}The fields are ${fields.join(', ')}.`,
    // The field that was meant is missing too, and rules that need it would only repeat this.
    malformed: path.length > 0,
    isUnknownField: true,
  };
}

function wrongForm(issue: Issue, path: Path, value: unknown): ShapeFinding {
  const finding = (cause: string, fix: string): ShapeFinding => ({ path, cause, fix, malformed: false });
  const format = FORMAT_BY_NAME.get(issue.message);
  if (format) return finding(`${quote(String(value))} is not a valid ${format.noun}.`, format.fix);
  if (issue.code === 'too_big')
    return finding('This is too long.', `Use at most ${issue.maximum} characters.`);
  return finding(
    'This is empty.',
    Array.isArray(value) ? `List at least one item.${selectorHint(path)}` : 'Give it a value.',
  );
}

function explain(schema: z.ZodType, input: unknown, issue: Issue, path: Path): ShapeFinding[] {
  const value = valueAt(input, path);
  switch (issue.code) {
    case 'unrecognized_keys':
      return issue.keys.map((field) => unknownField(schema, path, field));
    case 'invalid_key':
      // Zod skips the value under a bad key, so its type is unchecked.
      return issue.issues.map((inner) => ({
        ...wrongForm(inner, path, path.at(-1)),
        malformed: typeof value !== 'string',
      }));
    case 'invalid_format':
    case 'too_big':
    case 'too_small':
      return [typeof value === 'number' ? wrongValue(schema, path, value) : wrongForm(issue, path, value)];
    default:
      return [wrongValue(schema, path, value)];
  }
}

/** Zod passes over a `__proto__` key, so neither the key nor its value would be checked. */
function* reservedKeys(value: unknown, path: Path): Generator<ShapeFinding> {
  // Only plain data is walked: a construct given by mistake leads to its whole app.
  const isList = Array.isArray(value);
  if (!isList && (!value || Object.getPrototypeOf(value) !== Object.prototype)) return;
  for (const [key, child] of Object.entries(value)) {
    const childPath = [...path, isList ? Number(key) : key];
    if (key === '__proto__') {
      yield { path: childPath, cause: 'This name is reserved.', fix: 'Use another name.', malformed: true };
    } else yield* reservedKeys(child, childPath);
  }
}

/** Zod passes a list's issues as the arguments of one call, so some 100,000 of them overflow the stack. */
function issuesOf(schema: z.ZodType, input: unknown): readonly Issue[] | 'tooMany' {
  try {
    return schema.safeParse(input).error?.issues ?? [];
  } catch (error) {
    if (error instanceof RangeError) return 'tooMany';
    throw error;
  }
}

const TOO_MANY: ShapeFinding = {
  path: [],
  cause: 'So many values are wrong that they cannot be listed.',
  fix: 'Check the items of the longest lists. With those cut short, each problem is shown.',
  malformed: true,
};

export function checkShape(schema: z.ZodType, input: unknown): ShapeFinding[] {
  const found = issuesOf(schema, input);
  if (found === 'tooMany') return [TOO_MANY];
  const issues = [...flatten(found, [])];
  // One value can break two rules, such as length and pattern. The first says enough.
  const seen = new Set<string>();
  return issues
    .flatMap(([issue, path]) => explain(schema, input, issue, path))
    .concat([...reservedKeys(input, [])])
    .filter(({ path }) => !seen.has(JSON.stringify(path)) && seen.add(JSON.stringify(path)));
}
