import { performance } from 'node:perf_hooks';

/** Between two polls from the event loop, anything longer was the program's own code, or sleep. */
const LONGEST_GAP_MS = 0.02;
/** A poll that took longer moved data or lost its CPU, and says nothing of the next. */
const LONGEST_POLL_MS = 0.002;

/** A spin reads the clock once in so many polls. A power of two. */
export const POLLS_PER_READING = 8;

/**
 * Adds up the time that a rank waits. The clock is read only after a poll that left it waiting, so that no reading
 * stands between a message and the program.
 */
export class WaitClock {
  private countedMs: number = 0;
  /** The time before this has been counted, or was no wait. */
  private readAt: number = -Infinity;
  private pollMs: number = 0;
  /** The event loop's idle time when it was left to sleep with a promise pending. Otherwise negative. */
  private idleAtRest: number = -1;

  get totalMs(): number {
    return this.countedMs + (this.idleAtRest < 0 ? 0 : performance.nodeTiming.idleTime - this.idleAtRest);
  }

  begin(now: number): void {
    this.readAt = now;
  }

  /** The rank has done nothing but wait since the last reading. */
  extend(now: number): void {
    if (this.readAt >= 0) this.countedMs += now - this.readAt;
    this.readAt = now;
  }

  /** As `extend`, after POLLS_PER_READING polls. */
  polled(now: number): void {
    this.pollMs = Math.min((now - this.readAt) / POLLS_PER_READING, LONGEST_POLL_MS);
    this.extend(now);
  }

  /** A spin has ended, so many polls after its last reading. They count at the pace of those before. */
  end(polls: number): void {
    this.countedMs += polls * this.pollMs;
    this.readAt = -Infinity;
  }

  /** The wait goes on, but the program may have run since the last reading. */
  resume(now: number): void {
    if (now - this.readAt < LONGEST_GAP_MS) this.extend(now);
    else this.begin(now);
  }

  /** Until `woken`, the event loop's sleep counts, and the callbacks that it runs do not. */
  rest(): void {
    this.idleAtRest = performance.nodeTiming.idleTime;
    this.readAt = -Infinity;
  }

  woken(): void {
    this.countedMs = this.totalMs;
    this.idleAtRest = -1;
  }
}
