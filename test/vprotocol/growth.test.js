// Work and memory that must grow no faster than the job.
import t from 'tap';
import { Random } from '../../dist/btl/faults/random.js';
import { waitAll } from '../../dist/lib/api/wait.js';
import { NumberSet } from '../../dist/lib/vprotocol/number-set.js';
import { dieOnce, job, word } from './jobs.js';

/** How many elements `work` has arrays shift, sort or filter. */
async function elementsTouched(work) {
  let touched = 0;
  const spied = [
    [Array.prototype, 'splice', (array, start) => array.length - start],
    ...['filter', 'some', 'sort'].map((name) => [Array.prototype, name, (array) => array.length]),
    [Object.getPrototypeOf(Float64Array.prototype), 'sort', (array) => array.length],
  ].map(([owner, name, cost]) => {
    const original = owner[name];
    owner[name] = function (...args) {
      touched += cost(this, ...args);
      return original.apply(this, args);
    };
    return () => (owner[name] = original);
  });
  try {
    await work();
  } finally {
    for (const restore of spied) restore();
  }
  return touched;
}

t.test('a number set takes its numbers in any order with linear work', async (t) => {
  const count = 40_000;
  const random = new Random(1);
  const rising = Array.from({ length: count }, (_, number) => number);
  const evensFirst = rising.toSorted((a, b) => (a % 2) - (b % 2));
  const shuffled = rising.map((number) => [random.fraction(), number]).sort(([a], [b]) => a - b);
  for (const order of [evensFirst, evensFirst.toReversed(), shuffled.map(([, number]) => number)]) {
    const set = new NumberSet();
    const touched = await elementsTouched(() => order.forEach((number) => set.add(number, number + 1)));
    t.ok(touched < 10 * count, `${touched} elements`);
    t.same(set.bounds, [0, count]);
  }
});

t.test('checkpoints cost no more for the requests that there once were', async (t) => {
  await job([
    async (world, self) => {
      self.restore();
      const receives = Array.from({ length: 5000 }, () => world.irecv(word(), 0));
      await waitAll([...receives, ...receives.map(() => world.isend(word(), 0))]);
      const touched = await elementsTouched(() => self.checkpoint(0));
      t.ok(touched < 100, `${touched} elements`);
    },
  ]);
});

t.test('many probes at once are replayed with linear work', async (t) => {
  const count = 1000;
  const running = job([
    async (world, self) => {
      await Promise.all(Array.from({ length: count }, (_, tag) => world.probe(1, tag)));
      await world.send(word(), 1);
      await dieOnce(self);
    },
    async (world) => {
      for (let tag = 0; tag < count; tag++) await world.send(word(), 0, tag);
      await world.recv(word(), 0);
    },
  ]);
  const touched = await elementsTouched(() => running);
  t.equal(running.sim.counts.kills, 1);
  t.ok(touched < 50 * count, `${touched} elements`);
});

/** Gives each rank's count of flows and bytes of checkpoint, at each of its checkpoints. */
function churn(rounds, options) {
  const program = async (world, self) => {
    const sizes = [];
    const { checkpoints } = self.protocol.around;
    for (let round = self.restore() ?? 0; round < rounds;) {
      const copy = await world.dup();
      const sum = await copy.allreduceValue(round, 'sum');
      if (sum !== round * world.size) throw new Error(`round ${round} gave ${sum}`);
      copy.free();
      if (++round % (4 + world.rank) !== 0) continue;
      self.checkpoint(round);
      const peers = [...self.protocol.pml.peers.known.values()];
      sizes.push({
        flows: peers.reduce(
          (all, { arrivals, sender }) => all + arrivals.flows.size + sender.log.flows.size,
          0,
        ),
        bytes: checkpoints.load()?.reduce((all, { length }) => all + length, 0),
      });
    }
    return sizes;
  };
  return job([program, program, program], options);
}

t.test('communicators that are freed leave nothing in memory or in checkpoints', async (t) => {
  for (const sizes of await churn(600)) {
    for (const what of ['flows', 'bytes']) {
      const [early, late] = [sizes.slice(0, 20), sizes].map((some) =>
        Math.max(...some.map((size) => size[what])),
      );
      t.ok(late < 1.2 * early, `${what}: ${early} at first, and at most ${late}`);
    }
  }
});

t.test('and ranks may be killed at any point of forgetting them', async (t) => {
  let kills = 0;
  for (let seed = 1; seed <= 40; seed++) {
    const running = churn(40, { seed, kills: { most: 6, step: 0.003, checkpoint: 0.04, replay: 0.01 } });
    await running;
    kills += running.sim.counts.kills ?? 0;
  }
  t.ok(kills > 150, `${kills} kills`);
});
