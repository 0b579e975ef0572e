import { join } from 'node:path';
import { build } from 'esbuild';
import t from 'tap';
import { hawser, root } from '../../support/run.js';
import { skipSoftRoce, softRoce } from '../../support/soft-roce.js';
import { checkFarm, doomed, lastLine, programs, restartsIn } from './support.js';

t.test('killed ranks come back over RDMA', { skip: skipSoftRoce() }, async (t) => {
  // An emulated CPU would spend most of the test compiling TypeScript.
  const outdir = t.testdir();
  const entryPoints = ['heat', 'cg', 'ft'].map((name) => join(root, `examples/${name}.ts`));
  await build({ entryPoints, outdir, bundle: true, format: 'esm', platform: 'node', external: ['hawser'] });

  const machine = await softRoce(t);
  async function survives(size, args, options) {
    // Ranks that spin would take the emulated CPUs from the one that is starting.
    const flags = ['--recover', '--btl', 'verbs', '--spin', '0'];
    const result = await machine.hawser(['run', '-n', size, ...flags, ...args], options);
    t.equal(result.status, 0, 'the job ends well', { stderr: result.stderr });
    t.equal(restartsIn(result.stderr), 1);
    return result;
  }

  for (const [plan, ...program] of [
    [
      [[47]],
      `${outdir}/heat.js`,
      '--size',
      '32',
      '--steps',
      '60',
      '--picture',
      '/dev/null',
      '--checkpoint-every',
      '8',
    ],
    [[[], [333]], `${outdir}/cg.js`, 'S', '--checkpoint-every', '1'],
    [[[], [12]], `${outdir}/ft.js`, 'S', '--checkpoint-every', '2'],
  ]) {
    const expected = lastLine((await hawser(['run', '-n', '2', ...program])).stdout);
    t.match(expected, /ok, .*digest/);
    t.equal(lastLine((await survives('2', doomed(plan, ...program))).stdout), expected);
  }

  checkFarm(t, await survives('3', doomed([[50]], `${programs}/farm.js`, 100, 'sync', 20)), 100);

  const setUp = await survives('4', doomed([[130]], `${programs}/set-up.js`), { input: '{"steps":15}' });
  t.match(setUp.stderr, /rank 0 resumed at step [1-9]/);
  t.ok((await machine.rdmaPackets()) > 1000);
});
