// Which algorithm a call takes. The order of a reduction depends on the ranks, their hosts and the length, and never on the board.
import { cut, OPEN, type Recorder, type Slice, sliceOf, Slot } from '../schedule.js';
import { RADIX, type Places, type Route, type Topology } from '../topology.js';
import { directBcast, directExchange, directReduceScatter, none, only, type Seat } from './direct.js';
import { halvingAllreduce } from './halving.js';
import { type PartOf, pipelineBcast, ringAllgather, ringReduceScatter } from './ring.js';
import { directScan, doublingScan, pipelineScan, type Prefix } from './scan.js';
import { type RangeOf, treeAllgather, treeAllreduce, treeBcast, treeReduce, treeScatter } from './tree.js';

const KIB = 1024;

/** In bytes. */
export const THRESHOLDS = {
  /** Up to here a reduction's latency matters more than the bytes that a tree repeats. */
  shortReduction: 16 * KIB,
  /** Up to here every rank of a few on a board reduces everything itself, in one step. */
  flatReduction: 4 * KIB,
  shortBcast: 64 * KIB,
  /** With less than this for each rank, a ring's many steps cost more than it saves. */
  ringReductionPart: 16 * KIB,
  ringAllgatherPart: 8 * KIB,
  /** The longest part that is worth forwarding through other ranks. */
  forwardedPart: KIB,
  /** A pipeline takes a step for each piece and one more for each rank, so it needs four such pieces a rank. */
  shortestPiece: 16 * KIB,
  /** Long data goes in pieces, so that one is still in the cache when it is reduced and passed on. */
  longestPiece: 512 * KIB,
} as const;

/** A communicator, as the algorithms see it. */
export interface Ranks extends Seat {
  /** The line that crosses between hosts least often. */
  readonly byHost: Topology;
  /** The line for operators that do not commute. */
  readonly byRank: Topology;
  /** In rank order, each rank a cluster of its own. */
  readonly flat: Topology;
  /** Whether they all share one board. */
  readonly onBoard: boolean;
}

export interface Reducing {
  readonly data: Slice;
  /** It may be `data`. */
  readonly into: Slice;
  readonly elementBytes: number;
  readonly commutes: boolean;
}

function isFewOnAHost({ size, byHost }: Ranks): boolean {
  return size <= RADIX && byHost.clusters === 1;
}

function suitsRing({ size }: Ranks, bytes: number, commutes: boolean): boolean {
  return commutes && size > 1 && bytes >= size * THRESHOLDS.ringReductionPart;
}

/** Undefined if the data is too short for a pipeline. */
function pipelinePiece({ size }: Ranks, bytes: number): number | undefined {
  const { shortestPiece, longestPiece } = THRESHOLDS;
  return Math.min(Math.floor(bytes / (4 * size * shortestPiece)) * shortestPiece, longestPiece) || undefined;
}

function routeToAll(ranks: Ranks, line: Topology, bytes: number): Route {
  const flat = ranks.onBoard && bytes !== OPEN && bytes <= THRESHOLDS.flatReduction;
  return line.routeToAll(flat ? RADIX : 2);
}

/** Parts that differ in length by one element at most. */
function evenParts(whole: Slice, size: number, elementBytes: number): PartOf {
  const startOf = (rank: number): number =>
    Math.floor((rank * (whole.length / elementBytes)) / size) * elementBytes;
  return (rank) => cut(whole, startOf(rank), startOf(rank + 1));
}

export function barrier(out: Recorder, ranks: Ranks): void {
  const nothing = sliceOf(Slot.Data, 0);
  treeAllreduce(out, routeToAll(ranks, ranks.byHost, 0), ranks.rank, nothing, nothing);
}

function suitsTreeBcast(ranks: Ranks, bytes: number): boolean {
  if (ranks.size <= 2 || bytes <= THRESHOLDS.shortBcast) return true;
  return ranks.size <= RADIX && !ranks.onBoard && pipelinePiece(ranks, bytes) === undefined;
}

