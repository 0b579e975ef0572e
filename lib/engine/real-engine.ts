import { rejectAtAwait } from '../base/errors.js';
import { DONE, type Operation } from '../pml/operation.js';
import type { Engine, Parking } from './engine.js';
import { LoopDriver } from './loop-driver.js';
import { constant, type Followed, Pledge } from './pledge.js';
import type { Progress } from './progress.js';
import type { SpinPolicy } from './spin-policy.js';

const enum Count {
  /** A few microseconds of polling, in which a reply comes even from another socket. */
  BriefPolls = 512,
  /** Reading the clock costs as much as several polls. */
  StepsPerClockCheck = 32,
  MaxCallsPerClockCheck = 63,
  LongestRest = 1023,
  /** How often a program polls in vain between yields, while its CPU seems free. */
  VainPollsPerYield = 64,
  /** Peers that never stop sending must not keep a program from its own work. */
  StepsPerAdvance = 256,
}

const SLOW_CALLS_MS = 0.25;
/** A wait that has gone on this long can afford a system call on each check. */
const LONG_WAIT_MS = 0.003;
/** On a shared CPU, each check already gives the CPU away. */
const LONG_SHARED_WAIT_MS = 0.05;

/** Drives a thread's job and connections: by spinning and sleeping in Sync calls, and from the event loop otherwise. */
export class RealEngine implements Engine {
  parking: Parking | undefined = undefined;
  private readonly loop: LoopDriver;
  private readonly now: () => number;
  private callsPerCheck: number = 1;
  private callsLeft: number = 0;
  private checkedAt: number = 0;
  /** How many waits go without lingering. It doubles with each vain try in a row. */
  private rest: number = 0;
  private restLeft: number = 0;
  private vainPolls: number = 0;

  constructor(
    readonly progress: Progress,
    private readonly spin: SpinPolicy,
  ) {
    this.now = progress.timers.now;
    this.loop = new LoopDriver(progress, spin);
  }

  poll(): void {
    this.enter();
    this.progress.step();
  }

  advance(): void {
    const { progress, loop } = this;
    const now = this.now();
    loop.stir();
    loop.noteTime(now);
    progress.chores(now, false);
    for (let steps = Count.StepsPerAdvance; steps > 0 && progress.step() > 0;) steps--;
  }

  foundNothing(): void {
    if (this.spin.cpuIsFree && ++this.vainPolls < Count.VainPollsPerYield) return;
    this.vainPolls = 0;
    const now = this.now();
    // A peer whose socket is not being polled is heard only by the poller.
    if (this.progress.chores(now, true) === 0) this.spin.giveWay(now);
  }

  block(operation: Operation, timeoutMs?: number): boolean {
    this.enter();
    const brief = this.spin.cpuIsFree && timeoutMs === undefined ? Count.BriefPolls : 0;
    return this.progress.spin(operation, brief) || this.blockParked(operation, timeoutMs);
  }

  // A program that has yet to send what the peer waits for must not be held up again and again.
  linger(operation: Operation): boolean {
    if (!this.spin.cpuIsFree || this.restLeft-- > 0 || !this.loop.isIdle()) return false;
    const done = this.progress.spin(operation, Count.BriefPolls);
    this.restLeft = this.rest = done ? 0 : (2 * this.rest + 1) & Count.LongestRest;
    return done;
  }

  promise<O extends Operation, T>(operation: O, finish: (operation: O) => T): Promise<T> {
    if (!this.settlesAtOnce(operation)) return this.later(operation, finish);
    try {
      return this.loop.resolve(finish(operation));
    } catch (error) {
      return new Promise(rejectAtAwait.bind(undefined, error));
    }
  }

  resolved<T>(value: T): Promise<T> {
    this.enter();
    return this.loop.settlesAtOnce() ? this.loop.resolve(value) : this.later(DONE, constant(value));
  }

  // A call that had no need to wait may be one of a stream, whose frames a pass of progress would send one by one.
  follow(pledge: Followed): void {
    const { operation } = pledge;
    this.enter();
    if (operation.done ? this.loop.mayOvertake() : this.linger(operation) && this.loop.settlesAtOnce())
      pledge.settle();
    else this.loop.later(pledge);
  }

  settleEarly(pledge: Followed): void {
    this.loop.settleEarly(pledge);
  }

  started(): void {
    this.enter();
    if (this.progress.pml.busy) this.loop.pumpSoon();
  }

  /** Keeps the process alive, and progress going, until the result is called. */
  hold(): () => void {
    this.loop.hold(1);
    return () => this.loop.hold(-1);
  }

  /** For the event loop to call when a descriptor is ready. */
  wake(): void {
    this.loop.wake();
  }

  close(): void {
    this.loop.close();
  }

  private settlesAtOnce(operation: Operation): boolean {
    this.enter();
    return (operation.done || this.linger(operation)) && this.loop.settlesAtOnce();
  }

  private later<O extends Operation, T>(operation: O, finish: (operation: O) => T): Promise<T> {
    const pledge = new Pledge(operation, finish);
    this.loop.later(pledge);
    return pledge.promise;
  }

  /** Every call pays toward the chores, so that they get done even if no call ever has to wait. */
  private enter(): void {
    this.loop.stir();
    if (--this.callsLeft < 0) this.checkClock();
  }

  private checkClock(): void {
    const now = this.now();
    const slow = now - this.checkedAt > SLOW_CALLS_MS;
    this.callsLeft = this.callsPerCheck = slow
      ? 0
      : Math.min(2 * this.callsPerCheck + 1, Count.MaxCallsPerClockCheck);
    this.checkedAt = now;
    this.loop.noteTime(now);
    this.progress.chores(now, false);
  }

  private blockParked(operation: Operation, timeoutMs: number | undefined): boolean {
    this.parking?.park();
    try {
      return this.blockLong(operation, timeoutMs);
    } finally {
      this.progress.waits.end();
      this.parking?.unpark();
    }
  }

  private blockLong(operation: Operation, timeoutMs: number = Infinity): boolean {
    const { progress, spin } = this;
    let now = this.now();
    let activeAt = now;
    const deadline = now + timeoutMs;
    progress.waits.begin(now);
    for (let events = 0; ; events = 0) {
      for (let steps = spin.cpuIsFree ? Count.StepsPerClockCheck : 1; steps > 0 && !operation.done; steps--)
        events += progress.step();
      if (operation.done) return true;
      progress.waits.extend((now = this.now()));
      const long = now - activeAt > (spin.cpuIsFree ? LONG_WAIT_MS : LONG_SHARED_WAIT_MS);
      events += progress.chores(now, long || now >= deadline);
      if (operation.done || now >= deadline) return operation.done;
      if (events > 0) activeAt = now;
      else if (spin.keepSpinning(now - activeAt, now))
        progress.waits.extend(Math.max(now, spin.yieldedUntil));
      else {
        events = progress.sleep(now, deadline);
        progress.waits.extend((now = this.now()));
        if (events > 0) activeAt = now;
      }
    }
  }
}
