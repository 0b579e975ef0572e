// The requests that a program keeps. Each outlives the pooled record that does its work.
import { HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import type { Staging } from '../data/staging.js';
import type { Request, Selection } from '../pml/pml.js';
import { checkWaitOptions, refuse, type WaitOptions } from './checks.js';
import { blockWithin, limitWait } from './patience.js';
import type { Stack } from './stack.js';
import { emptyStatus, type Status } from './status.js';
import { whenAllDone } from './when-done.js';

/** A send or receive in progress. Awaiting it waits for it. */
export interface MessageRequest extends PromiseLike<Status> {
  /** Waits for the operation. After a time-out or an abort the request is still active: wait again, or cancel it. */
  wait(options?: WaitOptions): Promise<Status>;
  /** As {@link MessageRequest.wait}, but blocks the thread. */
  waitSync(options?: Pick<WaitOptions, 'timeoutMs'>): Status;
  /** The status if the operation is done, without waiting. */
  test(): Status | undefined;
  /**
   * True if the operation was withdrawn before it matched. A send whose envelope has left cannot be.
   * The request is then inactive, and waiting on it alone fails with HAWSER_CANCELLED.
   */
  cancel(): boolean;
}

/** A send or receive that is set up once and started many times. */
export interface PersistentRequest extends MessageRequest {
  /** Starts the operation. The one before must have been reported by a wait or a test. */
  start(): void;
}

/** The communicator, as its requests see it. */
export interface HandleOwner {
  readonly stack: Stack;
  statusOf(request: Request, elementBytes: number): Status;
  unstage(staging: Staging, bytes: number): Error | undefined;
}

/** One operation. It is never used for another, so a promise made for it can only ever report this one. */
export class Handle implements MessageRequest {
  /** True from the start until a wait or a test has reported the outcome, or it is cancelled. */
  active: boolean = true;
  cancelled: boolean = false;
  error: Error | undefined = undefined;
  private settled: Promise<Status> | undefined = undefined;

  /**
   * @param request Undefined once the outcome is known here, and for an operation that needed no waiting.
   * @param status A send's is known from the start.
   */
  constructor(
    readonly owner: HandleOwner,
    public request: Request | undefined,
    public status: Status | undefined,
    private readonly elementBytes: number,
    private staging: Staging | undefined,
  ) {}

  get current(): Handle {
    return this;
  }

  /** Takes the outcome of a request that is done, to be reported later. */
  absorb(): void {
    const { request, owner, staging } = this;
    if (request === undefined) return;
    this.request = this.staging = undefined;
    this.error = request.error;
    if (staging !== undefined)
      this.error ??= owner.unstage(staging, this.status === undefined ? request.length : 0);
    if (this.error === undefined) this.status ??= owner.statusOf(request, this.elementBytes);
    owner.stack.pml.release(request);
  }

  /** Makes this inactive, and returns or throws the outcome. */
  report(): Status {
    this.active = false;
    this.absorb();
    if (this.error !== undefined) throw this.error;
    return this.status ?? emptyStatus();
  }

  then<A = Status, B = never>(
    onDone?: ((status: Status) => A | PromiseLike<A>) | null,
    onError?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return this.wait().then(onDone, onError);
  }

  wait(options?: WaitOptions): Promise<Status> {
    const { stack } = this.owner;
    const request = this.request;
    try {
      if (options !== undefined) checkWaitOptions(stack, options, false);
    } catch (error) {
      return Promise.reject(error);
    }
    if (options === undefined || request === undefined) {
      // One promise however often it is awaited, so that racing it in a loop piles nothing up here.
      return (this.settled ??= stack.engine.promise(whenAllDone([request]), () => this.report()));
    }
    const selection = stack.pml.select([request], 'any');
    limitWait(stack, selection, options, 'wait', (reason) => stack.pml.abandon(selection, reason));
    const finish = ({ error }: Selection): Status => {
      if (error !== undefined) throw error;
      return this.report();
    };
    return stack.engine.promise(selection, finish, true);
  }

  waitSync(options?: WaitOptions): Status {
    const { stack } = this.owner;
    const request = this.request;
    if (options !== undefined) checkWaitOptions(stack, options, true);
    if (request !== undefined && options?.timeoutMs !== undefined) {
      const selection = stack.pml.select([request], 'any');
      blockWithin(stack, selection, options, 'wait', (reason) => stack.pml.abandon(selection, reason));
      if (selection.error !== undefined) throw selection.error;
    } else if (request !== undefined) {
      request.held = true;
      stack.engine.block(request);
    }
    return this.report();
  }

  test(options?: NoOptions): Status | undefined {
    checkNoOptions('test', options);
    const { engine, pml } = this.owner.stack;
    if (this.request !== undefined) engine.poll();
    // Progress may have settled a promise for this request, which reports it.
    if (this.request !== undefined && pml.test([this.request], 'all') === undefined) return undefined;
    return this.report();
  }

  cancel(options?: NoOptions): boolean {
    checkNoOptions('cancel', options);
    const { stack } = this.owner;
    if (this.request === undefined) return false;
    const reason = new HawserError('HAWSER_CANCELLED', `rank ${stack.rank}: the request was cancelled`);
    if (!stack.pml.cancel(this.request, reason)) return false;
    this.absorb();
    this.active = false;
    this.cancelled = true;
    this.error = reason;
    return true;
  }
}

export class PersistentHandle implements PersistentRequest {
  /** The operation last started. */
  current: Handle;

  /** @param check Throws if the arguments have gone bad since they were given. */
  constructor(
    owner: HandleOwner,
    private readonly check: () => void,
    private readonly post: () => Handle,
  ) {
    this.current = new Handle(owner, undefined, undefined, 1, undefined);
    this.current.active = false;
  }

  checkStartable(): void {
    this.check();
    if (!this.current.active) return;
    const problem = 'this request is still active: wait for it before starting it again';
    refuse(this.current.owner.stack, 'HAWSER_INVALID_STATE', problem);
  }

  start(options?: NoOptions): void {
    checkNoOptions('start', options);
    this.checkStartable();
    this.current = this.post();
  }

  then<A = Status, B = never>(
    onDone?: ((status: Status) => A | PromiseLike<A>) | null,
    onError?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return this.current.then(onDone, onError);
  }

  wait(options?: WaitOptions): Promise<Status> {
    return this.current.wait(options);
  }

  waitSync(options?: WaitOptions): Status {
    return this.current.waitSync(options);
  }

  test(options?: NoOptions): Status | undefined {
    return this.current.test(options);
  }

  cancel(options?: NoOptions): boolean {
    return this.current.cancel(options);
  }
}
