// The calls that move values without combining them. Each value is a whole slot.
import { types } from 'node:util';
import { NO_BYTES } from '../../base/bytes.js';
import { checkRank, show } from '../../comm/checks.js';
import { type Convertor, convertorOf, NO_DATA } from '../../data/convertor.js';
import { decode, decodeCopy, encode, type Encoded } from '../../values/codec.js';
import { fromMessage, toMessage } from '../../values/message.js';
import * as algorithms from '../algorithms/choose.js';
import { directExchange, listOf, none, only, type Parts } from '../algorithms/direct.js';
import { hopsAround, hopsToAll } from '../algorithms/hops.js';
import { ringAllgather } from '../algorithms/ring.js';
import { refuseArgument } from '../arguments.js';
import { Collective } from '../collective.js';
import { deliver, forward, itemsOf, placeShort } from '../forwarding.js';
import type { Group } from '../group.js';
import { NO_ROOT, Plan } from '../plan.js';
import type { Procedure, Runner } from '../runner.js';
import { OPEN, type Recorder, type Slice, sliceOf, Slot } from '../schedule.js';
import { type Call, CALLS } from '../signature.js';
import { RADIX } from '../topology.js';
import { planTraffic } from './parts.js';

const OWN: Slice = sliceOf(Slot.Data, OPEN);
const RESULT: Slice = sliceOf(Slot.Into, OPEN);
/** The destination of an item that is for every rank. */
const EVERYONE = -1;

function slotsFrom(first: number): Parts {
  return (rank) => sliceOf(first + rank, OPEN);
}

function messageOf(value: unknown): Convertor {
  return toMessage(encode(value));
}

/** @param own Whether this rank made the message, whose arrays are then the program's. */
function valueIn<T>({ parts }: Convertor, own: boolean): T {
  return (own ? decodeCopy : decode)(fromMessage(parts!)) as T;
}

function readAll<T>({ slots, team }: Collective): T[] {
  const values = new Array<T>(team.size);
  for (let rank = 0; rank < values.length; rank++)
    values[rank] = valueIn(slots[Slot.FirstPart + rank], rank === team.rank);
  return values;
}

function planFor(
  group: Group,
  call: Call,
  root: number,
  fill: (plan: Plan, group: Group, root: number) => void,
): Plan {
  const known = group.plans.find(call, '', 0, 0, '', root, undefined);
  if (known !== undefined) return known;
  const plan = new Plan(call, { root });
  fill(plan, group, root);
  return group.plans.add(plan, '', 0, 0, '', root, undefined);
}

function rootedPlan(
  group: Group,
  call: Call,
  root: number,
  fill: (plan: Plan, group: Group, root: number) => void,
): Plan {
  checkRank(group.stack, root, group.size, 'root');
  return planFor(group, call, root, fill);
}

/** Whatever `fill` throws fails the call on the ranks that need this one's values. */
function collectiveOf<T, A>(
  group: Group,
  plan: Plan,
  fill: (slots: Convertor[], argument: A, group: Group) => void,
  argument: A,
  read: Collective<T>['read'],
): Collective<T> {
  const slots = [NO_DATA, NO_DATA, NO_DATA];
  try {
    fill(slots, argument, group);
  } catch (thrown) {
    plan = plan.failing(thrown);
  }
  const collective = new Collective<T>(group, plan, slots, undefined);
  collective.read = read;
  return collective;
}

function fillNothing(): void {}

function fillOwn(slots: Convertor[], value: unknown): void {
  slots[Slot.Data] = messageOf(value);
}

/** The values for the ranks go after the slots for those from them. */
function fillEach(slots: Convertor[], values: readonly unknown[], { size }: Group): void {
  for (let rank = 0; rank < size; rank++) slots.push(NO_DATA);
  for (let rank = 0; rank < size; rank++) slots.push(messageOf(values[rank]));
}

function checkOneEach({ size, stack }: Group, { name }: Call, values: unknown): asserts values is unknown[] {
  if (Array.isArray(values) && values.length === size) return;
  refuseArgument(
    { name, stack },
    `values must be an array with one for each of ${size} ranks, not ${show(values)}`,
  );
}

