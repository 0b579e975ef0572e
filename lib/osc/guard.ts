// Spin locks in shared memory, as csrc/osc takes them.
import { nativeModule } from '../base/addon.js';
import type { Scheduler } from '../engine/spin-policy.js';

const scheduler = nativeModule<Scheduler>('scheduler');
const SPINS_BEFORE_YIELD = 100;

export function takeGuard(words: Int32Array, index: number): void {
  // The holder may have lost its CPU.
  for (let spins = 0; Atomics.exchange(words, index, 1) !== 0; spins++)
    if (spins >= SPINS_BEFORE_YIELD) scheduler.yieldCpu();
}

export function dropGuard(words: Int32Array, index: number): void {
  Atomics.store(words, index, 0);
}
