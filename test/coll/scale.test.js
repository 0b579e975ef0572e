import t from 'tap';
import { unitRail } from '../sim/rails.js';
import { Simulation } from '../sim/simulation.js';
import { range } from './support/ranks.js';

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
