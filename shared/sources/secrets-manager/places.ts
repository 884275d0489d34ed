// A full ARN says where its secret is, and that must be where the secret is read.
import type { Findings, Path } from '../../config/finding.js';
import { FORMATS } from '../../config/formats.js';
import type { ClusterConfig } from '../../model/cluster.js';
import { type AwsPlace, placeOfArn } from '../../model/place.js';
import type { Home } from '../kind.js';
import type { SecretsManagerSource } from './kind.js';

const placeIn = (secret = ''): Home =>
  secret.startsWith('arn:') && FORMATS.managedName.pattern.test(secret) ? placeOfArn(secret) : {};

/** What is unknown, or is not yet in its final form, differs from nothing. */
const differs = (part: keyof AwsPlace, named: Home, actual: string | undefined): boolean =>
  named[part] !== undefined && FORMATS[part].pattern.test(actual ?? '') && named[part] !== actual;

export function* checkSecretPlace(
  source: Path,
  { name, region, roleArn }: SecretsManagerSource,
  home: Home,
): Findings {
  const path = [...source, 'name'];
  const named = placeIn(name);
  const readIn = {
    region: region ?? home.region,
    account: roleArn === undefined ? home.account : placeOfArn(roleArn).account,
  };
  if (differs('region', named, readIn.region)) {
    yield {
      path,
      cause: `This secret is in ${named.region}, but would be read in ${readIn.region}.`,
      fix: `Set region to ${named.region}.`,
    };
  } else if (differs('account', named, readIn.account)) {
    yield {
      path,
      cause: `This secret is in the account ${named.account}, but would be read from ${readIn.account}.`,
      fix: `Set roleArn to a role in ${named.account}, such as that of a spoke there.`,
    };
  }
}

export function* checkKubeconfigPlace(path: Path, { kubeconfig }: ClusterConfig, home: Home): Findings {
  const named = placeIn(kubeconfig?.secret);
  if (!differs('region', named, home.region)) return;
  yield {
    path: [...path, 'kubeconfig', 'secret'],
    cause: `This secret is in ${named.region}, but kubeconfigs are read in ${home.region}.`,
    fix: `Store or replicate it in ${home.region}.`,
  };
}
