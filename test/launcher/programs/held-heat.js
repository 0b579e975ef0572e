// The heat example. While the file `hold` exists, it waits at step 150 until it is asked to stop.
import { existsSync } from 'node:fs';
import { init } from 'hawser';
import 'hawser/register';

const world = await init();
const ask = world.stopRequestedSync.bind(world);
let calls = 0;
world.stopRequestedSync = () => {
  if (++calls === 15 && world.allreduceValueSync(Number(existsSync('hold')), 'max') === 1) {
    console.log('held', process.pid, process.ppid);
    while (!ask()) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  }
  return ask();
};
await import('../../../examples/heat.ts');
