import { addressOf } from '../base/alloc.js';
import type { Convertor } from './convertor.js';
import { mayMeetShifted } from './layout.js';

/** Whether writing to one could change the other. A section's gaps count as part of it, unless both are the same grid. */
export function overlap(a: Convertor, b: Convertor): boolean {
  if (a.start >= b.end || b.start >= a.end || a.length === 0 || b.length === 0) return false;
  const layout = a.scatter?.layout;
  if (layout !== undefined && layout === b.scatter?.layout && !mayMeetShifted(layout, a.start - b.start))
    return false;
  // Cloning a SharedArrayBuffer, or growing a shared WebAssembly memory, gives another object on the same bytes.
  return a.buffer === b.buffer || (a.shared && b.shared && baseOf(a) === baseOf(b));
}

/** Equal for convertors that may share memory. */
export function memoryOf(convertor: Convertor): unknown {
  return convertor.shared && convertor.length > 0 ? baseOf(convertor) : convertor.buffer;
}

function baseOf({ buffer }: Convertor): number {
  return addressOf(new Uint8Array(buffer!, 0, 1), 0, 1);
}
