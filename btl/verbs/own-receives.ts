import type { FramePool } from './frames.js';
import { Address, addresses, type ConnectionHandle, native, request, Request, type Size } from './native.js';
import type { BufferShape } from './plan.js';

// V8 would look it up in a hash table at every call.
const { postReceive } = native;

/** Returns of credit take small buffers too: up to two for each size, and the greeting. */
const NOTES = [5, 0];

/** By Size, how many receive buffers a connection has where it shares none. */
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
    addresses[Address.Connection] = connection;
    addresses[Address.Memory] = this.pool.memory;
    request[Request.Size] = size;
    request[Request.Offset] = start;
    request[Request.Length] = this.sizes[size].bytes;
    postReceive();
    return request[Request.Result];
  }
}
