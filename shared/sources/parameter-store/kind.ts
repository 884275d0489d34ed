// Parameters in AWS Systems Manager Parameter Store, as sources: one parameter, or a path as one copy.
import * as z from 'zod';
import { optional, varying } from '../../config/field-schemas.js';
import { placeSuffix } from '../../model/place.js';
import { matchesGlob } from '../../model/selector.js';
import type { SourceKind } from '../kind.js';
import { checkParameterStore } from './checks.js';
import { isPathName, pathName, rooted } from './names.js';
import { PARAMETER_EVENT_PATTERNS } from './patterns.js';
import { rollBack } from './rollback.js';

export const parameterStoreSource = z.strictObject({
  name: optional(varying('parameterName'), 'One parameter.'),
  path: optional(varying('parameterPath'), 'Every parameter below this path, as one copy.'),
  version: optional(z.number().int().min(1), 'Pins one version of one parameter.'),
  label: optional(varying('parameterLabel'), 'The label to follow. Default: the latest version.'),
  asKey: optional(varying('key'), 'Take the whole value, unparsed, under this key.'),
  region: optional(varying('region'), "Default: the deployment's region."),
  roleArn: optional(varying('roleArn'), 'A role to assume, for parameters in another account.'),
});

export type ParameterStoreSource = z.infer<typeof parameterStoreSource>;

/** The pin of a source that follows the latest version of one parameter. */
export const LATEST = '';

export const sourceName = ({ name = '', path }: ParameterStoreSource): string =>
  path === undefined ? name : pathName(path);

export const parameterStoreKind: SourceKind<ParameterStoreSource> = {
  aws: {
    title: 'Parameter Store',
    patterns: PARAMETER_EVENT_PATTERNS,
    withoutTrail: undefined,
    reachOf: (spec) => spec,
  },
  inCluster: undefined,
  unnamedAs: 'a parameter or path',
  whyNoRollout: undefined,
  check: checkParameterStore,
  checkPlace: () => [],
  setIn: () => undefined,
  nameOf: sourceName,
  idPrefix: (spec) => `parameterstore${placeSuffix(spec)}:`,
  mayRead: (spec, name) => sourceName(spec) === name,
  // A path gives all that is below it, now or later, and only a glob that ends in a star covers that.
  isGranted: (glob, name) => matchesGlob(glob, rooted(name)) && (!isPathName(name) || glob.endsWith('*')),
  // A label holds no slash and starts with no digit, so no two pins are alike.
  bind: ({ path, version, label }) => ({
    pin: path === undefined ? String(version ?? label ?? LATEST) : '/',
  }),
  placeOf: () => ({}),
  rollBack: (spec, _name, now, earlier) => rollBack(spec, now, earlier),
};
