import type { Convertor } from '../data/convertor.js';
import type { IndexNode, Matchable } from './match/matchable.js';
import { Operation } from './operation.js';

export const enum Role {
  Send,
  Receive,
  Probe,
}

export const enum Stage {
  /** In a matcher or a peer's backlog, from which it can be withdrawn. */
  Queued,
  /** Matched, or its envelope has left. */
  Committed,
  /** It ended unmatched: withdrawn, or with nothing left that could match it. */
  Unmatched,
}

export interface Envelope {
  /** The other rank. For a receive, it and the rest are the message's own once it has matched. */
  readonly peer: number;
  readonly context: number;
  readonly tag: number;
  readonly signature: number;
  readonly length: number;
  /** A word that the layer above sends with the message. The PML never reads it. */
  readonly stamp: number;
  /** The number that `PmlHooks.admit` gave the message. */
  readonly ordinal: number;
}

/** A send, a receive or a probe. It is never used for another. One class keeps the message path to one shape. */
export class Request extends Operation implements Envelope, Matchable<Request> {
  stage: Stage = Stage.Queued;
  /** Of the message. Until a receive matches, of its buffer. */
  length: number;
  stamp: number = 0;
  ordinal: number = 0;
  synchronous: boolean = false;
  /** Set by a blocking call, which runs no code of the program's until this is done. */
  held: boolean = false;
  /** For a wrapper's own record. */
  owner: unknown = undefined;
  nodes: IndexNode<Request>[] | undefined = undefined;
  previous: Request | undefined = undefined;
  next: Request | undefined = undefined;

  /** @param data Undefined for a probe, and for a receive that allocates its parts when it matches. */
  constructor(
    readonly role: Role,
    public data: Convertor | undefined,
    public peer: number,
    readonly context: number,
    public tag: number,
    public signature: number,
  ) {
    super();
    this.length = data === undefined ? 0 : data.length;
  }

  /** Makes a receive or a probe show the envelope that it has matched. */
  adopt(envelope: Envelope): void {
    this.stage = Stage.Committed;
    this.peer = envelope.peer;
    this.tag = envelope.tag;
    this.length = envelope.length;
    this.stamp = envelope.stamp;
    this.ordinal = envelope.ordinal;
  }

  /** Ends it unmatched. */
  fail(error: Error | undefined): void {
    this.stage = Stage.Unmatched;
    this.complete(error);
  }
}
