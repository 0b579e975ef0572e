// The layouts of messages that are not one run of memory.
import type { Span } from '../../btl/btl.js';
import { asSize, copyBytes, viewsOf } from '../base/bytes.js';
import { reaches } from '../base/reaches.js';
import type { Strided } from './strided.js';

export abstract class Scatter {
  /** The length of each run, if they are few and long enough for RDMA. */
  abstract readonly lengths: readonly number[] | undefined;
  abstract intact(): boolean;
  abstract spanAt(offset: number, maxLength: number): Span;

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
}

/** Several arrays, end to end. */
export class Runs extends Scatter {
  readonly length: number;
  readonly lengths: readonly number[];
  private readonly starts: readonly number[];

  constructor(private readonly arrays: readonly Uint8Array[]) {
    super();
    let total = 0;
    this.lengths = arrays.map((array) => array.length);
    this.starts = this.lengths.map((length) => (total += length) - length);
    this.length = asSize(total);
  }

  intact(): boolean {
    return this.arrays.every((array, index) => reaches(array, asSize(this.lengths[index])));
  }

  spanAt(offset: number, maxLength: number): Span {
    let index = this.starts.length - 1;
    while (this.starts[index] > offset) index--;
    const within = asSize(offset - this.starts[index]);
    return {
      bytes: this.arrays[index],
      offset: within,
      length: asSize(Math.min(maxLength, this.lengths[index] - within)),
    };
  }
}

/** Equal blocks, a stride apart. */
export class Vector extends Scatter {
  readonly lengths: undefined = undefined;
  private readonly blockBytes: number;
  private readonly strideBytes: number;
  /** From the first block's start to the last one's end. */
  private readonly extent: Runs;

  constructor(data: Strided) {
    super();
    const { array, shape, byteLength } = data;
    const size = array.BYTES_PER_ELEMENT;
    this.blockBytes = shape.blockLength * size;
    this.strideBytes = shape.stride * size;
    const extentBytes = byteLength === 0 ? 0 : (shape.blocks - 1) * this.strideBytes + this.blockBytes;
    this.extent = new Runs(viewsOf(array.buffer, array.byteOffset + shape.offset * size, extentBytes));
  }

  intact(): boolean {
    return this.extent.intact();
  }

  spanAt(offset: number, maxLength: number): Span {
    const block = Math.floor(offset / this.blockBytes);
    const within = offset - block * this.blockBytes;
    return this.extent.spanAt(
      block * this.strideBytes + within,
      Math.min(maxLength, this.blockBytes - within),
    );
  }
}
