const DEFAULT_SPIN_MS = 2;
/** Most answers come within this, so until then nothing interrupts the polling. */
const PURE_SPIN_MS = 0.01;
/** A yield that takes longer than this ran a task that does not yield back. */
const HOG_MS = 0.5;
/** One long yield is only a rank's long step. Another within this many shows a hog. */
const YIELDS_BETWEEN_HOGS = 3;
/** How long a hog is avoided. It doubles while the hog stays. */
const FIRST_HOG_MEMORY_MS = 2;
const LONGEST_HOG_MEMORY_MS = 64;
/** Beside a hog, a spin shorter than this catches nothing. */
const USEFUL_SPIN_MS = 0.004;
const HOGGED_SPIN_MS = 0.03;
/** A shared CPU counts as free again after this many yields in a row that nothing wanted. */
const YIELDS_TO_FORGET = 32;

export interface Scheduler {
  yieldCpu(): void;
  /** How often this thread has lost its CPU to another task. */
  preemptions(): number;
}

/**
 * Decides whether a waiting rank polls on, yields or sleeps. Affinity cannot tell ranks that are each bound to a core
 * from ranks that share one, so this finds out by yielding the CPU and seeing whether anything wanted it.
 */
export class SpinPolicy {
  /** Whether it pays to poll many times between calls to `keepSpinning`. */
  cpuIsFree: boolean;
  /** When the last yield returned. */
  yieldedUntil: number = 0;
  private spinMs: number;
  private shared: boolean = false;
  private yieldsLeft: number = 0;
  private preemptions: number = 0;
  private yieldsSinceLong: number = YIELDS_BETWEEN_HOGS;
  private hogMemoryMs: number = FIRST_HOG_MEMORY_MS;
  private hoggedUntil: number = 0;
  private hoggedSpinMs: number = 0;

  constructor(
    spinMs: number | undefined,
    private readonly now: () => number,
    private readonly scheduler: Scheduler,
  ) {
    this.spinMs = spinMs ?? DEFAULT_SPIN_MS;
    this.cpuIsFree = this.spinMs > 0;
  }

  limitTo(spinMs: number): void {
    this.spinMs = spinMs;
    this.cpuIsFree = spinMs > 0;
  }

  /** Call after a poll that found nothing. It yields a shared CPU. False says to sleep. */
  keepSpinning(idleMs: number, now: number): boolean {
    if (idleMs >= this.spinMs) return false;
    if (now < this.hoggedUntil) return this.keepSpinningBesideHog(idleMs);
    if (this.shared || idleMs >= PURE_SPIN_MS) this.giveWay(now);
    return true;
  }

  /** Lets any other task that wants this CPU have it. */
  giveWay(now: number): void {
    const { scheduler } = this;
    if (!this.shared) this.preemptions = scheduler.preemptions();
    scheduler.yieldCpu();
    if (!this.shared || --this.yieldsLeft === 0) {
      const before = this.preemptions;
      this.preemptions = scheduler.preemptions();
      this.shared = this.preemptions > before;
      this.yieldsLeft = YIELDS_TO_FORGET;
    }
    const after = (this.yieldedUntil = this.now());
    if (this.shared && after - now > HOG_MS) this.metLongTask(after);
    else if (this.yieldsSinceLong < YIELDS_BETWEEN_HOGS) this.yieldsSinceLong++;
    this.cpuIsFree = !this.shared && this.spinMs > 0;
  }

  private metLongTask(now: number): void {
    const again = this.yieldsSinceLong < YIELDS_BETWEEN_HOGS;
    this.yieldsSinceLong = 0;
    this.hogMemoryMs = again
      ? Math.min(2 * this.hogMemoryMs, LONGEST_HOG_MEMORY_MS)
      : FIRST_HOG_MEMORY_MS / 2;
    if (!again) return;
    this.shared = false;
    this.hoggedUntil = now + this.hogMemoryMs;
    this.hoggedSpinMs = HOGGED_SPIN_MS;
  }

  /** Sleepers are woken ahead of a hog, while a yield hands it a whole time slice. Each vain spin shortens the next. */
  private keepSpinningBesideHog(idleMs: number): boolean {
    if (idleMs < this.hoggedSpinMs) return true;
    this.hoggedSpinMs *= 0.75;
    this.cpuIsFree = this.hoggedSpinMs >= USEFUL_SPIN_MS;
    return false;
  }
}
