// The calls that combine arrays.
import { checkRank, show } from '../../comm/checks.js';
import { type Convertor, convertorOf, duplicate, NO_DATA, snapshot } from '../../data/convertor.js';
import { overlap } from '../../data/overlap.js';
import * as algorithms from '../algorithms/choose.js';
import { bindArray, checkAlike, refuseArgument } from '../arguments.js';
import { Collective } from '../collective.js';
import { ELEMENT_TYPES, type ElementType } from '../element.js';
import type { Group } from '../group.js';
import { type Layout, partitionOf, type Shape, shapeOf } from '../layout.js';
import { opNumber } from '../ops/op.js';
import { FunctionReduction, namedReduction } from '../ops/reduction.js';
import { NO_ROOT, Plan } from '../plan.js';
import type { Procedure, Runner } from '../runner.js';
import { type Recorder, sliceOf, Slot } from '../schedule.js';
import { type Call, CALLS } from '../signature.js';

export const enum Form {
  Allreduce,
  Reduce,
  Scan,
  Exscan,
}

/** For arrays and values alike. */
export function recordReduction(
  out: Recorder,
  group: Group,
  form: Form,
  reducing: algorithms.Reducing,
  root: number,
): void {
  if (form === Form.Allreduce) algorithms.allreduce(out, group, reducing);
  else if (form === Form.Reduce) algorithms.reduce(out, group, reducing, root);
  else algorithms.scan(out, group, { ...reducing, exclusive: form === Form.Exscan });
}

const FUNCTION_KEY = 'a function';

/** All functions share their plans. */
export function keyOfOp(op: unknown): string {
  return typeof op === 'string' && op !== FUNCTION_KEY ? op : typeof op === 'function' ? FUNCTION_KEY : '';
}

function typeOf({ typeName }: Convertor): ElementType {
  return ELEMENT_TYPES.get(typeName!)!;
}

function collectiveOf(
  group: Group,
  plan: Plan,
  input: Convertor,
  output: Convertor,
  op: unknown,
): Collective<void> {
  const reduction = plan.reduction ?? new FunctionReduction(plan.terms as ElementType, op as () => unknown);
  return new Collective(group, plan, [input, output, NO_DATA], reduction);
}

/** Only a rank that gets the result has `output`. */
function reduction(
  group: Group,
  call: Call,
  form: Form,
  input: Convertor,
  output: Convertor,
  op: unknown,
  root: number,
): Collective<void> {
  const overlaps = input === output || overlap(input, output);
  const inPlace = overlaps && input.start === output.start && form !== Form.Exscan;
  const plan =
    group.plans.find(call, input.typeName!, input.length, inPlace ? 1 : 0, keyOfOp(op), root, undefined) ??
    planReduction(group, call, form, input, inPlace, op, root);
  if (inPlace) return collectiveOf(group, plan, output, NO_DATA, op);
  return collectiveOf(group, plan, overlaps ? duplicate(input) : input, output, op);
}

function describeReduction(
  group: Group,
  call: Call,
  input: Convertor,
  op: unknown,
  root: number,
  counts?: readonly number[],
): Plan {
  const caller = { name: call.name, stack: group.stack };
  const terms = typeOf(input);
  const count = counts ? undefined : input.length / terms.bytes;
  const plan = new Plan(call, { terms, count, counts, op: opNumber(caller, op), root });
  plan.reduction = namedReduction(caller, terms, op);
  plan.fallible = plan.reduction === undefined;
  return plan;
}

function planReduction(
  group: Group,
  call: Call,
  form: Form,
  input: Convertor,
  inPlace: boolean,
  op: unknown,
  root: number,
): Plan {
  const { length, elementBytes, typeName } = input;
  if (form === Form.Reduce) checkRank(group.stack, root, group.size, 'root');
  const plan = describeReduction(group, call, input, op, root);
  const native = plan.reduction !== undefined;
  const [data, into] = [sliceOf(Slot.Data, length), sliceOf(inPlace ? Slot.Data : Slot.Into, length)];
  plan.recipe = {
    native,
    record: (out) => recordReduction(out, group, form, { data, into, elementBytes, commutes: native }, root),
  };
  return group.plans.add(plan, typeName!, length, inPlace ? 1 : 0, keyOfOp(op), root, undefined);
}

function everywhere(
  group: Group,
  call: Call,
  form: Form,
  data: unknown,
  into: unknown,
  op: unknown,
): Collective<void> {
  const { stack } = group;
  const input = bindArray(stack, call.name, 'data', data);
  const output = into === data ? input : bindArray(stack, call.name, 'into', into);
  checkAlike(stack, call.name, 'into', output, input, input.length);
  return reduction(group, call, form, input, output, op, NO_ROOT);
}

export function allreduce(group: Group, data: unknown, into: unknown, op: unknown): Collective<void> {
  return everywhere(group, CALLS.allreduce, Form.Allreduce, data, into, op);
}

export function scan(group: Group, data: unknown, into: unknown, op: unknown): Collective<void> {
  return everywhere(group, CALLS.scan, Form.Scan, data, into, op);
}

