// Every kind of traffic, for traces and statistics. With "die", rank 1 is killed once, half way; with "fail", it throws.
import { setTimeout as sleep } from 'node:timers/promises';
import { ANY_SOURCE, init, stats, waitAll } from 'hawser';

const world = await init();
const { rank, size } = world;
const [next, previous] = [(rank + 1) % size, (rank + size - 1) % size];
const word = () => new Int32Array(1);

for (let round = 0; round < 300; round++) world.sendrecvSync(word(), next, word(), previous, 1);
await world.sendrecv(new Uint8Array(2 ** 20), next, new Uint8Array(2 ** 20), previous, 2);
if (process.argv[2] === 'die' && rank === 1 && stats().restarts === 0) process.kill(process.pid, 'SIGKILL');
if (process.argv[2] === 'fail') {
  if (rank === 0)
    await Promise.all([
      world.recv(word(), 1, 4),
      sleep(200).then(() => world.send(word(), 1, 4, { mode: 'synchronous' })),
    ]);
  await world.recv(word(), 0, 4);
  await sleep(200);
  throw new Error('as asked');
}

// More at once than there are lanes, taken in another order.
const tags = Array.from({ length: 50 }, (_, index) => 100 + index);
const receives = tags.toReversed().map((tag) => world.irecv(word(), ANY_SOURCE, tag));
await waitAll([...receives, ...tags.map((tag) => world.isend(word(), next, tag))]);

world.irecv(word(), previous, 3).cancel();
await world.allreduceValue(rank, 'sum');
await world.barrier();
