// Reads YAML into a syntax tree, and explains what stops that.
import { type ErrorCode, isScalar, Lexer, type ParsedNode, parseAllDocuments } from 'yaml';

export const MAX_DEPTH = 32;
const MAX_TOKENS = 400_000;

/** The last three are worded for a config, so a reader of other files has words of its own for them. */
export type FaultKind = 'syntax' | 'paste' | 'duplicate' | 'excess' | 'notPlain';

/** A fault at an offset into the text. The parser's own messages, which quote the text, are never shown. */
export class YamlFault extends Error {
  readonly offset: number;
  readonly fix: string;
  readonly kind: FaultKind;

  constructor(offset: number, cause: string, fix: string, kind: FaultKind = 'syntax') {
    super(cause);
    this.offset = offset;
    this.fix = fix;
    this.kind = kind;
  }
}

export const needsQuotes = (offset: number): YamlFault =>
  new YamlFault(
    offset,
    'YAML reads an unquoted * as an alias, and unquoted braces as a mapping.',
    'Put the text in quotes, such as "*" or "{{ password }}". Define an anchor (&name) before its alias (*name).',
  );

export const hasTag = (offset: number): YamlFault =>
  new YamlFault(
    offset,
    'YAML reads an unquoted ! as a tag, and a config has none.',
    'Put the text in quotes.',
    'notPlain',
  );

export const tooDeep = (offset: number): YamlFault =>
  new YamlFault(
    offset,
    `This is nested more than ${MAX_DEPTH} levels deep.`,
    'Remove the extra levels, or the alias that refers to its own anchor.',
  );

const INDENT_FIX = 'Line up the fields of a mapping, and the dashes of a list. Quote text that holds ": ".';

const EXPLANATIONS: Partial<Record<ErrorCode, readonly [cause: string, fix: string]>> = {
  TAB_AS_INDENT: ['This line is indented with a tab, which YAML forbids.', 'Indent with spaces.'],
  BAD_INDENT: [
    'The indentation is wrong here, or a bracket above is not closed.',
    `Close each bracket. ${INDENT_FIX}`,
  ],
  BLOCK_AS_IMPLICIT_KEY: ['A mapping starts in the middle of a value, here or on the next line.', INDENT_FIX],
  MULTILINE_IMPLICIT_KEY: [
    'A field name runs over several lines.',
    'Put a colon and a space after the name.',
  ],
  MISSING_CHAR: [
    'A quote, bracket, comma, colon or dash is missing here or above.',
    'Close each quote and bracket, and line up the fields of a mapping and the dashes of a list.',
  ],
  BAD_DQ_ESCAPE: [
    'A backslash starts an escape that YAML does not know.',
    'Use single quotes, or write \\\\.',
  ],
  BAD_SCALAR_START: ['The text starts with a character that YAML reserves.', 'Put the text in quotes.'],
};

const UNQUOTED_SPECIAL = /\{[{%]|\{(name(space)?|cluster[-./\w]*)\}|[\s[,]\*(?![A-Za-z])/;

/** What a web page, a chat, a terminal or Git leaves in the text. The parser stumbles over it only some lines later. */
function pasteFault(text: string): YamlFault | undefined {
  const fence = text.search(/^```/m);
  if (fence >= 0) return new YamlFault(fence, 'This line is a Markdown code fence.', 'Remove it.', 'paste');
  const prompt = text.search(/^\$ /m);
  if (prompt >= 0) return new YamlFault(prompt, 'This line is a shell command.', 'Remove it.', 'paste');
  const conflict = text.search(/^<{7} /m);
  if (conflict >= 0)
    return new YamlFault(
      conflict,
      'A Git merge conflict starts here.',
      'Keep one side, and remove the markers.',
      'paste',
    );
  const space = text.search(/^[ \w:-]*\u00a0/m);
  if (space < 0) return undefined;
  return new YamlFault(
    space,
    'This line has a non-breaking space, which YAML reads as text.',
    'Type a plain space.',
    'paste',
  );
}

function explain(text: string, code: ErrorCode, offset: number): YamlFault {
  if (code === 'RESOURCE_EXHAUSTION') return tooDeep(offset);
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1);
  const unquoted = line.replace(/"[^"]*"|'[^']*'|\s#.*/g, '');
  if (code !== 'TAB_AS_INDENT' && UNQUOTED_SPECIAL.test(unquoted)) return needsQuotes(offset);
  if (code === 'TAG_RESOLVE_FAILED') return hasTag(offset);
  const [cause, fix] = EXPLANATIONS[code] ?? [
    'This is not valid YAML.',
    'Check the quotes, brackets and indentation here and on the line above.',
  ];
  return new YamlFault(offset, cause, fix);
}

/**
 * The parser has no depth or size option, and builds every level before it gives up: a million open brackets
 * cost it 2.6 s and 900 MB. So excess is found on the tokens, which takes 2 ms for that file.
 */
function assertBounded(text: string): void {
  let tokens = 0;
  let brackets = 0;
  let indicators = 0;
  let offset = 0;
  for (const token of new Lexer().lex(text)) {
    if (token === '[' || token === '{') brackets += 1;
    if (token === ']' || token === '}') brackets -= 1;
    if (token === '-' || token === '?' || (token === ':' && brackets === 0)) indicators += 1;
    if (token === '\n') indicators = 0;
    if (brackets < 0) throw explain(text, 'UNEXPECTED_TOKEN', offset);
    if (brackets + indicators > MAX_DEPTH) throw tooDeep(offset);
    // The lexer also yields markers: control characters that are not in the text.
    if (!text.startsWith(token, offset)) continue;
    offset += token.length;
    if (token.trim() !== '') tokens += 1;
    if (tokens > MAX_TOKENS) {
      throw new YamlFault(
        offset,
        'The file has over 400,000 names, values and punctuation marks.',
        'Use patterns and selectors in place of long lists, or split the config between installations.',
        'excess',
      );
    }
  }
}

/** Stops at the first fault: those after it are mostly its echoes. */
export function parseYaml(text: string): ParsedNode {
  assertBounded(text);
  const documents = parseAllDocuments(text, { prettyErrors: false, uniqueKeys: false, merge: false });
  const [error] = documents
    .flatMap(({ errors, warnings }) => errors.concat(warnings))
    .sort((a, b) => a.pos[0] - b.pos[0]);
  if (error) throw pasteFault(text) ?? explain(text, error.code, error.pos[0]);
  const [first, second] = documents
    .map(({ contents }) => contents)
    .filter((contents) => contents !== null && !(isScalar(contents) && contents.source === ''));
  if (!first)
    throw new YamlFault(
      0,
      'The file holds no config.',
      'Give it name, clusters and replications.',
      'notPlain',
    );
  // A pasted line above --- is valid YAML: a document of one text.
  const pasted = isScalar(first) ? pasteFault(text) : undefined;
  if (pasted) throw pasted;
  if (second) {
    throw new YamlFault(
      second.range[0],
      'A second YAML document starts here, and a config is one document.',
      'Remove the --- line above, and put all clusters and replications in one list each.',
      'notPlain',
    );
  }
  return first;
}
