// Liquid's own filters take null for empty text and any text for a number. These checks stand around them.
import type { Liquid } from 'liquidjs';
import { TemplateFault, toNumber, toText } from './template-values.js';

type Check = (value: unknown) => unknown;

const listOrText: Check = (value) => (Array.isArray(value) ? value : toText(value));

const listOfText: Check = (value) => (Array.isArray(value) ? value.map(toText) : toText(value));

/** It is passed on as it is, so that a number stays one. */
const listOrItem: Check = (value) => {
  listOrText(value);
  return value;
};

const toInteger: Check = (value) => {
  const number = toNumber(value);
  if (Number.isInteger(number)) return number;
  throw new TemplateFault('a filter needs a whole number; apply round, floor or ceil first');
};

function checkResult(result: unknown): unknown {
  if (typeof result !== 'number' || Math.abs(result) <= Number.MAX_SAFE_INTEGER) return result;
  throw new TemplateFault('it divides by zero, or gives a number that is too large to be exact');
}

/** For each group of filters, the checks of the input and of each argument. */
const SIGNATURES: readonly (readonly [names: string, ...checks: Check[]])[] = [
  ['capitalize downcase upcase escape xml_escape url_encode sha256 strip_newlines', toText],
  ['append prepend remove remove_first remove_last strip lstrip rstrip split hmac_sha256', toText, toText],
  ['replace replace_first replace_last', toText, toText, toText],
  ['compact first last reverse size sort uniq', listOrText, toText],
  ['concat', listOrItem, listOrItem],
  ['join', listOfText, toText],
  ['slice', listOrText, toInteger, toInteger],
  ['abs at_least at_most ceil divided_by floor minus modulo plus times', toNumber, toNumber],
  ['round', toNumber, toInteger],
  ['to_integer', toInteger],
];

export function makeFiltersStrict(liquid: Liquid): void {
  for (const [names, ...checks] of SIGNATURES) {
    for (const name of names.split(' ')) {
      const filter = liquid.filters[name];
      if (typeof filter !== 'function') throw new TypeError(`Liquid has no plain filter ${name}.`);
      liquid.registerFilter(name, function (...values: unknown[]): unknown {
        const [input, ...rest] = values.map((value, index) => (checks[index] ? checks[index](value) : value));
        return checkResult(filter.call(this, input, ...rest));
      });
    }
  }
}
