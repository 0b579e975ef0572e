// The calls that move arrays and sections without combining them.
import { checkRank, show } from '../../comm/checks.js';
import { type Convertor, duplicate, NO_DATA } from '../../data/convertor.js';
import { overlap } from '../../data/overlap.js';
import * as algorithms from '../algorithms/choose.js';
import { none, only } from '../algorithms/direct.js';
import {
  bindData,
  bindElements,
  type Caller,
  checkAlike,
  checkNames,
  refuseArgument,
  writable,
} from '../arguments.js';
import { Collective } from '../collective.js';
import { ELEMENT_TYPES } from '../element.js';
import type { Group } from '../group.js';
import { type Layout, LAYOUT_FIELDS, partitionOf, type Shape, shapeOf } from '../layout.js';
import { NO_ROOT, Plan } from '../plan.js';
import { type Slice, sliceOf, Slot } from '../schedule.js';
import { type Call, CALLS } from '../signature.js';
import { BYTES } from '../terms.js';
import { alltoallLists } from './lists.js';
import { planTraffic } from './parts.js';

function callerOf({ stack }: Group, { name }: Call): Caller {
  return { name, stack };
}

function planOf(call: Call, { typeName }: Convertor, root: number, counts?: readonly number[]): Plan {
  return new Plan(call, { terms: ELEMENT_TYPES.get(typeName!), root, counts });
}

/** @param call The name by which the program knows it. */
export function barrier(group: Group, call: Call = CALLS.barrier): Collective<void> {
  const plan = group.plans.find(call, '', 0, 0, '', NO_ROOT, undefined) ?? planBarrier(group, call);
  return new Collective(group, plan, [NO_DATA, NO_DATA, NO_DATA], undefined);
}

function planBarrier(group: Group, call: Call): Plan {
  const plan = new Plan(call, {});
  plan.recipe = { record: (out) => algorithms.barrier(out, group) };
  return group.plans.add(plan, '', 0, 0, '', NO_ROOT, undefined);
}

export function bcast(group: Group, data: unknown, root: number): Collective<void> {
  const { stack } = group;
  const buffer = bindData(stack, 'data', data);
  const plan =
    group.plans.find(CALLS.bcast, '', buffer.length, 0, '', root, undefined) ??
    planBcast(group, buffer.length, root);
  return new Collective(
    group,
    plan,
    [root === group.rank ? buffer : writable(stack, 'data', buffer), NO_DATA, NO_DATA],
    undefined,
  );
}

function planBcast(group: Group, length: number, root: number): Plan {
  checkRank(group.stack, root, group.size, 'root');
  const plan = new Plan(CALLS.bcast, { terms: BYTES, count: length, root });
  plan.recipe = { record: (out) => algorithms.bcast(out, group, sliceOf(Slot.Data, length), root) };
  return group.plans.add(plan, '', length, 0, '', root, undefined);
}

/** Where in the whole this rank's own part is, if that is what it has passed. Otherwise -1. */
function placeWithin(part: Convertor, whole: Convertor): number {
  const inside = part.buffer === whole.buffer && part.start >= whole.start && part.end <= whole.end;
  return inside && part.scatter === undefined && whole.scatter === undefined ? part.start - whole.start : -1;
}

/** Gives the plan's slice for this rank's own part. In place, that is the whole's, and nothing is copied. */
function ownSlice(slot: Slot, part: Convertor, place: number, inWhole: Slice): Slice {
  return place === inWhole.offset && part.length === inWhole.length ? inWhole : sliceOf(slot, part.length);
}

/** The plans' key, which tells the place from the layout. */
function withPlace(shape: number[] | undefined, place: number): Shape | undefined {
  return place < 0 ? shape : [...(shape ?? []), place];
}

function shapeFor(group: Group, call: Call, layout: Layout | undefined): number[] | undefined {
  return layout === undefined ? undefined : shapeOf(callerOf(group, call), layout, group.size);
}

export function gather(
  group: Group,
  data: unknown,
  into: unknown,
  root: number,
  layout: Layout | undefined,
): Collective<void> {
  return rooted(group, CALLS.gather, bindElements(group.stack, 'gather', 'data', data), into, root, layout);
}

