// The payload of a rendezvous envelope: a count of parts, each one's length, then the key if there is one.
import { MAX_KEY_BYTES } from '../../btl/btl.js';
import { copyBytes, copyOf, NO_BYTES } from '../base/bytes.js';
import type { Lane } from '../bml/lane.js';
import { MAX_PARTS } from '../data/convertor.js';
import type { Offer } from './message.js';
import { Flag, readSize, writeSize } from './wire.js';

const MAX_BYTES = tableBytes(MAX_PARTS) + MAX_KEY_BYTES;

/** Writes and reads offers through one aligned buffer. */
export class OfferCodec {
  private readonly words: Int32Array = new Int32Array(MAX_BYTES / 4);
  private readonly bytes: Uint8Array = new Uint8Array(this.words.buffer);
  private encoded: Uint8Array = NO_BYTES;

  /** The result is good until the next call. */
  encode(partLengths: readonly number[], key: Uint8Array = NO_BYTES): Uint8Array {
    this.words[0] = partLengths.length;
    for (let index = 0; index < partLengths.length; index++)
      writeSize(this.words, 1 + 2 * index, partLengths[index]);
    const keyAt = tableBytes(partLengths.length);
    const length = keyAt + key.length;
    copyBytes(key, 0, this.bytes, keyAt, key.length);
    if (this.encoded.length !== length) this.encoded = this.bytes.subarray(0, length);
    return this.encoded;
  }

  /** Undefined if it is malformed. */
  decode(bytes: Uint8Array, offset: number, length: number, flags: number, lane: Lane): Offer | undefined {
    const partLengths = this.decodeLengths(bytes, offset, length);
    if (partLengths === undefined) return undefined;
    const keyAt = tableBytes(partLengths.length);
    if (length - keyAt > MAX_KEY_BYTES) return undefined;
    const key = flags & Flag.Key ? copyOf(bytes, offset + keyAt, length - keyAt) : undefined;
    return { partLengths, flags, key, lane };
  }

  /** The lengths that a payload starts with. Undefined if it is malformed. */
  decodeLengths(bytes: Uint8Array, offset: number, length: number): number[] | undefined {
    if (length < 4) return undefined;
    copyBytes(bytes, offset, this.bytes, 0, 4);
    const count = this.words[0];
    if (count < 0 || count > MAX_PARTS || tableBytes(count) > length) return undefined;
    copyBytes(bytes, offset, this.bytes, 0, tableBytes(count));
    return Array.from({ length: count }, (_, index) => readSize(this.words, 1 + 2 * index));
  }
}

export function tableBytes(parts: number): number {
  return 4 + 8 * parts;
}
