// Liquid's own filters take null for empty text, and run a list's items together. These checks come first.
import type { Liquid } from 'liquidjs';
import { toText } from './template-values.js';

type Check = (value: unknown) => unknown;

const listOrText: Check = (value) => (Array.isArray(value) ? value : toText(value));

const listOfText: Check = (value) => (Array.isArray(value) ? value.map(toText) : toText(value));

/** It is passed on as it is, so that a number stays one. */
const scalar: Check = (value) => {
  toText(value);
  return value;
};

const listOrScalar: Check = (value) => (Array.isArray(value) ? value : scalar(value));

/** For each group of filters, the checks of the input and of each argument. */
const SIGNATURES: readonly (readonly [names: string, ...checks: Check[]])[] = [
  ['capitalize downcase upcase escape xml_escape url_encode sha256 strip_newlines', toText],
  ['append prepend remove remove_first remove_last strip lstrip rstrip split hmac_sha256', toText, toText],
  ['replace replace_first replace_last', toText, toText, toText],
  ['compact first last reverse size sort uniq', listOrText, toText],
  ['concat', listOrScalar, listOrScalar],
  ['join', listOfText, toText],
  ['slice', listOrText, scalar, scalar],
  ['abs at_least at_most ceil divided_by floor minus modulo plus round times to_integer', scalar, scalar],
];

export function makeFiltersStrict(liquid: Liquid): void {
  for (const [names, ...checks] of SIGNATURES) {
    for (const name of names.split(' ')) {
      const filter = liquid.filters[name];
      if (typeof filter !== 'function') throw new TypeError(`Liquid has no plain filter ${name}.`);
      liquid.registerFilter(name, function (...values: unknown[]): unknown {
        const [input, ...rest] = values.map((value, index) => (checks[index] ? checks[index](value) : value));
        return filter.call(this, input, ...rest);
      });
    }
  }
}
