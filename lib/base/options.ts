import { inspect } from 'node:util';
import { HawserError } from './errors.js';

/** The last argument of a call that has no options. Naming one is an error. */
export type NoOptions = Record<string, never>;

/** What is wrong with `options` if it names anything but `known`. */
export function unknownOption(options: object, known: readonly string[]): string | undefined {
  for (const name in options) {
    if (!known.includes(name))
      return `there is no option ${inspect(name)}; this takes ${known.length > 0 ? `{ ${known.join(', ')} }` : 'none'}`;
  }
  return undefined;
}

/** Anything but a plain object passes, since a call that is given as a callback gets stray arguments. */
export function checkNoOptions(call: string, options: unknown): void {
  if (typeof options !== 'object' || options === null) return;
  const prototype = Object.getPrototypeOf(options);
  const problem = (prototype === Object.prototype || prototype === null) && unknownOption(options, []);
  if (problem) throw new HawserError('HAWSER_INVALID_ARGUMENT', `${call}: ${problem}`);
}
