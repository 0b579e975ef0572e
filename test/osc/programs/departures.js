// Scenes in which a rank leaves, by `finalize` or by `exit`, while others still need it.
import { finalize } from 'hawser';
import { outcomeOf, play, report } from '../../api/programs/scene.js';

const cell = () => new Int32Array(1);

async function leave(comm, how) {
  if (how === 'finalize') return finalize();
  report(comm, undefined);
  process.exit(0);
}

/** Returns once this rank knows that the other has left. */
const seeLeave = (comm, rank) => outcomeOf(() => comm.recv(cell(), rank));

const meet = (comm, rank) => comm.sendrecv(cell(), rank, cell(), rank);

/** Asks for a lock, and returns once the target has the request. */
async function ask(window, target) {
  const outcome = outcomeOf(() => window.lock(target));
  await window.fetchAndOp(0, target, 0, 'sum');
  return { outcome };
}

await play({
  // Rank 2 holds the lock on rank 0 of one window, shares it in a second, and has given it back in a third.
  async holder(comm, how) {
    const windows = [];
    for (let index = 0; index < 3; index++) windows.push(await comm.window(Int32Array, 1));
    const [exclusive, shared, released] = windows;
    if (comm.rank === 2) {
      for (const window of windows) await window.lock(0, { shared: window === shared });
      await released.unlock(0);
    }
    await comm.barrier();
    const asks = comm.rank === 2 ? [] : [await ask(exclusive, 0), await ask(shared, 0)];
    await comm.barrier();
    if (comm.rank === 2) return leave(comm, how);
    const outcomes = {
      waiters: await Promise.all(asks.map(({ outcome }) => outcome)),
      later: await exclusive.lock(0).catch(({ code, message }) => `${code}: ${message}`),
      laterSync: await outcomeOf(() => shared.lockSync(0, { shared: true })),
      released: await outcomeOf(() => released.lock(0).then(() => released.unlock(0))),
      otherPart: await outcomeOf(() => exclusive.lock(1).then(() => exclusive.unlock(1))),
      access: await outcomeOf(() => exclusive.fetchAndOp(1, 0, 0, 'sum')),
    };
    await meet(comm, 1 - comm.rank);
    return outcomes;
  },

  // Rank 1 holds the lock on rank 0. Rank 2 awaits it, and rank 0 is behind that.
  async waiter(comm, how) {
    const window = await comm.window(Int32Array, 1);
    let asked;
    for (const rank of [1, 2, 0]) {
      if (rank === comm.rank) asked = await ask(window, 0);
      await comm.barrier();
    }
    if (comm.rank === 2) {
      await leave(comm, how);
      return asked.outcome;
    }
    await seeLeave(comm, 2);
    await meet(comm, 1 - comm.rank);
    const outcomes = [await asked.outcome, await outcomeOf(() => window.unlock(0))];
    await meet(comm, 1 - comm.rank);
    return outcomes;
  },

  // Rank 2 is the target. Rank 0 holds its lock, and rank 1 awaits that.
  async target(comm, how) {
    const window = await comm.window(Int32Array, 100_000);
    window.local.fill(comm.rank);
    let asked;
    for (const rank of [0, 1]) {
      if (rank === comm.rank) asked = await ask(window, 2);
      await comm.barrier();
    }
    if (comm.rank === 2) return leave(comm, how);
    await seeLeave(comm, 2);
    const [other, long] = [1 - comm.rank, new Int32Array(100_000)];
    const flushed = (access, rank, call = 'flush') => outcomeOf(() => (access(), window[call](rank)));
    const held = comm.rank === 0 ? await asked.outcome : undefined;
    const refused = {
      ...(comm.rank === 1 && { waiter: await asked.outcome }),
      put: await flushed(() => window.put(cell(), 2), 2),
      longPut: await flushed(() => window.put(long, 2)),
      get: await flushed(() => window.get(cell(), 2)),
      longGet: await flushed(() => window.get(long, 2), 2),
      accumulate: await flushed(() => window.accumulate(cell(), 2, 0, 'sum'), 2),
      fetchAndOp: await outcomeOf(() => window.fetchAndOp(1, 2, 0, 'sum')),
      compareAndSwap: await outcomeOf(() => window.compareAndSwapSync(0, 1, 2, 0)),
      ...(comm.rank === 1 && { lock: await outcomeOf(() => window.lock(2)) }),
    };
    if (comm.rank === 0) refused.unlock = await flushed(() => window.put(cell(), 2), 2, 'unlock');
    const into = cell();
    const living = await flushed(() => window.get(into, other), other);
    await meet(comm, other);
    refused.fence = await outcomeOf(() => window.fence());
    refused.free = await outcomeOf(() => window.free());
    return { held, refused, living, got: into[0], kept: window.local.at(-1) };
  },

  // Rank 1 starts accesses of every kind, and leaves with no flush.
  async origin(comm, how) {
    const window = await comm.window(Int32Array, 300_000);
    if (comm.rank === 1) {
      const long = new Int32Array(200_000).fill(1);
      window.put(Int32Array.of(7), 0, 299_999);
      await window.flush(0);
      window.put(long, 0);
      window.accumulate(long, 0, 0, 'max');
      window.get(new Int32Array(100_000), 0, 200_000);
      window.put(cell(), 0);
      return leave(comm, how);
    }
    await seeLeave(comm, 1);
    const { local } = window;
    const strays =
      local.subarray(200_000, -1).some(Boolean) || local.subarray(0, 200_000).some((each) => each >>> 1);
    return { flushed: local.at(-1), strays, own: await outcomeOf(() => window.lock(0)) };
  },
});
