import { expect, test } from 'vitest';
import { entry, external, fleet, store } from './external.js';
import { converted } from './support.js';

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
