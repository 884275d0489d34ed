// The region and account that a store reads, and what a source needs to read the same.
import { quote } from '../../../../shared/config/finding.js';
import type { Reach } from '../../../../shared/model/place.js';
import type { Inventory } from '../../inventory.js';
import type { Manifest } from '../../manifest.js';
import type { Scene } from '../../peer.js';
import { Refusal } from '../../refusal.js';
import { type AwsProvider, GROUP, storeSpec } from './schema.js';

interface Location {
  readonly region: string | undefined;
  /** Known only for a store that assumes a role. */
  readonly account: string | undefined;
}

/** Of a chain of roles, the last is the one that reads. */
const roleOf = ({ role, additionalRoles }: AwsProvider): string | undefined =>
  role || additionalRoles?.at(-1);

const accountOf = (role: string): string | undefined => /:(\d{12}):/.exec(role)?.[1];

function locationOf(provider: AwsProvider): Location {
  const last = roleOf(provider);
  return {
    region: provider.region || undefined,
    account: last ? (accountOf(last) ?? quote(last)) : undefined,
  };
}

const shared = new WeakMap<Inventory, Location>();

/** The region, and the account, on which all of the input's stores agree. */
function sharedLocation(inventory: Inventory): Location {
  const known = shared.get(inventory);
  if (known) return known;
  const locations = inventory.all
    .flatMap(({ group, spec }) => (group === GROUP && storeSpec.safeParse(spec).data?.provider.aws) || [])
    .filter(({ service }) => service === 'SecretsManager' || service === 'ParameterStore')
    .map(locationOf);
  const agreed = (field: keyof Location): string | undefined =>
    new Set(locations.map((each) => each[field])).size === 1 ? locations[0]?.[field] : undefined;
  const location = { region: agreed('region'), account: agreed('account') };
  shared.set(inventory, location);
  return location;
}

/** A store that reads where the deployment runs needs neither field, and the worker reads as itself. */
export function locate(provider: AwsProvider, scene: Scene): { reach: Reach; assumptions: string[] } {
  const location = locationOf(provider);
  const agreed = sharedLocation(scene.inventory);
  const region = location.region === (scene.region ?? agreed.region) ? undefined : location.region;
  const roleArn = location.account === (scene.account ?? agreed.account) ? undefined : roleOf(provider);
  const assumptions = [];
  if (!region) assumptions.push(`Secretcast runs in ${location.region ?? "External Secrets' own region"}.`);
  if (roleArn) {
    assumptions.push(
      `The role ${quote(roleArn)} trusts Secretcast's worker directly, with no external id or session tags. A spoke's role does.`,
    );
  } else {
    assumptions.push(
      location.account
        ? `Secretcast runs in account ${location.account}, without assuming the role that a store names.`
        : 'Secretcast runs in the one account whose credentials the stores without a role use.',
    );
  }
  return { reach: { ...(region && { region }), ...(roleArn && { roleArn }) }, assumptions };
}

/** The account that a store without a role reads, if its ServiceAccount is in the input. */
function loginAccount({ group, namespace, spec }: Manifest, inventory: Inventory): string | undefined {
  const provider = group === GROUP ? storeSpec.safeParse(spec).data?.provider.aws : undefined;
  const ref = provider && !roleOf(provider) ? provider.auth?.jwt?.serviceAccountRef : undefined;
  const login = ref?.name
    ? inventory.find('', 'ServiceAccount', namespace || (ref.namespace ?? ''), ref.name)
    : undefined;
  const role = login?.annotations['eks.amazonaws.com/role-arn'];
  return typeof role === 'string' ? accountOf(role) : undefined;
}

const logins = new WeakMap<Inventory, readonly string[]>();

/** A store without a role is read in the deployment's account, where its names may be other secrets. */
export function assertOneLogin(store: Manifest, { inventory, account }: Scene): void {
  const own = loginAccount(store, inventory);
  if (!own || own === account) return;
  const all = logins.get(inventory) ?? inventory.all.flatMap((each) => loginAccount(each, inventory) ?? []);
  logins.set(inventory, all);
  const other = account ?? all.find((each) => each !== own);
  if (!other) return;
  throw new Refusal(
    `Its store's ServiceAccount reads account ${own}, and Secretcast ${account ? 'runs' : 'may run'} in ${other}.`,
    'Say where Secretcast runs with --account, give each store of another account a `role` there, and import again.',
  );
}
