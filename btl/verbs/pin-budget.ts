// The locked memory that all of a process's ports share, and the registrations that stay in it while there is room.
import { isAllocated } from '../../lib/base/alloc.js';
import { FreeWatch } from '../../lib/base/pin.js';
import type { Timer, Timers } from '../../lib/base/timers.js';
import type { Span } from '../btl.js';
import { type DomainHandle, type MemoryHandle, native } from './native.js';
import { type Plan, roundUp } from './plan.js';

/** Adapters have only so many keys. */
const MOST_CACHED = 1024;
const SWEEP_MS = 1000;
/** A sweep asks about every registration, so it comes once in so many. */
const REGISTRATIONS_PER_SWEEP = 32;

/** The protection domain that a registration is in. */
export interface PinOwner {
  readonly handle: DomainHandle;
  /** False once the domain has closed, which ends its registrations. */
  readonly open: boolean;
  readonly pins: Set<Pin>;
}

/** One registration of the program's memory, by its place in its buffer. */
export class Pin {
  users: number = 1;
  /** The list that it is cached in, until it is retired. */
  cache: Pin[] | undefined = undefined;
  watch: FreeWatch | undefined = undefined;
  /** It holds its buffer only where that must not be freed while registered. */
  keptAlive: ArrayBufferLike | undefined = undefined;

  constructor(
    readonly owner: PinOwner,
    readonly memory: MemoryHandle,
    readonly start: number,
    readonly end: number,
    readonly cost: number,
  ) {}
}

export class PinBudget {
  private pinnedBytes: number = 0;
  /** The part of that which is in use. */
  private busyBytes: number = 0;
  /** What connections and added buffers lock. */
  private chargedBytes: number = 0;
  /** The share of that which a job's rails do not need: windows', and guarded domains'. */
  private windowBytes: number = 0;
  private guardedBytes: number = 0;
  /** Cached registrations that nothing uses, the stalest first. */
  private readonly idle: Set<Pin> = new Set();
  private readonly forkSafe: boolean = native.forkSafe() !== 0;
  private readonly sweeper: Timer;
  private sinceSweep: number = 0;

  /** @param plan The job's, while there is one. */
  constructor(
    public plan: Plan,
    timers: Timers,
  ) {
    this.sweeper = timers.create(() => this.sweep());
  }

  get limitBytes(): number {
    return Math.min(this.plan.pinBytes, this.plan.spareBytes - this.chargedBytes);
  }

  /** What registrations could take now, if every idle one gave way. */
  get freeBytes(): number {
    return this.limitBytes - this.busyBytes;
  }

  /** A range may start anywhere in a page. */
  costOf(length: number): number {
    return roundUp(length, this.plan.pageBytes) + this.plan.pageBytes;
  }

  /** Makes room for what else is about to be locked. A negative count gives it back. */
  charge(bytes: number): void {
    this.chargedBytes += bytes;
    this.makeRoom(0);
  }

  /** As `charge`, for a window's part or queue pair. False, and nothing is charged, if windows have had their share. */
  chargeWindow(bytes: number): boolean {
    if (bytes > 0 && this.windowBytes + bytes > this.plan.windowBytes) return false;
    this.windowBytes += bytes;
    this.charge(bytes);
    return true;
  }

  /** As `chargeWindow`, for a guarded domain. They get half of that share, so that many of them leave room for RDMA. */
  chargeGuarded(bytes: number): boolean {
    if (bytes > 0 && 2 * (this.guardedBytes + bytes) > this.plan.windowBytes) return false;
    if (!this.chargeWindow(bytes)) return false;
    this.guardedBytes += bytes;
    return true;
  }

  /** @param cache Where it stays once it is released. */
  register(
    owner: PinOwner,
    { bytes, offset, length }: Span,
    access: number,
    cache: Pin[] | undefined,
  ): Pin | undefined {
    // On older kernels, fork safety means hiding whole pages from the child, and only `alloc` memory owns its pages.
    if (!owner.open || !(this.forkSafe || isAllocated(bytes.buffer))) return undefined;
    if (++this.sinceSweep === REGISTRATIONS_PER_SWEEP) this.sweep();
    const cost = this.costOf(length);
    if (cost > this.limitBytes || !this.makeRoom(cost)) return undefined;
    const memory = native.register(owner.handle, bytes, offset, length, access);
    if (memory < 0) {
      // Something else may count against the system's limit, so leave more of it.
      if (this.plan.spareBytes !== Infinity) this.retireIdle();
      return undefined;
    }
    this.pinnedBytes += cost;
    this.busyBytes += cost;
    const start = bytes.byteOffset + offset;
    const pin = new Pin(owner, memory, start, start + length, cost);
    owner.pins.add(pin);
    if (!this.forkSafe) pin.keptAlive = bytes.buffer;
    if (cache === undefined) return pin;
    (pin.cache = cache).push(pin);
    pin.watch = new FreeWatch(bytes);
    if (!this.sweeper.pending) this.sweeper.start(SWEEP_MS);
    return pin;
  }

  reuse(pin: Pin): void {
    if (pin.users++ > 0) return;
    this.idle.delete(pin);
    this.busyBytes += pin.cost;
  }

  release(pin: Pin): void {
    if (!pin.owner.open || --pin.users > 0) return;
    this.busyBytes -= pin.cost;
    if (pin.cache !== undefined) this.idle.add(pin);
    else this.deregister(pin);
  }

  /** Takes it out of its cache. It is deregistered once nothing uses it. */
  retire(pin: Pin): void {
    pin.cache?.splice(pin.cache.indexOf(pin), 1);
    pin.cache = undefined;
    if (this.idle.delete(pin)) this.deregister(pin);
  }

  retireIdle(): void {
    for (const pin of this.idle) this.retire(pin);
  }

  /** Takes back all that a domain held when it closed. */
  forget({ pins }: PinOwner): void {
    for (const pin of pins) {
      if (!this.idle.delete(pin)) this.busyBytes -= pin.cost;
      this.deregister(pin);
    }
    if (this.pinnedBytes === 0) this.sweeper.stop();
  }

  private makeRoom(cost: number): boolean {
    for (const stalest of this.idle) {
      if (this.pinnedBytes + cost <= this.limitBytes && this.idle.size < MOST_CACHED) break;
      this.retire(stalest);
    }
    return this.pinnedBytes + cost <= this.limitBytes;
  }

  /** A registration keeps its pages in memory, even once their buffer has been collected. */
  private sweep(): void {
    this.sinceSweep = 0;
    for (const pin of this.idle) if (pin.watch!.freed) this.retire(pin);
    if (this.pinnedBytes > 0) this.sweeper.start(SWEEP_MS);
  }

  private deregister(pin: Pin): void {
    // It fails only while a window is bound to it, or once the device is gone.
    if (pin.owner.open) native.deregister(pin.memory);
    pin.owner.pins.delete(pin);
    pin.watch?.close();
    pin.watch = pin.keptAlive = undefined;
    this.pinnedBytes -= pin.cost;
  }
}
