// One port's registrations of the program's memory, and the keys that open them to a peer.
import { constants } from 'node:os';
import { reaches } from '../../lib/base/reaches.js';
import type { Region, Span } from '../btl.js';
import type { Registration } from '../one-sided.js';
import { Access, KEY_BYTES, native, type PortHandle, type WindowHandle } from './native.js';
import type { Pin, PinBudget } from './pin-budget.js';
import type { RegistrationCache } from './registration-cache.js';

/** A span's place in a registration, until it is released. */
export interface Lease {
  readonly pin: Pin;
  readonly offset: number;
}

/**
 * A key ends with its port's place in its rank's list, since it is good there alone. Keys come from Buffer's pool:
 * V8 would have to move a short array of its own out of the heap before C could read it.
 */
export function newKey(port: number): Uint8Array {
  const key = Buffer.allocUnsafe(KEY_BYTES + 1);
  key[KEY_BYTES] = port;
  return key;
}

export function keyOpens(key: Uint8Array, port: number, offset: number, length: number): boolean {
  if (key.length !== KEY_BYTES + 1 || key[KEY_BYTES] !== port || !Number.isSafeInteger(offset)) return false;
  return native.keyCovers(key, offset, length) !== 0;
}

/** A lease that the layers above hold. */
export class HeldLease implements Registration {
  constructor(
    readonly lease: Lease,
    private readonly pins: Pins,
  ) {}

  release(): void {
    this.pins.release(this.lease);
  }
}

class Exposure implements Region {
  private closed: boolean = false;

  constructor(
    readonly key: Uint8Array,
    private readonly budget: PinBudget,
    private readonly pin: Pin,
    private readonly window: WindowHandle | undefined,
    readonly abandon: () => void,
  ) {}

  close(): boolean {
    if (this.closed) return true;
    this.closed = true;
    if (this.window !== undefined && this.budget.open) native.closeWindow(this.window);
    this.budget.release(this.pin);
    return true;
  }
}

export class Pins {
  /** Set if the port has memory windows: makes it ready to bind one, and says whether it is. */
  openBinder: (() => boolean) | undefined = undefined;

  constructor(
    private readonly port: PortHandle,
    private readonly place: number,
    private readonly budget: PinBudget,
    private readonly cache: RegistrationCache,
  ) {}

  pays(span: Span): boolean {
    return this.cache.pays(span);
  }

  /** Registers this end of a put or get. */
  lease(span: Span, written: boolean): Lease | undefined {
    return this.leaseCached(span) ?? this.leaseOnce(span, written ? Access.LocalWrite : Access.None);
  }

  release(lease: Lease): void {
    this.budget.release(lease.pin);
  }

  /** A late read harms nobody, so a cached registration's own key serves. One to write by must be revoked. */
  expose(span: Span, written: boolean, abandon: () => void): Region | undefined {
    const key = newKey(this.place);
    const windowed = written ? this.exposeByWindow(span, key, abandon) : undefined;
    if (windowed !== undefined) return windowed;
    const lease = written
      ? this.leaseOnce(span, Access.RemoteWrite | Access.LocalWrite)
      : (this.leaseCached(span) ?? this.leaseOnce(span, Access.RemoteRead));
    if (lease === undefined) return undefined;
    native.writeKey(lease.pin.memory, lease.offset, span.length, key);
    return new Exposure(key, this.budget, lease.pin, undefined, abandon);
  }

  /** Opens a window's part. It counts against the system's limit, and not the cache's. Gives an errno on failure. */
  exposePart(buffer: ArrayBuffer, atomics: boolean): Region | number {
    const { budget } = this;
    const cost = budget.costOf(buffer.byteLength);
    if (!budget.chargeWindow(cost)) return -constants.errno.ENOMEM;
    const remote = Access.RemoteRead | Access.RemoteWrite | (atomics ? Access.RemoteAtomic : Access.None);
    const memory = native.registerBuffer(this.port, buffer, Access.LocalWrite | Access.Ordered | remote);
    if (memory < 0) {
      budget.chargeWindow(-cost);
      return memory;
    }
    const key = newKey(this.place);
    native.writeKey(memory, 0, buffer.byteLength, key);
    let held: ArrayBuffer | undefined = buffer;
    const close = (): boolean => {
      if (held !== undefined && budget.open) {
        native.deregister(memory);
        budget.chargeWindow(-cost);
      }
      held = undefined;
      return true;
    };
    return { key, close };
  }

  private exposeByWindow(span: Span, key: Uint8Array, abandon: () => void): Region | undefined {
    const lease = this.openBinder?.() === true ? this.leaseCached(span) : undefined;
    if (lease === undefined) return undefined;
    const window = native.openWindow(lease.pin.memory, lease.offset, span.length, Access.RemoteWrite, key);
    if (window >= 0) return new Exposure(key, this.budget, lease.pin, window, abandon);
    this.openBinder = undefined;
    this.release(lease);
    return undefined;
  }

  private leaseCached(span: Span): Lease | undefined {
    const { bytes, offset, length } = span;
    if (!reaches(bytes, offset + length)) return undefined;
    const access = Access.LocalWrite | Access.RemoteRead | (this.openBinder ? Access.Windows : Access.None);
    const pin = this.cache.acquire(this.port, span, access);
    return pin && { pin, offset: bytes.byteOffset + offset - pin.start };
  }

  private leaseOnce(span: Span, access: number): Lease | undefined {
    if (!reaches(span.bytes, span.offset + span.length)) return undefined;
    const pin = this.budget.register(this.port, span, access, undefined);
    return pin && { pin, offset: 0 };
  }
}
