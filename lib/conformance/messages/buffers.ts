// Cases about what is sent: sizes, types, alignment and shape.
import assert from 'node:assert/strict';
import { alloc, type Data, strided } from 'hawser';
import { type Bytes, checkPattern, pattern } from '../pattern.js';
import type { Cases } from './scale.js';

const { Float16Array } = globalThis as { Float16Array?: Uint16ArrayConstructor };
const TYPES = [
  ...[Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array],
  ...[Float32Array, Float64Array, BigInt64Array, BigUint64Array],
  ...(Float16Array ? [Float16Array] : []),
];
const GUARD = 0xa5;
const ordinary = (length: number): Uint8Array => new Uint8Array(length);
const allocated = (length: number): Uint8Array => alloc(Uint8Array, length);

function assertGuarded(bytes: Uint8Array): void {
  assert.ok(Buffer.alloc(bytes.length, GUARD).equals(bytes), 'bytes outside the message were written');
}

export const bufferCases: Cases = {
  async 'sizes either side of every threshold'(pair, { sizes, formsFor }) {
    for (const size of sizes) {
      for (const how of formsFor(size)) await pair.verify(ordinary(size), ordinary(size), how);
    }
  },

  async 'alloc memory at either end'(pair, { sizes, small, long }) {
    for (const size of small ? [0, 1, long] : sizes) {
      for (const [source, target] of [
        [allocated, allocated],
        [allocated, ordinary],
        [ordinary, allocated],
      ]) {
        await pair.verify(source(size), target(size), pair.someForms(1)[0]);
      }
    }
  },

  async 'every array type'(pair, { small, long }) {
    const makers: ((bytes: number) => Bytes)[] = [
      ...TYPES.map((Type) => (bytes: number) => new Type(bytes / Type.BYTES_PER_ELEMENT)),
      (bytes) => Buffer.alloc(bytes),
      (bytes) => new DataView(new ArrayBuffer(bytes + 3), 3),
      (bytes) => new ArrayBuffer(bytes),
      (bytes) => new SharedArrayBuffer(bytes),
      (bytes) => new Int32Array(new SharedArrayBuffer(bytes)),
      (bytes) => alloc(Float64Array, bytes / 8),
    ];
    for (const [index, make] of makers.entries()) {
      const another = makers[(index + 5) % makers.length];
      for (const bytes of small ? [0, 24, 4096] : [0, 8, 24, 4096, long]) {
        await pair.verify(make(bytes), make(bytes), pair.someForms(1)[0]);
        await pair.verify(make(bytes), another(bytes), pair.someForms(1)[0]);
      }
    }
  },

  async 'unaligned views, and nothing written outside them'(pair, { small, long, eager }) {
    for (const size of [1, 7, eager + 3, long + 5]) {
      for (const skew of small ? [3] : [1, 3, 61, 4095]) {
        for (const make of [ordinary, allocated]) {
          for (const how of pair.someForms(small ? 1 : 3)) {
            const whole = make(skew + size + 64).fill(GUARD);
            await pair.verify(make(size + 5).subarray(5), whole.subarray(skew, skew + size), how);
            assertGuarded(whole.subarray(0, skew));
            assertGuarded(whole.subarray(skew + size));
          }
        }
      }
    }
  },

  async 'a short message leaves the rest of its buffer'(pair, { long, eager }) {
    for (const size of [0, 8, eager + 8, long]) {
      const into = ordinary(size + 4096).fill(GUARD);
      const status = await pair.move(
        pattern(size, 1),
        new Float64Array(into.buffer, 0, (size >> 3) + 512),
        pair.someForms(1)[0],
      );
      if (status === undefined) continue;
      assert.equal(status.bytes, size);
      assert.equal(status.count, Math.floor(size / 8));
      checkPattern(into.subarray(0, size), 1);
      assertGuarded(into.subarray(size));
    }
  },

  async 'a message too long for its buffer fails, and is consumed'(pair, { long }) {
    for (const [size, room] of [
      [1, 0],
      [9, 8],
      [long, 8],
      [long, long - 1],
    ]) {
      for (const how of pair.someForms(3)) {
        const whole = ordinary(size).fill(GUARD);
        const moving = pair.move(pattern(size, 1), whole.subarray(0, room), how);
        await (pair.receives ? assert.rejects(moving, { code: 'HAWSER_TRUNCATED' }) : moving);
        assertGuarded(whole.subarray(room));
        await pair.verify(ordinary(4), ordinary(4), { tag: 1 });
      }
    }
  },

  async 'strided data at either end'(pair, { long }) {
    for (const [blocks, blockLength] of [
      [0, 3],
      [5, 1],
      [Math.ceil(long / 24), 3],
      [3, Math.ceil(long / 24)],
    ]) {
      const count = blocks * blockLength;
      const layouts = [0, 1, 4].map((gap) => {
        const shape = { offset: gap, blocks, blockLength, stride: blockLength + gap };
        const spread = (): Float64Array => new Float64Array(gap + blocks * shape.stride).fill(-1);
        const filled = spread();
        for (let at = 0; at < count; at++) filled[gap + at + Math.floor(at / blockLength) * gap] = at;
        return {
          spread,
          filled,
          view: (array: Float64Array): Data => (gap === 0 ? array : strided(array, shape)),
        };
      });
      for (const [source, target] of ['01', '10', '12'].map(([a, b]) => [layouts[+a], layouts[+b]])) {
        const into = target.spread();
        const status = await pair.move(source.view(source.filled), target.view(into), pair.someForms(1)[0]);
        if (status === undefined) continue;
        assert.equal(status.count, count);
        assert.deepEqual(into, target.filled);
      }
    }
  },
};
