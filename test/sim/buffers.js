import assert from 'node:assert/strict';
import { alloc } from '../../dist/lib/base/alloc.js';
import { strided } from '../../dist/lib/data/strided.js';
import { checkPattern, fillPattern } from '../support/pattern.js';
import { scratch, Slab } from './slab.js';

const GUARD = 0xa5;
const pinned = new Slab({ make: (length) => alloc(Uint8Array, length), alignment: 1024 });
const ordinary = new Slab({ alignment: 1024 });

/** A program's buffer of `length` bytes: ordinary or `alloc` memory, unaligned or strided, among guard bytes. */
export class GuardedBuffer {
  #memory;
  #shape;

  constructor(random, length) {
    const blockLength =
      random.chance(0.2) &&
      random.pick([1, 7, 64, 1000, 3000].filter((size) => length % size === 0 && length / size < 600));
    const offset = random.pick([0, 0, 1, 8, 61]);
    this.#shape = blockLength
      ? { offset, blocks: length / blockLength, blockLength, stride: blockLength + random.below(9) }
      : { offset, blocks: 1, blockLength: length, stride: length };
    const extent = offset + this.#shape.blocks * this.#shape.stride + 8;
    this.#memory = (random.chance(0.45) ? pinned : ordinary).take(extent).fill(GUARD);
    this.length = length;
    this.data = blockLength
      ? strided(this.#memory, this.#shape)
      : this.#memory.subarray(offset, offset + length);
  }

  fill(id) {
    const bytes = fillPattern(scratch.take(this.length), id);
    this.#eachBlock(this.length, (block, at) => block.set(bytes.subarray(at, at + block.length)));
  }

  /** Wipes the first `length` bytes, as a program reusing the buffer would, and returns a check of what they were. */
  take(length = this.length) {
    const bytes = scratch.take(length);
    this.#eachBlock(length, (block, at) => {
      bytes.set(block, at);
      block.fill(GUARD);
    });
    return (id, label) => checkPattern(bytes, id, label);
  }

  /** Nothing was written outside a message, or after its receive completed. */
  assertUntouched() {
    const memory = this.#memory;
    const uniform = memory[0] === GUARD && Buffer.compare(memory.subarray(1), memory.subarray(0, -1)) === 0;
    assert(uniform, 'a buffer was written outside its message, or after its operation completed');
  }

  #eachBlock(length, visit) {
    const { offset, blockLength, stride } = this.#shape;
    for (let at = 0, start = offset; at < length; at += blockLength, start += stride) {
      visit(this.#memory.subarray(start, start + Math.min(blockLength, length - at)), at);
    }
  }
}
