import t from 'tap';
import { unitRail } from '../sim/rails.js';
import { Simulation } from '../sim/simulation.js';
import { MEDIA, onRanks, range } from './support/ranks.js';

// Each says whether its result is right.
const CALLS = {
  async barrier(comm, self, shared) {
    shared.entered++;
    await comm.barrier();
    return shared.entered === comm.size;
  },
  async bcast(comm) {
    const data = Int32Array.of(comm.rank);
    await comm.bcast(data, comm.size - 3);
    return data[0] === comm.size - 3;
  },
  async allreduce(comm) {
    const data = Float64Array.of(comm.rank);
    await comm.allreduce(data, data, 'sum');
    return data[0] === (comm.size * (comm.size - 1)) / 2;
  },
};

/** On the unit rail every frame takes 1 ms, so the time is the number of rounds. */
async function costOf(call, size, hostOf = (rank) => rank) {
  const sim = new Simulation({ size, rails: [unitRail()], hostOf });
  const shared = { entered: 0 };
  const results = await sim.run(async (comm, self) => {
    const start = sim.clock.now;
    return { right: await call(comm, self, shared), rounds: Math.round(sim.clock.now - start) };
  });
  const peers = range(size, (rank) => [...sim.ranks[rank].peers]);
  return {
    right: results.every(({ right }) => right),
    rounds: Math.max(...results.map(({ rounds }) => rounds)),
    peers: Math.max(...peers.map(({ length }) => length)),
    crossings: peers.flatMap((own, rank) => own.filter((peer) => hostOf(peer) !== hostOf(rank))).length,
  };
}

for (const [name, call] of Object.entries(CALLS)) {
  t.test(`${name} is right on up to 1,024 ranks, in logarithmic rounds with logarithmic peers`, async (t) => {
    for (const bits of [2, 4, 7, 10]) {
      t.match(
        await costOf(call, 2 ** bits),
        { right: true, rounds: bits, peers: bits },
        `${2 ** bits} ranks`,
      );
    }
    const uneven = await costOf(call, 200);
    t.ok(uneven.right && uneven.rounds <= 9 && uneven.peers <= 8, '200 ranks');
  });
}

const each = (comm, value) => Array(comm.size).fill(value);
const FORWARDED = {
  async gatherAndScatter(comm) {
    const [all, own] = [new Int32Array(comm.rank === 5 ? comm.size : 0), Int32Array.of(comm.rank)];
    await comm.gather(own, all, 5);
    await comm.scatter(all.reverse(), own, 5);
    return own[0] === comm.size - 1 - comm.rank;
  },
  async reduceAndScan(comm) {
    const [total, before] = [await comm.reduceValue(1, 'sum', 7), await comm.exscanValue(1, 'sum')];
    return total === (comm.rank === 7 ? comm.size : undefined) && before === (comm.rank || undefined);
  },
  async allgather(comm) {
    const all = new Int32Array(comm.size);
    await comm.allgather(Int32Array.of(comm.rank), all);
    return all.every((element, rank) => element === rank);
  },
  async values(comm) {
    const gathered = await comm.gatherValue(await comm.bcastValue('a', 9), 2);
    return (await comm.scatterValue(gathered ?? each(comm, 0), 2)) === 'a';
  },
  async exchangeValue(comm) {
    const { rank, size } = comm;
    const heard = await comm.exchangeValue(new Map([1, 37].map((step) => [(5 * rank + step) % size, rank])));
    return heard.size === 2 && [...heard].every(([source, value]) => source === value);
  },
};

for (const [name, call] of Object.entries(FORWARDED)) {
  t.test(`${name} takes logarithmic rounds and peers on up to 1,024 ranks`, async (t) => {
    for (const bits of [6, 10]) {
      const { right, rounds, peers } = await costOf(call, 2 ** bits);
      t.ok(
        right && rounds <= 3 * bits && peers <= 3 * bits,
        `${rounds} rounds, ${peers} peers of ${2 ** bits}`,
      );
    }
  });
}

t.test('on one host with no board, a short allreduce is still logarithmic', async (t) => {
  const { right, rounds, peers } = await costOf(CALLS.allreduce, 1024, () => 0);
  t.ok(right && rounds <= 10 && peers <= 24, `${rounds} rounds, ${peers} peers`);
});

t.test('a root that floods a slow rank runs a bounded way ahead', async (t) => {
  const [calls, credit] = [200_000, 2 ** 16];
  for (const medium of ['messages', 'boards']) {
    const progress = [0, 0];
    let lead = 0;
    const program = async (comm, self) => {
      const data = new Int32Array(1);
      for (let call = 0; call < calls; progress[comm.rank] = ++call) {
        if (comm.rank === 1 && call % 50_000 === 0) await self.sleep(2_000);
        data[0] = comm.rank === 0 ? call : -1;
        await comm.bcast(data);
        if (data[0] !== call) return false;
        lead = Math.max(lead, progress[0] - progress[1]);
      }
      return true;
    };
    t.same(await onRanks(2, program, { credit, ...MEDIA[medium] }), [true, true]);
    t.ok(lead > 100 && lead <= credit / 128, `${lead} calls ahead, by ${medium}`);
  }
});

t.test('only one rank of each host talks to other hosts, however ranks are placed', async (t) => {
  for (const hostOf of [(rank) => rank >> 4, (rank) => rank % 8]) {
    t.match(await costOf(CALLS.allreduce, 128, hostOf), { right: true, crossings: 8 * 3 });
  }
});

t.test('short parts are forwarded, so that no rank talks to all the others', async (t) => {
  const everyPart = async (comm) => {
    const [all, swapped, own] = [
      new Int32Array(comm.size),
      new Int32Array(comm.size),
      Int32Array.of(comm.rank),
    ];
    await comm.gather(own, all, 5);
    await comm.scatter(all, own, 5);
    await comm.alltoall(all.fill(own[0]), swapped);
    return swapped.every((element, rank) => element === rank);
  };
  const { right, peers, rounds } = await costOf(everyPart, 128);
  t.ok(right);
  t.ok(peers <= 3 * 7, `${peers} peers`);
  t.ok(rounds <= 6 * 7, `${rounds} rounds`);
});

t.test('with long data no rank sends much more than it must', async (t) => {
  const length = 2 ** 16;
  const calls = [
    ['bcast', 1, (comm, data) => comm.bcast(data)],
    ['scan', 1, (comm, data) => comm.scan(data, data, 'sum')],
    ['allreduce', 2, (comm, data) => comm.allreduce(data, data, 'sum')],
    ['reduce', 1, (comm, data) => comm.reduce(data, data, 'sum')],
  ];
  for (const [name, copies, call] of calls) {
    const sent = await new Simulation({ size: 7, rails: [unitRail()] }).run(async (comm, { pml }) => {
      const send = pml.send.bind(pml);
      let bytes = 0;
      pml.send = (data, peer, context, ...rest) => {
        if (context > 0) bytes += data.length;
        return send(data, peer, context, ...rest);
      };
      await call(comm, new Float64Array(length));
      return bytes;
    });
    t.ok(Math.max(...sent) > 0 && Math.max(...sent) <= copies * length * 8 + 64, name);
  }
});
