// Cases about what accumulate, fetchAndOp and compareAndSwap work out, and in which order.
import assert from 'node:assert/strict';
import { Random } from '../../../dist/btl/faults/random.js';
import { listCut, MEMORIES } from '../../support/sections.js';
import { assertElements, elementOf, someValues, TYPES, update, updatesFor } from '../reference.js';
import { cutsFor, sectionOf } from './cuts.js';

/**
 * Runs one epoch of updates, and checks the whole of the target's part afterwards. `script` gets calls that also update
 * a model of that part. Every rank draws the same values, so the model is of its own part too.
 */
async function checkUpdates(ring, window, step, label, script) {
  const { target } = ring.peers(step);
  const Type = window.local.constructor;
  const random = new Random(label, step);
  const model = someValues(random, Type, window.local.length);
  const fetches = [];
  const expect = (pending, before, what) =>
    fetches.push(
      pending.then((value) => assert.equal(value, before, `${label}: ${what} gave ${value}, not ${before}`)),
    );
  // A burst has only promises, and otherwise the forms are mixed.
  const start = (name, burst, ...args) => (burst ? window[name](...args) : ring.call(window, name, ...args));
  const calls = {
    model,
    values: (length) => someValues(random, Type, length),
    accumulate(values, offset, op, data = values) {
      window.accumulate(data, target, offset, op);
      update(model, values, offset, op);
    },
    fetch(value, offset, op, burst) {
      expect(start('fetchAndOp', burst, value, target, offset, op), model[offset], `${op} at ${offset}`);
      update(model, Type.of(value), offset, op);
    },
    swap(expected, value, offset, burst) {
      expect(
        start('compareAndSwap', burst, expected, value, target, offset),
        model[offset],
        `a swap at ${offset}`,
      );
      if (Object.is(model[offset], expected)) model[offset] = value;
    },
  };
  window.local.set(model);
  await ring.epoch(window, target, () => script(calls));
  await Promise.all(fetches);
  assertElements(window.local, model, label);
}

export const updateCases = {
  async 'every operator on every type'(ring, { small }) {
    // Either side of a word and of a short array, and past a block of words.
    const lengths = small ? [1, 11] : [1, 2, 7, 8, 9, 17, 64, 65, 600];
    for (const Type of TYPES) {
      const window = await ring.window(
        Type,
        2 + updatesFor(Type).length * lengths.reduce((sum, each) => sum + each + 2, 9),
      );
      for (const step of small ? [1] : ring.steps) {
        await checkUpdates(ring, window, step, Type.name, ({ model, values, accumulate, fetch, swap }) => {
          let offset = 1;
          for (const op of updatesFor(Type)) {
            for (const length of lengths) accumulate(values(length), (offset += length + 1) - length, op);
            for (const value of values(small ? 2 : 8)) fetch(value, ++offset, op, small || offset % 4 > 0);
          }
          // Which NaN a sum leaves is not specified, so those are not compared here.
          for (let at = 0; at < 18; at++) {
            const [other, value] = values(2).map((each) => (Number.isNaN(each) ? 0 : each));
            swap(at % 2 || Number.isNaN(model[at]) ? other : model[at], value, at, small || at % 3 > 0);
          }
        });
      }
    }
  },

  async 'accumulates either side of every threshold'(ring, { thresholds, small, longer }) {
    const sizes = thresholds.filter((bytes) => bytes < (small ? 2 ** 16 : longer));
    const kinds = [
      [Float64Array, 'sum'],
      [Int16Array, 'bxor'],
      [Uint32Array, 'replace'],
    ];
    for (const [Type, op] of small ? kinds.slice(0, 1) : kinds) {
      const width = Type.BYTES_PER_ELEMENT;
      const window = await ring.window(Type, longer / width + 8);
      await checkUpdates(ring, window, 1, `${Type.name} ${op}`, ({ values, accumulate }) => {
        for (const length of sizes.map((bytes) => Math.ceil(bytes / width)))
          for (const more of [-1, 0, 1]) accumulate(values(length + more), 2 + more, op);
        accumulate(values(longer / width), 8, op);
      });
    }
  },

  async 'accumulates from sections, and from memory of every kind'(ring, { small, long }) {
    const window = await ring.window(Float64Array, long / 8 + 9);
    const repeats = listCut([4, 0, 4, 5].map((offset) => [offset, 3]));
    for (const step of small ? [1] : ring.steps) {
      await checkUpdates(ring, window, step, 'sections', ({ values, accumulate }) => {
        for (const cut of [...cutsFor(long), repeats]) {
          const array = values(cut.elements).map((each) => (Number.isFinite(each) ? each % 100 : 1));
          const packed = Float64Array.from(cut.places, (place) => array[place]);
          accumulate(packed, 3, 'sum', sectionOf(array, cut));
        }
        for (const make of Object.values(MEMORIES)) {
          for (const length of [2, 100, long / 8]) {
            const data = new Float64Array(make(8 + 8 * length), 8, length);
            accumulate(data.fill(length / 4), 1, 'sum');
          }
        }
      });
    }
  },

  async 'updates from one rank keep their order, whatever their sizes'(
    ring,
    { small, rounds, long, longer },
  ) {
    const window = await ring.window(Uint32Array, longer / 4);
    const lengths = [1, long / 4, 3, 2000, 1, ...(small ? [] : [17, long / 4])];
    await checkUpdates(ring, window, 1, 'order', ({ model, accumulate, fetch, swap }) => {
      // No two of these commute, and an odd factor loses nothing.
      const ops = ['sum', 'prod', 'bxor'];
      for (let turn = 0; turn < 3 * rounds; turn++) {
        const length = turn === 4 ? longer / 4 : lengths[turn % lengths.length];
        accumulate(new Uint32Array(length).fill(2 * turn + 3), 0, ops[turn % 3]);
        if (turn % 4 === 0) fetch(2 * turn + 5, 0, ops[(turn + 1) % 3], true);
        if (turn % 7 === 0) swap(model[0], (model[0] ^ turn) >>> 0, 0, true);
      }
    });
  },

  async 'a burst of fetches each give their own value'(ring, { small }) {
    const window = await ring.window(BigInt64Array, 3);
    await checkUpdates(ring, window, 1, 'burst', ({ fetch }) => {
      for (let turn = 0; turn < (small ? 300 : 5000); turn++) fetch(BigInt(turn), turn % 3, 'sum', true);
    });
  },

  async 'a value is stored as its array would store it'(ring) {
    const cases = [
      [Uint8Array, 257],
      [Uint8ClampedArray, 300],
      [Float32Array, 0.1],
      [BigUint64Array, -1n],
    ];
    for (const [Type, value] of cases) {
      const window = await ring.window(Type, 1);
      const [stored] = Type.of(value);
      await ring.call(window, 'fetchAndOp', value, ring.next, 0, 'replace');
      assert.equal(
        await ring.call(window, 'compareAndSwap', value, elementOf(Type, 5), ring.next, 0),
        stored,
      );
      await ring.call(window, 'fence');
      assert.equal(window.local[0], elementOf(Type, 5));
    }
  },

  async 'compareAndSwap compares bits'(ring) {
    const window = await ring.window(Float64Array, 1);
    const swap = (expected, value) => ring.call(window, 'compareAndSwap', expected, value, ring.next, 0);
    assert.equal(await swap(-0, 1), 0);
    assert.equal(await swap(0, NaN), 0);
    assert.equal(await swap(NaN, 2), NaN);
    assert.equal(await swap(0, 0), 2);
  },
};
