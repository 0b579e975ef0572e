import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { CALLS_BEFORE_BOARD } from '../../dist/lib/coll/group.js';
import { indexed } from '../../dist/lib/data/section.js';
import { Simulation } from '../sim/simulation.js';
import { checkOutcome, planOf } from './support/model.js';
import { failureOf, MEDIA, onRanks, PLACEMENTS, range } from './support/ranks.js';
import { BANDS, specs } from './support/specs.js';

const RUNS = Number(process.env.HAWSER_TEST_RUNS ?? 1);
const doubles = (length) => new Float64Array(length);
const summing = (comm, data, op = 'sum') => comm.allreduce(data, data, op);
const isMismatch = (error) => error?.code === 'HAWSER_COLLECTIVE_MISMATCH';
const LENIENT = ['messages', 'boards'];

/** Every rank's error from the call, and from finalize. It also checks that the communicator still works in between. */
async function outcomesOf(size, call, options) {
  const sim = new Simulation({ size, ...options });
  const outcomes = await sim.run(async (comm, self) => {
    const outcome = { call: await failureOf(call(comm, comm.rank)), warnings: self.warnings };
    assert.equal(await comm.allreduceValue(1, 'sum'), size);
    assert.deepEqual(await comm.allgatherValue(comm.rank), range(size));
    const finalize = self.finalize.bind(self);
    self.finalize = async () => (outcome.finalize = await failureOf(finalize()));
    return outcome;
  });
  for (const { finalize, warnings } of outcomes)
    assert.equal(warnings.length, finalize === undefined ? 0 : 1);
  return outcomes;
}

async function failuresOf(size, call, options) {
  const outcomes = await outcomesOf(size, call, options);
  assert.ok(outcomes.every(({ finalize }) => finalize === undefined));
  return outcomes.map(({ call }) => call);
}

function errorsIn(outcomes) {
  return outcomes.flatMap(({ call, finalize }) => [call, finalize]).filter(Boolean);
}

const DISAGREEMENTS = {
  'the call': [
    (comm, odd) => (odd ? comm.barrier() : comm.bcast(doubles(1))),
    /called bcast\(bytes\[8\], root 0\), but rank \d+ called barrier\(\)/,
  ],
  'the root, where each takes itself': [
    (comm) => comm.bcast(doubles(1), comm.rank),
    /root 0\), but rank 1 .* root 1\)/,
  ],
  'the root, where each waits for another': [
    (comm) => comm.bcast(doubles(1), (comm.rank + 1) % comm.size),
    /root \d\), but/,
  ],
  'the size': [
    (comm, odd) => summing(comm, doubles(odd ? 3 : 2)),
    /Float64Array\[2\], sum.*Float64Array\[3\], sum/,
  ],
  'a size that changes the algorithm': [(comm, odd) => summing(comm, doubles(odd ? 50_000 : 2)), /\[50000\]/],
  'the element type': [
    (comm, odd) => summing(comm, odd ? new BigInt64Array(1) : doubles(1)),
    /BigInt64Array/,
  ],
  'the operator': [(comm, odd) => summing(comm, doubles(1), odd ? Math.max : 'sum'), /sum.*a function/],
  'the type of a value': [(comm, odd) => comm.allreduceValue(odd ? 1n : 1, 'sum'), /number.*bigint/],
  'the length of a gathered part': [
    (comm, odd) => comm.gather(doubles(odd ? 1 : 2), doubles(2 * comm.size)),
    /rank \d+ sends 1 elements, but rank 0 expects 2/,
  ],
  'the length of a scattered part': [
    (comm, odd) => comm.scatter(doubles(9_000 * comm.size), doubles(odd ? 0 : 9_000)),
    /rank 0 sends 9000 elements, but rank \d+ expects 0/,
  ],
  'the length of exchanged parts': [
    (comm, odd) => comm.alltoall(doubles(comm.size * (odd ? 2 : 1)), doubles(comm.size)),
    /sends 2 elements, but rank \d+ expects 1/,
  ],
  'a layout': [
    (comm, odd) => comm.allgather(doubles(odd ? 2 : 1), doubles(comm.size * (odd ? 2 : 1))),
    /counts 1 1.*counts 2 2/,
  ],
  'the length of listed parts': [
    (comm, odd) =>
      comm.alltoall(
        range(comm.size, () => doubles(1)),
        range(comm.size, (from) => (odd && from === 0 ? undefined : doubles(1))),
      ),
    /rank 0 sends 8 bytes, but rank \d+ expects 0/,
  ],
  'the length of a halo': [
    async (comm, odd) =>
      (await comm.cartesian([0, 1], { periodic: true })).exchangeHalo(doubles(40), {
        shape: [4, odd ? 6 : 5],
      }),
    /Float64Array\[\* x 5\], width 1.*\[\* x 6\]/,
  ],
  'a grid': [(comm, odd) => comm.cartesian([0], { periodic: odd }), /periodic/],
};

