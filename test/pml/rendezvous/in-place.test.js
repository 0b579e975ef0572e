// Bytes that go straight to a receive's buffer: by a copy that two ranks share, or from a socket.
import t from 'tap';
import { alloc } from '../../../dist/lib/base/alloc.js';
import { smRail, tcpRail } from '../../sim/rails.js';
import { checkPattern, fillPattern } from '../../support/pattern.js';
import { rig, transfer } from '../dr/rig.js';

const LENGTH = 100_000;

/** The sender starts its send, and then does as `meanwhile` says. The receiver reuses its buffer at once. */
async function sharedCopy(t, rail, meanwhile) {
  const { sim } = rig({ rails: [smRail({ maxRdmaSize: LENGTH, ...rail })], hostOf: () => 0 });
  const [, receivedMs] = await sim.run(async (comm, self) => {
    const data = alloc(Uint8Array, LENGTH);
    await comm.barrier();
    if (comm.rank === 0) return Promise.all([comm.isend(fillPattern(data, 1), 1), meanwhile(self)]);
    await comm.recv(data, 0);
    const { now } = sim.clock;
    checkPattern(data, 1);
    fillPattern(data, 2);
    await self.sleep(2000);
    checkPattern(data, 2);
    return now;
  });
  t.equal(sim.total('malformed'), 0);
  return { ...sim.network.counts, receivedMs };
}

t.test(
  'a receiver takes back the share of a sender that computes, whose late put writes nothing',
  async (t) => {
    const outcome = await sharedCopy(t, {}, (self) => self.compute(1000));
    t.has(outcome, { reclaimed: 1, gets: 2, refusedKeys: 1 });
    t.ok(outcome.receivedMs < 1, `${outcome.receivedMs} ms`);
  },
);

t.test('a sender that is at hand copies its share', async (t) => {
  t.has(await sharedCopy(t, {}, () => {}), { reclaimed: 0, gets: 1, puts: 1 });
});

t.test('a put that slips in as its share is taken back does no harm', async (t) => {
  const outcome = await sharedCopy(t, { slippage: 1 }, () => {});
  t.has(outcome, { gets: 2, puts: 1, refusedKeys: 0 });
});

t.test('the rest of a half-read fragment is not written over its resend', async (t) => {
  const { sim } = rig({ rails: [tcpRail(), tcpRail({ device: 'eth1' })] });
  sim.network.stalls = { chance: 0.05, longestMs: 10_000 };
  await sim.run(async (comm) => {
    for (let id = 0; id < 20; id++) await transfer(comm, LENGTH, { id });
  });
  const { placedInParts, placesWithdrawn } = sim.network.counts;
  t.ok(placedInParts > 0 && placesWithdrawn > 0, `${placedInParts} placed, ${placesWithdrawn} withdrawn`);
});
