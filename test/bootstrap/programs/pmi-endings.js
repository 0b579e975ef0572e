// Ways for rank 1 of three to end, chosen by name, while the others wait for it.
import { abort, init } from 'hawser';

const world = await init();
const word = new Int32Array([41]);
const ending = process.argv[2];

if (world.rank === 1) {
  if (ending === 'abort') abort(7);
  if (ending === 'throw') throw new Error('rank 1 fails as asked');
  world.sendSync(word, 0);
  process.exit(0);
} else if (ending === 'leave') {
  if (world.rank === 0) world.recvSync(word.fill(0), 1);
  // Rank 0 has heard from rank 1, and rank 2 has not.
  const error = await world.recv(word, 1).catch((error) => error);
  console.log(`rank ${world.rank} has ${word[0]}, then ${error.code}`);
} else {
  world.recvSync(word, 1);
}
