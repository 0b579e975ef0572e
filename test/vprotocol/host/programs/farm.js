// A master hands jobs to whichever worker answers first. Each worker's account must agree with the master's.
//   farm.js JOBS sync|async [CHECKPOINT_EVERY] [JOB_AT_WHICH_THE_FIRST_MASTER_STOPS]
import assert from 'node:assert/strict';
import { ANY_SOURCE, checkpoint, init, restore, stats } from 'hawser';

const jobs = Number(process.argv[2]);
const suffix = process.argv[3] === 'sync' ? 'Sync' : '';
const every = Number(process.argv[4] ?? Infinity);
const stopAt = Number(process.argv[5]);
const world = await init();
const call = (name, ...args) => world[name + suffix](...args);
const fold = (sum, job) => (Math.imul(sum, 31) + job) | 0;
const slot = new Int32Array(1);
let account;

if (world.rank === 0) {
  const state = (await restore()) ?? { job: 0, sums: new Array(world.size).fill(0) };
  while (state.job < jobs + world.size - 1) {
    const { source } = await call('recv', slot, ANY_SOURCE);
    assert.equal(slot[0], state.sums[source], `rank ${source} has had other jobs than the master gave it`);
    const job = ++state.job <= jobs ? state.job : 0;
    if (job > 0) state.sums[source] = fold(state.sums[source], job);
    if (job > 0 && job % 10 === 0) console.log(`job ${job} to ${source}`);
    await call('send', Int32Array.of(job), source);
    if (state.job === stopAt && stats().restarts === 0) process.kill(process.pid, 'SIGSTOP');
    if (state.job % every === 0) await checkpoint(state);
  }
  account = state.sums;
} else {
  account = (await restore()) ?? { sum: 0, tenths: [], count: 0 };
  for (;;) {
    await call('send', Int32Array.of(account.sum), 0);
    await call('recv', slot, 0);
    if (slot[0] === 0) break;
    account.sum = fold(account.sum, slot[0]);
    if (slot[0] % 10 === 0) account.tenths.push(`job ${slot[0]} to ${world.rank}`);
    if (++account.count % every === 0) await checkpoint(account);
  }
}

const [sums, ...workers] = (await world.gatherValue(account)) ?? [];
if (world.rank === 0) {
  assert.deepEqual(
    workers.map(({ sum }) => sum),
    sums.slice(1),
  );
  console.log(JSON.stringify(workers.flatMap(({ tenths }) => tenths)));
}
