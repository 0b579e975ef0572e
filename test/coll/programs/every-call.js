// Runs every collective between real processes. Ranks take turns at the blocking form, so the two forms also meet.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { indexed, init, stats, strided, subarray, withPool } from 'hawser';
import { checkOutcome, planOf } from '../support/model.js';

const world = await init();
const { rank, size } = world;
let turn = rank;
const either = async (comm, name, ...args) => comm[turn++ % 3 === 0 ? name : `${name}Sync`](...args);

for (const spec of JSON.parse(readFileSync(process.argv[2], 'utf8'))) {
  const plan = planOf(spec, size, { indexed, strided, subarray })[rank];
  await either(world, spec.call, ...plan.args);
  checkOutcome(spec, rank, plan);
}

const ranks = [...Array(size).keys()];
const big = (from) => ({ from, field: new Float64Array(40_000).fill(from) });
for (let pass = 0; pass < 3; pass++, turn++) {
  await either(world, 'barrier');
  assert.deepEqual(await either(world, 'bcastValue', big(rank), 1), big(1));
  assert.deepEqual(await either(world, 'gatherValue', big(rank)), rank === 0 ? ranks.map(big) : undefined);
  assert.deepEqual(await either(world, 'scatterValue', ranks.map(big)), big(rank));
  assert.deepEqual(await either(world, 'allgatherValue', rank), ranks);
  assert.deepEqual(await either(world, 'alltoallValue', Array(size).fill(rank)), ranks);
  assert.equal(await either(world, 'reduceValue', 1, 'sum'), rank === 0 ? size : undefined);
  assert.equal(await either(world, 'allreduceValue', `${rank}`, (a, b) => a + b), ranks.join(''));
  assert.equal(await either(world, 'scanValue', 1n, 'sum'), BigInt(rank + 1));
  assert.equal(await either(world, 'exscanValue', 1, 'sum'), rank || undefined);
  const own = Int32Array.of(rank);
  assert.deepEqual(await either(world, 'allreduceLoc', own, own, 'max'), Int32Array.of(size - 1));

  const reversed = await either(await either(await either(world, 'dup'), 'splitByHost'), 'split', 0, -rank);
  const ring = await either(await either(reversed, 'cartesian', [0, 1], { periodic: true }), 'subgrid', [
    true,
    false,
  ]);
  const { source, dest } = ring.shift(0);
  if (ring.rank === 0) await either(ring, 'sendValue', big(0), dest);
  assert.deepEqual(await either(ring, 'recvValue', source), { value: big(source), source, tag: 0 });
  if (ring.rank > 0) await either(ring, 'sendValue', big(ring.rank), dest);

  const disputed = new Float64Array(rank === 0 ? 100_000 : 1);
  await assert.rejects(either(world, 'allreduce', disputed, disputed, 'sum'), /rank 0 called allreduce/);
  await assert.rejects(either(world, 'bcast', disputed, size), { code: 'HAWSER_INVALID_RANK' });
}

// Many kinds of tiny reduction, each repeated, and again after it has failed.
for (let pass = 0; pass < 2; pass++) {
  for (const Type of [Float64Array, Int32Array, Uint8Array]) {
    for (const [op, expected] of [
      ['sum', size],
      ['max', 1],
    ]) {
      for (const length of [1, 1, 3]) {
        const [data, into] = [new Type(length).fill(1), new Type(length)];
        world.allreduceSync(data, into, op);
        world.allreduceSync(data, into.fill(0), op);
        assert.deepEqual([data, into], [new Type(length).fill(1), new Type(length).fill(expected)]);
      }
    }
  }
  const shifted = Int32Array.of(1, 2, 3, 4);
  world.allreduceSync(shifted.subarray(0, 3), shifted.subarray(1), 'max');
  assert.deepEqual(shifted, Int32Array.of(1, 1, 2, 3));
  const three = new Uint8Array(3);
  const disagree = () => (rank === 0 ? world.barrierSync() : world.allreduceSync(three, three, 'max'));
  assert.throws(disagree, { code: 'HAWSER_COLLECTIVE_MISMATCH' });
  assert.throws(() => world.allreduceSync(three, new Int8Array(3), 'max'), { code: 'HAWSER_INVALID_BUFFER' });
  world.allreduceSync(three, three, 'max');
  structuredClone(three.buffer, { transfer: [three.buffer] });
  assert.throws(() => world.allreduceSync(three, three, 'max'), { code: 'HAWSER_BUFFER_DETACHED' });
}

// Rank 0 is blocked elsewhere while the others need its part in a collective.
const copy = world.dupSync();
const outstanding = copy.allreduceValue(1, (a, b) => a + b);
if (rank > 0) await outstanding;
world.barrierSync();
assert.equal(await outstanding, size);

const squares = await withPool(world, { square: (x) => x * x }, (pool) =>
  pool.map('square', [1, 2, 3, 4, 5]),
);
const retransmits = world.reduceValueSync(stats().retransmits, 'sum');
if (rank === 0) console.log(JSON.stringify({ squares, retransmits, sharedSteps: stats().sharedSteps }));
