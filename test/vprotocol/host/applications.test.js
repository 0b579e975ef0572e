import t from 'tap';
import { hawser } from '../../support/run.js';
import {
  checkFarm,
  checkSameBits,
  doomed,
  lastLine,
  programs,
  randomPlan,
  recovering,
  restartsIn,
} from './support.js';

const heat = ['examples/heat.ts', '--size', '96', '--steps', '200', '--picture', '/dev/null'];
const cg = ['examples/cg.ts', 'S'];

for (const [program, every] of [
  [heat, '20'],
  [cg, '2'],
]) {
  t.test(`${program[0]} gives the same bits under kill -9`, async (t) => {
    const expected = lastLine((await hawser(['run', '-n', '4', ...program])).stdout);
    for (const [btl, more] of [
      ['sm', []],
      ['tcp', ['--checkpoint-every', every]],
    ]) {
      const plan = randomPlan(btl + every, 4, 150);
      checkSameBits(t, await recovering(4, ['--btl', btl, ...doomed(plan, ...program, ...more)]), expected);
    }
  });
}

t.test('examples/ft.ts gives the same bits under kill -9', async (t) => {
  const ft = ['examples/ft.ts', 'S'];
  const expected = lastLine((await hawser(['run', '-n', '4', ...ft])).stdout);
  for (const [btl, ...more] of [['sm'], ['tcp', '--checkpoint-every', '2']]) {
    const result = await recovering(4, ['--btl', btl, ...doomed([[20, 3], [], [], [12]], ...ft, ...more)]);
    checkSameBits(t, result, expected);
  }
});

for (const [btl, form, ...every] of [
  ['sm', 'sync', 35],
  ['tcp', 'async'],
]) {
  t.test(`on ${btl}, workers agree with a killed master, and one dies during its recovery`, async (t) => {
    // The master's second death comes in its replay. Both workers die while it is down, or soon after.
    const plan = [[150, 5, 200], [30], [31]];
    const result = await recovering(3, [
      '--btl',
      btl,
      ...doomed(plan, `${programs}/farm.js`, 2000, form, ...every),
    ]);
    checkFarm(t, result, 2000);
    t.ok(restartsIn(result.stderr) >= 4);
  });
}

for (const btl of ['sm', 'tcp']) {
  t.test(
    `on ${btl}, ranks that ran bcast and split before restore() come back from a checkpoint`,
    async (t) => {
      const run = (plan) =>
        recovering(4, ['--btl', btl, ...doomed(plan, `${programs}/set-up.js`)], { input: '{"steps":30}' });
      const [clean, killed] = [await run([]), await run([[180], [], [], [70]])];
      t.equal(killed.status, 0, killed.stderr);
      t.equal(clean.stdout.split('\n').length, 4 * 31 + 1);
      t.same(
        killed.stdout.split('\n').sort(),
        clean.stdout.split('\n').sort(),
        'no line is lost or repeated',
      );
      for (const rank of [0, 3]) t.match(killed.stderr, new RegExp(`rank ${rank} resumed at step [1-9]`));
    },
  );
}

t.test('blocking waits, time-outs, the event loop and logged() replay, even after finalize', async (t) => {
  const { stdout, stderr } = await recovering(3, doomed([[25, 50]], `${programs}/choices.js`, 2));
  t.equal(stdout, '20 rounds agree, ENOENT\n', stderr);
  t.equal(restartsIn(stderr), 3);
});

t.test('a pool survives the death of its root and of a worker, on a damaging link', async (t) => {
  const faults = ['--faults', 'seed=1,drop=0.02,corrupt=0.02,duplicate=0.02,reorder=0.02'];
  const { stdout, stderr } = await recovering(3, [...faults, ...doomed([[60], [4]], `${programs}/pool.js`)]);
  const lines = stdout.trimEnd().split('\n');
  t.equal(lines.pop(), '299850', stderr);
  t.same(
    lines.sort(),
    Array.from({ length: 10 }, (_, tens) => `no ${10 * tens}`),
  );
  t.equal(restartsIn(stderr), 2);
});
