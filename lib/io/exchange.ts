// Two-phase I/O. Where boxes have short runs in the file, each rank takes a stretch of its tiles, and in each round
// moves one whole tile to or from the disk and trades its pieces with the ranks whose boxes they lie in.
import { sparseExchange } from '../coll/algorithms/direct.js';
import type { Procedure } from '../coll/runner.js';
import { type Slice, sliceOf, Slot } from '../coll/schedule.js';
import { type Convertor, convertorOf, NO_DATA } from '../data/convertor.js';
import { subarray } from '../data/section.js';
import type { FileCall } from './file-call.js';
import { intersect, offsetOf, type Region, runBytesOf, type Tiling, volumeOf } from './regions.js';

/** What a rank buffers of a file, so that it stays in the cache. */
export const TILE_BYTES = 2 ** 21;
/** More where ranks trade, since they wait for each other once a tile. */
export const TRADED_TILE_BYTES = 2 ** 23;
/** The most that one job moves in place. A call that fails has to wait for it. */
export const JOB_BYTES = 2 ** 28;

/** By peer. */
export type Pieces = Map<number, Region>;

export interface Turn {
  /** This rank's, if it has one that any box meets. */
  readonly tile: Region | undefined;
  /** The pieces of the tile that lie in each rank's box. */
  readonly ofTile: Pieces;
  /** The pieces of this rank's box that lie in each rank's tile. */
  readonly ofBox: Pieces;
}

export function countRuns(boxes: readonly Region[], whole: Region): number {
  return boxes.reduce((runs, box) => runs + (volumeOf(box) && volumeOf(box) / runBytesOf(box, whole)), 0);
}

export function* turnsOf(tiling: Tiling, boxes: readonly Region[], rank: number): Generator<Turn> {
  const firstOf = (owner: number): number => Math.ceil((owner * tiling.count) / boxes.length);
  const piecesOf = (pieceOf: (peer: number) => Region | undefined): Pieces =>
    new Map(boxes.map((_, peer) => [peer, pieceOf(peer)!] as const).filter(([, piece]) => piece));
  for (let round = 0; round < firstOf(1); round++) {
    const tiles = boxes.map((_, owner) =>
      firstOf(owner) + round < firstOf(owner + 1) ? tiling.tile(firstOf(owner) + round) : undefined,
    );
    const tile = tiles[rank];
    const ofTile = piecesOf((peer) => tile && intersect(tile, boxes[peer]));
    const ofBox = piecesOf((peer) => tiles[peer] && intersect(tiles[peer], boxes[rank]));
    yield { tile: ofTile.size > 0 ? tile : undefined, ofTile, ofBox };
  }
}

/** A piece of a buffer that holds `held`. */
export function partOf(buffer: Uint8Array, held: Region, piece: Region): Convertor {
  const start = piece.start.map((from, axis) => from - held.start[axis]);
  return convertorOf(subarray(buffer, { shape: held.size, start, size: piece.size }));
}

/** The buffers of one exchange. */
export class Trade {
  private readonly slots: Convertor[];

  constructor(private readonly call: FileCall) {
    this.slots = [call.data, NO_DATA, NO_DATA];
  }

  /** Pieces that are each one run of the program's array, which holds `box`. */
  inData(pieces: Pieces, box: Region): Map<number, Slice> {
    return slicesOf(pieces, (piece) => sliceOf(Slot.Data, volumeOf(piece), offsetOf(piece, box)));
  }

  inBuffer(pieces: Pieces, buffer: Uint8Array, held: Region): Map<number, Slice> {
    return slicesOf(pieces, (piece) => {
      const part = partOf(buffer, held, piece);
      return sliceOf(this.slots.push(part) - 1, part.length);
    });
  }

  *run(outgoing: Map<number, Slice>, incoming: Map<number, Slice>): Procedure {
    const { call, slots } = this;
    const schedule = call.group.schedule(undefined, {
      slots: slots.length,
      record: (out) => sparseExchange(out, call.group, outgoing, incoming),
    });
    yield* call.communicate(schedule, slots);
  }
}

function slicesOf(pieces: Pieces, sliceFor: (piece: Region) => Slice): Map<number, Slice> {
  return new Map(Array.from(pieces, ([peer, piece]) => [peer, sliceFor(piece)]));
}
