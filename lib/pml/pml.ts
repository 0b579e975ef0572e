// The PML's interface, which the vprotocol and the tracer wrap. Ranks here are the world's.
// Arguments are already checked, and every failure is a request's `error`.
import type { Bml } from '../bml/bml.js';
import type { Convertor } from '../data/convertor.js';
import type { Serviced } from './core.js';
import type { Envelope, Request } from './request.js';

/** Receives from whichever rank sends first. */
export const ANY_SOURCE = -2;
/** Receives a message with any tag. */
export const ANY_TAG = -3;

/** A buffered send is a standard send of a copy, and a ready send is a standard send. */
export const enum SendMode {
  Standard,
  /** Standard, and this rank makes progress until it is done. */
  Attended,
  /** Standard, and more sends are likely to follow, with which a rail may coalesce it. */
  Burst,
  /** Standard, from a call that waits for no answer. A rail may coalesce it once many have come in quick succession. */
  Stream,
  Synchronous,
}

/** The signature of a plain buffer. Values use 1, and collectives a digest of the call. */
export const BUFFER_SIGNATURE = 0;
export const VALUE_SIGNATURE = 1;

export interface Pml {
  /** Undefined if the send is complete already: the message leaves with no further call. */
  send(
    data: Convertor,
    dest: number,
    context: number,
    tag: number,
    signature: number,
    mode: SendMode,
    stamp: number,
  ): Request | undefined;

  /**
   * Without `into`, allocates the message's parts as the request's `data`. A message that is too long (HAWSER_TRUNCATED)
   * or has another signature (HAWSER_TYPE_MISMATCH) is consumed, and the request shows its envelope.
   */
  recv(into: Convertor | undefined, source: number, context: number, tag: number, signature: number): Request;

  /** Completes with the envelope of a message that a receive would take, and leaves the message. */
  probe(source: number, context: number, tag: number): Request;
  iprobe(source: number, context: number, tag: number): Envelope | undefined;
  /** Withdraws a request that has not matched, which completes with `reason` as its error. */
  cancel(request: Request, reason: Error): boolean;

  /** Names a context and its ranks (undefined for the world's), for reports and for receives that can never match. */
  openContext(context: number, label: string, ranks: readonly number[] | undefined): void;
  closeContext(context: number): void;
  dump(): string;
}

/** What collectives and windows need of the PML beyond messages. It depends on timing, so a rank that may be replayed does not use it. */
export interface PmlTap {
  readonly bml: Bml;
  /** As `PmlOptions.pin`. */
  pin(buffer: ArrayBufferLike): (() => void) | undefined;
  /** Hears of each message that is turned away because this rank is leaving. */
  onRefused: ((envelope: Envelope) => void) | undefined;
  /** Hears of each rank that has left or is out of reach, once its receives have failed. */
  onGone: ((rank: number) => void) | undefined;
  /** Undefined while the rank is still there. */
  whyGone(rank: number): Error | undefined;
  /** Has `item` served at the end of the next pass of progress. */
  schedule(item: Serviced): void;
  /** Has `heard` called as soon as a message has come on `context` with no receive posted. */
  onUnexpected(context: number, heard: ((peer: number) => void) | undefined): void;
  /** Has `heard` called at the end of each pass in which a message came on `context` with no receive posted. */
  listen(context: number, heard: () => void): void;
  unexpected(context: number): readonly Envelope[];
  /** On a connection, cuts off a peer that has made this rank hold more than `most` of something. */
  ration(count: number, most: number, what: string): void;
  /** Wakes a rank if it sleeps. */
  nudge(rank: number): void;
  /** Marks how far the messages to a rank have got. */
  sentTo(rank: number): number;
  /** Whether a rank said goodbye before the messages up to a mark had reached it. */
  leftBefore(rank: number, mark: number): boolean;
}
