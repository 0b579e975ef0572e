import type { Span } from '../../btl/btl.js';
import { nativeModule } from '../base/addon.js';
import { addressOf } from '../base/alloc.js';
import { asSize } from '../base/bytes.js';
import type { Layout } from './layout.js';
import type { Scatter } from './scatter.js';

interface NativePack {
  /** The arguments of the calls below, by `Argument`. */
  readonly numbers: Float64Array;
  pack(flat: Uint8Array): void;
  unpack(flat: Uint8Array): void;
  /** Gives the place of a byte, and sets Length to what is left of its run. */
  runAt(): number;
}

const enum Argument {
  Layout,
  Base,
  Offset,
  FlatOffset,
  Length,
}

const { numbers, pack, unpack, runAt } = nativeModule<NativePack>('pack');

/** The contiguous memory that a section lies in. */
export interface Extent {
  intact(): boolean;
  address(): number;
  spanAt(offset: number, maxLength: number): Span;
}

/** A range of a section's packed form. C does the copying. */
export class SectionRuns implements Scatter {
  readonly lengths: undefined = undefined;
  private readonly layoutAt: number;
  private readonly baseAt: number;

  /**
   * @param base Where the section's lowest byte is in `extent`.
   * @param skipped How much of the packed form comes before the range.
   */
  constructor(
    readonly layout: Layout,
    readonly meanRunBytes: number,
    private readonly extent: Extent,
    private readonly base: number,
    private readonly skipped: number,
    private readonly length: number,
  ) {
    this.layoutAt = addressOf(layout, 0, 1);
    this.baseAt = extent.address() + base;
  }

  intact(): boolean {
    return this.extent.intact();
  }

  address(): number {
    return this.baseAt;
  }

  layoutAddress(): number {
    return this.layoutAt;
  }

  slice(offset: number, length: number): SectionRuns {
    const { layout, meanRunBytes, extent, base, skipped } = this;
    return new SectionRuns(layout, meanRunBytes, extent, base, asSize(skipped + offset), length);
  }

  pack(offset: number, to: Uint8Array, toOffset: number, length: number): void {
    this.select(offset, toOffset, length);
    pack(to);
  }

  unpack(offset: number, from: Uint8Array, fromOffset: number, length: number): void {
    this.select(offset, fromOffset, length);
    unpack(from);
  }

  spanAt(offset: number, maxLength: number): Span {
    const length = Math.min(maxLength, this.length - offset);
    if (offset === this.length) return this.extent.spanAt(this.base, 0);
    this.select(offset, 0, length);
    const place = asSize(this.base + runAt());
    return this.extent.spanAt(place, asSize(Math.min(length, numbers[Argument.Length])));
  }

  // C takes bare addresses, so a caller's slip must stop here.
  private select(offset: number, flatOffset: number, length: number): void {
    if (!(offset >= 0 && offset + length <= this.length && this.extent.intact()))
      throw new RangeError('the range lies outside its section, or the memory is gone');
    numbers[Argument.Layout] = this.layoutAt;
    numbers[Argument.Base] = this.baseAt;
    numbers[Argument.Offset] = this.skipped + offset;
    numbers[Argument.FlatOffset] = flatOffset;
    numbers[Argument.Length] = length;
  }
}
