// Renders `secret.template` over a source's keys.
import { Context, type Emitter, LiquidError, toValueSync, UndefinedVariableError } from 'liquidjs';
import type { StringMap } from '../model/kubernetes.js';
import { ProblemError } from '../model/problem.js';
import { Sealed, type SecretData } from '../model/sealed.js';
import { dataTooLarge, MAX_DATA_BYTES } from './acceptance.js';
import { withoutSize } from './json.js';
import { liquidEngine, parseTemplate, pathsReadBy } from './liquid.js';
import { refusal } from './refusal.js';
import { TemplateFault, toBytes, toTemplateValue } from './template-values.js';

export const TARGET = 'target';

/** By itself, `target` is a source's key, and an error when that is absent. */
export const readsTarget = (text: string): boolean =>
  pathsReadBy(text).some(([name, field]) => name === TARGET && field !== undefined);

export interface Target {
  readonly namespace: string;
  readonly cluster: { readonly name: string; readonly labels: StringMap };
}

/** Liquid would take a field of text for an absent key, which `default` would then cover up. */
class StrictContext extends Context {
  override readProperty(
    ...[object, key]: Parameters<Context['readProperty']>
  ): ReturnType<Context['readProperty']> {
    if (typeof object === 'string' && typeof key === 'string' && key !== 'size' && key !== 'length')
      throw new TemplateFault('it reads a field of text; open nested JSON with from_json first');
    return super.readProperty(object, key);
  }
}

function targetVariable({ namespace, cluster: { name, labels } }: Target): object {
  const asText = (): never => {
    throw new TemplateFault('it uses a target or its cluster as text; name a field, as target.cluster.name');
  };
  const fields = (object: object): object => withoutSize({ ...object, [Symbol.toPrimitive]: asText });
  return fields({ namespace, cluster: fields({ name, labels: fields(labels) }) });
}

function variablesOf(source: SecretData, target: Target | undefined): object {
  const keys = Object.fromEntries([...source].map(([key, value]) => [key, toTemplateValue(value.reveal())]));
  // As text, `data` is the key of that name, if there is one.
  const asText = (): string => {
    if (keys.data === undefined) throw new TemplateFault('it uses data as text; name a key, as data["KEY"]');
    return keys.data.toString();
  };
  return withoutSize({
    ...(target && { [TARGET]: targetVariable(target) }),
    ...keys,
    data: withoutSize({ ...keys, [Symbol.toPrimitive]: asText }),
  });
}

/** Liquid's messages can quote values, so only the position and the template's own text are used. */
function translate(id: string, key: string, error: unknown): Error {
  const original = error instanceof LiquidError ? error.originalError : error;
  if (original instanceof ProblemError) return original;
  // Liquid reports any error in a lookup as an undefined variable.
  const isAbsence = error instanceof UndefinedVariableError && !(original instanceof TemplateFault);
  if (isAbsence && error.token.getText().startsWith(`${TARGET}.`)) {
    return refusal(
      'TemplateFailed',
      id,
      `The template for "${key}" uses ${error.token.getText()}, which this target does not have.`,
      'A target has namespace, cluster.name and cluster.labels. Give the cluster that label, or use default.',
    );
  }
  if (isAbsence) {
    return refusal(
      'KeyMissing',
      id,
      `The template for "${key}" uses ${error.token.getText()}, which the source does not have.`,
      'Add the key to the source, give it a default, or correct the template. Write a key with a dot as data["ca.crt"].',
    );
  }
  const line = error instanceof LiquidError ? ` at its line ${error.token.getPosition()[0]}` : '';
  return refusal(
    'TemplateFailed',
    id,
    `The template for "${key}" failed${line}: ${reasonFor(original)}.`,
    'Correct the template, or the value that it reads.',
  );
}

function reasonFor(error: unknown): string {
  if (error instanceof TemplateFault) return error.message;
  return error instanceof Error && /^(template render|memory alloc) limit exceeded/.test(error.message)
    ? 'it passed the limit on time or memory'
    : 'a tag or filter could not use its input';
}

/** All of a copy's templates share one allowance of time, memory and output. */
export function renderTemplates(
  id: string,
  templates: StringMap,
  source: SecretData,
  target?: Target,
): SecretData {
  const liquid = liquidEngine();
  const options = { sync: true, globals: variablesOf(source, target) };
  const { memoryLimit, renderLimit } = new Context({}, liquid.options);
  let outputBytes = 0;

  const render = (key: string, text: string): Sealed => {
    const chunks: Buffer[] = [];
    const emitter: Emitter = {
      buffer: '',
      write(value: unknown) {
        const bytes = toBytes(value);
        outputBytes += bytes.length;
        if (outputBytes > MAX_DATA_BYTES) throw dataTooLarge(id);
        if (bytes.length > 0) chunks.push(bytes);
      },
    };
    const context = new StrictContext({}, liquid.options, options, { memoryLimit, renderLimit, liquid });
    try {
      toValueSync(liquid.renderer.renderTemplates(parseTemplate(text), context, emitter));
    } catch (error) {
      throw translate(id, key, error);
    }
    return Sealed.of(Buffer.concat(chunks));
  };
  return new Map(Object.entries(templates).map(([key, text]) => [key, render(key, text)]));
}
