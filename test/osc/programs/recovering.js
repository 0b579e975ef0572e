// Scenes of what changes under --recover.
import { checkpoint, checkpointJob, restore, stats } from 'hawser';
import { play } from '../../api/programs/scene.js';

async function failureOf(attempt) {
  try {
    await attempt();
    return 'ok';
  } catch ({ code, message }) {
    return `${code}: ${message}`;
  }
}

await play({
  async calls(comm) {
    const other = 1 - comm.rank;
    const window = await comm.window(Int32Array, 1);
    const calls = {
      fetchAndOp: [1, other, 0, 'sum'],
      compareAndSwap: [0, 1, other, 0],
      flush: [],
      lock: [other],
      unlock: [other],
    };
    const refusals = {};
    for (const [name, args] of Object.entries(calls))
      for (const form of [name, `${name}Sync`]) refusals[form] = await failureOf(() => window[form](...args));
    for (const rank of [0, 1]) window.accumulate(Int32Array.of(1), rank, 0, 'sum');
    await comm.barrier();
    const beforeFence = window.local[0];
    const shared = [0, 1].map((rank) => typeof window.shared(rank));
    await window.free();
    return { refusals, shared, values: [beforeFence, window.local[0]] };
  },

  async checkpoints(comm) {
    const window = await comm.window(Int32Array, 1);
    await restore();
    const outcomes = {};
    const both = async (moment) => {
      outcomes[moment] = [await failureOf(() => checkpoint(1)), await failureOf(() => checkpointJob(1))];
    };
    for (const access of ['put', 'get']) {
      window[access](new Int32Array(1), 1 - comm.rank);
      await both(access);
      await window.fence();
    }
    await both('between epochs');
    const late = await comm.window(Int32Array, 1);
    outcomes.late = await failureOf(() => checkpoint(1));
    await late.free();
    await both('after free');
    return outcomes;
  },

  // Rank 1 writes to its own part, which no replay of messages could bring back.
  async local(comm) {
    const windows = [await comm.window(Float64Array, 50_000), await comm.window(Uint8Array, comm.rank)];
    const restored = await restore();
    if (restored === undefined) {
      for (const { local } of windows) local.fill(comm.rank + 1);
      for (const window of windows) await window.fence();
      await checkpoint('saved');
    }
    for (const { local } of windows) if (local.length > 0) local[0] += 10;
    if (comm.rank === 1 && stats().restarts === 0) process.kill(process.pid, 'SIGKILL');
    const into = new Float64Array(2);
    windows[0].get(into, 1 - comm.rank);
    await windows[0].fence();
    return { restored, got: [...into], local: windows.map(({ local }) => local.at(-1) ?? null) };
  },
});