export function bcast(out: Recorder, ranks: Ranks, data: Slice, root: number): void {
  const { rank, size, byHost } = ranks;
  if (suitsTreeBcast(ranks, data.length)) return treeBcast(out, byHost.routeTo(root), rank, data);
  if (ranks.onBoard) return directBcast(out, ranks, root, data);
  const piece = pipelinePiece(ranks, data.length);
  if (piece !== undefined) return pipelineBcast(out, byHost, root, data, piece);
  // The allgather writes every part but a rank's own, and the root's data may be in use elsewhere.
  const whole = rank === root ? out.workspace.take(data.length) : data;
  const width = Math.ceil(data.length / size);
  const rangeOf: RangeOf = ({ start, end }) => cut(whole, start * width, end * width);
  out.copy(data, whole);
  treeScatter(out, byHost.routeTo(root), rank, rangeOf);
  treeAllgather(out, (byHost.clusters === 1 ? ranks.flat : byHost).routeToAll(2), rank, rangeOf, size);
}

export function allreduce(out: Recorder, ranks: Ranks, reducing: Reducing): void {
  const { rank, size } = ranks;
  const { data, into, elementBytes, commutes } = reducing;
  const line = commutes ? ranks.byHost : ranks.byRank;
  const few = isFewOnAHost(ranks);
  if (data.length <= (few && ranks.onBoard ? THRESHOLDS.flatReduction : THRESHOLDS.shortReduction))
    return treeAllreduce(out, routeToAll(ranks, line, data.length), rank, data, into);
  if (size === 2 && ranks.onBoard) {
    // Halving would move as many bytes, in twice the steps.
    return out.inPieces(data.length, THRESHOLDS.longestPiece, (start, end) =>
      treeAllreduce(out, line.routeToAll(2), rank, cut(data, start, end), cut(into, start, end)),
    );
  }
  if (few || suitsRing(ranks, data.length, commutes)) return reduceInParts(out, ranks, reducing, undefined);
  halvingAllreduce(
    out,
    (line.clusters === 1 ? ranks.flat : line).routeToAll(2),
    rank,
    data,
    into,
    elementBytes,
  );
}

/** Only the root's `into` counts. */
export function reduce(out: Recorder, ranks: Ranks, reducing: Reducing, root: number): void {
  const { rank, size } = ranks;
  const { data, into, commutes } = reducing;
  const route = (commutes ? ranks.byHost : ranks.byRank).routeTo(root);
  if (data.length <= THRESHOLDS.shortReduction)
    return treeReduce(out, route, rank, data, rank === root ? into : undefined);
  // A root on a board reduces chunks as fast as the others write them.
  const streams = size === 2 || (isFewOnAHost(ranks) && ranks.onBoard);
  if (!streams && (isFewOnAHost(ranks) || suitsRing(ranks, data.length, commutes)))
    return reduceInParts(out, ranks, reducing, root);
  out.inPieces(data.length, THRESHOLDS.longestPiece, (start, end) =>
    treeReduce(out, route, rank, cut(data, start, end), rank === root ? cut(into, start, end) : undefined),
  );
}

/** A reduce-scatter, then an allgather or, given a root, a gather. */
function reduceInParts(out: Recorder, ranks: Ranks, reducing: Reducing, root: number | undefined): void {
  const { rank, size } = ranks;
  const { data, into, elementBytes } = reducing;
  const few = isFewOnAHost(ranks);
  const gets = root === undefined || root === rank;
  out.inPieces(data.length, size * THRESHOLDS.longestPiece, (start, end) => {
    const parts = evenParts(cut(data, start, end), size, elementBytes);
    const results = evenParts(cut(into, start, end), size, elementBytes);
    const mine = gets ? results(rank) : out.workspace.take(parts(rank).length);
    if (few) directReduceScatter(out, ranks, parts, mine);
    else ringReduceScatter(out, ranks.byHost, parts, mine);
    if (root !== undefined) directExchange(out, ranks, only(root, mine), gets ? results : none);
    else if (few) directExchange(out, ranks, () => mine, results);
    else ringAllgather(out, ranks.byHost, results);
  });
}

