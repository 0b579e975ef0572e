// The frames that PMLs exchange. docs/wire-format.md describes them.

/** Changes whenever a frame's layout or meaning does. */
export const WIRE_VERSION = 3;

/** The words of the header. The last four mean different things in different kinds of frame. */
export const enum Word {
  Checksum = 0,
  /** Kind, flags, fragment index and fragment count less one: a byte each, from the lowest. */
  Kind = 1,
  Incarnations = 2,
  Vfrag = 3,
  /** Every vfrag before this one has arrived whole. */
  Arrived = 4,
  /** All the credit ever given back. Not in fragments, probes or acks. */
  Credit = 5,
  Message = 6,

  // Envelopes
  Context = 7,
  Tag = 8,
  Signature = 9,
  Stamp = 10,

  // Frames about a range of a long message
  Offset = Context,
  Length = Signature,
  RangeChecksum = Length,

  // Probes and acks
  Runs = Message,
  ProbeLane = Context,
  ProbeSerial = Tag,
  NackVfrag = Signature,
  NackIndex = Stamp,
}

export const enum Kind {
  /** An envelope with the whole message. */
  Eager = 1,
  /** An envelope with the lengths of the message's parts, and perhaps a key to read it by. */
  Rendezvous,
  /** Receiver: send this range as fragments. */
  WantFragments,
  /** Receiver: put this range, by this key. */
  WantPut,
  /** Receiver: I have read this range; vouch for it. */
  WantVouch,
  /** Sender: the put or the vouching is over, and this is the range's checksum. */
  RangeDone,
  Fragment,
  /** Sender: my buffer is gone. */
  Abort,
  /** Receiver: the message has matched, and I need no more of it. */
  Finished,
  /** Stands in for a fragment that is no longer needed, so that its vfrag still completes. */
  Void,
  /** Only its header's credit. It also introduces a rank that waits on a stranger. */
  Credit,
  /** This rank has finalized, and all that it sent has arrived. */
  Goodbye,
  /** Several short eager messages, as bundle.ts lays them out. The header has the number of the first. */
  Bundle,
  // These two are in no vfrag, and are never resent.
  Probe,
  Ack,
}

/** Bits of the Kind word. */
export const enum Flag {
  /** Eager: the sender waits for Finished. */
  Synchronous = 1 << 8,
  /** The key in the payload is good on the rail that brought the frame. A resend on another rail clears it. */
  Key = 1 << 9,
  /** Rendezvous: the source cannot be freed, so a get needs no vouching unless it needs a checksum. */
  Pinned = 1 << 10,
  /** Rendezvous: the source is in runs too short for RDMA. */
  Scattered = 1 << 11,
  /** RangeDone: it did not work. Finished: the receiver finalized without the message. Rendezvous: its buffer is gone. */
  Failed = 1 << 12,
  /** Ack: it answers the probe named. */
  Echo = 1 << 13,
  /** Ack: a damaged frame claimed to be the fragment named. */
  Nack = 1 << 14,
  /** Eager: the lengths of the message's parts come before its bytes. */
  Parted = 1 << 15,
}

export const KIND_MASK = 0xff;
export const INDEX_SHIFT = 16;
export const COUNT_SHIFT = 24;
export const MAX_FRAGMENTS = 64;
/** No vfrag leaves until the one this many before it has been acknowledged. */
export const VFRAG_WINDOW = 4096;
/** What an eager message costs in credit beyond its payload, so that empty ones are bounded too. */
export const ENVELOPE_COST = 128;

export function carriesCredit(kind: Kind): boolean {
  return kind !== Kind.Fragment && kind !== Kind.Void;
}

export function incarnationsWord(sender: number, receiver: number): number {
  return (sender << 16) | (receiver & 0xffff);
}

/** Sizes take two words, the low one first. */
export function writeSize(words: Int32Array, at: number, size: number): void {
  words[at] = size;
  words[at + 1] = Math.floor(size / 2 ** 32);
}

/** Never negative. A size that is too large to be exact is also too large to pass any bounds check. */
export function readSize(words: Int32Array, at: number): number {
  return (words[at] >>> 0) + (words[at + 1] >>> 0) * 2 ** 32;
}

/** The number nearest to `near` whose low 32 bits are `word`. Counters never wrap; only their copies on the wire do. */
export function unwrap(word: number, near: number): number {
  return near + ((word - near) | 0);
}
