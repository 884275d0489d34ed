import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { readConfigFile } from '../../../shared/config/file.js';
import { parseConfig } from '../../../shared/config/parse.js';
import { CONFIG_TEXT, problemsOf } from './support.js';

const parse = (text: string) => parseConfig(text, 'f.yaml');
const edited = (from: string, to: string) => CONFIG_TEXT.replace(from, to);
const clean = parse(CONFIG_TEXT);

test.each([
  ['CRLF', CONFIG_TEXT.replaceAll('\n', '\r\n')],
  ['CR', CONFIG_TEXT.replaceAll('\n', '\r')],
  ['a BOM', `\uFEFF${CONFIG_TEXT}`],
  ['a BOM before a comment', `\uFEFF# note\n${CONFIG_TEXT}`],
  ['blank lines', `\n\n${CONFIG_TEXT}\n\n  \n`],
  ['document markers around it', `---\n${CONFIG_TEXT}---\n# nothing more\n`],
  ['a tab after a colon', edited('name: prod', 'name:\tprod')],
  ['JSON syntax', JSON.stringify(clean, null, '\t')],
  ['an alias', edited('name: prod', 'name: &p prod').replace('env: prod', 'env: *p')],
  [
    'merge keys, of which the first and the own field win',
    edited('{ name: prod-hub }', '{ <<: [{ name: prod-hub }, { name: b }] }').replace(
      '- name: hub',
      '- name: hub\n    <<: { name: other }',
    ),
  ],
  [
    'two merge keys that leave no doubt',
    edited('- name: hub', '- name: hub\n    <<: { name: a }\n    <<: { name: b }'),
  ],
])('a file with %s gives the clean result', (_name, text) => {
  expect(clean.replications[0]?.secret?.template).toEqual({ url: '{{ host }}\né\n' });
  expect(parse(text)).toEqual(clean);
});

test('unquoted numbers and booleans keep their text where text is wanted, and only there', () => {
  const labels = '{ a: 1.10, b: 010, c: True, paused: false, 1.20: 0x1F, e: 1e3, f: 12345678901234567890 }';
  const config = parse(
    `maxDeletes: 3\nsweep: off\n${edited('{ env: prod }', `${labels}\n    paused: true`).replace('[orders]', '[007]')}`,
  );
  expect(config).toMatchObject({
    maxDeletes: 3,
    sweep: 'off',
    replications: [{ to: [{ namespaces: ['007'] }] }],
  });
  expect(config.clusters[0]).toMatchObject({
    paused: true,
    labels: {
      a: '1.10',
      b: '010',
      c: 'True',
      paused: 'false',
      '1.20': '0x1F',
      e: '1e3',
      f: '12345678901234567890',
    },
  });
});

test('keys that are equal as numbers but differ as text are two keys', () => {
  const { clusters } = parse(edited('{ env: prod }', '{ 1.1: a, 1.10: b }'));
  expect(clusters[0]?.labels).toEqual({ '1.1': 'a', '1.10': 'b' });
});

const TEMPLATE = '|\n          {{ host }}\n          é';
const aliasBomb = Array.from({ length: 12 }, (_, i) => `a${i + 1}: &a${i + 1} [${`*a${i},`.repeat(9)}]`).join(
  ', ',
);

test.each([
  ['a bare *', edited('["*"]', '[*]'), 10, 'in quotes'],
  ['a glob that starts with *', edited('[orders]', '[*-prod]'), 11, 'in quotes'],
  ['a bare template', edited(TEMPLATE, '{{ host }}'), 15, 'in quotes'],
  ['a bare template with more after it', edited(TEMPLATE, '{{ host }}:{{ port }}'), 15, 'in quotes'],
  ['a bare pattern', edited('name: prod/db', 'pattern: a/{name}'), 8, 'in quotes'],
  ['a bare variable', edited('name: prod/db', 'name: {cluster.labels.env}/db'), 8, 'in quotes'],
  ['a tag', edited('prod-hub', '!Ref Cluster'), 5, 'tag'],
  ['a lone ! that is meant as "not"', edited('[orders]', '[! kube-system]'), 11, 'tag'],
  ['an ordered mapping', edited('{ env: prod }', '!!omap [env: prod]'), 4, 'tag'],
  ['a merge of pairs', edited('{ env: prod }', '{ <<: !!pairs [env: prod] }'), 4, 'tag'],
  ['a tab as indentation', edited('    eks', '\teks'), 5, 'Indent with spaces'],
  ['a non-breaking space', edited('name: prod', 'name:\u00a0prod'), 1, 'non-breaking'],
  ['a code fence', `\`\`\`yaml\n${CONFIG_TEXT}\`\`\`\n`, 1, 'code fence'],
  [
    'a merge conflict',
    `${CONFIG_TEXT}<<<<<<< HEAD\nsweep: 5m\n=======\nsweep: 6m\n>>>>>>> main\n`,
    18,
    'merge conflict',
  ],
  ['a pasted command', `$ cat secretcast.yaml\n${CONFIG_TEXT}`, 1, 'shell command'],
  ['a command above ---', `$ cat secretcast.yaml\n---\n${CONFIG_TEXT}`, 1, 'shell command'],
  ['a field set twice', edited('    eks', '    name: again\n    eks'), 5, '"name" is set twice'],
  ['a key set twice, once in quotes', edited('{ env: prod }', '{ 1: a, "1": b }'), 4, '"1" is set twice'],
  [
    'a field set by two merge keys',
    edited('{ env: prod }', '{ <<: { env: a }, <<: { env: b } }'),
    4,
    '"env" is set twice',
  ],
  ['a second document', `${CONFIG_TEXT}---\nname: other\n`, 19, 'second YAML document'],
  ['an open bracket', edited('[orders]', '[orders'), 12, 'bracket'],
  ['a stray bracket', edited('[orders]', '[orders]]'), 11, 'brackets'],
  ['a merge of text', edited('{ env: prod }', '{ <<: a }'), 4, 'Only mappings'],
  ['only comments', '# nothing\n', 1, 'holds no config'],
  ['a list at the top', '- a\n', 1, 'a list that does not fit'],
  ['endless brackets', '['.repeat(1e6), 1, '32 levels'],
  ['endless dashes', '- '.repeat(5e5), 1, '32 levels'],
  ['an alias of itself', 'a: &a [*a]', 1, '32 levels'],
  ['a merge of itself', 'a: &a { <<: *a }', 1, '32 levels'],
  ['aliases that multiply', `{ a0: &a0 x, ${aliasBomb} }`, 1, '500,000 values'],
  ['a few aliases of a long list', `[&a [${'x,'.repeat(6000)}], ${'*a,'.repeat(99)}]`, 1, '500,000 values'],
  ['an endless list', `[${'a,'.repeat(3e5)}]`, 1, '400,000'],
])('a file with %s is refused at its line', (_name, text, line, words) => {
  const problems = problemsOf(() => parse(text));
  expect(problems).toMatchObject([{ code: 'InvalidConfig', subject: `f.yaml:${line}` }]);
  expect(`${problems[0]?.cause} ${problems[0]?.fix}`).toContain(words);
});

