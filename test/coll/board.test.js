import { readFileSync } from 'node:fs';
import t from 'tap';
import { CALLS_BEFORE_BOARD } from '../../dist/lib/coll/group.js';
import { Simulation } from '../sim/simulation.js';
import { MEDIA, onRanks, range } from './support/ranks.js';

const mappings = () => readFileSync('/proc/self/maps', 'utf8').split('memfd:hawser').length - 1;

/** Whether enough calls on a communicator come to use a board. */
async function usesBoard(comm, { pml }) {
  for (let call = 0; call < CALLS_BEFORE_BOARD; call++) await comm.barrier();
  const before = pml.counters.sharedSteps;
  if ((await comm.allreduceValue(1, 'sum')) !== comm.size) throw new Error('the sum is wrong');
  return pml.counters.sharedSteps > before;
}

t.test('boards are bounded, and a freed communicator gives its own back', async (t) => {
  const before = mappings();
  const [[used, again]] = await onRanks(
    2,
    async (comm, self) => {
      const [copies, used] = [[], []];
      for (let count = 0; count < 20; count++) {
        copies.push(await comm.dup());
        used.push(await usesBoard(copies.at(-1), self));
      }
      copies[0].free();
      return [used, await usesBoard(await comm.dup(), self)];
    },
    MEDIA.boards,
  );
  t.same(
    used,
    range(20, (count) => count < 15),
    'the world has the first of 16',
  );
  t.ok(again);
  t.equal(mappings(), before, 'finalize unmaps the rest');
});

t.test('if one rank of a host cannot reach the board, all use messages', async (t) => {
  const strangers = { inode: (key) => key.inode + 1, token: (key) => key.token + 1, pid: () => 2 ** 30 };
  for (const [field, spoil] of Object.entries(strangers)) {
    const before = mappings();
    const used = await new Simulation({ size: 3, boards: true }).run((comm, self) => {
      const { boards } = self.stack;
      const join = boards.join.bind(boards);
      if (comm.rank === 2) boards.join = (key, ...rest) => join({ ...key, [field]: spoil(key) }, ...rest);
      return usesBoard(comm, self);
    });
    t.same([used, mappings()], [[false, false, false], before], `another ${field}`);
  }
});

t.test('a repeated call fills a resizable array each time', async (t) => {
  const program = async (comm) => {
    const sum = new Int32Array(new ArrayBuffer(4, { maxByteLength: 8 }));
    const sums = [];
    for (const term of [1, 2, 3]) {
      await comm.allreduce(Int32Array.of(term), sum, 'sum');
      sums.push(sum[0]);
    }
    return sums;
  };
  t.same(await onRanks(2, program, MEDIA.boards), Array(2).fill([2, 4, 6]));
});

t.test('calls on several communicators finish whatever order each rank starts them in', async (t) => {
  const program = async (comm, self) => {
    const copies = [await comm.dup(), await comm.dup(), await comm.dup()];
    for (const copy of copies) await usesBoard(copy, self);
    const arrays = copies.map((_, index) => new Float64Array(200_000).fill(index));
    const order = range(3, (step) => (step + comm.rank) % 3);
    await Promise.all(order.map((index) => copies[index].allreduce(arrays[index], arrays[index], 'sum')));
    return arrays.map((array) => [...new Set(array)]).flat();
  };
  t.same(await onRanks(3, program, MEDIA.boards), Array(3).fill([0, 3, 6]));
});
