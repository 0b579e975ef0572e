// A batch is a run of records, which its target applies in order. docs/wire-format.md describes them.
import { type Block, type Blocks } from './blocks.js';
import { COMPARE_AND_SWAP } from './native.js';
import { FETCH_BYTES } from './operands.js';
import { copy, operatorsOf, type Part } from './part.js';

export const enum Kind {
  /** These four have their data in the batch, or in its reply. */
  Put = 1,
  Accumulate,
  Get,
  Fetch,
  /** These three have it in a message of its own. */
  LongPut,
  LongAccumulate,
  LongGet,
  /** Its operator is 1 if the lock is exclusive. */
  Lock,
  Unlock,
  /** Asks for the reply, once all that came before has been applied. */
  Flush,
}

export const enum Limit {
  /** The kind and operator, the length, and the offset. */
  HeaderBytes = 16,
  /** Of a batch, and of its reply. */
  BatchBytes = 32768,
  /** Of one record's data, so that a batch has room for two. */
  InlineBytes = 16320,
  /** Of a long accumulate or get, for which the target needs memory of its own. */
  PieceBytes = 524288,
  /** Of a long put, whose length must fit its record. */
  BodyBytes = 1073741824,
}

/** Data starts on a multiple of 8. */
export function padded(bytes: number): number {
  return (bytes + 7) & ~7;
}

/** Gives where its data goes. */
export function appendRecord(
  batch: Block,
  kind: Kind,
  op: number,
  offset: number,
  length: number,
  dataBytes: number,
): number {
  const at = batch.length;
  batch.words[at >> 2] = kind | (op << 8);
  batch.words[(at >> 2) + 1] = length;
  batch.doubles[(at >> 3) + 1] = offset;
  batch.length = at + Limit.HeaderBytes + padded(dataBytes);
  // A replay must send the same bytes, padding too.
  if ((dataBytes & 7) !== 0) batch.doubles[(batch.length >> 3) - 1] = 0;
  return at + Limit.HeaderBytes;
}

export const enum Stop {
  End,
  /** At a record that needs more than memory. Its fields are checked. */
  Record,
  Malformed,
}

/** Applies one origin's batches to a part. Nothing in them is trusted. */
export class RecordReader {
  /** What the gets and fetches so far have found. */
  reply: Block | undefined = undefined;
  /** Of the record at which it has stopped. */
  kind: Kind = Kind.Flush;
  op: number = 0;
  offset: number = 0;
  length: number = 0;
  private at: number = 0;
  private readonly operators: number;

  constructor(
    private readonly part: Part,
    private readonly blocks: Blocks,
  ) {
    this.operators = operatorsOf(part.type);
  }

  /** Goes on through a batch. After End or Malformed, it is ready for the next. */
  run(batch: Block): Stop {
    const { words, doubles, length: end } = batch;
    let { at } = this;
    this.at = 0;
    while ((at = this.applyAccumulates(batch, at)) + Limit.HeaderBytes <= end) {
      const kind: Kind = words[at >> 2] & 0xff;
      const op = words[at >> 2] >>> 8;
      const length = words[(at >> 2) + 1];
      const offset = doubles[(at >> 3) + 1];
      if (!this.isInRange(offset, length)) return Stop.Malformed;
      if (kind > Kind.Fetch) return this.stopAt(at, kind, op, offset, length);
      at += Limit.HeaderBytes;
      const carried = kind === Kind.Get ? 0 : kind === Kind.Fetch ? FETCH_BYTES : length;
      if (carried > end - at) return Stop.Malformed;
      if (kind === Kind.Put) copy(this.part.address + offset, batch.address + at, length);
      else if (!this.answer(kind, op, offset, length, batch.address + at)) return Stop.Malformed;
      at += padded(carried);
    }
    return at === end ? Stop.End : Stop.Malformed;
  }

  /** Passes the record at which it has stopped. */
  skip(): void {
    this.at += Limit.HeaderBytes;
  }

  /** Gives up on the rest of the batch. */
  rewind(): void {
    this.at = 0;
  }

  takeReply(): Block | undefined {
    const { reply } = this;
    this.reply = undefined;
    return reply;
  }

  /** Takes as many as are sound in one call, so that their cache misses overlap. Gives where they end. */
  private applyAccumulates({ words, doubles, length: end, address }: Block, start: number): number {
    let at = start;
    while (at + Limit.HeaderBytes <= end && (words[at >> 2] & 0xff) === Kind.Accumulate) {
      const length = words[(at >> 2) + 1];
      const whole = length <= end - at - Limit.HeaderBytes;
      if (!whole || !this.takes(words[at >> 2] >>> 8) || !this.isInRange(doubles[(at >> 3) + 1], length))
        break;
      at += Limit.HeaderBytes + padded(length);
    }
    if (at > start) this.part.accumulateAll(address + start, at - start);
    return at;
  }

  private isInRange(offset: number, length: number): boolean {
    const { bytes, type } = this.part;
    const inside = Number.isInteger(offset) && offset >= 0 && length >= 0 && offset + length <= bytes;
    return inside && ((offset | length) & (type.bytes - 1)) === 0;
  }

  private answer(kind: Kind, op: number, offset: number, length: number, operands: number): boolean {
    const { part } = this;
    const reply = (this.reply ??= this.blocks.take(Limit.BatchBytes, 0));
    const result = reply.address + reply.length;
    if (length > Limit.BatchBytes - reply.length) return false;
    if (kind === Kind.Get) copy(result, part.address + offset, length);
    else if (kind === Kind.Fetch && length === part.type.bytes && (op === COMPARE_AND_SWAP || this.takes(op)))
      part.fetch(operands, offset, op, result);
    else return false;
    reply.length += length;
    return true;
  }

  private stopAt(at: number, kind: Kind, op: number, offset: number, length: number): Stop {
    const isPiece = kind === Kind.LongAccumulate || kind === Kind.LongGet;
    if (kind > Kind.Flush || !this.takes(op) || (isPiece && length > Limit.PieceBytes)) return Stop.Malformed;
    this.at = at;
    this.kind = kind;
    this.op = op;
    this.offset = offset;
    this.length = length;
    return Stop.Record;
  }

  private takes(op: number): boolean {
    return op < 32 && ((this.operators >> op) & 1) === 1;
  }
}
