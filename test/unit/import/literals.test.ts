import { expect, test } from 'vitest';
import { isVouched } from '../../../cli/import/facts.js';
import { copyOf, external, store } from './external.js';
import { converted, expectRefusal, importObjects } from './support.js';

const described = (description: string) => [store, external({}, { annotations: { description } })];
const holding = (data: object) => ({ target: { template: { data } } });

test.each([
  'password for the reporting user',
  'Password for the reporting user. It is rotated each month.',
  'The password is rotated by the platform team',
  'Endpoint and HTTP Basic Auth credentials',
  'Bearer token for the metrics API',
  'Usernames and password hashes for the proxy',
])('the description "%s" is carried', (description) => {
  expect(converted(described(description))[0]?.secret?.annotations).toEqual({ description });
});

test.each([
  'password CANARY',
  'password: CANARY',
  'the password is CANARY',
  'password for the reporting user is CANARY',
  'password for the reporting user: CANARY',
  'password for the reporting user (CANARY)',
  'password for admin "CANARY"',
  'password for admin CANARY22',
  'Basic auth: CANARY',
  'Authorization: Bearer CANARY',
  'run it with --password CANARY',
])('the description "%s" is refused, and not printed', (description) => {
  expectRefusal(described(description), 'may hold a credential');
});

test('a list of objects under a name such as credentials is not itself one', () => {
  expect(
    copyOf(holding({ out: '{"credentials": [{"key": "{{ .pass }}"}]}' }), '{"user":"u","pass":"p"}'),
  ).toEqual({
    out: '{"credentials": [{"key": "p"}]}',
  });
});

test('fixed settings beside a credential need no assumption', () => {
  const settings = { type: 'git', url: 'https://example.com/a/b.git', username: 'git', enableOCI: 'true' };
  expect(copyOf(holding({ ...settings, password: '{{ .pass }}' }), '{"user":"u","pass":"p"}')).toEqual({
    ...settings,
    password: 'p',
  });
});

test.each([
  { password: 'CANARY' },
  { anything: 'CANARY' },
  { config: '{"credentials": [{"key": "CANARY", "user": "{{ .user }}"}]}' },
  { webhookUrl: 'https://example.com/CANARY' },
  { url: 'https://CANARY@example.com' },
  { url: 'https://example.com/?t=CANARY' },
  { url: 'https://example.com/CANARYabcdefghijklmnop' },
  { url: 'db://{{ .user }}:{{ .pass | default "CANARY" }}@host' },
  { url: '{{ printf "db://%s:%s@host" .user "CANARY" }}' },
  { auth: '{{ printf "%s:CANARY" .user | b64enc }}' },
  { config: '{{ .user }} {{ "CANARY" | b64enc }}' },
  { config: 'password: {{ "CANARY" | quote }}\nuser: {{ .user }}' },
  { config: '{{ if .pass }}{{ .pass }}{{ else }}CANARY{{ end }}' },
  { config: '{{ if eq .pass "CANARY" }}{{ .user }}{{ end }}' },
  { config: '{{ $unused := printf "token=CANARY" }}{{ .user }}' },
])('the template %j is refused, and not printed', (data) => {
  expect(importObjects([store, external(holding(data))]).problems).toMatchObject([
    { fix: expect.stringContaining('--assume public-literals=shop/app') },
  ]);
});

test('an assumption covers the resource that it names, or all if it names none', () => {
  const objects = [
    store,
    external(holding({ out: 'shown' })),
    external(holding({ out: 'hidden' }), {}, 'web/app'),
  ];
  const { replications, problems, stdout } = importObjects(objects, { facts: ['public-literals=shop/app'] });
  expect(replications).toMatchObject([{ secret: { template: { out: 'shown' } } }]);
  expect(problems).toMatchObject([{ subject: expect.stringContaining('web/app') }]);
  expect(stdout).not.toContain('hidden');
  expect(converted(objects, { facts: ['public-literals'] })).toHaveLength(2);
});

test('--assume takes a known fact, with or without a resource', () => {
  const good = ['flat-json', 'public-literals=shop/app', 'public-literals=everywhere'];
  expect([...good, 'flat', 'flat-json=', 'flat-json=a/b/c'].filter(isVouched)).toEqual(good);
});

test.each([
  "'password' => 'VALUE',",
  'SECRET_KEY_BASE=VALUE',
  'db_password_admin: "VALUE"',
  'password: |\n  VALUE',
  '- name: DB_PASSWORD\n  value: VALUE',
  '{"name": "API_TOKEN", "value": "VALUE"}',
  "CREATE USER app IDENTIFIED BY 'VALUE';",
  'postgres://app:a/VALUE@db',
])('%j is refused if the value is fixed, and converts if it is fetched', (form) => {
  const filled = (value: string) => [
    store,
    external(holding({ out: `{{ .user }}\n${form.replace('VALUE', value)}` })),
  ];
  expectRefusal(filled('CANARY'), 'may be a credential');
  expect(converted(filled('{{ .pass }}'))).toHaveLength(1);
});

test.each([
  'token_url: https://example.com/token',
  'PASSWORD_FILE=/run/password',
  'TOKEN_EXPIRES_IN=3600',
  'password_required: true',
  'https://example.com:8443/@scope',
])('the setting %j converts', (line) => {
  expect(converted([store, external(holding({ out: `{{ .user }}\n${line}` }))])).toHaveLength(1);
});
