// Fills the outer cells of each rank's block of a grid from its neighbours.
import { NO_RANK, show } from '../../comm/checks.js';
import { type Convertor, convertorOf, copyBetween, NO_DATA, snapshot } from '../../data/convertor.js';
import { type Box, subarray } from '../../data/section.js';
import type { TypedArray } from '../../data/typed-array.js';
import { bindArray, type Caller, checkNames, refuseArgument, refuseBuffer } from '../arguments.js';
import { Collective } from '../collective.js';
import { ELEMENT_TYPES, type ElementType } from '../element.js';
import type { Group } from '../group.js';
import { NO_ROOT, Plan } from '../plan.js';
import { type Recorder, sliceOf, Slot } from '../schedule.js';
import { CALLS } from '../signature.js';
import { termsOf } from '../terms.js';

/** For {@link CartesianCommunicator.exchangeHalo}. */
export interface HaloOptions {
  /** The dimensions of this rank's array, halos included: one for each of the grid's. */
  shape: readonly number[];
  /** How many cells deep the halos are. Defaults to 1. */
  width?: number;
  /** Whether the edges and corners are filled too, from the diagonal neighbours. Defaults to false. */
  corners?: boolean;
}

/** For each dimension, the rank before this one and the rank after. Either may be NO_RANK. */
export type Neighbourhood = readonly (readonly [before: number, after: number])[];

const OPTION_NAMES = ['shape', 'width', 'corners'];

/** One way along one dimension. Its two boxes have consecutive slots. */
interface Shift {
  readonly dimension: number;
  readonly dest: number;
  readonly source: number;
  readonly sent: Box;
  readonly received: Box;
}

class HaloPlan extends Plan {
  shifts: readonly Shift[] = [];
  /** The slots for each array that it has met. */
  readonly bound: WeakMap<Convertor, readonly Convertor[]> = new WeakMap();
}

/** With corners, the dimensions go in turn, and each carries the halos that the earlier ones have filled. */
function shiftsOf(around: Neighbourhood, shape: readonly number[], width: number, corners: boolean): Shift[] {
  return around.flatMap(([before, after], dimension) => {
    const margin = (axis: number, side: 0 | 1): number =>
      corners && axis < dimension && around[axis][side] !== NO_RANK ? 0 : width;
    const slabAt = (first: number): Box => ({
      shape,
      start: shape.map((_, axis) => (axis === dimension ? first : margin(axis, 0))),
      size: shape.map((extent, axis) =>
        axis === dimension ? width : extent - margin(axis, 0) - margin(axis, 1),
      ),
    });
    const end = shape[dimension];
    return [
      { dimension, dest: before, source: after, sent: slabAt(width), received: slabAt(end - width) },
      { dimension, dest: after, source: before, sent: slabAt(end - 2 * width), received: slabAt(0) },
    ];
  });
}

function record(
  out: Recorder,
  rank: number,
  shifts: readonly Shift[],
  elementBytes: number,
  corners: boolean,
): void {
  shifts.forEach(({ dimension, dest, source, sent }, index) => {
    const length = sent.size.reduce((bytes, extent) => bytes * extent, elementBytes);
    const [from, to] = [0, 1].map((side) => sliceOf(Slot.FirstPart + 2 * index + side, length));
    if (dest === rank) out.copy(from, to);
    if (dest !== rank && dest !== NO_RANK) out.send(from, dest);
    if (source !== rank && source !== NO_RANK) out.recv(to, source);
    if (corners && shifts[index + 1]?.dimension !== dimension) out.endStep();
  });
}

function checkShape(caller: Caller, around: Neighbourhood, key: readonly number[], elements: number): void {
  const [width, ...shape] = key;
  if (!Number.isSafeInteger(width) || width < 0)
    refuseArgument(caller, `width must be a whole number, not ${show(width)}`);
  shape.forEach((extent, dimension) => {
    if (!Number.isSafeInteger(extent) || extent < 0)
      refuseArgument(caller, `shape[${dimension}] must be a whole number, not ${show(extent)}`);
    const least = (around[dimension].every((rank) => rank === NO_RANK) ? 2 : 3) * width;
    if (extent < least)
      refuseArgument(
        caller,
        `shape[${dimension}] is ${extent}, but two halos of ${width} and the cells that fill them need ${least}`,
      );
  });
  const cells = shape.reduce((a, b) => a * b, 1);
  if (cells > elements)
    refuseBuffer(caller, `shape ${show(shape)} has ${cells} elements, but the array has ${elements}`);
}

