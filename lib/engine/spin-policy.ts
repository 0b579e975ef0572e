import { nativeModule } from '../base/addon.js';

const { yieldCpu } = nativeModule<{ yieldCpu(): number }>('scheduler');

/** Most answers come within this, so until then nothing interrupts the polling. */
const PURE_SPIN_MS = 0.03;
/** A spin shorter than this catches nothing. */
const USEFUL_SPIN_MS = 0.004;
const CONTENDED_SPIN_MS = 0.1;
/** A yield that takes longer than this ran a task that does not yield back. */
const HOG_MS = 0.5;
const HOG_MEMORY_MS = 20;

/**
 * Decides whether a waiting rank polls on or sleeps. Affinity cannot tell ranks that are each bound to a core
 * from ranks that share one, so this finds out by yielding the CPU and seeing whether anything wanted it.
 */
export class SpinPolicy {
  private contended: boolean = false;
  private hoggedUntil: number = 0;
  private hoggedSpinMs: number = 0;

  constructor(
    private readonly spinMs: number,
    private readonly now: () => number,
  ) {}

  /** Whether it pays to poll many times between calls to `keepSpinning`. */
  get cpuIsFree(): boolean {
    return !this.contended && this.spinMs > 0;
  }

  keepSpinning(idleMs: number, now: number): boolean {
    if (idleMs >= this.spinMs) return false;
    if (now < this.hoggedUntil) return this.keepSpinningBesideHog(idleMs);
    if (!this.contended && idleMs < PURE_SPIN_MS) return true;
    if (this.contended && idleMs >= CONTENDED_SPIN_MS) return false;

    const switched = yieldCpu() > 0;
    const after = this.now();
    const hogged = switched && after - now > HOG_MS;
    if (hogged) this.hoggedUntil = after + HOG_MEMORY_MS;
    this.hoggedSpinMs = PURE_SPIN_MS;
    this.contended = switched && !hogged;
    return true;
  }

  /** Sleepers are woken ahead of a hog, while a yield hands it a whole time slice. Each vain spin shortens the next. */
  private keepSpinningBesideHog(idleMs: number): boolean {
    if (idleMs < this.hoggedSpinMs) return true;
    this.hoggedSpinMs *= 0.75;
    this.contended = this.hoggedSpinMs < USEFUL_SPIN_MS;
    return false;
  }
}