/** `data` holds the parts, and `into` this rank's result. */
export function reduceScatter(out: Recorder, ranks: Ranks, reducing: Reducing, partOf: PartOf): void {
  const { rank, size, byHost } = ranks;
  const { into, commutes } = reducing;
  const lengths = byHost.line.map((member) => partOf(member).length);
  const total = lengths.reduce((a, b) => a + b);
  const few = isFewOnAHost(ranks);
  if (few || suitsRing(ranks, total, commutes)) {
    const longest = lengths.reduce((a, b) => Math.max(a, b));
    return out.inPieces(longest, THRESHOLDS.longestPiece, (start, end) => {
      const pieces: PartOf = (member) => cut(partOf(member), start, end);
      if (few) directReduceScatter(out, ranks, pieces, cut(into, start, end));
      else ringReduceScatter(out, byHost, pieces, cut(into, start, end));
    });
  }
  const packed = out.workspace.take(total);
  const { packedPartOf } = packedInLine(packed, byHost, partOf);
  for (let owner = 0; owner < size; owner++) out.copy(partOf(owner), packedPartOf(owner));
  out.endStep();
  allreduce(out, ranks, { ...reducing, data: packed, into: packed });
  out.copy(packedPartOf(rank), into);
}

/** The same parts, end to end in the order of the line. */
function packedInLine(
  packed: Slice,
  line: Topology,
  partOf: PartOf,
): { rangeOf: RangeOf; packedPartOf: PartOf } {
  const starts = [0];
  for (const member of line.line) starts.push(starts.at(-1)! + partOf(member).length);
  const rangeOf = ({ start, end }: Places): Slice => cut(packed, starts[start], starts[end]);
  const packedPartOf: PartOf = (rank) => rangeOf({ start: line.placeOf(rank), end: line.placeOf(rank) + 1 });
  return { rangeOf, packedPartOf };
}

export function scan(out: Recorder, ranks: Ranks, prefix: Prefix): void {
  const { length } = prefix.data;
  const piece = pipelinePiece(ranks, length);
  if (length === OPEN || (ranks.size > RADIX && piece === undefined)) doublingScan(out, ranks, prefix);
  else if (length <= THRESHOLDS.flatReduction || ranks.size <= 2) directScan(out, ranks, prefix);
  else pipelineScan(out, ranks, prefix, piece ?? 4 * THRESHOLDS.shortestPiece);
}

/** `whole` holds the parts, and `data` this rank's. */
export function allgather(out: Recorder, ranks: Ranks, data: Slice, whole: Slice, partOf: PartOf): void {
  const { rank, size, byHost } = ranks;
  const total = byHost.line.reduce((sum, member) => sum + partOf(member).length, 0);
  const long = total >= size * THRESHOLDS.ringAllgatherPart;
  if (size <= 2 || (ranks.onBoard && (size <= RADIX || long)))
    return directExchange(out, ranks, () => data, partOf);
  const inLine = packedInLine(whole, byHost, partOf);
  const inPlace =
    long || byHost.line.every((member) => inLine.packedPartOf(member).offset === partOf(member).offset);
  const { rangeOf, packedPartOf } = inPlace
    ? inLine
    : packedInLine(out.workspace.take(total), byHost, partOf);
  out.copy(data, (inPlace ? partOf : packedPartOf)(rank));
  out.endStep();
  if (long) return ringAllgather(out, byHost, partOf);
  treeAllgather(out, routeToAll(ranks, byHost, total), rank, rangeOf, size);
  if (!inPlace) for (let owner = 0; owner < size; owner++) out.copy(packedPartOf(owner), partOf(owner));
}
