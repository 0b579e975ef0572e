// The job of bench/model-windows.js. For each argument CALL:BYTES:BURST, rank 0 prints the microseconds of one access.
import { init } from 'hawser';
import { currentFabric } from '../../test/support/model-adapter.js';

const WARM_UP_MS = 200;
const TIMED_MS = 100;

const rows = process.argv.slice(2).map((row) => row.split(':'));
const comm = await init();
const fabric = currentFabric();
const length = Math.max(...rows.map(([, bytes, burst]) => (bytes * burst) / 8));
const windows = {
  cpu: comm.windowSync(BigInt64Array, length),
  adapter: comm.windowSync(BigInt64Array, 1, { atomics: 'adapter' }),
};

function stepOf(call, bytes, burst) {
  if (call in windows) return () => windows[call].fetchAndOpSync(1n, 1, 0, 'sum');
  const array = new BigInt64Array(bytes / 8).fill(1n);
  return () => {
    for (let index = 0; index < burst; index++) windows.cpu[call](array, 1, index * array.length);
    windows.cpu.flushSync(1);
  };
}

/** An adapter copies on no CPU, so the time that the model takes to is left out. */
function time(step, forMs) {
  const { pausedNs } = fabric.counts();
  const start = performance.now();
  let [steps, ms] = [0, 0];
  for (let batch = 1; ms < forMs; steps += batch, batch *= 2, ms = performance.now() - start)
    for (let index = 0; index < batch; index++) step();
  return (1e3 * ms - (fabric.counts().pausedNs - pausedNs) / 1e3) / steps;
}

for (const [call, bytes, burst] of comm.rank === 0 ? rows : []) {
  const step = stepOf(call, Number(bytes), Number(burst));
  time(step, WARM_UP_MS);
  console.log(time(step, TIMED_MS) / burst);
}
for (const window of Object.values(windows)) window.freeSync();
