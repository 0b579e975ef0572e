// Cases about shared and exclusive locks.
import assert from 'node:assert/strict';
import { assertElements } from '../reference.js';
import { bothRefuse } from './checks.js';

const SHARED = { shared: true };

export const lockCases = {
  async 'an exclusive lock guards a sum of gets and puts'(ring, { rounds }) {
    const window = await ring.window(Float64Array, 1);
    const cell = new Float64Array(1);
    for (let round = 0; round < rounds; round++) {
      const target = round % ring.size;
      await ring.call(window, 'lock', target);
      window.get(cell, target);
      await ring.call(window, 'flush', target);
      cell[0]++;
      window.put(cell, target);
      await ring.call(window, 'unlock', target);
    }
    await ring.call(window, 'fence');
    assert.equal(window.local[0], ring.size * Math.ceil((rounds - ring.rank) / ring.size));
  },

  async 'a reader never sees half of what a writer put'(ring, { rounds, long }) {
    const window = await ring.window(Int32Array, long / 4);
    const data = new Int32Array(long / 4);
    for (let round = 0; round < rounds; round++) {
      const writes = (round + ring.rank) % 3 === 0;
      await ring.call(window, 'lock', 0, { shared: !writes });
      if (writes) {
        data.fill(round * ring.size + ring.rank);
        window.put(data.subarray(1), 0, 1);
        window.put(data.subarray(0, 1), 0);
      } else window.get(data, 0);
      await ring.call(window, 'unlock', 0);
      assertElements(data, new Int32Array(data.length).fill(data[0]), `round ${round}`);
    }
  },

  async 'every rank can hold every shared lock at once'(ring) {
    const window = await ring.window(Int32Array, 1);
    await Promise.all(ring.ranks.map((rank) => window.lock(rank, SHARED)));
    await ring.meet();
    for (const rank of ring.ranks) await ring.call(window, 'unlock', rank);
  },

  async 'a lock waits for a holder that excludes it, and accesses do not'(ring) {
    const { rank, size } = ring;
    const window = await ring.window(Int32Array, 1);
    const pairs = [
      [undefined, undefined],
      [undefined, SHARED],
      [SHARED, undefined],
    ];
    for (const [index, [held, asked]] of pairs.entries()) {
      for (const holder of new Set([0, size - 1])) {
        if (rank === holder) await ring.call(window, 'lock', 0, held);
        await ring.meet();
        const asking = rank === holder ? undefined : window.lock(0, asked);
        await ring.call(window, 'fetchAndOp', 0, 0, 0, 'sum');
        await ring.meet();
        assert.ok(!asking?.test(), 'the lock was granted twice');
        await ring.meet();
        const mark = 1 + index * size + holder;
        if (rank === holder) window.put(Int32Array.of(mark), 0);
        else {
          await asking;
          assert.equal(await ring.call(window, 'fetchAndOp', 0, 0, 0, 'sum'), mark);
        }
        await ring.call(window, 'unlock', 0);
        await ring.meet();
      }
    }
  },

  async 'a lock goes to ranks in the order in which they asked'(ring) {
    const window = await ring.window(Int32Array, 1);
    // A reader may not pass a writer that waits, though a reader holds the lock.
    const place = ring.size - 1 - ring.rank;
    let asking;
    for (const turn of ring.ranks) {
      if (turn === place) {
        asking = window.lock(0, { shared: place % 2 === 0 });
        // The target has the request once it has answered what came after it.
        await window.fetchAndOp(0, 0, 0, 'sum');
      }
      await ring.meet();
    }
    await asking;
    assert.equal(await window.fetchAndOp(1, 0, 0, 'sum'), place);
    await window.unlock(0);
  },

  async 'locking twice, unlocking without a lock and freeing with one are refused'(ring) {
    const code = 'HAWSER_INVALID_STATE';
    const window = await ring.window(Int32Array, 1);
    for (const step of ring.steps) {
      const { target } = ring.peers(step);
      await bothRefuse(code, window, 'unlock', [target], 'lock');
      await ring.call(window, 'lock', target, SHARED);
      await bothRefuse(code, window, 'free', [], 'unlock');
      for (const options of [SHARED, undefined])
        await bothRefuse(code, window, 'lock', [target, options], 'lock');
      await ring.call(window, 'unlock', target);
      await bothRefuse(code, window, 'unlock', [target], 'lock');
      await ring.call(window, 'lock', target);
      await ring.call(window, 'unlock', target);
    }
  },
};
