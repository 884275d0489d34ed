import { describe, expect, test } from 'vitest';
import { FILTERS, liquidEngine } from '../../../shared/content/liquid.js';
import { BINARY, contentOf, dataOf, kubernetes, problemOf } from './support.js';

const source = kubernetes({
  user: 'app',
  pass: "plum/ é!'()*~%",
  'ca.crt': '\uFEFFline\r\n',
  'db-host': 'h',
  code: '{{ user }}',
  store: BINARY,
  encoded: BINARY.toString('base64'),
});

test.each([
  ['{{ user }}@{{ db-host }}', 'app@h'],
  ['{{ pass }}', "plum/ é!'()*~%"],
  ['{{ pass | percent_encode }}', 'plum%2F%20%C3%A9%21%27%28%29%2A~%25'],
  ['{{ data["ca.crt"] }}', '\uFEFFline\r\n'],
  ['{{ "a\\"b" | json }}', '"a\\"b"'],
  ['{{ code }}', '{{ user }}'],
  ['{% capture a %}{{ user }}:é{% endcapture %}{{ a | base64_encode }}', 'YXBwOsOp'],
  ['{{ "YXBw" | base64_decode | upcase }}', 'APP'],
  ['{{ store | base64_encode }} {{ store | percent_encode }}', '/u0AgA== %FE%ED%00%80'],
  ['{% for pair in data %}{% if pair[0] == "user" %}{{ pair[1] }}{% endif %}{% endfor %}', 'app'],
  ['{{ user.size }} {{ user | size }}', '3 3'],
  ['{% if user != "x" and user contains "p" %}y{% else %}n{% endif %}', 'y'],
  ['{{ .user }}', 'app'],
  ['', ''],
])('%s renders', (template, out) => {
  expect(dataOf(source, { template: { out: template } })).toEqual({ out });
});

test.each(['{{ store }}', '{{ encoded | base64_decode }}', '{% assign a = store %}{{ a }}'])(
  '%s gives the exact bytes',
  (out) => {
    expect(contentOf(source, { template: { out } }).data.get('out')?.reveal()).toEqual(BINARY);
  },
);

test('keys named data and size are ordinary keys', () => {
  const odd = kubernetes({ data: 'd', size: 's' });
  const out = '{{ data }}{{ data["data"] }}{{ size }}{{ data.size }}';
  expect(dataOf(odd, { template: { out } })).toEqual({ out: 'ddss' });
});

test('one template does not see the variables of another', () => {
  expect(problemOf(source, { template: { a: '{% assign x = 1 %}', b: '{{ x }}' } }).code).toBe('KeyMissing');
});

test.each([
  ['{{ gone }}', 'KeyMissing', 'gone'],
  ['{{ ca.crt }}', 'KeyMissing', 'ca.crt'],
  ['{{ size }}', 'KeyMissing', 'size'],
  ['{{ data["size"] }}', 'KeyMissing', 'size'],
  ['{{ constructor }}', 'KeyMissing', 'constructor'],
  ['{{ user.constructor }}', 'TemplateFailed', 'a field of text'],
  ['{{ store.bytes }}', 'KeyMissing', 'store.bytes'],
  ['{{ data[pass] }}', 'KeyMissing', 'data[pass]'],
  ['{% if gone %}x{% endif %}', 'KeyMissing', 'gone'],
  ['{{ user | append: gone }}', 'KeyMissing', 'gone'],
  ['{{ data }}', 'TemplateFailed', 'data as text'],
  ['{{ user | split: "," }}', 'TemplateFailed', 'a list'],
  ['{{ store | strip }}', 'TemplateFailed', 'binary'],
  ['{{ data | json }}', 'TemplateFailed', 'binary'],
  ['{% capture a %}{{ store }}{% endcapture %}', 'TemplateFailed', 'binary'],
  ['\n{{ pass | base64_decode }}', 'TemplateFailed', 'line 2: base64_decode'],
  ['{{ "\\ud83d" }}', 'TemplateFailed', 'in half'],
  ['{% for i in (1..999999999) %}{% endfor %}', 'TemplateFailed', 'limit'],
  [
    '{% assign a = pass %}{% for i in (1..99) %}{% assign a = a | append: a %}{% endfor %}',
    'TemplateFailed',
    'limit',
  ],
  [
    '{% assign a = pass %}{% for i in (1..99) %}{% capture a %}{{ a }}{{ a }}{% endcapture %}{% endfor %}',
    'TemplateFailed',
    'limit',
  ],
  [
    '{% assign a = (1..9999) %}{% for i in a %}{% for j in a %}{% for k in a %}{% endfor %}{% endfor %}{% endfor %}',
    'TemplateFailed',
    'limit',
  ],
  [`{% for i in (1..9999) %}${'x'.repeat(200)}{% endfor %}`, 'TooLarge', '1 MiB'],
])('%s is refused without quoting a value', (out, code, cause) => {
  const problem = problemOf(source, { template: { out } });
  expect(problem).toMatchObject({ code, cause: expect.stringContaining(cause) });
  expect(JSON.stringify(problem)).not.toContain('plum');
});

