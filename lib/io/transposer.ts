// A file in Fortran order is a row-major array whose dimensions are reversed. This puts its pieces in a row-major box.
import { nativeModule } from '../base/addon.js';
import { addressOf } from '../base/alloc.js';
import type { Convertor } from '../data/convertor.js';
import { offsetOf, productOf, type Region, runBytesOf, stridesOf, volumeOf } from './regions.js';

interface NativeTranspose {
  /** Takes addresses, and for each axis its count and its strides at the two ends. */
  transpose(to: number, from: number, axes: Float64Array, elementBytes: number): void;
}

const { transpose } = nativeModule<NativeTranspose>('pack');

/** Reverses the first `dimensions`. Those after them make up an element. */
export function reverse({ start, size }: Region, dimensions: number): Region {
  const flip = (list: readonly number[]): number[] => [
    ...list.slice(0, dimensions).reverse(),
    ...list.slice(dimensions),
  ];
  return { start: flip(start), size: flip(size) };
}

/** Its regions are in the file's order. */
export class Transposer {
  private readonly target: Region;

  /** @param spare Room for a piece, which a section needs. */
  constructor(
    private readonly into: Convertor,
    box: Region,
    private readonly dimensions: number,
    private readonly spare: Uint8Array,
  ) {
    this.target = reverse(box, dimensions);
  }

  /** Takes a piece from a buffer that holds `held`. `into` is intact. */
  place(piece: Region, buffer: Uint8Array, held: Region): void {
    const { into, target, spare } = this;
    const part = reverse(piece, this.dimensions);
    const from = addressOf(buffer, 0, volumeOf(held)) + offsetOf(piece, held);
    if (into.scatter?.layout === undefined)
      return this.copy(piece, from, held, into.address() + offsetOf(part, target), target);
    this.copy(piece, from, held, addressOf(spare, 0, volumeOf(part)), part);
    const [runBytes, strides, first] = [runBytesOf(part, target), stridesOf(target), offsetOf(part, target)];
    const unpack = (axis: number, offset: number, at: number, length: number): void => {
      if (length === runBytes) return into.unpack(offset, spare, at, length);
      const each = length / part.size[axis];
      for (let index = 0; index < part.size[axis]; index++)
        unpack(axis + 1, offset + index * strides[axis], at + index * each, each);
    };
    unpack(0, first, 0, volumeOf(part));
  }

  /** Each address is followed by what the memory there holds, in its own order. */
  private copy(piece: Region, from: number, held: Region, to: number, whole: Region): void {
    const { dimensions } = this;
    const [toStrides, fromStrides] = [stridesOf(whole), stridesOf(held)];
    const axes = new Float64Array(3 * dimensions);
    for (let axis = 0, across = dimensions - 1; across >= 0; axis++, across--)
      axes.set([piece.size[across], toStrides[axis], fromStrides[across]], 3 * axis);
    transpose(to, from, axes, productOf(piece.size.slice(dimensions)));
  }
}
