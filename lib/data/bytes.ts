export const NO_BYTES: Uint8Array = new Uint8Array(0);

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
    for (let i = 0; i < length; i++) to[toOffset + i] = from[fromOffset + i];
  } else if (length === from.length) {
    to.set(from, toOffset);
  } else {
    to.set(new Uint8Array(from.buffer, from.byteOffset + fromOffset, length), toOffset);
  }
}
