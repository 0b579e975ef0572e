import { NO_BYTES } from '../../base/bytes.js';
import type { Identified } from '../../base/id-table.js';
import type { Envelope, Request } from '../request.js';
import type { IndexNode, Matchable } from './matchable.js';

/** What an RTS says of the message that its sender still holds. */
export interface Rts {
  /** Of the wire's Flag. */
  readonly flags: number;
  /** Each reads the whole message, over one rail. */
  readonly keys: readonly Uint8Array[];
}

/** Whoever holds the rest of a message that waits for its receive. */
export interface MessageHolder {
  /** Gives the message to a receive that has adopted it. */
  fill(message: Message, request: Request): void;
  /** Drops a message that no receive will take. */
  discard(message: Message, flags: number): void;
}

/** A message that has arrived, or whose envelope has. */
export class Message implements Envelope, Matchable<Message>, Identified<Message> {
  context: number = 0;
  tag: number = 0;
  signature: number = 0;
  stamp: number = 0;
  ordinal: number = 0;
  length: number = 0;
  /** The sender's number for it. */
  id: number = 0;
  /** The sender waits to hear of the match. */
  awaited: boolean = false;
  /** Where an eager payload lies: in the rail's frame, or in a pooled copy once `copied` is set. */
  bytes: Uint8Array = NO_BYTES;
  offset: number = 0;
  copied: boolean = false;
  rts: Rts | undefined = undefined;
  /** Undefined for an eager message in one part. */
  partLengths: readonly number[] | undefined = undefined;
  nextInBucket: Message | undefined = undefined;
  nodes: IndexNode<Message>[] | undefined = undefined;
  previous: Message | undefined = undefined;
  next: Message | undefined = undefined;

  constructor(
    readonly peer: number,
    public holder: MessageHolder,
  ) {}
}
