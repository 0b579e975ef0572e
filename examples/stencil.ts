// A 27-point stencil on a periodic cube, cut into blocks over a 3-D grid of ranks.
//   hawser run -n 8 examples/stencil.ts [--size 31] [--steps 20]
import { parseArgs } from 'node:util';
import { type CartesianCommunicator, init, subarray } from 'hawser';
import { blockOf } from './support/blocks.js';
import { digestOf } from './support/digest.js';
import { wholeNumber } from './support/options.js';

const { values: flags } = parseArgs({
  options: { size: { type: 'string', default: '31' }, steps: { type: 'string', default: '20' } },
});
const side = wholeNumber('size', flags.size, 1);
const steps = wholeNumber('steps', flags.steps, 0);

/** Replaces each cell by the mean of the 27 around it, `steps` times. Gives the whole cube at rank 0. */
function smooth(grid: CartesianCommunicator): Float64Array {
  const boxOf = (rank: number): { start: number[]; size: number[] } => {
    const blocks = grid.coordsOf(rank).map((coord, axis) => blockOf(side, grid.dims[axis], coord));
    return { start: blocks.map(({ start }) => start), size: blocks.map(({ length }) => length) };
  };
  const { start, size } = boxOf(grid.rank);
  const shape = size.map((length) => length + 2);
  const index = (z: number, y: number, x: number): number => (z * shape[1] + y) * shape[2] + x;
  const around = [-1, 0, 1].flatMap((z) => [-1, 0, 1].flatMap((y) => [-1, 0, 1].map((x) => index(z, y, x))));
  function fill(array: Float64Array, value: (z: number, y: number, x: number) => number): void {
    for (let z = 1; z <= size[0]; z++) {
      for (let y = 1; y <= size[1]; y++) {
        for (let x = 1; x <= size[2]; x++) array[index(z, y, x)] = value(z, y, x);
      }
    }
  }

  let field = new Float64Array(shape[0] * shape[1] * shape[2]);
  let next = field.slice();
  fill(field, (z, y, x) => Math.sin((start[0] + z) * (start[1] + y) + start[2] + x));
  for (let step = 0; step < steps; step++) {
    grid.exchangeHaloSync(field, { shape, corners: true });
    fill(next, (z, y, x) => around.reduce((sum, offset) => sum + field[index(z, y, x) + offset], 0) / 27);
    [field, next] = [next, field];
  }

  const cube = new Float64Array(grid.rank === 0 ? side ** 3 : 0);
  const ranks = Array.from({ length: grid.size }, (_, rank) => rank);
  grid.alltoallSync(
    ranks.map((rank) => (rank === 0 ? subarray(field, { shape, start: [1, 1, 1], size }) : undefined)),
    ranks.map((rank) =>
      grid.rank === 0 ? subarray(cube, { shape: [side, side, side], ...boxOf(rank) }) : undefined,
    ),
  );
  return cube;
}

const world = await init();
const grid = await world.cartesian([0, 0, 0], { periodic: true });
if (side < grid.dims[0]) throw new Error(`--size must be at least ${grid.dims[0]} on ${world.size} ranks`);
const alone = await (
  await world.split(world.rank === 0 ? 0 : undefined)
)?.cartesian([1, 1, 1], { periodic: true });

const cube = smooth(grid);
if (alone) {
  const [digest, expected] = [cube, smooth(alone)].map(digestOf);
  console.log(`stencil: ${side}^3 cells, ${steps} steps, on ${grid.dims.join(' x ')} ranks`);
  if (digest !== expected)
    throw new Error(`stencil: the result is ${digest}, but one rank gives ${expected}`);
  console.log(`stencil: ok, the same bits as on one rank, digest ${digest}`);
}
