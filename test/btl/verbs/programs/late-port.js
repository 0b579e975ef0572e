// Guest b's eth1 is down at the start. Rank 1 brings it up once traffic has gone over the device that the argument names.
import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { init, stats } from 'hawser';
import { checkPattern, pattern } from '../../../support/pattern.js';

const comm = await init();
const other = 1 - comm.rank;
const sentOn = (device) => stats().rails.find((rail) => rail.device === device)?.bytesSent ?? 0;

function swapUntilBothUse(device) {
  const into = new Uint8Array(200_000);
  const [mine, theirs] = [new Uint8Array(1), new Uint8Array(1)];
  while (!mine[0] || !theirs[0]) {
    comm.sendrecvSync(pattern(into.length, comm.rank), other, into, other);
    checkPattern(into, other);
    mine[0] = sentOn(device) > 0;
    comm.sendrecvSync(mine, other, theirs, other);
  }
}

swapUntilBothUse(process.argv[2]);
// Each rank keeps the other waiting, so that it is asked for news on every rail, and then leaves time for any news of them.
for (const sleeper of [0, 1]) {
  if (comm.rank === sleeper) execSync('sleep 1');
  comm.barrierSync();
}
await sleep(500);
assert.equal(sentOn('rxe1'), 0);
comm.barrierSync();
if (comm.rank === 1) {
  console.error('plugging in');
  execSync('ip link set eth1 up');
}
swapUntilBothUse('rxe1');
