// Registrations of the program's memory, kept within a budget.
//
// The adapter uses the pages that the kernel pinned, even once they are freed. So memory that can be freed under a
// live buffer object is registered for one transfer only, during which the PML keeps it in place if it is written.
import { isAllocated } from '../../lib/base/alloc.js';
import { reaches } from '../../lib/base/reaches.js';
import type { Region, Span } from '../btl.js';
import {
  Access,
  KEY_BYTES,
  type MemoryHandle,
  native,
  type PortHandle,
  type WindowHandle,
} from './native.js';
import { PAGE_BYTES } from './plan.js';

/** Adapters have only so many keys. */
const MOST_CACHED = 1024;

/** One registration. It never holds its buffer, except as `keptAlive`. */
class Pin {
  users: number = 1;
  /** Undefined once it is deregistered. */
  memory: MemoryHandle | undefined;
  keptAlive: ArrayBufferLike | undefined = undefined;

  constructor(
    memory: MemoryHandle,
    readonly cost: number,
    readonly cached: boolean,
  ) {
    this.memory = memory;
  }
}

/** A span's place in a registration, until `PinBudget.release`. */
export interface Lease {
  readonly pin: Pin;
  readonly offset: number;
}

/** The locked memory that all of a rank's ports share. */
export class PinBudget {
  private usedBytes: number = 0;
  private closed: boolean = false;
  /** Cached registrations that nothing uses, the stalest first. */
  private readonly idle: Set<Pin> = new Set();
  // This never runs in a program of blocking calls, which the budget alone bounds.
  private readonly collected: FinalizationRegistry<Pin> = new FinalizationRegistry((pin) => {
    if (this.idle.has(pin)) this.unpin(pin);
  });
  private readonly forkSafe: boolean = native.forkSafe() !== 0;

  constructor(readonly limitBytes: number) {}

  get open(): boolean {
    return !this.closed;
  }

  register(
    port: PortHandle,
    { bytes, offset, length }: Span,
    access: number,
    cached: boolean,
  ): Pin | undefined {
    // On older kernels, fork safety means hiding whole pages from the child, and only `alloc` memory owns its pages.
    if (this.closed || !(this.forkSafe || isAllocated(bytes.buffer))) return undefined;
    const cost = (Math.ceil(length / PAGE_BYTES) + (cached ? 0 : 1)) * PAGE_BYTES;
    if (cost > this.limitBytes || !reaches(bytes, offset + length)) return undefined;
    for (const stalest of this.idle) {
      if (this.usedBytes + cost <= this.limitBytes && this.idle.size < MOST_CACHED) break;
      this.unpin(stalest);
    }
    if (this.usedBytes + cost > this.limitBytes) return undefined;
    const memory = native.register(port, bytes, offset, length, access);
    if (typeof memory === 'number') {
      // Something else counts against the system's limit, so leave more of it.
      for (const pin of this.idle) this.unpin(pin);
      return undefined;
    }
    this.usedBytes += cost;
    const pin = new Pin(memory, cost, cached);
    if (!this.forkSafe) pin.keptAlive = bytes.buffer;
    else if (cached) this.collected.register(bytes.buffer, pin, pin);
    return pin;
  }

  reuse(pin: Pin): void {
    if (pin.users++ === 0) this.idle.delete(pin);
  }

  release(pin: Pin): void {
    if (--pin.users > 0) return;
    if (pin.cached) this.idle.add(pin);
    else this.unpin(pin);
  }

  /** Call before the ports close, which ends every registration. */
  close(): void {
    this.closed = true;
  }

  private unpin(pin: Pin): void {
    this.idle.delete(pin);
    if (this.closed) return;
    // It fails only while a window is bound to it, or once the device is gone.
    native.deregister(pin.memory!);
    if (pin.cached) this.collected.unregister(pin);
    pin.memory = pin.keptAlive = undefined;
    this.usedBytes -= pin.cost;
  }
}

class Exposure implements Region {
  private closed: boolean = false;

  constructor(
    readonly key: Uint8Array,
    private readonly budget: PinBudget,
    private readonly pin: Pin,
    private readonly window: WindowHandle | undefined,
  ) {}

  close(): boolean {
    if (this.closed || !this.budget.open) return true;
    this.closed = true;
    if (this.window !== undefined) native.closeWindow(this.window);
    this.budget.release(this.pin);
    return true;
  }
}

/** One port's registrations. */
export class Pins {
  /** Whether the port can bind memory windows. Without them, each exposure is a registration of its own. */
  windows: boolean = false;
  // Keyed on the buffer itself: its address may come back as other memory, with no notice.
  private readonly cache: WeakMap<ArrayBufferLike, Pin> = new WeakMap();

  constructor(
    private readonly port: PortHandle,
    private readonly budget: PinBudget,
    private readonly cachedAccess: number,
  ) {}

  /** Registers this end of a put or get. */
  lease(span: Span, written: boolean): Lease | undefined {
    const cached = this.leaseCached(span);
    if (cached !== undefined) return cached;
    const pin = this.budget.register(this.port, span, written ? Access.LocalWrite : Access.None, false);
    return pin && { pin, offset: 0 };
  }

  release(lease: Lease): void {
    this.budget.release(lease.pin);
  }

  /** A cached registration gives peers no access, so that each exposure has a key that can be revoked. */
  expose(span: Span, written: boolean): Region | undefined {
    const { budget } = this;
    const key = new Uint8Array(KEY_BYTES);
    const access = written ? Access.RemoteWrite : Access.RemoteRead;
    const lease = this.windows ? this.leaseCached(span) : undefined;
    if (lease !== undefined) {
      const window = native.openWindow(lease.pin.memory!, lease.offset, span.length, access, key);
      if (typeof window !== 'number') return new Exposure(key, budget, lease.pin, window);
      this.windows = false;
      budget.release(lease.pin);
    }
    const pin = budget.register(this.port, span, written ? access | Access.LocalWrite : access, false);
    if (pin === undefined) return undefined;
    native.writeKey(pin.memory!, key);
    return new Exposure(key, budget, pin, undefined);
  }

  private leaseCached({ bytes, offset, length }: Span): Lease | undefined {
    const { budget } = this;
    const { buffer } = bytes;
    // A buffer that took most of the budget would evict the rest, and be evicted in turn.
    if (!isAllocated(buffer) || buffer.byteLength > budget.limitBytes / 2) return undefined;
    if (!reaches(bytes, offset + length)) return undefined;
    let pin = this.cache.get(buffer);
    if (pin?.memory !== undefined) {
      budget.reuse(pin);
    } else {
      const whole = { bytes: new Uint8Array(buffer), offset: 0, length: buffer.byteLength };
      pin = budget.register(this.port, whole, this.cachedAccess, true);
      if (pin === undefined) return undefined;
      this.cache.set(buffer, pin);
    }
    return { pin, offset: bytes.byteOffset + offset };
  }
}
