// The requests that a program keeps.
import { atCall, claim, HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions } from '../base/options.js';
import type { Trace } from '../base/traces.js';
import { siteOf, throwIfFailed } from '../comm/call-sites.js';
import { checkWaitOptions, refuse, type WaitOptions } from '../comm/checks.js';
import type { Member } from '../comm/member.js';
import type { Stack } from '../comm/stack.js';
import { type Convertor, NO_DATA } from '../data/convertor.js';
import type { Staging } from '../data/staging.js';
import { DONE } from '../pml/operation.js';
import type { Request } from '../pml/request.js';
import { blockWithin, limitWait } from './patience.js';
import { emptyStatus, type Status, statusOf } from './status.js';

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

/** One operation. It is never used for another, so a promise made for it can only ever report this one. */
export class Handle implements MessageRequest {
  /** True from the start until a wait or a test has reported the outcome, or it is cancelled. */
  active: boolean = true;
  cancelled: boolean = false;
  error: Error | undefined = undefined;
  /** Where it was started, under --call-sites. */
  private site: Trace | undefined = undefined;
  private settled: Promise<Status> | undefined = undefined;

  /**
   * @param request Undefined once the outcome is known here, and for an operation that needed no waiting.
   * @param status A send's is known from the start.
   */
  constructor(
    readonly member: Member,
    public request: Request | undefined,
    public status: Status | undefined,
    private data: Convertor,
    private staging: Staging | undefined,
  ) {
    if (request === undefined) this.data = NO_DATA;
    else {
      member.stack.activeRequests++;
      member.stack.sites?.lend(request);
    }
  }

  get stack(): Stack {
    return this.member.stack;
  }

  get failed(): boolean {
    return this.error !== undefined && !this.cancelled;
  }

  /** Takes the outcome of a request that is done, to be reported later. */
  absorb(): void {
    const { request, member, data, staging } = this;
    if (request === undefined) return;
    this.request = this.staging = undefined;
    this.data = NO_DATA;
    member.stack.activeRequests--;
    if (member.stack.sites !== undefined) {
      member.stack.sites.unreported.delete(request);
      this.site = siteOf(request);
    }
    this.error = request.error;
    if (request.error !== undefined) return;
    const receives = this.status === undefined;
    // Looking only now makes the outcome the same whenever the message landed.
    const lost =
      staging === undefined
        ? receives && !data.intact()
        : !staging.writeBack(0, receives ? request.length : 0);
    if (lost)
      this.error = new HawserError(
        'HAWSER_BUFFER_DETACHED',
        `rank ${member.stack.rank}: a buffer was transferred or shrunk before its operation completed`,
      );
    else if (receives)
      this.status = statusOf(member.localRank(request.peer), request.tag, request.length, data.elementBytes);
  }

  /** Makes this inactive, and returns or throws the outcome. */
  report(): Status {
    this.active = false;
    this.absorb();
    if (this.error !== undefined) throw atCall((this.error = claim(this.error, this.site)));
    return this.status ?? emptyStatus();
  }

  then<A = Status, B = never>(
    onDone?: ((status: Status) => A | PromiseLike<A>) | null,
    onError?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    return this.wait().then(onDone, onError);
  }

  wait(options?: WaitOptions): Promise<Status> {
    const { stack } = this.member;
    const request = this.request;
    try {
      if (options !== undefined) checkWaitOptions(stack, options, false);
    } catch (error) {
      return Promise.reject(error);
    }
    if (options === undefined || request === undefined) {
      // One promise however often it is awaited, so that racing it in a loop piles nothing up here.
      return (this.settled ??= stack.engine.promise(request ?? DONE, this.report.bind(this)));
    }
    const selection = stack.choices.select([request], 'any');
    limitWait(stack, selection, options, 'wait', (reason) => stack.choices.abandon(selection, reason));
    const finish = (): Status => {
      throwIfFailed(selection);
      return this.report();
    };
    return stack.engine.promise(selection, finish, true);
  }

  waitSync(options?: WaitOptions): Status {
    const { stack } = this.member;
    const request = this.request;
    if (options !== undefined) checkWaitOptions(stack, options, true);
    if (request !== undefined && options?.timeoutMs !== undefined) {
      const selection = stack.choices.select([request], 'any');
      blockWithin(stack, selection, options, 'wait', (reason) => stack.choices.abandon(selection, reason));
      throwIfFailed(selection);
    } else if (request !== undefined) {
      request.held = true;
      stack.engine.block(request);
    }
    return this.report();
  }

  test(options?: NoOptions): Status | undefined {
    if (options !== undefined) checkNoOptions('test', options);
    const { engine, choices } = this.member.stack;
    if (this.request === undefined) return this.report();
    engine.poll();
    if (choices.test([this.request], 'all') !== undefined) return this.report();
    engine.foundNothing();
    return undefined;
  }

  cancel(options?: NoOptions): boolean {
    checkNoOptions('cancel', options);
    const { stack } = this.member;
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

  /** The buffer, from `prepare` until `launch`. */
  private prepared: Convertor | undefined = undefined;

  /** @param bind Throws if the buffer has been lost since it was given. */
  constructor(
    private readonly member: Member,
    private readonly bind: () => Convertor,
    private readonly post: (data: Convertor) => Handle,
  ) {
    bind();
    this.current = new Handle(member, undefined, undefined, NO_DATA, undefined);
    this.current.active = false;
  }

  start(options?: NoOptions): void {
    if (options !== undefined) checkNoOptions('start', options);
    this.prepare();
    this.launch();
  }

  /** Throws unless it can start. `launch` or `unprepare` must follow. */
  prepare(): void {
    const { member } = this;
    member.checkUsable();
    if (this.current.active)
      refuse(
        member.stack,
        'HAWSER_INVALID_STATE',
        'this request is still active: wait for it before starting it again',
      );
    if (this.prepared !== undefined)
      refuse(member.stack, 'HAWSER_INVALID_ARGUMENT', 'startAll: a request is in the list twice');
    this.prepared = this.bind();
  }

  unprepare(): void {
    this.prepared = undefined;
  }

  launch(): void {
    const data = this.prepared!;
    this.prepared = undefined;
    this.current = this.post(data);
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
