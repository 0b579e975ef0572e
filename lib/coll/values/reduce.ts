import { checkRank } from '../../comm/checks.js';
import { agree } from '../butterfly.js';
import {
  ANY_COUNT,
  type Collective,
  NO_ROOT,
  NO_TERMS,
  type Rounds,
  type Terms,
  termsOf,
} from '../collective.js';
import { FUNCTION_OP, type NamedOp, opNumber } from '../ops/op.js';
import { type Combiner, scalarOp } from '../ops/scalar.js';
import { Accumulator, foldOver, foldValuesTo, scanValues } from './fold.js';

const SCALARS: Record<string, Terms> = Object.fromEntries(
  ['number', 'bigint', 'boolean'].map((type) => [type, termsOf(type)]),
);

type Fold = (partial: Accumulator<unknown>) => Rounds<unknown>;

function open(collective: Collective, value: unknown, op: unknown, root: number): [Combiner, unknown] {
  const number = opNumber(collective, op);
  if (number === FUNCTION_OP) {
    collective.open(root, number, NO_TERMS, ANY_COUNT);
    return [op as Combiner, value];
  }
  const [combine, operand] = scalarOp(collective, op as NamedOp, value);
  collective.open(root, number, SCALARS[typeof operand], ANY_COUNT);
  return [combine, operand];
}

/** @param agrees Whether `fold` is itself the first pass of the butterfly. */
function* run<T>(
  collective: Collective,
  value: T,
  op: unknown,
  root: number,
  agrees: boolean,
  fold: Fold,
): Rounds<T> {
  const [combine, operand] = open(collective, value, op, root);
  const partial = new Accumulator(collective, operand, combine);
  if (!agrees) yield* agree(collective);
  const result = yield* fold(partial);
  collective.stopUnlessSound();
  // The function, or serialising for it, may have thrown on another rank.
  if (typeof op === 'function') yield* agree(collective);
  return result as T;
}

export function allreduceValue<T>(collective: Collective, value: T, op: unknown): Rounds<T> {
  const { byHost, byRank } = collective.group;
  const line = typeof op === 'function' ? byRank : byHost;
  return run(collective, value, op, NO_ROOT, line === byHost, (partial) =>
    foldOver(collective, line, partial),
  );
}

export function reduceValue<T>(
  collective: Collective,
  value: T,
  op: unknown,
  root: number,
): Rounds<T | undefined> {
  checkRank(collective.stack, root, collective.size, 'root');
  return run(collective, value, op, root, false, (partial) => foldValuesTo(collective, root, partial));
}

export function scanValue<T>(collective: Collective, value: T, op: unknown, exclusive: boolean): Rounds<T> {
  return run(collective, value, op, NO_ROOT, false, (partial) => scanValues(collective, exclusive, partial));
}
