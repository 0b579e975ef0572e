// Access to a ring's words.

/** Up to these lengths a loop beats `set` of a whole array, and making a view to `set` from. */
const enum LoopBeats {
  Set = 24,
  View = 96,
}

const X64 = process.arch === 'x64';
const FENCE = new Int32Array(new ArrayBuffer(4));

/** Loads before all later accesses. On x86-64 every load does, and an Atomics call would add 8 ns. */
export const acquire: (words: Int32Array, at: number) => number = X64
  ? (words, at) => words[at]
  : Atomics.load;

/**
 * Stores after all earlier accesses. On x86-64 every store does, and a plain one goes out with the rest of its line,
 * before the polling reader takes that back.
 */
export const release: (words: Int32Array, at: number, value: number) => void = X64
  ? (words, at, value) => void (words[at] = value)
  : Atomics.store;

/** Keeps an earlier `release` before a later `acquire`, which Atomics calls are anyway. */
export const fence: () => void = X64 ? () => void Atomics.store(FENCE, 0, 0) : () => {};

/** Written out, which takes less than half the time of a loop. */
export function writeHeader(header: Int32Array, words: Int32Array, at: number): void {
  words[at] = header[0];
  words[at + 1] = header[1];
  words[at + 2] = header[2];
  words[at + 3] = header[3];
  words[at + 4] = header[4];
  words[at + 5] = header[5];
  words[at + 6] = header[6];
  words[at + 7] = header[7];
  words[at + 8] = header[8];
  words[at + 9] = header[9];
  words[at + 10] = header[10];
}

/** Copies a payload to `words[at]`, of which `bytes` is another view. */
export function writePayload(
  payload: Uint8Array,
  offset: number,
  length: number,
  words: Int32Array,
  bytes: Uint8Array,
  at: number,
): void {
  const whole = length === payload.length;
  if (length <= (whole ? LoopBeats.Set : LoopBeats.View))
    packWords(payload, offset, offset + length, words, at);
  else bytes.set(whole ? payload : payload.subarray(offset, offset + length), at << 2);
}

/** Little-endian, as both supported processors are. */
function packWords(payload: Uint8Array, i: number, end: number, words: Int32Array, at: number): void {
  for (; i + 4 <= end; i += 4) {
    words[at++] = payload[i] | (payload[i + 1] << 8) | (payload[i + 2] << 16) | (payload[i + 3] << 24);
  }
  if (i === end) return;
  words[at] = payload[i] | (i + 1 < end ? payload[i + 1] << 8 : 0) | (i + 2 < end ? payload[i + 2] << 16 : 0);
}
