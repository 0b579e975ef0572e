// Sends to, and waits on, a rank that has finished.
import t from 'tap';
import { ANY_SOURCE } from '../../dist/lib/pml/pml.js';
import { selfRail, smRail } from '../sim/rails.js';
import { dieOnce, job, MIB, word } from './jobs.js';

const LEFT = 'HAWSER_PEER_LEFT';

async function outcome(call) {
  try {
    await call();
    return 'sent';
  } catch ({ code }) {
    return code;
  }
}

/** Runs `sender` on rank 0, and gives what each of its incarnations noted. */
async function histories(sender, ...others) {
  const noted = [];
  const noting = (world, self) => {
    const mine = (noted[self.incarnation] = []);
    return sender(world, self, async (call) => mine.push(await outcome(call)));
  };
  await job([noting, ...others]);
  return noted;
}

t.test(
  'every kind of send fails, and does so again in a replay, where an earlier one still succeeds',
  async (t) => {
    const noted = await histories(
      async (world, self, note) => {
        await note(() => world.send(word(), 1, 5));
        await self.sleep(50);
        for (const length of [0, 8, 200, 65536, MIB]) await note(() => world.send(new Uint8Array(length), 1));
        await note(() => world.sendValue('late', 1));
        await note(() => world.send(word(), 1, 0, { mode: 'buffered' }));
        await note(() => world.bcast(word(), 0));
        await dieOnce(self);
        await note(() => world.send(word(), 1));
      },
      (world, self) => self.sleep(10),
    );
    const first = ['sent', ...new Array(8).fill(LEFT)];
    t.same(noted, [first, [...first, LEFT]]);
  },
);

t.test('a collective fails in the replay with the very error that it had', async (t) => {
  const messages = [];
  await job([
    async (world, self) => {
      await self.sleep(50);
      messages.push(await world.allreduce(word(), word(), 'sum').catch(({ message }) => message));
      self.print(messages.at(-1));
      await dieOnce(self);
    },
    () => {},
  ]);
  t.match(messages[0], /rank 1 has finished without receiving/);
  t.same(messages, [messages[0], messages[0]]);
});

t.test("a wildcard outlasts the other ranks while this rank's own message is on its way", async (t) => {
  let checks;
  const toItself = async (world, self) => {
    const { departures } = self.protocol.pml;
    checks = t.capture(departures, 'ownMessageIsDue', departures.ownMessageIsDue);
    world.isend(word(), 0, 0, { mode: 'buffered' });
    return (await world.recv(word(), ANY_SOURCE)).source;
  };
  const running = job([toItself, () => {}], { rails: [selfRail({ actualLatencyUs: 2e6 }), smRail()] });
  t.equal((await running)[0], 0);
  t.ok(
    checks().some(({ returned }) => returned),
    'the grace ran out first',
  );
});

t.test('a buffered send that failed after its call does not throw in the replay', async (t) => {
  const noted = await histories(
    async (world, self, note) => {
      await note(() => world.send(new Uint8Array(MIB), 1, 0, { mode: 'buffered' }));
      await self.sleep(50);
      self.print('the failure is stored');
      await dieOnce(self);
    },
    (world, self) => self.sleep(10),
  );
  t.same(noted, [['sent'], ['sent']]);
});

t.test('a rank that was dead while its peer finished fails only the sends that are new', async (t) => {
  let lost = 0;
  const sender = (show) => async (world, self, note) => {
    await note(() => world.send(word(), 1));
    await show(world, self);
    await self.sleep(2);
    await dieOnce(self, 100);
    await note(() => world.send(word(), 1));
  };
  // What the first incarnation sends it after the barrier is lost with that process.
  const deaf = async (world, self) => {
    await world.barrier();
    const { pml } = self.protocol;
    const admit = pml.admit.bind(pml);
    pml.admit = (...args) => (self.incarnationOf(0) === 0 ? (lost++, -1) : admit(...args));
    await self.sleep(20);
  };
  const afterBarrier = (program) => async (world, self, note) => {
    await world.barrier();
    await self.sleep(2);
    await program(world, self, note);
  };
  const expected = [['sent'], ['sent', LEFT]];
  t.same(
    await histories(
      sender(() => {}),
      (world, self) => self.sleep(20),
    ),
    expected,
    'the peer saw the first',
  );
  t.same(
    await histories(afterBarrier(sender((world, self) => self.print('sent'))), deaf),
    expected,
    'output followed the first',
  );
  t.same(
    await histories(
      afterBarrier(sender((world) => world.send(word(), 2))),
      deaf,
      afterBarrier(async (world, self) => {
        await world.recv(word(), 0);
        await self.compute(500);
        await self.sleep(500);
      }),
    ),
    expected,
    'a message to a third rank, which is slow to say so, followed the first',
  );
  t.equal(lost, 2);
});

t.test('a send fails once its peer has finalized, though that process lives on', async (t) => {
  const noted = await histories(
    async (world, self, note) => {
      await world.barrier();
      await self.sleep(10);
      await note(() => world.send(word(), 1));
    },
    async (world, self) => {
      await world.barrier();
      self.protocol.finish();
      await self.sleep(100);
    },
  );
  t.same(noted, [[LEFT]]);
});
