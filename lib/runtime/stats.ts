import type { FaultCounts } from '../../btl/faults/index.js';
import type { RailStats } from '../bml/bml.js';
import type { Counters } from '../pml/counters.js';

/** One rank's counters. */
export interface Stats extends Counters {
  /** Time spent in Sync calls that could not finish at once, and with a promise pending and none of the program's code running. */
  waitMs: number;
  /** Time since this process joined the job. */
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
