import type { TypedArray } from '../data/typed-array.js';
import { FUNCTION_OP } from './ops/op.js';
import { type Reduction, reductionFor } from './ops/reduction.js';
import { checkRank, show } from '../comm/checks.js';
import { refuseArgument } from './arguments.js';
import { agree, butterflyAllreduce } from './butterfly.js';
import { ANY_COUNT, type Collective, NO_ROOT, type Rounds } from './collective.js';
import { withRoot } from './direct.js';
import { checkArray, copy, copyOf, elementTypeOf, INT32, unshifted } from './element.js';
import { halvingAllreduce } from './halving.js';
import { type Layout, nearlyEqualParts, partitionOf } from './layout.js';
import { ringAllgather, ringReduceScatter } from './ring.js';

/** Up to here latency matters more than the bytes that doubling repeats. */
const SHORT_BYTES = 16 * 1024;
/** With less than this for each rank, a ring's many rounds cost more than it saves. */
const MIN_RING_PART_BYTES = 16 * 1024;
/** A ring takes a long array in pieces, so that a part is still in the cache when it is reduced and passed on. */
const MAX_RING_PART_BYTES = 512 * 1024;

function suitsRing(collective: Collective, bytes: number, reduction: Reduction): boolean {
  return (
    reduction.op !== FUNCTION_OP && collective.size > 1 && bytes >= collective.size * MIN_RING_PART_BYTES
  );
}

/** Agrees on the call, and leaves the reduction of every rank's `data` in `into`. */
function reduceEverywhere(
  collective: Collective,
  data: TypedArray,
  into: TypedArray,
  reduction: Reduction,
): Rounds {
  if (suitsRing(collective, data.byteLength, reduction))
    return ringReduce(collective, data, into, reduction, NO_ROOT);
  copy(data, into);
  return reduction.op !== FUNCTION_OP && data.byteLength <= SHORT_BYTES
    ? butterflyAllreduce(collective, collective.group.byHost, into, reduction)
    : stagedAllreduce(collective, into, reduction);
}

function* stagedAllreduce(collective: Collective, data: TypedArray, reduction: Reduction): Rounds {
  const { byHost, byRank } = collective.group;
  const topology = reduction.op === FUNCTION_OP ? byRank : byHost;
  const short = data.byteLength <= SHORT_BYTES;
  if (!short || topology !== byHost) yield* agree(collective);
  yield* (short ? butterflyAllreduce : halvingAllreduce)(collective, topology, data, reduction);
  // The function may have thrown on another rank.
  if (reduction.op === FUNCTION_OP) yield* agree(collective);
}

/** A reduce-scatter, then an allgather or, given a root, a gather. Only ranks that get the result have `into`. */
function* ringReduce(
  collective: Collective,
  data: TypedArray,
  into: TypedArray | undefined,
  reduction: Reduction,
  root: number,
): Rounds {
  const { rank, size } = collective;
  const { scratch } = collective.group.family;
  const input = into ? unshifted(data, into, reduction.type) : data;
  const pieceLength = (size * MAX_RING_PART_BYTES) / reduction.type.bytes;
  yield* agree(collective);
  for (let start = 0; start < input.length; start += pieceLength) {
    const parts = nearlyEqualParts(input.subarray(start, start + pieceLength), size);
    const results = into && parts.over(into.subarray(start, start + pieceLength));
    const mine = results?.part(rank) ?? scratch.take(reduction.type, parts.counts[rank]);
    yield* ringReduceScatter(collective, parts, mine, reduction);
    if (root === NO_ROOT) yield* ringAllgather(collective, results!);
    else {
      const take = (peer: number): void => collective.recv(results!.part(peer), peer);
      yield* withRoot(collective, root, take, () => collective.send(mine, root));
    }
    if (!results) scratch.give(mine);
  }
}

function checkedReduction(collective: Collective, data: TypedArray, op: unknown): Reduction {
  return reductionFor(collective, elementTypeOf(collective, 'data', data), op);
}

