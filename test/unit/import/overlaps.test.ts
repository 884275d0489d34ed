import { expect, test } from 'vitest';
import { REFLECTOR, resource, secret } from '../../e2e/support/peers.js';
import { entry, external, fleet, store } from './external.js';
import { converted, importObjects } from './support.js';

const OWN = { data: [entry('k', { key: 'own' })] };

test('a ClusterExternalSecret leaves out a namespace that has its own ExternalSecret of that name', () => {
  const ownerReferences = [{ kind: 'ClusterExternalSecret', name: 'everywhere' }];
  const objects = [
    store,
    fleet({ namespaceSelector: {} }),
    external({ ...OWN, target: { name: 'other' } }, {}, 'shop/everywhere'),
    external({}, { ownerReferences }, 'web/everywhere'),
  ];
  expect(converted(objects).map(({ to }) => to)).toEqual([
    [{ clusters: ['hub'], namespaces: { exclude: ['shop'] }, name: 'everywhere' }],
    [{ clusters: ['hub'], namespaces: ['shop'], name: 'other' }],
  ]);
});

const reflected = (place: string, namespaces = '') =>
  secret(
    place,
    {},
    {
      annotations: {
        [`${REFLECTOR}/reflection-allowed`]: 'true',
        [`${REFLECTOR}/reflection-auto-enabled`]: 'true',
        [`${REFLECTOR}/reflection-auto-namespaces`]: namespaces,
      },
    },
  );

test('Reflector leaves out a namespace whose Certificate or SealedSecret has no template', () => {
  const objects = [
    reflected('certs/tls'),
    resource('cert-manager.io/v1', 'Certificate', 'shop/site', { secretName: 'tls' }),
    resource('bitnami.com/v1alpha1', 'SealedSecret', 'web/tls', { encryptedData: {} }),
    resource('bitnami.com/v1alpha1', 'SealedSecret', 'ops/tls', { template: { type: 'Opaque' } }),
  ];
  expect(converted(objects)[0]?.to[0]?.namespaces).toEqual({ exclude: ['shop', 'web', 'ops'] });
});

const rival = external({ ...OWN, target: { name: 'app' } }, {}, 'shop/rival');

test.each([
  ['two ExternalSecrets', [external(), rival]],
  [
    'a ClusterExternalSecret and an ExternalSecret',
    [fleet({ namespaceSelector: {}, externalSecretName: 'app' }), rival],
  ],
  ['two reflected Secrets', [reflected('a/tls', 'shop'), reflected('b/tls', 'sh.*')]],
])('%s that give one Secret different data are both refused', (_name, objects) => {
  const refusal = { cause: expect.stringContaining('Its copy in shop is also written by') };
  expect(importObjects([store, ...objects])).toMatchObject({
    replications: [],
    problems: [refusal, refusal],
  });
});

test('two that give it the same data, or that a label may keep apart, convert', () => {
  expect(converted([store, external(), external({ target: { name: 'app' } }, {}, 'shop/twin')])).toHaveLength(
    1,
  );
  const labelled = fleet({ namespaceSelector: { matchLabels: { a: 'b' } }, externalSecretName: 'app' });
  expect(converted([store, labelled, rival])).toHaveLength(2);
});
