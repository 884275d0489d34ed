import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FORMATS } from '../../../shared/config/formats.js';
import { matchesGlob } from '../../../shared/model/selector.js';
import {
  fixesNamespace,
  matchPattern,
  patternGlob,
  patternPrefix,
  secretNameOf,
} from '../../../shared/sources/secrets-manager/names.js';
import { nameInId, sourceId, mayName, placeOf, toValidName } from '../../../shared/config/replication.js';
import { isValidName } from '../../../shared/model/kubernetes.js';

const RUNS = { seed: 1, numRuns: 1000 };
const word = (letters: string, minLength = 1) =>
  fc.string({ unit: fc.constantFrom(...letters.split('')), minLength });
const managedName = word('aB1/_+=.@-!');

test.each([
  ['prod/Orders_DB', 'prod-orders-db'],
  ['/a..b-.c/', 'a.b.c'],
  ['rds!db-1', 'rds-db-1'],
  ['___', ''],
])('the source %s is named "%s"', (source, expected) => {
  expect(toValidName(source)).toBe(expected);
});

test('any name becomes valid or empty, and a valid one is unchanged', () => {
  fc.assert(
    fc.property(fc.oneof(managedName, word('a1.-'), fc.string({ unit: 'grapheme' })), (source) => {
      const name = toValidName(source);
      expect(name === '' || isValidName(name)).toBe(true);
      expect(name === source && name !== '').toBe(isValidName(source));
    }),
    RUNS,
  );
});

test('the config takes exactly the names, and the prefixes of names, that are valid', () => {
  fc.assert(
    fc.property(word('aa1.-B'), (text) => {
      expect(FORMATS.secretName.pattern.test(text)).toBe(isValidName(text));
      expect(FORMATS.namePrefix.pattern.test(text)).toBe(isValidName(`${text}a`));
    }),
    RUNS,
  );
});

test('a name comes back from its ARN and from its source id', () => {
  fc.assert(
    fc.property(managedName, fc.constantFrom('', '-abcdef'), (start, end) => {
      const name = start + end;
      const source = { secretsManager: { pattern: '*' } };
      expect(secretNameOf(`arn:aws:secretsmanager:eu-west-1:123456789012:secret:${name}-AbC123`)).toBe(name);
      expect(secretNameOf(name)).toBe(name);
      expect(nameInId(source, sourceId(source, name))).toBe(name);
    }),
    RUNS,
  );
});

test('a pattern gives back the namespace and name that were put into it', () => {
  fc.assert(
    fc.property(managedName, word('ab-'), managedName, (prefix, namespace, name) => {
      const pattern = `${prefix}/{namespace}/{name}`;
      const secretName = `${prefix}/${namespace}/${name}`;
      const target = { clusters: ['*'], namespaces: ['*'], namePrefix: 'p-' };
      const replication = { name: 'r', from: { secretsManager: { pattern } }, to: [target] };
      const place = placeOf(replication, target, secretName);
      expect(place).toEqual({ namespace, name: `p-${toValidName(name)}` });
      expect(mayName(replication, target, place.name)).toBe(true);
    }),
    RUNS,
  );
});

test('whatever a pattern matches, its glob and its prefix match too', () => {
  const parts = fc.shuffledSubarray(['{name}', '{namespace}', '*', 'a', '/', '.', '+'], {
    minLength: 1,
    maxLength: 4,
  });
  fc.assert(
    fc.property(parts, word('a/.+'), (chosen, name) => {
      const pattern = chosen.join('');
      fc.pre(matchPattern(pattern, name) !== undefined);
      expect(matchesGlob(patternGlob(pattern), name)).toBe(true);
      expect(name.startsWith(patternPrefix(pattern))).toBe(true);
    }),
    { ...RUNS, numRuns: 300 },
  );
});

test.each([
  ['teams/{namespace}/{name}', 'teams/team-a/team-b/db', 'team-b/db'],
  ['{namespace}_{name}', 'team-a_stripe_key', 'stripe_key'],
  ['{namespace}-prod/{name}', 'team-a-prod/b-prod/db', 'b-prod/db'],
  ['{name}.{namespace}', 'tls.crt.team-a', 'tls.crt'],
])('%s reads one namespace in %s', (pattern, secret, name) => {
  expect([fixesNamespace(pattern), matchPattern(pattern, secret)]).toEqual([
    true,
    { namespace: 'team-a', name },
  ]);
});
