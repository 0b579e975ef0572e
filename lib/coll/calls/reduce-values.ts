// The calls that combine values, on the schedules of those that combine arrays.
import { checkRank } from '../../comm/checks.js';
import { type Convertor, convertorOf, NO_DATA } from '../../data/convertor.js';

import { Collective } from '../collective.js';
import { FLOAT64 } from '../element.js';
import type { Group } from '../group.js';
import { isBitwise, type NamedOp, opNumber } from '../ops/op.js';
import { namedReduction } from '../ops/reduction.js';
import { type Combiner, scalarOp } from '../ops/scalar.js';
import { ValueReduction } from '../ops/value-reduction.js';
import { NO_ROOT, Plan } from '../plan.js';
import { OPEN, sliceOf, Slot } from '../schedule.js';
import { type Call, CALLS } from '../signature.js';
import { termsOf } from '../terms.js';
import { Form, keyOfOp, recordReduction } from './reduce.js';

/** A number and its result, which go as arrays of one. */
class Cell {
  readonly numbers: Float64Array = new Float64Array(2);
  readonly data: Convertor = convertorOf(this.numbers.subarray(0, 1));
  readonly into: Convertor = convertorOf(this.numbers.subarray(1));
}

/** Making one takes longer than the call. */
const spareCells: Cell[] = [];
const MAX_SPARE_CELLS = 16;

function readCell(cell: Cell, gets: boolean): number | undefined {
  if (spareCells.length < MAX_SPARE_CELLS) spareCells.push(cell);
  return gets ? cell.numbers[1] : undefined;
}

function readValue({ reduction, slots }: Collective): unknown {
  return (reduction as ValueReduction).valueIn(slots[Slot.Into]);
}

/** @param kind The type of a named operator's operands. */
function planFor(group: Group, call: Call, form: Form, kind: string, op: unknown, root: number): Plan {
  const known = group.plans.find(call, kind, 0, 0, keyOfOp(op), root, undefined);
  if (known !== undefined) return known;
  const caller = { name: call.name, stack: group.stack };
  if (form === Form.Reduce) checkRank(group.stack, root, group.size, 'root');
  const plan = new Plan(call, { terms: termsOf(kind), op: opNumber(caller, op), root });
  const native = kind === 'number' && !isBitwise(op);
  const length = native ? FLOAT64.bytes : OPEN;
  const commutes = typeof op !== 'function';
  const reducing = {
    data: sliceOf(Slot.Data, length),
    into: sliceOf(Slot.Into, length),
    elementBytes: FLOAT64.bytes,
    commutes,
  };
  plan.fallible = !commutes;
  if (native) plan.reduction = namedReduction(caller, FLOAT64, op);
  plan.recipe = { native, record: (out) => recordReduction(out, group, form, reducing, root) };
  return group.plans.add(plan, kind, 0, 0, keyOfOp(op), root, undefined);
}

function combineValues<T>(
  group: Group,
  call: Call,
  form: Form,
  value: unknown,
  op: unknown,
  root: number,
): Collective<T> {
  let combine = op as Combiner;
  let operand = value;
  if (typeof op !== 'function' && (typeof value !== 'number' || isBitwise(op))) {
    const caller = { name: call.name, stack: group.stack };
    opNumber(caller, op);
    [combine, operand] = scalarOp(caller, op as NamedOp, value);
  }
  const kind = typeof op === 'function' ? '' : typeof operand;
  let plan = planFor(group, call, form, kind, op, root);
  if (plan.reduction !== undefined) {
    const cell = spareCells.pop() ?? new Cell();
    const gets = form === Form.Reduce ? group.rank === root : form !== Form.Exscan || group.rank > 0;
    const collective = new Collective<T>(group, plan, [cell.data, cell.into, NO_DATA], plan.reduction);
    cell.numbers[0] = operand as number;
    collective.read = readCell.bind(undefined, cell, gets) as () => T;
    return collective;
  }
  const reduction = new ValueReduction(combine);
  let message = NO_DATA;
  try {
    message = reduction.messageOf(operand);
  } catch (thrown) {
    plan = plan.failing(thrown);
  }
  const collective = new Collective<T>(group, plan, [message, NO_DATA, NO_DATA], reduction);
  collective.read = readValue as () => T;
  return collective;
}

export function allreduceValue<T>(group: Group, value: T, op: unknown): Collective<T> {
  return combineValues(group, CALLS.allreduceValue, Form.Allreduce, value, op, NO_ROOT);
}

export function reduceValue<T>(group: Group, value: T, op: unknown, root: number): Collective<T | undefined> {
  return combineValues(group, CALLS.reduceValue, Form.Reduce, value, op, root);
}

export function scanValue<T>(group: Group, value: T, op: unknown): Collective<T> {
  return combineValues(group, CALLS.scanValue, Form.Scan, value, op, NO_ROOT);
}

export function exscanValue<T>(group: Group, value: T, op: unknown): Collective<T | undefined> {
  return combineValues(group, CALLS.exscanValue, Form.Exscan, value, op, NO_ROOT);
}
