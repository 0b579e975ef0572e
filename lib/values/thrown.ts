// What a function threw, as a value.
import { inspect, types } from 'node:util';
import { HawserError } from '../base/errors.js';
import { encode } from './codec.js';
import { ERRORS } from './format.js';

export const ERROR_CLASSES = [...ERRORS, AggregateError, HawserError];

/** A value keeps an error's message, stack and cause, but not `name`, `code` and the like, nor always its class. */
export type Thrown = readonly [
  value: unknown,
  /** An index of ERROR_CLASSES, or -1. */
  kind: number,
  fields: readonly (readonly [name: string, value: unknown])[],
];

function serialisableOr(value: unknown, substitute: () => unknown): unknown {
  try {
    encode(value);
    return value;
  } catch {
    return substitute();
  }
}

/** What cannot be serialised becomes text. */
export function packThrown(thrown: unknown): Thrown {
  const orText = (value: unknown): unknown => serialisableOr(value, () => inspect(value));
  if (!(thrown instanceof Error || types.isNativeError(thrown))) return [orText(thrown), -1, []];
  const bare = (): Error => Object.assign(new Error(thrown.message), { stack: thrown.stack });
  const names = new Set(['name', 'code', 'errors', ...Object.keys(thrown)].filter((name) => name in thrown));
  names.delete('stack');
  return [
    types.isNativeError(thrown) ? serialisableOr(thrown, bare) : bare(),
    ERROR_CLASSES.findLastIndex((errorClass) => thrown instanceof errorClass),
    [...names].map((name) => [name, orText(Reflect.get(thrown, name))]),
  ];
}

export function unpackThrown([thrown, kind, fields]: Thrown): unknown {
  if (kind >= 0) Object.setPrototypeOf(thrown, ERROR_CLASSES[kind].prototype);
  for (const [name, value] of fields) {
    if (Reflect.get(thrown as Error, name) !== value) Reflect.set(thrown as Error, name, value);
  }
  return thrown;
}