describe('numbers', () => {
  const numbers = kubernetes({
    port: '5432\n',
    word: 'plum',
    none: '',
    id: '9007199254740993',
    list: '[10,9,9.0,-1,9007199254740993,9007199254740992,9007199254740993,"9"]',
    servers: '[{"port":10},{"port":9}]',
  });

  test.each([
    ['{{ port | plus: 1 }} {{ port | to_integer | json }}', '5433 5432'],
    [
      '{{ "007" | plus: "+1" }} {{ ".5" | times: "1e2" }} {{ "-1.50" | abs }} {{ "0.0" | ceil }}',
      '8 50 1.5 0',
    ],
    ['{{ 7 | divided_by: 2 }} {{ 7 | divided_by: 2, true }} {{ 7 | modulo: 4 }}', '3.5 3 3'],
    ['{{ 10 | divided_by: 3 | floor }} {{ 0.1 | plus: 0.2 | round: 2 }}', '3 0.3'],
    ['{{ "9007199254740990" | plus: 1 }}', '9007199254740991'],
    ['{{ word | split: "" | slice: "1", "2" | join: "" }}', 'lu'],
    ['{{ list | from_json | uniq | sort | json }}', '[-1,9,"9",10,9007199254740992,9007199254740993]'],
    ['{{ servers | from_json | sort: "port" | json }}', '[{"port":9},{"port":10}]'],
    ['{{ "10,9,9" | split: "," | uniq | sort | join: "," }}', '10,9'],
  ])('%s renders', (template, out) => {
    expect(dataOf(numbers, { template: { out: template } })).toEqual({ out });
  });

  test.each([
    ['{{ word | to_integer }}', 'needs a number'],
    ['{{ word | plus: 1 }}', 'needs a number'],
    ['{{ 1 | at_least: word }}', 'needs a number'],
    ['{{ word | slice: word }}', 'needs a number'],
    ['{{ none | to_integer }}', 'needs a number'],
    ['{{ true | round }}', 'needs a number'],
    ['{{ "1.5" | to_integer }}', 'whole number'],
    ['{{ id | to_integer }}', 'too many digits'],
    ['{{ id | from_json | abs }}', 'too many digits'],
    ['{{ "1e999" | floor }}', 'too many digits'],
    ['{{ "[0.10000000000000000001,0.1]" | from_json | uniq | json }}', 'too many digits'],
    ['{{ "9007199254740991" | plus: 2 }}', 'too large'],
    ['{{ 1 | divided_by: 0 }}', 'by zero'],
    ['{{ 1 | modulo: 0 }}', 'by zero'],
    ['{{ 0.1 | plus: 0.2 }}', 'not exact'],
    ['{{ 1 | divided_by: 3 | json }}', 'not exact'],
  ])('%s is refused without quoting a value', (out, cause) => {
    const problem = problemOf(numbers, { template: { out } });
    expect(problem).toMatchObject({ code: 'TemplateFailed', cause: expect.stringContaining(cause) });
    expect(JSON.stringify(problem)).not.toMatch(/plum|9007/);
  });
});

test('Liquid has every filter that is promised, and no other', () => {
  expect(Object.keys(liquidEngine().filters).sort()).toEqual(FILTERS);
});
