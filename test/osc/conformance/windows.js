// Cases about making, sharing and freeing windows.
import assert from 'node:assert/strict';
import { ANY_SOURCE, ANY_TAG, stats, waitAll } from 'hawser';
import { assertElements, elementOf, TYPES } from '../reference.js';
import { bothRefuse, throws } from './checks.js';
import { Ring } from './ring.js';

/** Each rank writes a mark to its own place in every part. */
async function markAll(ring, window, base) {
  for (const target of ring.ranks) window.put(Int32Array.of(base + ring.rank), target, ring.rank);
  await ring.call(window, 'fence');
  assert.deepEqual(
    [...window.local],
    ring.ranks.map((rank) => base + rank),
  );
}

export const windowCases = {
  async 'a new window is zeroed, and of its type'(ring, { small }) {
    for (const Type of small ? [Uint8Array, BigInt64Array] : TYPES) {
      const window = await ring.call(ring.comm, 'window', Type, 5001);
      assert.equal(window.local.constructor, Type);
      assert.equal(window.local, window.local);
      assertElements(window.local, new Type(5001), Type.name);
      // The next window may get the same memory.
      window.local.fill(elementOf(Type, 7));
      await ring.call(window, 'free');
    }
  },

  async 'lengths may differ, and may be zero'(ring) {
    for (const lengthOf of [
      (rank) => 1 + 1500 * rank,
      (rank) => 3 * (rank % 2),
      (rank) => (rank ? 0 : 9),
      () => 0,
    ]) {
      const window = await ring.window(Int16Array, lengthOf(ring.rank));
      assert.equal(window.local.length, lengthOf(ring.rank));
      for (const target of ring.ranks) {
        const length = lengthOf(target);
        assert.equal(window.lengthOf(target), length);
        window.put(new Int16Array(0), target, length);
        window.get(new Int16Array(0), target, length);
        window.accumulate(new Int16Array(0), target, length, 'sum');
        throws('HAWSER_INVALID_ARGUMENT', () => window.put(new Int16Array(1), target, length));
        await ring.call(window, 'lock', target);
        if (length > 0) window.accumulate(Int16Array.of(2), target, length - 1, 'sum');
        await ring.call(window, 'unlock', target);
      }
      await ring.call(window, 'fence');
      const expected = new Int16Array(window.local.length).fill(2 * ring.size, -1);
      assertElements(window.local, expected, String(lengthOf));
    }
  },

  async 'ranks are those of the communicator'(ring) {
    const { comm, rank } = ring;
    const others = [await comm.split(0, -rank), await comm.split(rank % 2, -rank), await comm.splitByHost()];
    for (const [index, other] of others.entries()) {
      const inner = new Ring(other);
      const window = await inner.window(Int32Array, other.size);
      throws('HAWSER_INVALID_RANK', () => window.put(new Int32Array(1), other.size));
      await markAll(inner, window, 100 * index);
      await inner.meet();
      await inner.call(window, 'lock', inner.next);
      const before = await inner.call(window, 'fetchAndOp', 1, inner.next, inner.rank, 'sum');
      await inner.call(window, 'unlock', inner.next);
      assert.equal(before, 100 * index + inner.rank);
      await inner.freeAll();
      other.free();
    }
  },

  async 'a window outlives its communicator'(ring) {
    const comm = await ring.comm.dup();
    const window = await comm.window(Int32Array, ring.size);
    comm.free();
    await markAll(ring, window, 5);
    await window.free();
  },

  async 'many windows at once keep apart'(ring, { small }) {
    const making = Array.from({ length: small ? 3 : 40 }, () => ring.comm.window(Int32Array, ring.size));
    const windows = await Promise.all(making);
    await Promise.all(windows.map((window) => window.lock(ring.next)));
    for (const [index, window] of windows.entries())
      window.put(Int32Array.of(index + 1), ring.next, ring.rank);
    await waitAll(windows.map((window) => window.unlock(ring.next)));
    // Each window's collectives are its own, so ranks may start them in any order.
    const inTurn = ring.rank % 2 ? windows.toReversed() : windows;
    await Promise.all(inTurn.map((window) => window.fence()));
    for (const [index, { local }] of windows.entries())
      assertElements(
        local,
        new Int32Array(ring.size).fill(index + 1, ring.previous, ring.previous + 1),
        `window ${index}`,
      );
    await Promise.all(inTurn.map((window) => window.free()));
  },

  async 'no receive or probe sees an access'(ring, { long }) {
    const { comm, next, previous } = ring;
    const window = await ring.window(Uint8Array, long);
    const message = new Uint8Array(long);
    const request = comm.irecv(message, ANY_SOURCE, ANY_TAG);
    await ring.epoch(window, next, () => window.put(new Uint8Array(long).fill(1), next));
    assert.equal(request.test(), undefined);
    assert.equal(comm.iprobe(), undefined);
    await ring.meet();
    await comm.send(Uint8Array.of(9), next, 3);
    assert.deepEqual({ ...(await request) }, { source: previous, tag: 3, bytes: 1, count: 1 });
  },

  async 'shared() is the memory itself, for the ranks of this host'(ring) {
    const host = await ring.comm.splitByHost();
    const neighbours = await host.allgatherValue(ring.rank);
    host.free();
    const window = await ring.window(Int32Array, ring.size + ring.rank);
    for (const rank of ring.ranks) {
      const part = window.shared(rank);
      assert.equal(part?.length, neighbours.includes(rank) ? ring.size + rank : undefined);
      assert.ok(part === undefined || part instanceof Int32Array);
      if (part === undefined) window.put(Int32Array.of(ring.rank + 1), rank, ring.rank);
      else part[ring.rank] = ring.rank + 1;
    }
    await ring.call(window, 'fence');
    const marks = Int32Array.from(ring.ranks, (rank) => rank + 1);
    const got = ring.ranks.map(() => new Int32Array(ring.size));
    for (const rank of ring.ranks) window.get(got[rank], rank);
    await ring.call(window, 'flush');
    for (const part of [window.local, ...got, ...neighbours.map((rank) => window.shared(rank))])
      assertElements(part.subarray(0, ring.size), marks, 'a part');
  },

  async 'free completes accesses, and leaves the arrays safe'(ring, { long }) {
    const { next, previous, rank } = ring;
    const window = await ring.call(ring.comm, 'window', Uint8Array, long + 1);
    const [local, part] = [window.local, window.shared(next)];
    const into = new Uint8Array(1);
    local[long] = 50 + rank;
    await ring.meet();
    window.put(new Uint8Array(long).fill(rank + 1), next);
    window.get(into, next, long);
    await ring.call(window, 'free');
    assert.equal(into[0], 50 + next);
    assertElements(local.subarray(0, long), new Uint8Array(long).fill(previous + 1), 'local');
    if (part) assertElements(part.subarray(0, long), new Uint8Array(long).fill(rank + 1), 'the next part');
    await ring.meet();
    local.fill(3);
    assert.equal(local.at(-1), 3);
  },

  async 'a freed window refuses every call'(ring) {
    const { next } = ring;
    const window = await ring.call(ring.comm, 'window', Int32Array, 1);
    await ring.call(window, 'free');
    const code = 'HAWSER_INVALID_STATE';
    throws(code, () => window.put(new Int32Array(1), next), 'free');
    throws(code, () => window.get(new Int32Array(1), next), 'free');
    throws(code, () => window.accumulate(new Int32Array(1), next, 0, 'sum'), 'free');
    const calls = {
      ...{ fetchAndOp: [1, next, 0, 'sum'], compareAndSwap: [0, 1, next, 0] },
      ...{ flush: [], fence: [], lock: [next], unlock: [next], free: [] },
    };
    for (const [name, args] of Object.entries(calls)) await bothRefuse(code, window, name, args, 'free');
  },

  async 'stats() counts the accesses that this rank makes'(ring) {
    const { next } = ring;
    const window = await ring.window(Int32Array, 3);
    const before = stats();
    await window.lock(next);
    for (let count = 0; count < 2; count++) window.put(new Int32Array(1), next, 0);
    for (let count = 0; count < 5; count++) window.get(new Int32Array(1), next, 1);
    window.accumulate(new Int32Array(1), next, 2, 'sum');
    await window.fetchAndOp(1, next, 2, 'sum');
    await window.compareAndSwap(1, 2, next, 2);
    await window.unlock(next);
    await window.fence();
    const after = stats();
    const counters = ['windowPuts', 'windowGets', 'windowAtomics', 'windowLocks'];
    assert.deepEqual(
      counters.map((name) => after[name] - before[name]),
      [2, 5, 3, 1],
    );
  },
};
