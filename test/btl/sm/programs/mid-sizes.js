// Rank 0 streams messages a little too long to be eager. Rank 1 checks them, and prints how they came.
import assert from 'node:assert';
import { init, stats, waitAll, waitAllSync } from 'hawser';
import { fillPattern, hasPattern } from '../../../../dist/lib/bench/pattern.js';

const LENGTHS = [2 ** 16 + 1, 100_003, 2 ** 18, 300_000, 2 ** 20];
const ROUNDS = 80;

const comm = await init();
const buffers = LENGTHS.map((length) => new Uint8Array(length + 1).subarray(1));
for (let round = 0; round < ROUNDS; round++) {
  const seedOf = (index) => round * LENGTHS.length + index;
  if (comm.rank === 0) buffers.forEach((bytes, index) => fillPattern(bytes, seedOf(index)));
  const requests = buffers.map((bytes) => (comm.rank === 0 ? comm.isend(bytes, 1) : comm.irecv(bytes, 0)));
  await (round % 2 === 0 ? waitAllSync(requests) : waitAll(requests));
  assert(buffers.every((bytes, index) => hasPattern(bytes, seedOf(index))));
}
if (comm.rank === 1) console.log(JSON.stringify({ messages: ROUNDS * LENGTHS.length, gets: stats().gets }));
