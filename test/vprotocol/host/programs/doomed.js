// Runs another program, and kills ranks in the middle of its sends.
//   doomed.js PLAN PROGRAM [ARGS...]     PLAN is JSON: for each rank, the send at which each incarnation dies
import { resolve } from 'node:path';
import { init, stats } from 'hawser';

const plan = JSON.parse(process.argv.splice(2, 1)[0]);
const [program] = process.argv.splice(2, 1);
if (program.endsWith('.ts')) await import('hawser/register');

const world = await init();
const { pml } = world.member.stack;
let left = plan[world.rank]?.[stats().restarts] ?? Infinity;
const send = pml.send.bind(pml);
pml.send = (...args) => {
  const request = send(...args);
  if (--left === 0) process.kill(process.pid, 'SIGKILL');
  return request;
};
await import(resolve(program));
