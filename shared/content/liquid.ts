// The Liquid dialect of templates: no files, no clock, no chance, and bytes that stay bytes.
import {
  CaptureTag,
  type Context,
  type Emitter,
  type FilterImplOptions,
  Liquid,
  ParseError,
  type Template,
  toValue,
  toValueSync,
  TypeGuards,
  Value,
} from 'liquidjs';
import { fromJson, plainValue, toJson, uniqueItems } from './json.js';
import { makeFiltersStrict } from './strict-filters.js';
import { type Binary, TemplateFault, toBytes, toTemplateValue, toText } from './template-values.js';

const MAX_RENDER_MS = 2000;
/** Characters and list items that the templates of one copy may build along the way. */
const MAX_ALLOCATION = 8 * 1024 * 1024;
const MAX_CACHED_TEMPLATES = 2000;

// Lists of what is allowed, so that a new release of Liquid cannot add a date or a file read.
const TAGS = 'assign break capture case comment continue echo for if liquid raw unless #'.split(' ');
export const FILTERS = `
  abs append at_least at_most base64_decode base64_encode capitalize ceil compact concat default divided_by
  downcase escape first floor from_json hmac_sha256 join json last lstrip minus modulo percent_encode plus prepend
  remove remove_first remove_last replace replace_first replace_last reverse round rstrip sha256 size slice
  sort split strip strip_newlines times to_integer uniq upcase url_encode xml_escape`
  .trim()
  .split(/\s+/);

const percentEncode = (bytes: Buffer): string =>
  bytes
    .toString('latin1')
    .replace(/[^\w.~-]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`);

function base64Decode(bytes: Buffer): string | Binary {
  const digits = bytes.toString().replace(/\s/g, '');
  // Node skips what it cannot decode, which would deliver a damaged value.
  if (!/^[\w+/-]*={0,2}$/.test(digits) || digits.replaceAll('=', '').length % 4 === 1) {
    throw new TemplateFault('base64_decode was given text that is not base64');
  }
  return toTemplateValue(Buffer.from(digits, 'base64'));
}

const byteFilter = (convert: (bytes: Buffer) => unknown): FilterImplOptions =>
  function (value: unknown) {
    const bytes = toBytes(value);
    this.context.memoryLimit.use(bytes.length);
    return convert(bytes);
  };

function openJson(bytes: Buffer): unknown {
  const value = fromJson(String(toTemplateValue(bytes)));
  if (value === undefined)
    throw new TemplateFault('from_json was given text that is not JSON, or that repeats a name');
  return value;
}

/** Unlike Liquid's own, it keeps `false`, which nested JSON may well hold. */
function orDefault(value: unknown, fallback: unknown): unknown {
  const plain: unknown = toValue(value);
  const isEmpty = plain === '' || (Array.isArray(plain) && plain.length === 0);
  return plain === undefined || plain === null || isEmpty ? plainValue(fallback) : value;
}

/** Liquid's own captures null as empty text, and does not count what a loop could double without end. */
class StrictCapture extends CaptureTag {
  override *render(context: Context): Generator<unknown, void, string> {
    const emitter: Emitter = {
      buffer: '',
      write(value: unknown) {
        const text = toText(value);
        context.memoryLimit.use(text.length);
        this.buffer += text;
      },
    };
    yield this.liquid.renderer.renderTemplates(this.templates, context, emitter);
    Object.assign(context.bottom(), { [this.variable]: emitter.buffer });
  }
}

function createEngine(): Liquid {
  const liquid = new Liquid({
    strictVariables: true,
    strictFilters: true,
    ownPropertyOnly: true,
    renderLimit: MAX_RENDER_MS,
    memoryLimit: MAX_ALLOCATION,
    // Without one, Liquid loads the system's locale data.
    locale: 'en',
  });
  for (const name of Object.keys(liquid.tags)) if (!TAGS.includes(name)) delete liquid.tags[name];
  for (const name of Object.keys(liquid.filters)) if (!FILTERS.includes(name)) delete liquid.filters[name];
  liquid.registerFilter('uniq', function (value: unknown) {
    const items = [value].flat();
    this.context.memoryLimit.use(items.length);
    return uniqueItems(items);
  });
  makeFiltersStrict(liquid);
  liquid.registerTag('capture', StrictCapture);
  liquid.registerFilter('percent_encode', byteFilter(percentEncode));
  liquid.registerFilter('from_json', byteFilter(openJson));
  liquid.registerFilter('default', orDefault);
  liquid.registerFilter('json', function (value: unknown, indent?: number | string) {
    return toJson(this.context, value, indent);
  });
  liquid.registerFilter('base64_decode', byteFilter(base64Decode));
  liquid.registerFilter(
    'base64_encode',
    byteFilter((bytes) => bytes.toString('base64')),
  );
  return liquid;
}

function* valuesIn(templates: readonly Template[]): Generator<[Value, Template]> {
  for (const template of templates) {
    for (const argument of template.arguments?.() ?? [])
      if (argument instanceof Value) yield [argument, template];
    if (template.children) yield* valuesIn(toValueSync(template.children(false, true)));
  }
}

/** Liquid reads `{{ password base64_encode }}` as `{{ password }}`, which would deliver the wrong value. */
function assertSingleValue({ initial: { postfix } }: Value, { token }: Template): void {
  const operators = postfix.filter(TypeGuards.isOperatorToken);
  const joins = operators.filter(({ operator }) => operator !== 'not').length;
  if (postfix.length - operators.length > joins + 1)
    throw new ParseError(new TemplateFault('two values with no | or operator between them'), token);
}

/** Liquid's own option for this would also let `if` and `assign` pass over a mistyped key. */
function allowAbsenceBeforeDefault(value: Value): void {
  if (value.filters[0]?.name !== 'default') return;
  const evaluate = value.value.bind(value);
  value.value = (context) => evaluate(context, true);
}

let engine: Liquid | undefined;
const parsed = new Map<string, Template[]>();

export const liquidEngine = (): Liquid => (engine ??= createEngine());

/** Throws Liquid's own error, which quotes only the template. */
export function parseTemplate(text: string): Template[] {
  const cached = parsed.get(text);
  if (cached) return cached;
  const template = liquidEngine().parse(text);
  for (const [value, tag] of valuesIn(template)) {
    assertSingleValue(value, tag);
    allowAbsenceBeforeDefault(value);
  }
  if (parsed.size >= MAX_CACHED_TEMPLATES) parsed.clear();
  parsed.set(text, template);
  return template;
}

/** Each variable that the template takes from outside, as its name and the fields after it. */
export const pathsReadBy = (text: string): readonly (readonly unknown[])[] =>
  liquidEngine().globalVariableSegmentsSync(parseTemplate(text), { partials: false });

/** The keys that the template names, as `host` or as `data["ca.crt"]`. */
export const keysReadBy = (text: string): string[] =>
  pathsReadBy(text)
    .map(([first, second]) => (first === 'data' ? (second ?? first) : first))
    .filter((name) => typeof name === 'string');