/** Checks and opens a call in which every rank has an `into` like its `data`. */
export function openReduction(
  collective: Collective,
  data: TypedArray,
  into: TypedArray,
  op: unknown,
): Reduction {
  const reduction = checkedReduction(collective, data, op);
  checkArray(collective, 'into', into, reduction.type, data.length);
  collective.open(NO_ROOT, reduction.op, reduction.type, data.length);
  collective.fills(into);
  return reduction;
}

export function allreduce(collective: Collective, data: TypedArray, into: TypedArray, op: unknown): Rounds {
  return reduceEverywhere(collective, data, into, openReduction(collective, data, into, op));
}

export function* reduce(
  collective: Collective,
  data: TypedArray,
  into: TypedArray | undefined,
  op: unknown,
  root: number,
): Rounds {
  const { rank, size } = collective;
  const reduction = checkedReduction(collective, data, op);
  checkRank(collective.stack, root, size, 'root');
  collective.open(root, reduction.op, reduction.type, data.length);
  if (rank === root)
    collective.attempt(() => checkArray(collective, 'into', into, reduction.type, data.length));
  collective.vote();
  const result = rank === root && collective.sound ? into : undefined;
  if (result) collective.fills(result);
  if (suitsRing(collective, data.byteLength, reduction))
    return yield* ringReduce(collective, data, result, reduction, root);
  const { scratch } = collective.group.family;
  const work = result ?? scratch.take(reduction.type, data.length);
  yield* reduceEverywhere(collective, data, work, reduction);
  if (!result) scratch.give(work);
}

export function* reduceScatter(
  collective: Collective,
  data: TypedArray,
  into: TypedArray,
  op: unknown,
  layout: Layout | undefined,
): Rounds {
  const { rank, size } = collective;
  const reduction = checkedReduction(collective, data, op);
  const parts = partitionOf(collective, 'data', data, size, layout);
  const result = into === data ? data.subarray(0, parts.counts[rank]) : into;
  checkArray(collective, 'into', result, reduction.type, parts.counts[rank]);
  collective.open(NO_ROOT, reduction.op, reduction.type, ANY_COUNT, parts.counts);
  collective.fills(result);

  const total = parts.counts.reduce((a, b) => a + b);
  if (suitsRing(collective, total * reduction.type.bytes, reduction)) {
    yield* agree(collective);
    return yield* ringReduceScatter(collective, parts, result, reduction);
  }
  const { scratch } = collective.group.family;
  const packed = partitionOf(collective, 'into', scratch.take(reduction.type, total), size, {
    counts: parts.counts,
  });
  for (let owner = 0; owner < size; owner++) copy(parts.part(owner), packed.part(owner));
  yield* reduceEverywhere(collective, packed.whole, packed.whole, reduction);
  copy(packed.part(rank), result);
  scratch.give(packed.whole);
}

const NO_LOCATION = 2 ** 31 - 1;

/** Finds the extremes, and then the lowest location among the ranks that hold each. */
export function* allreduceLoc(
  collective: Collective,
  data: TypedArray,
  into: TypedArray,
  op: unknown,
  locations: Int32Array | undefined,
): Rounds<Int32Array> {
  const { rank } = collective;
  if (op !== 'min' && op !== 'max') refuseArgument(collective, `op must be 'min' or 'max', not ${show(op)}`);
  if (locations !== undefined) checkArray(collective, 'locations', locations, INT32, data?.length);
  const reduction = openReduction(collective, data, into, op);
  const mine = copyOf(data, reduction.type);
  const found = locations ? new Int32Array(locations) : new Int32Array(mine.length).fill(rank);
  yield* reduceEverywhere(collective, mine, into, reduction);
  for (let i = 0; i < found.length; i++) if (!Object.is(mine[i], into[i])) found[i] = NO_LOCATION;
  yield* reduceEverywhere(collective, found, found, reductionFor(collective, INT32, 'min'));
  return found;
}
