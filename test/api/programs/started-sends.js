import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { startAll, waitAll } from 'hawser';
import { play } from './scene.js';

const PATIENCE_MS = 20_000;

/** Stays out of Hawser and the event loop until the other rank has made the file. */
function computeUntil(file) {
  const nap = new Int32Array(new SharedArrayBuffer(4));
  const deadline = Date.now() + PATIENCE_MS;
  while (!existsSync(file)) {
    if (Date.now() > deadline) throw new Error(`${file} never appeared`);
    Atomics.wait(nap, 0, 0, 1);
  }
}

const starters = {
  isend: (comm, arrays) => arrays.map((array) => comm.isend(array, 1)),
  startAll(comm, arrays) {
    const requests = arrays.map((array) => comm.sendInit(array, 1));
    startAll(requests);
    return requests;
  },
};

const flushers = () =>
  readdirSync('/proc/self/task').filter(
    (task) => readFileSync(`/proc/self/task/${task}/comm`, 'utf8') === 'hawser-flusher\n',
  ).length;

await play({
  /** Each burst is COUNTxBYTES. The receiver reads nothing until all of it has been started. */
  async bursts(comm, folder, starter, ...bursts) {
    const intact = [];
    for (const [round, burst] of bursts.entries()) {
      const [count, bytes] = burst.split('x').map(Number);
      const arrays = Array.from({ length: count }, (_, index) => Buffer.alloc(bytes, `${round}.${index} `));
      comm.barrierSync();
      if (comm.rank === 0) {
        const requests = starters[starter](comm, arrays);
        writeFileSync(`${folder}/started${round}`, '');
        computeUntil(`${folder}/arrived${round}`);
        await waitAll(requests);
      } else {
        computeUntil(`${folder}/started${round}`);
        const into = Buffer.alloc(bytes);
        intact.push(arrays.filter((array) => comm.recvSync(into, 0) && into.equals(array)).length);
        writeFileSync(`${folder}/arrived${round}`, '');
      }
    }
    return intact;
  },

  async threads(comm) {
    const [data, other] = [new Uint8Array(8), 1 - comm.rank];
    const exchange = (count) =>
      waitAll(
        Array.from({ length: count }, () => [
          comm.isend(data, other),
          comm.irecv(new Uint8Array(8), other),
        ]).flat(),
      );
    comm.barrierSync();
    for (let round = 0; round < 20; round++) {
      // Only the last is started: a probe that happened to follow an earlier one would make a burst of it.
      if (comm.rank === 1) comm.recvSync(data, 0);
      else await (round < 19 ? comm.send(data, 1) : waitAll([comm.isend(data, 1)]));
      comm.barrierSync();
    }
    const afterLoneSends = flushers();
    // Among a few slow calls, the chores of each could end the burst.
    await exchange(1000);
    const afterBurst = flushers();
    // The thread ends with the connection.
    comm.barrierSync();
    return { afterLoneSends, afterBurst };
  },
});
