// What runRanks tells its ranks.
import { decode, encode } from '../values/codec.js';

export const ORDER_VARIABLE = 'RUN_RANKS_ORDER';
/** Linux lets a variable have 128 KiB, and base64 adds a third. */
export const MAX_INLINE_BYTES = 64 * 1024;

export interface Order {
  /** The URL of the module. */
  readonly program: string;
  /** Marks the lines that carry outcomes. */
  readonly token: string;
  /** In base64. Arguments that are too long for a variable come on rank 0's stdin. */
  readonly args?: string;
}

export function toBytes(value: unknown): Buffer {
  return Buffer.from(encode(value, Infinity)[0]);
}

export function fromBytes<T>(bytes: Uint8Array): T {
  return decode([new Uint8Array(bytes)]) as T;
}
