import { type Communicator, stats } from 'hawser';
import { checkPattern, pattern } from './pattern.js';
import { loadSubject } from './subject.js';

const ROUNDS = 20;

/** Passes short and long messages round a ring whose rank 1 is killed half way. Gives this rank's restarts. */
export default async function checkRecovery(world: Communicator): Promise<number> {
  const [{ maxSendSize }] = (await loadSubject()).records;
  const { rank, size } = world;
  const [next, previous] = [(rank + 1) % size, (rank + size - 1) % size];
  for (let round = 0; round < ROUNDS; round++) {
    if (rank === 1 && round === ROUNDS / 2 && stats().restarts === 0) process.kill(process.pid, 'SIGKILL');
    const into = new Uint8Array(round % 4 === 2 ? 2 * maxSendSize + 1 : 100);
    world.sendrecvSync(pattern(into.length, round * size + rank), next, into, previous);
    checkPattern(into, round * size + previous);
  }
  return stats().restarts;
}
