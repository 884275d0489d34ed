// Pull secrets for Amazon ECR, as sources. The renewal function keeps a token in a secret that the stack owns.
import * as z from 'zod';
import { listOf, optional, varying } from '../../config/field-schemas.js';
import { placeSuffix } from '../../model/place.js';
import type { SourceKind } from '../kind.js';
import { checkEcr } from './checks.js';
import { repositoriesOf, tokenId } from './names.js';

export const ecrSource = z.strictObject({
  repositories: listOf(varying('repositoryGlob')).describe('Names and globs of what the token may pull.'),
  region: optional(varying('region'), "The registry's region. Default: the deployment's."),
  roleArn: optional(
    varying('roleArn'),
    "A role in the registry's account. Default: the deployment's account.",
  ),
});

export type EcrSource = z.infer<typeof ecrSource>;

export const sourceName = (spec: EcrSource): string => repositoriesOf(spec).join('+');

export const ecrKind: SourceKind<EcrSource> = {
  // The worker never calls the registry. It reads the token's secret, which is at home.
  aws: undefined,
  inCluster: undefined,
  unnamedAs: 'an ECR token',
  whyNoRollout: 'An ECR token would expire in the clusters that wait behind a soak or a halted wave.',
  check: checkEcr,
  checkPlace: () => [],
  setIn: () => undefined,
  nameOf: sourceName,
  idPrefix: (spec) => `ecr${placeSuffix(spec)}:`,
  mayRead: (spec, name) => sourceName(spec) === name,
  isGranted: () => false,
  // Two roles of one account give one id, but not one token.
  bind: (spec) => ({ pin: tokenId(spec) }),
  placeOf: () => ({}),
  rollBack: () => ({ advice: 'A renewal needs no rollback: the earlier token only expires sooner.' }),
};
