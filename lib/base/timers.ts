/** A reusable one-shot timer. */
export class Timer {
  deadline: number = Infinity;

  constructor(
    private readonly timers: Timers,
    readonly fire: () => void,
  ) {}

  get pending(): boolean {
    return this.deadline !== Infinity;
  }

  /** Replaces any earlier deadline. */
  start(delayMs: number): void {
    this.deadline = this.timers.now() + delayMs;
    this.timers.add(this);
  }

  stop(): void {
    this.deadline = Infinity;
  }
}

/**
 * A rank's timers. They fire only when the progress engine (or the simulator) calls `run`,
 * so they work inside blocking calls and on virtual time.
 */
export class Timers {
  /** No timer is due before this. It may be early, never late. */
  nextDeadline: number = Infinity;
  // A rank has a few timers for each busy peer, so a scan when one is due beats a heap update on each start.
  private readonly started: Set<Timer> = new Set();

  /** @param now A monotonic clock in milliseconds. */
  constructor(readonly now: () => number) {}

  create(fire: () => void): Timer {
    return new Timer(this, fire);
  }

  add(timer: Timer): void {
    this.started.add(timer);
    if (timer.deadline < this.nextDeadline) this.nextDeadline = timer.deadline;
  }

  run(now: number): void {
    if (now < this.nextDeadline) return;
    this.nextDeadline = Infinity;
    for (const timer of [...this.started]) {
      if (timer.deadline <= now) {
        timer.stop();
        timer.fire();
      }
      if (!timer.pending) this.started.delete(timer);
      else if (timer.deadline < this.nextDeadline) this.nextDeadline = timer.deadline;
    }
  }
}
