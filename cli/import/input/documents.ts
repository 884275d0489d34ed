// From the text of a file to its Kubernetes objects. No message quotes the text, which may hold Secrets.
import { expand, type Expanded } from '../../../shared/config/expand.js';
import type { Path } from '../../../shared/config/finding.js';
import { type FaultKind, parseYaml, YamlFault } from '../../../shared/config/syntax.js';
import { ProblemError } from '../../../shared/model/problem.js';
import { type Manifest, toManifest } from '../manifest.js';

/** How much aliases may add to a file: a factor, and an allowance for small files. */
const MAX_GROWTH = { factor: 8, characters: 1024 * 1024 };

const TOO_MUCH = [
  'This holds too many values, or its aliases expand too far.',
  'Export fewer objects to each list, or import from the cluster with --context.',
] as const;

export const unreadable = (subject: string, cause: string, fix: string): ProblemError =>
  new ProblemError({ code: 'BadUsage', subject, cause, fix });

type Words = readonly [cause: string, fix: string];

/** In place of the config reader's words, where those quote a name or speak of a config. */
const REWORDED: Record<Exclude<FaultKind, 'syntax' | 'paste'>, Words> = {
  duplicate: ['A field is set twice in this mapping.', 'Remove one, or put --- between two objects.'],
  excess: TOO_MUCH,
  notPlain: ['This is not a plain YAML document.', 'Remove any tag, and put --- between objects.'],
};

function explain({ kind, message, fix }: YamlFault, document: string): Words {
  if (kind === 'paste') return [message, fix];
  if (kind !== 'syntax') return REWORDED[kind];
  if (!/^\s*\{\{|: \{\{/m.test(document)) return [message, fix];
  return [
    'This is not valid YAML, and looks like a template.',
    'Import the output of `helm template`, or put the text in quotes.',
  ];
}

const countLines = (text: string): number => text.split('\n').length - 1;

/** The value itself, or the items of a list and of the lists within it. */
function objectsIn(value: unknown, path: Path): { object: unknown; path: Path }[] {
  const { apiVersion, kind, items } = (value ?? {}) as Record<string, unknown>;
  if (typeof kind !== 'string' || !kind.endsWith('List') || items === undefined)
    return [{ object: value, path }];
  // The API server leaves the kind out of the items of a SecretList.
  return [items ?? []]
    .flat()
    .flatMap((item, index) =>
      objectsIn({ apiVersion, kind: kind.slice(0, -4), ...item }, [...path, 'items', index]),
    );
}

function manifestsIn(
  { value, offsetOf }: Expanded,
  placeAt: (offset: number) => string,
  namespace?: string,
): Manifest[] {
  return objectsIn(value, []).map(({ object, path }) => {
    const place = placeAt(offsetOf(path));
    const manifest = toManifest(object, place, namespace);
    // The other files are not what the cluster runs until it has been applied to them.
    if (manifest?.group === 'kustomize.config.k8s.io') {
      throw unreadable(
        place,
        'This is a kustomization, which may patch, rename or move the other objects.',
        'Pipe `kustomize build` to `secretcast import -`.',
      );
    }
    if (manifest) return manifest;
    throw unreadable(
      place,
      'This is not a Kubernetes object.',
      'Give it apiVersion, kind and metadata, or leave it out.',
    );
  });
}

/** `namespace` is for objects that name none. */
export function readManifests(text: string, fileName: string, namespace?: string): Manifest[] {
  const yaml = text.replace(/\r\n?/g, '\n');
  let allowance = yaml.length * MAX_GROWTH.factor + MAX_GROWTH.characters;
  // Places are asked for in the order of the text, so each line is counted once.
  const cursor = { start: 0, offset: 0, line: 1 };
  const placeAt = (offset: number): string => {
    cursor.line += countLines(yaml.slice(cursor.offset, cursor.start + offset));
    cursor.offset = cursor.start + offset;
    return `${fileName}:${cursor.line}`;
  };
  const read = (document: string): Manifest[] => {
    if (!/^(?!%|\.\.\.)(?:---|(?!---))[ \t]*[^#\s]/m.test(document)) return [];
    try {
      const expanded = expand(parseYaml(document), () => true);
      allowance -= JSON.stringify(expanded.value).length;
      if (allowance < 0) throw unreadable(placeAt(0), ...TOO_MUCH);
      return manifestsIn(expanded, placeAt, namespace);
    } catch (error) {
      throw error instanceof YamlFault
        ? unreadable(placeAt(error.offset), ...explain(error, document))
        : error;
    }
  };
  // At the start of a line, three dashes always begin a document.
  return yaml.split(/(?<=\n)(?=---(?:\s|$))/).flatMap((document) => {
    const manifests = read(document);
    cursor.start += document.length;
    return manifests;
  });
}
