import assert from 'node:assert/strict';
import t from 'tap';
import { NO_RANK } from '../../dist/lib/comm/checks.js';
import { maxLoc, minLoc } from '../../dist/lib/index.js';
import { assertSameGraph, chain } from '../values/graphs.js';
import { failureOf, MEDIA, onRanks, PLACEMENTS, range } from './support/ranks.js';

const talks = (from, to) => from !== 2 && (from + 2 * to) % 3 !== 1;
const concat = (a, b) => a + b;

/** Rank 1's values are of another size than the rest, so ranks could not choose an algorithm alone. */
function maker(length) {
  return (from, to = 0) => ({
    from,
    to,
    text: 'é'.repeat(from),
    field: new Float32Array(from === 1 ? length : 2).fill(from + to),
  });
}

async function checkValueCollectives(comm, valueOf) {
  const { rank, size } = comm;
  const root = Math.min(1, size - 1);
  const atRoot = (value) => (rank === root ? value : undefined);
  const letters = 'abcdefghijklm'.slice(0, size);
  const results = await Promise.all([
    comm.bcastValue(atRoot(valueOf(root)), root),
    comm.gatherValue(valueOf(rank), root),
    comm.scatterValue(atRoot(range(size, (to) => valueOf(root, to))), root),
    comm.allgatherValue(valueOf(rank)),
    comm.alltoallValue(range(size, (to) => valueOf(rank, to))),
    comm.allreduceValue([valueOf(rank)], (a, b) => a.concat(b)),
    comm.reduceValue(letters[rank], concat, root),
    comm.reduceValue(rank, 'max'),
    comm.scanValue(letters[rank], concat),
    comm.exscanValue(letters[rank], concat),
    comm.exchangeValue(
      new Map(
        range(size)
          .filter((to) => talks(rank, to))
          .map((to) => [to, valueOf(rank, to)]),
      ),
    ),
    comm.exscanValue(rank, 'sum'),
    comm.allreduceValue(rank % 2 === 1, 'lxor'),
  ]);
  const all = range(size, (from) => valueOf(from));
  assert.deepEqual(results, [
    valueOf(root),
    atRoot(all),
    valueOf(root, rank),
    all,
    range(size, (from) => valueOf(from, rank)),
    all,
    atRoot(letters),
    rank === 0 ? size - 1 : undefined,
    letters.slice(0, rank + 1),
    letters.slice(0, rank) || undefined,
    new Map(
      range(size)
        .filter((from) => talks(from, rank))
        .map((from) => [from, valueOf(from, rank)]),
    ),
    rank === 0 ? undefined : (rank * (rank - 1)) / 2,
    Math.floor(size / 2) % 2 === 1,
  ]);
}

for (const size of [...range(9, (index) => index + 1), 13]) {
  t.test(`value collectives on ${size} ranks`, async (t) => {
    const placements = Object.values(PLACEMENTS);
    for (const [index, length] of [0, 10, 3_000, 40_000].entries()) {
      const hostOf = placements[(size + index) % placements.length];
      for (const medium of Object.values(MEDIA))
        await t.resolves(
          onRanks(size, (comm) => checkValueCollectives(comm, maker(length)), { hostOf, ...medium }),
        );
    }
  });
}

t.test('every value collective reads its value at the call', async (t) => {
  const results = await onRanks(
    3,
    async (comm) => {
      const list = [1];
      const join = (a, b) => [...a, ...b];
      const calls = [
        ...['reduceValue', 'allreduceValue', 'scanValue', 'exscanValue'].map((call) =>
          comm[call](list, join),
        ),
        ...['gatherValue', 'allgatherValue'].map((call) => comm[call](list)),
        ...['scatterValue', 'alltoallValue'].map((call) => comm[call]([list, list, list])),
      ];
      list[0] = 2;
      return Promise.all(calls);
    },
    { hostOf: PLACEMENTS['by node'] },
  );
  t.same(new Set(results.flat(Infinity)), new Set([1, undefined]));
});

