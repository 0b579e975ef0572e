import { nativeModule } from './addon.js';
import { copyBytes } from './bytes.js';

interface NativeCrc {
  crc32c(seed: number, bytes: NodeJS.TypedArray, offset: number, length: number): number;
  best(): number;
  /** As Staged, in the binding. */
  readonly staged: ArrayBuffer;
  sumStaged(): void;
}

const native = nativeModule<NativeCrc>('crc');
const { crc32c: nativeCrc32c, sumStaged } = native;

const enum Staged {
  Sum,
  Length,
  FirstWord,
  FirstByte = 4 * FirstWord,
  /** Past this, passing the array is quicker than copying from it. */
  MostBytes = 32,
}

const stagedWords = new Int32Array(native.staged);
const stagedBytes = new Uint8Array(native.staged);

function sumOfStaged(seed: number, length: number): number {
  stagedWords[Staged.Sum] = seed;
  stagedWords[Staged.Length] = length;
  sumStaged();
  return stagedWords[Staged.Sum];
}

/** CRC-32C, as a signed integer. `seed` is 0 or the sum of what came before. `offset` and `length` count bytes. */
export function crc32c(seed: number, bytes: NodeJS.TypedArray, offset: number, length: number): number {
  const few = length <= Staged.MostBytes && length >= 0 && offset >= 0 && bytes instanceof Uint8Array;
  if (!few || offset + length > bytes.length) return nativeCrc32c(seed, bytes, offset, length);
  copyBytes(bytes, offset, stagedBytes, Staged.FirstByte, length);
  return sumOfStaged(seed, length);
}

/** Of at most 24 words of a header, and then a payload. */
export function crc32cOfFrame(
  words: Int32Array,
  at: number,
  count: number,
  bytes: Uint8Array,
  offset: number,
  length: number,
): number {
  for (let word = 0; word < count; word++) stagedWords[Staged.FirstWord + word] = words[at + word];
  if (length > Staged.MostBytes) return nativeCrc32c(sumOfStaged(0, 4 * count), bytes, offset, length);
  copyBytes(bytes, offset, stagedBytes, Staged.FirstByte + 4 * count, length);
  return sumOfStaged(0, 4 * count + length);
}

export function crcImplementation(): 'ISA-L' | 'CPU instruction' | 'table' {
  return (['ISA-L', 'CPU instruction', 'table'] as const)[native.best()];
}
