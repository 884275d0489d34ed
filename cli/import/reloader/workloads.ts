// What a workload uses, and what it asks of Stakater's Reloader.
import { z } from 'zod';
import { quote } from '../../../shared/config/finding.js';
import type { Manifest } from '../manifest.js';
import { Refusal } from '../refusal.js';

const RELOADER = 'reloader.stakater.com';
const RESTARTABLE = ['apps/Deployment', 'apps/StatefulSet', 'apps/DaemonSet', 'argoproj.io/Rollout'];
const OTHER_KINDS = ['batch/CronJob', 'batch/Job', 'apps.openshift.io/DeploymentConfig'];
const WATCHED_KINDS = ['secret', 'configmap', 'secretproviderclass'] as const;
/** Bounds the time that an expression can take on a name. */
const MAX_REPEATS = 3;

type Annotations = Manifest['annotations'];

export interface Workload {
  readonly manifest: Manifest;
  /** Its own annotations, and those of its pod template. */
  readonly annotations: readonly [own: Annotations, pod: Annotations];
  readonly secrets: ReadonlySet<string>;
  readonly usesConfigMaps: boolean;
  /** Whether it mounts a SecretProviderClass of the Secrets Store CSI driver. */
  readonly usesProviderClasses: boolean;
}

const podTemplate = z.object({
  metadata: z.object({ annotations: z.record(z.string(), z.unknown()).nullish() }).nullish(),
  spec: z.unknown().optional(),
});
const ownsPods = z.object({ template: podTemplate });
const workloadSpec = z.union([
  ownsPods,
  z.object({ jobTemplate: z.object({ spec: ownsPods }) }).transform(({ jobTemplate }) => jobTemplate.spec),
]);

/** Every value under a field of one of these names, at any depth. */
function* valuesUnder(names: readonly string[], value: unknown): Generator<unknown> {
  if (typeof value !== 'object' || value === null) return;
  for (const [name, inner] of Object.entries(value)) {
    if (names.includes(name)) yield inner;
    else yield* valuesUnder(names, inner);
  }
}

function namesUnder(fields: readonly string[], podSpec: unknown): string[] {
  // A volume driver's secretRef is its own, not the pod's.
  const volumes = [...valuesUnder(['volumes'], podSpec)].flat();
  const used = [
    ...valuesUnder(fields, [...valuesUnder(['env', 'envFrom'], podSpec)]),
    ...valuesUnder(fields.slice(0, 1), volumes),
  ];
  return [...valuesUnder(['name', 'secretName'], used)].filter((name) => typeof name === 'string');
}

export function workloadOf(manifest: Manifest): Workload | undefined {
  if (![...RESTARTABLE, ...OTHER_KINDS].includes(`${manifest.group}/${manifest.kind}`)) return undefined;
  const { metadata, spec } = workloadSpec.safeParse(manifest.spec).data?.template ?? {};
  return {
    manifest,
    annotations: [manifest.annotations, metadata?.annotations ?? {}],
    secrets: new Set(namesUnder(['secret', 'secretRef', 'secretKeyRef'], spec)),
    usesConfigMaps: namesUnder(['configMap', 'configMapRef', 'configMapKeyRef'], spec).length > 0,
    usesProviderClasses: [...valuesUnder(['secretProviderClass'], spec)].length > 0,
  };
}

const textOf = (annotations: Annotations, key: string): string =>
  typeof annotations[key] === 'string' ? annotations[key] : '';

const isTrue = (text: string): boolean => /^(1|t|T|true|True|TRUE)$/.test(text);

const listIn = (text: string): string[] => text.split(',').flatMap((entry) => entry.trim() || []);

/** Reloader looks at the pod template only if the workload has none of the annotations that ask. */
function requestOf({ annotations: [own, pod] }: Workload, kind: (typeof WATCHED_KINDS)[number]) {
  const keys = [
    `${RELOADER}/auto`,
    `${kind}.${RELOADER}/auto`,
    `${RELOADER}/search`,
    `${kind}.${RELOADER}/reload`,
  ];
  const annotations = keys.some((key) => key in own) ? own : pod;
  const [auto = '', typedAuto = '', search, names = ''] = keys.map((key) => textOf(annotations, key));
  return { isAuto: isTrue(auto) || isTrue(typedAuto), searches: search === 'true', patterns: listIn(names) };
}

function matches(pattern: string, name: string): boolean {
  const unreadable = new Refusal(
    `The importer cannot evaluate Reloader's expression ${quote(pattern)}.`,
    'List the Secrets by name, and import again.',
  );
  const repeats = pattern.match(/[*+?(]/g) ?? [];
  if (repeats.length > MAX_REPEATS || /\)[*+]|\(\?|\[:|\{|\\[^.dw-]/.test(pattern)) throw unreadable;
  try {
    return new RegExp(`^${pattern}$`).test(name);
  } catch {
    throw unreadable;
  }
}

export function asksReloader(workload: Workload): boolean {
  const requests = WATCHED_KINDS.map((kind) => requestOf(workload, kind));
  return requests.some(({ isAuto, searches, patterns }) => isAuto || searches || patterns.length > 0);
}

/** The Secrets that it lists, as names or expressions. */
export const listedSecrets = (workload: Workload): string[] => requestOf(workload, 'secret').patterns;

/** Whether it reloads on a ConfigMap or a SecretProviderClass. */
export function watchesOtherKinds(workload: Workload): boolean {
  const watches = ({ isAuto, searches, patterns }: ReturnType<typeof requestOf>, usesOne: boolean): boolean =>
    patterns.length > 0 || ((isAuto || searches) && usesOne);
  return (
    watches(requestOf(workload, 'configmap'), workload.usesConfigMaps) ||
    watches(requestOf(workload, 'secretproviderclass'), workload.usesProviderClasses)
  );
}

/** Whether Reloader restarts the workload when the Secret with this name and these annotations changes. */
export function reloadsOn(workload: Workload, name: string, annotations: Annotations): boolean {
  const excluded = listIn(textOf(workload.annotations[0], `secrets.exclude.${RELOADER}/reload`));
  if (annotations[`${RELOADER}/ignore`] === 'true' || excluded.includes(name)) return false;
  const { isAuto, searches, patterns } = requestOf(workload, 'secret');
  if (patterns.some((pattern) => matches(pattern, name))) return true;
  return workload.secrets.has(name) && (isAuto || (searches && annotations[`${RELOADER}/match`] === 'true'));
}

/** Why `restart: true` would pass over this user of a copy, if it would. */
export function whyNotRestarted({ manifest, annotations }: Workload): string | undefined {
  const says = (key: string, value: string): boolean =>
    annotations.some((each) => each[`secretcast.dev/${key}`] === value);
  if (!RESTARTABLE.includes(`${manifest.group}/${manifest.kind}`)) return `it is a ${manifest.kind}`;
  if (says('restart', 'false')) return "it has secretcast.dev/restart: 'false'";
  if (manifest.owners.length > 0 && !says('restart', 'true'))
    return "an operator owns it, and it lacks secretcast.dev/restart: 'true'";
  return undefined;
}