t.test('collectives take values of any depth', async (t) => {
  const value = chain(10_000);
  const [, copies] = await onRanks(2, (comm) =>
    Promise.all([comm.bcastValue(value), comm.allreduceValue(value, (first) => first)]),
  );
  for (const copy of copies) t.doesNotThrow(() => assertSameGraph(copy, value));
});

t.test('a broadcast value may have a long head, and long and short arrays in any number', async (t) => {
  const value = {
    text: 'x'.repeat(300_000),
    arrays: range(260, (index) => new Uint8Array(index % 100 === 0 ? 250_000 : 8_200).fill(index)),
  };
  const results = await onRanks(3, (comm) => comm.bcastValue(comm.rank === 2 ? value : undefined, 2));
  t.equal(results[2], value);
  t.doesNotThrow(() => assert.deepEqual(results, [value, value, value]));
});

t.test('built-in operators on numbers, bigints and booleans', async (t) => {
  const cases = [
    ['sum', [1, 2.5, 4], 7.5],
    ['prod', [2n ** 64n, 2n, 3n], 6n * 2n ** 64n],
    ['min', [3, -1, 2], -1],
    ['max', [3n, 9n, 2n], 9n],
    ['bor', [2 ** 40, 1, 4], 2 ** 40 + 5],
    ['band', [7, -1, 13], 5],
    ['bxor', [true, true, true], true],
    ['land', [true, false, true], false],
    ['lor', [0, 0, 5], 1],
    ['sum', [true, false, true], 2],
    [
      minLoc,
      [
        [4, 9],
        [2, 8],
        [2, 7],
      ],
      [2, 7],
    ],
    [
      maxLoc,
      [
        [4, 0],
        [NaN, 1],
        [9, 2],
      ],
      [NaN, 1],
    ],
  ];
  const results = await onRanks(3, (comm) =>
    Promise.all(cases.map(([op, values]) => comm.allreduceValue(values[comm.rank], op))),
  );
  t.strictSame(results, Array(3).fill(cases.map(([, , expected]) => expected)));
});

t.test(
  "an operator may change its operands, and no result shares memory with the program's value",
  async (t) => {
    const addInto = (a, b) => {
      b.forEach((element, index) => (a[index] += element));
      return a;
    };
    const results = await onRanks(5, async (comm) => {
      const mine = new Int32Array(5_000).fill(1);
      const [total, prefix] = [await comm.allreduceValue(mine, addInto), await comm.scanValue(mine, addInto)];
      const own = (await comm.allgatherValue(mine))[comm.rank];
      return [
        mine[0],
        total[0],
        prefix[0],
        [total, prefix, own].some(({ buffer }) => buffer === mine.buffer),
      ];
    });
    t.same(
      results,
      range(5, (rank) => [1, 5, rank + 1, false]),
    );
  },
);

t.test('values go between two ranks in order, and are not taken for buffers', async (t) => {
  const big = { field: new Float64Array(100_000).fill(2), name: 'big' };
  const [, results] = await onRanks(2, async (comm) => {
    if (comm.rank === 0) {
      await Promise.all([
        comm.sendValue(big, 1, 7),
        comm.sendValue(undefined, 1, 8),
        comm.sendValue(1, NO_RANK),
      ]);
      await comm.sendValue('text', 1);
      await comm.send(new Uint8Array(4), 1);
      return comm.barrier();
    }
    const received = [
      await comm.recvValue(),
      await comm.recvValue(0),
      (await comm.recvValue(NO_RANK)).source,
    ];
    const failures = [await failureOf(comm.recv(new Uint8Array(99))), await failureOf(comm.recvValue())];
    failures.push(await failureOf(comm.recvValue(0, 0, { timeoutMs: 5 })));
    await comm.barrier();
    return [...received, ...failures.map(({ code }) => code)];
  });
  t.doesNotThrow(() =>
    assert.deepEqual(results, [
      { value: big, source: 0, tag: 7 },
      { value: undefined, source: 0, tag: 8 },
      NO_RANK,
      'HAWSER_TYPE_MISMATCH',
      'HAWSER_TYPE_MISMATCH',
      'HAWSER_TIMEOUT',
    ]),
  );
});
