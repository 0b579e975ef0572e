// The mistakes that a data-reliability protocol invites, one test each.
import t from 'tap';
import { sendFrame } from '../../support/frames.js';
import { checkPattern, pattern } from '../../support/pattern.js';
import { tcpRail, verbsRail } from '../../sim/rails.js';
import { damage, once, rig, transfer } from './rig.js';

const FRAGMENT = tcpRail().maxSendSize;
const twoRails = [tcpRail(), tcpRail({ device: 'eth1' })];
const ofKind = (frames, wanted) => frames.filter(({ kind }) => kind === wanted);

t.test('a damaged fragment is not recorded, so its resend is no duplicate', async (t) => {
  for (const [kind, length] of [
    ['Eager', 100],
    ['Fragment', 3 * FRAGMENT],
  ]) {
    const { sim } = rig({ tamper: once((frame) => frame.kind === kind, damage) });
    await sim.run((comm) => transfer(comm, length));
    t.has(sim.ranks[1].pml.counters, { checksumFailures: 1, duplicates: 0 }, kind);
    t.equal(sim.total('retransmits'), 1);
    t.ok(sim.ranks[1].finishedMs < 1.5, 'a negative ack saves waiting for a timer');
  }
});

t.test('every bit of a header is under the checksum', async (t) => {
  let failures = 0;
  for (let bit = 0; bit < 11 * 32; bit++) {
    const flip = ({ header }) => void (header[bit >> 5] ^= 1 << (bit & 31));
    const { sim } = rig({ tamper: once(({ kind }) => kind === 'Eager', flip) });
    await sim.run((comm) => transfer(comm, 8));
    failures += sim.total('checksumFailures');
  }
  t.equal(failures, 11 * 32);
});

t.test('one bad fragment of a vfrag is resent, and no other', async (t) => {
  for (const bad of [0, 31, 32, 63]) {
    for (const act of [damage, () => 'drop']) {
      const { sim, frames } = rig({
        tamper: once(({ kind, index }) => kind === 'Fragment' && index === bad, act),
      });
      await sim.run((comm) => transfer(comm, 64 * FRAGMENT));
      const fragments = ofKind(frames, 'Fragment');
      t.equal(new Set(fragments.map(({ vfrag }) => vfrag)).size, 1);
      t.equal(fragments.length, 65);
      t.equal(fragments.filter(({ index }) => index === bad).length, 2, `fragment ${bad}`);
    }
  }
});

for (const pause of ['sleep', 'compute']) {
  t.test(`a receiver that is an hour late (${pause}) is not a dead rail`, async (t) => {
    for (const rails of [[tcpRail()], twoRails, [verbsRail(), tcpRail()]]) {
      const { sim, frames } = rig({ rails, limitMs: 4e6 });
      await sim.run(async (comm, self) => {
        await comm.barrier();
        if (comm.rank === 1) await self[pause](3_600_000);
        await Promise.all([8, 100_000].map((length, id) => transfer(comm, length, { id })));
      });
      t.equal(sim.total('retransmits') + sim.total('failovers'), 0, 'nothing is resent or left');
      t.strictSame(sim.ranks[0].warnings, []);
      if (pause === 'sleep') t.ok(frames.length < 200, 'once it has arrived, the rails are quiet');
    }
  });
}

t.test('a peer that falls silent takes no rail from the others', async (t) => {
  const { sim, frames } = rig({ size: 3, rails: [verbsRail(), tcpRail()] });
  sim.clock.at(10, () => sim.network.cut({ device: 'hca0', between: [0, 2], detectMs: Infinity }));
  await sim.run(async (comm, self) => {
    for (let id = 0; id < 30; id++) {
      for (const to of [1, 2]) await transfer(comm, 8, { id, to });
      await self.sleep(100);
    }
  });
  const lateDevices = (rank) =>
    ofKind(frames, 'Eager')
      .filter(({ to, at }) => to === rank && at > 2010)
      .map(({ device }) => device);
  t.strictSame(new Set(lateDevices(1)), new Set(['hca0']));
  t.strictSame(new Set(lateDevices(2)), new Set(['eth0']));
});

