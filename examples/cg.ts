// NAS CG: an eigenvalue of a sparse matrix, by inverse iteration with conjugate gradients. Ranks hold blocks of rows.
//   hawser run -n 4 examples/cg.ts [S|W|A] [--checkpoint-every ITERATIONS]
import { parseArgs } from 'node:util';
import { checkpoint, init, restore, stats } from 'hawser';
import { blockOf } from './support/blocks.js';
import { MatrixRows } from './support/cg-matrix.js';
import { digestOf } from './support/digest.js';
import { problemClass, wholeNumber } from './support/options.js';

const CLASSES = {
  S: { order: 1400, nonzeros: 7, shift: 10, zeta: 8.5971775078648 },
  W: { order: 7000, nonzeros: 8, shift: 12, zeta: 10.362595087124 },
  A: { order: 14000, nonzeros: 11, shift: 20, zeta: 17.130235054029 },
};
const ITERATIONS = 15;
const GRADIENT_STEPS = 25;
const TOLERANCE = 1e-10;

const { positionals, values: flags } = parseArgs({
  allowPositionals: true,
  options: { 'checkpoint-every': { type: 'string', default: '0' } },
});
const [name = 'S'] = positionals;
const problem = problemClass(CLASSES, name);
const checkpointEvery = wholeNumber('checkpoint-every', flags['checkpoint-every'], 0);

const world = await init();
const blocks = Array.from({ length: world.size }, (_, rank) => blockOf(problem.order, world.size, rank));
const layout = { counts: blocks.map(({ length }) => length) };
const { start, length } = blocks[world.rank];
const matrix = new MatrixRows(problem, blocks[world.rank]);

const whole = new Float64Array(problem.order);
const direction = whole.subarray(start, start + length);
const [x, z, residual, product] = Array.from({ length: 4 }, () => new Float64Array(length));
const total = new Float64Array(1);

function dot(a: Float64Array, b: Float64Array): number {
  let sum = 0;
  for (let i = 0; i < length; i++) sum += a[i] * b[i];
  total[0] = sum;
  world.allreduceSync(total, total, 'sum');
  return total[0];
}

function multiplyDirection(): void {
  world.allgatherSync(direction, whole, layout);
  matrix.multiply(whole, product);
}

/** Solves A z = x approximately, and gives the norm of what is left. */
function solve(): number {
  z.fill(0);
  residual.set(x);
  direction.set(x);
  let rho = dot(residual, residual);
  for (let step = 0; step < GRADIENT_STEPS; step++) {
    multiplyDirection();
    const alpha = rho / dot(direction, product);
    for (let i = 0; i < length; i++) {
      z[i] += alpha * direction[i];
      residual[i] -= alpha * product[i];
    }
    const previous = rho;
    rho = dot(residual, residual);
    for (let i = 0; i < length; i++) direction[i] = residual[i] + (rho / previous) * direction[i];
  }
  direction.set(z);
  multiplyDirection();
  for (let i = 0; i < length; i++) residual[i] = x[i] - product[i];
  return Math.sqrt(dot(residual, residual));
}

await world.barrier();
const began = performance.now();
// Under --recover, a rank that was killed runs from the top and then takes up its last checkpoint.
const saved = await restore<{ iteration: number; x: Float64Array; zeta: number; norm: number }>();
let { zeta, norm } = saved ?? { zeta: 0, norm: 0 };
if (saved) x.set(saved.x);
else x.fill(1);
for (let iteration = (saved?.iteration ?? 0) + 1; iteration <= ITERATIONS; iteration++) {
  norm = solve();
  zeta = problem.shift + 1 / dot(x, z);
  const scale = 1 / Math.sqrt(dot(z, z));
  for (let i = 0; i < length; i++) x[i] = scale * z[i];
  if (checkpointEvery > 0 && iteration % checkpointEvery === 0)
    await checkpoint({ iteration, x, zeta, norm });
}
const seconds = (performance.now() - began) / 1000;

await world.gather(x, whole, 0, layout);
if (world.rank === 0) {
  const error = Math.abs(zeta - problem.zeta);
  console.log(
    `cg: class ${name} on ${world.size} ranks, ${seconds.toFixed(3)} s, ${stats().retransmits} resends by rank 0`,
  );
  console.log(`cg: zeta ${zeta}, error ${error.toExponential(1)}, residual ${norm.toExponential(1)}`);
  if (!(error <= TOLERANCE)) throw new Error(`cg: the published zeta is ${problem.zeta}`);
  console.log(`cg: ok, the published zeta, digest ${digestOf(whole)}`);
}
