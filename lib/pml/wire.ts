// The frames that PMLs exchange. docs/wire-format.md describes them.

/** Changes whenever a frame's layout or meaning does. */
export const WIRE_VERSION = 6;

/** The words of the header. The last four mean different things in different kinds of frame. */
export const enum Word {
  Checksum = 0,
  /** Kind, flags, fragment index and fragment count less one: a byte each, from the lowest. */
  Kind = 1,
  Incarnations = 2,
  Vfrag = 3,
  /** Every vfrag before this one has arrived whole. */
  Arrived = 4,
  /** All the credit ever given back. Not in acks or requests for them. */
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

  // Acks and requests for them
  Runs = Message,
  AskedLane = Context,
  AskedSerial = Tag,
  NackVfrag = Context,
  NackIndex = Tag,
}

export const enum Kind {
  /** An envelope with the whole message. */
  Eager = 1,
  /** Ready to send: an envelope with the lengths of the message's parts, and perhaps keys to read it by. */
  Rts,
  /** Clear to send this range as fragments. */
  Cts,
  /** Clear to put this range, by this key. */
  CtsPut,
  /** Receiver: I have read this range; vouch for it. */
  VouchRequest,
  /** Sender: the put or the vouching is over, and this is the range's checksum. */
  RangeDone,
  Fragment,
  /** Sender: my buffer is gone. */
  Abort,
  /** Receiver: the message has matched, and I need no more of it. */
  Fin,
  /** Stands in for a fragment that is no longer needed, so that its vfrag still completes. */
  Void,
  /** Only its header's credit. It also introduces a rank that waits on a stranger. */
  Credit,
  /** This rank has finalized, all that it sent has arrived, and this message is the first that it has not seen. */
  Goodbye,
  /** Sender: this is the checksum of the whole message, for a receiver that reads it. */
  Checksum,
  // These two are in no vfrag, and are never resent.
  AckRequest,
  Ack,
}

/** Bits of the Kind word. */
export const enum Flag {
  /** Eager: the sender waits for Fin. */
  Synchronous = 1 << 8,
  /** Rts: the sender makes progress until Fin. */
  Attended = Synchronous,
  /** CtsPut: the key is good on the rail that brought the frame, so a resend on another clears this. RangeDone: a put by it failed. */
  Key = 1 << 9,
  /** Rts: the source cannot be freed, so a get needs no vouching. */
  Pinned = 1 << 10,
  /** Rts: RDMA does not suit the source, whose runs are too short or not worth registering. */
  Copied = 1 << 11,
  /** RangeDone: it did not work. Fin: the receiver finalized without the message. Rts: its buffer is gone. */
  Failed = 1 << 12,
  /** Ack: it answers the request named. */
  Echo = 1 << 13,
  /** Ack: a damaged frame claimed to be the fragment named. */
  Nack = 1 << 14,
  /** Eager: the lengths of the message's parts come before its bytes. */
  Parted = 1 << 15,
  /** Rts: a Checksum frame follows, which vouches for any get. */
  Summed = Parted,
}

export const enum KindWord {
  Mask = 0xff,
  IndexShift = 16,
  CountShift = 24,
}

export const enum Limit {
  Fragments = 64,
  /** No vfrag leaves until the one this many before it has been acknowledged. */
  VfragWindow = 4096,
  /** What an eager message costs in credit beyond its payload, so that empty ones are bounded too. */
  EnvelopeCost = 128,
  /** In an RTS, each for one rail. */
  Keys = 2,
}

/** Writes all but DR's words. */
export function writeHeader(
  words: Int32Array,
  at: number,
  kind: number,
  credit: number,
  id: number,
  w7: number,
  w8: number,
  w9: number,
  w10: number,
): void {
  words[at + Word.Kind] = kind;
  words[at + Word.Credit] = credit;
  words[at + Word.Message] = id;
  words[at + Word.Context] = w7;
  words[at + Word.Tag] = w8;
  words[at + Word.Signature] = w9;
  words[at + Word.Stamp] = w10;
}

export function incarnationsWord(sender: number, receiver: number): number {
  return (sender << 16) | (receiver & 0xffff);
}

/** Sizes take two words: the size itself, which the store cuts to its low half, and then this. */
export function highWord(size: number): number {
  return size <= 0x7fffffff ? 0 : Math.floor(size / 2 ** 32);
}

/** Never negative. A size that is too large to be exact is also too large to pass any bounds check. */
export function readSize(words: Int32Array, at: number): number {
  const low = words[at];
  // A small integer, where it can be, so that V8 keeps lengths as such.
  return low >= 0 && words[at + 1] === 0 ? low : (low >>> 0) + (words[at + 1] >>> 0) * 2 ** 32;
}

/** The number nearest to `near` whose low 32 bits are `word`. Counters never wrap; only their copies on the wire do. */
export function unwrap(word: number, near: number): number {
  return near + ((word - near) | 0);
}
