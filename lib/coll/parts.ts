// The collectives that move one part for each rank.

import type { TypedArray } from '../data/typed-array.js';
import { checkRank, show } from '../comm/checks.js';
import { checkNames, refuseArgument } from './arguments.js';
import { agree, butterflyAllgather } from './butterfly.js';
import { ANY_COUNT, type Collective, NO_OP, NO_ROOT, type Rounds } from './collective.js';
import { withEachPeer, withRoot } from './direct.js';
import {
  bytesOf,
  checkArray,
  copy,
  copyOf,
  type ElementType,
  elementTypeOf,
  shareMemory,
} from './element.js';
import { type Layout, LAYOUT_FIELDS, type Partition, partitionOf, runningTotals } from './layout.js';
import { ringAllgather } from './ring.js';
import { agreeOnCounts, type Counts } from './sizes.js';
import { alltoallSlots, gatherSlots, type PartOf, scatterSlots, suitsSlots } from './slots.js';

/** With less than this from the average rank, an allgather's rounds matter more than its extra copy. */
const MIN_RING_PART_BYTES = 8 * 1024;

function partition(
  collective: Collective,
  role: 'data' | 'into',
  whole: TypedArray | undefined,
  type: ElementType,
  layout: Layout | undefined,
): Partition {
  checkArray(collective, role, whole, type);
  const parts = partitionOf(collective, role, whole, collective.size, layout);
  if (role === 'into' && collective.borrowing?.staged)
    parts.counts.forEach((_, rank) => collective.fills(parts.part(rank)));
  return parts;
}

function countsOf(parts: Partition | undefined): Counts {
  return { first: 0, counts: parts?.counts ?? [] };
}

function unpad(slot: Uint8Array, into: TypedArray): void {
  bytesOf(into).set(slot.subarray(0, into.byteLength));
}

function unpadAll(slotOf: PartOf, into: Partition): void {
  into.counts.forEach((_, rank) => unpad(slotOf(rank), into.part(rank)));
}

/** Opens a gather or a scatter. Only the root has the whole, which is the argument called `role`. */
function openRooted(
  collective: Collective,
  role: 'data' | 'into',
  part: TypedArray,
  whole: TypedArray | undefined,
  root: number,
  layout: Layout | undefined,
): Partition | undefined {
  const type = elementTypeOf(collective, role === 'data' ? 'into' : 'data', part);
  checkRank(collective.stack, root, collective.size, 'root');
  checkNames(collective, layout, LAYOUT_FIELDS);
  collective.open(root, NO_OP, type, ANY_COUNT);
  if (collective.rank !== root) return undefined;
  return collective.attempt(() => partition(collective, role, whole, type, layout));
}

export function* gather(
  collective: Collective,
  data: TypedArray,
  into: TypedArray | undefined,
  root: number,
  layout: Layout | undefined,
): Rounds {
  const parts = openRooted(collective, 'into', data, into, root, layout);
  const longest = yield* agreeOnCounts(collective, { first: root, counts: [data.length] }, countsOf(parts));
  const width = longest * data.BYTES_PER_ELEMENT;
  if (suitsSlots(collective, width)) {
    const slotOf = yield* gatherSlots(collective, bytesOf(data), root, width);
    return parts && unpadAll(slotOf, parts);
  }
  if (parts) place(data, parts.part(root));
  const take = (peer: number): void => collective.recv(parts!.part(peer), peer);
  yield* withRoot(collective, root, take, () => collective.send(data, root));
}

export function* scatter(
  collective: Collective,
  data: TypedArray | undefined,
  into: TypedArray,
  root: number,
  layout: Layout | undefined,
): Rounds {
  const parts = openRooted(collective, 'data', into, data, root, layout);
  collective.fills(into);
  const longest = yield* agreeOnCounts(collective, countsOf(parts), { first: root, counts: [into.length] });
  const width = longest * into.BYTES_PER_ELEMENT;
  if (suitsSlots(collective, width)) {
    return unpad(yield* scatterSlots(collective, (rank) => bytesOf(parts!.part(rank)), root, width), into);
  }
  const give = (peer: number): void => collective.send(parts!.part(peer), peer);
  yield* withRoot(collective, root, give, () => collective.recv(into, root));
  if (parts) place(parts.part(root), into);
}

/** Copies a rank's own part, unless the call is in place. */
function place(part: TypedArray, into: TypedArray): void {
  if (part.buffer !== into.buffer || part.byteOffset !== into.byteOffset) copy(part, into);
}

export function* allgather(
  collective: Collective,
  data: TypedArray,
  into: TypedArray,
  layout: Layout | undefined,
): Rounds {
  const { rank, size } = collective;
  const type = elementTypeOf(collective, 'data', data);
  if (layout === undefined) checkArray(collective, 'into', into, type, data.length * size);
  const parts = partition(collective, 'into', into, type, layout);
  collective.open(NO_ROOT, NO_OP, type, ANY_COUNT, parts.counts);
  collective.attempt(() => checkArray(collective, 'data', data, type, parts.counts[rank]));
  collective.vote();
  if (collective.sound) place(data, parts.part(rank));

  const { line } = collective.group.byHost;
  const starts = runningTotals(line.map((member) => parts.counts[member]));
  const startOf = (index: number): number => starts[index];
  if (starts[size] * type.bytes >= size * MIN_RING_PART_BYTES) {
    yield* agree(collective);
    return yield* ringAllgather(collective, parts);
  }
  if (line.every((member, index) => parts.offsets[member] === starts[index])) {
    return yield* butterflyAllgather(collective, into.subarray(0, starts[size]), startOf);
  }
  const { scratch } = collective.group.family;
  const packed = scratch.take(type, starts[size]);
  copy(parts.part(rank), packed, starts[line.indexOf(rank)]);
  yield* butterflyAllgather(collective, packed, startOf);
  line.forEach((member, index) =>
    copy(packed.subarray(starts[index], starts[index + 1]), parts.part(member)),
  );
  scratch.give(packed);
}

export function* alltoall(
  collective: Collective,
  data: TypedArray,
  into: TypedArray,
  layouts: { send: Layout; recv: Layout } | undefined,
): Rounds {
  const { rank } = collective;
  const type = elementTypeOf(collective, 'data', data);
  checkNames(collective, layouts, ['send', 'recv']);
  if (layouts !== undefined && !(layouts?.send && layouts.recv)) {
    refuseArgument(collective, `layouts must be { send, recv }, not ${show(layouts)}`);
  }
  let outgoing = partition(collective, 'data', data, type, layouts?.send);
  const incoming = partition(collective, 'into', into, type, layouts?.recv);
  collective.open(NO_ROOT, NO_OP, type, ANY_COUNT);
  const width = type.bytes * (yield* agreeOnCounts(collective, countsOf(outgoing), countsOf(incoming)));
  if (suitsSlots(collective, width)) {
    return unpadAll(
      yield* alltoallSlots(collective, (dest) => bytesOf(outgoing.part(dest)), width),
      incoming,
    );
  }
  if (shareMemory(data, into)) outgoing = outgoing.over(copyOf(data, type));
  copy(outgoing.part(rank), incoming.part(rank));
  // Passing over empty parts keeps a sparse exchange from connecting every pair of ranks.
  yield* withEachPeer(collective, (dest, source) => {
    if (outgoing.counts[dest] > 0) collective.send(outgoing.part(dest), dest);
    if (incoming.counts[source] > 0) collective.recv(incoming.part(source), source);
  });
}
