import { types } from 'node:util';
import type { Span } from '../../btl/btl.js';
import { copyBytes, NO_BYTES } from '../base/bytes.js';
import type { RecentViews } from './recent-views.js';
import { Strided } from './strided.js';
import type { TypedArray } from './typed-array.js';

/** What can be sent, or received into. */
export type Data = TypedArray | DataView | ArrayBuffer | SharedArrayBuffer | Strided;

/** The most parts that an envelope can list. */
export const MAX_PARTS = 240;

/** Separate arrays sent as one message, without joining them. A receive with no buffer gets them apart again. */
export class Parts {
  constructor(readonly arrays: readonly Uint8Array[]) {}
}

export type Payload = Data | Parts;

/** A seekable cursor over a message's bytes, wherever they lie. Offsets count from the message's start. */
export interface Convertor {
  readonly length: number;
  /** False once the memory has been transferred or shrunk. The calls below need it to be true. */
  intact(): boolean;
  pack(offset: number, to: Uint8Array, toOffset: number, length: number): void;
  unpack(offset: number, from: Uint8Array, fromOffset: number, length: number): void;
  /** The unbroken run of memory that starts at `offset`, cut at `maxLength`. */
  spanAt(offset: number, maxLength: number): Span;
}

// Node 20's limit on a Uint8Array. Wider elements can fill a larger buffer.
const MAX_VIEW_BYTES = 2 ** 32;

/** One run of memory. It lives in a pooled request, and is bound anew for each message. */
export class Contiguous implements Convertor {
  bytes: Uint8Array = NO_BYTES;
  length: number = 0;

  /** The convertor for `data`: this one if it is a single run. */
  bind(data: Payload, views?: RecentViews): Convertor {
    const bytes = views?.find(data);
    return bytes === undefined ? this.bindAnew(data, views) : this.view(bytes);
  }

  unbind(): void {
    this.bytes = NO_BYTES;
  }

  intact(): boolean {
    return this.bytes.length >= this.length;
  }

  pack(offset: number, to: Uint8Array, toOffset: number, length: number): void {
    copyBytes(this.bytes, offset, to, toOffset, length);
  }

  unpack(offset: number, from: Uint8Array, fromOffset: number, length: number): void {
    copyBytes(from, fromOffset, this.bytes, offset, length);
  }

  spanAt(offset: number, maxLength: number): Span {
    return { bytes: this.bytes, offset, length: Math.min(maxLength, this.length - offset) };
  }

  private bindAnew(data: Payload, views: RecentViews | undefined): Convertor {
    if (data instanceof Uint8Array) return this.view(data);
    if (data instanceof Strided) return new Blocks(data);
    if (data instanceof Parts)
      return data.arrays.length === 1 ? this.view(data.arrays[0]) : new Runs(data.arrays);

    const isView = ArrayBuffer.isView(data);
    const buffer = isView ? data.buffer : data;
    const start = isView ? data.byteOffset : 0;
    const length = data.byteLength;
    if (length > MAX_VIEW_BYTES) return new Runs(viewsOf(buffer, start, length));
    this.view(new Uint8Array(buffer, start, length));
    views?.offer(data, buffer, this.bytes);
    return this;
  }

  private view(bytes: Uint8Array): this {
    this.bytes = bytes;
    this.length = bytes.length;
    return this;
  }
}

/** Several runs, end to end. */
export class Runs implements Convertor {
  readonly length: number;
  readonly lengths: readonly number[];
  private readonly starts: readonly number[];

  constructor(private readonly arrays: readonly Uint8Array[]) {
    let total = 0;
    this.lengths = arrays.map((array) => array.length);
    this.starts = this.lengths.map((length) => (total += length) - length);
    this.length = total;
  }

  intact(): boolean {
    return this.arrays.every((array, index) => array.length >= this.lengths[index]);
  }