export function exscan(group: Group, data: unknown, into: unknown, op: unknown): Collective<void> {
  return everywhere(group, CALLS.exscan, Form.Exscan, data, into, op);
}

export function reduce(
  group: Group,
  data: unknown,
  into: unknown,
  op: unknown,
  root: number,
): Collective<void> {
  const { stack } = group;
  const input = bindArray(stack, 'reduce', 'data', data);
  let output = NO_DATA;
  try {
    if (root === group.rank)
      checkAlike(
        stack,
        'reduce',
        'into',
        (output = bindArray(stack, 'reduce', 'into', into)),
        input,
        input.length,
      );
  } catch (thrown) {
    return collectiveOf(
      group,
      describeReduction(group, CALLS.reduce, input, op, root).failing(thrown),
      NO_DATA,
      NO_DATA,
      op,
    );
  }
  return reduction(group, CALLS.reduce, Form.Reduce, input, output, op, root);
}

export function reduceScatter(
  group: Group,
  data: unknown,
  into: unknown,
  op: unknown,
  layout: Layout | undefined,
): Collective<void> {
  const { stack } = group;
  const input = bindArray(stack, 'reduceScatter', 'data', data);
  const shape =
    layout === undefined ? undefined : shapeOf({ name: 'reduceScatter', stack }, layout, group.size);
  const plan =
    group.plans.find(CALLS.reduceScatter, input.typeName!, input.length, 0, keyOfOp(op), NO_ROOT, shape) ??
    planReduceScatter(group, input, op, shape);
  const bytes = plan.counts![group.rank] * input.elementBytes;
  const output = into === data ? input.slice(0, bytes) : bindArray(stack, 'reduceScatter', 'into', into);
  checkAlike(stack, 'reduceScatter', 'into', output, input, bytes);
  return collectiveOf(group, plan, overlap(input, output) ? duplicate(input) : input, output, op);
}

function planReduceScatter(group: Group, input: Convertor, op: unknown, shape: Shape | undefined): Plan {
  const { length, elementBytes, typeName } = input;
  const caller = { name: 'reduceScatter', stack: group.stack };
  const { counts, partOf } = partitionOf(caller, 'data', Slot.Data, input, group.size, shape);
  const plan = describeReduction(group, CALLS.reduceScatter, input, op, NO_ROOT, counts);
  const native = plan.reduction !== undefined;
  const [data, into] = [sliceOf(Slot.Data, length), sliceOf(Slot.Into, partOf(group.rank).length)];
  plan.recipe = {
    native,
    record: (out) =>
      algorithms.reduceScatter(out, group, { data, into, elementBytes, commutes: native }, partOf),
  };
  return group.plans.add(plan, typeName!, length, 0, keyOfOp(op), NO_ROOT, shape);
}

const NO_LOCATION = 2 ** 31 - 1;

/** Finds the extremes, and then the lowest location among the ranks that hold each. */
export function allreduceLoc(
  group: Group,
  data: unknown,
  into: unknown,
  op: unknown,
  locations: unknown,
): Collective<Int32Array> {
  const { stack, rank } = group;
  const caller = { name: 'allreduceLoc', stack };
  if (op !== 'min' && op !== 'max') refuseArgument(caller, `op must be 'min' or 'max', not ${show(op)}`);
  const input = bindArray(stack, caller.name, 'data', data);
  const output = bindArray(stack, caller.name, 'into', into);
  checkAlike(stack, caller.name, 'into', output, input, input.length);
  const type = typeOf(input);
  const found = new Int32Array(input.length / type.bytes).fill(rank);
  const places = convertorOf(found);
  if (locations !== undefined) {
    checkAlike(
      stack,
      caller.name,
      'locations',
      bindArray(stack, caller.name, 'locations', locations),
      places,
      places.length,
    );
    found.set(locations as Int32Array);
  }
  const mine = new type.array(snapshot(input), 0, found.length);
  const plan = describeReduction(group, CALLS.allreduceLoc, input, op, NO_ROOT);
  const extremes = reduction(group, CALLS.allreduce, Form.Allreduce, convertorOf(mine), output, op, NO_ROOT);
  const lowest = reduction(group, CALLS.allreduce, Form.Allreduce, places, places, 'min', NO_ROOT);
  const collective = new Collective<Int32Array>(group, plan, extremes.slots, undefined);
  collective.script = function* (runner: Runner): Procedure<Int32Array> {
    const { slots } = runner;
    yield runner.load(group.scheduleOf(extremes.plan), slots, extremes.reduction);
    const { buffer, start } = slots[Slot.Into];
    const best = slots[Slot.Into].intact() ? new type.array(buffer!, start, found.length) : mine;
    for (let i = 0; i < found.length; i++) if (!Object.is(mine[i], best[i])) found[i] = NO_LOCATION;
    yield runner.load(group.scheduleOf(lowest.plan), lowest.slots, lowest.reduction);
    return found;
  };
  return collective;
}
