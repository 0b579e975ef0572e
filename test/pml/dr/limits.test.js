// Corners that the random programs do not reach, each over many random sets of rails and faults.
import assert from 'node:assert/strict';
import t from 'tap';
import { waitAll } from '../../../dist/lib/api/wait.js';
import { smRail, tcpRail } from '../../sim/rails.js';
import { jobFor } from '../../sim/seed.js';
import { VFRAG_WINDOW } from '../../sim/wire.js';
import { checkPattern, pattern } from '../../support/pattern.js';
import { once, rig } from './rig.js';

const JOBS = Number(process.env.HAWSER_FUZZ_RUNS ?? 120);

async function overRandomRails(t, program) {
  let retransmits = 0;
  for (let seed = 1; seed <= JOBS; seed++) {
    const { sim } = jobFor(seed);
    await sim
      .run((comm, self) => program(comm, self, (comm.rank + 1) % comm.size, (comm.rank || comm.size) - 1))
      .catch((cause) => {
        throw new Error(`seed ${seed}: ${cause.message}`, { cause });
      });
    retransmits += sim.total('retransmits');
  }
  t.ok(retransmits > 0);
}

t.test('values in several parts arrive whole', (t) =>
  overRandomRails(t, async (comm, self, next, previous) => {
    const valueOf = (rank) => ({
      rank,
      arrays: [0, 5, 20_000, 70_001].map((length) => pattern(length, rank)),
    });
    const [, { value }] = await Promise.all([
      comm.sendValue(valueOf(comm.rank), next),
      comm.recvValue(previous),
    ]);
    assert.deepEqual(value, valueOf(previous));
  }),
);

t.test('a buffer lost at any moment gives an error or the right data', (t) =>
  overRandomRails(t, async (comm, self, next, previous) => {
    const { random } = self.sim;
    await comm.barrier();
    const [data, into] = [pattern(20_000, 1), new Uint8Array(20_000)];
    const outcomes = Promise.allSettled([
      comm.recv(into, previous, 0, { timeoutMs: 60_000 }),
      comm.send(data, next),
    ]);
    await self.sleep(random.fraction() ** 4 * 10);
    self.transfer(random.pick([data, data, into]));
    const [received, sent] = await outcomes;
    if (sent.reason) assert.equal(sent.reason.code, 'HAWSER_BUFFER_DETACHED');
    // A send that fails before its envelope leaves is one that was never made.
    if (received.reason) assert.match(received.reason.code, /BUFFER_DETACHED|TIMEOUT|PEER_LEFT/);
    if (received.status === 'fulfilled' && into.length > 0) checkPattern(into, 1);
  }),
);

t.test('ranks that finalize with messages unreceived and receives unmatched all end', (t) =>
  overRandomRails(t, async (comm, self, next, previous) => {
    for (const length of [8, 20_000]) {
      for (const mode of ['standard', 'synchronous', 'buffered'])
        comm.isend(pattern(length, 1), next, length, { mode });
      comm.irecv(new Uint8Array(length), previous, length);
    }
    comm.irecv(new Uint8Array(1), previous, 1);
    await self.sleep(self.sim.random.fraction() ** 4 * 10);
  }),
);

t.test('a lost frame holds the sender within one window', async (t) => {
  const count = 2 * VFRAG_WINDOW;
  const tamper = once(
    ({ kind }) => kind === 'Eager',
    () => 'drop',
  );
  const { sim, frames } = rig({ rails: [tcpRail({ queueBytes: Infinity })], tamper });
  const [, into] = await sim.run(async (comm) => {
    const cells = Int32Array.from({ length: count }, (_, index) => (comm.rank === 0 ? index : -1));
    const start = (cell) => (comm.rank === 0 ? comm.isend(cell, 1) : comm.irecv(cell, 0));
    await waitAll(Array.from(cells, (_, index) => start(cells.subarray(index, index + 1))));
    return cells;
  });
  t.ok(into.every((value, index) => value === index));
  t.equal(
    frames.filter(({ kind }) => kind === 'Eager').findLastIndex(({ vfrag }) => vfrag === 0),
    VFRAG_WINDOW,
  );
});

t.test('sends that are complete arrive while their sender computes', async (t) => {
  for (const make of [smRail, tcpRail]) {
    const { sim } = rig({ rails: [make({ queueBytes: 1000, local: false })] });
    await sim.run(async (comm, self) => {
      const start = () =>
        comm.rank === 0 ? comm.isend(new Uint8Array(200), 1) : comm.irecv(new Uint8Array(200), 0);
      await waitAll(Array.from({ length: 50 }, start));
      if (comm.rank === 0) await self.compute(10_000);
    });
    t.ok(sim.ranks[1].finishedMs < 100, make().btl);
  }
});
