import { nativeModule } from '../base/addon.js';
import { NAMED_OPS } from '../coll/ops/op.js';

/** Places in `arguments`. csrc/osc/osc.h describes them. */
export const enum Argument {
  Target,
  Source,
  Bytes,
  Part,
  Offset,
  Op,
}

/** The 32-bit words of `osc_header`. */
export const enum Header {
  FirstGuard = 0,
  Guests = 512,
  Exposed,
  Parked,
  Words = 528,
}

/** The 32-bit words of `osc_part`. */
export const enum Descriptor {
  Header = 0,
  Elements = 2,
  User = 4,
  Type,
  Words,
}

/** A negative number is an errno. */
interface NativeOsc {
  readonly arguments: Float64Array;
  copy(): void;
  accumulate(): void;
  accumulateAll(): void;
  /** Writes what was there to the target. */
  fetch(): void;
  /** Orders this process's earlier loads and stores before its later ones. */
  fence(): void;
  /** Zeroed memory that other processes can map, as a descriptor. */
  create(bytes: number): number;
  map(fd: number, bytes: number): ArrayBuffer | number;
  /** A buffer on a range of another, whose memory it keeps. */
  within(buffer: ArrayBuffer, offset: number, length: number): ArrayBuffer;
}

export const native: NativeOsc = nativeModule('osc');

/** The operators after those of reductions. */
export const REPLACE: number = NAMED_OPS.length;
export const COMPARE_AND_SWAP: number = REPLACE + 1;
