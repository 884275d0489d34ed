// Every kind of source. One that is added to the schema's shape does not compile until it is handled here.
import type * as z from 'zod';
import type { SourceObjects } from '../model/source-objects.js';
import { ecrKind, ecrSource } from './ecr/kind.js';
import type { SourceKind } from './kind.js';
import { kubernetesKind, kubernetesSource } from './kubernetes/kind.js';
import { parameterStoreKind, parameterStoreSource } from './parameter-store/kind.js';
import { secretsManagerKind, secretsManagerSource } from './secrets-manager/kind.js';

/** By the field that declares the kind under `from`. */
export const SOURCE_SCHEMAS = {
  secretsManager: secretsManagerSource.optional().describe('Read from AWS Secrets Manager.'),
  kubernetes: kubernetesSource.optional().describe('Read from a cluster.'),
  parameterStore: parameterStoreSource.optional().describe('Read from AWS Systems Manager Parameter Store.'),
  ecr: ecrSource.optional().describe('A pull secret for Amazon ECR, which is renewed before it expires.'),
};

export type KindName = keyof typeof SOURCE_SCHEMAS;

export type Specs = { [Name in KindName]: NonNullable<z.infer<(typeof SOURCE_SCHEMAS)[Name]>> };

export const SOURCE_KINDS: { [Name in KindName]: SourceKind<Specs[Name]> } = {
  secretsManager: secretsManagerKind,
  kubernetes: kubernetesKind,
  parameterStore: parameterStoreKind,
  ecr: ecrKind,
};

export const KIND_NAMES = Object.keys(SOURCE_KINDS) as KindName[];

interface Declared {
  readonly name: KindName;
  readonly kind: SourceKind<unknown>;
  readonly spec: unknown;
}

/** An entry of `from` that is not yet checked may have no kind, or several. */
export const kindsIn = (source: Partial<Specs> = {}): Declared[] =>
  KIND_NAMES.filter((name) => source[name]).map((name) => ({
    name,
    kind: SOURCE_KINDS[name],
    spec: source[name],
  }));

/** Undefined for a source that is not in a cluster. */
export const objectsIn = (source: Partial<Specs> | undefined): SourceObjects | undefined =>
  kindsIn(source).flatMap(({ kind, spec }) => kind.inCluster?.objectsOf(spec) ?? [])[0];

/** For an entry of `from` in a valid config, which has exactly one kind. */
export function kindOf(source: Partial<Specs>): Declared {
  const name = KIND_NAMES.find((each) => source[each]);
  if (!name) throw new Error('A source has no known kind.');
  return { name, kind: SOURCE_KINDS[name], spec: source[name] };
}
