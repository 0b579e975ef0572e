// Situations that random jobs reach too seldom, each set up by hand in the simulator.
import t from 'tap';
import { ANY_SOURCE } from '../../dist/lib/pml/pml.js';
import { dieOnce, job, MIB, word } from './jobs.js';

t.test('named sources with plain waits log nothing, and a run of misses is one event', async (t) => {
  const [[plain, polled]] = await job([
    async (world, self) => {
      for (let round = 0; round < 10; round++) {
        await world.send(word(), 1);
        await world.recv(word(), 1);
        await world.sendrecv(word(), 1, word(), 1);
        await world.allreduceValue(1, 'sum');
      }
      const plain = self.protocol.stats().loggedEvents;
      for (let miss = 0; miss < 1000; miss++) world.iprobe(1);
      await world.send(word(), 1);
      return [plain, self.protocol.stats().loggedEvents];
    },
    async (world) => {
      for (let round = 0; round < 10; round++) {
        await world.recv(word(), 0);
        await world.send(word(), 0);
        await world.sendrecv(word(), 0, word(), 0);
        await world.allreduceValue(1, 'sum');
      }
      await world.recv(word(), 0);
    },
  ]);
  t.same([plain, polled], [0, 1]);
});

t.test('a time-out that did not fire does not fire in the replay, however late the message', async (t) => {
  const [value] = await job([
    async (world, self) => {
      const into = word();
      await world.recv(into, 1, 0, { timeoutMs: 50 });
      await world.send(into, 1);
      await self.sleep(1);
      await dieOnce(self);
      return into[0];
    },
    async (world, self) => {
      await world.send(word(7), 0);
      await world.recv(word(), 0);
      await self.compute(1000);
    },
  ]);
  t.equal(value, 7);
});

t.test('a time-out that fired costs the replay no time', async (t) => {
  const running = job([
    async (world, self) => {
      await t.rejects(world.recv(word(), 0, 0, { timeoutMs: 10_000 }), { code: 'HAWSER_TIMEOUT' });
      await world.send(word(), 0);
      await dieOnce(self);
      await world.recv(word(), 0);
    },
  ]);
  await running;
  t.equal(running.sim.counts.kills, 1);
  t.ok(running.sim.clock.now < 10_100);
});

t.test(
  'a receive whose synchronous sender has heard of the match cannot be cancelled in the replay',
  async (t) => {
    const [cancelled] = await job([
      async (world, self) => {
        const request = world.irecv(word(), 1);
        await self.sleep(5);
        await dieOnce(self);
        const cancelled = request.cancel();
        if (!cancelled) await request;
        return cancelled;
      },
      async (world, self) => {
        await world.send(word(), 0, 0, { mode: 'synchronous' });
        await self.compute(1000);
      },
    ]);
    t.equal(cancelled, false);
  },
);

t.test(
  'a lone promise does not settle in the replay until the loop that outran it has caught up',
  async (t) => {
    const [sent, received] = await job([
      async (world, self) => {
        let stopped = false;
        void world.recv(word(), 1).then(() => (stopped = true));
        let sent = 0;
        for (await self.sleep(1); !stopped; await self.sleep(1)) {
          world.isend(word(++sent), 1, 0, { mode: 'buffered' });
          if (sent === 10) await dieOnce(self, 20);
        }
        await world.send(word(0), 1);
        return sent;
      },
      async (world) => {
        const into = word(1);
        let received = -1;
        for (; into[0] !== 0; received++) {
          await world.recv(into, 0);
          if (into[0] === 9) await world.send(word(), 0);
        }
        return received;
      },
    ]);
    t.equal(received, sent);
    t.ok(sent >= 9);
  },
);

t.test('a short send still needs no receive while resent messages use up the credit', async (t) => {
  const running = job(
    [
      async (world, self) => {
        for (let count = 0; count < 100; count++) await world.sendrecv(new Uint8Array(200), 1, word(), 1);
        await self.sleep(50);
        await world.send(word(), 1, 1);
        await world.send(word(), 1, 2);
      },
      async (world, self) => {
        if (self.incarnation > 0) await self.sleep(100);
        for (let count = 0; count < 100; count++) await world.sendrecv(word(), 0, new Uint8Array(200), 0);
        await dieOnce(self);
        await world.recv(word(), 0, 2);
        await world.recv(word(), 0, 1);
      },
    ],
    { credit: 2200 },
  );
  await t.resolves(running);
  t.equal(running.sim.counts.kills, 1);
});

t.test('a long log is sent again a window at a time, from disk', async (t) => {
  const into = new Uint8Array(MIB);
  const [, [wrong, waiting]] = await job(
    [
      async (world) => {
        for (let count = 0; count < 60; count++) await world.send(new Uint8Array(MIB).fill(count), 1);
      },
      async (world, self) => {
        await self.sleep(100);
        const waiting = self.pml.matchers.of(0).unexpected.toArray().length;
        let wrong = 0;
        for (let count = 0; count < 60; count++) {
          await world.recv(into, 0);
          if (into[0] !== count || into[MIB - 1] !== count) wrong++;
        }
        await dieOnce(self);
        return [wrong, waiting];
      },
    ],
    { logMemory: MIB },
  );
  t.equal(wrong, 0);
  t.ok(waiting > 1 && waiting < 30, `${waiting} of 60 were in flight`);
});

