// Checks of windows over RDMA, on the model adapter or on a device. Arguments choose them by name. Rank 0 is the origin.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { alloc, finalize, init, stats, strided } from 'hawser';
import { fabric, pinnedBytes, runChecks } from '../../btl/verbs/programs/common.js';
import { cut, holdPackets } from './faults.js';

const PATIENCE_MS = 100_000;
const LARGEST_PACKET = 4096;
const ADAPTER = { atomics: 'adapter' };
const comm = await init();
const { rank, size } = comm;
const target = size - 1;

const ramp = (length, first) => Int32Array.from({ length }, (_, index) => first + index);
const everyOther = (array) => strided(array, { blocks: array.length / 2, blockLength: 1, stride: 2 });
const bytesSent = () => new Map(stats().rails.map(({ device, bytesSent }) => [device, bytesSent]));
const counts = () => fabric.counts({ pid: process.pid });

/** Computes, with no call to Hawser, until the condition holds. */
function spinUntil(condition) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!condition()) assert(Date.now() < deadline, `never came true: ${condition}`);
}

/** How many RDMA packets this host's devices have received, or the model has carried. */
function packets() {
  if (fabric) return fabric.counts().packets;
  const counter = (device) => `/sys/class/infiniband/${device}/ports/1/hw_counters/rcvd_pkts`;
  return readdirSync('/sys/class/infiniband').reduce(
    (sum, name) => sum + Number(readFileSync(counter(name))),
    0,
  );
}

/** Runs `access` at rank 0, and frees the window. */
async function originate(window, access) {
  await window.fence();
  const findings = rank === 0 ? await access() : {};
  await window.free();
  return findings;
}

/** Puts until one goes by RDMA, and gives the device that it took. */
async function deviceInUse(window) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(20)) {
    const [before, { puts }] = [bytesSent(), stats()];
    window.put(new Int32Array(200), target, window.lengthOf(target) - 200);
    const device = [...bytesSent()].find(([name, bytes]) => bytes - (before.get(name) ?? 0) === 800)?.[0];
    const posted = stats().puts > puts;
    await window.flush(target);
    if (posted && device !== undefined) return device;
  }
  assert.fail('RDMA never came back');
}

/** Puts and gets of every kind, each checked. */
async function exchange(window, first) {
  const [long, short] = [ramp(30_000, first), ramp(3, -first)];
  window.put(long, target, 3);
  for (let index = 0; index < short.length; index++) window.put(short.slice(index, index + 1), target, index);
  await window.flush(target);
  const found = new Int32Array(30_003);
  window.get(found, target);
  await window.flush(target);
  assert.deepEqual(found, Int32Array.of(...short, ...long));
}

const routeOf = (window) => window.state.target(target).route;

