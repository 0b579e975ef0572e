import { refuse } from '../checks.js';
import type { Stack } from '../stack.js';

/** The call whose arguments are being checked. */
export interface Caller {
  readonly name: string;
  readonly stack: Stack;
}

export function refuseArgument({ name, stack }: Caller, problem: string): never {
  return refuse(stack, 'HAWSER_INVALID_ARGUMENT', `${name}: ${problem}`);
}

export function refuseBuffer({ name, stack }: Caller, problem: string): never {
  return refuse(stack, 'HAWSER_INVALID_BUFFER', `${name}: ${problem}`);
}
