import { setTimeout as sleep } from 'node:timers/promises';
import { alloc, stats } from 'hawser';
import { checkPattern, fillPattern } from '../../support/pattern.js';
import { play } from './scene.js';

await play({
  async reuse(comm, maxDelayMs) {
    const buffers = Array.from({ length: 24 }, () => alloc(Uint8Array, 1 << 19));
    for (const [id, buffer] of buffers.entries()) {
      if (comm.rank === 0) comm.sendSync(fillPattern(buffer, id), 1);
      else comm.recvSync(buffer, 0);
      checkPattern(buffer, id);
      fillPattern(buffer, 100);
    }
    // By the barrier, every put that was held back has been made.
    await sleep(2 * maxDelayMs);
    await comm.barrier();
    for (const buffer of buffers) checkPattern(buffer, 100, 'a buffer that the program had taken back');
    return stats();
  },
});
