import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { run } from '../../../cli/run.js';
import { createTerminal } from '../../../cli/terminal.js';
import { scratchDir } from '../../../sandbox/scratch.js';
import { importText } from './support.js';

const SOURCE = `apiVersion: v1
kind: Secret
metadata:
  name: tls
  namespace: "007"
  annotations:
    kubed.appscode.com/sync: tier=web
stringData:
  key: CANARY
`;

const scratch = scratchDir('import');
afterAll(() => scratch.remove());

async function importFile(content: string | Buffer, ...args: string[]) {
  const path = join(scratch.path, 'in.yaml');
  writeFileSync(path, content);
  const output = { stdout: '', stderr: '' };
  const terminal = createTerminal(
    { write: (text) => (output.stdout += text) },
    { write: (text) => (output.stderr += text) },
  );
  const code = await run(['import', path, ...args], terminal);
  expect(JSON.stringify(output)).not.toContain('CANARY');
  return { code, ...output };
}

const indented = (text: string) => text.trimEnd().replaceAll('\n', '\n  ');

test.each([
  ['Windows line ends and a byte order mark', `\ufeff${SOURCE.replaceAll('\n', '\r\n')}`],
  [
    'empty documents, comments and a directive',
    `%YAML 1.1\n---\n# Source: a\n---\n\n--- # b\n${SOURCE}...\n---\n`,
  ],
  ['a kubectl list', `apiVersion: v1\nitems:\n- ${indented(SOURCE)}\nkind: List\n`],
  [
    'a list within a list',
    JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [{ kind: 'List', items: [parse(SOURCE)] }] }),
  ],
  [
    "the API server's list",
    JSON.stringify(
      { apiVersion: 'v1', kind: 'SecretList', items: [{ metadata: parse(SOURCE).metadata }] },
      null,
      '\t',
    ),
  ],
  ['a name that YAML reads as a number', SOURCE.replace('"007"', '007')],
  ['the same object twice', `${SOURCE}---\n${SOURCE}`],
  ['other objects beside it', `${SOURCE}---\napiVersion: v1\nkind: Service\nmetadata: { name: a }\n`],
])('a file with %s gives the same config', async (_name, content) => {
  const { stdout } = await importFile(SOURCE);
  expect(stdout).toContain('namespace: "007"');
  expect(await importFile(content)).toMatchObject({ code: 0, stdout });
});

const aliases = (levels: number) =>
  Array.from(
    { length: levels },
    (_, level) => `a${level}: &a${level} [${`${level ? `*a${level - 1}` : 'x'},`.repeat(9)}]\n`,
  ).join('');

test.each([
  ['an open quote', `${SOURCE}---\n${SOURCE}  other: "CANARY\n`, /in.yaml:2\d: A quote/],
  ['a pasted command', `$ kubectl get secret CANARY -o yaml\n${SOURCE}`, /in.yaml:1: .*shell command/],
  ['a command above ---', `$ helm template CANARY\n---\n${SOURCE}`, /in.yaml:1: .*shell command/],
  ['a command and a template', `$ cat CANARY\n${SOURCE}  # a: {{ b }}\n`, /in.yaml:1: .*shell command/],
  ['a line of prose', `The CANARY secret\n${SOURCE}`, /in.yaml:1: A field name runs over several lines/],
  ['a key set twice beside a template', `${SOURCE}  # a: {{ b }}\n  c: a\n  c: b\n`, /set twice/],
  ['a key set twice', `${SOURCE}  CANARY: a\n  CANARY: b\n`, /in.yaml:11: A field is set twice/],
  ['an unknown alias', `${SOURCE}  other: *CANARY\n`, /in.yaml:10: .*alias/],
  ['a tag', `${SOURCE}  other: !CANARY a\n`, /in.yaml:10: .*plain YAML/],
  ['an unrendered chart', SOURCE.replace('tls', '{{ .Values.CANARY }}'), /helm template/],
  ['text that is no object', 'CANARY\n', /not a Kubernetes object/],
  ['deep nesting', '['.repeat(100_000), /32 levels/],
  ['aliases of aliases', SOURCE + aliases(12), /expand too far/],
  ['many documents of aliases', `${SOURCE}${aliases(5)}---\n`.repeat(200), /expand too far/],
  ['over 16 MiB', Buffer.alloc(16 * 1024 * 1024 + 1, '#'), /16 MiB/],
  ['UTF-16', Buffer.from(`\ufeff${SOURCE}`, 'utf16le'), /UTF-8/],
])('a file with %s is refused whole, and is not quoted', async (_name, content, message) => {
  expect(await importFile(content)).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
});

test('a refusal names its file and line, and the rest is still converted', () => {
  const { problems, replications } = importText(`${SOURCE}---\n${SOURCE.replace('tls', 'a;b')}`);
  expect(problems).toMatchObject([{ subject: 'Secret 007/a;b (in.yaml:11)' }]);
  expect(replications).toHaveLength(1);
});

describe('the command', () => {
  const unplaced = SOURCE.replace(/ +namespace.*\n/, '');

  test('guesses no namespace, and exits 1 for a refusal', async () => {
    const { code, stdout, stderr } = await importFile(unplaced, '--json');
    expect({ code, stderr }).toEqual({ code: 1, stderr: '' });
    expect(JSON.parse(stdout).problems).toMatchObject([{ fix: expect.stringContaining('--namespace') }]);
  });

  test('guesses no cluster', async () => {
    expect(parse((await importFile(SOURCE)).stdout).clusters).toMatchObject([
      { kubeconfig: { context: 'SET-THE-CONTEXT' } },
    ]);
  });

  test('puts an object that names no namespace where it is told to', async () => {
    const { stdout } = await importFile(unplaced, '-n', 'shop', '--name', 'prod');
    expect(parse(stdout)).toMatchObject({
      name: 'prod',
      replications: [{ from: { kubernetes: { namespace: 'shop' } } }],
    });
  });
});

test("a kustomization stops the import, and Flux's resource of that name does not", () => {
  const kustomization = (group: string) => `apiVersion: ${group}/v1\nkind: Kustomization\nnamespace: prod\n`;
  expect(() => importText(kustomization('kustomize.config.k8s.io'))).toThrow('This is a kustomization');
  expect(importText(kustomization('kustomize.toolkit.fluxcd.io')).problems).toEqual([]);
});