await runChecks({
  async 'busy: the first accesses complete while the target computes'() {
    const length = 100_000;
    const window = comm.windowSync(Int32Array, length + 2);
    const { local } = window;
    if (rank === target) {
      local.set(ramp(length, 7));
      const before = packets();
      Atomics.store(local, length, 1);
      spinUntil(() => Atomics.load(local, length + 1) === 1);
      assert.deepEqual(local.subarray(0, length), ramp(length, -length));
      assert(packets() - before >= (4 * length) / LARGEST_PACKET, 'the device counted the packets');
    } else if (rank === 0) {
      const flag = new Int32Array(1);
      while (flag[0] === 0) {
        window.get(flag, target, length);
        window.flushSync(target);
      }
      const [plain, pinned, sparse] = [
        new Int32Array(length),
        alloc(Int32Array, length),
        new Int32Array(2000),
      ];
      for (const into of [plain, pinned, everyOther(sparse)]) window.get(into, target);
      await window.flush(target);
      for (const found of [plain, pinned]) assert.deepEqual(found, ramp(length, 7));
      assert.deepEqual(
        sparse.filter((_, index) => index % 2 === 0),
        ramp(1000, 7),
      );
      pinned.set(ramp(length, -length));
      window.put(pinned, target);
      window.flushSync(target);
      window.put(Int32Array.of(1), target, length + 1);
      window.flushSync();
    }
    window.freeSync();
  },

  async "busy: the adapter's atomics complete while the target computes"() {
    const window = comm.windowSync(BigInt64Array, 2, ADAPTER);
    if (rank === target) spinUntil(() => Atomics.load(window.local, 1) === -1n);
    else if (rank === 0) {
      const before = packets();
      for (let count = 0n; count < 20n; count++)
        assert.equal(window.fetchAndOpSync(1n, target, 0, 'sum'), count);
      assert(packets() - before >= 20, 'the device counted the packets');
      assert.equal(await window.compareAndSwap(0n, -1n, target, 1), 0n);
    }
    window.freeSync();
    assert.equal(window.local[0], rank === target ? 20n : 0n);
  },

  async 'atomics: every rank, the owner too, gets each ticket once'() {
    const each = fabric ? 500 : 30;
    const window = await comm.window(BigUint64Array, 1, ADAPTER);
    for (let owner = 0; owner < size; owner++) {
      const burst = Array.from({ length: each }, () => window.fetchAndOp(1n, owner, 0, 'sum'));
      const own = (await Promise.all(burst)).map(Number);
      assert.deepEqual(
        own,
        own.toSorted((a, b) => a - b),
        'they keep their order',
      );
      const all = (await comm.allgatherValue(own)).flat().sort((a, b) => a - b);
      assert.deepEqual(all, [...ramp(size * each, 0)]);
    }
    await window.free();
  },

  async 'atomics: accumulates, swaps and locks'() {
    const length = 200;
    const window = await comm.window(BigInt64Array, length + 1, ADAPTER);
    const terms = BigInt64Array.from({ length: 2 * length }, (_, index) => BigInt(index) * -(2n ** 57n + 1n));
    await window.lock(0);
    window.accumulate(terms.subarray(0, length), 0, 0, 'sum');
    window.accumulate(everyOther(terms), 0, 0, 'sum');
    await window.unlock(0);
    const before = await window.compareAndSwap(0n, BigInt(rank + 1), 0, length);
    const winners = (await comm.allgatherValue(before)).flatMap((value, each) =>
      value === 0n ? [each] : [],
    );
    assert.throws(() => window.accumulate(terms, 0, 0, 'max'), { code: 'HAWSER_INVALID_ARGUMENT' });
    await window.free();
    assert.equal(winners.length, 1);
    const sums = terms.slice(0, length).map((term, index) => BigInt(size) * (term + terms[2 * index]));
    if (rank === 0) assert.deepEqual(window.local, BigInt64Array.of(...sums, BigInt(winners[0] + 1)));
  },

  async "keys: a stale key, another window's, and one aimed at the header open nothing"() {
    const [freed, other, window] = [0, 1, 2].map(() => comm.windowSync(Int32Array, 1000));
    const stale = rank === 0 && routeOf(freed).key;
    await freed.free();
    // A key is an address, a length, the adapter's secret, and a port.
    const forgeries = [
      (key) => key.set(stale.subarray(0, 20)),
      (key) => key.set(routeOf(other).key.subarray(16, 20), 16),
      (key) => key.writeBigUInt64LE(key.readBigUInt64LE(0) - 8n, 0),
    ];
    await originate(window, async () => {
      for (const [index, forge] of forgeries.entries()) {
        for (const each of [other, window]) await deviceInUse(each);
        const { retransmits } = stats();
        forge((routeOf(window).key = Buffer.from(routeOf(window).key)));
        window.put(Int32Array.of(-1), target, 0);
        window.put(Int32Array.of(index + 1), target, 500 + index);
        await window.flush(target);
        assert(stats().retransmits >= retransmits + 2, 'the adapter refused them, and they were made again');
      }
    });
    await other.free();
    for (const { local } of [freed, other]) assert(local.every((value) => value === 0));
    if (rank === target) assert.deepEqual([...window.local.subarray(500, 503)], [1, 2, 3]);
  },

  async 'costs: later windows make no queue pair, and free unlocks their memory'() {
    await comm.windowSync(Int32Array, 1).free();
    const [before, pinned] = [counts(), pinnedBytes()];
    const window = await comm.window(Int32Array, 2 ** 20);
    const made = counts();
    assert.equal(made.queuePairs, before.queuePairs);
    assert.equal(made.relaxedRegistrations, before.relaxedRegistrations);
    assert(pinnedBytes() >= pinned + 2 ** 22);
    await window.free();
    assert.equal(pinnedBytes(), pinned);
  },

  async 'costs: a put is one write, and a buffer that is reused is registered once'() {
    const window = await comm.window(Int32Array, 2 ** 18);
    await originate(window, () => {
      const [before, long] = [counts(), alloc(Int32Array, 2 ** 18)];
      for (let index = 0; index < 1000; index++) window.put(Int32Array.of(index), target, index);
      for (let round = 0; round < 5; round++) window.put(long, target);
      window.flushSync(target);
      const after = counts();
      assert.equal(after.writes - before.writes, 1005);
      assert.equal(after.reads - before.reads, 1, 'the flush');
      assert.equal(after.registrations - before.registrations, 1);
    });
  },

  async 'limit: past the locked-memory limit, accesses go as messages'() {
    for (let round = 1; round <= 2; round++) {
      const window = await comm.window(Int32Array, rank === target ? 2 ** 22 : 0);
      await originate(window, () => exchange(window, round));
    }
    const window = await comm.window(Int32Array, 2 ** 20);
    await originate(window, async () => {
      await deviceInUse(window);
      // There is no room to register this, so it is copied.
      const [data, into] = [ramp(2 ** 22, 1).subarray(0, 2 ** 20), new Int32Array(2 ** 20)];
      window.put(data, target);
      await window.flush(target);
      window.get(into, target);
      await window.flush(target);
      assert.deepEqual(into, data);
    });
  },

  async 'crowd: each rank reaches every other, whether or not the queue pairs fit'() {
    const window = await comm.window(Int32Array, size);
    for (let peer = 0; peer < size; peer++) window.put(Int32Array.of(rank), peer, rank);
    await window.free();
    assert.deepEqual(window.local, ramp(size, 0));
  },

  async "unavailable: the adapter's atomics are refused on every rank"() {
    const error = await comm.window(BigInt64Array, 2 ** 21, ADAPTER).then(assert.fail, (error) => error);
    await comm.windowSync(BigInt64Array, 1).free();
    return { code: error.code, message: error.message };
  },

  async 'late: a put that was given up for lost does not land after a later one'() {
    const window = await comm.window(Int32Array, 450);
    await originate(window, async () => {
      const device = await deviceInUse(window);
      const deliver = holdPackets(device);
      for (const fill of [1, 1, 2]) {
        window.put(new Int32Array(250).fill(fill), target);
        await window.flush(target);
      }
      assert.notEqual(await deviceInUse(window), device);
      await deliver();
    });
    if (rank === target) assert.deepEqual(window.local.slice(0, 250), new Int32Array(250).fill(2));
  },

  async 'cut: accesses move to the other adapter, then to messages, and come back'() {
    const window = await comm.window(Int32Array, 30_003);
    await originate(window, async () => {
      const first = await deviceInUse(window);
      let mend = cut(first);
      await exchange(window, 1);
      assert.notEqual(await deviceInUse(window), first);
      mend();
      mend = cut();
      const { retransmits } = stats();
      await exchange(window, 2);
      assert(stats().retransmits > retransmits);
      mend();
      await deviceInUse(window);
      await exchange(window, 3);
    });
  },

  async 'unknown: an atomic that is cut off fails, says so, and is never made again'() {
    const window = await comm.window(BigInt64Array, 1, ADAPTER);
    await originate(window, async () => {
      assert.equal(await window.fetchAndOp(1n, target, 0, 'sum'), 0n);
      const mend = cut();
      const unknown = { code: 'HAWSER_UNREACHABLE', message: /unknown outcome/ };
      await assert.rejects(window.fetchAndOp(10n, target, 0, 'sum'), unknown);
      await assert.rejects(window.flush(target), unknown);
      mend();
    });
    // In a guest, it is the acknowledgements that are lost.
    if (rank === target) assert.equal(window.local[0], fabric ? 1n : 11n);
  },
});
await finalize();
