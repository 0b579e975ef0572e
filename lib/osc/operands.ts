import { addressOf } from '../base/alloc.js';
import { copyBytes } from '../base/bytes.js';
import type { ElementType } from '../coll/element.js';
import { type Convertor, convertorOf } from '../data/convertor.js';
import type { TypedArray } from '../data/typed-array.js';

/** V8 keeps a new array of up to this size in its heap, and moving it out to get an address takes longer than an access. */
export const SHORT_BYTES = 64;
/** A fetch has a value, and then what a swap expects, in 8 bytes each. */
export const FETCH_BYTES = 16;

const enum Form {
  Big,
  Double,
  Word,
  Other,
}

const FORMS: Partial<Record<string, Form>> = {
  Float64Array: Form.Double,
  Int32Array: Form.Word,
  Uint32Array: Form.Word,
};

/** Where a window's values and short arrays become bytes, and back. Each stays only until the next call. */
export class Operands {
  readonly bytes: Uint8Array = new Uint8Array(new ArrayBuffer(SHORT_BYTES + 8));
  readonly address: number = addressOf(this.bytes, 0, 1);
  /** Apart from the rest, since replies come while an access is being started. */
  readonly resultAddress: number = this.address + SHORT_BYTES;
  readonly isBig: boolean;
  private readonly elements: TypedArray;
  // V8 is slow to index many kinds of array at one place in the code, so the usual kinds each have their own.
  private readonly bigs: BigInt64Array | BigUint64Array;
  private readonly doubles: Float64Array = new Float64Array(this.bytes.buffer);
  private readonly words: Int32Array = new Int32Array(this.bytes.buffer);
  private readonly form: Form;
  private readonly byLength: (Convertor | undefined)[] = new Array(SHORT_BYTES + 1).fill(undefined);

  constructor(readonly type: ElementType) {
    this.elements = new type.array(this.bytes.buffer, 0, this.bytes.length / type.bytes);
    this.isBig = typeof this.elements[0] === 'bigint';
    this.bigs = this.isBig ? (this.elements as BigInt64Array) : new BigInt64Array(0);
    this.form = this.isBig ? Form.Big : (FORMS[type.name] ?? Form.Other);
  }

  /** @param array Of the window's type, and neither empty nor longer than SHORT_BYTES. */
  copyOf(array: TypedArray, bytes: number): Convertor {
    const { form } = this;
    // One element is the usual update. Only `set` keeps a NaN's bits.
    if (form === Form.Big && bytes === 8) this.bigs[0] = (array as BigInt64Array)[0];
    else if (form === Form.Double && bytes === 8 && array[0] === array[0])
      this.doubles[0] = array[0] as number;
    else if (form === Form.Word && bytes === 4) this.words[0] = (array as Int32Array)[0];
    else this.elements.set(array as never);
    return (this.byLength[bytes] ??= convertorOf(this.elements.subarray(0, bytes / this.type.bytes)));
  }

  setValue(value: number | bigint): void {
    this.store(0, value);
  }

  setExpected(value: number | bigint): void {
    this.store(8, value);
  }

  /** Writes what a fetch carries. */
  pack(to: Uint8Array, offset: number): void {
    copyBytes(this.bytes, 0, to, offset, FETCH_BYTES);
  }

  /** The element at `resultAddress`. */
  result(): number | bigint {
    const { form } = this;
    if (form === Form.Big) return this.bigs[SHORT_BYTES / 8];
    return form === Form.Double
      ? this.doubles[SHORT_BYTES / 8]
      : this.elements[SHORT_BYTES / this.type.bytes];
  }

  /** The element that these bytes hold. */
  decode(bytes: Uint8Array, offset: number): number | bigint {
    copyBytes(bytes, offset, this.bytes, SHORT_BYTES, this.type.bytes);
    return this.result();
  }

  private store(offset: number, value: number | bigint): void {
    const { form } = this;
    if (form === Form.Big) this.bigs[offset >> 3] = value as bigint;
    else if (form === Form.Double) this.doubles[offset >> 3] = value as number;
    else if (form === Form.Word) this.words[offset >> 2] = value as number;
    else this.elements[offset / this.type.bytes] = value as never;
  }
}