t.test('sequence numbers wrap', async (t) => {
  for (const edge of [2 ** 31, 2 ** 32, 2 ** 33]) {
    const faults = 'drop=0.1,corrupt=0.1,duplicate=0.1,reorder=0.1,delay=0.1';
    const { sim, frames } = rig({ rails: twoRails, faults, firstSequence: edge - 50 });
    await sim.run((comm) =>
      Promise.all(Array.from({ length: 100 }, (_, id) => transfer(comm, id % 5 ? id : 20_000, { id }))),
    );
    const ids = new Set(frames.filter(({ place }) => place).map(({ vfrag }) => vfrag));
    t.ok(ids.has((edge - 1) | 0) && ids.has(edge | 0), `the wire's numbers passed ${edge}`);
    t.ok(sim.total('retransmits') > 0 && sim.total('duplicates') > 0);
    t.equal(sim.total('malformed'), 0);
  }
});

t.test('a frame about a message that is over cannot reach the request that reuses its record', async (t) => {
  const stale = [];
  const tamper = (seen, { header, payload }) =>
    void (seen.from === 0 && stale.push([header.slice(), payload.slice()]));
  const { sim } = rig({ tamper });
  await sim.run(async (comm, self) => {
    await transfer(comm, 10_000);
    const into = new Uint8Array(10_000);
    const pending = comm.rank === 1 && comm.irecv(into, 0, 1);
    await self.sleep(10);
    if (comm.rank === 0) {
      const [rail] = self.btls[1].railsTo(1);
      for (const [header, payload] of stale.splice(0)) sendFrame(rail, header, payload, 0, payload.length);
      await comm.send(pattern(10_000, 2), 1, 1);
    }
    if (await pending) checkPattern(into, 2);
  });
  t.equal(sim.total('duplicates'), 6);
});

t.test('a lost last fragment is found by a probe, within milliseconds', async (t) => {
  const { sim, frames } = rig({
    tamper: once(
      ({ kind, index }) => kind === 'Fragment' && index === 2,
      () => 'drop',
    ),
  });
  await sim.run((comm) => transfer(comm, 3 * FRAGMENT));
  t.equal(sim.total('retransmits'), 1);
  t.ok(ofKind(frames, 'AckRequest').length > 0);
  t.ok(sim.ranks[1].finishedMs < 25, `${sim.ranks[1].finishedMs} ms`);
});

t.test('acks ride on replies, and timers follow the round trip', async (t) => {
  for (const latencyUs of [30, 40_000]) {
    const { sim, frames } = rig({ rails: [tcpRail({ actualLatencyUs: latencyUs })] });
    await sim.run(async (comm) => {
      for (let id = 0; id < 400; id++) await transfer(comm, 8, { id, from: id % 2, to: 1 - (id % 2) });
    });
    const settled = frames.slice(-300, -10).filter(({ kind }) => kind !== 'Eager');
    t.strictSame(settled, [], `with ${latencyUs} us of latency, only messages travel`);
    t.equal(sim.total('retransmits'), 0);
  }
});

t.test('a fragment has at most one unanswered copy on each rail', async (t) => {
  // Rank 1 is not heard for 30 s, so nothing is answered.
  const { sim, frames } = rig({
    rails: twoRails,
    tamper: ({ from, at }) => (from === 1 && at > 5 && at < 30_000 ? 'drop' : undefined),
  });
  await sim.run(async (comm, self) => {
    await transfer(comm, 50_000);
    await self.sleep(10);
    await Promise.all([8, 500, 50_000].map((length, id) => transfer(comm, length, { id })));
  });
  const copies = frames
    .filter(({ from, place, at }) => from === 0 && place && at > 5 && at < 30_000)
    .map(({ place, device }) => `${place} ${device}`);
  t.ok(copies.length >= 3);
  t.equal(new Set(copies).size, copies.length);
  t.ok(sim.ranks[1].finishedMs > 30_000 && sim.ranks[1].finishedMs < 32_000, 'it ends soon after');
});

t.test('losing 1% of frames keeps at least half the bandwidth', async (t) => {
  const times = [];
  for (const faults of ['drop=0', 'drop=0.01']) {
    const { sim } = rig({ faults, rails: [tcpRail({ maxSendSize: 65536, queueBytes: 2 ** 22 })] });
    await sim.run(async (comm) => {
      for (let id = 0; id < 100; id++) await transfer(comm, 2 ** 20, { id });
    });
    t.equal(sim.injected.drop > 0, faults !== 'drop=0');
    times.push(sim.ranks[1].finishedMs);
  }
  t.ok(times[1] < 2 * times[0], times.join(' and '));
});