export function bcastValue<T>(group: Group, value: T | undefined, root: number): Collective<T> {
  const plan = rootedPlan(group, CALLS.bcastValue, root, planBcast);
  if (group.rank === root) return collectiveOf(group, plan, fillOwn, value, () => value!);
  return collectiveOf(group, plan, fillNothing, undefined, readBroadcast<T>);
}

function readBroadcast<T>({ slots }: Collective): T {
  return valueIn(slots[Slot.Data], false);
}

function planBcast(plan: Plan, group: Group, root: number): void {
  plan.recipe = { record: (out) => algorithms.bcast(out, group, OWN, root) };
  // After an agreement, every rank must know what follows even if the tree fails.
  if (group.size > 2 && !group.strict) plan.script = (runner) => bcastInStages(runner, group, plan, root);
}

/**
 * The tree carries the value if all its arrays are short. Otherwise it carries an empty array, which no value
 * starts with, then each array's length and the short arrays, and the long ones follow one by one.
 */
function* bcastInStages(runner: Runner, group: Group, plan: Plan, root: number): Procedure {
  const { slots } = runner;
  const atRoot = group.rank === root;
  const isShort = ({ length }: { length: number }): boolean => length <= algorithms.THRESHOLDS.shortBcast;
  let arrays: Encoded = atRoot ? fromMessage(slots[Slot.Data].parts!) : [];
  if (!arrays.every(isShort)) {
    const lengths = new Uint8Array(Float64Array.from(arrays, ({ length }) => length).buffer);
    slots[Slot.Data] = toMessage([NO_BYTES, lengths, ...arrays.filter(isShort)]);
  }
  const long = atRoot ? arrays.filter((bytes) => !isShort(bytes)).map(convertorOf) : [];
  yield runner.load(group.scheduleOf(plan), slots, undefined);
  const carried = fromMessage(slots[Slot.Data].parts!);
  if (carried[0].length > 0) return;
  if (!atRoot) {
    const short = carried.slice(2).reverse();
    arrays = Array.from(new Float64Array(carried[1].buffer), (length) =>
      isShort({ length }) ? short.pop()! : new Uint8Array(length),
    );
    long.push(...arrays.filter((bytes) => !isShort(bytes)).map(convertorOf));
  }
  for (const array of long) {
    const data = sliceOf(Slot.Data, array.length);
    const schedule = group.schedule(`bcast ${root} ${array.length}`, {
      record: (out) => algorithms.bcast(out, group, data, root),
    });
    yield runner.load(schedule, [array, NO_DATA, NO_DATA], undefined);
  }
  if (!atRoot) runner.slots[Slot.Data] = toMessage(arrays);
}

export function gatherValue<T>(group: Group, value: T, root: number): Collective<T[] | undefined> {
  const plan = rootedPlan(group, CALLS.gatherValue, root, planGather);
  return collectiveOf(group, plan, fillOwn, value, group.rank === root ? readAll<T> : undefined);
}

function planGather(plan: Plan, group: Group, root: number): void {
  const atRoot = group.rank === root;
  const incoming = atRoot ? slotsFrom(Slot.FirstPart) : none;
  const slots = Slot.FirstPart + (atRoot ? group.size : 0);
  planTraffic(plan, group, { outgoing: only(root, OWN), incoming, slots, open: true, way: 'up', root });
}

export function scatterValue<T>(group: Group, values: T[] | undefined, root: number): Collective<T> {
  const plan = rootedPlan(group, CALLS.scatterValue, root, planScatter);
  const atRoot = group.rank === root;
  return collectiveOf(group, plan, atRoot ? fillScattered : fillNothing, values, ({ slots }) =>
    valueIn(slots[Slot.Into], atRoot),
  );
}

function fillScattered(slots: Convertor[], values: unknown, group: Group): void {
  checkOneEach(group, CALLS.scatterValue, values);
  fillEach(slots, values, group);
}

function planScatter(plan: Plan, group: Group, root: number): void {
  const outgoing = group.rank === root ? slotsFrom(Slot.FirstPart + group.size) : none;
  planTraffic(plan, group, { outgoing, incoming: only(root, RESULT), open: true, way: 'down', root });
}

