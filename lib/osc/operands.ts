import { addressOf } from '../base/alloc.js';
import { copyBytes } from '../base/bytes.js';
import type { ElementType } from '../coll/element.js';
import { type Convertor, convertorOf } from '../data/convertor.js';
import type { TypedArray } from '../data/typed-array.js';

/** V8 keeps a new array of up to this size in its heap, and moving it out to get an address takes longer than an access. */
export const SHORT_BYTES = 64;
/** A fetch has a value, and then what a swap expects, in 8 bytes each. */
export const FETCH_BYTES = 16;

/** Where a window's values and short arrays become bytes, and back. Each stays only until the next call. */
export class Operands {
  readonly bytes: Uint8Array = new Uint8Array(new ArrayBuffer(SHORT_BYTES + 8));
  readonly address: number = addressOf(this.bytes, 0, 1);
  /** Apart from the rest, since replies come while an access is being started. */
  readonly resultAddress: number = this.address + SHORT_BYTES;
  private readonly elements: TypedArray;
  private readonly expectedAt: number;
  private readonly resultAt: number;
  private readonly byLength: (Convertor | undefined)[] = new Array(SHORT_BYTES + 1).fill(undefined);

  constructor(readonly type: ElementType) {
    this.elements = new type.array(this.bytes.buffer, 0, this.bytes.length / type.bytes);
    this.expectedAt = 8 / type.bytes;
    this.resultAt = SHORT_BYTES / type.bytes;
  }

  /** @param array Of the window's type, and neither empty nor longer than SHORT_BYTES. */
  copyOf(array: TypedArray, bytes: number): Convertor {
    this.elements.set(array as never);
    return (this.byLength[bytes] ??= convertorOf(this.elements.subarray(0, bytes / this.type.bytes)));
  }

  setValue(value: number | bigint): void {
    this.elements[0] = value as never;
  }

  setExpected(value: number | bigint): void {
    this.elements[this.expectedAt] = value as never;
  }

  /** Writes what a fetch carries. */
  pack(to: Uint8Array, offset: number): void {
    copyBytes(this.bytes, 0, to, offset, FETCH_BYTES);
  }

  /** The element at `resultAddress`. */
  result(): number | bigint {
    return this.elements[this.resultAt];
  }

  /** The element that these bytes hold. */
  decode(bytes: Uint8Array, offset: number): number | bigint {
    copyBytes(bytes, offset, this.bytes, SHORT_BYTES, this.type.bytes);
    return this.result();
  }
}
