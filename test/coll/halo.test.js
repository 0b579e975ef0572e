import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { CALLS_BEFORE_BOARD } from '../../dist/lib/coll/group.js';
import { failureOf, MEDIA, onRanks, PLACEMENTS, range } from './support/ranks.js';

const UNTOUCHED = -1;

function* cellsOf(shape) {
  if (shape.length === 0) return yield [];
  for (let first = 0; first < shape[0]; first++)
    for (const rest of cellsOf(shape.slice(1))) yield [first, ...rest];
}

/** Each rank's block of a field whose cells hold their own numbers. Blocks differ in length along each dimension. */
function blockOf(grid, { width, corners, inner }) {
  const lengthAt = (dimension, coord) => width + inner[dimension] + (coord % 2);
  const startAt = (dimension, coord) =>
    range(coord, (before) => lengthAt(dimension, before)).reduce((a, b) => a + b, 0);
  const shape = grid.coords.map((coord, dimension) => lengthAt(dimension, coord) + 2 * width);
  const [before, after] = [[], []];
  for (const cell of cellsOf(shape)) {
    const outside = cell.filter((at, dimension) => at < width || at >= shape[dimension] - width).length;
    let number = 0;
    for (const [dimension, at] of cell.entries()) {
      const extent = startAt(dimension, grid.dims[dimension]);
      const global = startAt(dimension, grid.coords[dimension]) + at - width;
      const exists = grid.periodic[dimension] || (global >= 0 && global < extent);
      number = number * extent + (exists ? (global + extent) % extent : NaN);
    }
    before.push(outside === 0 ? number : UNTOUCHED);
    after.push((outside > 1 && !corners) || Number.isNaN(number) ? UNTOUCHED : number);
  }
  return { shape, before, after };
}

t.test('exchangeHalo fills just the cells that a neighbour has', async (t) => {
  const grids = fc.array(
    fc.record({ ranks: fc.integer({ min: 1, max: 3 }), periodic: fc.boolean(), inner: fc.nat(4) }),
    {
      minLength: 1,
      maxLength: 3,
    },
  );
  const property = fc.asyncProperty(
    fc.record({
      axes: grids,
      width: fc.integer({ min: 1, max: 2 }),
      corners: fc.boolean(),
      Type: fc.constantFrom(Float64Array, Int32Array, Int16Array),
      resizable: fc.boolean(),
      hostOf: fc.constantFrom(...Object.values(PLACEMENTS)),
      medium: fc.constantFrom(...Object.values(MEDIA), MEDIA.boards),
    }),
    async ({ axes, width, corners, Type, resizable, hostOf, medium }) => {
      const [dims, periodic, inner] = ['ranks', 'periodic', 'inner'].map((name) =>
        axes.map((axis) => axis[name]),
      );
      const program = async (comm) => {
        const grid = await comm.cartesian(dims, { periodic });
        const { shape, before, after } = blockOf(grid, { width, corners, inner });
        const bytes = before.length * Type.BYTES_PER_ELEMENT;
        const array = new Type(new ArrayBuffer(bytes, resizable ? { maxByteLength: bytes } : undefined));
        for (let call = 1; medium.boards && call < CALLS_BEFORE_BOARD; call++) await grid.barrier();
        // The later ones go through the board.
        for (let pass = 0; pass < 3; pass++) {
          array.set(before);
          await grid.exchangeHalo(array, { shape, width, corners });
          assert.deepEqual([...array], after);
        }
      };
      await onRanks(
        dims.reduce((a, b) => a * b),
        program,
        { hostOf, ...medium },
      );
    },
  );
  await t.resolves(fc.assert(property, { seed: 3, numRuns: 60, endOnFailure: true }));
});

t.test('long faces between the same two ranks keep their order on the board', async (t) => {
  const program = async (comm, self) => {
    const grid = await comm.cartesian([2, 1], { periodic: true });
    const options = { width: 1, corners: true, inner: [1, 40_000] };
    const { shape, before, after } = blockOf(grid, options);
    for (let pass = 0; pass < CALLS_BEFORE_BOARD; pass++) await grid.barrier();
    const [array, steps] = [Float64Array.from(before), self.pml.counters.sharedSteps];
    await grid.exchangeHalo(array, { shape, corners: true });
    return self.pml.counters.sharedSteps > steps && array.every((cell, index) => cell === after[index]);
  };
  t.same(await onRanks(2, program, MEDIA.boards), [true, true]);
});

t.test('faces of different lengths are a mismatch', async (t) => {
  for (const medium of Object.values(MEDIA)) {
    const program = async (comm) => {
      const grid = await comm.cartesian([2, 2]);
      const failure = await failureOf(
        grid.exchangeHalo(new Float64Array(20), { shape: [4, comm.rank === 3 ? 5 : 4] }),
      );
      await comm.barrier();
      return failure;
    };
    const failures = await onRanks(4, program, medium);
    const mismatch = {
      code: 'HAWSER_COLLECTIVE_MISMATCH',
      message: /sends [23] elements, but rank [13] expects [23]/,
    };
    t.match([failures[1], failures[3]], [mismatch, mismatch]);
  }
});

t.test('a bad halo is named', async (t) => {
  const cases = [
    [undefined, /shape must have a number for each of the grid's 2 dimensions, not undefined/],
    [{ shape: [4] }, /shape must have a number for each/],
    [{ shape: [4, 4.5] }, /shape\[1\] must be a whole number/],
    [{ shape: [4, 5] }, /has 20 elements, but the array has 16/],
    [{ shape: [4, 4], width: 2 }, /shape\[0\] is 4, but two halos of 2 and the cells that fill them need 6/],
    [{ shape: [4, 4], width: -1 }, /width must be a whole number/],
    [{ shape: [4, 4], corners: 1 }, /corners must be true or false/],
    [{ shape: [4, 4], depth: 1 }, /there is no option 'depth'/],
  ];
  const [failures] = await onRanks(2, async (comm) => {
    const grid = await comm.cartesian([2, 1]);
    return Promise.all(cases.map(([options]) => failureOf(grid.exchangeHalo(new Float64Array(16), options))));
  });
  t.match(
    failures,
    cases.map(([, message]) => ({ code: /^HAWSER_INVALID/, message })),
  );
});
