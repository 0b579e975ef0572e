// Cases in which every rank updates the same elements at once.
import assert from 'node:assert/strict';
import { progress } from 'hawser';
import { range } from '../../support/sections.js';
import { assertElements, elementOf } from '../reference.js';

const ascending = (lists) => lists.flat().toSorted((a, b) => a - b);

export const contentionCases = {
  async 'a counter gives out each ticket once'(ring, { small, rounds }) {
    for (const Type of small ? [BigInt64Array] : [BigInt64Array, Uint16Array, Float64Array]) {
      const window = await ring.window(Type, 2);
      const take = () => window.fetchAndOp(elementOf(Type, 1), 0, 1, 'sum');
      const tickets = [];
      for (let round = 0; round < rounds; round++) {
        tickets.push(await ring.call(window, 'fetchAndOp', elementOf(Type, 1), 0, 1, 'sum'));
        tickets.push(...(await Promise.all(range(0, 15).map(take))));
      }
      const mine = tickets.map(Number);
      assert.deepEqual(mine, ascending([mine]), "one rank's tickets are out of order");
      assert.deepEqual(ascending(await ring.comm.allgatherValue(mine)), range(0, 16 * rounds * ring.size));
    }
  },

  async 'no accumulate is lost, short or long'(ring, { small, rounds, long }) {
    for (const Type of small ? [Int32Array] : [Uint8Array, Int32Array, BigInt64Array, Float32Array]) {
      const length = long / Type.BYTES_PER_ELEMENT;
      const window = await ring.window(Type, length);
      const ones = new Type(length).fill(elementOf(Type, 1));
      const last = ring.size - 1;
      for (let round = 0; round < rounds; round++) {
        window.accumulate(ones, last, 0, 'sum');
        for (let turn = 0; turn < 50; turn++) window.accumulate(ones.subarray(0, 3), last, 1, 'sum');
      }
      await ring.call(window, 'fence');
      const times = (count) => elementOf(Type, ring.rank === last ? count * rounds * ring.size : 0);
      assertElements(window.local, new Type(length).fill(times(1)).fill(times(51), 1, 4), Type.name);
    }
  },

  async 'updates of neighbouring bytes leave each other alone'(ring, { rounds }) {
    const window = await ring.window(Uint8Array, 2 * ring.size);
    const one = Uint8Array.of(1);
    for (let turn = 1; turn <= 100 * rounds + 1; turn++) {
      window.accumulate(one, 0, 2 * ring.rank, 'sum');
      // A plain store to the same word.
      if (ring.rank === 0) window.local[1]++;
    }
    await ring.call(window, 'fence');
    const expected = window.local.map((_, at) =>
      ring.rank === 0 && (at % 2 === 0 || at === 1) ? 100 * rounds + 1 : 0,
    );
    assertElements(window.local, expected, 'the bytes');
  },

  async 'updates are atomic with Atomics'(ring, { rounds }) {
    const window = await ring.window(Int32Array, 1);
    const [part, one] = [window.shared(0), Int32Array.of(1)];
    for (let turn = 0; turn < 200 * rounds; turn++) {
      window.accumulate(one, 0, 0, 'sum');
      if (part === undefined) window.accumulate(one, 0, 0, 'sum');
      else Atomics.add(part, 0, 1);
      if (turn % 100 === 0) progress();
    }
    await ring.call(window, 'fence');
    assert.equal(window.local[0], ring.rank === 0 ? 400 * rounds * ring.size : 0);
  },

  async 'swaps pass values on, and lose none'(ring, { rounds }) {
    const window = await ring.window(Int32Array, 1);
    const taken = [];
    for (let round = 0; round < rounds; round++)
      taken.push(await ring.call(window, 'fetchAndOp', 1 + ring.rank * rounds + round, 0, 0, 'replace'));
    await ring.call(window, 'fence');
    if (ring.rank === 0) taken.push(window.local[0]);
    assert.deepEqual(ascending(await ring.comm.allgatherValue(taken)), range(0, rounds * ring.size + 1));
  },

  async 'one compareAndSwap wins each value'(ring, { rounds }) {
    const window = await ring.window(Int32Array, 1);
    const won = [];
    for (let guess = 0; won.length < rounds;) {
      const before = await ring.call(window, 'compareAndSwap', guess, guess + 1, 0, 0);
      if (before === guess) won.push(guess++);
      else guess = before;
    }
    assert.deepEqual(ascending(await ring.comm.allgatherValue(won)), range(0, rounds * ring.size));
  },

  async 'a rank that spins on its own part still serves the others'(ring) {
    const window = await ring.window(Int32Array, 1);
    if (ring.rank === 0) while (window.fetchAndOpSync(0, 0, 0, 'sum') < ring.size - 1);
    else await ring.call(window, 'fetchAndOp', 1, 0, 0, 'sum');
  },
};
