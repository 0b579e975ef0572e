import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { strided, subarray } from '../../dist/lib/data/section.js';
import { randomOf } from './support/model.js';
import { failureOf, MEDIA, onRanks, PLACEMENTS, range } from './support/ranks.js';

/** The same words in each kind of Data, and how to read them back. */
const HOLDERS = [
  (words) => [words, () => words],
  (words) => [words.buffer, () => words],
  (words) => [new DataView(words.buffer), () => words],
  (words) => {
    const copy = new Int32Array(new ArrayBuffer(words.byteLength, { maxByteLength: words.byteLength }));
    copy.set(words);
    return [copy, () => copy];
  },
  (words) => {
    const wide = new Int32Array(2 * words.length).map((_, index) => words[index >> 1]);
    return [
      strided(wide, { blocks: words.length, blockLength: 1, stride: 2 }),
      () => wide.filter((_, index) => index % 2 === 0),
    ];
  },
];

t.test('alltoall takes a part of any length and layout for each rank', async (t) => {
  const property = fc.asyncProperty(
    fc.integer({ min: 1, max: 12 }),
    fc.constantFrom(...Object.values(PLACEMENTS)),
    fc.constantFrom(...Object.values(MEDIA)),
    fc.integer(),
    async (size, hostOf, medium, seed) => {
      const random = randomOf(seed);
      const lengths = range(size, () => range(size, () => random([1, 20, 400, 20_000][random(4)])));
      const wordsOf = (from, to) =>
        new Int32Array(lengths[from][to]).map((_, index) => index + 1000 * from - to);
      const hold = (words) =>
        words.length === 0 && random(2) ? [undefined, () => words] : HOLDERS[random(HOLDERS.length)](words);
      const program = async (comm) => {
        const sends = range(size, (to) => hold(wordsOf(comm.rank, to))[0]);
        const receives = range(size, (from) => hold(new Int32Array(lengths[from][comm.rank])));
        await comm.alltoall(
          sends,
          receives.map(([data]) => data),
        );
        receives.forEach(([, read], from) =>
          assert.deepEqual(new Int32Array(read()), wordsOf(from, comm.rank)),
        );
      };
      await onRanks(size, program, { hostOf, ...medium });
    },
  );
  await t.resolves(fc.assert(property, { seed: 11, numRuns: 50, endOnFailure: true }));
});

t.test('receives that overlap are refused, whatever lies between them', async (t) => {
  const [a, b] = range(2, () => new Uint8Array(new SharedArrayBuffer(8)));
  const receives = [a.subarray(0, 4), b.subarray(1, 5), structuredClone(a).subarray(2, 6)];
  const [failure] = await onRanks(3, (comm) =>
    failureOf(
      comm.alltoall(
        receives.map(() => new Uint8Array(4)),
        receives,
      ),
    ),
  );
  t.match(failure, { code: 'HAWSER_INVALID_BUFFER', message: /from ranks 0 and 2 overlap/ });
});

t.test('a matrix is transposed in place, from columns into rows', async (t) => {
  for (const medium of Object.values(MEDIA)) {
    const program = async (comm) => {
      const shape = [3, 3];
      const block = Int32Array.from(range(9), (index) => 100 * comm.rank + index);
      const columns = range(3, (column) => subarray(block, { shape, start: [0, column], size: [3, 1] }));
      await comm.alltoall(
        columns,
        range(3, (row) => block.subarray(3 * row, 3 * row + 3)),
      );
      return [...block];
    };
    const expected = range(3, (rank) =>
      range(9, (index) => 100 * Math.floor(index / 3) + 3 * (index % 3) + rank),
    );
    t.same(await onRanks(3, program, medium), expected);
  }
});
