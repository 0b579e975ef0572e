// The keys that end an RTS, each after a byte that gives its length.
import { MAX_KEY_BYTES, type Region } from '../../../btl/btl.js';
import { copyBytes, copyOf } from '../../base/bytes.js';
import { Limit } from '../wire.js';

export const MAX_KEYS_BYTES: number = Limit.Keys * (1 + MAX_KEY_BYTES);

/** Gives the offset of their end. */
export function writeKeys(regions: readonly Region[], to: Uint8Array, at: number): number {
  for (const { key } of regions) {
    to[at] = key.length;
    copyBytes(key, 0, to, at + 1, key.length);
    at += 1 + key.length;
  }
  return at;
}

/** Undefined if they are malformed. */
export function readKeys(bytes: Uint8Array, at: number, end: number): Uint8Array[] | undefined {
  const keys = [];
  for (; at < end; at += 1 + bytes[at]) {
    if (keys.length === Limit.Keys || bytes[at] > MAX_KEY_BYTES || at + bytes[at] >= end) return undefined;
    keys.push(copyOf(bytes, at + 1, bytes[at]));
  }
  return keys;
}
