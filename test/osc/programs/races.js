// Integers change by plain vector instructions whenever no program can be running Atomics on them. So ranks here race
// for rank 0's part while that rank passes in and out of Sync waits, and while others first call shared().
import { Random } from '../../../dist/btl/faults/random.js';
import { play } from '../../api/programs/scene.js';

const LENGTH = 10_000;
const WINDOWS = 12;
const ROUNDS = 40;

/** Each adds 1 to every element of rank 0, or to none, and gives which. */
function sweepsOf(comm, window) {
  const ones = new Int32Array(LENGTH).fill(1);
  return {
    long: () => (window.accumulate(ones, 0, 0, 'sum'), 1),
    short() {
      for (let at = 0; at < LENGTH; at += 100) window.accumulate(ones.subarray(0, 99), 0, at, 'sum');
      for (let at = 99; at < LENGTH; at += 100) window.accumulate(ones.subarray(0, 1), 0, at, 'sum');
      return 1;
    },
    elsewhere: () => (window.accumulate(ones, comm.size - 1, 0, 'sum'), 0),
    atomics() {
      const part = comm.rank === 0 ? window.local : window.shared(0);
      for (let at = LENGTH - 1; at >= 0; at--) Atomics.add(part, at, 1);
      return 1;
    },
  };
}

await play({
  sums(comm) {
    const random = new Random('races', comm.rank);
    const finished = comm.windowSync(Int32Array, WINDOWS).shared(0);
    let wrong = 0;
    for (let index = 0; index < WINDOWS; index++) {
      const window = comm.windowSync(Int32Array, LENGTH);
      const sweeps = sweepsOf(comm, window);
      let added = 0;
      for (let round = 0; round < ROUNDS; round++) {
        const mayShare = comm.rank === 0 || (index % 2 === 1 && round >= ROUNDS / 2);
        const choices = ['long', 'long', 'short', 'elsewhere', mayShare ? 'atomics' : 'long'];
        // A rank with little to do waits for the others, and then starts at the same moment as they do.
        for (let left = random.pick([0, 3, 12]); left > 0; left--) added += sweeps[random.pick(choices)]();
        comm.barrierSync();
      }
      // Then the owner accumulates for as long as any other rank is using Atomics.
      if (comm.rank === 0) while (Atomics.load(finished, index) < comm.size - 1) added += sweeps.long();
      else {
        for (let round = 0; round < ROUNDS; round++) added += sweeps.atomics();
        Atomics.add(finished, index, 1);
      }
      window.freeSync();
      const total = comm.allreduceValueSync(added, 'sum');
      if (comm.rank === 0) wrong += window.local.filter((each) => each !== total).length;
    }
    return wrong;
  },
});
