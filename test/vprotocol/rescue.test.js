// A replay cannot know when a buffer was given away, so a send that has been logged arrives whatever becomes of its buffer.
import t from 'tap';
import { smRail, tcpRail, verbsRail } from '../sim/rails.js';
import { checkPattern, pattern } from '../support/pattern.js';
import { dieOnce, job } from './jobs.js';

const slow = { queueBytes: 4096, bandwidthMBps: 10 };
const RAILS = [
  smRail(slow),
  smRail({ ...slow, device: 'no copies', put: false, get: false }),
  tcpRail(slow),
  verbsRail(slow),
];

/** The lengths sent at once, and when their buffers are transferred. The receiver starts after 5 ms. */
const MOMENTS = {
  queued: { lengths: Array(100).fill(200), afterMs: [0] },
  'waiting for its receive': { lengths: [100_000], afterMs: [1] },
  'in mid-rendezvous': { lengths: [100_000, 50_000], afterMs: [5.001, 5.1, 6, 9] },
};

async function exchange(rail, lengths, afterMs, victim) {
  let rescues = 0;
  const received = [];
  const sender = async (world, self) => {
    const { pml } = self.protocol;
    const rescue = pml.rescue.bind(pml);
    pml.rescue = (request) => (rescues++, rescue(request));
    await world.barrier();
    const arrays = lengths.map((length, id) => pattern(length, id));
    const sends = arrays.map((array) => world.send(array, 1));
    if (afterMs > 0) await self.sleep(afterMs);
    arrays.forEach((array) => self.transfer(array));
    await Promise.all(sends);
    if (victim === 0) await dieOnce(self);
    await world.barrier();
  };
  const receiver = async (world, self) => {
    await world.barrier();
    await self.sleep(5);
    for (const [id, length] of lengths.entries()) {
      const into = new Uint8Array(length);
      await world.recv(into, 0);
      checkPattern(into, id);
    }
    received.push(self.incarnation);
    if (victim === 1) await dieOnce(self);
    await world.barrier();
  };
  const running = job([sender, receiver], { rails: [rail] });
  await running;
  return { rescues, received, kills: running.sim.counts.kills ?? 0 };
}

for (const rail of RAILS) {
  for (const [moment, { lengths, afterMs }] of Object.entries(MOMENTS)) {
    t.test(
      `${rail.btl}/${rail.device}: a send whose buffer is transferred while ${moment} arrives`,
      async (t) => {
        for (const victim of [undefined, 0, 1]) {
          let rescues = 0;
          for (const ms of afterMs) {
            const outcome = await exchange(rail, lengths, ms, victim);
            t.same(
              [outcome.kills, outcome.received],
              [victim === undefined ? 0 : 1, victim === 1 ? [0, 1] : [0]],
            );
            rescues += outcome.rescues;
          }
          t.ok(rescues > 0, `the log stood in, with ${victim ?? 'no rank'} killed`);
        }
      },
    );
  }
}
