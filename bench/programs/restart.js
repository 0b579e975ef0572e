// Rank 1 kills itself after a checkpoint. Rank 0 prints the seconds until it hears from rank 1's next process.
import { checkpoint, init, restore, stats } from 'hawser';

const world = await init();
const nothing = new Uint8Array(0);
if (world.rank === 0) {
  await world.recv(nothing, 1);
  const began = performance.now();
  await world.send(nothing, 1);
  await world.recv(nothing, 1);
  console.log((performance.now() - began) / 1000);
} else {
  if ((await restore()) === undefined) await checkpoint({ field: new Float64Array(2 ** 20) });
  await world.send(nothing, 0);
  await world.recv(nothing, 0);
  if (stats().restarts === 0) process.kill(process.pid, 'SIGKILL');
  await world.send(nothing, 0);
}
