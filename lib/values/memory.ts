// The buffers of a state. Each comes back once, at its own length, so that its views overlap as they did.
import { viewsOf } from '../base/bytes.js';
import { alloc, isAllocated } from '../base/alloc.js';
import { types } from 'node:util';
import { makeBuffer, maxLengthOf } from './views.js';

const enum Origin {
  Plain,
  Shared,
  Allocated,
}

export type SavedBuffer = readonly [
  origin: Origin,
  length: number,
  maxLength: number | undefined,
  pieces: readonly (readonly [offset: number, bytes: Uint8Array])[],
];

/** Every version of Node can read a piece this long. */
const PIECE_BYTES = 2 ** 32;

type Range = [start: number, end: number];

/** Collects the bytes that a state covers. The rest of a buffer may be a stranger's, as in Node's pool of Buffers. */
export class Memory {
  private readonly buffers: Map<ArrayBufferLike, { number: number; ranges: Range[] }> = new Map();

  /** Gives the buffer's number. */
  cover(buffer: ArrayBufferLike, offset: number, length: number): number {
    let entry = this.buffers.get(buffer);
    if (entry === undefined) this.buffers.set(buffer, (entry = { number: this.buffers.size, ranges: [] }));
    entry.ranges.push([offset, offset + length]);
    return entry.number;
  }

  /** The pieces are views, not copies. */
  save(): SavedBuffer[] {
    return Array.from(this.buffers, ([buffer, { ranges }]) => [
      types.isSharedArrayBuffer(buffer)
        ? Origin.Shared
        : isAllocated(buffer)
          ? Origin.Allocated
          : Origin.Plain,
      buffer.byteLength,
      maxLengthOf(buffer),
      merged(ranges)
        .flatMap(([start, end]) => viewsOf(buffer, start, end - start, PIECE_BYTES))
        .map((bytes) => [bytes.byteOffset, bytes]),
    ]);
  }
}

function merged(ranges: Range[]): Range[] {
  const runs: Range[] = [];
  for (const [start, end] of ranges.sort((a, b) => a[0] - b[0])) {
    const last = runs.at(-1);
    if (last !== undefined && start <= last[1]) last[1] = Math.max(last[1], end);
    else runs.push([start, end]);
  }
  return runs;
}

/** A piece that is a whole plain buffer is taken over. */
export function restoreBuffer([origin, length, maxLength, pieces]: SavedBuffer): ArrayBufferLike {
  if (origin === Origin.Plain && maxLength === undefined && pieces[0]?.[1].length === length)
    return pieces[0][1].buffer;
  const buffer =
    origin === Origin.Allocated
      ? alloc(Uint8Array, length).buffer
      : makeBuffer(length, maxLength, origin === Origin.Shared);
  for (const [offset, bytes] of pieces) new Uint8Array(buffer, offset, bytes.length).set(bytes);
  return buffer;
}
