// Logarithmic gather, scatter and alltoall for short parts. Each part travels in a slot of one agreed width,
// so a rank that passes parts on need not know their lengths. What comes back is padded to that width.
import { butterflyAllgather } from './butterfly.js';
import type { Collective, Rounds } from './collective.js';
import { floorPowerOfTwo } from './topology.js';

/** The longest part, in bytes, that is worth forwarding through other ranks. */
export const MAX_SLOT_BYTES = 1024;

/** Gives the bytes for, or from, a rank. */
export type PartOf = (rank: number) => Uint8Array;

class Slots {
  readonly bytes: Uint8Array;

  constructor(
    count: number,
    private readonly width: number,
  ) {
    this.bytes = new Uint8Array(count * width);
  }

  get(first: number, count: number = 1): Uint8Array {
    return this.bytes.subarray(first * this.width, (first + count) * this.width);
  }

  set(slot: number, part: Uint8Array): void {
    this.bytes.set(part, slot * this.width);
  }
}

/** This rank's node of a binomial tree over `byHost`. A subtree's ranks are consecutive from its top. */
class Subtree {
  readonly slots: Slots;
  readonly parent: number | undefined;
  /** From the nearest, and smallest, to the furthest. */
  readonly children: { rank: number; slots: Uint8Array }[] = [];
  readonly slotOf: (rank: number) => number;

  constructor({ group, size }: Collective, root: number, width: number) {
    const line = group.byHost;
    this.slotOf = (rank) => (line.placeOf(rank) - line.placeOf(root) + size) % size;
    const node = this.slotOf(group.rank);
    const reach = node === 0 ? 2 * floorPowerOfTwo(size) : node & -node;
    const members = Math.min(reach, size - node);
    this.slots = new Slots(members, width);
    this.parent = node === 0 ? undefined : line.at(line.place - reach);
    for (let distance = 1; distance < members; distance *= 2) {
      this.children.push({ rank: line.at(line.place + distance), slots: this.slots.get(distance, distance) });
    }
  }
}

/** The result holds at the root alone. */
export function* gatherSlots(
  collective: Collective,
  part: Uint8Array,
  root: number,
  width: number,
): Rounds<PartOf> {
  const { slots, parent, children, slotOf } = new Subtree(collective, root, width);
  slots.set(0, part);
  for (const child of children) collective.recv(child.slots, child.rank);
  yield;
  if (parent !== undefined) collective.send(slots.bytes, parent);
  yield;
  collective.stopUnlessSound();
  return (rank) => slots.get(slotOf(rank));
}

/** Calls `partOf` at the root alone. */
export function* scatterSlots(
  collective: Collective,
  partOf: PartOf,
  root: number,
  width: number,
): Rounds<Uint8Array> {
  const { slots, parent, children, slotOf } = new Subtree(collective, root, width);
  if (parent !== undefined) collective.recv(slots.bytes, parent);
  else for (let rank = 0; rank < collective.size; rank++) slots.set(slotOf(rank), partOf(rank));
  yield;
  for (const child of children.reverse()) collective.send(child.slots, child.rank);
  yield;
  collective.stopUnlessSound();
  return slots.get(0);
}

export function* allgatherSlots(collective: Collective, part: Uint8Array, width: number): Rounds<PartOf> {
  const line = collective.group.byHost;
  const slots = new Slots(collective.size, width);
  slots.set(line.place, part);
  yield* butterflyAllgather(collective, slots.bytes, (place) => place * width);
  return (rank) => slots.get(line.placeOf(rank));
}

/** Bruck's algorithm: slot `d` holds a part that has `d` ranks to go in all, and moves once for each bit of `d`. */
export function* alltoallSlots(collective: Collective, partOf: PartOf, width: number): Rounds<PartOf> {
  const { rank, size } = collective;
  const slots = new Slots(size, width);
  const journeys = Array.from({ length: size }, (_, journey) => journey);
  for (const journey of journeys) slots.set(journey, partOf((rank + journey) % size));
  for (let hop = 1; hop < size; hop *= 2) {
    const moving = journeys.filter((journey) => journey & hop);
    const [outgoing, incoming] = [new Slots(moving.length, width), new Slots(moving.length, width)];
    moving.forEach((journey, index) => outgoing.set(index, slots.get(journey)));
    collective.send(outgoing.bytes, (rank + hop) % size);
    collective.recv(incoming.bytes, (rank - hop + size) % size);
    yield;
    moving.forEach((journey, index) => slots.set(journey, incoming.get(index)));
  }
  collective.stopUnlessSound();
  return (source) => slots.get((rank - source + size) % size);
}

/** Below this many ranks, sending each part straight to its owner takes no longer than a tree. */
const MIN_FORWARDING_RANKS = 6;

export function suitsSlots({ size }: Collective, longestBytes: number): boolean {
  return size >= MIN_FORWARDING_RANKS && longestBytes <= MAX_SLOT_BYTES;
}
