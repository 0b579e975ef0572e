import type { Lane } from '../bml/lane.js';
import { NO_BYTES } from '../base/bytes.js';
import type { Inbox } from './inbox.js';
import type { IndexNode, Matchable } from './matching.js';
import type { Envelope } from './pml.js';
import type { PooledRequest } from './request.js';

/** What a rendezvous envelope says of the message that its sender still holds. */
export interface Offer {
  readonly partLengths: readonly number[];
  /** Of the wire's Flag. */
  readonly flags: number;
  /** Reads the whole message, over `lane` alone. */
  readonly key: Uint8Array | undefined;
  readonly lane: Lane;
}

/** A message that has arrived, or whose envelope has. */
export class Message implements Envelope, Matchable<Message> {
  peer: number = 0;
  context: number = 0;
  tag: number = 0;
  signature: number = 0;
  stamp: number = 0;
  length: number = 0;
  /** The sender's number for it. */
  id: number = 0;
  /** The sender waits to hear of the match. */
  awaited: boolean = false;
  /** Where an eager payload lies: in the rail's frame, or in a pooled copy once `copied` is set. */
  bytes: Uint8Array = NO_BYTES;
  offset: number = 0;
  copied: boolean = false;
  offer: Offer | undefined = undefined;
  /** Undefined for an eager message in one part. */
  partLengths: readonly number[] | undefined = undefined;
  /** Its sender died before it was whole. It keeps its place until the next incarnation sends it again. */
  orphaned: boolean = false;
  /** The receive that an orphan has matched. */
  request: PooledRequest | undefined = undefined;

  order: number = 0;
  nodes: IndexNode<Message>[] | undefined = undefined;
  previous: Message | undefined = undefined;
  next: Message | undefined = undefined;

  constructor(public inbox: Inbox) {}
}
