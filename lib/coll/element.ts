import type { TypedArray } from '../data/typed-array.js';
import { type Terms, termsOf } from './terms.js';

interface ArrayClass {
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
}

export interface ElementType extends Terms {
  /** As in csrc/reduce/reduce.h. */
  readonly number: number;
  readonly bytes: number;
  readonly array: ArrayClass;
  readonly isFloat: boolean;
}

const NAMES = [
  'Int8Array',
  'Uint8Array',
  'Uint8ClampedArray',
  'Int16Array',
  'Uint16Array',
  'Int32Array',
  'Uint32Array',
  'Float32Array',
  'Float64Array',
  'BigInt64Array',
  'BigUint64Array',
  'Float16Array',
];

/** By name, which holds for subclasses such as Buffer and for arrays of another realm. */
export const ELEMENT_TYPES: ReadonlyMap<string, ElementType> = new Map(
  NAMES.flatMap((name, number) => {
    const array = (globalThis as unknown as Record<string, ArrayClass | undefined>)[name];
    const isFloat = name.startsWith('Float');
    return array
      ? [[name, { ...termsOf(name), number, bytes: array.BYTES_PER_ELEMENT, array, isFloat }]]
      : [];
  }),
);
export const FLOAT64: ElementType = ELEMENT_TYPES.get('Float64Array')!;
