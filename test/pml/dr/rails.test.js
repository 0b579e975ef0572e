import t from 'tap';
import { tcpRail, verbsRail } from '../../sim/rails.js';
import { rig, transfer } from './rig.js';

const HOUR_MS = 3_600_000;
const slow = { bandwidthMBps: 1, maxSendSize: 8192 };

/** Rank 0 sends rank 1 a message every so often while `going()`. Gives the times at which they arrived. */
async function stream(sim, { length, pinned, going, pauseMs }) {
  const [, arrivals] = await sim.run(async (comm, self) => {
    const arrivals = [];
    for (let id = 0; await comm.bcastValue(going()); id++) {
      await transfer(comm, length, { id, pinned });
      arrivals.push(sim.clock.now);
      await self.sleep(pauseMs());
    }
    return arrivals;
  });
  return arrivals;
}

const layouts = {
  'verbs with a tcp standby': [verbsRail(), tcpRail()],
  'two tcp rails': [tcpRail(), tcpRail({ device: 'eth1' })],
  'two verbs rails': [verbsRail(), verbsRail({ device: 'hca1' })],
};
for (const [name, rails] of Object.entries(layouts)) {
  for (const detectMs of [0, Infinity]) {
    for (const [length, pinned, outageMs] of [
      [8, false, rails[1].btl === rails[0].btl ? 5000 : HOUR_MS],
      [20_000, false, 3000],
      [20_000, true, 3000],
    ]) {
      const title = `${name}, cut ${detectMs ? 'silently' : 'loudly'} for ${outageMs} ms, ${length} bytes${pinned ? ' pinned' : ''}`;
      t.test(title, async (t) => {
        const { device } = rails[0];
        const { sim, frames } = rig({ rails, limitMs: 2 * HOUR_MS });
        const { clock, network } = sim;
        const [cutAt, repairAt] = [500, 500 + outageMs];
        clock.at(cutAt, () => clock.at(repairAt, network.cut({ device, detectMs })));
        const arrivals = await stream(sim, {
          ...{ length, pinned, going: () => clock.now < repairAt + 2500 },
          pauseMs: () => (clock.now > 6000 && clock.now < repairAt - 70_000 ? 60_000 : 50),
        });

        const gaps = arrivals.slice(1).map((at, index) => at - arrivals[index]);
        const stalls = gaps.filter((gap) => gap > 100 && gap < 59_000);
        t.ok(stalls.reduce((sum, gap) => sum + gap, 0) < 2000, `the rail is left within 2 s: ${stalls}`);
        const back = frames.find(
          (frame) => frame.at > repairAt && frame.device === device && frame.from === 0 && frame.place,
        );
        t.ok(back?.at - repairAt < 2000, 'and is used again within 2 s of its repair');
        t.ok(sim.total('failovers') > 0);
        const [left, returned, ...more] = sim.ranks[0].warnings;
        t.match(left, `${device} to rank 1 is down`);
        t.match(returned, `${device} to rank 1 is up again`);
        t.strictSame(more, []);
      });
    }
  }
}

for (const [name, make, pinned] of [
  ['fragments', tcpRail, false],
  ['RDMA', verbsRail, true],
]) {
  for (const [put, get] of pinned
    ? [
        [true, false],
        [true, true],
      ]
    : [[false, false]]) {
    const timeOver = async (...changes) => {
      const rails = changes.map((change, index) =>
        make({ ...slow, put, get, device: `rail${index}`, ...change }),
      );
      const { sim } = rig({ rails });
      await sim.run(async (comm) => {
        for (let id = 0; id < 12; id++) await transfer(comm, 2 ** 19, { id, pinned });
      });
      return sim.ranks[1].finishedMs;
    };

    t.test(`striping ${name}${get ? ' with gets' : ''}`, async (t) => {
      const one = await timeOver({});
      const speedUp = async (...changes) => one / (await timeOver(...changes));
      const cases = [
        ['two equal rails', 1.8, {}, {}],
        ['one a third as fast', 1.1, {}, { bandwidthMBps: 0.33 }],
        ['one known to be slow', 0.95, { bandwidthMBps: 0.02 }, {}],
        ['one slower than it claims', 0.8, { actualBandwidthMBps: 0.02 }, {}],
      ];
      for (const [label, least, ...changes] of cases) {
        const ratio = await speedUp(...changes);
        t.ok(ratio >= least, `${label}: ${ratio.toFixed(2)} times one rail`);
      }
    });
  }
}

t.test('a rail that looked slow while the peer computed is used again', async (t) => {
  const { sim, frames } = rig({ rails: [tcpRail(slow), tcpRail({ ...slow, device: 'eth1' })] });
  await sim.run(async (comm, self) => {
    const moving = transfer(comm, 2 ** 18);
    await self.sleep(50);
    if (comm.rank === 1) await self.compute(100_000);
    await moving;
    for (let id = 0; id < 8; id++) await transfer(comm, 2 ** 20, { id });
  });
  const last = frames.filter(({ kind }) => kind === 'Fragment').slice(-128);
  const share = last.filter(({ device }) => device === 'eth1').length / last.length;
  t.ok(share > 0.4 && share < 0.6, `eth1 carries ${share}`);
});

t.test('with no rail up, a rank keeps trying, then names the peer and each last error', async (t) => {
  const { sim } = rig({ rails: [verbsRail(), tcpRail()], giveUpMs: 5000 });
  sim.clock.at(100, () => ['hca0', 'eth0'].forEach((device) => sim.network.cut({ device })));
  const job = sim.run(async (comm, self) => {
    await transfer(comm, 8);
    await self.sleep(200);
    await transfer(comm, 100_000);
  });
  await t.rejects(job, {
    code: 'HAWSER_UNREACHABLE',
    message:
      /no rail to rank \d has been up for 5 s \(verbs\/hca0: the link is cut; tcp\/eth0: the link is cut\)/,
  });
  t.ok(sim.clock.now >= 5000 && sim.clock.now < 6000, `after ${sim.clock.now} ms`);
});

t.test('an outage of every rail that ends in time loses nothing', async (t) => {
  const { sim } = rig();
  sim.clock.at(0.5, () => sim.clock.after(59_000, sim.network.cut({ device: 'eth0' })));
  await sim.run((comm) => transfer(comm, 2 ** 20));
  t.ok(sim.network.counts.lostToCuts > 0);
  t.ok(sim.ranks[1].finishedMs > 59_000);
});