for (const [subject, [call, message]] of Object.entries(DISAGREEMENTS)) {
  const run = (size, options) => outcomesOf(size, (comm, rank) => call(comm, rank === size - 1), options);

  t.test(`after an agreement, every rank gets an error if they disagree on ${subject}`, async (t) => {
    for (const size of [2, 7, 11]) {
      const outcomes = await run(size, { hostOf: PLACEMENTS.uneven, ...MEDIA.agreements });
      t.match(outcomes, Array(size).fill({ call: { code: 'HAWSER_COLLECTIVE_MISMATCH', message } }));
    }
  });

  t.test(`the job does not end well if ranks disagree on ${subject}`, async (t) => {
    for (const [size, placement] of [
      [2, 'one host'],
      [7, 'uneven'],
      [11, 'one host'],
    ]) {
      for (const medium of LENIENT) {
        const errors = errorsIn(await run(size, { hostOf: PLACEMENTS[placement], ...MEDIA[medium] }));
        t.ok(errors.length > 0 && errors.every(isMismatch), `${size} ranks, ${medium}`);
        const told = errors.some(
          (error) => message.test(error.message) || /the ranks disagreed/.test(error.message),
        );
        t.ok(told || subject.includes('root'), errors[0]?.message);
      }
    }
  });
}

/** Each gives a call that differs from `spec` in one way, or in all. */
const VARIATIONS = [
  (spec, other) => other,
  (spec, { call }) => ({ ...spec, call }),
  (spec, { type }) => ({ ...spec, type }),
  (spec, { op }) => ({ ...spec, op }),
  (spec) => ({ ...spec, root: spec.root + 1 }),
  (spec, { bytes }) => ({ ...spec, bytes }),
  (spec, { layout }) => ({ ...spec, layout }),
];

/** What a rank's call says of the others' data, apart from the elements themselves. */
function essenceOf(spec, { args }) {
  const describe = (argument) => (ArrayBuffer.isView(argument) ? argument.length : argument);
  const typed = spec.call === 'bcast' ? [args[0].byteLength, args[1]] : [spec.type, ...args.map(describe)];
  return JSON.stringify([spec.call, typed]);
}

