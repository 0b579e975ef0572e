// A value becomes a list of byte arrays: its serialised head, then its large typed arrays, uncopied.
import { HawserError, messageOf } from '../base/errors.js';
import { Decoder } from './decoder.js';
import { Encoder } from './encoder.js';
import type { Encoded } from './format.js';

export type { Encoded };

/** A shorter array is cheaper to copy into the head than to send beside it. */
export const MIN_APART_BYTES = 8 * 1024;

/** A value that has been read already. Sending this sends that value. */
export class Serialised {
  constructor(readonly encoded: Encoded) {}
}

/** Taken while in use, since a getter in a value may send another. */
let spareEncoder: Encoder | undefined;
const decoder = new Decoder();

/** @param apartBytes With Infinity, the head is the whole value. */
export function encode(value: unknown, apartBytes: number = MIN_APART_BYTES): Encoded {
  if (value instanceof Serialised) return value.encoded;
  const encoder = spareEncoder ?? new Encoder();
  spareEncoder = undefined;
  try {
    return encoder.encode(value, apartBytes, 'value');
  } finally {
    spareEncoder = encoder;
  }
}

/** Says that nothing reads what `encode(value)` gave any more. */
export function giveBack(value: unknown, encoded: Encoded): void {
  if (!(value instanceof Serialised)) spareEncoder?.giveBack(encoded[0]);
}

/** Each array after the head must fill its buffer, which the value takes over. The head may be padded. */
export function decode(encoded: Encoded): unknown {
  try {
    return decoder.decode(encoded);
  } catch (cause) {
    throw new HawserError('HAWSER_TYPE_MISMATCH', `a value cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** The same bytes, sharing no memory with the value that they came from. */
export function copyOfEncoded(encoded: Encoded): Encoded {
  return encoded.length === 1
    ? encoded
    : encoded.map((bytes, index) => (index === 0 ? bytes : new Uint8Array(bytes)));
}

/** The value as another rank would receive it, sharing no memory with the original. */
export function decodeCopy(encoded: Encoded): unknown {
  return decode(copyOfEncoded(encoded));
}

export function byteLengthOf(encoded: Encoded): number {
  return encoded.reduce((total, bytes) => total + bytes.length, 0);
}
