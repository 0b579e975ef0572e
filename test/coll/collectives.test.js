import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import t from 'tap';
import { strided } from '../../dist/lib/data/section.js';
import { tcpRail, verbsRail } from '../sim/rails.js';
import { bytesOf, CALLS, checkOutcome, planOf, TYPES } from './support/model.js';
import { MEDIA, onRanks, PLACEMENTS, range } from './support/ranks.js';
import { BANDS, specs } from './support/specs.js';

const RUNS = Number(process.env.HAWSER_TEST_RUNS ?? 1);
const placements = fc.constantFrom(...Object.keys(PLACEMENTS));

/** Starts all the calls before waiting for any, with each rank arriving at its own time. */
function runTogether(size, placement, calls, options) {
  const plans = calls.map((spec) => planOf(spec, size));
  const repeats = calls
    .slice(0, 20)
    .filter(({ bytes }) => bytes < 50_000)
    .map((spec) => [spec, planOf(spec, size)]);
  const program = async (comm, self) => {
    await self.sleep((comm.rank * 7) % 5);
    await Promise.all(calls.map((spec, index) => comm[spec.call](...plans[index][comm.rank].args)));
    calls.forEach((spec, index) => checkOutcome(spec, comm.rank, plans[index][comm.rank]));
    // One at a time, and with their plans cached.
    for (const [spec, again] of repeats) {
      await comm[spec.call](...again[comm.rank].args);
      checkOutcome(spec, comm.rank, again[comm.rank]);
    }
    return self.pml.counters.sharedSteps;
  };
  return onRanks(size, program, { hostOf: PLACEMENTS[placement], seed: calls[0].seed >>> 0, ...options });
}

/** With the board, without it, and after an agreement. */
async function runEveryWay(size, placement, calls) {
  for (const [medium, options] of Object.entries(MEDIA)) {
    const steps = await runTogether(size, placement, calls, options);
    if (medium !== 'boards') assert.equal(Math.max(...steps), 0);
    else if (placement === 'one host' && size > 1) assert.ok(Math.max(...steps) > 0, 'the board was used');
  }
}

function matchesModel(size, calls, numRuns) {
  const property = fc.asyncProperty(size, placements, calls, runEveryWay);
  return fc.assert(property, { seed: 5, numRuns: numRuns * RUNS, endOnFailure: true });
}

for (let size = 1; size <= 9; size++) {
  t.test(`every collective on every element type matches the model on ${size} ranks`, async (t) => {
    const count = CALLS.length * TYPES.length;
    const everyPair = fc.array(specs(BANDS.short), { minLength: count, maxLength: count }).map((all) =>
      all.map((spec, index) => ({
        ...spec,
        call: CALLS[index % CALLS.length],
        type: index % TYPES.length,
      })),
    );
    await t.resolves(matchesModel(fc.constant(size), everyPair, 2));
  });
}

const anySize = fc.integer({ min: 1, max: 9 });
for (const call of CALLS) {
  t.test(`${call} matches the model on long data`, async (t) => {
    const inParts = /gather|scatter|alltoall/i.test(call);
    await t.resolves(matchesModel(anySize, fc.tuple(specs(BANDS.medium, [call])), 6));
    if (!inParts) await t.resolves(matchesModel(anySize, fc.tuple(specs(BANDS.long, [call])), 6));
    else
      await t.resolves(matchesModel(fc.integer({ min: 2, max: 3 }), fc.tuple(specs(BANDS.long, [call])), 2));
  });
}

t.test('the algorithms for many ranks match the model', async (t) => {
  const many = fc.integer({ min: 10, max: 21 });
  await t.resolves(matchesModel(many, fc.array(specs(BANDS.short), { minLength: 10 }), 5));
  await t.resolves(
    matchesModel(many, fc.array(specs(fc.integer({ min: 900, max: 3000 })), { minLength: 5 }), 5),
  );
  await t.resolves(matchesModel(many, fc.tuple(specs(BANDS.medium)), 20));
  const whole = ['bcast', 'allreduce', 'reduce', 'scan', 'exscan'];
  await t.resolves(matchesModel(many, fc.tuple(specs(BANDS.long, whole)), 8));
  await t.resolves(matchesModel(fc.constant(70), fc.array(specs(fc.nat(40)), { minLength: 10 }), 2));
});

t.test('collectives outstanding together match the model over faulty RDMA and TCP rails', async (t) => {
  const faults = 'seed=1,drop=0.03,corrupt=0.03,duplicate=0.03,reorder=0.03';
  for (const [seed, placement] of Object.keys(PLACEMENTS).entries()) {
    const calls = fc.sample(specs(fc.oneof(BANDS.short, BANDS.medium)), { seed, numRuns: 8 });
    await t.resolves(runTogether(3 + seed, placement, calls, { rails: [verbsRail(), tcpRail()], faults }));
  }
});

t.test('a reduction takes an array of several pieces', async (t) => {
  const spec = { type: 8, op: 0, root: 1, layout: 'none', seed: 1, bytes: 3_500_000 };
  const calls = ['allreduce', 'reduce'].flatMap((call) =>
    [true, false].map((inPlace) => ({ ...spec, call, inPlace })),
  );
  await t.resolves(runTogether(3, 'by node', calls));
  await t.resolves(runTogether(3, 'one host', calls, MEDIA.boards));
  await t.resolves(runTogether(2, 'one host', calls, MEDIA.boards));
});

