// Secrets in AWS Secrets Manager, as sources.
import * as z from 'zod';
import { optional, text, varying } from '../../config/field-schemas.js';
import { OWN_SECRET_PREFIX } from '../../model/installation.js';
import { matchesGlob } from '../../model/selector.js';
import type { SourceKind } from '../kind.js';
import { checkSecretsManager, isSet } from './checks.js';
import { matchPattern, secretNameOf, secretsManagerId } from './names.js';
import { SECRET_EVENT_PATTERNS } from './patterns.js';
import { checkSecretPlace } from './places.js';
import { rollBack } from './rollback.js';

export const secretsManagerSource = z.strictObject({
  name: optional(varying('managedName'), 'One secret, by name or full ARN.'),
  pattern: optional(varying('managedPattern'), 'A set of secrets, such as teams/{namespace}/{name}.'),
  tags: optional(z.record(text.max(128), z.string().max(256)), 'A set: the secrets with all these tags.'),
  versionStage: optional(text.max(256), 'The staging label to follow. Default: AWSCURRENT.'),
  versionId: optional(text.max(64), 'Pins one version of one secret.'),
  asKey: optional(varying('key'), 'Take the whole value, unparsed, under this key.'),
  region: optional(varying('region'), "Default: the deployment's region."),
  roleArn: optional(varying('roleArn'), 'A role to assume, for secrets in another account.'),
});

export type SecretsManagerSource = z.infer<typeof secretsManagerSource>;

export const followedStage = (source: SecretsManagerSource): string | undefined =>
  source.versionId === undefined ? (source.versionStage ?? 'AWSCURRENT') : undefined;

/** Wider than what users may name a secret, since the services that make their own use other characters too. */
const POSSIBLE_NAME = /^[ -~]{1,512}$/;

export const secretsManagerKind: SourceKind<SecretsManagerSource> = {
  aws: {
    title: 'Secrets Manager',
    patterns: SECRET_EVENT_PATTERNS,
    // It announces a new version by itself, and every other change only through a trail.
    withoutTrail:
      'creations, deletions and tags in Secrets Manager wait for the sweep, and a failed rotation goes unreported',
    reachOf: (spec) => spec,
  },
  inCluster: undefined,
  unnamedAs: 'one Secrets Manager secret',
  whyNoRollout: undefined,
  check: checkSecretsManager,
  checkPlace: checkSecretPlace,
  setIn(spec) {
    if (!isSet(spec)) return undefined;
    const { pattern = '', tags } = spec;
    return {
      isOnePerNamespace: pattern.includes('{namespace}') && !pattern.includes('{name}'),
      isByTags: tags !== undefined && !pattern.includes('{'),
    };
  },
  nameOf: ({ name }) => (name === undefined ? undefined : secretNameOf(name)),
  idPrefix: (spec) => secretsManagerId('', spec),
  mayRead(spec, name, { clusters }) {
    if (spec.name !== undefined) return secretNameOf(spec.name) === name;
    if (!POSSIBLE_NAME.test(name)) return false;
    // A broad pattern must not hand out the fleet's own credentials.
    const isCredential =
      name.startsWith(OWN_SECRET_PREFIX) ||
      clusters.some(({ kubeconfig }) => kubeconfig?.secret && secretNameOf(kubeconfig.secret) === name);
    return !isCredential && matchPattern(spec.pattern ?? '*', name) !== undefined;
  },
  // A grant is a set like any other, so however broad, it never holds the fleet's own credentials.
  isGranted(glob, name, surroundings) {
    if (!secretsManagerKind.mayRead({}, name, surroundings)) return false;
    return /* guard: granted-sources */ matchesGlob(glob, name);
  },
  // With other tags a secret is judged afresh, since it may never have been a member.
  bind: (spec) => ({
    pin: (spec.versionId ?? followedStage(spec)) + (spec.tags ? JSON.stringify(spec.tags) : ''),
  }),
  placeOf: ({ pattern }, name) => (pattern === undefined ? undefined : matchPattern(pattern, name)) ?? {},
  rollBack: (spec, _name, now, earlier) =>
    rollBack({ stage: followedStage(spec), isElsewhere: spec.roleArn !== undefined }, now, earlier),
};
