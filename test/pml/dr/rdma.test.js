import t from 'tap';
import { alloc } from '../../../dist/lib/base/alloc.js';
import { checkPattern, fillPattern, pattern } from '../../support/pattern.js';
import { tcpRail, verbsRail } from '../../sim/rails.js';
import { once, rig, transfer } from './rig.js';

const only = (kind, changes) => [
  verbsRail({ put: kind === 'put', get: kind === 'get', ...changes }),
  tcpRail(),
];

for (const kind of ['put', 'get']) {
  t.test(`a ${kind} that lands after its resend does not touch the buffer`, async (t) => {
    const { sim } = rig({ rails: only(kind) });
    sim.network.onTransfer = once(
      () => true,
      () => 10_000,
    );
    const [, into] = await sim.run(async (comm, self) => {
      const into = alloc(Uint8Array, 50_000);
      await comm.barrier();
      if (comm.rank === 0) await comm.send(pattern(into.length, 1), 1);
      else await comm.recv(into, 0).then(() => checkPattern(into, 1));
      t.ok(sim.clock.now < 10_000, 'the message did not wait for it');
      fillPattern(into, 2);
      await self.sleep(20_000);
      return into;
    });
    t.equal(sim.total('retransmits'), 1);
    t.equal(sim.network.counts.refusedKeys, 1, 'it came, and its key was dead');
    t.doesNotThrow(() => checkPattern(into, 2));
  });

  t.test(`${kind}s honour the RDMA offset, size and alignment`, async (t) => {
    const limits = { rdmaOffset: 3000, rdmaAlignment: 512, minRdmaSize: 2048, maxRdmaSize: 10_000 };
    for (const skew of [0, 1, 511]) {
      const { sim } = rig({ rails: only(kind, limits) });
      const chunks = [];
      sim.network.onExpose = ({ span, access }) => void (access === 'write' && chunks.push(span));
      sim.network.onTransfer = (made) => void (made.kind === 'get' && chunks.push(made.span));
      await sim.run(async (comm) => {
        const into = alloc(Uint8Array, 100_001 + skew).subarray(skew);
        await comm.barrier();
        if (comm.rank === 0) await comm.send(pattern(into.length, 1), 1);
        else await comm.recv(into, 0).then(() => checkPattern(into, 1));
      });
      t.equal(sim.total(`${kind}s`), chunks.length);
      t.ok(chunks.reduce((sum, { length }) => sum + length, 0) > 90_000, 'RDMA carried the bulk');
      const wrong = chunks.filter(({ offset, length }) => {
        return offset < 3000 || (skew + offset) % 512 || length % 512 || length < 2048 || length > 10_000;
      });
      t.equal(wrong.length, 0, `${skew} bytes into a page`);
    }
  });

  t.test(`damage to a ${kind} is found, and the range sent again`, async (t) => {
    const { sim } = rig({ rails: only(kind), faults: 'corrupt=0.2' });
    await sim.run(async (comm) => {
      for (let id = 0; id < 10; id++) await transfer(comm, 100_000, { id, pinned: true });
    });
    t.ok(sim.total(`${kind}s`) > 20);
    t.ok(sim.total('checksumFailures') > 20);
  });

  t.test(
    `a source that is transferred during a ${kind} gives both ends an error or right data`,
    async (t) => {
      const outcomes = new Set();
      for (let delayUs = 0; delayUs < 60; delayUs += 2) {
        const { sim } = rig({ rails: only(kind) });
        const results = await sim.run(async (comm, self) => {
          const data = comm.rank === 0 ? pattern(100_000, 1) : alloc(Uint8Array, 100_000);
          await comm.barrier();
          const request = comm.rank === 0 ? comm.isend(data, 1) : comm.irecv(data, 0);
          await self.sleep(delayUs / 1000);
          if (comm.rank === 0) self.transfer(data);
          const outcome = await request.then(
            () => 'ok',
            ({ code }) => code,
          );
          if (comm.rank === 1 && outcome === 'ok') checkPattern(data, 1);
          return outcome;
        });
        outcomes.add(results.join());
      }
      // A receiver that reads for itself may have had all of it by then.
      if (kind === 'get') outcomes.delete('HAWSER_BUFFER_DETACHED,ok');
      t.strictSame(outcomes, new Set(['HAWSER_BUFFER_DETACHED,HAWSER_BUFFER_DETACHED', 'ok,ok']));
    },
  );
}
