import type { FramePool } from './frames.js';
import { type ConnectionHandle, native, type Size } from './native.js';
import type { BufferShape } from './plan.js';

/** Returns of credit take small buffers too: up to two for each size, and the greeting. */
const NOTES = [5, 0];

/** By Size, how many receive buffers a connection has where its adapter shares none. */
export function ownReceiveCounts(credits: readonly number[]): number[] {
  return credits.map((count, size) => count + NOTES[size]);
}

/** Those buffers, end to end. */
export class OwnReceives {
  constructor(
    readonly pool: FramePool,
    private readonly sizes: readonly BufferShape[],
  ) {}

  /** Gives an errno on failure, as does `post`. */
  postAll(connection: ConnectionHandle, counts: readonly number[]): number {
    let result = 0;
    let start = 0;
    for (const [size, count] of counts.entries()) {
      for (let index = 0; index < count && result === 0; index++, start += this.sizes[size].bytes)
        result = this.post(connection, size, start);
    }
    return result;
  }

  post(connection: ConnectionHandle, size: Size, start: number): number {
    return native.postReceive(connection, size, this.pool.memory, start, this.sizes[size].bytes);
  }
}
