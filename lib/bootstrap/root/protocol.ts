// What the members of a job with no launcher, one for each rank, and its root, in rank 0, say to each other.
// Any message may be lost with its channel, so a member that dials again repeats its last request.
import type { Protocol } from '../../../btl/net/control.js';
import { WIRE_VERSION } from '../../pml/wire.js';

export const JOB_PROTOCOL: Protocol = { service: 'job', version: WIRE_VERSION, maxMessageBytes: 2 ** 18 };
/** A member asks for one page at a time, so the root never holds a copy of every card for every rank. */
export const PAGE_BYTES = 2 ** 15;

/** What a rank publishes, by key. */
export type Entries = Readonly<Record<string, string>>;

export interface Join {
  readonly type: 'join';
  readonly rank: number;
  readonly size: number;
  /** Random, and so tells a member that dials again from another that claims its rank. */
  readonly id: string;
  /** Its process and host, for messages. */
  readonly name: string;
  readonly entries: Entries;
  /** A root has admitted it before. */
  readonly again: boolean;
}

export type Request = { readonly type: 'page'; readonly from: number } | { readonly type: 'leave' };
export type ToRoot =
  | Join
  | Request
  /** It has read all that the root sent, and asks nothing. */
  | { readonly type: 'settled' }
  | { readonly type: 'abort'; readonly code: number };

export type ToMember =
  | { readonly type: 'admitted' }
  /** Answers `page`, once every rank has joined. */
  | { readonly type: 'page'; readonly entries: readonly Entries[] }
  /** Answers `leave`, once every rank has left. */
  | { readonly type: 'released' }
  | { readonly type: 'failed'; readonly reason: string };

export interface Patience {
  /** For the other ranks to start. */
  readonly joinMs: number;
  /** For a channel that broke to be mended. */
  readonly giveUpMs: number;
}

/** A wait for other ranks that lasts this long is mentioned on stderr. */
export const LONG_WAIT_MS = 10_000;
