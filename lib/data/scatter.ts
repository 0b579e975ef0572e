// Messages that are not one Uint8Array.
import type { Span } from '../../btl/btl.js';
import { addressOf } from '../base/alloc.js';
import { asSize, copyBytes } from '../base/bytes.js';
import { reaches } from '../base/reaches.js';
import type { Layout } from './layout.js';

/** The methods are those of `Convertor`. */
export interface Scatter {
  /** The length of each array, if it is made of arrays. */
  readonly lengths: readonly number[] | undefined;
  /** Set if it is a section. */
  readonly layout: Layout | undefined;
  readonly meanRunBytes: number;
  intact(): boolean;
  address(): number;
  layoutAddress(): number;
  slice(offset: number, length: number): Scatter;
  spanAt(offset: number, maxLength: number): Span;
  pack(offset: number, to: Uint8Array, toOffset: number, length: number): void;
  unpack(offset: number, from: Uint8Array, fromOffset: number, length: number): void;
}

/** Several arrays, end to end. */
export class Runs implements Scatter {
  readonly length: number;
  readonly lengths: readonly number[];
  readonly layout: undefined = undefined;
  /** There are few enough for each to be judged alone. */
  readonly meanRunBytes: number = Infinity;
  private readonly starts: readonly number[];

  constructor(private readonly arrays: readonly Uint8Array[]) {
    let total = 0;
    this.lengths = arrays.map((array) => array.length);
    this.starts = this.lengths.map((length) => (total += length) - length);
    this.length = asSize(total);
  }

  intact(): boolean {
    return this.arrays.every((array, index) => reaches(array, asSize(this.lengths[index])));
  }

  address(): number {
    return addressOf(this.arrays[0], 0, 1);
  }

  layoutAddress(): number {
    return 0;
  }

  slice(offset: number, length: number): Runs {
    const arrays: Uint8Array[] = [];
    for (let done = 0, span; done < length; done += span.length) {
      span = this.spanAt(offset + done, length - done);
      arrays.push(span.bytes.subarray(span.offset, span.offset + span.length));
    }
    return new Runs(arrays);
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
