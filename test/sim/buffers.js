import assert from 'node:assert/strict';
import { alloc } from '../../dist/lib/base/alloc.js';
import { strided } from '../../dist/lib/data/section.js';
import { checkPattern, fillPattern } from '../support/pattern.js';
import { scratch, Slab } from './slab.js';

const GUARD = 0xa5;
const pinned = new Slab({ make: (length) => alloc(Uint8Array, length), alignment: 1024 });
const ordinary = new Slab({ alignment: 1024 });
const TYPES = [Uint8Array, Int16Array, Float32Array, Int32Array, Float64Array, BigInt64Array];

/** Ordinary or `alloc` memory, with anything in it. */
export function someMemory(random, length) {
  return (random.chance(0.45) ? pinned : ordinary).take(length);
}

/** A program's buffer of `length` bytes, among guard bytes: of any element type, ordinary or `alloc` memory, whole or strided. */
export class GuardedBuffer {
  #memory;
  /** In bytes. */
  #shape;

  constructor(random, length) {
    const Type = random.pick(TYPES.filter((each) => length % each.BYTES_PER_ELEMENT === 0));
    const size = Type.BYTES_PER_ELEMENT;
    const count = length / size;
    const blockLength =
      random.chance(0.2) &&
      random.pick([1, 7, 64, 1000, 3000].filter((each) => count % each === 0 && count / each < 600));
    const offset = random.pick([0, 0, 1, 8, 61]);
    const stride = blockLength ? blockLength + random.below(9) : count;
    const shape = {
      offset,
      blocks: blockLength ? count / blockLength : 1,
      blockLength: blockLength || count,
      stride,
    };
    const extent = offset + shape.blocks * stride + 8;
    this.#shape = { offset: offset * size, blockLength: shape.blockLength * size, stride: stride * size };
    this.#memory = someMemory(random, extent * size).fill(GUARD);
    const { buffer, byteOffset } = this.#memory;
    this.length = length;
    if (blockLength) this.data = strided(new Type(buffer, byteOffset, extent), shape);
    else if (random.chance(0.1)) this.data = new DataView(buffer, byteOffset + offset * size, length);
    else this.data = new Type(buffer, byteOffset + offset * size, count);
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