export function scatter(
  group: Group,
  data: unknown,
  into: unknown,
  root: number,
  layout: Layout | undefined,
): Collective<void> {
  const { stack } = group;
  return rooted(
    group,
    CALLS.scatter,
    writable(stack, 'into', bindElements(stack, 'scatter', 'into', into)),
    data,
    root,
    layout,
  );
}

/** The part goes in the first slot, and the root's whole in the second. */
function rooted(
  group: Group,
  call: Call,
  part: Convertor,
  whole: unknown,
  root: number,
  layout: Layout | undefined,
): Collective<void> {
  if (layout !== undefined) checkNames(callerOf(group, call), layout, LAYOUT_FIELDS);
  if (root === group.rank) {
    try {
      return atRoot(group, call, part, whole, layout);
    } catch (thrown) {
      return new Collective(
        group,
        planOf(call, part, root).failing(thrown),
        [NO_DATA, NO_DATA, NO_DATA],
        undefined,
      );
    }
  }
  const plan =
    group.plans.find(call, part.typeName!, part.length, 0, '', root, undefined) ??
    planLeaf(group, call, part, root);
  return new Collective(group, plan, [part, NO_DATA, NO_DATA], undefined);
}

function planLeaf(group: Group, call: Call, part: Convertor, root: number): Plan {
  checkRank(group.stack, root, group.size, 'root');
  const plan = planRooted(group, call, part, root, sliceOf(Slot.Data, part.length), none);
  return group.plans.add(plan, part.typeName!, part.length, 0, '', root, undefined);
}

function planRooted(
  group: Group,
  call: Call,
  part: Convertor,
  root: number,
  own: Slice,
  all: (rank: number) => Slice | undefined,
): Plan {
  const [outgoing, incoming] = call === CALLS.gather ? [only(root, own), all] : [all, only(root, own)];
  const way = call === CALLS.gather ? 'up' : 'down';
  return planTraffic(planOf(call, part, root), group, { outgoing, incoming, open: false, way, root });
}

function atRoot(
  group: Group,
  call: Call,
  part: Convertor,
  argument: unknown,
  layout: Layout | undefined,
): Collective<void> {
  const { stack, rank } = group;
  const gathers = call === CALLS.gather;
  const role = gathers ? 'into' : 'data';
  let whole = bindElements(stack, call.name, role, argument);
  checkAlike(stack, call.name, role, whole, part, -1);
  if (gathers) writable(stack, role, whole);
  const shape = shapeFor(group, call, layout);
  const overlaps = overlap(part, whole);
  const place = overlaps ? placeWithin(part, whole) : -1;
  const plan =
    group.plans.find(call, part.typeName!, part.length, whole.length, '', rank, withPlace(shape, place)) ??
    planRoot(group, call, part, whole, shape, place);
  if (overlaps && !plan.inPlace) {
    if (gathers) part = duplicate(part);
    else whole = duplicate(whole);
  }
  return new Collective(group, plan, [part, whole, NO_DATA], undefined);
}

function planRoot(
  group: Group,
  call: Call,
  part: Convertor,
  whole: Convertor,
  shape: number[] | undefined,
  place: number,
): Plan {
  const { rank, size } = group;
  const caller = callerOf(group, call);
  const { counts, partOf } = partitionOf(
    caller,
    call === CALLS.gather ? 'into' : 'data',
    Slot.Into,
    whole,
    size,
    shape,
  );
  const own = ownSlice(Slot.Data, part, place, partOf(rank));
  const plan = planRooted(group, call, part, rank, own, partOf);
  const lengths = [part.length / part.elementBytes, counts[rank]];
  if (call === CALLS.scatter) lengths.reverse();
  plan.checkOwnPart(rank, lengths[0], lengths[1]);
  plan.inPlace = own.slot === Slot.Into;
  return group.plans.add(plan, part.typeName!, part.length, whole.length, '', rank, withPlace(shape, place));
}

