import { constants } from 'node:os';
import { performance } from 'node:perf_hooks';
import { nativeModule } from './addon.js';
import type { Poller } from './poller.js';
import { orThrow } from './sockets.js';

/** The epoll descriptor's place in the event loop. It owns the descriptor. */
type LoopWatch = object;

interface NativePoller {
  readonly batch: number;
  open(): number;
  watch(poller: number, fd: number, serial: number, events: number): number;
  unwatch(poller: number, fd: number): number;
  /** Fills `ready` with a descriptor, its serial and its events for each, and counts them. */
  wait(poller: number, ready: Int32Array, timeoutMs: number): number;
  adopt(poller: number, wake: () => void): LoopWatch;
  start(watch: LoopWatch): void;
  keepAlive(watch: LoopWatch, wanted: boolean): void;
  close(watch: LoopWatch): void;
}

interface Watched {
  readonly serial: number;
  events: number;
  handler: (events: number) => void;
}

const native = nativeModule<NativePoller>('poller');
const INTERRUPTED = -constants.errno.EINTR;
const READY_WORDS = 3;
/** A Worker can be terminated only while it runs JavaScript. */
const LONGEST_SLEEP_MS = 200;

class EpollPoller implements Poller {
  private readonly fd: number = orThrow(native.open(), 'create an epoll set');
  private loopWatch: LoopWatch | undefined = native.adopt(this.fd, () => this.wake?.());
  private wake: (() => void) | undefined = undefined;
  private alive: boolean = false;
  private readonly watched: Map<number, Watched> = new Map();
  private serial: number = 0;
  /** Taken while handlers run, since one of them may wait in turn. */
  private spareReady: Int32Array | undefined = undefined;

  watch(fd: number, events: number, handler: (events: number) => void): void {
    if (this.loopWatch === undefined) return;
    const entry = this.watched.get(fd) ?? {
      serial: (this.serial = (this.serial + 1) | 0),
      events: -1,
      handler,
    };
    if (entry.events !== events)
      orThrow(native.watch(this.fd, fd, entry.serial, events), 'watch a descriptor');
    entry.events = events;
    entry.handler = handler;
    this.watched.set(fd, entry);
  }

  unwatch(fd: number): void {
    if (this.watched.delete(fd)) native.unwatch(this.fd, fd);
  }

  wait(timeoutMs: number): number {
    if (this.loopWatch === undefined) return 0;
    const ready = this.spareReady ?? new Int32Array(native.batch * READY_WORDS);
    this.spareReady = undefined;
    const count = this.collect(ready, timeoutMs);
    let handled = 0;
    for (let at = 0; at < count * READY_WORDS; at += READY_WORDS) {
      const entry = this.watched.get(ready[at]);
      if (entry?.serial !== ready[at + 1]) continue;
      entry.handler(ready[at + 2]);
      handled++;
    }
    this.spareReady = ready;
    return handled;
  }

  attach(wake: () => void): void {
    this.wake = wake;
    if (this.loopWatch !== undefined) native.start(this.loopWatch);
  }

  keepAlive(wanted: boolean): void {
    if (wanted === this.alive || this.loopWatch === undefined) return;
    this.alive = wanted;
    native.keepAlive(this.loopWatch, wanted);
  }

  close(): void {
    if (this.loopWatch !== undefined) native.close(this.loopWatch);
    this.loopWatch = undefined;
    this.watched.clear();
  }

  private collect(ready: Int32Array, timeoutMs: number): number {
    const deadline = timeoutMs > LONGEST_SLEEP_MS ? performance.now() + timeoutMs : 0;
    for (let leftMs = timeoutMs; ; leftMs = deadline - performance.now()) {
      const count = native.wait(this.fd, ready, Math.min(leftMs, LONGEST_SLEEP_MS));
      if (count === INTERRUPTED) return 0;
      if (count !== 0 || !(leftMs > LONGEST_SLEEP_MS)) return orThrow(count, 'wait for descriptors');
    }
  }
}

export function createPoller(): Poller {
  return new EpollPoller();
}
