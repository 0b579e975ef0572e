// One domain's registrations of the program's memory, and the keys that open them to a peer.
import { constants } from 'node:os';
import { reaches } from '../../lib/base/reaches.js';
import type { Region, Span } from '../btl.js';
import type { Registration } from '../one-sided.js';
import type { Account } from './account.js';
import { Access, KEY_BYTES, native, type WindowHandle } from './native.js';
import type { Pin, PinBudget } from './pin-budget.js';
import { PAYS_AT_ONCE_BYTES, type RegistrationCache } from './registration-cache.js';

/** In a guarded domain. Each takes one of the adapter's keys, until a peer that may never answer has. */
const MOST_EXPOSURES = 256;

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
    private readonly pins: Pins,
    private readonly lease: Lease,
    private readonly window: WindowHandle | undefined,
    readonly abandon: () => void,
  ) {}

  close(): boolean {
    if (this.closed) return true;
    this.closed = true;
    this.pins.revoke(this.lease, this.window);
    return true;
  }
}

export class Pins {
  private readonly budget: PinBudget;
  private exposures: number = 0;
  /** What its registrations that are in use cost. */
  private heldBytes: number = 0;

  /** @param openBinder Given if the port has memory windows: makes it ready to bind one, and says whether it is. */
  constructor(
    private readonly account: Account,
    private readonly place: number,
    private readonly cache: RegistrationCache,
    private openBinder: (() => boolean) | undefined,
  ) {
    this.budget = account.budget;
  }

  pays(span: Span): boolean {
    const eachTime = this.account.guarded && this.openBinder === undefined;
    return eachTime ? span.length >= PAYS_AT_ONCE_BYTES : this.cache.pays(span);
  }

  /** Registers this end of a put or get. */
  lease(span: Span, written: boolean): Lease | undefined {
    return this.leaseCached(span) ?? this.leaseOnce(span, written ? Access.LocalWrite : Access.None);
  }

  release({ pin }: Lease): void {
    if (pin.users === 1) this.heldBytes -= pin.cost;
    this.budget.release(pin);
  }

  /** A job's rank may read by a cached registration's own key. Any other key opens only the span, and is revoked. */
  expose(span: Span, written: boolean, abandon: () => void): Region | undefined {
    const { guarded } = this.account;
    if (guarded && this.exposures === MOST_EXPOSURES) return undefined;
    const key = newKey(this.place);
    const exact = written || guarded;
    const access = written ? Access.RemoteWrite : Access.RemoteRead;
    const windowed = exact ? this.exposeByWindow(span, access, key, abandon) : undefined;
    if (windowed !== undefined) return windowed;
    const lease =
      (exact ? undefined : this.leaseCached(span)) ??
      this.leaseOnce(span, access | (written ? Access.LocalWrite : Access.None));
    if (lease === undefined) return undefined;
    native.writeKey(lease.pin.memory, lease.offset, span.length, key);
    this.exposures++;
    return new Exposure(key, this, lease, undefined, abandon);
  }

  /** Ends an exposure. */
  revoke(lease: Lease, window: WindowHandle | undefined): void {
    this.exposures--;
    if (window !== undefined && this.account.open) native.closeWindow(window);
    this.release(lease);
  }

  /** Opens a window's part. It counts against the system's limit, and not the cache's. Gives an errno on failure. */
  exposePart(buffer: ArrayBuffer, atomics: boolean): Region | number {
    const { account } = this;
    const cost = this.budget.costOf(buffer.byteLength);
    if (!account.chargeWindow(cost)) return -constants.errno.ENOMEM;
    const remote = Access.RemoteRead | Access.RemoteWrite | (atomics ? Access.RemoteAtomic : Access.None);
    const memory = native.registerBuffer(account.handle, buffer, Access.LocalWrite | Access.Ordered | remote);
    if (memory < 0) {
      account.chargeWindow(-cost);
      return memory;
    }
    const key = newKey(this.place);
    native.writeKey(memory, 0, buffer.byteLength, key);
    let held: ArrayBuffer | undefined = buffer;
    const close = (): boolean => {
      if (held !== undefined && account.open) {
        native.deregister(memory);
        account.chargeWindow(-cost);
      }
      held = undefined;
      return true;
    };
    return { key, close };
  }

  private exposeByWindow(
    span: Span,
    access: Access,
    key: Uint8Array,
    abandon: () => void,
  ): Region | undefined {
    const lease = this.openBinder?.() === true ? this.leaseCached(span) : undefined;
    if (lease === undefined) return undefined;
    const window = native.openWindow(lease.pin.memory, lease.offset, span.length, access, key);
    if (window < 0) {
      this.openBinder = undefined;
      this.release(lease);
      return undefined;
    }
    this.exposures++;
    return new Exposure(key, this, lease, window, abandon);
  }

  private leaseCached(span: Span): Lease | undefined {
    const { bytes, offset, length } = span;
    if (!reaches(bytes, offset + length)) return undefined;
    const access =
      Access.LocalWrite |
      (this.account.guarded ? Access.None : Access.RemoteRead) |
      (this.openBinder ? Access.Windows : Access.None);
    const pin = this.cache.acquire(this.account, span, access, this.roomBytes);
    return pin && this.hold(pin, bytes.byteOffset + offset - pin.start);
  }

  private leaseOnce(span: Span, access: number): Lease | undefined {
    if (!reaches(span.bytes, span.offset + span.length)) return undefined;
    if (this.budget.costOf(span.length) > this.roomBytes) return undefined;
    const pin = this.budget.register(this.account, span, access, undefined);
    return pin && this.hold(pin, 0);
  }

  /** A peer that is not trusted may never let go, so it holds no more than it leaves for the others. */
  private get roomBytes(): number {
    return this.account.guarded ? (this.budget.freeBytes - this.heldBytes) / 2 : Infinity;
  }

  private hold(pin: Pin, offset: number): Lease {
    if (pin.users === 1) this.heldBytes += pin.cost;
    return { pin, offset };
  }
}
