import { addressOf } from '../base/alloc.js';
import type { Convertor } from './convertor.js';

/** Whether writing to one could change the other. The gaps of a strided section count as part of it. */
export function overlap(a: Convertor, b: Convertor): boolean {
  if (a.start >= b.end || b.start >= a.end || a.length === 0 || b.length === 0) return false;
  // Cloning a SharedArrayBuffer, or growing a shared WebAssembly memory, gives another object on the same bytes.
  return a.buffer === b.buffer || (a.shared && b.shared && baseOf(a) === baseOf(b));
}

function baseOf({ buffer }: Convertor): number {
  return addressOf(new Uint8Array(buffer!, 0, 1), 0, 1);
}
