// The small fleet on which renames and removals are tested: one secret, and a namespace for its copy.
import type { Replication } from '../../shared/config/schema.js';
import { validateConfig } from '../../shared/config/validate.js';
import { configOf, Fleet } from './fleet.js';

export const GOOD = { password: 'one' };
export const THEIRS = { admin: 'theirs' };

export const DB: Replication = {
  name: 'db',
  from: { secretsManager: { name: 'db' } },
  to: [{ clusters: ['*'], namespaces: ['app*'], name: 'db' }],
};

export function dbFleet() {
  const fleet = new Fleet();
  const hub = fleet.cluster('hub');
  hub.putNamespace('app');
  fleet.secretsManager.put('db', GOOD);
  return {
    fleet,
    hub,
    secrets: fleet.secretsManager,
    deploy: (...replications: Replication[]) => fleet.deploy(validateConfig(configOf(...replications))),
    codes: async () => [...new Set((await fleet.status()).problems.map(({ code }) => code))],
  };
}
