// Passes a token round the ring. Rank 0 prints it, with its own descriptors and memory.
import { readdirSync } from 'node:fs';
import { init } from 'hawser';

const world = await init();
const { rank, size } = world;
const token = new Int32Array(1);
if (rank > 0) await world.recv(token, rank - 1);
token[0]++;
await world.send(token, (rank + 1) % size);
if (rank === 0) {
  await world.recv(token, size - 1);
  const descriptors = readdirSync('/proc/self/fd').length;
  console.log(
    JSON.stringify({ token: token[0], descriptors, megabytes: process.memoryUsage.rss() / 2 ** 20 }),
  );
}
