import type { Convertor } from '../data/convertor.js';
import type { Block, Blocks } from './blocks.js';
import { FETCH_BYTES, type Operands } from './operands.js';
import { appendRecord, Kind, Limit, padded } from './records.js';
import type { Fetch } from './route.js';

/** Where some of a reply goes. */
interface Result {
  readonly into: Convertor | undefined;
  readonly fetch: Fetch | undefined;
  readonly start: number;
  readonly length: number;
}

/** A batch, as its origin keeps it. */
export class Batch {
  readonly results: Result[] = [];
  replyBytes: number = 0;
  /** The messages that follow it. */
  readonly bodies: Convertor[] = [];

  constructor(readonly block: Block) {}

  /** False if a buffer has been transferred or shrunk. */
  deliver(reply: Uint8Array, operands: Operands): boolean {
    const { results } = this;
    let intact = true;
    for (let index = 0, at = 0; index < results.length; at += results[index++].length) {
      const { into, fetch, start, length } = results[index];
      if (fetch !== undefined) {
        fetch.value = operands.decode(reply, at);
        fetch.complete();
      } else if (into!.intact()) into!.unpack(start, reply, at, length);
      else intact = false;
    }
    return intact;
  }

  fail(error: Error): void {
    for (const { fetch } of this.results) fetch?.complete(error);
  }
}

export interface BatchSink {
  /** There is a batch again. */
  opened(): void;
  /** Must `take` it. */
  full(): void;
}

/** Coalesces the accesses to one target. Data is copied at once, in as many records as it takes. */
export class BatchWriter {
  batch: Batch | undefined = undefined;

  constructor(
    private readonly blocks: Blocks,
    private readonly sink: BatchSink,
  ) {}

  /** A put or an accumulate. */
  write(kind: Kind, op: number, data: Convertor, offset: number): void {
    for (let done = 0; done < data.length; done += Limit.InlineBytes) {
      const length = Math.min(Limit.InlineBytes, data.length - done) | 0;
      const { block } = this.roomFor(length, 0);
      data.pack(done, block.bytes, appendRecord(block, kind, op, offset + done, length, length), length);
    }
  }

  get(into: Convertor, offset: number): void {
    for (let start = 0; start < into.length; start += Limit.InlineBytes) {
      const length = Math.min(Limit.InlineBytes, into.length - start) | 0;
      const batch = this.roomFor(0, length);
      appendRecord(batch.block, Kind.Get, 0, offset + start, length, 0);
      batch.results.push({ into, fetch: undefined, start, length });
      batch.replyBytes += length;
    }
  }

  fetch(fetch: Fetch, operands: Operands, op: number, offset: number): void {
    const length = operands.type.bytes;
    const batch = this.roomFor(FETCH_BYTES, length);
    operands.pack(batch.block.bytes, appendRecord(batch.block, Kind.Fetch, op, offset, length, FETCH_BYTES));
    batch.results.push({ into: undefined, fetch, start: 0, length });
    batch.replyBytes += length;
  }

  /** A record with no data. */
  append(kind: Kind, op: number, offset: number, length: number): Batch {
    const batch = this.roomFor(0, 0);
    appendRecord(batch.block, kind, op, offset, length, 0);
    return batch;
  }

  /** The batch, which may be empty, and has room for one more record with no data. */
  take(): Batch {
    const batch = this.batch ?? new Batch(this.blocks.take(Limit.BatchBytes, 0));
    this.batch = undefined;
    return batch;
  }

  private roomFor(dataBytes: number, replyBytes: number): Batch {
    const { batch } = this;
    const fits =
      batch !== undefined &&
      batch.block.length + padded(dataBytes) <= Limit.BatchBytes - 2 * Limit.HeaderBytes &&
      batch.replyBytes + replyBytes <= Limit.BatchBytes;
    return fits ? batch : this.open();
  }

  private open(): Batch {
    if (this.batch !== undefined) this.sink.full();
    const batch = (this.batch = this.take());
    this.sink.opened();
    return batch;
  }
}
