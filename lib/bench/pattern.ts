// Data for validation. It differs with the position and the seed, so stale or misplaced bytes show.

/** By the names that OSU's -T takes. */
export const ELEMENT_TYPES = {
  mpi_char: Uint8Array,
  mpi_int: Int32Array,
  mpi_float: Float32Array,
  mpi_double: Float64Array,
};
export type TypeName = keyof typeof ELEMENT_TYPES;
export type Elements = Uint8Array | Int32Array | Float32Array | Float64Array;
export type ElementType = { new (length: number): Elements; readonly BYTES_PER_ELEMENT: number };

const PERIOD = 251;
const BLOCK_BYTES = PERIOD * 256;
const cycle = new Uint8Array(BLOCK_BYTES + PERIOD).map((_, i) => i % PERIOD);

function bytesOf(array: Elements): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
}

function blockAt(bytes: Uint8Array, at: number, seed: number): Uint8Array {
  const start = seed % PERIOD;
  return cycle.subarray(start, start + Math.min(BLOCK_BYTES, bytes.length - at));
}

export function fillPattern(array: Elements, seed: number): void {
  const bytes = bytesOf(array);
  for (let at = 0; at < bytes.length; at += BLOCK_BYTES) bytes.set(blockAt(bytes, at, seed), at);
}

export function hasPattern(array: Elements, seed: number): boolean {
  const bytes = bytesOf(array);
  for (let at = 0; at < bytes.length; at += BLOCK_BYTES) {
    if (Buffer.compare(bytes.subarray(at, at + BLOCK_BYTES), blockAt(bytes, at, seed)) !== 0) return false;
  }
  return true;
}

/** One rank's terms of a sum: small whole numbers, so that the sum is exact in any order. */
export function fillTerms(terms: Elements, seed: number, rank: number): void {
  for (let i = 0; i < terms.length; i++) terms[i] = ((seed + i) % 7) + (rank % 2);
}

export function hasSums(sums: Elements, seed: number, ranks: number): boolean {
  // Bytes wrap.
  const mask = sums.BYTES_PER_ELEMENT === 1 ? 255 : -1;
  for (let i = 0; i < sums.length; i++) {
    if (sums[i] !== ((((seed + i) % 7) * ranks + Math.floor(ranks / 2)) & mask)) return false;
  }
  return true;
}

/** Written to once, since untouched pages all share one page of zeros and would flatter the cache. */
export function touched(type: ElementType, length: number): Elements {
  return new type(length).fill(255);
}
