// What a program calls to shorten its recovery, or to keep it true.
import { HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions, unknownOption } from '../base/options.js';
import { checkRunning, show } from '../comm/checks.js';
import type { FamilyState } from '../coll/family.js';
import { familyOf } from '../api/communicator.js';
import { readSettings } from '../settings/table.js';
import { decode, encode } from '../values/codec.js';
import { decodeState, encodeState } from '../values/state.js';
import { Classes } from '../values/traits.js';
import { currentSession, sessionIfJoined } from './index.js';

let saidUnsaved = false;
let saidLoss = false;
let stateClasses: Classes | undefined;

/**
 * Call once, after set-up (communicators, persistent requests), with no request active.
 * A restarted rank runs from the top: the set-up before this call is replayed, then this call returns the last
 * checkpoint's state (undefined if there is none), and the replay goes on from there.
 * Instances of `options.classes` in the state come back as such, without their constructors being run.
 * Without `--recover` it gives undefined.
 */
export async function restore<T>(options?: {
  classes?: readonly (abstract new (...args: never[]) => object)[];
}): Promise<T | undefined> {
  return restoreSync<T>(options);
}

/** As {@link restore}, but blocks the thread. */
export function restoreSync<T>(options?: Parameters<typeof restore>[0]): T | undefined {
  const { stack, world, recovery } = currentSession('restore');
  checkRunning(stack);
  const problem = options && unknownOption(options, ['classes']);
  if (problem) throw new HawserError('HAWSER_INVALID_ARGUMENT', `restore: ${problem}`);
  const listed = options?.classes ?? [];
  if (!Array.isArray(listed) || !listed.every((entry) => typeof entry === 'function' && entry.prototype)) {
    const message = `restore: classes must be an array of classes, such as [Particle], not ${show(listed)}`;
    throw new HawserError('HAWSER_INVALID_ARGUMENT', message);
  }
  const classes = new Classes(listed);
  const arrays = recovery?.protocol.restore();
  stateClasses = classes;
  if (arrays === undefined) return undefined;
  const [communicators, ...state] = arrays;
  familyOf(world).load(decode([communicators]) as FamilyState);
  return decodeState(state, classes) as T;
}

/**
 * Saves this rank alone. `state` is any value that node:v8 can serialise, and is what {@link restore} will give,
 * with its views sharing their memory as they do now.
 * Refused while a request is active or a communicator made after `restore` is alive.
 * Without `--recover` it saves nothing, which rank 0 says once on stderr.
 */
export async function checkpoint(state: unknown, options?: NoOptions): Promise<void> {
  checkpointSync(state, options);
}

/** As {@link checkpoint}, but blocks the thread. */
export function checkpointSync(state: unknown, options?: NoOptions): void {
  checkNoOptions('checkpoint', options);
  const { stack, world, recovery, rank } = currentSession('checkpoint');
  checkRunning(stack);
  if (recovery !== undefined) {
    const warn = (loss: string): void => {
      saidLoss = true;
      rank.warn(`checkpoint(): ${loss}`);
    };
    const arrays = encodeState(state, { classes: stateClasses, warn: saidLoss ? undefined : warn });
    // Peers' word of their own checkpoints makes this one smaller.
    stack.engine.poll();
    recovery.protocol.checkpoint([...encode(familyOf(world).save()), ...arrays]);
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
export function logged<T>(source: () => T, options?: NoOptions): T {
  checkNoOptions('logged', options);
  if (typeof source !== 'function') {
    const message = `logged() takes a function, such as () => Date.now(), not ${show(source)}`;
    throw new HawserError('HAWSER_INVALID_ARGUMENT', message);
  }
  const session =
    sessionIfJoined() ?? (readSettings(process.env).recover ? currentSession('logged') : undefined);
  return session?.recovery === undefined ? source() : session.recovery.protocol.logged(source);
}
