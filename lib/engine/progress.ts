import type { Btl } from '../../btl/btl.js';
import type { Poller } from '../base/poller.js';
import type { Timers } from '../base/timers.js';
import type { Operation } from '../pml/operation.js';
import { Pmls, type Progressed } from './pmls.js';
import { WaitClock } from './wait-clock.js';

/** A transport, or what the transports of several connections share. */
export type Source = Pick<Btl, 'poll' | 'arm' | 'disarm'>;

/** The collectives that wait on shared memory, which are polled as a transport is. */
export interface Polled extends Source {
  readonly active: boolean;
}

/** How often a busy rank makes the system call that finds new connections and the launcher's news. */
const DESCRIPTOR_INTERVAL_MS = 0.25;

const POLLS_PER_STEP = 32;
/** Enough for all that a job's rails can hold, while a connection's peer may never stop sending. */
const MOST_DRAINING_PASSES = 2 ** 14;
/** By then an event that a transport missed as it was being armed has shown. */
export const SECOND_LOOK_MS = 1;

/** The steps that every kind of waiting is made of. */
export class Progress {
  readonly waits: WaitClock;
  private descriptorsCheckedAt: number = 0;
  private armed: boolean = false;
  /** The transport that last had something to report. */
  private busiest: Source | undefined = undefined;
  readonly pml: Pmls = new Pmls();
  /** Replaced rather than changed, since a connection may open or close during a pass. */
  private btls: readonly Source[] = [];
  /** How many stacks each serves. */
  private readonly users: Map<Source, number> = new Map();
  private jobBtls: readonly Source[] = [];
  private boards: Polled | undefined = undefined;

  constructor(
    readonly poller: Poller,
    readonly timers: Timers,
  ) {
    this.waits = new WaitClock(timers.now);
  }

  admitJob(btls: readonly Btl[], boards: Polled, pml: Progressed): void {
    this.jobBtls = btls.map((btl) => btl.shared ?? btl);
    for (const source of this.jobBtls) this.add(source);
    this.boards = boards;
    this.pml.job = pml;
  }

  dismissJob(): void {
    for (const source of this.jobBtls) this.remove(source);
    this.jobBtls = [];
    this.boards = this.pml.job = undefined;
  }

  add(source: Source): void {
    this.count(source, 1);
  }

  remove(source: Source): void {
    this.count(source, -1);
  }

  private count(source: Source, change: number): void {
    const users = (this.users.get(source) ?? 0) + change;
    if (users > 0) this.users.set(source, users);
    else this.users.delete(source);
    if (this.users.size === this.btls.length) return;
    this.btls = [...this.users.keys()];
    this.busiest = this.btls[0];
  }

  /** One pass over the transports and the PML. Counts what happened. */
  step(): number {
    const { btls } = this;
    let events = 0;
    for (let index = 0; index < btls.length; index++) {
      const found = btls[index].poll();
      if (found !== 0) this.busiest = btls[index];
      events += found;
    }
    if (this.boards?.active === true) events += this.boards.poll();
    return events + this.pml.progress();
  }

  /** Polls at most so many times, until `operation` is done. Mostly it asks only the likeliest transport, and so sees its frame soonest. */
  spin(operation: Operation, polls: number): boolean {
    const { pml, boards, waits } = this;
    for (let poll = 0; ; poll++) {
      if (pml.busy) pml.progress();
      if (operation.done || poll === polls) {
        if (poll > 1) waits.spun(poll);
        return operation.done;
      }
      if (poll === waits.sampleAt) waits.spinning(poll);
      if ((poll & (POLLS_PER_STEP - 1)) === POLLS_PER_STEP - 1) {
        waits.spinning(poll);
        this.step();
      } else if (boards?.active !== true || boards.poll() === 0) this.busiest?.poll();
    }
  }

  /** Checks descriptors if that is due or `eager` asks, then runs timers. Counts the descriptors' events. */
  chores(now: number, eager: boolean): number {
    const timersDue = now >= this.timers.nextDeadline;
    if (!eager && !timersDue && now - this.descriptorsCheckedAt < DESCRIPTOR_INTERVAL_MS) return 0;
    this.descriptorsCheckedAt = now;
    // Answers that have arrived are read first, or a rank that has been computing would find them all overdue.
    const events = this.poller.wait(0) + this.step();
    if (timersDue) this.timers.run(now);
    return events + this.pml.progress();
  }

  /** Reads everything that has arrived, including what lies behind connections not yet accepted. */
  drain(): void {
    let passes = this.btls.length > this.jobBtls.length ? MOST_DRAINING_PASSES : Infinity;
    for (let quiet = 0; quiet < 2 && passes > 0; passes--)
      quiet = this.poller.wait(0) + this.step() > 0 ? 0 : quiet + 1;
  }

  /** Asks every transport for a wake-up. False if there is work already. */
  arm(): boolean {
    if (this.pml.busy) return false;
    this.armed = true;
    if (this.btls.every((btl) => btl.arm()) && this.boards?.arm() !== false) return true;
    this.disarm();
    return false;
  }

  disarm(): void {
    if (!this.armed) return;
    this.armed = false;
    for (const btl of this.btls) btl.disarm();
    this.boards?.disarm();
  }

  /** Blocks until an event, a timer or `deadline`. Counts the events. */
  sleep(now: number, deadline: number): number {
    if (!this.arm()) return 0;
    const ms = Math.max(0, Math.min(deadline, this.timers.nextDeadline) - now);
    let events = this.poller.wait(Math.min(ms, SECOND_LOOK_MS));
    if (events === 0 && ms > SECOND_LOOK_MS && this.arm()) events = this.poller.wait(ms - SECOND_LOOK_MS);
    this.disarm();
    return events;
  }
}
