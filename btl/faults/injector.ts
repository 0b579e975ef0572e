import type { Timers } from '../../lib/base/timers.js';
import type { Chance, Cut, Faults } from '../../lib/settings/faults.js';
import type { Random } from './random.js';

/** How many frames, puts and gets met each fault. `cut` counts those refused or lost on a cut rail. */
export type FaultCounts = Record<'drop' | 'corrupt' | 'duplicate' | 'reorder' | 'delay' | 'cut', number>;

export function noFaults(): FaultCounts {
  return { drop: 0, corrupt: 0, duplicate: 0, reorder: 0, delay: 0, cut: 0 };
}

/** The dice, the tally and the clock that one transport's rails share. */
export class Injector {
  readonly counts: FaultCounts = noFaults();
  /** When the transport started, which is what cuts are timed from. */
  epochMs: number = 0;

  constructor(
    readonly faults: Faults,
    readonly random: Random,
    readonly timers: Timers,
  ) {}

  get elapsedMs(): number {
    return this.timers.now() - this.epochMs;
  }

  strikes(fault: Chance): boolean {
    if (!this.random.chance(this.faults[fault])) return false;
    this.counts[fault]++;
    return true;
  }

  /** The one of these cuts that is in force, if any. */
  meets(cuts: readonly Cut[]): Cut | undefined {
    if (cuts.length === 0) return undefined;
    const now = this.elapsedMs;
    const cut = cuts.find(({ startMs, endMs }) => startMs <= now && now < endMs);
    if (cut) this.counts.cut++;
    return cut;
  }

  delayMs(): number {
    return this.random.fraction() * this.faults.maxDelayMs;
  }

  /** Changes one byte of a range that is not empty. */
  damage(bytes: Uint8Array, offset: number, length: number): void {
    const { random } = this;
    const change = random.chance(0.5) ? 1 << random.below(8) : 1 + random.below(255);
    bytes[offset + random.below(length)] ^= change;
  }
}
