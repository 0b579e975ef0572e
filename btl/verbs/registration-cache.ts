// Which of the program's memory to keep registered.
//
// The adapter uses the pages that the kernel pinned, even once they are freed, and an address may come back as other memory
// with no notice. So the cache is keyed on the buffer object, whose pages are the same for as long as it can reach them.
import { isAllocated } from '../../lib/base/alloc.js';
import { MAX_VIEW_BYTES } from '../../lib/base/bytes.js';
import type { Span } from '../btl.js';
import type { Pin, PinBudget, PinOwner } from './pin-budget.js';

/** By UCX's estimate a registration takes 16 µs and 0.06 ns a byte. A copy at 10 GB/s takes as long by here. */
export const PAYS_AT_ONCE_BYTES = 2 ** 19;

interface Known {
  readonly pins: Pin[];
  /** How much of the buffer each domain has registered so far. */
  readonly spent: Map<PinOwner, number>;
}

/** Shrinking gives its pages back, under the same object. */
function mayShrink(buffer: ArrayBufferLike): boolean {
  return (buffer as { resizable?: boolean }).resizable === true;
}

export class RegistrationCache {
  private readonly buffers: WeakMap<ArrayBufferLike, Known> = new WeakMap();

  constructor(private readonly budget: PinBudget) {}

  /** A buffer that comes a second time is likely to come again. */
  pays({ bytes: { buffer }, length }: Span): boolean {
    if (length >= PAYS_AT_ONCE_BYTES || isAllocated(buffer) || this.buffers.has(buffer)) return true;
    if (!mayShrink(buffer)) this.learn(buffer);
    return false;
  }

  /**
   * A registration that covers the span, for the caller to release. Undefined if it is not to be cached.
   * @param roomBytes The most that it may cost, unless it is in use already.
   */
  acquire(owner: PinOwner, span: Span, access: number, roomBytes: number): Pin | undefined {
    const { buffer, byteOffset } = span.bytes;
    const known = this.buffers.get(buffer) ?? (mayShrink(buffer) ? undefined : this.learn(buffer));
    if (known === undefined) return undefined;
    const start = byteOffset + span.offset;
    for (const pin of known.pins) {
      if (pin.owner !== owner || pin.start > start || pin.end < start + span.length) continue;
      if (pin.users === 0 && pin.cost > roomBytes) continue;
      this.budget.reuse(pin);
      return pin;
    }
    const extent = this.extentFor(span, known.spent.get(owner) ?? 0, roomBytes);
    if (this.budget.costOf(extent.length) > roomBytes) return undefined;
    const pin = this.budget.register(owner, extent, access, known.pins);
    if (pin === undefined) return undefined;
    known.spent.set(owner, (known.spent.get(owner) ?? 0) + extent.length);
    const covered = known.pins.filter(
      (old) => old !== pin && old.owner === owner && old.start >= pin.start && old.end <= pin.end,
    );
    for (const old of covered) this.budget.retire(old);
    return pin;
  }

  private learn(buffer: ArrayBufferLike): Known {
    const known: Known = { pins: [], spent: new Map() };
    this.buffers.set(buffer, known);
    return known;
  }

  /** The span's message, or all of its buffer once parts of that have cost half as much. */
  private extentFor(span: Span, spent: number, roomBytes: number): Span {
    const { bytes, messageLength } = span;
    const { buffer } = bytes;
    const message = messageLength === undefined ? span : { bytes, offset: 0, length: messageLength };
    const length = buffer.byteLength;
    const due = isAllocated(buffer) || 2 * (spent + message.length) >= length;
    // A buffer that took most of the budget would evict the rest, and be evicted in turn.
    const fits =
      length <= MAX_VIEW_BYTES &&
      this.budget.costOf(length) <= Math.min(this.budget.limitBytes / 2, roomBytes);
    return due && fits ? { bytes: new Uint8Array(buffer, 0, length), offset: 0, length } : message;
  }
}
