// Sends after a restart: as free of their receives as they were, and as cheap.
import t from 'tap';
import { tcpRail } from '../sim/rails.js';
import { dieOnce, job, MIB, word } from './jobs.js';

const wide = { rails: [tcpRail({ eagerLimit: MIB / 2, maxSendSize: MIB / 2, queueBytes: 4 * MIB })] };

for (const length of [65_537, MIB / 2]) {
  for (const victims of [[0], [0, 1]]) {
    t.test(`ranks that both send ${length} bytes first go on after ${victims} restart`, async (t) => {
      const [data, into] = [new Uint8Array(length), new Uint8Array(length)];
      const program = async (world, self) => {
        for (let round = self.restore() ?? 0; round < 45; round++) {
          if (round === 40) self.checkpoint(round);
          if (round === 40 && victims.includes(world.rank)) await dieOnce(self);
          await world.send(data, 1 - world.rank);
          await world.recv(into, 1 - world.rank);
        }
      };
      const running = job([program, program], wide);
      await t.resolves(running);
      t.equal(running.sim.counts.kills, victims.length);
    });
  }
}

/** The receiver dies, and is slow to take again the messages that then use up the credit. `lengths` are taken last first. */
function behindResentLog(lengths, options) {
  const filler = new Uint8Array(Math.min(options.credit / 8, 200_000));
  return job(
    [
      async (world, self) => {
        for (let count = 0; count < 20; count++) await world.sendrecv(filler, 1, word(), 1);
        await self.sleep(50);
        for (const [index, length] of lengths.entries())
          await world.send(new Uint8Array(length), 1, 1 + index);
      },
      async (world, self) => {
        if (self.incarnation > 0) await self.sleep(1000);
        for (let count = 0; count < 20; count++) await world.sendrecv(word(), 0, filler.slice(), 0, 0, 0);
        await dieOnce(self);
        for (let index = lengths.length; index > 0; index--)
          await world.recv(new Uint8Array(lengths[index - 1]), 0, index);
      },
    ],
    { ...wide, ...options },
  );
}

t.test('as many sends need no receive as did before, short or long', async (t) => {
  await t.resolves(behindResentLog(new Array(300).fill(4), { credit: 65536 }));
  await t.resolves(behindResentLog([MIB / 2, MIB / 2, 4], { credit: 2 * MIB }));
});

t.test('a receiver that takes nothing for a minute still holds its sender back', async (t) => {
  let sent = 0;
  const [, ahead] = await job(
    [
      async (world) => {
        for (; sent < 1000; sent++) await world.send(new Uint8Array(200), 1);
      },
      async (world, self) => {
        await dieOnce(self);
        await self.sleep(60_000);
        const ahead = sent;
        for (let count = 0; count < 1000; count++) await world.recv(new Uint8Array(200), 0);
        return ahead;
      },
    ],
    { credit: 3280 },
  );
  t.ok(ahead < 200, `${ahead} were sent`);
});

for (const victims of [[0], [1], [0, 1]]) {
  t.test(
    `with no checkpoint, sends go straight from their buffers again after ${victims} restart`,
    async (t) => {
      const program = async (world, self) => {
        const peer = 1 - world.rank;
        const data = new Uint8Array(4);
        const exchange = async (rounds) => {
          for (let round = 0; round < rounds; round++) {
            await world.send(data, peer);
            await world.recv(word(), peer);
          }
        };
        await exchange(200);
        if (victims.includes(world.rank)) await dieOnce(self);
        await exchange(20);
        const { log } = self.protocol.pml.peers.of(peer).sender;
        const [appends, reads] = [t.capture(log, 'append', log.append), t.capture(log, 'read', log.read)];
        await exchange(100);
        return [appends().length, reads().length];
      };
      const running = job([program, program], { credit: 4096 });
      t.same(await running, [
        [100, 0],
        [100, 0],
      ]);
      t.equal(running.sim.counts.kills, victims.length);
    },
  );
}
