// Prints rank 0's resident megabytes at rest after each given number of small messages.
import { setTimeout } from 'node:timers/promises';
import { init } from 'hawser';

const comm = await init();
const data = new Float64Array(1);
const peer = 1 - comm.rank;
for (const messages of process.argv.slice(2)) {
  for (let sent = 0; sent < Number(messages); sent += 2) {
    if (comm.rank === 0) await comm.send(data, peer);
    await comm.recv(data, peer);
    if (comm.rank === 1) await comm.send(data, peer);
  }
  await setTimeout(100);
  if (comm.rank === 0) console.log(process.memoryUsage.rss() / 1e6);
  await comm.barrier();
}