t.test('however ranks disagree, some rank gets an error, and none hangs or takes wrong data', async (t) => {
  const anySpec = specs(fc.oneof(BANDS.short, BANDS.short, BANDS.medium)).map((spec) => ({
    ...spec,
    sections: false,
  }));
  const seen = { calls: 0, finalize: 0, finished: 0 };
  const property = fc.asyncProperty(
    fc.record({
      size: fc.integer({ min: 2, max: 11 }),
      odd: fc.uniqueArray(fc.nat(10), { minLength: 1, maxLength: 3 }),
      hostOf: fc.constantFrom(...Object.values(PLACEMENTS)),
      medium: fc.constantFrom(...Object.keys(MEDIA), ...LENIENT),
      vary: fc.constantFrom(...VARIATIONS),
      pair: fc.tuple(anySpec, anySpec),
    }),
    async ({ size, odd, hostOf, medium, vary, pair: [spec, other] }) => {
      const sides = [spec, { ...vary(spec, other), seed: spec.seed }];
      const sideOf = (rank) => Number(rank > 0 && odd.some((index) => 1 + (index % (size - 1)) === rank));
      const plans = sides.map((side) => planOf(side, size));
      const differs = (rank) => essenceOf(sides[0], plans[0][rank]) !== essenceOf(sides[1], plans[1][rank]);
      // A layout of a rank's own, such as where it puts the parts, is no disagreement.
      fc.pre(
        sides[0].layout === 'none' && sides[1].layout === 'none'
          ? range(size).some((rank) => sideOf(rank) && differs(rank))
          : sides[0].call !== sides[1].call,
      );

      const call = async (comm, rank) => {
        await comm[sides[sideOf(rank)].call](...plans[sideOf(rank)][rank].args);
        return checkOutcome(sides[sideOf(rank)], rank, plans[sideOf(rank)][rank]);
      };
      const outcomes = await outcomesOf(size, call, { hostOf, ...MEDIA[medium] });
      const errors = errorsIn(outcomes);
      assert.ok(errors.length > 0, 'nobody noticed');
      for (const error of errors) if (!isMismatch(error)) throw error;
      if (medium === 'agreements') assert.ok(outcomes.every(({ call }) => isMismatch(call)));
      seen.calls += outcomes.some(({ call }) => call);
      seen.finalize += outcomes.some(({ finalize }) => finalize);
      seen.finished += outcomes.some(({ call }) => !call);
    },
  );
  await t.resolves(fc.assert(property, { seed: 7, numRuns: 200 * RUNS, endOnFailure: true }));
  t.ok(
    Object.values(seen).every((count) => count > 5),
    JSON.stringify(seen),
  );
});

t.test('a disagreement that is found late fails finalize, and no later call', async (t) => {
  for (const medium of LENIENT) {
    const outcomes = await outcomesOf(2, (comm, rank) => comm.bcast(doubles(1), rank), MEDIA[medium]);
    t.same(
      outcomes.map(({ call }) => call),
      [undefined, undefined],
    );
    t.match(
      errorsIn(outcomes)[0].message,
      /^collective 1 on world: the ranks disagreed: .* sent data for bcast/,
    );
  }
});

t.test('the job does not end well if a rank never makes a call that the root finishes alone', async (t) => {
  for (const medium of LENIENT) {
    for (const late of [0, 1]) {
      const program = async (comm, self) => {
        await comm.barrier();
        if (comm.rank === late) await self.compute(50);
        if (comm.rank === 0) await comm.bcast(doubles(1));
      };
      await t.rejects(onRanks(2, program, MEDIA[medium]), {
        code: /^HAWSER_(COLLECTIVE_MISMATCH|PEER_LEFT)/,
      });
    }
  }
});

t.test('a rank that waits on a communicator that the other has freed gets an error', async (t) => {
  for (const medium of LENIENT) {
    for (const calls of [0, CALLS_BEFORE_BOARD, CALLS_BEFORE_BOARD + 4]) {
      const [failure] = await failuresOf(
        2,
        async (comm, rank) => {
          const copy = await comm.dup();
          for (let call = 0; call < calls; call++) await copy.barrier();
          await (rank === 0 ? copy.barrier() : copy.free());
        },
        MEDIA[medium],
      );
      t.match(failure, { code: 'HAWSER_COLLECTIVE_MISMATCH', message: /has freed the communicator/ });
    }
  }
});

t.test('a rank that waits on the board for one that sent a message and left gets an error', async (t) => {
  const program = async (comm) => {
    await comm.barrier();
    return failureOf(comm.rank === 0 ? comm.bcastValue('x') : comm.bcast(doubles(1)));
  };
  const [, failure] = await onRanks(2, program, MEDIA.boards);
  t.match(failure, { code: 'HAWSER_COLLECTIVE_MISMATCH', message: /rank 0 called bcastValue/ });
});

