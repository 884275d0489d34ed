import { describe, expect, test } from 'vitest';
import { Sealed } from '../../../shared/model/sealed.js';
import { contentOf, dataOf, json, problemOf, text } from './support.js';

const rendered = (value, template: string) => dataOf(value, { template: { out: template } }).out;
const failure = (value, template: string) => problemOf(value, { template: { out: template } });
const binary = (value: string) => ({ kind: 'binary', bytes: Sealed.of(value) });

describe('nested JSON', () => {
  const NESTED = text(
    '{"db":{"id":9007199254740993,"version":1.10,"ssl":false,"hosts":["a","b"],"auth":{"user":"é"}}}',
  );

  test.each([
    ['{{ it.id }} {{ it.version }} {{ it.version | append: "x" }}', '9007199254740993 1.10 1.10x'],
    ['{{ it.auth.user }} {{ it.hosts[1] }} {{ it.hosts | join: "," }}', 'é b a,b'],
    ['{{ it.ssl }} {{ it.ssl | default: true }} {{ it.port | default: 5432 }}', 'false false 5432'],
    ['{{ it | json | split: "," | first }}', '{"id":9007199254740993'],
    ['{{ it.auth | json }}', '{"user":"é"}'],
    [
      '{{ it | json }}',
      '{"id":9007199254740993,"version":1.10,"ssl":false,"hosts":["a","b"],"auth":{"user":"é"}}',
    ],
    ['{% for pair in it.auth %}{{ pair[0] }}={{ pair[1] }}{% endfor %}', 'user=é'],
    ['{{ it.version | plus: 1 }}', '2.1'],
    ['{% if it.version == 1.1 and it.version < 2 and it.id != 9 %}yes{% endif %}', 'yes'],
  ])('%s', (template, out) => {
    expect(rendered(NESTED, `{% assign it = db | from_json %}${template}`)).toBe(out);
  });

  test.each(['{{ it.port }}', '{{ it.size }}', '{% if it.port %}{% endif %}'])(
    '%s is a missing key',
    (template) => {
      expect(failure(NESTED, `{% assign it = db | from_json %}${template}`).code).toBe('KeyMissing');
    },
  );

  test.each(['{{ db.id }}', '{{ db.id | default: 1 }}'])(
    '%s says to open it, and not that a key is missing',
    (template) => {
      expect(failure(NESTED, template)).toMatchObject({
        code: 'TemplateFailed',
        cause: expect.stringContaining('from_json'),
      });
    },
  );

  test('keys cannot reach into it, and say so', () => {
    expect(problemOf(NESTED, { keys: ['db.id'] })).toMatchObject({
      code: 'SourceInvalid',
      fix: expect.stringContaining('from_json'),
    });
  });

  test.each(['plum{', '{"plum":1,"plum":2}', '['.repeat(30_000)])(
    'what is not JSON fails, unquoted (case %#)',
    (db) => {
      const problem = failure(json({ db }), '{{ db | from_json }}');
      expect([problem.code, JSON.stringify(problem).includes('plum')]).toEqual(['TemplateFailed', false]);
    },
  );
});

describe('what is not text', () => {
  const ODD = json({
    db: { none: null, list: ['plum', 'b'], object: { plum: 1 }, gaps: ['a', null], port: 80 },
  });
  const OPEN = '{% assign it = db | from_json %}';
  const PLAIN =
    `capitalize downcase upcase escape xml_escape url_encode percent_encode base64_encode base64_decode
    from_json sha256 strip lstrip rstrip strip_newlines abs to_integer`.split(/\s+/);
  const WITH_ARGUMENT =
    `append prepend remove remove_first remove_last replace replace_first replace_last strip
    lstrip rstrip split hmac_sha256 plus`.split(/\s+/);

  test.each([
    '{{ X }}',
    '{% echo X %}',
    '{% capture a %}{{ X }}{% endcapture %}',
    '{% capture a %}{% for i in (1..1) %}{% echo X %}{% endfor %}{% endcapture %}',
    '{{ "a" | replace: "a", X }}',
    '{{ "a" | slice: X }}',
    '{{ it.list | join: X }}',
    ...PLAIN.map((filter) => `{{ X | ${filter} }}`),
    ...WITH_ARGUMENT.flatMap((it) => [`{{ X | ${it}: "1" | json }}`, `{{ "1" | ${it}: X | json }}`]),
  ])('%s refuses null, a list and an object', (template) => {
    for (const name of ['it.none', 'it.list', 'it.object']) {
      const problem = failure(ODD, OPEN + template.replace('X', name));
      expect(problem).toMatchObject({
        code: 'TemplateFailed',
        cause: expect.stringMatching(/text is needed|as text/),
      });
      expect(JSON.stringify(problem)).not.toContain('plum');
    }
  });

  test.each([
    'compact',
    'concat: it.list',
    'first',
    'last',
    'join',
    'reverse',
    'size',
    'slice: 0',
    'sort',
    'uniq',
  ])('%s refuses null and an object', (filter) => {
    for (const name of ['it.none', 'it.object'])
      expect(failure(ODD, `${OPEN}{{ ${name} | ${filter} | json }}`).code).toBe('TemplateFailed');
  });

  test('join refuses a null among the items', () => {
    expect(failure(ODD, `${OPEN}{{ it.gaps | join: "," }}`).code).toBe('TemplateFailed');
  });

  test.each([
    ['{{ it.none | json }} {{ it.gaps | json }}', 'null ["a",null]'],
    ['{{ it.none | default: "d" | upcase }}', 'D'],
    ['{{ it.gaps | compact | concat: it.list | uniq | sort | reverse | join: "," }}', 'plum,b,a'],
    [
      '{{ it.list | first }} {{ it.list | last }} {{ it.list | size }} {{ it.list | slice: 1 | join }}',
      'plum b 2 b',
    ],
    ['{{ it.list | concat: 80 | json }} {{ it.port | size }}', '["plum","b",80] 2'],
    ['{% capture a %}{{ it.port }}{% raw %}{{{% endraw %}{{ false }}{% endcapture %}{{ a }}', '80{{false'],
  ])('%s still renders', (template, out) => expect(rendered(ODD, OPEN + template)).toBe(out));
});

