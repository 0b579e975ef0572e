import { show } from '../../comm/checks.js';
import { type Caller, refuseArgument } from '../arguments.js';
import { isBitwise, type NamedOp } from './op.js';

type Binary<T, R = T> = (a: T, b: T) => R;
export type Combiner = Binary<unknown>;

const BIGINT_OPS: Record<NamedOp, Binary<bigint>> = {
  sum: (a, b) => a + b,
  prod: (a, b) => a * b,
  min: (a, b) => (a < b ? a : b),
  max: (a, b) => (a < b ? b : a),
  band: (a, b) => a & b,
  bor: (a, b) => a | b,
  bxor: (a, b) => a ^ b,
  land: (a, b) => BigInt(a !== 0n && b !== 0n),
  lor: (a, b) => BigInt(a !== 0n || b !== 0n),
  lxor: (a, b) => BigInt((a !== 0n) !== (b !== 0n)),
};

// JavaScript's own bitwise operators would cut a number to 32 bits.
const widened =
  (op: Binary<bigint>): Binary<number> =>
  (a, b) =>
    Number(op(BigInt(a), BigInt(b)));

const NUMBER_OPS: Record<NamedOp, Binary<number>> = {
  sum: (a, b) => a + b,
  prod: (a, b) => a * b,
  min: Math.min,
  max: Math.max,
  band: widened(BIGINT_OPS.band),
  bor: widened(BIGINT_OPS.bor),
  bxor: widened(BIGINT_OPS.bxor),
  land: (a, b) => Number(a !== 0 && b !== 0),
  lor: (a, b) => Number(a !== 0 || b !== 0),
  lxor: (a, b) => Number((a !== 0) !== (b !== 0)),
};

const both: Binary<boolean> = (a, b) => a && b;
const either: Binary<boolean> = (a, b) => a || b;

const differ: Binary<boolean> = (a, b) => a !== b;

const BOOLEAN_OPS: Partial<Record<NamedOp, Binary<boolean>>> = {
  min: both,
  max: either,
  band: both,
  bor: either,
  bxor: differ,
  land: both,
  lor: either,
  lxor: differ,
};

/** A built-in operator for values like `value`, and the operand that stands for it: a sum counts booleans. */
export function scalarOp(caller: Caller, op: NamedOp, value: unknown): [combine: Combiner, operand: unknown] {
  if (typeof value === 'bigint') return [BIGINT_OPS[op] as Combiner, value];
  if (typeof value === 'boolean') {
    return BOOLEAN_OPS[op] ? [BOOLEAN_OPS[op] as Combiner, value] : scalarOp(caller, op, Number(value));
  }
  if (typeof value !== 'number') {
    refuseArgument(caller, `op '${op}' takes a number, a bigint or a boolean, not ${show(value)}`);
  }
  if (isBitwise(op) && !Number.isSafeInteger(value)) {
    refuseArgument(caller, `op '${op}' takes integers, not ${value}`);
  }
  return [NUMBER_OPS[op] as Combiner, value];
}

/** A value and where it was found, such as a rank or an index. */
export type Located<T> = [value: T, location: number];

function extreme<T>(a: Located<T>, b: Located<T>, beats: Binary<T, boolean>): Located<T> {
  const wins = (x: T, y: T): boolean => beats(x, y) || (Number.isNaN(x) && !Number.isNaN(y));
  if (wins(a[0], b[0])) return a;
  return wins(b[0], a[0]) || b[1] < a[1] ? b : a;
}

/** An operator on `[value, location]` pairs that keeps the least value. A NaN wins, and a tie goes to the lower location. */
export function minLoc<T extends number | bigint | string>(a: Located<T>, b: Located<T>): Located<T> {
  return extreme(a, b, (x, y) => x < y);
}

/** As {@link minLoc}, for the greatest value. */
export function maxLoc<T extends number | bigint | string>(a: Located<T>, b: Located<T>): Located<T> {
  return extreme(a, b, (x, y) => x > y);
}
