import { inspect } from 'node:util';
import { HawserError } from '../base/errors.js';
import { checkNoOptions, type NoOptions, unknownOption } from '../base/options.js';
import { isTypedArray, type TypedArray } from './typed-array.js';

/** In elements of the array. */
export interface StridedShape {
  /** Where the first block starts. Defaults to 0. */
  offset?: number;
  /** How many blocks there are. */
  blocks: number;
  /** The length of each block. */
  blockLength: number;
  /** From the start of one block to the start of the next. */
  stride: number;
}

/** Evenly spaced runs of an array, sent or received as one message. Made by {@link strided}. */
export class Strided {
  /** The bytes in all the blocks. */
  readonly byteLength: number;
  // Without a private member, any object with a byteLength would pass for one.
  declare private readonly nominal: never;

  /** @internal */
  constructor(
    /** @internal */
    readonly array: TypedArray,
    /** @internal */
    readonly shape: Readonly<Required<StridedShape>>,
    /** @internal The element after the last block. */
    readonly end: number,
  ) {
    this.byteLength = shape.blocks * shape.blockLength * array.BYTES_PER_ELEMENT;
  }
}

/** `blocks` runs of `blockLength` elements, `stride` apart: a matrix column or a halo face. */
export function strided(array: TypedArray, shape: StridedShape, options?: NoOptions): Strided {
  checkNoOptions('strided', options);
  const refuse = (problem: string): never => {
    throw new HawserError('HAWSER_INVALID_BUFFER', `strided: ${problem}`);
  };
  if (!isTypedArray(array)) refuse(`expected a typed array, not ${inspect(array, { depth: 0 })}`);
  const { offset = 0, blocks, blockLength, stride } = shape ?? {};
  const whole = { offset, blocks, blockLength, stride };
  const unknown = typeof shape === 'object' && unknownOption(shape, Object.keys(whole));
  if (unknown) throw new HawserError('HAWSER_INVALID_ARGUMENT', `strided: ${unknown}`);
  for (const [name, value] of Object.entries(whole)) {
    if (!Number.isSafeInteger(value) || value < 0)
      refuse(`${name} must be a whole number, not ${inspect(value)}`);
  }
  if (blocks > 1 && stride < blockLength) refuse(`stride ${stride} makes blocks of ${blockLength} overlap`);
  const end = blocks === 0 ? offset : offset + (blocks - 1) * stride + blockLength;
  if (end > array.length) refuse(`the blocks end at element ${end}, but the array has ${array.length}`);
  return new Strided(array, whole, end);
}
