import { nativeModule } from './addon.js';

interface NativeCrc {
  /** CRC-32C, as a signed integer. `seed` is 0 or the sum of what came before. `offset` and `length` count bytes. */
  crc32c(seed: number, bytes: NodeJS.TypedArray, offset: number, length: number): number;
  best(): number;
}

const native = nativeModule<NativeCrc>('crc');

export const crc32c: NativeCrc['crc32c'] = native.crc32c;

export function crcImplementation(): 'ISA-L' | 'CPU instruction' | 'table' {
  return (['ISA-L', 'CPU instruction', 'table'] as const)[native.best()];
}