test.each([
  ['{{ port | default: "5432" }}', '5432'],
  ['{{ data["a.b"] | default: host }}', 'db'],
  ['{% assign it = port | default: "" %}{% if it != "" %}x{% else %}y{% endif %}', 'y'],
  ['{{ host | default: "other" | upcase }}', 'DB'],
  ['{% assign it = nil %}{{ it | default: "d" }}', 'd'],
])('default covers an absent key in %s', (template, out) => {
  expect(rendered(json({ host: 'db' }), template)).toBe(out);
});

test.each([
  ['{{ port | default: nil | json }}', 'null'],
  ['{{ port | default: empty | json }}', '""'],
  ['{{ port | default: empty | base64_encode }}', ''],
  ['{{ port | default: blank | percent_encode }}', ''],
  ['{{ nil | json }} {{ blank | json }}', 'null ""'],
])('nil is null, and empty and blank are empty text, in %s', (template, out) => {
  expect(rendered(json({ host: 'db' }), template)).toBe(out);
});

test.each(['{{ port | default: nil }}', '{{ port | default: nil | base64_encode }}'])(
  '%s gives no text',
  (template) => {
    expect(failure(json({ host: 'db' }), template).code).toBe('TemplateFailed');
  },
);

test.each([
  '{% if port %}x{% endif %}',
  '{{ port | upcase | default: "x" }}',
  '{{ port | default: hots }}',
  '{{ target | json }}',
])('%s stays strict', (template) => {
  expect(failure(json({ host: 'db' }), template).code).toBe('KeyMissing');
});

describe('an entry of a merge', () => {
  const VALUES = [json({ host: 'a', port: '1' }), json({ host: 'b' })];

  test.each([
    [[{}, { override: true }], { host: 'b', port: '1' }],
    [[{ keyCase: 'upper', keyPrefix: 'db_' }, {}], { db_HOST: 'a', db_PORT: '1', host: 'b' }],
    [[{ keys: ['host'], rename: { host: 'First' }, keyCase: 'lower' }, {}], { first: 'a', host: 'b' }],
  ])('with %j', (from, data) => expect(dataOf(VALUES, {}, from)).toEqual(data));

  test('overrides only those before it', () => {
    expect(problemOf(VALUES, {}, [{ override: true }, {}]).fix).toContain('override: true');
  });

  test.each([
    [json({ a: '1', A: '2' }), { keyCase: 'upper' }],
    [json({ long: '1' }), { keyPrefix: 'p'.repeat(250) }],
  ])('may not lose a key, nor make one too long (case %#)', (value, entry) => {
    expect(problemOf(value, {}, [entry]).code).toBe('SourceInvalid');
  });
});

describe('binary JSON', () => {
  const FILE = '{"user":"app","pass":"one"}';

  test.each([
    [{}, { value: FILE }],
    [{ keys: ['*'] }, { value: FILE }],
    [{ rename: { value: 'key.json' } }, { 'key.json': FILE }],
    [{ keys: ['pass'] }, { pass: 'one' }],
    [{ keys: ['pass', 'value'] }, { pass: 'one', value: FILE }],
    [{ template: { out: '{{ pass | default: "none" }}' } }, { out: 'one' }],
  ])('with %j', (secret, data) => expect(dataOf(binary(FILE), secret)).toEqual(data));

  test('gives a member that is to override another', () => {
    expect(
      dataOf([json({ pass: 'two' }), binary(FILE)], { keys: ['pass'] }, [{}, { override: true }]),
    ).toEqual({ pass: 'one' });
  });

  test('stays whole when another source has the key', () => {
    const values = [binary(FILE), json({ pass: 'two' })];
    expect(dataOf(values, { keys: ['pass', 'value'] })).toEqual({ pass: 'two', value: FILE });
  });
});

describe('target', () => {
  const renderFor = (value, out: string, namespace = 'shop') =>
    contentOf(value, { template: { out }, clusterLabels: { hub: { env: 'prod' } } }).byTarget.render(
      'hub',
      namespace,
    );
  const textIn = ({ value }) => value.data.get('out').reveal().toString();

  test.each([
    ['{{ target.namespace }}.{{ target.cluster.name }}.{{ target.cluster.labels.env }}', 'shop.hub.prod'],
    ['{{ data[target.namespace] }}', 'one'],
    ['{{ target.cluster.labels.tier | default: "none" }}', 'none'],
  ])('%s', (template, out) => expect(textIn(renderFor(json({ shop: 'one' }), template))).toBe(out));

  test.each([
    ['{{ data[target.namespace] }}', 'KeyMissing'],
    ['{{ target.cluster.labels.tier }}', 'TemplateFailed'],
    ['{{ target.cluster }}', 'TemplateFailed'],
  ])('%s fails for the target that it does not suit', (template, code) => {
    expect(renderFor(json({ shop: 'one' }), template, 'other').problem).toMatchObject({
      code,
      subject: 'source-0 for hub/other',
    });
  });

  test('is hidden by a source key of that name', () => {
    expect(rendered(json({ target: 'mine' }), '{{ target }}')).toBe('mine');
  });
});
