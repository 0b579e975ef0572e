// Short messages in quick succession, as rails fill and credit runs out.
import assert from 'node:assert/strict';
import t from 'tap';
import { waitAll } from '../../../dist/lib/api/wait.js';
import { smRail, tcpRail } from '../../sim/rails.js';
import { pattern } from '../../support/pattern.js';
import { damage, once, rig, transfer } from '../dr/rig.js';

const oneHost = { hostOf: () => 0 };

/** Rank 0 sends messages of these lengths at once, and rank 1 checks them. Gives how many sends had to wait. */
async function burst(sim, lengths, { posted = true } = {}) {
  const [waited] = await sim.run(async (comm, self) => {
    const intos = lengths.map((length) => new Uint8Array(length));
    const receive = () => intos.map((into) => comm.irecv(into, 0));
    const early = comm.rank === 1 && posted && receive();
    await comm.barrier();
    if (comm.rank === 0) {
      const before = sim.total('eagerSends');
      const sends = lengths.map((length, id) => comm.isend(pattern(length, id), 1, id));
      const left = sim.total('eagerSends') - before;
      await waitAll(sends);
      return lengths.length - left;
    }
    if (!posted) await self.sleep(100);
    for (const [id, { tag, bytes }] of (await waitAll(early || receive())).entries())
      assert.deepEqual([tag, bytes, intos[id]], [id, lengths[id], pattern(lengths[id], id)]);
  });
  return waited;
}

for (const make of [smRail, tcpRail]) {
  const { btl } = make();

  t.test(`${btl}: a burst keeps its order as the rail fills, credit runs out and numbers wrap`, async (t) => {
    const lengths = Array.from({ length: 600 }, (_, id) =>
      id % 100 === 50 ? 1025 : id % 100 === 7 ? 1024 : id % 49,
    );
    for (const posted of [true, false]) {
      for (const credit of [12_000, 2 ** 21]) {
        const rails = [make({ eagerLimit: 1024, queueBytes: 4096 })];
        const { sim } = rig({ ...oneHost, rails, credit, firstSequence: 2 ** 31 - 300 });
        t.ok((await burst(sim, lengths, { posted })) > 500, 'the rail was full');
        if (credit > 12_000) t.equal(sim.total('rendezvousSends'), 6);
        else if (!posted) t.ok(sim.total('rendezvousSends') > 400, 'the credit ran out');
      }
    }
  });

  t.test(`${btl}: a burst that has room and credit arrives while its sender computes`, async (t) => {
    const { sim } = rig({ ...oneHost, rails: [make()] });
    await sim.run(async (comm, self) => {
      await comm.barrier();
      const start = () => (comm.rank === 0 ? comm.isend(pattern(8, 1), 1) : comm.irecv(new Uint8Array(8), 0));
      const requests = Array.from({ length: 50 }, start);
      if (comm.rank === 0) await self.compute(10_000);
      await waitAll(requests);
    });
    t.ok(sim.ranks[1].finishedMs < 5, `${sim.ranks[1].finishedMs} ms`);
  });

  t.test(`${btl}: messages that are taken give their credit back`, async (t) => {
    const { sim } = rig({ ...oneHost, rails: [make()], credit: 2000 });
    await sim.run(async (comm, self) => {
      for (let id = 0; id < 200; id++) await Promise.all([transfer(comm, 100, { id }), self.sleep(1)]);
    });
    t.same([sim.total('eagerSends'), sim.total('rendezvousSends')], [200, 0]);
  });
}

t.test('thousands of messages wait in order behind one that is lost or damaged', async (t) => {
  for (const act of [damage, () => 'drop']) {
    const tamper = once(({ kind, length }) => kind === 'Eager' && length === 1, act);
    const { sim } = rig({ rails: [tcpRail({ queueBytes: Infinity })], tamper });
    await burst(sim, Array(6000).fill(1));
    t.same([sim.total('retransmits'), sim.total('malformed')], [1, 0]);
  }
});

t.test('a sender out of credit reads what has come back before it turns to rendezvous', async (t) => {
  for (const taken of [true, false]) {
    const { sim } = rig({ ...oneHost, rails: [smRail()], credit: 2000 });
    await sim.run(async (comm, self) => {
      await comm.barrier();
      if (comm.rank === 1 && !taken) await self.sleep(100);
      const requests = [];
      for (let id = 0; id < 12; id++) {
        requests.push(comm.rank === 0 ? comm.isend(pattern(100, id), 1) : comm.irecv(new Uint8Array(100), 0));
        if (comm.rank === 0 && id === 6) await self.compute(1);
      }
      await waitAll(requests);
    });
    t.equal(sim.total('rendezvousSends') > 0, !taken);
  }
});

t.test('a ring keeps the messages that no receive waits for yet', async (t) => {
  const { sim } = rig({ ...oneHost, rails: [smRail({ actualBandwidthMBps: Infinity })] });
  const [, tags] = await sim.run(async (comm) => {
    await comm.barrier();
    const tags = [];
    if (comm.rank === 0) await waitAll([0, 1, 2, 3, 4].map((tag) => comm.isend(pattern(8, tag), 1, tag)));
    else while (tags.length < 5) tags.push((await comm.recv(new Uint8Array(8))).tag);
    return tags;
  });
  t.same(tags, [0, 1, 2, 3, 4]);
  t.ok(sim.network.counts.earlyStops > 0);
});
