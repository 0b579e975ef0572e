// NAS EP: Gaussian pairs from one random stream, which each rank enters at its own place.
//   hawser run -n 4 examples/ep.ts [S|W|A]
import { init } from 'hawser';
import { blockOf } from './support/blocks.js';
import { digestOf } from './support/digest.js';
import { NasRandom } from './support/nas-random.js';
import { problemClass } from './support/options.js';

const CLASSES = {
  S: { pairs: 2 ** 24, sums: [-3.24783465203474e3, -6.958407078382297e3] },
  W: { pairs: 2 ** 25, sums: [-2.863319731645753e3, -6.320053679109499e3] },
  A: { pairs: 2 ** 28, sums: [-4.295875165629892e3, -1.580732573678431e4] },
};
const SEED = 271828183;
const RELATIVE_TOLERANCE = 1e-8;

/** Marsaglia's polar method. Counts each pair in the square ring that it falls in. */
function tally(random: NasRandom, pairs: number, sums: Float64Array, rings: Float64Array): void {
  for (let pair = 0; pair < pairs; pair++) {
    const u = 2 * random.next() - 1;
    const v = 2 * random.next() - 1;
    const square = u * u + v * v;
    if (square > 1) continue;
    const scale = Math.sqrt((-2 * Math.log(square)) / square);
    sums[0] += u * scale;
    sums[1] += v * scale;
    rings[Math.floor(scale * Math.max(Math.abs(u), Math.abs(v)))]++;
  }
}

const [name = 'S'] = process.argv.slice(2);
const problem = problemClass(CLASSES, name);
const world = await init();

const { start, length } = blockOf(problem.pairs, world.size, world.rank);
const random = new NasRandom(SEED);
random.skip(2 * start);
const [sums, rings] = [new Float64Array(2), new Float64Array(10)];
tally(random, length, sums, rings);
await Promise.all([world.reduce(sums, sums, 'sum'), world.reduce(rings, rings, 'sum')]);

if (world.rank === 0) {
  console.log(`ep: class ${name} on ${world.size} ranks, ${rings.reduce((a, b) => a + b)} Gaussian pairs`);
  console.log(`ep: sums ${sums.join(' ')}, rings ${rings.join(' ')}`);
  if (!problem.sums.every((sum, axis) => Math.abs(sums[axis] / sum - 1) <= RELATIVE_TOLERANCE)) {
    throw new Error(`ep: the published sums are ${problem.sums.join(' ')}`);
  }
  console.log(`ep: ok, the published sums, digest ${digestOf(sums)}`);
}
