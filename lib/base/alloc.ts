import { constants } from 'node:buffer';
import { inspect } from 'node:util';
import { nativeModule } from './addon.js';
import { HawserError } from './errors.js';
import { checkNoOptions, type NoOptions } from './options.js';
import { workerThreads } from './threads.js';

interface NativeAlloc {
  allocate(byteLength: number): ArrayBuffer | undefined;
  forbidDetaching(buffer: ArrayBuffer): void;
  /** Another buffer on the same bytes. */
  alias(buffer: ArrayBuffer): ArrayBuffer;
  addressOf(array: ArrayBufferView, offset: number, length: number): number;
}

const native = nativeModule<NativeAlloc>('alloc');
/** Each buffer that was given out, and the alias that holds its bytes if it needs one. */
const allocated = new WeakMap<ArrayBufferLike, ArrayBuffer | undefined>();
const TypedArray: unknown = Object.getPrototypeOf(Uint8Array);

interface ArrayType<T> {
  new (buffer: ArrayBuffer): T;
  readonly BYTES_PER_ELEMENT: number;
}

/** Has a buffer of the addon's making count as one from `alloc`. */
export function keepInPlace(buffer: ArrayBuffer): ArrayBuffer {
  workerThreads().markAsUntransferable(buffer);
  // Before Node 24, `transfer()` or a byte stream aborts the process on a buffer that refuses to detach.
  // There they succeed, and the alias keeps the bytes in place for whoever holds the original.
  const refuses = Number.parseInt(process.versions.node) >= 24;
  if (refuses) native.forbidDetaching(buffer);
  allocated.set(buffer, refuses ? undefined : native.alias(buffer));
  return buffer;
}

/** Zeroed and page-aligned. Undefined if there is no memory. */
export function allocatePages(byteLength: number): ArrayBuffer | undefined {
  const buffer = native.allocate(byteLength);
  return buffer && keepInPlace(buffer);
}

/**
 * Zeroed, page-aligned memory that transports may read and write in place. Optional: any array works.
 * Its bytes stay in place until its buffer is collected, and cannot be transferred to another thread.
 */
export function alloc<T extends ArrayBufferView & ArrayLike<number | bigint>>(
  type: new (length: number) => T,
  length: number,
  options?: NoOptions,
): T {
  checkNoOptions('alloc', options);
  if (!Object.prototype.isPrototypeOf.call(TypedArray, type)) {
    const message = `alloc takes a typed array class, such as Float64Array, not ${inspect(type, { depth: -1 })}`;
    throw new HawserError('HAWSER_INVALID_ARGUMENT', message);
  }
  const arrayType = type as unknown as ArrayType<T>;
  // A message is handled as bytes, so its byte count must fit a Uint8Array.
  const most = Math.floor(constants.MAX_LENGTH / arrayType.BYTES_PER_ELEMENT);
  if (!Number.isInteger(length) || length < 0 || length > most) {
    const message = `alloc takes a length from 0 to ${most}, not ${inspect(length, { depth: -1 })}`;
    throw new HawserError('HAWSER_INVALID_ARGUMENT', message);
  }
  const byteLength = length * arrayType.BYTES_PER_ELEMENT;
  const buffer = allocatePages(byteLength);
  if (buffer === undefined)
    throw new HawserError('HAWSER_SYSTEM', `alloc found no memory for ${byteLength} bytes`);
  return (arrayType === (Buffer as unknown) ? Buffer.from(buffer) : new arrayType(buffer)) as T;
}

/** Where a range that is not empty starts. */
export const addressOf: NativeAlloc['addressOf'] = native.addressOf;

/** Whether `buffer` came from `alloc`, so that its bytes stay in place for as long as it is held. */
export function isAllocated(buffer: ArrayBufferLike): boolean {
  return allocated.has(buffer);
}