export function alltoallValue<T>(group: Group, values: T[]): Collective<T[]> {
  checkOneEach(group, CALLS.alltoallValue, values);
  return collectiveOf(
    group,
    planFor(group, CALLS.alltoallValue, NO_ROOT, planAlltoall),
    fillEach,
    values,
    readAll<T>,
  );
}

function planAlltoall(plan: Plan, group: Group): void {
  const [outgoing, incoming] = [slotsFrom(Slot.FirstPart + group.size), slotsFrom(Slot.FirstPart)];
  planTraffic(plan, group, { outgoing, incoming, open: true, way: 'around' });
}

export function allgatherValue<T>(group: Group, value: T): Collective<T[]> {
  return collectiveOf(
    group,
    planFor(group, CALLS.allgatherValue, NO_ROOT, planAllgather),
    fillOwn,
    value,
    readAll<T>,
  );
}

function planAllgather(plan: Plan, group: Group): void {
  const { rank, size, byHost } = group;
  const incoming = slotsFrom(Slot.FirstPart);
  const slotCount = Slot.FirstPart + size;
  const record = (out: Recorder): void => {
    if (size <= RADIX) return directExchange(out, group, () => OWN, incoming);
    out.copy(OWN, incoming(rank)!);
    out.endStep();
    ringAllgather(out, byHost, incoming);
  };
  plan.recipe = { slots: slotCount, record };
  // After an agreement, every rank must know what the ring carries even if a parcel is lost.
  if (size <= RADIX || group.strict) return;
  const hops = hopsToAll(byHost.routeToAll(2), rank);
  const places = listOf(incoming, size);
  plan.script = function* (runner: Runner): Procedure {
    const { slots } = runner;
    const own = itemsOf(group, slots, new Map([[EVERYONE, OWN]]));
    const arrived = yield* forward(runner, group, 'everywhere', hops, [...own]);
    while (slots.length < slotCount) slots.push(NO_DATA);
    slots[Slot.FirstPart + rank] = slots[Slot.Data];
    const long = placeShort(runner, slots, arrived, places, rank);
    if (own[0].bytes === undefined) long.set(rank, places.get(rank)!);
    const ring = group.schedule(undefined, {
      record: (out) => ringAllgather(out, byHost, (owner) => long.get(owner)),
    });
    yield runner.load(ring, slots, undefined);
  };
}

export function exchangeValue<T>(group: Group, outgoing: ReadonlyMap<number, T>): Collective<Map<number, T>> {
  const { stack, rank, size } = group;
  if (!types.isMap(outgoing))
    refuseArgument(
      { name: 'exchangeValue', stack },
      `expected a Map from ranks to values, not ${show(outgoing)}`,
    );
  const entries = [...outgoing];
  for (const [dest] of entries) checkRank(stack, dest, size, 'a key');
  const sends = new Map(entries.map(([dest], index) => [dest | 0, sliceOf(Slot.FirstPart + index, OPEN)]));
  const receives = new Map<number, Slice>();
  const plan = planFor(group, CALLS.exchangeValue, NO_ROOT, fillNothing);
  const script = function* (runner: Runner): Procedure {
    const { slots } = runner;
    const items = itemsOf(group, slots, sends);
    const arrived = yield* forward(runner, group, 'around', hopsAround(group), [...items]);
    const sources = [...arrived.map(({ source }) => source), ...(sends.has(rank) ? [rank] : [])];
    for (const source of sources.sort((a, b) => a - b))
      receives.set(source, sliceOf(slots.push(NO_DATA) - 1, OPEN));
    yield* deliver(runner, group, slots, items, arrived, sends, receives);
  };
  const fill = (slots: Convertor[]): void => entries.forEach(([, value]) => slots.push(messageOf(value)));
  const collective = collectiveOf(
    group,
    plan,
    fill,
    undefined,
    ({ slots }) =>
      new Map(
        Array.from(receives, ([source, { slot }]) => [source, valueIn<T>(slots[slot], source === rank)]),
      ),
  );
  collective.script = script;
  return collective;
}
