import fc from 'fast-check';
import t from 'tap';
import { hawser } from '../support/run.js';
import { BANDS, specs } from './support/specs.js';
import { CALLS } from './support/model.js';

const FAULTS = 'seed=1,drop=0.02,corrupt=0.02,duplicate=0.02,reorder=0.02';
const cases = CALLS.flatMap((call, seed) =>
  Object.values(BANDS).flatMap((band) => fc.sample(specs(band, [call]), { seed, numRuns: 2 })),
);
const folder = t.testdir({ 'cases.json': JSON.stringify(cases) });

for (const [size, ...flags] of [
  [2, '--btl', 'sm'],
  [5, '--btl', 'sm'],
  [3, '--btl', 'sm', '--synchronous-sends'],
  [3, '--btl', 'tcp', '--faults', FAULTS],
]) {
  t.test(`every call in both forms on ${size} processes, with ${flags.join(' ')}`, async (t) => {
    const program = ['test/coll/programs/every-call.js', `${folder}/cases.json`];
    const { status, stdout, stderr } = await hawser(['run', '-n', size, ...flags, ...program]);
    t.equal(status, 0, stderr);
    const { squares, retransmits, sharedSteps } = JSON.parse(stdout);
    t.same(squares, [1, 4, 9, 16, 25]);
    t.equal(sharedSteps > 0, flags.at(-1) === 'sm', 'shared memory is used just where it may be');
    if (flags.includes(FAULTS)) t.ok(retransmits > 0, 'the faults fired');
  });
}

for (const [call, size] of [
  ['sendValue', 2],
  ['bcastValue', 3],
]) {
  t.test(`${call} makes no extra copy of a large array`, async (t) => {
    const { status, stdout, stderr } = await hawser([
      'run',
      '-n',
      size,
      'test/coll/programs/large-value.js',
      call,
      2 ** 28,
    ]);
    t.equal(status, 0, stderr);
    t.ok(
      JSON.parse(stdout).every((copies) => copies > 0.8 && copies < 1.3),
      stdout,
    );
  });
}
