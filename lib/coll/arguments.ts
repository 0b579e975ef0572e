import { unknownOption } from '../base/options.js';
import { refuse } from '../comm/checks.js';
import type { Stack } from '../comm/stack.js';

/** The call whose arguments are being checked. */
export interface Caller {
  readonly name: string;
  readonly stack: Stack;
}

export function refuseArgument({ name, stack }: Caller, problem: string): never {
  return refuse(stack, 'HAWSER_INVALID_ARGUMENT', `${name}: ${problem}`);
}

/** Refuses an object that names anything but `known`. The caller refuses what is no object at all. */
export function checkNames(caller: Caller, options: unknown, known: readonly string[]): void {
  const named = typeof options === 'object' && options !== null && !(Symbol.iterator in options);
  const problem = named && unknownOption(options, known);
  if (problem) refuseArgument(caller, problem);
}

export function refuseBuffer({ name, stack }: Caller, problem: string): never {
  return refuse(stack, 'HAWSER_INVALID_BUFFER', `${name}: ${problem}`);
}
