import type { Followed } from './pledge.js';
import { type Progress, SECOND_LOOK_MS } from './progress.js';
import type { SpinPolicy } from './spin-policy.js';

/** Promises stop settling from microtasks after this long, until the event loop has had a turn. */
const TURN_INTERVAL_MS = 1;
/** A turn of the event loop costs over a microsecond, so a wait starts by polling from microtasks. */
const MICROTASK_SPIN_MS = 0.03;
/** On a shared CPU, each poll first lets the other ranks run. */
const SHARED_MICROTASK_SPIN_MS = 0.2;
const STEPS_PER_PUMP = 24;
/** So many calls in a row that settled at once show that the program is not waiting for the promises that are pending. */
const OVERTAKES_TO_REST = 4;
/** A wait that is over sooner is not worth a reading of the clock. */
const STEPS_PER_READING = 8;

/** Makes progress, and settles promises, while the program is in the event loop. */
export class LoopDriver {
  private readonly resolved: Promise<void> = Promise.resolve();
  /** Those whose operations are done, oldest first. */
  private ready: Followed[] = [];
  private settling: Followed[] = [];
  private unsettled: number = 0;
  /** The last that had to wait, while it does. */
  private latest: Followed | undefined = undefined;
  /** Calls that have settled at once since then, with older promises pending. */
  private overtakes: number = 0;
  /** How many of `ready` need nothing more. */
  private settledEarly: number = 0;
  private pumpQueued: boolean = false;
  private turnQueued: boolean = false;
  private turnOverdue: boolean = false;
  private turnedAt: number = 0;
  /** When the last event came. Negative until a wait has gone on long enough to be worth timing. */
  private activeAt: number = -1;
  private alarm: NodeJS.Timeout | undefined = undefined;
  private alarmAt: number = Infinity;
  private secondLook: NodeJS.Timeout | undefined = undefined;
  private closed: boolean = false;
  /** What keeps the process alive besides promises. Nothing spins for these. */
  private holds: number = 0;

  constructor(
    private readonly progress: Progress,
    private readonly spin: SpinPolicy,
  ) {}

  /** The program has called in, so wake-ups must be set afresh before the event loop sleeps. */
  stir(): void {
    if (this.turnQueued === false) this.queueTurn();
  }

  hold(change: 1 | -1): void {
    this.holds += change;
    this.stir();
  }

  noteTime(now: number): void {
    if (now - this.turnedAt > TURN_INTERVAL_MS) this.turnOverdue = true;
  }

  pumpSoon(): void {
    if (this.pumpQueued === true) return;
    this.pumpQueued = true;
    void this.resolved.then(this.pump);
  }

  /** Whether a call stands alone. Promises that a later one has outlived, as on idle connections, are no part of its burst. */
  isIdle(): boolean {
    return this.latest === undefined && this.mayOvertake();
  }

  /** Whether a promise may settle without waiting for others or for the event loop. */
  mayOvertake(): boolean {
    return this.turnOverdue === false && this.ready.length === 0;
  }

  /** As `mayOvertake`. If so, work left by the promise's call is done. */
  settlesAtOnce(): boolean {
    if (!this.mayOvertake()) return false;
    if (this.unsettled > 0 && this.latest === undefined && this.overtakes < OVERTAKES_TO_REST)
      this.overtakes++;
    if (this.progress.pml.busy) this.progress.pml.progress();
    return true;
  }

  resolve<T>(value: T): Promise<T> {
    return value === undefined ? (this.resolved as Promise<T>) : Promise.resolve(value);
  }

  /** Promises whose operations are done still settle. */
  close(): void {
    this.closed = true;
    clearTimeout(this.alarm);
    clearTimeout(this.secondLook);
    this.stir();
  }

  later(pledge: Followed): void {
    const { operation } = pledge;
    this.unsettled++;
    this.overtakes = 0;
    this.activeAt = -1;
    if (operation.done) this.ready.push(pledge);
    else operation.watch(this.completed.bind(this, (this.latest = pledge)));
    this.pumpSoon();
  }

  /** A program that never returns to the event loop must not pile these up. Sweeping in bulk keeps the cost linear. */
  settleEarly(pledge: Followed): void {
    if (pledge.settled) return;
    pledge.settle();
    const { ready } = this;
    if (2 * ++this.settledEarly < ready.length) return;
    let kept = 0;
    for (let index = 0; index < ready.length; index++)
      if (!ready[index].settled) ready[kept++] = ready[index];
    this.unsettled -= ready.length - kept;
    while (ready.length > kept) ready.pop();
    this.settledEarly = 0;
  }