export function allgather(
  group: Group,
  data: unknown,
  into: unknown,
  layout: Layout | undefined,
): Collective<void> {
  const { stack, size } = group;
  const part = bindElements(stack, 'allgather', 'data', data);
  const whole = writable(stack, 'into', bindElements(stack, 'allgather', 'into', into));
  checkAlike(stack, 'allgather', 'into', whole, part, layout === undefined ? part.length * size : -1);
  const shape = shapeFor(group, CALLS.allgather, layout);
  const overlaps = overlap(part, whole);
  const place = overlaps ? placeWithin(part, whole) : -1;
  const plan =
    group.plans.find(
      CALLS.allgather,
      part.typeName!,
      part.length,
      whole.length,
      '',
      NO_ROOT,
      withPlace(shape, place),
    ) ?? planAllgather(group, part, whole, shape, place);
  return new Collective(
    group,
    plan,
    [overlaps && !plan.inPlace ? duplicate(part) : part, whole, NO_DATA],
    undefined,
  );
}

function planAllgather(
  group: Group,
  part: Convertor,
  whole: Convertor,
  shape: number[] | undefined,
  place: number,
): Plan {
  const { rank, size, stack } = group;
  const { counts, partOf } = partitionOf(
    callerOf(group, CALLS.allgather),
    'into',
    Slot.Into,
    whole,
    size,
    shape,
  );
  const plan = planOf(CALLS.allgather, part, NO_ROOT, counts);
  try {
    checkAlike(stack, 'allgather', 'data', part, whole, partOf(rank).length);
  } catch (thrown) {
    return plan.failing(thrown);
  }
  const own = ownSlice(Slot.Data, part, place, partOf(rank));
  const all = sliceOf(Slot.Into, whole.length);
  plan.inPlace = own.slot === Slot.Into;
  plan.recipe = { record: (out) => algorithms.allgather(out, group, own, all, partOf) };
  return group.plans.add(
    plan,
    part.typeName!,
    part.length,
    whole.length,
    '',
    NO_ROOT,
    withPlace(shape, place),
  );
}

export interface Layouts {
  send: Layout;
  recv: Layout;
}

export function alltoall(
  group: Group,
  data: unknown,
  into: unknown,
  layouts: Layouts | undefined,
): Collective<void> {
  if (Array.isArray(data)) return alltoallLists(group, data, into, layouts);
  const { stack } = group;
  const source = bindElements(stack, 'alltoall', 'data', data);
  const target = writable(stack, 'into', bindElements(stack, 'alltoall', 'into', into));
  checkAlike(stack, 'alltoall', 'into', target, source, -1);
  const shape = layouts === undefined ? undefined : shapeOfBoth(group, layouts);
  const plan =
    group.plans.find(CALLS.alltoall, source.typeName!, source.length, target.length, '', NO_ROOT, shape) ??
    planAlltoall(group, source, target, shape);
  return new Collective(
    group,
    plan,
    [overlap(source, target) ? duplicate(source) : source, target, NO_DATA],
    undefined,
  );
}

function shapeOfBoth(group: Group, layouts: Layouts): Shape {
  const caller = callerOf(group, CALLS.alltoall);
  checkNames(caller, layouts, ['send', 'recv']);
  if (!(layouts?.send && layouts.recv))
    refuseArgument(caller, `layouts must be { send, recv }, not ${show(layouts)}`);
  return shapeOf(caller, layouts.recv, group.size, shapeOf(caller, layouts.send, group.size));
}

function planAlltoall(group: Group, source: Convertor, target: Convertor, shape: Shape | undefined): Plan {
  const { rank, size } = group;
  const caller = callerOf(group, CALLS.alltoall);
  const sent = partitionOf(caller, 'data', Slot.Data, source, size, shape?.slice(0, 2 * size));
  const received = partitionOf(caller, 'into', Slot.Into, target, size, shape?.slice(2 * size));
  const plan = planOf(CALLS.alltoall, source, NO_ROOT);
  plan.checkOwnPart(rank, sent.counts[rank], received.counts[rank]);
  planTraffic(plan, group, { outgoing: sent.partOf, incoming: received.partOf, open: false, way: 'around' });
  return group.plans.add(plan, source.typeName!, source.length, target.length, '', NO_ROOT, shape);
}
