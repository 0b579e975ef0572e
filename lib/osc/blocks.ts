import { addressOf, alloc } from '../base/alloc.js';
import { Convertor } from '../data/convertor.js';

const SMALLEST_SHIFT = 12;
const KEPT_BYTES_PER_SIZE = 2 ** 22;

/** Memory for a batch, a reply or a piece. Transports may use it in place. */
export class Block {
  readonly words: Int32Array;
  readonly doubles: Float64Array;
  readonly address: number;
  /** How much of it is in use. */
  length: number = 0;

  constructor(readonly bytes: Uint8Array) {
    this.words = new Int32Array(bytes.buffer);
    this.doubles = new Float64Array(bytes.buffer);
    this.address = addressOf(bytes, 0, 1);
  }

  /** What is in use, as a message. */
  message(): Convertor {
    const { bytes, length } = this;
    return new Convertor(bytes, length, 1, undefined, undefined, bytes.buffer, 0, length, false, false);
  }
}

/** The spare blocks of one rank's windows. */
export class Blocks {
  /** By the logarithm of their size. */
  private readonly spares: Block[][] = Array.from({ length: 32 }, () => []);

  /** With room for `capacity` bytes, of which `length` count as in use. Its contents are stale. */
  take(capacity: number, length: number = capacity): Block {
    const shift = Math.max(SMALLEST_SHIFT, 32 - Math.clz32(Math.max(capacity, 1) - 1));
    const block = this.spares[shift].pop() ?? new Block(alloc(Uint8Array, 2 ** shift));
    block.length = length;
    return block;
  }

  give(block: Block): void {
    const { length } = block.bytes;
    const spares = this.spares[31 - Math.clz32(length)];
    if (spares.length * length < KEPT_BYTES_PER_SIZE) spares.push(block);
  }
}
