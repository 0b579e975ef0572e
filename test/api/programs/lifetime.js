import { setTimeout as sleep } from 'node:timers/promises';
import { finalize, finalizeSync } from 'hawser';
import { checkPattern, pattern } from '../../support/pattern.js';
import { outcomeOf, play, report } from './scene.js';

const SIZES = [8, 3000, 1 << 20];
const cell = () => new Int32Array(1);

await play({
  async sendsThenExits(comm) {
    if (comm.rank === 0) {
      for (const [tag, size] of SIZES.entries()) {
        comm.sendSync(pattern(size, tag), 1, tag, { mode: size > 4096 ? 'buffered' : 'standard' });
      }
      process.exit(0);
    }
    await sleep(300);
    for (const [tag, size] of comm.rank === 1 ? SIZES.entries() : []) {
      const into = new Uint8Array(size);
      await comm.recv(into, 0, tag);
      checkPattern(into, tag);
    }
    await sleep(100);
    await comm.sendrecv(cell(), 3 - comm.rank, cell(), 3 - comm.rank);
    return 'went on';
  },

  async waitsOnLeaver(comm) {
    if (comm.rank === 0) process.exit(0);
    const attempts = [
      () => comm.recv(cell(), 0),
      () => comm.recvSync(cell(), 0),
      () => comm.recv(cell()),
      () => comm.probe(0),
      () => comm.send(cell(), 0, 0, { mode: 'synchronous' }),
      () => comm.sendSync(new Uint8Array(1 << 20), 0),
      () => comm.barrier(),
    ];
    const outcomes = [];
    for (const attempt of attempts) outcomes.push(await outcomeOf(attempt));
    report(comm, outcomes);
    await comm.recv(cell(), 0);
  },

  /** Nothing but Hawser's own promise holds rank 1's event loop open. */
  async staysForPromise(comm) {
    if (comm.rank === 1) return (await comm.recv(cell(), 0)).bytes;
    await sleep(300);
    return comm.send(cell(), 1);
  },

  async endsWithSendPending(comm) {
    const data = pattern(1 << 20, 1);
    if (comm.rank === 0) return void comm.isend(data, 1);
    await sleep(300);
    await comm.recv(data.fill(0), 0);
    checkPattern(data, 1);
    return 'arrived';
  },

  async endsWithReceivePending(comm) {
    comm.irecv(cell(), 1 - comm.rank);
    return 'ended';
  },

  async endsWithMessageUnread(comm) {
    await comm.send(cell(), 1 - comm.rank);
    await comm.barrier();
    return 'ended';
  },

  async buffersASend(comm) {
    if (comm.rank === 0) return comm.sendSync(cell(), 1, 0, { mode: 'buffered' });
    await sleep(600_000);
  },

  async outlivesFinalize(comm) {
    await comm.barrier();
    await (comm.rank === 0 ? finalize() : finalizeSync());
    await sleep(50);
    return outcomeOf(() => comm.send(cell(), 0));
  },
});
