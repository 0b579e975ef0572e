// Runs every benchmark that suits the job's size, with validation, and prints a line of JSON for each row.
// With the argument `idle`, no call is made, so nothing arrives.
import { init } from 'hawser';
import { SYNCHRONISATIONS } from '../../../dist/lib/bench/benchmark.js';
import { benchmarks, whyNotOn } from '../../../dist/lib/bench/catalogue.js';
import { Measurement } from '../../../dist/lib/bench/measure.js';
import { ELEMENT_TYPES } from '../../../dist/lib/bench/pattern.js';

const CASES = [
  ['blocking', 'mpi_char', 0],
  ['promise', 'mpi_char', 5],
  ['blocking', 'mpi_int', 8],
  ['blocking', 'mpi_float', 100_000],
  ['promise', 'mpi_double', 100_000],
];

const world = await init();
const isIdle = process.argv[2] === 'idle';
for (const [name, benchmark] of Object.entries(benchmarks)) {
  if (whyNotOn(name, world.size) !== undefined) continue;
  for (const [form, type, size] of isIdle ? CASES.slice(2, 3) : CASES) {
    const bytes = benchmark.oneElement ? ELEMENT_TYPES[type].BYTES_PER_ELEMENT : size;
    for (const sync of benchmark.access ? SYNCHRONISATIONS : [undefined]) {
      const options = {
        iterations: 2,
        warmup: 0,
        window: 3,
        testCalls: size % 3,
        form,
        sync,
        validation: true,
      };
      const measurement = new Measurement(world, benchmark, options, type, benchmark.sizes ? bytes : 0);
      if (isIdle) measurement.loop.blocking = () => {};
      const row = await measurement.run(0);
      measurement.free();
      if (world.rank === 0) console.log(JSON.stringify({ name, sync, ...row }));
    }
  }
}
