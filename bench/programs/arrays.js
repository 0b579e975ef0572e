// Times each row of bench/arrays.js, and prints the median of its repeats, in milliseconds.
import { init } from 'hawser';
import { median } from '../rounds.js';

const [rows, folder] = [JSON.parse(process.argv[2]), process.argv[3]];
const world = await init();

async function time({ call, shape, grid, file, repeats }) {
  const { coords } = await world.cartesian(grid);
  const edge = (step) =>
    shape.map((extent, axis) => Math.floor((extent * (coords[axis] + step)) / grid[axis]));
  const size = edge(1).map((end, axis) => end - edge(0)[axis]);
  const box = { shape, size, start: edge(0) };
  const data = new Float64Array(size.reduce((a, b) => a * b)).fill(world.rank);
  const times = [];
  for (let repeat = 0; repeat <= repeats; repeat++) {
    world.barrierSync();
    const start = performance.now();
    await world[call](`${folder}/${file}`, data, box);
    world.barrierSync();
    times.push(performance.now() - start);
  }
  return median(repeats > 0 ? times.slice(1) : times);
}

const results = [];
for (const row of rows) results.push(await time(row));
if (world.rank === 0) console.log(JSON.stringify(results));
