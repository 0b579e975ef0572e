import { performance } from 'node:perf_hooks';

/** Between two polls from the event loop, anything longer was the program's own code, or sleep. */
const LONGEST_GAP_MS = 0.02;
/** A poll that took longer moved data or lost its CPU, and says nothing of the next. */
const LONGEST_POLL_MS = 0.002;

/** A prime, so that the timed spins do not keep step with a program's loop. */
const SPINS_PER_SAMPLE = 31;
/** What each sample leaves of the weight of those before. */
const DECAY = 0.9;

/**
 * Adds up the time that a rank waits. A reading of the clock would add a tenth to the shortest waits, so a spin's polls
 * before its first reading and after its last are only counted, at the pace of the spins that were timed.
 */
export class WaitClock {
  /** The poll at which the present spin must call `spinning`: 1 if it is a sample, and otherwise none, or -1. */
  sampleAt: number = 1;
  private countedMs: number = 0;
  /** The time before this has been counted, or was no wait. */
  private readAt: number = -Infinity;
  /** The poll of the present spin up to which it has been counted. What the first poll finds was no wait. */
  private countedPolls: number = 1;
  private spinsToSample: number = 0;
  private sampledMs: number = 0;
  private sampledPolls: number = 0;
  private pollMs: number = 0;
  /** The event loop's idle time when it was left to sleep with a promise pending. Otherwise negative. */
  private idleAtRest: number = -1;

  constructor(private readonly now: () => number) {}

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

  end(): void {
    this.readAt = -Infinity;
  }

  /** A spin has made so many polls, and goes on. */
  spinning(polls: number): void {
    const now = this.now();
    if (this.countedPolls > 1 || (polls > 1 && this.sampleAt > 0)) return this.timed(polls, now);
    this.countedMs += (polls - 1) * this.pollMs;
    this.countedPolls = polls;
    this.begin(now);
  }

  /** A spin has ended, after more than one poll. */
  spun(polls: number): void {
    if (this.sampleAt > 0) this.timed(polls, this.now());
    else this.countedMs += (polls - this.countedPolls) * this.pollMs;
    this.countedPolls = 1;
    this.spinsToSample = (this.spinsToSample + 1) % SPINS_PER_SAMPLE;
    this.sampleAt = this.spinsToSample === 0 ? 1 : -1;
    this.end();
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

  private timed(polls: number, now: number): void {
    const fresh = polls - this.countedPolls;
    this.sampledMs = DECAY * this.sampledMs + Math.min(now - this.readAt, fresh * LONGEST_POLL_MS);
    this.sampledPolls = DECAY * this.sampledPolls + fresh;
    this.pollMs = this.sampledMs / this.sampledPolls;
    this.countedPolls = polls;
    this.extend(now);
  }
}
