// Text in a manifest may be a password that someone typed in. A config is printed, committed and deployed.
import type { Settings } from './peer.js';
import { Refusal } from './refusal.js';

/** Stands for a substitution, in the text that is judged. */
export const HOLE = '\u{FFFC}';

const SECRET_WORD = '(pass(word|wd|phrase)?|pwd|secret|token|key|auth|credentials?)';

const oneOf = (words: string): string => `(${words.trim().split(/\s+/).join('|')})`;

/** What follows "password" or "Basic" in a sentence. Any other word may be the password itself. */
const PROSE_WORD = `${oneOf(`
  a an and are as at by can for from has in is must of on or should that the this to used when which will with
  auth authentication authorization credentials? file hash(es)? manager policy reset rotation secrets? tokens?
  configuration settings generated managed needed required rotated shared stored`)}(?=[.,;)]?(\\s|$))`;

/** The last word of a key that says where or how to connect, and not with what proof. */
const SETTING_WORDS = `
  address algorithm bucket database db dbname domain driver endpoint engine env environment host hostname
  level mode name namespace port profile project protocol provider region registry schema scheme server
  sslmode table timeout topic type uri url user username version`;

/** Unlike "key" and "auth", these mean a credential wherever they stand in a name. */
const STRONG_WORD = '(pass(word|wd|phrase)|secret|token)';

/** The start of fixed text, unless that is a switch, a small number or a duration. */
const FIXED_VALUE = `["']?(?!(true|false|\\d{1,5}[smhd]?)(["',;]|\\s|$))[^\\s"'\\\\{|>${HOLE}]`;

const CREDENTIAL_FORMS = [
  // A URL's password, or a driver's `user:password@host`.
  new RegExp(`:[^\\s:/@${HOLE}]{1,256}@`, 'u'),
  new RegExp(
    `${SECRET_WORD}\\\\?["']?[ \\t]{0,64}(=>|[:=>])(?! ${PROSE_WORD} \\w| ?\\[\\s{0,64}\\{)[ \\t]{0,64}(\\\\?["'])?[^\\s"'\\\\{|>${HOLE}]`,
    'iu',
  ),
  new RegExp(`\\b(bearer|basic|password) (?!${PROSE_WORD})["']?[^\\s"'=:(${HOLE}]`, 'iu'),
  new RegExp(`(requirepass|--${SECRET_WORD}) ["']?[^\\s"'=:${HOLE}]`, 'iu'),
  // A sentence that goes on to give it: "the password for admin is …", "basic auth: …".
  new RegExp(
    `\\b(password|passphrase|bearer|basic) (?=\\w)([^\\n.${HOLE}]{0,120}?( is| was|[:=(])|is|was) ?(?<=[ :=(])(?!${PROSE_WORD}|//)[^\\s${HOLE}]`,
    'iu',
  ),
  // The same, where only the look of a word gives it away.
  new RegExp(`\\bpassword \\w[^\\n.${HOLE}]{0,120}?\\s(["'\`]\\S|[a-z!@#$%]{5,64}\\d)`, 'iu'),
  // A URL's password that has a slash, as base64 does.
  new RegExp(`//[^\\s:/@]{0,64}:(?!\\d{1,5}/)[^\\s@${HOLE}]{1,256}@`, 'u'),
  // A name that goes on after the word, such as SECRET_KEY_BASE, and does not end as a setting's does.
  new RegExp(
    `${STRONG_WORD}_\\w{1,64}(?<!_${oneOf(`${SETTING_WORDS} arn dir file header id method path`)})["']?[ \\t]{0,64}(=>|[:=])[ \\t]{0,64}${FIXED_VALUE}`,
    'iu',
  ),
  // YAML that gives it on the next line: as a block, or as the `value` of a `name`.
  new RegExp(`${STRONG_WORD}(: [|>][-+]?\\s{1,64}|["']?,?\\s{1,64}"?value"?: ?)${FIXED_VALUE}`, 'iu'),
  new RegExp(`\\bidentified by ${FIXED_VALUE}`, 'iu'),
  /PRIVATE KEY-----\s{0,64}[A-Za-z0-9+/]/,
];

const looksRandom = (word: string): boolean => /\d/.test(word) && /[A-Za-z]/.test(word);

export const looksLikeCredential = (text: string): boolean =>
  CREDENTIAL_FORMS.some((form) => form.test(text)) ||
  (text.match(/[A-Za-z0-9+]{16,}/g) ?? []).some(looksRandom);

export const namesACredential = (key: string): boolean =>
  /pass|pwd|secret|token|key|auth(?!or)|credential|hook|salt|dsn/i.test(key);

const SETTING_WORD = new RegExp(`^${oneOf(SETTING_WORDS)}$`, 'i');

/** Words, a host or a plain URL. A query, a user before `@` or a long unbroken run could each hold a token. */
const isPlainText = (value: string): boolean =>
  /^(git@)?[-\w.:/]{1,200}$/.test(value) &&
  !/[A-Za-z0-9]{20}|[0-9a-f]{8}-[0-9a-f]{4}-/i.test(value) &&
  !looksLikeCredential(value);

/** Whether a key's whole value can be shown: both its name and its look must say that it is no secret. */
export function isPlainSetting(key: string, value: string): boolean {
  if (/^(true|false|)$/.test(value)) return true;
  const lastWord = key.split(/[-_.]|(?<=[a-z])(?=[A-Z])/).at(-1) ?? '';
  return SETTING_WORD.test(lastWord) && !namesACredential(key) && isPlainText(value);
}

export function assertVouchedFor(cause: string, { facts, resource }: Settings): void {
  if (facts.includes('public-literals')) return;
  throw new Refusal(
    cause,
    `If it is a secret, move it to Secrets Manager. If not, import with --assume public-literals=${resource}.`,
  );
}
