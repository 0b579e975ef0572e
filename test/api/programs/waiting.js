import { setTimeout as sleep } from 'node:timers/promises';
import { cpuMeter, play } from './scene.js';

await play({
  async barriers(comm) {
    await comm.barrier();
    const cpuMs = cpuMeter();
    for (let count = 0; count < 5000; count++) comm.barrierSync();
    for (let count = 0; count < 5000; count++) await comm.barrier();
    return cpuMs();
  },

  async idle(comm) {
    await comm.barrier();
    const cpuMs = cpuMeter();
    if (comm.rank === 0) await sleep(5000);
    await (comm.rank === 1 ? comm.barrierSync() : comm.barrier());
    return cpuMs();
  },
});
