// The payload of a rendezvous envelope: a count of parts, each one's length, then the key if there is one.
import { MAX_KEY_BYTES } from '../../btl/btl.js';
import type { Lane } from '../bml/lane.js';
import { MAX_PARTS } from '../data/convertor.js';
import type { Offer } from './message.js';
import { Flag, readSize, writeSize } from './wire.js';

const MAX_BYTES = 4 + 8 * MAX_PARTS + MAX_KEY_BYTES;

/** Writes and reads offers through one aligned buffer. */
export class OfferCodec {
  private readonly words: Int32Array = new Int32Array(MAX_BYTES / 4);
  private readonly bytes: Uint8Array = new Uint8Array(this.words.buffer);

  /** The result is good until the next call. */
  encode(partLengths: readonly number[], key: Uint8Array | undefined): Uint8Array {
    this.words[0] = partLengths.length;
    partLengths.forEach((length, index) => writeSize(this.words, 1 + 2 * index, length));
    const keyAt = 4 + 8 * partLengths.length;
    if (key !== undefined) this.bytes.set(key, keyAt);
    return this.bytes.subarray(0, keyAt + (key?.length ?? 0));
  }

  /** Undefined if it is malformed. */
  decode(payload: Uint8Array, flags: number, lane: Lane): Offer | undefined {
    if (payload.length < 4 || payload.length > MAX_BYTES) return undefined;
    this.bytes.set(payload);
    const count = this.words[0];
    const keyAt = 4 + 8 * count;
    if (count < 0 || count > MAX_PARTS || keyAt > payload.length || payload.length - keyAt > MAX_KEY_BYTES)
      return undefined;
    const partLengths = [];
    for (let index = 0; index < count; index++) partLengths.push(readSize(this.words, 1 + 2 * index));
    const key = flags & Flag.Key ? this.bytes.slice(keyAt, payload.length) : undefined;
    return { partLengths, flags, key, lane };
  }
}
