// The heat equation on a plate, cut into tiles over a grid of ranks that exchange halos at every step.
//   hawser run -n 4 examples/heat.ts [--size 256] [--steps 1000] [--picture FILE] [--field FILE.npy] [--skip-check]
// Under --recover it takes [--checkpoint-every STEPS]. With a --checkpoint-dir it saves and stops on SIGTERM or SIGUSR1,
// also saves [--save-every STEPS], and goes on under --resume:
//   hawser run -n 4 --checkpoint-dir saved --resume examples/heat.ts --steps 1000000 --skip-check
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import {
  type CartesianCommunicator,
  checkpoint,
  checkpointJob,
  init,
  restore,
  stats,
  subarray,
} from 'hawser';
import { type Block, blockOf } from './support/blocks.js';
import { digestOf } from './support/digest.js';
import { wholeNumber } from './support/options.js';
import { heatMap } from './support/png.js';

const { values: flags } = parseArgs({
  options: {
    size: { type: 'string', default: '256' },
    steps: { type: 'string', default: '1000' },
    picture: { type: 'string', default: join(tmpdir(), `hawser-heat-${process.getuid?.()}.png`) },
    field: { type: 'string' },
    'skip-check': { type: 'boolean' },
    'checkpoint-every': { type: 'string', default: '0' },
    'save-every': { type: 'string', default: '0' },
  },
});
const size = wholeNumber('size', flags.size, 1);
const steps = wholeNumber('steps', flags.steps, 0);
const checkpointEvery = wholeNumber('checkpoint-every', flags['checkpoint-every'], 0);
const saveEvery = wholeNumber('save-every', flags['save-every'], 0);
// With nowhere to save, a signal may as well end the job at once.
const canSave = Boolean(process.env.HAWSER_CHECKPOINT_DIR);

/** How many steps pass before the ranks ask again whether to stop. */
const ASK_EVERY = 10;
/** The scheme is stable up to 0.25. */
const DIFFUSION = 0.2;
/** Centre and radius, as fractions of the plate. They straddle the tiles' borders. */
const HOT_SPOTS = [
  [0.42, 0.4, 0.2],
  [0.72, 0.68, 0.13],
  [0.25, 0.78, 0.09],
];

/** One rank's part of the plate, inside a border of halo cells. At the plate's edge the halo stays cold. */
class Tile {
  readonly rows: Block;
  readonly columns: Block;
  field: Float64Array;
  private next: Float64Array;
  private readonly pitch: number;

  constructor(private readonly grid: CartesianCommunicator) {
    [this.rows, this.columns] = grid.coords.map((coord, axis) => blockOf(size, grid.dims[axis], coord));
    this.pitch = this.columns.length + 2;
    this.field = new Float64Array((this.rows.length + 2) * this.pitch);
    this.next = this.field.slice();
    for (let row = 0; row < this.rows.length; row++) {
      for (let column = 0; column < this.columns.length; column++) {
        const [y, x] = [(this.rows.start + row) / size, (this.columns.start + column) / size];
        const hot = HOT_SPOTS.some(([atY, atX, radius]) => Math.hypot(y - atY, x - atX) < radius);
        this.field[(row + 1) * this.pitch + column + 1] = hot ? 1 : 0;
      }
    }
  }

  step(): void {
    const { field, next, pitch } = this;
    this.grid.exchangeHaloSync(field, { shape: [this.rows.length + 2, pitch] });
    for (let row = 1; row <= this.rows.length; row++) {
      for (let at = row * pitch + 1, end = at + this.columns.length; at < end; at++) {
        const around = field[at - 1] + field[at + 1] + field[at - pitch] + field[at + pitch];
        next[at] = field[at] + DIFFUSION * (around - 4 * field[at]);
      }
    }
    [this.field, this.next] = [next, field];
  }

  /** Writes the whole plate as one NumPy file, each rank its own cells. */
  write(path: string): Promise<void> {
    const { rows, columns } = this;
    const cells = [rows.length, columns.length];
    const inner = subarray(this.field, { shape: [rows.length + 2, this.pitch], start: [1, 1], size: cells });
    return this.grid.writeArray(path, inner, {
      shape: [size, size],
      start: [rows.start, columns.start],
      size: cells,
    });
  }

  /** The whole plate, at rank 0. */
  gather(): Float64Array | undefined {
    const tiles = this.grid.gatherValueSync({ rows: this.rows, columns: this.columns, field: this.field });
    if (!tiles) return undefined;
    const plate = new Float64Array(size * size);
    for (const { rows, columns, field } of tiles) {
      for (let row = 0; row < rows.length; row++) {
        const start = (row + 1) * (columns.length + 2) + 1;
        plate.set(field.subarray(start, start + columns.length), (rows.start + row) * size + columns.start);
      }
    }
    return plate;
  }
}

const world = await init();
const grid = await world.cartesian([0, 0]);
if (size < grid.dims[0]) throw new Error(`--size must be at least ${grid.dims[0]} on ${world.size} ranks`);
const alone = await (await world.split(world.rank === 0 ? 0 : undefined))?.cartesian([1, 1]);

const tile = new Tile(grid);
// A job that resumes, like a rank that was killed, runs from the top and then takes up what it last saved.
const saved = await restore<{ step: number; field: Float64Array }>();
if (saved && (saved.field.length !== tile.field.length || saved.step > steps))
  throw new Error(`heat: what was saved, at step ${saved.step}, does not fit this --size and --steps`);
if (saved) tile.field = saved.field;
if (saved && world.rank === 0 && stats().restarts === 0)
  console.log(`heat: resuming after step ${saved.step}`);

for (let step = (saved?.step ?? 0) + 1; step <= steps; step++) {
  tile.step();
  const state = { step, field: tile.field };
  if (canSave && step % ASK_EVERY === 0 && world.stopRequestedSync()) {
    await checkpointJob(state);
    if (world.rank === 0) console.log(`heat: stopped and saved after step ${step}`);
    process.exit(0);
  }
  if (saveEvery > 0 && step % saveEvery === 0) await checkpointJob(state);
  else if (checkpointEvery > 0 && step % checkpointEvery === 0) await checkpoint(state);
}
if (flags.field) await tile.write(flags.field);
const plate = tile.gather();

if (plate && alone) {
  const digest = digestOf(plate);
  writeFileSync(flags.picture, heatMap(plate, size));
  console.log(`heat: ${size} x ${size} cells, ${steps} steps, on ${grid.dims.join(' x ')} ranks`);
  console.log(`heat: picture in ${flags.picture}${flags.field ? `, field in ${flags.field}` : ''}`);
  if (flags['skip-check']) console.log(`heat: done, digest ${digest}`);
  else {
    const whole = new Tile(alone);
    for (let step = 0; step < steps; step++) whole.step();
    const expected = digestOf(whole.gather()!);
    if (digest !== expected) throw new Error(`heat: the result is ${digest}, but one rank gives ${expected}`);
    console.log(`heat: ok, the same bits as on one rank, digest ${digest}`);
  }
}