t.test('a root finds out that a rank left the board just as it wrote', async (t) => {
  const program = async (comm, self) => {
    await comm.barrier();
    if (comm.rank === 0) return comm.bcast(doubles(1)).then(() => self.compute(100));
    // As if its last look had come before the chunk.
    comm.group.board.sweep = () => {};
    await self.sleep(10);
  };
  await t.rejects(onRanks(2, program, MEDIA.boards), /rank 1 of the world left without taking/);
});

t.test('a rank that is merely late is no disagreement', async (t) => {
  for (const medium of Object.values(MEDIA)) {
    const program = async (comm, self) => {
      const data = doubles(100_000).fill(comm.rank);
      for (const call of ['bcast', 'allreduce', 'reduce']) {
        await self[comm.rank % 2 ? 'sleep' : 'compute'](1_500 * comm.rank);
        await (call === 'bcast' ? comm.bcast(data, 1) : comm[call](data, data, 'max'));
      }
      return data[0];
    };
    t.same(await onRanks(4, program, { ...medium, hostOf: PLACEMENTS['by slot'] }), [1, 1, 1, 1]);
  }
});

const picky = (rank) => (a) => {
  if (rank === 0) throw new RangeError('out of range');
  return a;
};
const unsendable = (rank) => (rank === 0 ? () => {} : 1);

const FAULTS_OF_RANK_0 = {
  "the root's into is missing": [
    (comm) => comm.reduce(doubles(1), undefined, 'sum'),
    /into must be a typed array/,
  ],
  "the root's into is short": [
    (comm) => comm.reduce(doubles(50_000), doubles(1), 'sum'),
    /must have 50000 elements/,
  ],
  "the root's layout is bad": [
    (comm) => comm.gather(doubles(1), doubles(9), 0, { counts: [1] }),
    /an entry for each/,
  ],
  "the root's values are too few": [(comm) => comm.scatterValue([1]), /one for each of 6 ranks/],
  'a broadcast value cannot be sent': [
    (comm, rank) => comm.bcastValue(unsendable(rank)),
    /cannot be serialised/,
  ],
  'a gathered value cannot be sent': [
    (comm, rank) => comm.allgatherValue(unsendable(rank)),
    /cannot be serialised/,
  ],
  'a reduced value cannot be sent': [
    (comm, rank) => comm.allreduceValue(unsendable(rank), Math.max),
    /cannot be serialised/,
  ],
  'an operator throws on short data': [
    (comm, rank) => summing(comm, doubles(1), picky(rank)),
    /out of range/,
  ],
  'an operator throws on long data': [
    (comm, rank) => summing(comm, doubles(9_000), picky(rank)),
    /out of range/,
  ],
  'an operator throws on values': [(comm, rank) => comm.reduceValue('x', picky(rank), 0), /out of range/],
};

for (const [fault, [call, message]] of Object.entries(FAULTS_OF_RANK_0)) {
  t.test(`the ranks that need rank 0 learn that ${fault}`, async (t) => {
    for (const [medium, options] of Object.entries(MEDIA)) {
      const [own, ...others] = await failuresOf(6, call, options);
      t.match(own.message, message);
      t.not(own.code, 'HAWSER_COLLECTIVE_MISMATCH');
      const failures = others.filter(Boolean);
      if (medium === 'agreements' || /broadcast|gathered|too few|reduced|long/.test(fault))
        t.equal(failures.length, 5);
      for (const failure of failures) {
        t.match(failure, { code: 'HAWSER_COLLECTIVE_MISMATCH', message });
        t.match(failure.message, /^collective 1 on world: .* failed on rank 0/);
      }
    }
  });
}

