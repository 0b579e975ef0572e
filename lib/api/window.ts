import { inspect } from 'node:util';
import { checkNoOptions, type NoOptions, unknownOption } from '../base/options.js';
import type { NamedOp } from '../coll/ops/op.js';
import { viewOf } from '../comm/array-type.js';
import { throwIfFailed } from '../comm/call-sites.js';
import { checkRank, show } from '../comm/checks.js';
import { type Pending, pendingOf, refused } from '../comm/pending.js';
import type { Data } from '../data/convertor.js';
import type { Section } from '../data/section.js';
import type { ArrayType, Like, TypedArray } from '../data/typed-array.js';
import type { Engine } from '../engine/engine.js';
import { Origin } from '../osc/origin.js';
import type { Fetch } from '../osc/route.js';
import type { WindowState } from '../osc/state.js';
import type { Operation } from '../pml/operation.js';

/** How a window works. Every rank gives the same. */
export interface WindowOptions {
  /**
   * cpu (the default): the target's CPU applies them, so between hosts they wait for its next call.
   * adapter: every rank, the owner too, goes through the target's one RDMA adapter. Those take only 64-bit integers, with
   * sum and compareAndSwap. They need no help from the target, never fail over, and are not atomic with `Atomics`.
   */
  atomics?: 'cpu' | 'adapter';
}

/** How a lock is held. */
export interface LockOptions {
  /** Lets other ranks hold it too, if they ask in the same way. */
  shared?: boolean;
}

/**
 * Memory that each rank of a communicator opens to the others. Made by {@link Communicator.window}.
 *
 * Offsets are in elements, and an access outside the target's length is an error at the caller. `put`, `get` and
 * `accumulate` only start: leave their buffers alone until a flush, fence or unlock, which also reports their failures.
 * `data` of at most 64 bytes is copied during the call.
 */
export class Window<T extends TypedArray> {
  /** This rank's own part. */
  readonly local: T;
  private readonly origin: Origin;
  private readonly engine: Engine;
  private readonly views: Map<number, T> = new Map();

  /** @internal */
  constructor(
    private readonly state: WindowState,
    private readonly type: ArrayType<T>,
  ) {
    this.origin = new Origin(state);
    this.engine = state.stack.engine;
    this.local = viewOf(type, state.own.view());
    this.views.set(state.group.rank, this.local);
  }

  /** How many elements a rank's part has. It needs no communication. */
  lengthOf(rank: number, options?: NoOptions): number {
    return this.state.shape.lengths[this.checkMember('lengthOf', rank, options)];
  }

  /**
   * A rank's part, to read and write directly, if that rank is on this host. `Atomics` work on it, except `wait` and `notify`.
   * Under `--recover` it is undefined.
   */
  shared(rank: number, options?: NoOptions): T | undefined {
    const { state, views } = this;
    const part = state.shape.parts.get(this.checkMember('shared', rank, options));
    if (part === undefined || state.stack.replayable) return undefined;
    if (!views.has(rank)) {
      part.expose();
      views.set(rank, viewOf(this.type, part.view()));
    }
    return views.get(rank);
  }

  /** Starts to copy `data` into a rank's part. */
  put(data: Data, rank: number, offset: number = 0, options?: NoOptions): void {
    if (options !== undefined) checkNoOptions('put', options);
    this.origin.put(data, rank, offset);
  }

  /** Starts to fill `into` from a rank's part. */
  get(into: Data, rank: number, offset: number = 0, options?: NoOptions): void {
    if (options !== undefined) checkNoOptions('get', options);
    this.origin.get(into, rank, offset);
  }

  /** Starts to combine `data` into a rank's part. It is atomic for each element, and in order between two ranks. */
  accumulate(
    data: Like<T> | Section,
    rank: number,
    offset: number,
    op: NamedOp | 'replace',
    options?: NoOptions,
  ): void {
    if (options !== undefined) checkNoOptions('accumulate', options);
    this.origin.accumulate(data, rank, offset, op);
  }

  /** Combines `value` into one element, atomically and exactly once, and gives what the element was before. */
  fetchAndOp(
    value: T[number],
    rank: number,
    offset: number,
    op: NamedOp | 'replace',
    options?: NoOptions,
  ): Pending<T[number]> {
    try {
      if (options !== undefined) checkNoOptions('fetchAndOp', options);
      return this.promise(this.origin.fetchAndOp(value, rank, offset, op), valueOf);
    } catch (error) {
      return refused(this.state.stack, error);
    }
  }

  /** As {@link Window.fetchAndOp}, but blocks the thread. */
  fetchAndOpSync(
    value: T[number],
    rank: number,
    offset: number,
    op: NamedOp | 'replace',
    options?: NoOptions,
  ): T[number] {
    if (options !== undefined) checkNoOptions('fetchAndOp', options);
    return valueOf(this.block(this.origin.fetchAndOp(value, rank, offset, op)));
  }

  /** Sets one element to `value` if it has the bits of `expected`, atomically and exactly once. Gives what it was before. */
  compareAndSwap(
    expected: T[number],
    value: T[number],
    rank: number,
    offset: number,
    options?: NoOptions,
  ): Pending<T[number]> {
    try {
      return this.promise(this.swap(expected, value, rank, offset, options), valueOf);
    } catch (error) {
      return refused(this.state.stack, error);
    }
  }