  pack(offset: number, to: Uint8Array, toOffset: number, length: number): void {
    for (let done = 0; done < length;) {
      const span = this.spanAt(offset + done, length - done);
      copyBytes(span.bytes, span.offset, to, toOffset + done, span.length);
      done += span.length;
    }
  }

  unpack(offset: number, from: Uint8Array, fromOffset: number, length: number): void {
    for (let done = 0; done < length;) {
      const span = this.spanAt(offset + done, length - done);
      copyBytes(from, fromOffset + done, span.bytes, span.offset, span.length);
      done += span.length;
    }
  }

  spanAt(offset: number, maxLength: number): Span {
    const index = this.starts.findLastIndex((start) => start <= offset);
    const within = offset - this.starts[index];
    return {
      bytes: this.arrays[index],
      offset: within,
      length: Math.min(maxLength, this.lengths[index] - within),
    };
  }
}

/** @internal Equal blocks, a stride apart. */
export class Blocks implements Convertor {
  readonly length: number;
  private readonly blockBytes: number;
  private readonly strideBytes: number;
  /** From the first block's start to the last one's end. */
  private readonly extent: Convertor;

  constructor({ array, shape, byteLength }: Strided) {
    const size = array.BYTES_PER_ELEMENT;
    this.length = byteLength;
    this.blockBytes = shape.blockLength * size;
    this.strideBytes = shape.stride * size;
    const extentBytes = byteLength === 0 ? 0 : (shape.blocks - 1) * this.strideBytes + this.blockBytes;
    const views = viewsOf(array.buffer, array.byteOffset + shape.offset * size, extentBytes);
    this.extent = new Contiguous().bind(new Parts(views));
  }

  intact(): boolean {
    return this.extent.intact();
  }

  pack(offset: number, to: Uint8Array, toOffset: number, length: number): void {
    this.walk(offset, length, (at, done, count) => this.extent.pack(at, to, toOffset + done, count));
  }

  unpack(offset: number, from: Uint8Array, fromOffset: number, length: number): void {
    this.walk(offset, length, (at, done, count) => this.extent.unpack(at, from, fromOffset + done, count));
  }

  spanAt(offset: number, maxLength: number): Span {
    const within = offset % this.blockBytes;
    const at = ((offset - within) / this.blockBytes) * this.strideBytes + within;
    return this.extent.spanAt(at, Math.min(maxLength, this.blockBytes - within));
  }

  private walk(
    offset: number,
    length: number,
    visit: (at: number, done: number, count: number) => void,
  ): void {
    let within = offset % this.blockBytes;
    let block = ((offset - within) / this.blockBytes) * this.strideBytes;
    for (let done = 0; done < length; block += this.strideBytes, within = 0) {
      const count = Math.min(length - done, this.blockBytes - within);
      visit(block + within, done, count);
      done += count;
    }
  }
}

export function isData(value: unknown): value is Data {
  return ArrayBuffer.isView(value) || value instanceof Strided || types.isAnyArrayBuffer(value);
}

export function bufferOf(data: Data): ArrayBufferLike {
  return ArrayBuffer.isView(data) ? data.buffer : data instanceof Strided ? data.array.buffer : data;
}

export function viewsOf(buffer: ArrayBufferLike, start: number, length: number): Uint8Array[] {
  return Array.from({ length: Math.ceil(length / MAX_VIEW_BYTES) }, (_, index) => {
    const offset = index * MAX_VIEW_BYTES;
    return new Uint8Array(buffer, start + offset, Math.min(MAX_VIEW_BYTES, length - offset));
  });
}

/** The bytes of `data` as they are now, in a new buffer. */
export function snapshot(data: Payload): ArrayBuffer {
  const source = new Contiguous().bind(data);
  const buffer = new ArrayBuffer(source.length);
  for (const view of viewsOf(buffer, 0, source.length)) source.pack(view.byteOffset, view, 0, view.length);
  return buffer;
}
