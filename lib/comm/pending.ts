// The promises of collectives and value calls, which a program can also test, block on, or put in a list of requests.
import { atCall, claim, rejectAtAwait } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import type { Followed } from '../engine/pledge.js';
import { DONE, type Operation } from '../pml/operation.js';
import { Request } from '../pml/request.js';
import { siteOf } from './call-sites.js';
import type { Stack } from './stack.js';

/**
 * What every collective and value call returns in its promise form. The wait and test functions take it as a request,
 * with an empty Status. It is active until it has been awaited, or a wait or test reports it. Reporting settles it at
 * once and marks it handled; a failure that nothing reported stays an unhandled rejection.
 */
export interface Pending<T> extends Promise<T> {
  /** Makes progress, and says whether it has finished. Throws if it has failed. */
  test(): boolean;
  /** Blocks the thread until it has finished, and returns or throws what awaiting it would. */
  waitSync(): T;
}

/**
 * The state behind a Pending.
 * @internal
 */
export class Outcome<T = unknown> implements Followed {
  id: number = 0;
  settled: boolean = false;
  failed: boolean = false;
  readonly promise: PendingPromise<T>;
  /** The value, or what was thrown. */
  private result: unknown = undefined;
  private reported: boolean = false;
  private awaited: boolean = false;
  /** How many waits under way may yet report it. Until they end, its failure does not count as unhandled. */
  private waits: number = 0;
  /** The rejection that stands unhandled for its failure: the promise, or a new one once a wait has passed it over. */
  private unhandled: Promise<unknown> | undefined = undefined;
  private resolve!: (value: T) => void;
  private reject!: (reason: unknown) => void;

  constructor(
    readonly stack: Stack,
    public operation: Operation,
    private finish: ((operation: never) => T) | undefined,
  ) {
    this.promise = new PendingPromise(this, this.hold.bind(this));
  }

  get active(): boolean {
    return !this.reported && !(this.awaited && this.settled);
  }

  /** What is left to wait for. That an operation is done is a matter of timing, so only settling ends this. */
  get request(): Operation | undefined {
    return this.settled ? undefined : this.operation;
  }

  settle(): void {
    if (this.settled) return;
    const { operation, finish } = this;
    this.settled = true;
    this.operation = DONE;
    this.finish = undefined;
    try {
      this.resolve((this.result = finish!(operation as never)));
    } catch (thrown) {
      const error = claim(thrown, siteOf(operation));
      rejectAtAwait(error, this.resolve, this.reject);
      this.fail(error);
    }
  }

  refuse(error: unknown): void {
    this.reject(error);
    this.fail(error);
  }

  private fail(error: unknown): void {
    this.settled = this.failed = true;
    this.result = error;
    if (!this.awaited) this.unhandled = this.promise;
    if (this.waits > 0) this.markHandled();
  }

  /** Settles it ahead of its turn. The operation is done. */
  absorb(): void {
    if (!this.settled) this.stack.engine.settleEarly(this);
  }

  /** Makes this inactive, and returns or throws the outcome. */
  report(): T {
    this.absorb();
    this.reported = true;
    if (!this.failed) return this.result as T;
    this.markHandled();
    this.reject(this.result);
    throw atCall(this.result);
  }

  // These two go to the engine even if it has settled, so that a replay knows when the program came back to it.
  test(): boolean {
    if (!this.reported) {
      const { engine, choices } = this.stack;
      engine.poll();
      if (choices.test([this.operation], 'all') === undefined) {
        engine.foundNothing();
        return false;
      }
    }
    this.report();
    return true;
  }

  waitSync(): T {
    if (!this.reported) {
      const { operation } = this;
      const { engine } = this.stack;
      if (operation instanceof Request) operation.held = true;
      engine.block(operation);
      engine.settleEarly(this);
    }
    return this.report();
  }

  noteAwaited(): void {
    this.awaited = true;
    if (this.failed) atCall(this.result);
    if (this.unhandled !== undefined && this.unhandled !== this.promise) this.markHandled();
  }

  beginWait(): void {
    this.waits++;
    this.markHandled();
  }

  endWait(): void {
    if (--this.waits === 0 && this.failed && this.active) this.unhandled = Promise.reject(this.result);
  }

  private markHandled(): void {
    const { unhandled, awaited } = this;
    this.unhandled = undefined;
    unhandled?.catch(ignore);
    // That was not the program's doing.
    this.awaited = awaited;
  }

  private hold(resolve: (value: T) => void, reject: (reason: unknown) => void): void {
    this.resolve = resolve;
    this.reject = reject;
  }
}

function ignore(): void {}

/** @internal */
export class PendingPromise<T> extends Promise<T> implements Pending<T> {
  readonly #outcome: Outcome<T>;

  constructor(outcome: Outcome<T>, executor: ConstructorParameters<typeof Promise<T>>[0]) {
    super(executor);
    this.#outcome = outcome;
  }

  static outcomeOf(value: unknown): Outcome | undefined {
    return typeof value === 'object' && value !== null && #outcome in value
      ? (value.#outcome as Outcome)
      : undefined;
  }

  static {
    // `await` calls no `then`, but it reads `constructor`, as `then` and the combinators do. The answer Promise spares
    // it a wrapper and two microtasks. On a promise itself, this property would slow every promise in the process.
    Object.defineProperty(this.prototype, 'constructor', {
      get(this: object): PromiseConstructor {
        if (#outcome in this) this.#outcome.noteAwaited();
        return Promise;
      },
    });
  }

  test(options?: NoOptions): boolean {
    if (options !== undefined) checkNoOptions('test', options);
    return this.#outcome.test();
  }

  waitSync(options?: NoOptions): T {
    if (options !== undefined) checkNoOptions('waitSync', options);
    return this.#outcome.waitSync();
  }
}

/**
 * As `Engine.promise`. `finish` runs once, when the operation is done, which it may be already.
 * @internal
 */
export function pendingOf<O extends Operation, T>(
  stack: Stack,
  operation: O,
  finish: (operation: O) => T,
  mayGiveUp?: boolean,
): Pending<T> {
  const outcome = new Outcome(stack, operation, finish);
  stack.engine.follow(outcome, mayGiveUp);
  return outcome.promise;
}

/**
 * For a call whose arguments were bad.
 * @internal
 */
export function refused(stack: Stack, error: unknown): Pending<never> {
  const outcome = new Outcome<never>(stack, DONE, undefined);
  outcome.refuse(atCall(error));
  return outcome.promise;
}
