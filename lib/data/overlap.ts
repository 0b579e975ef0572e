import { types } from 'node:util';
import { addressOf } from '../base/alloc.js';
import { bufferOf, type Data } from './convertor.js';
import { Strided } from './strided.js';

/** Whether writing to one could change the other. The gaps of a strided section count as part of it. */
export function overlap(a: Data, b: Data): boolean {
  if (a.byteLength === 0 || b.byteLength === 0) return false;
  return startOf(a) < endOf(b) && startOf(b) < endOf(a) && sameMemory(bufferOf(a), bufferOf(b));
}

function startOf(data: Data): number {
  if (data instanceof Strided)
    return data.array.byteOffset + data.shape.offset * data.array.BYTES_PER_ELEMENT;
  return ArrayBuffer.isView(data) ? data.byteOffset : 0;
}

function endOf(data: Data): number {
  if (data instanceof Strided) return data.array.byteOffset + data.end * data.array.BYTES_PER_ELEMENT;
  return startOf(data) + data.byteLength;
}

// Cloning a SharedArrayBuffer, or growing a shared WebAssembly memory, gives another object on the same bytes.
function sameMemory(a: ArrayBufferLike, b: ArrayBufferLike): boolean {
  if (a === b) return true;
  if (!types.isSharedArrayBuffer(a) || !types.isSharedArrayBuffer(b)) return false;
  return addressOf(new Uint8Array(a, 0, 1), 0, 1) === addressOf(new Uint8Array(b, 0, 1), 0, 1);
}
