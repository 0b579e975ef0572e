// Moves a part from each of some ranks to each of some others, where there are too many for all to meet. Short parts
// travel in parcels through other ranks. A parcel only tells of a long part, which then goes straight.
import { type Convertor, convertorOfParts, NO_DATA } from '../data/convertor.js';
import { THRESHOLDS } from './algorithms/choose.js';
import { type PartList, sparseExchange } from './algorithms/direct.js';
import type { Hop } from './algorithms/hops.js';
import type { Team } from './team.js';
import type { Procedure, Runner } from './runner.js';
import { OPEN, type Slice, sliceOf, Slot } from './schedule.js';

export interface Item {
  readonly source: number;
  readonly dest: number;
  /** OPEN for a long value. */
  readonly length: number;
  /** Undefined if it is long. */
  readonly bytes: Uint8Array | undefined;
}

/** The source, the destination, the length, and whether the bytes follow. */
const ITEM_HEADER_BYTES = 17;

function pack(items: readonly Item[]): Convertor {
  const parcel = new Uint8Array(
    items.reduce((sum, { bytes }) => sum + ITEM_HEADER_BYTES + (bytes?.length ?? 0), 0),
  );
  const view = new DataView(parcel.buffer);
  let at = 0;
  for (const { source, dest, length, bytes } of items) {
    view.setInt32(at, source, true);
    view.setInt32(at + 4, dest, true);
    view.setFloat64(at + 8, length, true);
    view.setUint8(at + 16, Number(bytes !== undefined));
    at += ITEM_HEADER_BYTES;
    if (bytes !== undefined) parcel.set(bytes, at);
    at += bytes?.length ?? 0;
  }
  return convertorOfParts([parcel]);
}

function unpack({ bytes: parcel }: Convertor, into: Item[]): void {
  const view = new DataView(parcel.buffer, parcel.byteOffset, parcel.length);
  for (let at = 0; at < parcel.length;) {
    const [source, dest] = [view.getInt32(at, true), view.getInt32(at + 4, true)];
    const length = view.getFloat64(at + 8, true);
    const present = view.getUint8(at + 16) === 1;
    at += ITEM_HEADER_BYTES;
    into.push({ source, dest, length, bytes: present ? parcel.subarray(at, (at += length)) : undefined });
  }
}

/** The stack of an error may have another length in a replay, which must still send the same. So there no value is short. */
function shortBytesOf({ stack }: Team, data: Convertor, { offset, length }: Slice): Uint8Array | undefined {
  if (length === OPEN)
    return data.parts!.length === 1 && data.length <= THRESHOLDS.forwardedPart && !stack.replayable
      ? data.bytes
      : undefined;
  if (length > THRESHOLDS.forwardedPart || !data.intact()) return undefined;
  const bytes = new Uint8Array(length);
  data.pack(offset, bytes, 0, length);
  return bytes;
}

/** An empty part needs no item. */
export function itemsOf(group: Team, slots: readonly Convertor[], outgoing: PartList): Item[] {
  const items = [];
  for (const [dest, slice] of outgoing) {
    if (dest === group.rank || slice.length === 0) continue;
    const bytes = shortBytesOf(group, slots[slice.slot], slice);
    items.push({ source: group.rank, dest, length: bytes?.length ?? slice.length, bytes });
  }
  return items;
}

/** Gives the items that end up here. */
export function* forward(
  runner: Runner,
  group: Team,
  key: string,
  hops: readonly Hop[],
  own: Item[],
): Procedure<Item[]> {
  let held = own;
  for (const [index, { to, from, keeps }] of hops.entries()) {
    if (to.length + from.length === 0) continue;
    const firstIncoming = Slot.FirstPart + to.length;
    const schedule = group.schedule(`${key} ${index}`, {
      slots: firstIncoming + from.length,
      record(out) {
        to.forEach(({ rank }, place) => out.send(sliceOf(Slot.FirstPart + place, OPEN), rank));
        from.forEach((rank, place) => out.recv(sliceOf(firstIncoming + place, OPEN), rank));
      },
    });
    const parcels = to.map(({ carries }) => pack(held.filter(({ dest }) => carries(dest))));
    held = held.filter(({ dest }) => keeps || !to.some(({ carries }) => carries(dest)));
    yield runner.load(schedule, [NO_DATA, NO_DATA, NO_DATA, ...parcels], undefined);
    for (const parcel of runner.slots.slice(firstIncoming)) unpack(parcel, held);
  }
  return held;
}

/** Puts the short parts that have arrived in their places, and gives the places of the long ones. */
export function placeShort(
  runner: Runner,
  slots: Convertor[],
  arrived: readonly Item[],
  incoming: PartList,
  rank: number,
): Map<number, Slice> {
  const bySource = new Map(arrived.map((item) => [item.source, item]));
  const long = new Map<number, Slice>();
  for (const [source, slice] of incoming) {
    if (source === rank) continue;
    const { length = 0, bytes } = bySource.get(source) ?? {};
    if (slice.length !== OPEN && slice.length !== length && runner.sound)
      runner.wrongLength(source, length, slice.length);
    if (bytes === undefined && length !== 0) long.set(source, slice);
    else if (bytes === undefined || !runner.sound) continue;
    else if (slice.length === OPEN) slots[slice.slot] = convertorOfParts([bytes]);
    else runner.fill(slots[slice.slot], slice, bytes);
  }
  return long;
}

/** Moves the long parts, and this rank's part for itself. */
export function* deliver(
  runner: Runner,
  group: Team,
  slots: Convertor[],
  sent: readonly Item[],
  arrived: readonly Item[],
  outgoing: PartList,
  incoming: PartList,
): Procedure {
  const { rank } = group;
  const receives = placeShort(runner, slots, arrived, incoming, rank);
  const sends = new Map(
    sent.filter(({ bytes }) => bytes === undefined).map(({ dest }) => [dest, outgoing.get(dest)!]),
  );
  const [from, to] = [outgoing.get(rank), incoming.get(rank)];
  if (from !== undefined && to !== undefined) {
    sends.set(rank, from);
    receives.set(rank, to);
  }
  yield* runner.agree();
  const schedule = group.schedule(undefined, {
    slots: slots.length,
    record: (out) => sparseExchange(out, group, sends, receives),
  });
  yield runner.load(schedule, slots, undefined);
}
