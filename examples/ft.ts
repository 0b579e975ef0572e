// NAS FT: diffusion solved by 3-D Fourier transforms. Ranks form a 2-D grid, and each holds a pencil of the array.
//   hawser run -n 4 examples/ft.ts [S|W] [--checkpoint-every STEPS]
import { parseArgs } from 'node:util';
import { checkpoint, type Communicator, init, restore, type Section, stats, subarray } from 'hawser';
import { blockOf } from './support/blocks.js';
import { digestOf } from './support/digest.js';
import { fft } from './support/fft.js';
import { NasRandom } from './support/nas-random.js';
import { problemClass, wholeNumber } from './support/options.js';

/** Dimensions as z, y, x, and the published checksum of each step. */
const CLASSES = {
  S: {
    points: [64, 64, 64],
    re: [554.6087004964, 554.6385409189, 554.6148406171, 554.5423607415, 554.4255039624, 554.2683411902],
    im: [484.5363331978, 486.5304269511, 488.3910722336, 490.1273169046, 491.7475857993, 493.2597244941],
  },
  W: {
    points: [32, 128, 128],
    re: [567.3612178944, 563.1436885271, 559.402408997, 556.069804702, 553.089899125, 550.4159734538],
    im: [529.3246849175, 528.2149986629, 527.0996558037, 526.0027904925, 524.9400845633, 523.9212247086],
  },
};
const STEPS = 6;
const TOLERANCE = 1e-12;

const { positionals, values: flags } = parseArgs({
  allowPositionals: true,
  options: { 'checkpoint-every': { type: 'string', default: '0' } },
});
const [name = 'S'] = positionals;
const { points, ...published } = problemClass(CLASSES, name);
const [nz, ny, nx] = points;
const checkpointEvery = wholeNumber('checkpoint-every', flags['checkpoint-every'], 0);

/** A box of the array that is whole along `axis`. Each other axis is cut among the ranks of its communicator. */
class Pencil {
  readonly start: number[];
  /** The last dimension is (re, im). */
  readonly shape: number[];
  readonly data: Float64Array;
  private readonly axis: number;

  constructor(cuts: (Communicator | undefined)[]) {
    const blocks = cuts.map((comm, axis) => blockOf(points[axis], comm?.size ?? 1, comm?.rank ?? 0));
    this.axis = cuts.indexOf(undefined);
    this.start = blocks.map(({ start }) => start);
    this.shape = [...blocks.map(({ length }) => length), 2];
    this.data = new Float64Array(this.shape.reduce((a, b) => a * b));
  }

  transform(sign: 1 | -1): void {
    const stride = this.shape.slice(this.axis + 1).reduce((a, b) => a * b);
    fft(this.data, points[this.axis], stride, sign);
  }

  /** The pencil, cut across its whole axis. */
  parts(count: number): Section[] {
    const { data, shape, axis } = this;
    return Array.from({ length: count }, (_, part) => {
      const { start, length } = blockOf(shape[axis], count, part);
      return subarray(data, { shape, start: [0, 0, 0, 0].with(axis, start), size: shape.with(axis, length) });
    });
  }

  /** Visits each point, with its place in `data` and in the whole array. */
  forEach(visit: (at: number, z: number, y: number, x: number) => void): void {
    const { start, shape } = this;
    for (let z = 0, at = 0; z < shape[0]; z++) {
      for (let y = 0; y < shape[1]; y++) {
        for (let x = 0; x < shape[2]; x++, at += 2) visit(at, start[0] + z, start[1] + y, start[2] + x);
      }
    }
  }
}

const world = await init();
const grid = await world.cartesian([0, 0]);
const column = await grid.subgrid([true, false]);
const row = await grid.subgrid([false, true]);
const alongX = new Pencil([column, row, undefined]);
const alongY = new Pencil([column, undefined, row]);
const alongZ = new Pencil([undefined, column, row]);

function transpose(comm: Communicator, from: Pencil, to: Pencil): void {
  comm.alltoallSync(from.parts(comm.size), to.parts(comm.size));
}

function firstSpectrum(): Float64Array {
  const random = new NasRandom(314159265);
  let drawn = 0;
  alongX.forEach((at, z, y, x) => {
    const index = 2 * ((z * ny + y) * nx + x);
    random.skip(index - drawn);
    alongX.data[at] = random.next();
    alongX.data[at + 1] = random.next();
    drawn = index + 2;
  });
  alongX.transform(1);
  transpose(row, alongX, alongY);
  alongY.transform(1);
  transpose(column, alongY, alongZ);
  alongZ.transform(1);
  return alongZ.data.slice();
}

/** Leaves the field at `step` in `alongX`. */
function evolve(spectrum: Float64Array, step: number): void {
  const [decayZ, decayY, decayX] = points.map((length) =>
    Float64Array.from({ length }, (_, k) =>
      Math.exp(-4e-6 * (Math.PI * Math.min(k, length - k)) ** 2 * step),
    ),
  );
  alongZ.forEach((at, z, y, x) => {
    const factor = (decayZ[z] * decayY[y] * decayX[x]) / (nx * ny * nz);
    alongZ.data[at] = factor * spectrum[at];
    alongZ.data[at + 1] = factor * spectrum[at + 1];
  });
  alongZ.transform(-1);
  transpose(column, alongZ, alongY);
  alongY.transform(-1);
  transpose(row, alongY, alongX);
  alongX.transform(-1);
}

function checksum(): Float64Array {
  const { data, start, shape } = alongX;
  const sum = new Float64Array(2);
  for (let j = 1; j <= 1024; j++) {
    const [z, y] = [((5 * j) % nz) - start[0], ((3 * j) % ny) - start[1]];
    if (z < 0 || z >= shape[0] || y < 0 || y >= shape[1]) continue;
    const at = 2 * ((z * shape[1] + y) * nx + (j % nx));
    sum[0] += data[at];
    sum[1] += data[at + 1];
  }
  world.allreduceSync(sum, sum, 'sum');
  return sum;
}

const began = performance.now();
// Under --recover, a rank that was killed runs from the top and then takes up its last checkpoint.
const saved = await restore<{ spectrum: Float64Array; errors: number[] }>();
const { spectrum, errors } = saved ?? { spectrum: firstSpectrum(), errors: [] };
for (let step = errors.length + 1; step <= STEPS; step++) {
  evolve(spectrum, step);
  const [re, im] = checksum();
  errors.push(Math.hypot(re - published.re[step - 1], im - published.im[step - 1]) / Math.hypot(re, im));
  // The digest needs the last field, which no checkpoint holds.
  if (checkpointEvery > 0 && step % checkpointEvery === 0 && step < STEPS)
    await checkpoint({ spectrum, errors });
}
const seconds = (performance.now() - began) / 1000;

const digests = await world.gatherValue(digestOf(alongX.data));
if (digests) {
  const error = Math.max(...errors);
  console.log(
    `ft: class ${name} on ${grid.dims.join(' x ')} ranks, ${seconds.toFixed(3)} s, ${stats().retransmits} resends by rank 0`,
  );
  console.log(`ft: ${errors.length} checksums, relative error ${error.toExponential(1)}`);
  if (!(error <= TOLERANCE)) throw new Error('ft: the checksums are not the published ones');
  console.log(`ft: ok, the published checksums, digest ${digestOf(Buffer.from(digests.join()))}`);
}