for (const senderDies of [false, true]) {
  t.test(
    `the window lets the last of a long log be taken first${senderDies ? ', by widening' : ''}`,
    async (t) => {
      const bytes = new Uint8Array(MIB);
      const running = job([
        async (world, self) => {
          await Promise.all(Array.from({ length: 40 }, (_, tag) => world.send(bytes, 1, tag)));
          if (senderDies) await dieOnce(self);
        },
        async (world, self) => {
          for (let tag = 39; tag >= 0; tag--) await world.recv(new Uint8Array(MIB), 0, tag);
          await self.sleep(100);
          await dieOnce(self);
        },
      ]);
      await running;
      t.equal(running.sim.counts.kills, senderDies ? 2 : 1);
      t.equal(running.sim.clock.now > 1000, senderDies);
    },
  );
}

t.test('a message that waits through many checkpoints holds back no others', async (t) => {
  const [most, late] = await job([
    async (world, self) => {
      self.restore();
      await world.send(word(42), 1, 9);
      let most = 0;
      for (let count = 0; count < 200; count++) {
        await world.send(new Uint8Array(50_000), 1);
        most = Math.max(most, self.protocol.stats().logBytes);
      }
      return most;
    },
    async (world, self) => {
      for (let count = self.restore() ?? 0; count < 200;) {
        await world.recv(new Uint8Array(50_000), 0, 0);
        if (++count % 10 === 0) self.checkpoint(count);
      }
      await dieOnce(self);
      const late = word();
      await world.recv(late, 0, 9);
      return late[0];
    },
  ]);
  t.ok(most < MIB, `the log held at most ${most} bytes of 10 MB`);
  t.equal(late, 42);
});

t.test('a program that replays differently is stopped', async (t) => {
  const sink = (count) => async (world, self) => {
    self.restore();
    for (let left = count; left > 0; left--) await world.recvValue(0);
  };
  const diverges = (name, program, message, count = 3) => {
    const dying = async (world, self) => {
      await program(world, self, self.incarnation > 0);
      await self.sleep(5);
      await dieOnce(self);
    };
    return t.rejects(job([dying, sink(count)]), { code: 'HAWSER_REPLAY_DIVERGED', message }, name);
  };
  const sendEach = async (world, values) => {
    for (const value of values) await world.sendValue(value, 1, 4);
  };
  await diverges(
    'another value',
    (world, self, again) => sendEach(world, [1, { deep: [new Map([[1, again]])] }, 3]),
    /^rank 0 ran differently.*message 2 to rank 1 \(tag 4\)/,
  );
  await diverges(
    'fewer messages',
    (world, self, again) => sendEach(world, again ? [1, 2] : [1, 2, 3]),
    /^rank 0 ran differently.*without sending its message 3 to rank 1/,
  );
  await diverges(
    'another call',
    async (world, self, again) => (
      again ? world.iprobe(1) : self.logged(() => 1),
      sendEach(world, [1, 2, 3])
    ),
    /^rank 0 ran differently.*call 1 is a probe/,
  );
  await diverges(
    'another set-up',
    async (world, self, again) => {
      await sendEach(world, [1, 2, again]);
      self.restore();
      self.checkpoint(0);
    },
    /^rank 0 ran differently.*before restore\(\)/,
  );
  await diverges(
    'an early end',
    async (world, self, again) => {
      for (let left = again ? 0 : 5; left > 0; left--) self.print(self.logged(() => left));
    },
    /^rank 0 ran differently/,
    0,
  );
});

t.test('waiting on a rank that has finished is an error, in the replay too', async (t) => {
  const [codes] = await job([
    async (world, self) => {
      await world.recv(word(), 1);
      const codes = [];
      for (const wait of [
        () => world.recv(word(), 1),
        () => world.probe(ANY_SOURCE),
        () => world.send(word(), 1, 0, { mode: 'synchronous' }),
        () => world.send(new Uint8Array(MIB), 1),
        () => world.barrier(),
      ]) {
        codes.push(await wait().catch(({ code }) => code));
      }
      await dieOnce(self);
      return codes;
    },
    (world) => world.send(word(), 0),
  ]);
  t.same(codes, new Array(5).fill('HAWSER_PEER_LEFT'));
});

t.test('restore and checkpoint refuse what they could not bring back', async (t) => {
  await job([
    async (world, self) => {
      const refused = (call, message) => t.throws(call, { code: 'HAWSER_INVALID_STATE', message });
      refused(() => self.checkpoint(0), /call restore\(\)/);
      const request = world.irecv(word(), 0);
      refused(() => self.restore(), /request is active/);
      request.cancel();
      t.equal(self.restore(), undefined);
      refused(() => self.restore(), /only once/);

      const send = world.isend(word(), 0);
      refused(() => self.checkpoint(0), /request is active/);
      await send;
      const barrier = world.barrier();
      refused(() => self.checkpoint(0), /request is active/);
      await barrier;
      const copy = await world.dup();
      refused(() => self.checkpoint(0), /communicator made after restore/);
      copy.free();
      await world.send(new Uint8Array(MIB), 0, 1, { mode: 'buffered' });
      self.checkpoint(0);
      t.match(world.dump(), /recovery: 0 restarts, live.*1 checkpoints.*message log: \d+ bytes/s);
    },
  ]);
});
