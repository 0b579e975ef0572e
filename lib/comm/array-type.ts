// The classes of typed array that a program names.
import { type ArrayType, isTypedArray, type TypedArray } from '../data/typed-array.js';
import { refuse, show } from './checks.js';
import type { Stack } from './stack.js';

const checkedTypes: WeakSet<object> = new WeakSet();

export function viewOf<T>(type: ArrayType<T>, buffer: ArrayBufferLike): T {
  // Buffer's constructor is deprecated, and prints a warning.
  if ((type as unknown) === Buffer) return Buffer.from(buffer) as T;
  return new (type as unknown as new (buffer: ArrayBufferLike) => T)(buffer);
}

export function checkArrayType(stack: Stack, type: ArrayType<TypedArray>): void {
  if (checkedTypes.has(type)) return;
  if (typeof type !== 'function' || type.prototype?.BYTES_PER_ELEMENT === undefined) {
    const problem = `type must be a class of typed array, such as Float64Array or Buffer, not ${show(type)}`;
    refuse(stack, 'HAWSER_INVALID_ARGUMENT', problem);
  }
  const buffer = new ArrayBuffer(0);
  const view = viewOf(type, buffer);
  if (!isTypedArray(view) || view.buffer !== buffer)
    refuse(
      stack,
      'HAWSER_INVALID_ARGUMENT',
      `new ${type.name}(buffer) must give a typed array on that buffer`,
    );
  checkedTypes.add(type);
}
