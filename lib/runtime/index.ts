// The calls that concern the process as a whole. This is the only state outside a rank's own objects.
import type { FaultCounts } from '../../btl/faults/index.js';
import { HawserError } from '../base/errors.js';
import type { RailStats } from '../bml/bml.js';
import '../bootstrap/link-signal-guard.js';
import type { Communicator } from '../comm/communicator.js';
import type { Counters } from '../pml/counters.js';
import { Job } from './job.js';
import { Rank } from './rank.js';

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

let joining: Promise<Job> | undefined;
let job: Job | undefined;

async function join(): Promise<Job> {
  const rank = new Rank();
  const logging = rank.settings.recover ? await import('./recovery.js') : undefined;
  logging?.checkRecoverable(rank);
  const engine = await rank.join();
  job = new Job(rank, engine, logging && new logging.Recovery(rank, engine));
  // Only now, or a message could arrive before the vprotocol is there to number it.
  engine.started();
  return job;
}

export function jobIfJoined(): Job | undefined {
  return job;
}

export function currentJob(call: string): Job {
  if (job === undefined)
    throw new HawserError('HAWSER_INVALID_STATE', `${call}() needs "await init()" first`);
  return job;
}

/** Joins the job and returns the world. With no launcher at all, the job has one rank. Later calls give the same. */
export async function init(): Promise<Communicator> {
  const { stack, world } = await (joining ??= join());
  if (stack.finalized)
    throw new HawserError('HAWSER_FINALIZED', `rank ${stack.rank}: this rank has already finalized`);
  return world;
}

/** Waits until nothing is owed to any peer, then leaves the job. Ending, or `process.exit(0)`, does the same. */
export async function finalize(): Promise<void> {
  await (job ?? (await joining))?.finalize();
}

/** As {@link finalize}, but blocks the thread. */
export function finalizeSync(): void {
  job?.finalizeSync();
}

/** Ends every rank. The job's exit status is `code`, or 1 if that would be 0. */
export function abort(code: number = 1): never {
  process.exit(code & 0xff || 1);
}

/** This rank's counters. */
export function stats(): Stats {
  return currentJob('stats').stats();
}
