// The buffers of a state. Each comes back once, at its own length, so that its views overlap as they did.
// They are stored as a table, and then the bytes of each range in it. docs/resuming.md gives the format.
import { types } from 'node:util';
import { alloc, isAllocated } from '../base/alloc.js';
import { viewsOf } from '../base/bytes.js';
import { Numbering } from './numbering.js';
import { Reader } from './reader.js';
import { makeBuffer, maxLengthOf } from './views.js';
import { Writer } from './writer.js';

/** The bits of a buffer's first byte in the table. */
const enum Kind {
  Plain = 0,
  Shared = 1,
  Allocated = 2,
  Resizable = 4,
}

type Range = [start: number, end: number];

const tableWriter = new Writer();

/** Collects the bytes that a state covers. The rest of a buffer may be a stranger's, as in Node's pool of Buffers. */
export class Memory {
  private readonly numbering: Numbering = new Numbering();
  private readonly buffers: ArrayBufferLike[] = [];
  private readonly lengths: number[] = [];
  /** Undefined for a buffer that is covered whole, as most are. */
  private readonly ranges: (Range[] | undefined)[] = [];

  /** Gives the buffer's number. */
  cover(buffer: ArrayBufferLike, offset: number, length: number): number {
    let number = this.numbering.meet(buffer);
    if (number < 0) {
      number = this.buffers.push(buffer) - 1;
      this.lengths.push(buffer.byteLength);
      this.ranges.push(length === this.lengths[number] ? undefined : [[offset, offset + length]]);
    } else this.ranges[number]?.push([offset, offset + length]);
    return number;
  }

  /** Call once all is covered. */
  table(): Uint8Array {
    const { buffers, lengths, ranges } = this;
    tableWriter.count(buffers.length);
    for (let number = 0; number < buffers.length; number++) {
      const maxLength = maxLengthOf(buffers[number]);
      tableWriter.byte(originOf(buffers[number]) | (maxLength === undefined ? 0 : Kind.Resizable));
      tableWriter.count(lengths[number]);
      if (maxLength !== undefined) tableWriter.count(maxLength);
      ranges[number] &&= merged(ranges[number]!);
      const runs = this.rangesOf(number);
      tableWriter.count(runs.length);
      for (const [start, end] of runs) {
        tableWriter.count(start);
        tableWriter.count(end - start);
      }
    }
    return tableWriter.take();
  }

  /** The bytes of the table's ranges, as views. Each is made when it is asked for, since there may be millions. */
  *pieces(): Generator<Uint8Array> {
    for (let number = 0; number < this.buffers.length; number++)
      for (const [start, end] of this.rangesOf(number))
        yield* viewsOf(this.buffers[number], start, end - start);
  }

  private rangesOf(number: number): Range[] {
    return this.ranges[number] ?? [[0, this.lengths[number]]];
  }
}

function originOf(buffer: ArrayBufferLike): Kind {
  if (types.isSharedArrayBuffer(buffer)) return Kind.Shared;
  return isAllocated(buffer) ? Kind.Allocated : Kind.Plain;
}

function merged(ranges: Range[]): Range[] {
  const runs: Range[] = [];
  for (const [start, end] of ranges.sort((a, b) => a[0] - b[0])) {
    const last = runs.at(-1);
    if (last !== undefined && start <= last[1]) last[1] = Math.max(last[1], end);
    else runs.push([start, end]);
  }
  return runs;
}

/** Gives the bytes that follow a table, in order. */
export interface ByteSource {
  fill(into: Uint8Array): void;
  /** The next `length` bytes, if they fill a buffer that the state may take over. */
  adopt?(length: number): ArrayBufferLike | undefined;
}

class TableReader extends Reader {
  constructor(private readonly source: ByteSource) {
    super();
  }

  buffers(table: Uint8Array): ArrayBufferLike[] {
    this.open(table);
    const buffers = [];
    for (let left = this.size(); left > 0; left--) buffers.push(this.buffer());
    this.expect(0);
    return buffers;
  }

  private buffer(): ArrayBufferLike {
    const kind = this.byte();
    const length = this.count();
    const maxLength = kind & Kind.Resizable ? this.count() : undefined;
    let buffer: ArrayBufferLike | undefined;
    for (let left = this.size(); left > 0; left--) {
      const start = this.count();
      const bytes = this.count();
      if (kind === Kind.Plain && bytes === length && (buffer = this.source.adopt?.(length))) continue;
      buffer ??= bufferOf(kind, length, maxLength);
      for (const view of viewsOf(buffer, start, bytes)) this.source.fill(view);
    }
    return buffer ?? bufferOf(kind, length, maxLength);
  }
}

function bufferOf(kind: Kind, length: number, maxLength: number | undefined): ArrayBufferLike {
  if (kind === Kind.Plain) return new ArrayBuffer(length);
  if (kind === Kind.Allocated) return alloc(Uint8Array, length).buffer;
  return makeBuffer(length, maxLength, (kind & Kind.Shared) !== 0);
}

export function loadBuffers(table: Uint8Array, source: ByteSource): ArrayBufferLike[] {
  return new TableReader(source).buffers(table);
}
