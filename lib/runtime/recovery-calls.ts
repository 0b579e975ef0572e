// What a program calls to shorten its recovery, or to keep it true.
import { HawserError } from '../base/errors.js';
import { checkRunning, show } from '../comm/checks.js';
import type { FamilyState } from '../comm/coll/family.js';
import { familyOf } from '../comm/communicator.js';
import { decode, encode } from '../comm/values/codec.js';
import { readSettings } from '../settings/table.js';
import { currentJob, jobIfJoined } from './index.js';

let saidUnsaved = false;

/**
 * Call once, after set-up (communicators, persistent requests), with no request active.
 * A restarted rank runs from the top: the set-up before this call is replayed, then this call returns the last
 * checkpoint's state (undefined if there is none), and the replay goes on from there.
 * Without `--recover` it gives undefined.
 */
export async function restore<T>(): Promise<T | undefined> {
  return restoreSync<T>();
}

/** As {@link restore}, but blocks the thread. */
export function restoreSync<T>(): T | undefined {
  const { stack, world, recovery } = currentJob('restore');
  checkRunning(stack);
  const arrays = recovery?.protocol.restore();
  if (arrays === undefined) return undefined;
  const [communicators, state] = decode(arrays) as [FamilyState, T];
  familyOf(world).load(communicators);
  return state;
}

/**
 * Saves this rank alone. `state` is any value that node:v8 can serialise, and is what {@link restore} will give.
 * Refused while a request is active or a communicator made after `restore` is alive.
 * Without `--recover` it saves nothing, which rank 0 says once on stderr.
 */
export async function checkpoint(state: unknown): Promise<void> {
  checkpointSync(state);
}

/** As {@link checkpoint}, but blocks the thread. */
export function checkpointSync(state: unknown): void {
  const { stack, world, recovery, rank } = currentJob('checkpoint');
  checkRunning(stack);
  if (recovery !== undefined) {
    // Peers' word of their own checkpoints makes this one smaller.
    stack.engine.poll();
    recovery.protocol.checkpoint(encode([familyOf(world).save(), state]));
    stack.engine.poll();
  } else if (stack.rank === 0 && !saidUnsaved) {
    saidUnsaved = true;
    rank.warn('checkpoint() saves nothing, because the job runs without --recover');
  }
}

/**
 * Records a value that could differ on a second run, such as `Date.now()`, and returns the same one in a replay,
 * which does not run `source`. If `source` returns a promise, its outcome is recorded, and so is the order in which
 * it settles among Hawser's own. `source` may not call Hawser. Without `--recover` this only calls `source`.
 */
export function logged<T>(source: () => T): T {
  if (typeof source !== 'function') {
    const message = `logged() takes a function, such as () => Date.now(), not ${show(source)}`;
    throw new HawserError('HAWSER_INVALID_ARGUMENT', message);
  }
  const job = jobIfJoined() ?? (readSettings(process.env).recover ? currentJob('logged') : undefined);
  return job?.recovery === undefined ? source() : job.recovery.protocol.logged(source);
}
