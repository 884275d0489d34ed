// Turns a YAML syntax tree into plain data, following aliases and merge keys, and remembers where each part was.
import { type Alias, isAlias, isMap, isScalar, type Node, type ParsedNode, visit, type YAMLMap } from 'yaml';
import { type Path, quote } from './finding.js';
import { hasTag, MAX_DEPTH, needsQuotes, tooDeep, YamlFault } from './syntax.js';

const MAX_EXPANDED_VALUES = 500_000;
const MAX_EXPANDED_CHARACTERS = 16 * 1024 * 1024;

interface Field {
  readonly offset: number;
  readonly node: ParsedNode | null;
}

/** One `<<`, and the fields that it brings in. */
interface Merge {
  readonly offset: number;
  readonly fields: readonly [string, Field][];
}

export interface Expanded {
  readonly value: unknown;
  /** Where the path was written; for a missing field, where its nearest parent was. */
  readonly offsetOf: (path: Path) => number;
}

/** The parser accepts these, but a lone ! drops out of the text, and the other two make lists of bare pairs. */
const hasOddTag = (node: Node): boolean =>
  node.tag === '!' ? isScalar(node) && node.type === 'PLAIN' : /:(omap|pairs)$/.test(node.tag ?? '');

/**
 * An alias means the latest anchor of its name above it. The library searches all earlier aliases for each one:
 * in yaml 2.9.1, 40,000 aliases (200 kB) take 9 s to read with `toJS`, and 0.4 s this way.
 */
function resolveAliases(root: ParsedNode): Map<Alias, ParsedNode> {
  const anchors = new Map<string, Node>();
  const targets = new Map<Alias, ParsedNode>();
  visit(root, {
    Node(_key, node) {
      if (hasOddTag(node)) throw hasTag(node.range?.[0] ?? 0);
      if (isAlias(node)) {
        const target = anchors.get(node.source);
        if (!target) throw needsQuotes(node.range?.[0] ?? 0);
        targets.set(node, target as ParsedNode);
      } else if (node.anchor) anchors.set(node.anchor, node);
    },
  });
  return targets;
}

/** In the list of one `<<` the first wins. Between two `<<`, YAML does not say, and other readers take the last. */
function inheritedFields(merges: readonly Merge[], own: ReadonlyMap<string, Field>): Map<string, Field> {
  const inherited = new Map<string, Field>();
  for (const { offset, fields } of merges) {
    const seen = new Set<string>();
    for (const [name, field] of fields) {
      if (own.has(name) || seen.has(name)) continue;
      if ((inherited.get(name) ?? field).node !== field.node) {
        throw new YamlFault(
          offset,
          `${quote(name)} is set twice in this mapping, by two << keys.`,
          'Write one, such as <<: [*a, *b], in which the first wins.',
          'duplicate',
        );
      }
      seen.add(name);
      inherited.set(name, field);
    }
  }
  return inherited;
}

/** Where `wantsText` holds, an unquoted number or boolean is the text that was typed. */
export function expand(root: ParsedNode, wantsText: (path: Path) => boolean): Expanded {
  const targets = resolveAliases(root);
  const children = new WeakMap<object, ReadonlyMap<string | number, Field>>();
  let values = 0;
  let characters = 0;

  // The library's `maxAliasCount` counts uses, not size: its default refuses 999 aliases of a short list, yet
  // accepts 99 that expand to 10 million values.
  function follow(written: ParsedNode, depth: number): Exclude<ParsedNode, Alias> {
    const node = (isAlias(written) ? targets.get(written) : written) as Exclude<ParsedNode, Alias>;
    values += 1;
    characters += isScalar(node) ? node.source.length : 0;
    if (depth > MAX_DEPTH) throw tooDeep(written.range[0]);
    if (values > MAX_EXPANDED_VALUES || characters > MAX_EXPANDED_CHARACTERS) {
      throw new YamlFault(
        written.range[0],
        'With its aliases expanded, the config has over 500,000 values or 16 MiB of text.',
        'Use fewer aliases of aliases, or split the config between installations.',
        'excess',
      );
    }
    return node;
  }

  // The library merges only in `toJS`, whose errors have no position. There, 20,000 merges take 2.8 s against
  // 0.6 s here, and a mapping that merges itself overflows the stack.
  function mergedFields(written: ParsedNode | null, offset: number, depth: number): [string, Field][] {
    const node = written && follow(written, depth);
    if (isMap(node)) return [...fieldsOf(node, depth)];
    if (node && !isScalar(node)) return node.items.flatMap((item) => mergedFields(item, offset, depth + 1));
    throw new YamlFault(offset, 'Only mappings can be merged with <<.', 'Give it an alias of a mapping.');
  }

  // The library's `uniqueKeys` compares each key with all earlier ones: 40,000 keys (390 kB) take 7 s to read
  // with it, and 0.7 s this way.
  function fieldsOf(map: YAMLMap.Parsed, depth: number): Map<string, Field> {
    const fields = new Map<string, Field>();
    const merges: Merge[] = [];
    for (const pair of map.items) {
      const offset = pair.key.range[0];
      const key = follow(pair.key, depth);
      if (!isScalar(key)) throw needsQuotes(offset);
      if (key.source === '<<') merges.push({ offset, fields: mergedFields(pair.value, offset, depth + 1) });
      else if (fields.has(key.source)) {
        throw new YamlFault(
          offset,
          `${quote(key.source)} is set twice in this mapping.`,
          'Remove one of them.',
          'duplicate',
        );
      } else fields.set(key.source, { offset, node: pair.value });
    }
    for (const [name, field] of inheritedFields(merges, fields)) fields.set(name, field);
    return fields;
  }

  function toValue(written: ParsedNode | null, path: Path): unknown {
    const node = written && follow(written, path.length);
    if (!node) return null;
    if (isScalar(node)) {
      const isTyped = typeof node.value !== 'string' && node.value !== null;
      return isTyped && wantsText(path) ? node.source : node.value;
    }
    const fields: ReadonlyMap<string | number, Field> = isMap(node)
      ? fieldsOf(node, path.length)
      : new Map(node.items.map((item, index) => [index, { offset: item.range[0], node: item }]));
    const entries = [...fields].map(([step, field]) => [step, toValue(field.node, [...path, step])] as const);
    const value = isMap(node) ? Object.fromEntries(entries) : entries.map(([, item]) => item);
    children.set(value, fields);
    return value;
  }

  const value = toValue(root, []);
  function offsetOf(path: Path): number {
    let offset = root.range[0];
    let parent = value;
    for (const step of path) {
      const field = children.get(parent as object)?.get(step);
      if (!field) break;
      offset = field.offset;
      parent = (parent as Record<string | number, unknown>)[step];
    }
    return offset;
  }
  return { value, offsetOf };
}