function planHalo(
  caller: Caller,
  group: Group,
  around: Neighbourhood,
  whole: Convertor,
  key: readonly number[],
  corners: boolean,
): Plan {
  const { typeName, length, elementBytes } = whole;
  checkShape(caller, around, key, length / elementBytes);
  const [width, ...shape] = key;
  // Along a dimension with one rank, every block spans the whole.
  const common = shape.map((extent, dimension) =>
    around[dimension].every((rank) => rank === NO_RANK || rank === group.rank) ? extent : '*',
  );
  const terms = termsOf(`${typeName}[${common.join(' x ')}], width ${width}${corners ? ', corners' : ''}`);
  const plan = new HaloPlan(CALLS.exchangeHalo, { terms });
  plan.elementBytes = elementBytes;
  plan.fallible = true;
  plan.shifts = shiftsOf(around, shape, width, corners);
  plan.recipe = {
    slots: Slot.FirstPart + 2 * plan.shifts.length,
    record: (out) => record(out, group.rank, plan.shifts, elementBytes, corners),
  };
  return group.plans.add(plan, typeName!, length, Number(corners), '', NO_ROOT, key);
}

function slotsOf({ shifts }: HaloPlan, array: TypedArray): Convertor[] {
  const boxes = shifts.flatMap(({ sent, received }) => [sent, received]);
  return [NO_DATA, NO_DATA, NO_DATA, ...boxes.map((box) => convertorOf(subarray(array, box)))];
}

export function exchangeHalo(
  group: Group,
  around: Neighbourhood,
  array: unknown,
  options: HaloOptions,
): Collective<void> {
  const caller = { name: 'exchangeHalo', stack: group.stack };
  const whole = bindArray(caller.stack, caller.name, 'array', array);
  checkNames(caller, options, OPTION_NAMES);
  const { shape, width = 1, corners = false } = options ?? {};
  if (shape?.length !== around.length || typeof shape !== 'object')
    refuseArgument(
      caller,
      `shape must have a number for each of the grid's ${around.length} dimensions, not ${show(shape)}`,
    );
  if (typeof corners !== 'boolean')
    refuseArgument(caller, `corners must be true or false, not ${show(corners)}`);
  const key = [width];
  for (let dimension = 0; dimension < around.length; dimension++) key.push(shape[dimension]);
  const plan = (group.plans.find(
    CALLS.exchangeHalo,
    whole.typeName!,
    whole.length,
    Number(corners),
    '',
    NO_ROOT,
    key,
  ) ?? planHalo(caller, group, around, whole, key, corners)) as HaloPlan;
  if (whole.resizable) return onCopy(group, plan, array as TypedArray, whole);
  let slots = plan.bound.get(whole);
  if (slots === undefined) plan.bound.set(whole, (slots = slotsOf(plan, array as TypedArray)));
  return new Collective(group, plan, slots.slice(), undefined);
}

/** Later boxes read what earlier ones have received, so one copy stands in for them all. */
function onCopy(group: Group, plan: HaloPlan, array: TypedArray, whole: Convertor): Collective<void> {
  const type: ElementType = ELEMENT_TYPES.get(whole.typeName!)!;
  const originals = slotsOf(plan, array);
  const copies = slotsOf(plan, new type.array(snapshot(whole), 0, array.length));
  const collective = new Collective<void>(group, plan, copies.slice(), undefined);
  collective.read = () => {
    if (!whole.intact()) throw collective.detached();
    plan.shifts.forEach(({ source }, index) => {
      const slot = Slot.FirstPart + 2 * index + 1;
      if (source !== NO_RANK) copyBetween(copies[slot], 0, originals[slot], 0, copies[slot].length);
    });
  };
  return collective;
}