test('all problems come at once, in the order of the file, with line and path', () => {
  const text = `sweeep: 5m\n${edited('env: prod', 'env: ').replace('[orders]', '\n          - ok\n          - Bad').replace('        name: db\n', '')}`;
  expect(problemsOf(() => parse(text.replaceAll('\n', '\r\n'))).map(({ subject }) => subject)).toEqual([
    'f.yaml:1 sweeep',
    'f.yaml:5 clusters[0].labels.env',
    'f.yaml:11 replications[0].to[0].name',
    'f.yaml:14 replications[0].to[0].namespaces[1]',
  ]);
});

test('a file with too many wrong values to list is refused as invalid', () => {
  const items = `&a [${'A,'.repeat(1000)}]`;
  const more = `      - { clusters: [hub], namespaces: *a, name: db }\n`.repeat(200);
  const text = edited('[orders]', items).replace('    secret:', `${more}    secret:`);
  expect(problemsOf(() => parse(text))[0]).toMatchObject({ code: 'InvalidConfig' });
});

test('a pasted credential is not repeated', () => {
  const pasted = edited('eks: { name: prod-hub }', `kubeconfig: { secret: "token: ${'plum'.repeat(40)}" }`);
  for (const text of [pasted, edited('{ env: prod }', '"plum" plum'), edited('{{ host }}', 'plum {{ plum')]) {
    const problems = problemsOf(() => parse(text));
    expect(problems).toHaveLength(1);
    expect(JSON.stringify(problems)).not.toContain('plum');
  }
});

test('1,000 replications fit, sharing their targets through an anchor', () => {
  const more = Array.from(
    { length: 999 },
    (_, i) => `  - { name: r${i}, from: { secretsManager: { name: s${i} } }, to: *to }\n`,
  );
  const { replications } = parse(edited('    to:', '    to: &to') + more.join(''));
  expect(replications).toHaveLength(1000);
  expect(replications[999]?.to).toEqual(clean.replications[0]?.to);
});

describe('from disk', () => {
  const directory = mkdtempSync(join(tmpdir(), 'secretcast-config-'));
  afterAll(() => rmSync(directory, { recursive: true }));
  const saved = (name: string, content: string | Buffer) => {
    writeFileSync(join(directory, name), content);
    return join(directory, name);
  };

  test('a kubeconfig file is relative to the config', () => {
    const path = saved('a.yaml', edited('eks: { name: prod-hub }', 'kubeconfig: { file: kube/config }'));
    expect(readConfigFile(path).clusters[0]?.kubeconfig?.file).toBe(join(directory, 'kube/config'));
  });

  test.each([
    ['missing', join(directory, 'none.yaml'), 'no such file'],
    ['a directory', directory, 'directory'],
    ['UTF-16', saved('b.yaml', Buffer.from(`\uFEFF${CONFIG_TEXT}`, 'utf16le')), 'not UTF-8'],
    ['Latin-1', saved('d.yaml', Buffer.from(CONFIG_TEXT, 'latin1')), 'not UTF-8'],
    ['too large', saved('c.yaml', '#'.repeat(3e6)), '2 MiB'],
  ])('a file that is %s is refused by name', (_name, path, cause) => {
    expect(problemsOf(() => readConfigFile(path))).toMatchObject([
      { subject: path, cause: expect.stringContaining(cause) },
    ]);
  });
});
