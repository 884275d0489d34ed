// From the values of a unit's sources to what its copies hold.
import type { StringMap } from '../model/kubernetes.js';
import type { Result } from '../model/result.js';
import { Sealed, type SecretData } from '../model/sealed.js';
import type { Content } from '../model/source.js';
import type { ContentSpec } from '../model/unit.js';
import { assertAcceptable, assertTypeAllowed } from './acceptance.js';
import { type Part, supplies } from './inputs.js';
import { mergeKeys, pickKeys } from './keys.js';
import { copyMetadata } from './metadata.js';
import { assertNoPrivateKey } from './private-keys.js';
import { refusing } from './refusal.js';
import { sharedRenderTime } from './render-time.js';
import { readsTarget, renderTemplates, TARGET } from './templates.js';

/** For a key that differs from one target to the next. Every type of Secret accepts it. */
const STAND_IN = Sealed.of('{}');

/** A source key of that name hides the target. */
function splitTemplates(templates: StringMap, inputs: SecretData): [common: StringMap, byTarget: StringMap] {
  const all = Object.entries(templates);
  const byTarget = all.filter(([, text]) => !inputs.has(TARGET) && readsTarget(text));
  return [Object.fromEntries(all.filter((it) => !byTarget.includes(it))), Object.fromEntries(byTarget)];
}

function inheritedType([first, second]: readonly Part[], keys: readonly string[]): string | undefined {
  const { type, typeKey } = first?.value ?? {};
  return !second && (typeKey === undefined || keys.includes(typeKey)) ? type : undefined;
}

function buildContent(spec: ContentSpec, parts: readonly Part[]): Content {
  for (const { id, value } of parts) assertTypeAllowed(id, value.type ?? '');
  const id = parts.map((part) => part.id).join(' + ');
  const supplied = supplies(spec, parts);
  const inputs = mergeKeys(supplied);
  if (spec.isExposed) assertNoPrivateKey(id, inputs);
  const { keys, rename, template } = spec;
  const [common, byTarget] = splitTemplates(template ?? {}, inputs);
  const shared = [
    ...pickKeys(id, inputs, { keys: keys ?? (template && []), rename }),
    ...(template ? renderTemplates(id, common, inputs) : []),
  ];
  if (spec.isExposed) assertNoPrivateKey(id, new Map(shared));
  const frame = {
    type:
      spec.type ?? inheritedType(parts, [...new Map(shared).keys(), ...Object.keys(byTarget)]) ?? 'Opaque',
    labels: copyMetadata(
      parts.map(({ value }) => value.labels ?? {}),
      spec.copyLabels,
      spec.labels,
    ),
    annotations: copyMetadata(
      parts.map(({ value }) => value.annotations ?? {}),
      spec.copyAnnotations,
      spec.annotations,
    ),
  };
  function contentWith(own: Iterable<readonly [string, Sealed]>): Content {
    const rendered = new Map(own);
    if (spec.isExposed) assertNoPrivateKey(id, rendered);
    const content = { ...frame, data: new Map([...shared, ...rendered]) };
    assertAcceptable(id, content);
    return content;
  }
  const content = {
    ...contentWith(Object.keys(byTarget).map((key) => [key, STAND_IN])),
    ...((template ?? parts.length > 1) && { parts: supplied.map(({ data }) => data) }),
  };
  if (Object.keys(byTarget).length === 0) return content;
  const inTime = sharedRenderTime();
  function render(name: string, namespace: string): Result<Content> {
    const labels = new Map(Object.entries(spec.clusterLabels ?? {})).get(name) ?? {};
    const target = { namespace, cluster: { name, labels } };
    const subject = `${id} for ${name}/${namespace}`;
    return refusing(() =>
      inTime(subject, () => contentWith(renderTemplates(subject, byTarget, inputs, target))),
    );
  }
  return { ...content, byTarget: { inputs, render } };
}

export const renderContent = (spec: ContentSpec, parts: readonly Part[]): Result<Content> =>
  refusing(() => buildContent(spec, parts));
