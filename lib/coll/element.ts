import { convertorOf } from '../data/convertor.js';
import { overlap } from '../data/overlap.js';
import type { TypedArray } from '../data/typed-array.js';
import { checkData, show } from '../comm/checks.js';
import { type Caller, refuseBuffer } from './arguments.js';

interface ArrayClass {
  new (length: number): TypedArray;
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
}

export interface ElementType {
  readonly id: number;
  readonly name: string;
  readonly bytes: number;
  readonly array: ArrayClass;
}

const CLASSES: readonly ArrayClass[] = [
  Float64Array,
  Uint8Array,
  Int32Array,
  Float32Array,
  Uint32Array,
  BigInt64Array,
  BigUint64Array,
  Int16Array,
  Uint16Array,
  Int8Array,
  Uint8ClampedArray,
];

export const ELEMENT_TYPES: readonly ElementType[] = CLASSES.map((array, id) => ({
  id,
  name: array.name,
  bytes: array.BYTES_PER_ELEMENT,
  array,
}));
export const [FLOAT64, BYTE, INT32] = ELEMENT_TYPES;

/** By tag, which holds for subclasses such as Buffer and for arrays of another realm. */
export function elementTypeOf(caller: Caller, role: string, array: unknown): ElementType {
  if (ArrayBuffer.isView(array)) {
    checkData(caller.stack, array as TypedArray, role);
    const name = (array as TypedArray)[Symbol.toStringTag];
    for (let id = 0; id < ELEMENT_TYPES.length; id++) {
      if (ELEMENT_TYPES[id].name === name) return ELEMENT_TYPES[id];
    }
  }
  return refuseBuffer(caller, `${role} must be a typed array, not ${show(array)}`);
}

/** Checks that `array` has the type of the call's other array and, if `length` is given, that length. */
export function checkArray(
  caller: Caller,
  role: string,
  array: unknown,
  type: ElementType,
  length?: number,
): asserts array is TypedArray {
  const actual = elementTypeOf(caller, role, array);
  if (actual !== type) refuseBuffer(caller, `${role} must be a ${type.name}, not a ${actual.name}`);
  if (length !== undefined && (array as TypedArray).length !== length) {
    refuseBuffer(caller, `${role} must have ${length} elements, not ${(array as TypedArray).length}`);
  }
}

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/** Between arrays of one element type, which may overlap. */
export function copy(from: TypedArray, to: TypedArray, offset: number = 0): void {
  if (from !== to) (to as Uint8Array).set(from as Uint8Array, offset);
}

/** Unlike `slice`, this also copies a Buffer. */
export function copyOf(array: TypedArray, type: ElementType): TypedArray {
  const result = new type.array(array.length);
  copy(array, result);
  return result;
}

export function shareMemory(a: TypedArray, b: TypedArray): boolean {
  return a.length > 0 && b.length > 0 && overlap(convertorOf(a), convertorOf(b));
}

/** `input`, or a copy if writing `output` element by element would overwrite some that are yet to be read. */
export function unshifted(input: TypedArray, output: TypedArray, type: ElementType): TypedArray {
  return shareMemory(input, output) && input.byteOffset !== output.byteOffset ? copyOf(input, type) : input;
}
