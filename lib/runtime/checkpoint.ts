// What a program calls to outlive its launch, to shorten its recovery, or to keep that true.
import { HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions, unknownOption } from '../base/options.js';
import { checkRunning, refuse, show } from '../comm/checks.js';
import type { FamilyState } from '../coll/family.js';
import { familyOf } from '../api/communicator.js';
import { type SavedWindows, windowsOf } from '../osc/windows.js';
import type { Part } from '../resume/site.js';
import { runAwaiting, runBlocking, type Steps } from '../resume/steps.js';
import { readSettings } from '../settings/table.js';
import { decode, decodeCopy, encode, type Encoded } from '../values/codec.js';
import { saveState, type StateOptions } from '../values/state.js';
import { decodeState, encodeState } from '../values/state-list.js';
import { Classes } from '../values/traits.js';
import { currentSession, sessionIfJoined } from './index.js';
import type { Session } from './session.js';

/** A rank's checkpoint has the number of this one's arrays, then those, and then its state unless a generation holds that. */
type Preface = readonly [communicators: FamilyState, windows: SavedWindows, part: Part | undefined];

let saidUnsaved = false;
let saidJobOnly = false;
let saidLoss = false;
let stateClasses: Classes | undefined;

/**
 * Call once, after set-up (communicators, windows, persistent requests), with no request active.
 * Under `--resume` it gives this rank's state from the generation that {@link checkpointJob} last saved.
 * Under `--recover` a restarted rank runs from the top: the set-up before this call is replayed, then this call returns
 * the last checkpoint's state, and the replay goes on from there. With nothing saved it gives undefined.
 * Instances of `options.classes` in the state come back as such, without their constructors being run.
 */
export async function restore<T>(options?: {
  classes?: readonly (abstract new (...args: never[]) => object)[];
}): Promise<T | undefined> {
  return restoreSync<T>(options);
}

/** As {@link restore}, but blocks the thread. */
export function restoreSync<T>(options?: Parameters<typeof restore>[0]): T | undefined {
  const { stack, world, recovery, job } = currentSession('restore');
  checkRunning(stack);
  const problem = options && unknownOption(options, ['classes']);
  if (problem) throw new HawserError('HAWSER_INVALID_ARGUMENT', `restore: ${problem}`);
  const listed = options?.classes ?? [];
  if (!Array.isArray(listed) || !listed.every((entry) => typeof entry === 'function' && entry.prototype)) {
    const message = `restore: classes must be an array of classes, such as [Particle], not ${show(listed)}`;
    throw new HawserError('HAWSER_INVALID_ARGUMENT', message);
  }
  const classes = new Classes(listed);
  if (recovery !== undefined) windowsOf(stack).checkBetweenEpochs('restore()');
  const arrays = recovery?.protocol.restore();
  stateClasses = classes;
  if (arrays === undefined) return job?.restoreLaunch(classes) as T | undefined;
  const [count, ...state] = arrays;
  const [communicators, windows, part] = decodeCopy(state.splice(0, decode([count]) as number)) as Preface;
  familyOf(world).load(communicators);
  windowsOf(stack).load(windows);
  job?.restartsFrom(part);
  return (part === undefined ? decodeState(state, classes) : job!.revive({ part }, classes)) as T;
}

/**
 * Saves this rank alone. `state` is any value that node:v8 can serialise, and is what {@link restore} will give,
 * with its views sharing their memory as they do now.
 * It also saves each window's `local`.
 * Refused while a request is active, in a window's epoch, or while a communicator or window made after `restore` is alive.
 * Without `--recover` it saves nothing, which rank 0 says once on stderr.
 */
export async function checkpoint(state: unknown, options?: NoOptions): Promise<void> {
  checkpointSync(state, options);
}

/** As {@link checkpoint}, but blocks the thread. */
export function checkpointSync(state: unknown, options?: NoOptions): void {
  checkNoOptions('checkpoint', options);
  const session = currentSession('checkpoint');
  const { stack, recovery, rank } = session;
  checkRunning(stack);
  if (recovery !== undefined) {
    checkpointRank(session, undefined, encodeState(state, stateOptions(session, 'checkpoint')));
  } else if (stack.rank === 0 && !saidUnsaved) {
    saidUnsaved = true;
    rank.warn('checkpoint() saves nothing, because the job runs without --recover');
  }
}

/**
 * Collective over the world. Saves every rank's `state` durably in `--checkpoint-dir`, as one generation, which
 * {@link restore} gives back in a later launch with `--resume`. It succeeds on every rank, or fails on every rank and
 * leaves the earlier generations as they were.
 *
 * The state is read before this returns. Send and receive nothing until it completes.
 * Refused while a request is active, a message is unreceived or a window is in an epoch. Under `--recover` it also acts as {@link checkpoint}.
 */
export async function checkpointJob(state: unknown, options?: NoOptions): Promise<void> {
  // As a rank's checkpoint, it has to stand at one point of the program.
  if (sessionIfJoined()?.recovery !== undefined) checkpointJobSync(state, options);
  else await runAwaiting(saveJob(state, options, false));
}

/** As {@link checkpointJob}, but blocks the thread. */
export function checkpointJobSync(state: unknown, options?: NoOptions): void {
  runBlocking(saveJob(state, options, true));
}

function* saveJob(state: unknown, options: NoOptions | undefined, blocking: boolean): Steps<void> {
  checkNoOptions('checkpointJob', options);
  const session = currentSession('checkpointJob');
  const { stack, recovery, rank, job } = session;
  checkRunning(stack);
  if (job === undefined) {
    const problem =
      'checkpointJob() needs --checkpoint-dir (HAWSER_CHECKPOINT_DIR), a folder that all hosts share';
    refuse(stack, 'HAWSER_INVALID_SETTING', problem);
  }
  const part = yield* job.save(() => saveState(state, stateOptions(session, 'checkpointJob')), blocking);
  // A program that saves in order to stop would not stop if it were restarted from here.
  if (recovery === undefined || session.stopping.told) return;
  try {
    checkpointRank(session, part, []);
  } catch (error) {
    if (!(error instanceof HawserError)) throw error;
    // The job is saved, and every rank has been told so.
    if (!saidJobOnly)
      rank.warn(`the job is saved, but a restart would replay from earlier: ${error.message}`);
    saidJobOnly = true;
  }
}

function checkpointRank(
  { stack, world, recovery, job }: Session,
  part: Part | undefined,
  state: Encoded,
): void {
  const windows = windowsOf(stack);
  windows.checkBetweenEpochs('checkpoint()');
  const preface = encode([familyOf(world).save(), windows.save(), part] satisfies Preface);
  // Peers' word of their own checkpoints makes this one smaller.
  stack.engine.poll();
  if (recovery!.protocol.checkpoint([...encode(preface.length), ...preface, ...state]))
    job?.restartsFrom(part);
  stack.engine.poll();
}

function stateOptions({ rank }: Session, call: string): StateOptions {
  const warn = (loss: string): void => {
    saidLoss = true;
    rank.warn(`${call}(): ${loss}`);
  };
  return { classes: stateClasses, warn: saidLoss ? undefined : warn };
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
