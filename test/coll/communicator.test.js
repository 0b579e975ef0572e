import t from 'tap';
import { NO_RANK } from '../../dist/lib/comm/checks.js';
import { familyOf } from '../../dist/lib/api/communicator.js';
import { gridFor } from '../../dist/lib/api/grid.js';
import { failureOf, onRanks, PLACEMENTS, range } from './support/ranks.js';

t.test("a duplicate's messages and collectives are its own", async (t) => {
  const results = await onRanks(2, async (world) => {
    const [copy, peer] = [await world.dup(), 1 - world.rank];
    await world.sendValue('world', peer);
    await copy.sendValue('copy', peer);
    const order = world.rank === 0 ? [world, copy] : [copy, world];
    const sums = await Promise.all(order.map((comm) => comm.allreduceValue(comm === world ? 1 : 10, 'sum')));
    return [(await copy.recvValue()).value, (await world.recvValue()).value, ...sums];
  });
  t.same(results, [
    ['copy', 'world', 2, 20],
    ['copy', 'world', 20, 2],
  ]);
});

t.test('split orders by key and then by rank, and nests', async (t) => {
  const program = async (world) => {
    const half = await world.split(
      world.rank === 3 ? undefined : -(world.rank % 2),
      world.rank < 4 ? 1 : -0.5,
    );
    if (!half) return 'none';
    const members = await half.allgatherValue(world.rank);
    const pair = await half.split(half.rank >> 1, -half.rank);
    const sending = pair.sendValue(world.rank, 0);
    const heard = pair.rank === 0 ? (await pair.recvValue(pair.size - 1)).value : '-';
    if (pair.rank === 0 && pair.size > 1) await pair.recvValue();
    await sending;
    return `${half.rank} of ${members}, heard ${heard}`;
  };
  t.same(await onRanks(7, program, { hostOf: PLACEMENTS.uneven }), [
    '2 of 4,6,0,2, heard -',
    '1 of 5,1, heard 5',
    '3 of 4,6,0,2, heard 0',
    'none',
    '0 of 4,6,0,2, heard -',
    '0 of 5,1, heard -',
    '1 of 4,6,0,2, heard 4',
  ]);
});

t.test(
  'communicators made at once get contexts that are distinct, and the same whatever the timing',
  async (t) => {
    const seen = new Set();
    for (const seed of range(4)) {
      const program = async (world, self) => {
        const parents = [world, await world.split(0, -world.rank), await world.split(world.rank % 2)];
        await self.sleep((seed * world.rank) % 3);
        const made = await Promise.all([...parents, ...parents].map((comm) => comm.dup()));
        await Promise.all(made.map((comm) => comm.barrier()));
        return [...parents, ...made].map(({ member }) => member.context);
      };
      const contexts = await onRanks(5, program, { seed });
      t.ok(contexts.every((own) => new Set(own).size === 9));
      seen.add(String(contexts));
    }
    t.equal(seen.size, 1);
  },
);

t.test('free lets a collective under way finish, and refuses the next', async (t) => {
  const [result] = await onRanks(3, async (world) => {
    const copy = await world.dup();
    const total = copy.allreduceValue(2, 'sum');
    copy.free();
    const refusals = [await failureOf(copy.barrier()), await failureOf(copy.sendValue(1, 0))];
    t.throws(() => world.free(), { code: 'HAWSER_INVALID_STATE' });
    return [await total, ...refusals.map(({ code }) => code), familyOf(world).groups.size];
  });
  t.same(result, [6, 'HAWSER_INVALID_STATE', 'HAWSER_INVALID_STATE', 1]);
});

t.test('ranks learn their place on their host, and split by it', async (t) => {
  const program = async (world) => [
    world.hostPlace(),
    await (await world.splitByHost(-world.rank)).allgatherValue(world.rank),
  ];
  const results = await onRanks(6, program, { hostOf: PLACEMENTS.uneven });
  t.same(results[3], [{ localRank: 2, localSize: 3, host: 0, hosts: 3 }, [3, 1, 0]]);
  t.same(results[4], [{ localRank: 0, localSize: 1, host: 2, hosts: 3 }, [4]]);
  t.same(results[5], [{ localRank: 1, localSize: 2, host: 1, hosts: 3 }, [5, 2]]);
});

t.test('dimensions given as 0 are chosen evenly', async (t) => {
  const dimsFor = (size, dims) => gridFor(undefined, size, dims).dims;
  t.same(dimsFor(6, [0, 0]), [3, 2]);
  t.same(dimsFor(7, [0, 0]), [7, 1]);
  t.same(dimsFor(72, [0, 0]), [9, 8]);
  t.same(dimsFor(6, [0, 3, 0]), [2, 3, 1]);
  t.same(dimsFor(1024, [0, 0, 0]), [16, 8, 8]);
});

t.test('a grid has coordinates, shifts, periodic edges and subgrids', async (t) => {
  await onRanks(6, async (world) => {
    const grid = await (await world.cartesian([2, 0], { periodic: [false, true] })).dup();
    const [row, column] = [await grid.subgrid([false, true]), await grid.subgrid([true, false])];
    const members = [await row.allgatherValue(world.rank), await column.allgatherValue(world.rank)];
    if (world.rank !== 5) return;
    t.same(
      [grid.dims, grid.periodic, grid.coords, grid.coordsOf(1)],
      [
        [2, 3],
        [false, true],
        [1, 2],
        [0, 1],
      ],
    );
    t.same(grid.shift(0), { source: 2, dest: NO_RANK });
    t.same(grid.shift(1), { source: 4, dest: 3 });
    t.same(grid.shift(1, -4), { source: 3, dest: 4 });
    t.same([grid.rankOf([0, -1]), grid.rankOf([-1, 0])], [2, NO_RANK]);
    t.same([row.dims, row.periodic, row.coords, ...members], [[3], [true], [2], [3, 4, 5], [2, 5]]);
    t.throws(() => grid.shift(2), /dimension must be from 0 to 1, not 2/);
    t.throws(() => grid.rankOf([1]), /coords must be an array of 2 integers/);
    t.throws(() => grid.coordsOf(6), { code: 'HAWSER_INVALID_RANK' });
  });
});