  // An abort signal can end an operation while the event loop is otherwise asleep.
  private completed(pledge: Followed): void {
    if (pledge === this.latest) this.latest = undefined;
    this.ready.push(pledge);
    this.stir();
  }

  private settleReady(): void {
    const { ready } = this;
    this.ready = this.settling;
    this.settling = ready;
    this.unsettled -= ready.length;
    this.settledEarly = 0;
    if (ready.length > 0) this.progress.waits.end();
    for (let index = 0; index < ready.length; index++) ready[index].settle();
    while (ready.length > 0) ready.pop();
  }

  /** Polls in short slices, so that the program's own microtasks run in between. */
  private readonly pump = (): void => {
    const { progress } = this;
    this.pumpQueued = false;
    if (this.closed) return;
    let events = progress.pml.progress();
    // Polling between its microtasks would only hold the program up.
    if (this.overtakes === OVERTAKES_TO_REST && this.ready.length === 0) return;
    const steps = this.unsettled > 0 && this.spin.cpuIsFree ? STEPS_PER_PUMP : 1;
    for (let step = 0; step < steps && this.ready.length === 0; step++) {
      if (step % STEPS_PER_READING === STEPS_PER_READING - 1) progress.waits.resume(progress.timers.now());
      events += progress.step();
    }
    if (this.turnOverdue) return;
    if (this.ready.length > 0) {
      this.settleReady();
      if (this.unsettled > 0) this.pumpSoon();
    } else if (this.unsettled > 0) {
      const now = progress.timers.now();
      this.noteTime(now);
      progress.waits.resume(now);
      if (events > 0 || this.activeAt < 0) this.activeAt = now;
      const idleMs = now - this.activeAt;
      if (
        steps > 1 ? idleMs < MICROTASK_SPIN_MS : idleMs < SHARED_MICROTASK_SPIN_MS && this.keepSpinning(now)
      )
        this.pumpSoon();
    }
  };

  private keepSpinning(now: number): boolean {
    const { spin } = this;
    const spinning = spin.keepSpinning(now - this.activeAt, now);
    if (spin.yieldedUntil > now) this.progress.waits.extend(spin.yieldedUntil);
    return spinning;
  }

  private queueTurn(): void {
    this.turnQueued = true;
    if (!this.closed) this.progress.disarm();
    setImmediate(this.turn);
  }

  /** A descriptor is ready, or a timer is due. */
  wake(): void {
    if (this.closed || this.turnQueued) return;
    this.progress.disarm();
    this.turn();
  }

  private readonly turn = (): void => {
    const { progress } = this;
    if (this.closed) return this.settleReady();
    const now = (this.turnedAt = progress.timers.now());
    this.turnOverdue = false;
    this.overtakes = 0;
    this.turnQueued = true;
    progress.waits.woken();
    if (this.unsettled > this.ready.length) progress.waits.resume(now);
    const events = progress.chores(now, true) + this.ready.length;
    this.settleReady();
    this.turnQueued = false;
    if (events > 0 || this.activeAt < 0) this.activeAt = now;
    if (this.closed) return this.stir();

    // More is likely to follow, as when a rank serves its windows during a long wait.
    if (events > 0 && this.unsettled > 0 && this.spin.cpuIsFree) this.pumpSoon();
    const spinning = events > 0 || (this.unsettled > 0 && this.keepSpinning(now));
    if (spinning || !progress.arm()) this.queueTurn();
    else this.rest(now);
  };

  private rest(now: number): void {
    const { poller, timers } = this.progress;
    poller.keepAlive(this.unsettled + this.holds > 0);
    if (this.unsettled > 0) this.progress.waits.rest();
    this.secondLook = this.secondLook?.refresh() ?? setTimeout(this.lookAgain, SECOND_LOOK_MS).unref();
    if (timers.nextDeadline >= this.alarmAt) return;
    clearTimeout(this.alarm);
    this.alarmAt = timers.nextDeadline;
    this.alarm = setTimeout(this.ring, Math.ceil(this.alarmAt - now)).unref();
  }

  private readonly lookAgain = (): void => {
    if (!this.closed && !this.turnQueued && !this.progress.arm()) this.wake();
  };

  private readonly ring = (): void => {
    this.alarmAt = Infinity;
    this.wake();
  };
}
