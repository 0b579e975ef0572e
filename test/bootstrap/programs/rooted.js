// What the ranks of a job with no launcher do once they have met, chosen by name.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { init } from 'hawser';

const [what] = process.argv.slice(2);
const alone = `import('hawser').then(({ init }) => init()).then(({ size }) => console.log('size', size))`;

if (what === 'family') {
  console.log(execFileSync(process.execPath, ['-e', alone], { encoding: 'utf8' }).trim());
  await once(new Worker(alone, { eval: true }), 'exit');
}
const joining = init();
console.log('starting');
const world = await joining;
console.log(`joined as ${world.rank} of ${world.size}`);
if (what === 'compute') for (;;);
if (what === 'stubborn') {
  process.on('SIGTERM', () => console.log('cleaning up'));
  console.log('listening');
  await world.recv(new Int32Array(1), 1 - world.rank);
}
if (what === 'pause') await once(process.stdin.resume(), 'end');
console.log('sum', world.allreduceValueSync(world.rank + 1, 'sum'));
