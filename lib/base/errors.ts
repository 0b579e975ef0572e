import { captureTrace, framesOf, lineOf, programFrames, type Trace } from './traces.js';

/** The kinds of {@link HawserError}. */
export type ErrorCode =
  | 'HAWSER_ADDON'
  | 'HAWSER_BOOTSTRAP'
  | 'HAWSER_BUFFER_DETACHED'
  | 'HAWSER_CANCELLED'
  | 'HAWSER_COLLECTIVE_MISMATCH'
  | 'HAWSER_FINALIZED'
  | 'HAWSER_FOLDER_IN_USE'
  | 'HAWSER_INVALID_ARGUMENT'
  | 'HAWSER_INVALID_BUFFER'
  | 'HAWSER_INVALID_RANK'
  | 'HAWSER_INVALID_SETTING'
  | 'HAWSER_INVALID_STATE'
  | 'HAWSER_INVALID_TAG'
  | 'HAWSER_INVALID_TRANSPORT'
  | 'HAWSER_LAUNCH'
  | 'HAWSER_PEER_LEFT'
  | 'HAWSER_RANK_FAILED'
  | 'HAWSER_REPLAY_DIVERGED'
  | 'HAWSER_STORAGE'
  | 'HAWSER_SYSTEM'
  | 'HAWSER_TIMEOUT'
  | 'HAWSER_TRANSPORT_UNAVAILABLE'
  | 'HAWSER_TRUNCATED'
  | 'HAWSER_TYPE_MISMATCH'
  | 'HAWSER_UNREACHABLE'
  | 'HAWSER_UNRECOVERABLE';

/** What an error's `stack` is made from, when it is read. */
interface History {
  readonly origin: Trace;
  /** Where it was thrown to the program. Undefined while it is Hawser's own, and may stand for many operations. */
  throws: Trace[] | undefined;
  /** Where the program started the operation, under --call-sites. */
  site: Trace | undefined;
  /** The stack, once it is final. */
  text: unknown;
}

/** A program may ask for one failure again and again. */
const MOST_THROWS = 8;
const NO_LINE =
  '    (no line of the program was waiting for this; --call-sites shows the line that started it)';

const MARK = Symbol.for('hawser.HawserError');

const histories: WeakMap<object, History> = new WeakMap();

/**
 * Every operating error. The message names the rank, the peer, the rail and the system's cause, where known.
 * The stack starts at the program's line that made or awaited the call.
 */
export class HawserError extends Error {
  /** What went wrong, for programs to test. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    const limit = Error.stackTraceLimit;
    Reflect.set(Error, 'stackTraceLimit', 0);
    super(message, options);
    Reflect.set(Error, 'stackTraceLimit', limit);
    this.code = code;
    const history: History = { origin: captureTrace(), throws: undefined, site: undefined, text: undefined };
    histories.set(this, history);
    delete this.stack;
    Object.defineProperty(this, 'stack', {
      configurable: true,
      get: () => history.text ?? stackOf(this, history),
      set: (text) => (history.text = text),
    });
  }

  /** Always `HawserError`. */
  override get name(): string {
    return 'HawserError';
  }

  /** @internal */
  get [MARK](): true {
    return true;
  }

  /**
   * Each entry point of the package has its own copy of this class, and each knows the others' errors.
   * @internal
   */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // Naming the class here would make the bundler rename it, and Node prints that name.
    if (!Object.hasOwn(this.prototype, MARK)) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === 'object' && value !== null && MARK in value;
  }
}

function stackOf({ name, message }: HawserError, history: History): string {
  const { origin, throws, site } = history;
  const heading = `${name}: ${message}`;
  const started = site === undefined ? [] : programFrames(site);
  const thrown = (throws ?? [origin]).find((trace) => lineOf(trace) !== undefined);
  const limited = (frames: string[]): string[] => frames.slice(0, Error.stackTraceLimit);
  if (thrown !== undefined) {
    const elsewhere = started.length > 0 && rowOf(site!) !== rowOf(thrown);
    const start = elsewhere ? ['  The operation was started', started[0]] : [];
    return (history.text = [heading, ...limited(programFrames(thrown)), ...start].join('\n'));
  }
  if (started.length > 0) return [heading, ...limited(started)].join('\n');
  const hint = throws !== undefined && site === undefined;
  return [heading, ...(hint ? [NO_LINE] : limited(framesOf(origin)))].join('\n');
}

function rowOf(trace: Trace): string {
  return lineOf(trace)!.replace(/:\d+$/, '');
}

/**
 * The error of one operation. One cause, such as a peer's leaving, may fail many, so each gets a copy.
 * What is the program's own, or has reached it before, stays as it is.
 */
export function claim<T>(thrown: T, site?: Trace): T {
  if (!(thrown instanceof HawserError) || Object.getPrototypeOf(thrown) !== HawserError.prototype)
    return thrown;
  const history = histories.get(thrown);
  // One with no history has been deserialised, and keeps any line that it came with.
  if (history === undefined ? lineOf(thrown) !== undefined : history.throws !== undefined) return thrown;
  const copy = new HawserError(thrown.code, thrown.message, 'cause' in thrown ? thrown : undefined);
  histories.get(copy)!.throws = [];
  histories.get(copy)!.site = site;
  return Object.assign(copy, thrown);
}

/** Keeps `claim` from copying an error that the program has handed in. */
export function asGiven<T>(thrown: T): T {
  const history = histories.get(thrown as object);
  if (history !== undefined) history.throws ??= [history.origin];
  return thrown;
}

/** What to throw to the program, from within its call or from an async function that it awaits. */
export function atCall<T>(thrown: T): T {
  const error = claim(thrown);
  const throws = histories.get(error as object)?.throws;
  if (throws !== undefined && throws.length < MOST_THROWS) throws.push(captureTrace());
  return error;
}

/**
 * Rejects a promise a microtask from now, with an error that names the line which awaits it. V8 finds that line only
 * from a reaction whose own promise leads to this one, as it does through `resolve`, while this one is still pending.
 */
export function rejectAtAwait(
  thrown: unknown,
  resolve: (value: never) => void,
  reject: (reason: unknown) => void,
): void {
  const error = atCall(thrown);
  void Promise.resolve()
    .then(() => reject(atCall(error)) as never)
    .then(resolve);
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}
