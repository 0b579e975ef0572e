import { show } from '../../comm/checks.js';
import { type Caller, refuseArgument } from '../arguments.js';

/** The built-in operators. The bitwise ones take integers, and the logical ones give 1 or 0. */
export type NamedOp = 'sum' | 'prod' | 'min' | 'max' | 'band' | 'bor' | 'bxor' | 'land' | 'lor' | 'lxor';

/** A function combines two elements and must be associative. It is applied in rank order, so it need not commute. */
export type Op<T> = ((a: T, b: T) => T) | (T extends number | bigint | boolean ? NamedOp : never);

export const NAMED_OPS: readonly NamedOp[] = [
  'sum',
  'prod',
  'min',
  'max',
  'band',
  'bor',
  'bxor',
  'land',
  'lor',
  'lxor',
];

/** The number of any operator that is a function. */
export const FUNCTION_OP = NAMED_OPS.length;

export function opNumber(caller: Caller, op: unknown): number {
  if (typeof op === 'function') return FUNCTION_OP;
  for (let number = 0; number < NAMED_OPS.length; number++) if (NAMED_OPS[number] === op) return number;
  return refuseArgument(caller, `op must be a function or one of ${NAMED_OPS.join(', ')}, not ${show(op)}`);
}

export function isBitwise(op: unknown): boolean {
  return op === 'band' || op === 'bor' || op === 'bxor';
}