t.test('every rank gets an error if one leaves without making the call', async (t) => {
  for (const medium of Object.values(MEDIA)) {
    for (const [leaver, first] of [
      [5, true],
      [0, true],
      [5, false],
      [0, false],
    ]) {
      const failures = await onRanks(
        6,
        async (comm) => {
          if (!first) await comm.barrier();
          return comm.rank === leaver ? undefined : failureOf(summing(comm, doubles(50_000)));
        },
        medium,
      );
      t.match(failures.toSpliced(leaver, 1), Array(5).fill({ code: 'HAWSER_PEER_LEFT' }));
    }
  }
});

const LONG_CALLS = {
  bcast: (comm, data) => comm.bcast(data),
  allreduce: (comm, data) => summing(comm, data),
  reduce: (comm, data) => comm.reduce(data, data, 'sum', 2),
  scan: (comm, data) => comm.scan(data, data, 'sum'),
  alltoall: (comm, data) => comm.alltoall(data, doubles(data.length)),
  bcastValue: (comm, data) => comm.bcastValue({ data }),
  allgatherValue: (comm, data) => comm.allgatherValue({ data }),
};

/** Rank 0 does `mishap` at some moment of a long call. The others go on among themselves. */
async function survivorsOf(size, call, delayMs, mishap, medium) {
  const program = async (comm, self) => {
    const rest = await comm.split(comm.rank === 0 ? undefined : 0);
    const data = doubles(size * 40_000).fill(1);
    if (comm.rank === 1) await self.sleep(0.2);
    const failure = failureOf(call(comm, data));
    if (comm.rank === 0) return self.sleep(delayMs).then(() => mishap(data, failure));
    const outcome = (await failure) ?? data.every((element) => element === data[0] && element >= 1);
    await rest.barrier();
    return outcome;
  };
  return (await onRanks(size, program, { hostOf: PLACEMENTS['by slot'], ...medium })).slice(1);
}

const MISHAPS = {
  HAWSER_PEER_LEFT: () => {},
  HAWSER_BUFFER_DETACHED: (data, failure) =>
    structuredClone(data.buffer, { transfer: [data.buffer] }) && failure,
};

for (const [code, mishap] of Object.entries(MISHAPS)) {
  t.test(`in the middle of a call, each other rank gets its result or ${code}`, async (t) => {
    for (const [medium, options] of Object.entries(MEDIA)) {
      for (const [name, call] of Object.entries(LONG_CALLS)) {
        const outcomes = [];
        for (const [size, delayMs] of [
          [3, 0],
          [4, 0.25],
          [4, 0.5],
          [10, 0.3],
        ])
          outcomes.push(...(await survivorsOf(size, call, delayMs, mishap, options)));
        t.same(
          outcomes.filter((outcome) => outcome !== true && outcome.code !== code),
          [],
          `${name}, ${medium}`,
        );
        t.ok(
          outcomes.some((outcome) => outcome !== true),
          'some rank failed',
        );
      }
    }
  });
}

const detached = doubles(4);
structuredClone(detached.buffer, { transfer: [detached.buffer] });

