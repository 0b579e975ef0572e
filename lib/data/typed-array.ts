/** An array of any numeric element type. That includes Float16Array, if the program's TypeScript library declares it. */
export type TypedArray =
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | (typeof globalThis extends Record<'Float16Array', Record<'prototype', infer Half>> ? Half : never)
  | Float32Array
  | Float64Array
  | BigInt64Array
  | BigUint64Array;

/** A class of typed array, such as Float64Array or Buffer. */
export type ArrayType<T> = new (length: number) => T;

/** An array with the same type of element as `T`, over a plain or a shared buffer. */
export type Like<T extends TypedArray> = T | Extract<TypedArray, Pick<T, typeof Symbol.toStringTag>>;

export function isTypedArray(value: unknown): value is TypedArray {
  return nameOfArray(value) !== undefined;
}

// V8 compiles a call of one of these in place, for any kind of array. Reading the property of many kinds is a slow look-up.
function getterOf<T>(name: PropertyKey): (array: unknown) => T {
  return Function.prototype.call.bind(
    Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Uint8Array.prototype), name)!.get!,
  );
}

/** Undefined for anything but a typed array. It holds for subclasses such as Buffer, and for arrays of another realm. */
export const nameOfArray: (value: unknown) => string | undefined = getterOf(Symbol.toStringTag);
export const bufferOfArray: (array: TypedArray) => ArrayBufferLike = getterOf('buffer');
export const byteOffsetOfArray: (array: TypedArray) => number = getterOf('byteOffset');
export const byteLengthOfArray: (array: TypedArray) => number = getterOf('byteLength');
