import type { NoOptions } from '../base/options.js';
import { ANY_SOURCE, ANY_TAG, type Request, SendMode, VALUE_SIGNATURE } from '../pml/pml.js';
import { checkSendOptions, checkWaitOptions, NO_RANK, type SendOptions, type WaitOptions } from './checks.js';
import { block, promise } from './coll/drive.js';
import { CALLS } from './coll/signature.js';
import { Collectives } from './collectives.js';
import type { Op } from './ops/op.js';
import { bcastValue } from './values/bcast.js';
import { decode, encode } from './values/codec.js';
import { fromMessage, toMessage } from './values/message.js';
import { allgatherValue, alltoallValue, gatherValue, scatterValue } from './values/move.js';
import { allreduceValue, reduceValue, scanValue } from './values/reduce.js';
import { promiseNow } from './when-done.js';

/** A value, and the message that brought it. */
export interface Received<T> {
  /** A copy of what was sent. */
  value: T;
  /** The sender's rank. */
  source: number;
  /** The message's tag. */
  tag: number;
}

/**
 * The calls on any value that node:v8 can serialise, of any size. Large typed arrays inside a value are sent
 * from where they lie, so leave them alone until the call completes. Each typed array that arrives owns its buffer.
 */
export class ValueCalls extends Collectives {
  /** Sends `value` to `dest`, for {@link ValueCalls.recvValue}. */
  sendValue(value: unknown, dest: number, tag: number = 0, options?: SendOptions): Promise<void> {
    try {
      const request = this.startValueSend(value, dest, tag, options);
      if (request === undefined) return promiseNow(this.stack.engine, undefined);
      return this.stack.engine.promise(request, this.conclude);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** As {@link ValueCalls.sendValue}, but blocks the thread. */
  sendValueSync(value: unknown, dest: number, tag: number = 0, options?: SendOptions): void {
    const request = this.startValueSend(value, dest, tag, options);
    if (request === undefined) return;
    this.blockOn(request, undefined, 'sendValue');
    this.conclude(request);
  }

  /** Receives a value. From NO_RANK it is undefined. */
  recvValue<T>(
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: WaitOptions,
  ): Promise<Received<T>> {
    try {
      if (options !== undefined) checkWaitOptions(this.stack, options, false);
      const request = this.startValueRecv(source, tag);
      if (request === undefined) return promiseNow(this.stack.engine, nothingReceived<T>());
      return this.promiseOf(request, options, 'recvValue', () => this.finishValueRecv<T>(request));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** As {@link ValueCalls.recvValue}, but blocks the thread. */
  recvValueSync<T>(
    source: number = ANY_SOURCE,
    tag: number = ANY_TAG,
    options?: Pick<WaitOptions, 'timeoutMs'>,
  ): Received<T> {
    if (options !== undefined) checkWaitOptions(this.stack, options, true);
    const request = this.startValueRecv(source, tag);
    if (request === undefined) return nothingReceived();
    this.blockOn(request, options, 'recvValue');
    return this.finishValueRecv(request);
  }

  /** Gives every rank a copy of the root's value. The root gets its own back. */
  bcastValue<T>(value: T | undefined, root: number = 0, options?: NoOptions): Promise<T> {
    return promise(this.group, CALLS.bcastValue, options, bcastValue<T>, value, root);
  }

  /** As {@link ValueCalls.bcastValue}, but blocks the thread. */
  bcastValueSync<T>(value: T | undefined, root: number = 0, options?: NoOptions): T {
    return block(this.group, CALLS.bcastValue, options, bcastValue<T>, value, root);
  }

  /** Gives the root every rank's value, in rank order, and the others undefined. */
  gatherValue<T>(value: T, root: number = 0, options?: NoOptions): Promise<T[] | undefined> {
    return promise(this.group, CALLS.gatherValue, options, gatherValue<T>, value, root);
  }

  /** As {@link ValueCalls.gatherValue}, but blocks the thread. */
  gatherValueSync<T>(value: T, root: number = 0, options?: NoOptions): T[] | undefined {
    return block(this.group, CALLS.gatherValue, options, gatherValue<T>, value, root);
  }

  /** Gives each rank its entry of the root's `values`. */
  scatterValue<T>(values: T[] | undefined, root: number = 0, options?: NoOptions): Promise<T> {
    return promise(this.group, CALLS.scatterValue, options, scatterValue<T>, values, root);
  }

  /** As {@link ValueCalls.scatterValue}, but blocks the thread. */
  scatterValueSync<T>(values: T[] | undefined, root: number = 0, options?: NoOptions): T {
    return block(this.group, CALLS.scatterValue, options, scatterValue<T>, values, root);
  }

  /** Gives every rank every rank's value, in rank order. */
  allgatherValue<T>(value: T, options?: NoOptions): Promise<T[]> {
    return promise(this.group, CALLS.allgatherValue, options, allgatherValue<T>, value);
  }

  /** As {@link ValueCalls.allgatherValue}, but blocks the thread. */
  allgatherValueSync<T>(value: T, options?: NoOptions): T[] {
    return block(this.group, CALLS.allgatherValue, options, allgatherValue<T>, value);
  }

  /** Sends each rank its entry of `values`, and gives what each sent, in rank order. */
  alltoallValue<T>(values: T[], options?: NoOptions): Promise<T[]> {
    return promise(this.group, CALLS.alltoallValue, options, alltoallValue<T>, values);
  }

  /** As {@link ValueCalls.alltoallValue}, but blocks the thread. */
  alltoallValueSync<T>(values: T[], options?: NoOptions): T[] {
    return block(this.group, CALLS.alltoallValue, options, alltoallValue<T>, values);
  }

  /** Gives the root every rank's value combined, and the others undefined. */
  reduceValue<T>(value: T, op: Op<T>, root: number = 0, options?: NoOptions): Promise<T | undefined> {
    return promise(this.group, CALLS.reduceValue, options, reduceValue<T>, value, op, root);
  }

  /** As {@link ValueCalls.reduceValue}, but blocks the thread. */
  reduceValueSync<T>(value: T, op: Op<T>, root: number = 0, options?: NoOptions): T | undefined {
    return block(this.group, CALLS.reduceValue, options, reduceValue<T>, value, op, root);
  }

  /** Gives every rank every rank's value combined. A function gets copies, which it may change. */
  allreduceValue<T>(value: T, op: Op<T>, options?: NoOptions): Promise<T> {
    return promise(this.group, CALLS.allreduceValue, options, allreduceValue<T>, value, op);
  }

  /** As {@link ValueCalls.allreduceValue}, but blocks the thread. */
  allreduceValueSync<T>(value: T, op: Op<T>, options?: NoOptions): T {
    return block(this.group, CALLS.allreduceValue, options, allreduceValue<T>, value, op);
  }

  /** Combines the values of ranks 0 up to and including this one. */
  scanValue<T>(value: T, op: Op<T>, options?: NoOptions): Promise<T> {
    return promise(this.group, CALLS.scanValue, options, scanValue<T>, value, op, false);
  }

  /** As {@link ValueCalls.scanValue}, but blocks the thread. */
  scanValueSync<T>(value: T, op: Op<T>, options?: NoOptions): T {
    return block(this.group, CALLS.scanValue, options, scanValue<T>, value, op, false);
  }

  /** Combines the values of the ranks before this one. Rank 0 gets undefined. */
  exscanValue<T>(value: T, op: Op<T>, options?: NoOptions): Promise<T | undefined> {
    return promise(this.group, CALLS.exscanValue, options, scanValue<T>, value, op, true);
  }

  /** As {@link ValueCalls.exscanValue}, but blocks the thread. */
  exscanValueSync<T>(value: T, op: Op<T>, options?: NoOptions): T | undefined {
    return block(this.group, CALLS.exscanValue, options, scanValue<T>, value, op, true);
  }

  private startValueSend(
    value: unknown,
    dest: number,
    tag: number,
    options: SendOptions | undefined,
  ): Request | undefined {
    this.checkDest(dest, tag);
    if (options !== undefined) checkSendOptions(this.stack, options);
    if (dest === NO_RANK) return undefined;
    return this.startInMode(toMessage(encode(value)), dest, tag, options, SendMode.Standard, VALUE_SIGNATURE);
  }

  private startValueRecv(source: number, tag: number): Request | undefined {
    this.checkSource(source, tag);
    if (source === NO_RANK) return undefined;
    return this.stack.pml.recv(undefined, this.worldRank(source), this.context, tag, VALUE_SIGNATURE);
  }

  private finishValueRecv<T>(request: Request): Received<T> {
    const { parts, peer, tag } = request;
    this.conclude(request);
    return { value: decode(fromMessage(parts!)) as T, source: this.localRank(peer), tag };
  }
}

function nothingReceived<T>(): Received<T> {
  return { value: undefined as T, source: NO_RANK, tag: ANY_TAG };
}
