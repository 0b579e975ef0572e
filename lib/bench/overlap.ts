// A non-blocking collective, with computation between its start and its wait.
import { performance } from 'node:perf_hooks';
import type { Pending } from 'hawser';
import type { Loop } from './benchmark.js';
import type { CollectiveLoop } from './collectives.js';

/** The call alone: a start, and at once its wait. */
export function withoutComputation(loop: CollectiveLoop): Loop {
  return {
    blocking(iterations: number): void {
      for (let i = 0; i < iterations; i++) loop.start().waitSync();
    },
    promise: (iterations) => loop.promise(iterations),
    fill: (round) => loop.fill(round),
    check: (round) => loop.check(round),
  };
}

/** Keeps the CPU busy, and away from Hawser. Returns the time at its end. */
function computeUntil(deadline: number): number {
  for (;;) {
    const now = performance.now();
    if (now >= deadline) return now;
  }
}

export class OverlapLoop implements Loop {
  /** Over all iterations. */
  readonly spentMs = { init: 0, compute: 0, test: 0, wait: 0 };
  private waitingSince: number = 0;

  constructor(
    private readonly loop: CollectiveLoop,
    private readonly computeMs: number,
    private readonly testCalls: number,
  ) {}

  blocking(iterations: number): void {
    for (let i = 0; i < iterations; i++) {
      this.startAndCompute().waitSync();
      this.spentMs.wait += performance.now() - this.waitingSince;
    }
  }

  async promise(iterations: number): Promise<void> {
    for (let i = 0; i < iterations; i++) {
      await this.startAndCompute();
      this.spentMs.wait += performance.now() - this.waitingSince;
    }
  }

  fill(round: number): void {
    this.loop.fill(round);
  }

  check(round: number): boolean {
    return this.loop.check(round);
  }

  private startAndCompute(): Pending<void> {
    const { spentMs, testCalls } = this;
    const slices = Math.max(1, testCalls);
    const start = performance.now();
    const pending = this.loop.start();
    let now = performance.now();
    spentMs.init += now - start;
    for (let slice = 0; slice < slices; slice++) {
      const computed = computeUntil(now + this.computeMs / slices);
      spentMs.compute += computed - now;
      now = computed;
      if (testCalls === 0) break;
      pending.test();
      now = performance.now();
      spentMs.test += now - computed;
    }
    this.waitingSince = now;
    return pending;
  }
}

/** The share of a call's own time that the computation hid. */
export function overlapPercent(overall: number, compute: number, pure: number): number {
  return Math.max(0, 100 * (1 - (overall - compute) / pure));
}