const BAD_ARGUMENTS = [
  [(comm) => comm.bcast(doubles(1), 2), 'INVALID_RANK', /root must be a rank from 0 to 1, not 2/],
  [(comm) => comm.gatherValue(1, -1), 'INVALID_RANK', /root/],
  [(comm) => comm.bcast([1]), 'INVALID_BUFFER', /data must be a typed array/],
  [(comm) => summing(comm, [1]), 'INVALID_BUFFER', /allreduce: data must be a typed array, not \[ 1 \]/],
  [(comm) => summing(comm, detached), 'BUFFER_DETACHED', /transferred/],
  [(comm) => summing(comm, doubles(1), 'mean'), 'INVALID_ARGUMENT', /one of sum, .* not 'mean'/],
  [(comm) => summing(comm, doubles(1), 'bxor'), 'INVALID_ARGUMENT', /takes integers, not a Float64Array/],
  [
    (comm) => comm.scan(doubles(1), new Int32Array(1), 'sum'),
    'INVALID_BUFFER',
    /into must be a Float64Array/,
  ],
  [(comm) => comm.allgather(doubles(2), doubles(3)), 'INVALID_BUFFER', /into must have 4 elements, not 3/],
  [(comm) => comm.alltoall(doubles(3), doubles(3)), 'INVALID_BUFFER', /do not divide among 2 ranks/],
  [
    (comm) => comm.alltoall(doubles(2), doubles(2), { counts: [1, 1] }),
    'INVALID_ARGUMENT',
    /\{ send, recv \}/,
  ],
  [
    (comm) => comm.allgather(doubles(1), doubles(2), { counts: [1, 2] }),
    'INVALID_BUFFER',
    /rank 1's part ends at element 3/,
  ],
  [(comm) => comm.allgather(doubles(1), doubles(2), { counts: [1, -1] }), 'INVALID_ARGUMENT', /counts\[1\]/],
  [
    (comm) => comm.allgather(doubles(1), doubles(2), { counts: [1, 1], offsets: [0, 0] }),
    'INVALID_ARGUMENT',
    /overlap/,
  ],
  [(comm) => comm.allreduceLoc(doubles(1), doubles(1), 'sum'), 'INVALID_ARGUMENT', /'min' or 'max'/],
  [(comm) => comm.allreduceValue('a', 'sum'), 'INVALID_ARGUMENT', /takes a number, a bigint or a boolean/],
  [(comm) => comm.allreduceValue(0.5, 'bor'), 'INVALID_ARGUMENT', /takes integers/],
  [(comm) => comm.sendValue(Symbol('s'), 1), 'INVALID_ARGUMENT', /cannot be serialised/],
  [
    (comm) => comm.alltoall([doubles(1)], [doubles(1)]),
    'INVALID_ARGUMENT',
    /sends must be an array with a part for each of 2/,
  ],
  [(comm) => comm.alltoall([], doubles(2)), 'INVALID_ARGUMENT', /sends must be/],
  [
    (comm) => comm.alltoall([undefined, 3], [undefined, undefined]),
    'INVALID_BUFFER',
    /a part of sends must be/,
  ],
  [
    (comm) => comm.alltoall([doubles(1), doubles(1)], Array(2).fill(doubles(1))),
    'INVALID_BUFFER',
    /from ranks 0 and 1 overlap/,
  ],
  [
    (comm) => comm.allgather(doubles(1), indexed(doubles(1), { offsets: [0, 0] })),
    'INVALID_BUFFER',
    /runs that overlap/,
  ],
  [
    (comm) => summing(comm, indexed(doubles(1), { offsets: [0] })),
    'INVALID_BUFFER',
    /data must be a typed array/,
  ],
  [(comm) => comm.exchangeValue({ 1: 'a' }), 'INVALID_ARGUMENT', /expected a Map/],
  [
    (comm) => comm.exchangeValue(new Map([[2, 'a']])),
    'INVALID_RANK',
    /a key must be a rank from 0 to 1, not 2/,
  ],
  [(comm) => comm.split('red'), 'INVALID_ARGUMENT', /color must be an integer/],
  [(comm) => comm.split(0, NaN), 'INVALID_ARGUMENT', /key must be a number/],
  [(comm) => comm.cartesian([3, 0]), 'INVALID_ARGUMENT', /do not make a grid of 2 ranks/],
  [(comm) => comm.cartesian(2), 'INVALID_ARGUMENT', /dims must be an array/],
  [(comm) => comm.cartesian([2], { periods: [true] }), 'INVALID_ARGUMENT', /options must be \{ periodic \}/],
];

t.test('a bad argument is named, and the call has no effect', async (t) => {
  for (const [call, code, message] of BAD_ARGUMENTS) {
    const [failure] = await failuresOf(2, async (comm, rank) => rank === 0 && call(comm));
    t.match(failure, { code: `HAWSER_${code}`, message });
  }
});
