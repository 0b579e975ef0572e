import { existsSync, writeFileSync } from 'node:fs';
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

  /** Counts the polls of 500 round trips, made by `test` or by `iprobe`. */
  polling(comm, how) {
    const [other, cell] = [1 - comm.rank, new Int32Array(1)];
    let polls = 0;
    for (let trip = 0; trip < 1000; trip++) {
      if (trip % 2 === comm.rank) comm.sendSync(cell, other);
      else if (how === 'test') for (const request = comm.irecv(cell, other); !request.test();) polls++;
      else {
        while (!comm.iprobe(other)) polls++;
        comm.recvSync(cell, other);
      }
    }
    return polls;
  },

  /** The sender makes no call until the receiver says, by a file, that it has the whole message. */
  alone(comm, flagFile) {
    const data = new Float64Array(2 ** 19).fill(comm.rank === 0 ? 7 : 0);
    comm.barrierSync();
    if (comm.rank === 1) {
      comm.recvSync(data, 0);
      writeFileSync(flagFile, '');
      return data.every((value) => value === 7);
    }
    const request = comm.isend(data, 1);
    for (const giveUpAt = Date.now() + 60_000; !existsSync(flagFile) && Date.now() < giveUpAt;);
    const finished = existsSync(flagFile);
    request.waitSync();
    return finished;
  },

  async idle(comm) {
    await comm.barrier();
    const cpuMs = cpuMeter();
    if (comm.rank === 0) await sleep(5000);
    await (comm.rank === 1 ? comm.barrierSync() : comm.barrier());
    return cpuMs();
  },
});
