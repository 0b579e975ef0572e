// Work stealing. Each rank has a block of tasks and a counter of those taken. When its own run out, it takes from the others'.
// A task is a row of the Mandelbrot set, so the middle blocks cost the most. With --late, that rank starts after the rest have finished.
//   hawser run -n 4 examples/steal.ts [--tasks 1000] [--late RANK]
import { parseArgs } from 'node:util';
import { init } from 'hawser';
import { blockOf } from './support/blocks.js';
import { wholeNumber } from './support/options.js';

const { values: flags } = parseArgs({
  options: { tasks: { type: 'string', default: '1000' }, late: { type: 'string' } },
});
const tasks = wholeNumber('tasks', flags.tasks, 1);
const late = flags.late === undefined ? undefined : wholeNumber('late', flags.late, 0);
const COLUMNS = 1000;
const MAX_STEPS = 500;

function pointsInside(row: number): number {
  const im = (2.5 * (row + 0.5)) / tasks - 1.25;
  let inside = 0;
  for (let column = 0; column < COLUMNS; column++) {
    const re = (2.5 * (column + 0.5)) / COLUMNS - 2;
    let [x, y, steps] = [0, 0, 0];
    for (; steps < MAX_STEPS && x * x + y * y <= 4; steps++) {
      const nextX = x * x - y * y + re;
      y = 2 * x * y + im;
      x = nextX;
    }
    if (steps === MAX_STEPS) inside++;
  }
  return inside;
}

const world = await init();
if (late !== undefined && late >= world.size)
  throw new Error(`--late takes a rank below ${world.size}, not ${late}`);
const taken = await world.window(Int32Array, 1);
const timesDone = new Int32Array(tasks);
let [inside, stolen] = [0, 0];

// A thief on another host is answered at the owner's next call, and so waits for one task at most.
function work(): void {
  for (let distance = 0; distance < world.size; distance++) {
    const owner = (world.rank + distance) % world.size;
    const { start, length } = blockOf(tasks, world.size, owner);
    for (let index; (index = taken.fetchAndOpSync(1, owner, 0, 'sum')) < length;) {
      inside += pointsInside(start + index);
      timesDone[start + index]++;
      if (owner !== world.rank) stolen++;
    }
  }
}

if (world.rank !== late) work();
await world.barrier();
if (world.rank === late) work();
await taken.free();

const totals = Float64Array.of(inside, stolen);
await Promise.all([world.reduce(totals, totals, 'sum'), world.reduce(timesDone, timesDone, 'sum')]);
if (world.rank === 0) {
  console.log(`steal: ${totals[0]} points inside; ${totals[1]} tasks stolen among ${world.size} ranks`);
  const wrong = timesDone.findIndex((times) => times !== 1);
  if (wrong >= 0) throw new Error(`steal: task ${wrong} was done ${timesDone[wrong]} times`);
  console.log(`steal: ok, each of ${tasks} tasks done once`);
}
