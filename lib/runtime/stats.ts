import type { FaultCounts } from '../../btl/faults/index.js';
import type { RailStats } from '../bml/bml.js';
import type { Counters } from '../pml/counters.js';

/** One rank's counters. */
export interface Stats extends Counters {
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
