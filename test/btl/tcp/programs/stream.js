// Two ranks swap checked messages until rank 0's stdin ends. A line there is an order for the next round:
// "idle" waits for another line, and "compute MS" has rank 1 compute while rank 0 fills its window.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { init, stats, waitAll } from '../../../../dist/lib/index.js';
import { checkPattern, pattern } from '../../../support/pattern.js';

const SIZES = [2 ** 20, 8, 70_001, 3000];
const STOP = -1;
const comm = await init();
const other = 1 - comm.rank;
const orders = [];
if (comm.rank === 0) {
  createInterface({ input: process.stdin })
    .on('line', (line) => orders.push(line))
    .on('close', () => orders.push('stop'));
}

function report(round, state) {
  console.log(JSON.stringify({ rank: comm.rank, pid: process.pid, round, state, ...stats() }));
}

/** Tells rank 1 how long to compute, or to stop. */
async function agree(round) {
  const plan = new Int32Array(1);
  if (comm.rank === 0) {
    const [order, ms = 0] = orders.shift()?.split(' ') ?? [];
    if (order === 'idle') report(round, 'idle');
    while (order === 'idle' && orders.length === 0) await sleep(10);
    plan[0] = order === 'stop' ? STOP : Number(ms);
  }
  await (comm.rank === 0 ? comm.send(plan, 1, 1, { mode: 'synchronous' }) : comm.recv(plan, 0, 1));
  return plan[0];
}

async function compute(round, ms) {
  const [count, size] = [200, 60_000];
  if (comm.rank === 0)
    return waitAll(Array.from({ length: count }, (_, id) => comm.isend(pattern(size, id), 1, 2)));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  const into = new Uint8Array(size);
  for (let id = 0; id < count; id++) {
    await comm.recv(into, 0, 2);
    checkPattern(into, id);
  }
  report(round, 'computed');
}

for (let round = 0; ; round++) {
  const plan = await agree(round);
  if (plan === STOP) break;
  if (plan > 0) await compute(round, plan);
  for (const size of SIZES) {
    const into = new Uint8Array(size);
    await comm.sendrecv(pattern(size, round + comm.rank), other, into, other);
    checkPattern(into, round + other);
  }
  report(round, 'running');
}
