import fc from 'fast-check';
import t from 'tap';
import { planOf } from './support/model.js';
import { failureOf, onRanks, PLACEMENTS } from './support/ranks.js';
import { BANDS, specs } from './support/specs.js';

const doubles = (length) => new Float64Array(length);
const summing = (comm, data, op = 'sum') => comm.allreduce(data, data, op);

/** Every rank's error. It also checks that the communicator still works afterwards. */
function failuresOf(size, call, options) {
  const program = async (comm) => {
    const failure = await failureOf(call(comm, comm.rank));
    if ((await comm.allreduceValue(1, 'sum')) !== size) throw new Error('the next collective went wrong');
    return failure;
  };
  return onRanks(size, program, options);
}

const DISAGREEMENTS = {
  'the call': [
    (comm, odd) => (odd ? comm.barrier() : comm.bcast(doubles(1))),
    /called bcast\(bytes\[8\], root 0\), but rank \d called barrier\(\)/,
  ],
  'the root, where each takes itself': [
    (comm) => comm.bcast(doubles(1), comm.rank),
    /root 0\), but rank 1 .* root 1\)/,
  ],
  'the root, where each waits for another': [
    (comm) => comm.bcast(doubles(1), (comm.rank + 1) % comm.size),
    /root 1\), but/,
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
    /rank \d sends 1 elements, but rank 0 expects 2/,
  ],
  'the length of a scattered part': [
    (comm, odd) => comm.scatter(doubles(9_000 * comm.size), doubles(odd ? 0 : 9_000)),
    /rank 0 sends 9000 elements, but rank \d expects 0/,
  ],
  'the length of exchanged parts': [
    (comm, odd) => comm.alltoall(doubles(comm.size * (odd ? 2 : 1)), doubles(comm.size)),
    /sends 2 elements, but rank \d expects 1/,
  ],
  'a layout': [
    (comm, odd) => comm.allgather(doubles(odd ? 2 : 1), doubles(comm.size * (odd ? 2 : 1))),
    /counts 1 1.*counts 2 2/,
  ],
  'a grid': [(comm, odd) => comm.cartesian([0], { periodic: odd }), /periodic/],
};

for (const [subject, [call, message]] of Object.entries(DISAGREEMENTS)) {
  t.test(`every rank gets an error if they disagree on ${subject}`, async (t) => {
    for (const size of [2, 7]) {
      const failures = await failuresOf(size, (comm, rank) => call(comm, rank === size - 1), {
        hostOf: PLACEMENTS.uneven,
      });
      t.match(failures, Array(size).fill({ code: 'HAWSER_COLLECTIVE_MISMATCH', message }));
    }
  });
}

t.test('any two different calls fail on every rank, and none hangs', async (t) => {
  const anySpec = specs(fc.oneof(BANDS.short, BANDS.short, BANDS.medium));
  const pairs = fc.tuple(anySpec, anySpec).filter(([a, b]) => a.call !== b.call);
  const sizes = fc.integer({ min: 2, max: 9 });
  const property = fc.asyncProperty(
    sizes,
    fc.nat(),
    fc.constantFrom(...Object.values(PLACEMENTS)),
    pairs,
    async (size, odd, hostOf, pair) => {
      const plans = pair.map((spec) => planOf(spec, size));
      const call = (comm, rank) => {
        const side = Number(rank === odd % size);
        return comm[pair[side].call](...plans[side][rank].args);
      };
      return (await failuresOf(size, call, { hostOf })).every(
        (failure) => failure?.code === 'HAWSER_COLLECTIVE_MISMATCH',
      );
    },
  );
  await t.resolves(fc.assert(property, { seed: 7, numRuns: 80, endOnFailure: true }));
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
  'an operator throws on values': [(comm, rank) => comm.reduceValue('x', picky(rank), 3), /out of range/],
};

for (const [fault, [call, message]] of Object.entries(FAULTS_OF_RANK_0)) {
  t.test(`every rank learns that ${fault}`, async (t) => {
    const [own, ...others] = await failuresOf(6, call);
    t.match(own.message, message);
    t.not(own.code, 'HAWSER_COLLECTIVE_MISMATCH');
    t.match(others, Array(5).fill({ code: 'HAWSER_COLLECTIVE_MISMATCH', message }));
    t.match(others[0].message, /^collective 1 on world: .* failed on rank 0/);
  });
}

t.test('every rank gets an error if one leaves without making the call', async (t) => {
  const failures = await onRanks(6, async (comm) =>
    comm.rank === 5 ? undefined : failureOf(summing(comm, doubles(50_000))),
  );
  t.match(failures.slice(0, 5), Array(5).fill({ code: 'HAWSER_PEER_LEFT' }));
});

t.test(
  'an array that is transferred between rounds fails the call, and no rank takes wrong data',
  async (t) => {
    const calls = {
      bcast: (comm, data) => comm.bcast(data),
      allreduce: (comm, data) => summing(comm, data),
      bcastValue: (comm, data) => comm.bcastValue({ data }),
      allgatherValue: (comm, data) => comm.allgatherValue({ data }),
    };
    for (const [name, call] of Object.entries(calls)) {
      for (const length of [2_000, 40_000]) {
        // On three ranks, rank 0 hears from rank 1 before it sends anything.
        const [own, ...others] = await failuresOf(3, (comm, rank) => {
          const data = doubles(length);
          const outcome = call(comm, data);
          if (rank === 0) structuredClone(data.buffer, { transfer: [data.buffer] });
          return outcome;
        });
        t.match(
          [own, ...others],
          [{ code: 'HAWSER_BUFFER_DETACHED' }, { code: /^HAWSER_/ }, { code: /^HAWSER_/ }],
          name,
        );
      }
    }
  },
);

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