  /** As {@link Window.compareAndSwap}, but blocks the thread. */
  compareAndSwapSync(
    expected: T[number],
    value: T[number],
    rank: number,
    offset: number,
    options?: NoOptions,
  ): T[number] {
    return valueOf(this.block(this.swap(expected, value, rank, offset, options)));
  }

  /** Completes this rank's accesses to one rank, or to all. It needs no lock and no fence. */
  flush(rank?: number, options?: NoOptions): Pending<void> {
    return this.promiseStep('flush', options, this.origin.flush, rank);
  }

  /** As {@link Window.flush}, but blocks the thread. */
  flushSync(rank?: number, options?: NoOptions): void {
    if (options !== undefined) checkNoOptions('flush', options);
    throwIfFailed(this.block(this.origin.flush(rank)));
  }

  /** Collective. After it, every rank's earlier accesses are complete and visible. */
  fence(options?: NoOptions): Pending<void> {
    return this.promiseStep('fence', options, this.origin.fence, undefined);
  }

  /** As {@link Window.fence}, but blocks the thread. */
  fenceSync(options?: NoOptions): void {
    if (options !== undefined) checkNoOptions('fence', options);
    throwIfFailed(this.block(this.origin.fence()));
  }

  /** Takes the lock of a rank's part, in order of asking. It keeps out only other ranks that lock. */
  lock(rank: number, options?: LockOptions): Pending<void> {
    try {
      return this.promise(this.origin.lock(rank, this.isExclusive(options)), throwIfFailed);
    } catch (error) {
      return refused(this.state.stack, error);
    }
  }

  /** As {@link Window.lock}, but blocks the thread. */
  lockSync(rank: number, options?: LockOptions): void {
    throwIfFailed(this.block(this.origin.lock(rank, this.isExclusive(options))));
  }

  /** Flushes the accesses to a rank, and gives up its lock. */
  unlock(rank: number, options?: NoOptions): Pending<void> {
    return this.promiseStep('unlock', options, this.origin.unlock, rank);
  }

  /** As {@link Window.unlock}, but blocks the thread. */
  unlockSync(rank: number, options?: NoOptions): void {
    if (options !== undefined) checkNoOptions('unlock', options);
    throwIfFailed(this.block(this.origin.unlock(rank)));
  }

  /** Collective. A fence, after which calls are refused. Arrays that the program still holds keep their contents. */
  free(options?: NoOptions): Pending<void> {
    return this.promiseStep('free', options, this.release, undefined);
  }

  /** As {@link Window.free}, but blocks the thread. */
  freeSync(options?: NoOptions): void {
    checkNoOptions('free', options);
    throwIfFailed(this.block(this.release()));
  }

  /** @internal */
  [inspect.custom](): string {
    const { group, shape, freed } = this.state;
    return `Window <${group.label}: ${shape.type.name}(${shape.lengths[group.rank]})${freed ? ', freed' : ''}>`;
  }

  private readonly release = (): Operation => {
    const freed = this.origin.free();
    this.views.clear();
    return freed;
  };

  private checkMember(call: string, rank: number, options: NoOptions | undefined): number {
    if (options !== undefined) checkNoOptions(call, options);
    this.origin.checkUsable(call);
    checkRank(this.state.stack, rank, this.state.group.size, 'rank');
    return rank;
  }

  private isExclusive(options: LockOptions | undefined): boolean {
    if (options === undefined) return true;
    const problem =
      typeof options !== 'object' || options === null
        ? `options must be an object, not ${show(options)}`
        : (unknownOption(options, ['shared']) ??
          (typeof (options.shared ?? false) !== 'boolean' &&
            `shared must be a boolean, not ${show(options.shared)}`));
    if (problem) this.origin.refuse('HAWSER_INVALID_ARGUMENT', 'lock', problem);
    return options.shared !== true;
  }

  private swap(
    expected: T[number],
    value: T[number],
    rank: number,
    offset: number,
    options: NoOptions | undefined,
  ): Fetch {
    if (options !== undefined) checkNoOptions('compareAndSwap', options);
    const fetch = this.origin.compareAndSwap(expected, value, rank, offset);
    // The program may be spinning on a rank that needs its CPU.
    if (fetch.done && fetch.value !== expected) this.engine.foundNothing();
    return fetch;
  }

  // A program that polls its own part must let in the accesses that it is waiting for.
  private block<O extends Operation>(operation: O): O {
    this.state.stack.sites?.note(operation, this.state.post.context);
    if (!operation.done) this.engine.block(operation);
    else if (this.state.serves) this.engine.poll();
    else this.engine.started();
    return operation;
  }

  private promise<O extends Operation, R>(operation: O, finish: (operation: O) => R): Pending<R> {
    this.state.stack.sites?.note(operation, this.state.post.context);
    if (operation.done && this.state.serves) this.engine.poll();
    return pendingOf(this.state.stack, operation, finish);
  }

  private promiseStep<A>(
    call: string,
    options: NoOptions | undefined,
    start: (this: Origin, argument: A) => Operation,
    argument: A,
  ): Pending<void> {
    try {
      if (options !== undefined) checkNoOptions(call, options);
      return this.promise(start.call(this.origin, argument), throwIfFailed);
    } catch (error) {
      return refused(this.state.stack, error);
    }
  }
}

function valueOf(fetch: Fetch): number | bigint {
  throwIfFailed(fetch);
  return fetch.value;
}
