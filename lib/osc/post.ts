import { HawserError, type ErrorCode } from '../base/errors.js';
import type { Member } from '../comm/member.js';
import type { Stack } from '../comm/stack.js';
import type { Convertor } from '../data/convertor.js';
import { ANY_SOURCE, BUFFER_SIGNATURE, type SendMode } from '../pml/pml.js';
import type { Request } from '../pml/request.js';

/** The contexts down to here belong to collectives and the vprotocol. */
const FIRST_CONTEXT = -4;

export const enum Tag {
  /** From an origin: records. */
  Batch,
  /** From an origin: the data of a long put or accumulate. */
  Body,
  /** From a target: what a batch's gets and fetches found. Its stamp is 1 if the batch made no sense. */
  Reply,
  /** From a target: the data of a long get. */
  Piece,
  /** Plus the target's rank. From whoever changed its lock's queue. A stamp is one more than the rank that broke the lock. */
  FirstGrant,
}

export function isWindowContext(context: number): boolean {
  return context < FIRST_CONTEXT;
}

/** For a window whose group has this context. */
export function windowContextOf(context: number): number {
  return FIRST_CONTEXT - context / 2;
}

/** A window's own messages. Ranks are the window's. */
export class Post {
  readonly stack: Stack;
  readonly context: number;
  /** Set while a route is called from inside progress, and so must make none. */
  inProgress: boolean = false;

  constructor(
    readonly member: Member,
    readonly label: string,
  ) {
    this.stack = member.stack;
    this.context = windowContextOf(member.context);
  }

  /** @param heard Runs as soon as a message has come with no receive posted. */
  open(heard: (rank: number) => void): void {
    const { stack, context, member } = this;
    stack.pml.openContext(context, this.label, member.ranks);
    stack.tap.onUnexpected(context, (peer) => {
      const rank: number | undefined = member.localRank(peer);
      if (rank !== undefined) heard(rank);
    });
  }

  close(): void {
    this.stack.tap.onUnexpected(this.context, undefined);
    this.stack.pml.closeContext(this.context);
  }

  fromProgress<T>(call: () => T): T {
    const { inProgress } = this;
    this.inProgress = true;
    const result = call();
    this.inProgress = inProgress;
    return result;
  }

  send(data: Convertor, rank: number, tag: Tag, mode: SendMode, stamp: number = 0): Request | undefined {
    const peer = this.member.worldRank(rank);
    return this.stack.pml.send(data, peer, this.context, tag, BUFFER_SIGNATURE, mode, stamp);
  }

  recv(into: Convertor, rank: number | typeof ANY_SOURCE, tag: Tag): Request {
    return this.stack.pml.recv(into, this.member.worldRank(rank), this.context, tag, BUFFER_SIGNATURE);
  }

  /** Of the next such message, or -1 if none has come. */
  lengthOfNext(rank: number, tag: Tag): number {
    return this.stack.pml.iprobe(this.member.worldRank(rank), this.context, tag)?.length ?? -1;
  }

  error(code: ErrorCode, problem: string, cause?: Error): HawserError {
    return new HawserError(code, `rank ${this.stack.rank}: ${this.label}: ${problem}`, cause && { cause });
  }

  /** Rewords the failure of a message, whose tag and context mean nothing to the program. */
  explain(rank: number, failure: Error | undefined): Error | undefined {
    const code = (failure as HawserError | undefined)?.code;
    if (code === 'HAWSER_PEER_LEFT') return this.left(rank);
    if (code === 'HAWSER_BUFFER_DETACHED') return this.detached(rank);
    if (code !== 'HAWSER_FINALIZED') return failure;
    return this.error(code, `this rank finalized before its access to rank ${rank} completed`);
  }

  left(rank: number): HawserError {
    return this.error(
      'HAWSER_PEER_LEFT',
      `rank ${rank} has finalized or exited, so its part is out of reach`,
    );
  }

  detached(rank: number): HawserError {
    const problem = `the buffer of an access to rank ${rank} was transferred or shrunk before it completed`;
    return this.error('HAWSER_BUFFER_DETACHED', problem);
  }
}
