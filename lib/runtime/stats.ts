import type { Btl } from '../../btl/btl.js';
import { type FaultCounts, injectedFaults } from '../../btl/faults/index.js';
import type { RailStats } from '../bml/bml.js';
import type { Stack } from '../comm/stack.js';
import type { Progress } from '../engine/progress.js';
import type { Counters } from '../pml/counters.js';
import type { DrPml } from '../pml/dr-pml.js';

/** One rank's counters. */
export interface Stats extends Counters {
  /** Time spent in Sync calls that could not finish at once, and with a promise pending and none of the program's code running. */
  waitMs: number;
  /** Time since this process joined the job, or the connection opened. */
  elapsedMs: number;
  /** How often this rank has been restarted. */
  restarts: number;
  /** Timing choices logged, under --recover. */
  loggedEvents: number;
  /** The size of the log of sent messages, under --recover. */
  logBytes: number;
  /** Each device that has a rail to some peer. */
  rails: RailStats[];
  /** What --faults has injected, if it is set. */
  faults?: FaultCounts;
}

const providers: WeakMap<Stack, () => Stats> = new WeakMap();

export function provideStats(stack: Stack, provider: () => Stats): void {
  providers.set(stack, provider);
}

export function statsOfStack(stack: Stack): Stats {
  return providers.get(stack)!();
}

/** Gives what reads a stack's counters, but for those of --recover. */
export function startCounting(pml: DrPml, btls: readonly Btl[], { timers, waits }: Progress): () => Stats {
  const [startedAt, waitedMs] = [timers.now(), waits.totalMs];
  return () => {
    const faults = injectedFaults(btls);
    return {
      ...pml.counters,
      waitMs: waits.totalMs - waitedMs,
      elapsedMs: timers.now() - startedAt,
      ...{ restarts: 0, loggedEvents: 0, logBytes: 0 },
      rails: pml.railStats(),
      ...(faults && { faults }),
    };
  };
}
