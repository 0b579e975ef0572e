export const NO_BYTES: Uint8Array = new Uint8Array(0);

/**
 * The same size, as a small integer if it can be one. V8 may hold any number as a float, as when it has been in an array
 * of numbers, and one such size makes every field that it reaches hold floats, and recompiles the message path.
 */
export function asSize(size: number): number {
  return size <= 0x3fffffff ? size | 0 : size;
}

// Below this, a loop beats the view that `set` needs.
const LOOP_BYTES = 48;

export function copyBytes(
  from: Uint8Array,
  fromOffset: number,
  to: Uint8Array,
  toOffset: number,
  length: number,
): void {
  if (length <= LOOP_BYTES) {
    copyFew(from, fromOffset, to, toOffset, toOffset + length);
  } else if (length === from.length) {
    to.set(from, toOffset);
  } else {
    to.set(new Uint8Array(from.buffer, from.byteOffset + fromOffset, length), toOffset);
  }
}

/** Node 20's limit on a Uint8Array. Wider elements can fill a larger buffer. */
export const MAX_VIEW_BYTES = 2 ** 32;

/** A range of any length, as views end to end. */
export function viewsOf(
  buffer: ArrayBufferLike,
  start: number,
  length: number,
  most: number = MAX_VIEW_BYTES,
): Uint8Array[] {
  const views = [];
  for (let at = 0; at < length; at += most)
    views.push(new Uint8Array(buffer, start + at, Math.min(most, length - at)));
  return views;
}

/** How far into their memory the buffers of each kind start. */
export const enum Skew {
  Pool = 1088,
  Socket = 2112,
}

/**
 * A buffer to stage payloads in. malloc starts long buffers at nearly the same place in a page, and AMD's Zen 3 copies
 * at a quarter of its speed to one that is 1 to 31 bytes further in than the source.
 */
export function skewedBytes(length: number, skew: Skew): Uint8Array {
  return length < 4096 ? new Uint8Array(length) : new Uint8Array(new ArrayBuffer(skew + length), skew);
}

/** For a few bytes, `slice` takes several times as long. */
export function copyOf(bytes: Uint8Array, offset: number, length: number): Uint8Array {
  const copy = new Uint8Array(length);
  copyBytes(bytes, offset, copy, 0, length);
  return copy;
}

/** V8 checks both arrays afresh on each turn of a loop, so a turn takes eight bytes. */
function copyFew(from: Uint8Array, i: number, to: Uint8Array, at: number, end: number): void {
  for (; at + 8 <= end; at += 8, i += 8) {
    to[at] = from[i];
    to[at + 1] = from[i + 1];
    to[at + 2] = from[i + 2];
    to[at + 3] = from[i + 3];
    to[at + 4] = from[i + 4];
    to[at + 5] = from[i + 5];
    to[at + 6] = from[i + 6];
    to[at + 7] = from[i + 7];
  }
  while (at < end) to[at++] = from[i++];
}
