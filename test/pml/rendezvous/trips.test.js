// What a long message costs on an adapter, in frames and in crossings of the wire.
import t from 'tap';
import { verbsRail } from '../../sim/rails.js';
import { rig, transfer } from '../dr/rig.js';

const MIB = 2 ** 20;
const TRIP_MS = 0.02;

/** Times the second of two messages. Its sender computes from the moment that it has started it. */
async function secondMessage(changes) {
  const wire = { latencyUs: 1000 * TRIP_MS, bandwidthMBps: 1e9, rdmaOffset: 0, maxRdmaSize: MIB };
  const { sim, frames } = rig({ rails: [verbsRail({ ...wire, ...changes })] });
  const START = 1000;
  const [, receivedAt] = await sim.run(async (comm, self) => {
    await transfer(comm, MIB);
    await self.sleep(START - sim.clock.now);
    const moved = transfer(comm, MIB, { id: 2 });
    if (comm.rank === 0) await self.compute(100);
    await moved;
    const endedAt = sim.clock.now;
    await self.sleep(1000);
    return endedAt;
  });
  const during = frames.filter(({ at }) => at >= START && at <= receivedAt);
  return { trips: Math.round((receivedAt - START) / TRIP_MS), kinds: during.map(({ kind }) => kind) };
}

t.test('1 MiB takes three trips and three frames, and nothing more of a sender that computes', async (t) => {
  t.strictSame(await secondMessage(), { trips: 3, kinds: ['Rts', 'Checksum', 'Fin'] });
});

t.test('a rail that is trusted needs no checksum', async (t) => {
  t.strictSame(await secondMessage({ needsChecksum: false }), { trips: 3, kinds: ['Rts', 'Fin'] });
});
