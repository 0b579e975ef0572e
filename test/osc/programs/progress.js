// Scenes in which rank 0 is the target, and does something else.
import { setTimeout as sleep } from 'node:timers/promises';
import { progress, waitAnySync } from 'hawser';
import { play } from '../../api/programs/scene.js';
import { spinUntil } from './spin.js';

const LENGTH = 200_000;
const DONE = LENGTH;
const cell = () => new Int32Array(1);

/** Makes every kind of access, each of which needs the one before to have completed. Gives the last value read. */
async function accessAll(window) {
  const data = new Int32Array(LENGTH);
  await window.lock(0);
  window.get(data, 0);
  await window.flush(0);
  window.put(data.fill(data[LENGTH - 1] + 1), 0);
  window.flushSync();
  window.accumulate(data.fill(1), 0, 0, 'sum');
  const before = await window.fetchAndOp(1, 0, LENGTH - 1, 'sum');
  const last = window.compareAndSwapSync(before + 1, before + 2, 0, LENGTH - 1);
  await window.unlock(0);
  window.fetchAndOpSync(1, 0, DONE, 'sum');
  return last;
}

/** How a target waits, and how the origin then ends the wait. `other` is a second window, whose lock the origin holds. */
function waits(comm, other, finished) {
  const origin = comm.size - 1;
  const send = () => comm.rank === origin && comm.send(cell(), 0);
  const all = (call) => [call, call];
  const polling = (poll) => () => {
    while (!poll());
  };
  return {
    recv: [() => comm.recv(cell()), send],
    recvSync: [() => comm.recvSync(cell()), send],
    probeSync: [() => comm.recvSync(cell(), comm.probeSync().source), send],
    waitAnySync: [() => waitAnySync([comm.irecv(cell())]), send],
    iprobe: [polling(() => comm.iprobe() && comm.recvSync(cell())), send],
    sendSync: [
      () => comm.sendSync(cell(), origin, 0, { mode: 'synchronous' }),
      () => comm.rank === origin && comm.recv(cell()),
    ],
    barrier: all(() => comm.barrier()),
    barrierSync: all(() => comm.barrierSync()),
    allreduceSync: all(() => comm.allreduceSync(cell(), cell(), 'sum')),
    fenceSync: all(() => other.fenceSync()),
    windowSync: all(() => comm.windowSync(Int32Array, 1).freeSync()),
    lockSync: [() => other.lockSync(0), () => comm.rank === origin && other.unlock(0)],
    progress: [polling(() => (progress(), finished()))],
    'the event loop': [
      async () => {
        while (!finished()) await sleep(20);
      },
    ],
  };
}

await play({
  async busy(comm) {
    const window = await comm.window(Int32Array, LENGTH + 1);
    await comm.barrier();
    if (comm.rank > 0) await accessAll(window);
    else spinUntil(() => Atomics.load(window.local, DONE) === comm.size - 1);
    const last = window.local[LENGTH - 1];
    await window.free();
    return last;
  },

  async waiting(comm) {
    const [window, other] = [await comm.window(Int32Array, LENGTH + 1), await comm.window(Int32Array, 1)];
    const isOrigin = comm.rank === comm.size - 1;
    if (isOrigin) await other.lock(0);
    const served = {};
    let round = 0;
    for (const [name, [wait, end]] of Object.entries(
      waits(comm, other, () => window.local[DONE] === round),
    )) {
      round++;
      await comm.barrier();
      if (isOrigin) served[name] = (await accessAll(window)) === 4 * round - 1;
      await (comm.rank === 0 ? wait() : end?.());
    }
    await window.fence();
    return served;
  },
});
