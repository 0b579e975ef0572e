// Prints the one-way latency, in microseconds, of 8-byte messages with named sources.
//   ping-pong.js blocking|awaited SECONDS
import { init } from 'hawser';

const BATCH = 5000;
const [form, seconds] = process.argv.slice(2);
const world = await init();
const peer = 1 - world.rank;
const buffer = new Float64Array(1);

function blocking() {
  for (let round = 0; round < BATCH; round++) {
    if (peer === 1) world.sendSync(buffer, peer);
    world.recvSync(buffer, peer, 0);
    if (peer === 0) world.sendSync(buffer, peer);
  }
}

async function awaited() {
  for (let round = 0; round < BATCH; round++) {
    if (peer === 1) await world.send(buffer, peer);
    await world.recv(buffer, peer, 0);
    if (peer === 0) await world.send(buffer, peer);
  }
}

const batches = [];
const end = performance.now() + 1000 * seconds;
do {
  const began = performance.now();
  await { blocking, awaited }[form]();
  batches.push(performance.now() - began);
} while (await world.bcastValue(performance.now() < end));

// The first half warms the JIT. The mean of the rest includes the log's spilling to disk.
const warm = batches.slice(batches.length >> 1);
if (world.rank === 0) console.log((1000 * warm.reduce((sum, ms) => sum + ms)) / (warm.length * 2 * BATCH));
