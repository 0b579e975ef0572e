import { HawserError } from '../base/errors.js';
import type { Payload } from '../data/convertor.js';
import type { Staging } from '../data/staging.js';
import { ANY_SOURCE, ANY_TAG, type Request, SendMode } from '../pml/pml.js';
import { checkRank, checkRunning, checkTag, NO_RANK, refuse, type WaitOptions } from './checks.js';
import { blockWithin, limitWait } from './patience.js';
import type { Stack } from './stack.js';
import { type Status, wholeElements } from './status.js';

/** This process as a member of a communicator. The calls of every kind are built on it. */
export class Member {
  /** This process's place in the communicator, from 0. */
  readonly rank: number;
  /** How many ranks the communicator has. */
  readonly size: number;
  /** @internal */
  freed: boolean = false;
  private localRanks: Map<number, number> | undefined = undefined;

  /** @internal */
  constructor(
    /** @internal */
    readonly stack: Stack,
    /** @internal */
    readonly context: number,
    /** @internal The members' ranks in the world, or undefined if they are the world's, in order. */
    readonly ranks: readonly number[] | undefined,
  ) {
    this.rank = ranks?.indexOf(stack.rank) ?? stack.rank;
    this.size = ranks?.length ?? stack.size;
  }

  /** @internal ANY_SOURCE passes through. */
  worldRank(rank: number): number {
    return this.ranks === undefined || rank < 0 ? rank : this.ranks[rank];
  }

  /** @internal */
  localRank(worldRank: number): number {
    if (this.ranks === undefined) return worldRank;
    this.localRanks ??= new Map(this.ranks.map((rank, index) => [rank, index]));
    return this.localRanks.get(worldRank)!;
  }

  /** @internal */
  checkUsable(): void {
    if (this.stack.finalized === true || this.freed === true) this.refuseUse();
  }

  /** @internal NO_RANK passes. */
  checkDest(dest: number, tag: number): void {
    this.checkUsable();
    if (dest !== NO_RANK) checkRank(this.stack, dest, this.size, 'dest');
    checkTag(this.stack, tag);
  }

  /** @internal NO_RANK and the wildcards pass. */
  checkSource(source: number, tag: number): void {
    this.checkUsable();
    if (source !== ANY_SOURCE && source !== NO_RANK) checkRank(this.stack, source, this.size, 'source');
    if (tag !== ANY_TAG) checkTag(this.stack, tag);
  }

  /** @internal Sends a message of the program's, with arguments already checked. */
  post(data: Payload, dest: number, tag: number, mode: SendMode, signature: number): Request {
    const { pml, synchronousSends } = this.stack;
    return pml.send(
      data,
      this.worldRank(dest),
      this.context,
      tag,
      synchronousSends ? SendMode.Synchronous : mode,
      signature,
      0,
    );
  }

  /** @internal Blocks until a request is done, or withdrawn as `options` ask. */
  blockOn(request: Request, options: WaitOptions | undefined, what: string): void {
    const { stack } = this;
    request.held = true;
    if (options === undefined) stack.engine.block(request);
    else
      blockWithin(stack, request, options, describeWait(what, request), (reason) =>
        stack.pml.cancel(request, reason),
      );
  }

  /** @internal The promise form of `blockOn`. */
  promiseOf<T>(
    request: Request,
    options: WaitOptions | undefined,
    what: string,
    finish: (request: Request) => T,
  ): Promise<T> {
    const { stack } = this;
    if (options !== undefined) {
      limitWait(stack, request, options, describeWait(what, request), (reason) =>
        stack.pml.cancel(request, reason),
      );
    }
    return stack.engine.promise(request, finish, options !== undefined);
  }

  /** @internal */
  statusOf({ peer, tag, length }: Request, elementBytes: number): Status {
    return { source: this.localRank(peer), tag, bytes: length, count: wholeElements(length, elementBytes) };
  }

  /** @internal Ends a resizable buffer's staging, handing it the `bytes` received. */
  unstage(staging: Staging, bytes: number): Error | undefined {
    if (staging.writeBack(0, bytes)) return undefined;
    const problem = `rank ${this.stack.rank}: a buffer was transferred or shrunk before its operation completed`;
    return new HawserError('HAWSER_BUFFER_DETACHED', problem);
  }

  /** @internal Releases a request that is done, and throws its error if it has one. */
  readonly conclude = (request: Request): void => {
    const { error } = request;
    this.stack.pml.release(request);
    if (error !== undefined) throw error;
  };

  private refuseUse(): never {
    checkRunning(this.stack);
    refuse(this.stack, 'HAWSER_INVALID_STATE', 'this communicator has been freed');
  }
}

function describeWait(what: string, { peer, tag }: Request): string {
  return `${what} from ${peer === ANY_SOURCE ? 'any rank' : `rank ${peer}`} with ${tag === ANY_TAG ? 'any tag' : `tag ${tag}`}`;
}
