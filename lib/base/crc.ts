import { nativeModule } from './addon.js';

interface NativeCrc {
  crc32c(seed: number, bytes: NodeJS.TypedArray, offset: number, length: number): number;
  best(): number;
}

const native = nativeModule<NativeCrc>('crc');
const nativeCrc32c = native.crc32c;

/** A header or a tiny payload is summed here in less time than a native call takes. */
const SHORT_BYTES = 64;
const POLYNOMIAL = 0x82f63b78;

/** At 256 * k + b: the sum of the byte b followed by k zeros. */
const table = new Int32Array(8 * 256);
for (let index = 0; index < table.length; index++) {
  let crc = index < 256 ? index : table[index - 256];
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? POLYNOMIAL : 0);
  table[index] = crc;
}

/** The sum of a word followed by `zeros` zero bytes, where that is 0 or 4. */
function sumOf(word: number, zeros: number): number {
  const at = zeros << 8;
  return (
    table[at + 768 + (word & 255)] ^
    table[at + 512 + ((word >> 8) & 255)] ^
    table[at + 256 + ((word >> 16) & 255)] ^
    table[at + (word >>> 24)]
  );
}

/** Two words at a time, since the second need not wait for the sum so far. */
function sumWords(crc: number, words: Int32Array, at: number, end: number): number {
  for (; at + 1 < end; at += 2) crc = sumOf(crc ^ words[at], 4) ^ sumOf(words[at + 1], 0);
  return at < end ? sumOf(crc ^ words[at], 0) : crc;
}

function sumBytes(crc: number, bytes: Uint8Array, at: number, end: number): number {
  for (; at + 4 <= end; at += 4) {
    crc = sumOf(crc ^ (bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24)), 0);
  }
  for (; at < end; at++) crc = table[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return crc;
}

/** CRC-32C, as a signed integer. `seed` is 0 or the sum of what came before. `offset` and `length` count bytes. */
export function crc32c(seed: number, bytes: NodeJS.TypedArray, offset: number, length: number): number {
  if (length <= SHORT_BYTES && length >= 0 && offset >= 0) {
    const end = offset + length;
    if (bytes instanceof Int32Array) {
      if (((offset | length) & 3) === 0 && end <= bytes.length * 4)
        return ~sumWords(~seed, bytes, offset / 4, end / 4);
    } else if (bytes instanceof Uint8Array && end <= bytes.length) {
      return ~sumBytes(~seed, bytes, offset, end);
    }
  }
  return nativeCrc32c(seed, bytes, offset, length);
}

export function crcImplementation(): 'ISA-L' | 'CPU instruction' | 'table' {
  return (['ISA-L', 'CPU instruction', 'table'] as const)[native.best()];
}