t.test('data and into may overlap at an offset', async (t) => {
  for (const length of [5, 5_000, 50_000]) {
    const results = await onRanks(3, async (comm) => {
      const memory = new Float64Array(length + 1).map((_, index) => index);
      await comm.allreduce(memory.subarray(0, length), memory.subarray(1), 'sum');
      return memory.subarray(1).every((element, index) => element === 3 * index);
    });
    t.same(results, [true, true, true]);
  }
});

t.test('bcast takes any kind of buffer, short or long', async (t) => {
  for (const length of [6, 100_000]) {
    const expected = Uint32Array.from(range(length));
    const results = await onRanks(4, async (comm) => {
      const wide = new Uint32Array(2 * length);
      const plain = new Uint32Array(comm.rank === 3 ? new SharedArrayBuffer(4 * length) : length);
      const column = strided(wide, { offset: 1, blocks: length, blockLength: 1, stride: 2 });
      if (comm.rank === 0) expected.forEach((element, index) => (wide[2 * index + 1] = element));
      await comm.bcast([column, column, new DataView(plain.buffer), plain.buffer][comm.rank]);
      return bytesOf(comm.rank < 2 ? wide.filter((_, index) => index % 2) : plain).equals(bytesOf(expected));
    });
    t.same(results, [true, true, true, true]);
  }
});

t.test('floating-point results have the same bits whatever the timing and the medium', async (t) => {
  const ways = [...Object.values(MEDIA), { faults: 'seed=3,drop=0.02,reorder=0.1' }];
  const layouts = [
    [2, 'one host'],
    [6, 'one host'],
    [7, 'uneven'],
    [11, 'one host'],
    [12, 'by slot'],
  ];
  for (const [size, placement] of layouts) {
    for (const length of [12, 1_200, 3_000, 48_000].map((length) => length - (length % size))) {
      const seen = new Set();
      for (const [seed, options] of ways.entries()) {
        const program = async (comm, self) => {
          const data = new Float64Array(length).map(
            (_, index) => Math.tan(index + comm.rank) * 10 ** (comm.rank % 5),
          );
          const results = range(5, (call) => new Float64Array(call === 4 ? length / size : length));
          await self.sleep((seed * comm.rank) % 4);
          for (const [index, call] of ['allreduce', 'reduce', 'scan', 'exscan', 'reduceScatter'].entries())
            await comm[call](data, results[index], 'sum');
          return results.map((result) => createHash('md5').update(result).digest('hex'));
        };
        const digests = await onRanks(size, program, { seed, hostOf: PLACEMENTS[placement], ...options });
        assert.equal(new Set(digests.map(([everywhere]) => everywhere)).size, 1);
        seen.add(String(digests));
      }
      t.equal(seen.size, 1, `${length} elements on ${size} ranks, ${placement}`);
    }
  }
});

t.test('an operator may start a collective', async (t) => {
  for (const medium of Object.values(MEDIA)) {
    const program = async (comm, self) => {
      await comm.barrier();
      await self.sleep(10 * comm.rank);
      let inner;
      const sum = await comm.allreduceValue(1, (a, b) => ((inner = comm.allreduceValue(a, 'sum')), a + b));
      return [sum, await inner];
    };
    t.same(await onRanks(2, program, medium), Array(2).fill([2, 2]));
  }
});

t.test('no rank leaves a barrier before the last has entered', async (t) => {
  for (const [hostOf, medium] of Object.values(PLACEMENTS).flatMap((hostOf) =>
    Object.values(MEDIA).map((medium) => [hostOf, medium]),
  )) {
    let entered = 0;
    const program = async (comm, self) => {
      await self.sleep((comm.rank * 30) % 70);
      entered++;
      await comm.barrier();
      return entered;
    };
    t.same(await onRanks(7, program, { hostOf, ...medium }), Array(7).fill(7));
  }
});

t.test('a receive of any message never takes one of a collective', async (t) => {
  const results = await onRanks(3, async (comm) => {
    const inbox = new Int32Array(1);
    const anything = comm.irecv(inbox);
    const sum = await comm.allreduceValue(1, 'sum');
    await comm.barrier();
    await comm.send(Int32Array.of(42), (comm.rank + 1) % 3);
    await anything;
    return [sum, inbox[0]];
  });
  t.same(results, Array(3).fill([3, 42]));
});

t.test('allreduceLoc gives the lowest location of each extreme', async (t) => {
  const rows = [
    [5, 1, 7, 0],
    [2, 1, NaN, -0],
    [2, 9, 7, 0],
  ];
  const results = await onRanks(3, async (comm) => {
    const [least, greatest] = [Float64Array.from(rows[comm.rank]), new Float64Array(4)];
    const places = new Int32Array(4).fill(100 - comm.rank);
    const atGreatest = await comm.allreduceLoc(least, greatest, 'max', places);
    const atLeast = await comm.allreduceLoc(least, least, 'min');
    return [least, atLeast, greatest, atGreatest].map((array) => array.join(' '));
  });
  t.same(results, Array(3).fill(['2 1 NaN 0', '1 0 1 1', '5 9 NaN 0', '100 98 99 98']));
});
