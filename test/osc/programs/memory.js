// Scenes that measure what windows take from a process.
import { readdirSync, readFileSync } from 'node:fs';
import { setImmediate as turn } from 'node:timers/promises';
import { liveMegabytes, outcomeOf, peakMegabytes, play } from '../../api/programs/scene.js';
import { stall } from './spin.js';

const MIB = 2 ** 20;
const FLOOD_BYTES = 128 * MIB;

async function collect() {
  for (let pass = 0; pass < 3; pass++) {
    globalThis.gc();
    await turn();
  }
}

async function holdings() {
  await collect();
  const mappings = readFileSync('/proc/self/maps', 'utf8').split('\n');
  return {
    megabytes: liveMegabytes(),
    mappings: mappings.length,
    segments: mappings.filter((line) => line.includes('memfd')).length,
    descriptors: readdirSync('/proc/self/fd').length,
  };
}

/** This process's share of the pages that it has touched. */
const proportionalMegabytes = () =>
  /^Pss:\s*(\d+)/m.exec(readFileSync('/proc/self/smaps_rollup', 'utf8'))[1] / 1024;

function useOnce(comm, length) {
  const other = 1 - comm.rank;
  const window = comm.windowSync(Int32Array, length);
  window.local.fill(1);
  window.lockSync(other);
  window.put(new Int32Array(1), other);
  window.fetchAndOpSync(1, other, 1, 'sum');
  window.unlockSync(other);
  window.freeSync();
}

/** Each starts accesses of FLOOD_BYTES in all to rank 1. A peak hides smaller ones, so those that take most come last. */
const FLOODS = {
  'long accumulates'(window) {
    const data = new Float64Array(window.lengthOf(1));
    for (let sent = 0; sent < FLOOD_BYTES; sent += data.byteLength) window.accumulate(data, 1, 0, 'sum');
  },
  'long gets'(window) {
    const into = new Float64Array(window.lengthOf(1));
    for (let sent = 0; sent < FLOOD_BYTES; sent += into.byteLength) window.get(into, 1);
  },
  'short puts'(window) {
    const data = new Float64Array(128);
    for (let sent = 0; sent < FLOOD_BYTES; sent += data.byteLength) window.put(data, 1);
  },
  'short gets'(window) {
    const into = new Float64Array(1024);
    for (let sent = 0; sent < FLOOD_BYTES; sent += into.byteLength) window.get(into, 1);
  },
};

await play({
  async churn(comm) {
    for (let count = 0; count < 100; count++) useOnce(comm, 1000);
    const before = await holdings();
    for (let count = 0; count < 2000; count++) useOnce(comm, 1000);
    const after = await holdings();
    await comm.barrier();
    return Object.fromEntries(Object.keys(before).map((name) => [name, after[name] - before[name]]));
  },

  // With no collection asked for, and no turn of the event loop.
  largeChurn(comm) {
    const before = peakMegabytes();
    for (let count = 0; count < 48; count++) useOnce(comm, 2 * MIB);
    return peakMegabytes() - before;
  },

  async kept(comm) {
    const arrays = await comm.window(Int32Array, MIB).then(async (window) => {
      const parts = [window.local.fill(comm.rank + 1), window.shared(1 - comm.rank)];
      await window.free();
      return parts.map((part) => part.subarray(-1));
    });
    await collect();
    useOnce(comm, MIB);
    return arrays.map(([last]) => last);
  },

  async table(comm) {
    await comm.barrier();
    const before = proportionalMegabytes();
    const window = await comm.window(Int32Array, comm.rank === 0 ? 64 * MIB : 0);
    window.local.fill(1);
    await window.fence();
    const table = window.shared(0);
    let pages = 0;
    for (let at = 0; at < table.length; at += 1024) pages += table[at];
    await window.fence();
    const megabytes = proportionalMegabytes() - before;
    await window.free();
    return { pages, megabytes };
  },

  async flood(comm) {
    const window = await comm.window(Float64Array, MIB);
    window.local.fill(1);
    const growth = {};
    for (const [name, flood] of Object.entries(FLOODS)) {
      await window.fence();
      const before = peakMegabytes();
      if (comm.rank === 0) flood(window);
      // First the target answers nothing, and then the origin reads nothing.
      stall(comm.rank === 0 ? 200 : 400);
      await window.fence();
      growth[name] = peakMegabytes() - before;
    }
    return growth;
  },

  async far(comm) {
    const end = 2 ** 29 + 50_000;
    const window = await comm.window(Float64Array, end);
    const found = [];
    for (const target of [1 - comm.rank, comm.rank]) {
      const long = Float64Array.from({ length: 100_000 }, (_, index) => index);
      window.put(long, target, end - long.length);
      await window.fence();
      window.accumulate(Float64Array.of(0.5), target, end - 1, 'sum');
      const fetched = await window.fetchAndOp(0.25, target, end - 1, 'sum');
      await window.fence();
      window.get(long.fill(0), target, end - long.length);
      await window.fence();
      found.push([fetched, long[50_001], long.at(-1), window.local[end - 1], window.local[49_999]]);
    }
    return found;
  },

  async refused(comm) {
    const tooLarge = comm.rank === 1 ? 64 * MIB : 1;
    const message = await comm
      .window(Float64Array, tooLarge)
      .catch((error) => `${error.code}: ${error.message}`);
    const types = await outcomeOf(() => comm.window(comm.rank ? Int32Array : Float32Array, 1));
    useOnce(comm, 2);
    return { message, types };
  },
});
