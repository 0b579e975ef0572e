import { type Card, HEADER_WORDS, type Rail } from '../../../btl/btl.js';
import { Random } from '../../../btl/faults/random.js';
import { pattern } from '../pattern.js';

/** Who sent a frame. */
export interface Sender {
  readonly rank: number;
  readonly card: Card;
  readonly secret: Buffer;
}

/** A frame whose header and payload follow from its id, which is its first word. */
export class Frame {
  readonly header: Int32Array;
  /** Where it first arrived intact. */
  arrivedOn: Rail | undefined = undefined;

  constructor(
    readonly id: number,
    readonly from: Sender,
    readonly to: number,
    readonly length: number,
  ) {
    const random = new Random(id);
    this.header = Int32Array.from({ length: HEADER_WORDS }, (_, word) =>
      word === 0 ? id : random.below(2 ** 32),
    );
  }

  payload(): Uint8Array {
    return pattern(this.length, this.id);
  }

  /** How what arrived differs from it, if it does. */
  damage(header: Int32Array, payload: Uint8Array): string | undefined {
    const word = this.header.findIndex((value, index) => value !== header[index]);
    if (word >= 0) return `word ${word} of a frame's header arrived changed`;
    if (payload.length !== this.length)
      return `a payload of ${this.length} bytes arrived as ${payload.length}`;
    return Buffer.compare(payload, this.payload()) === 0
      ? undefined
      : `a payload of ${this.length} bytes arrived changed`;
  }
}
