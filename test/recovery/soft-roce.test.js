import t from 'tap';
import { hawser } from '../support/run.js';
import { skipSoftRoce, softRoce } from '../support/soft-roce.js';
import { checkFarm, checkSameBits, doomed, lastLine, programs, randomPlan, restartsIn } from './support.js';

t.test('killed ranks come back over RDMA', { skip: skipSoftRoce() }, async (t) => {
  const machine = await softRoce(t);
  const recovering = (size, args, options) =>
    machine.hawser(['run', '-n', size, '--recover', '--btl', 'verbs', ...args], options);

  for (const program of [
    [
      'examples/heat.ts',
      '--size',
      '32',
      '--steps',
      '40',
      '--picture',
      '/dev/null',
      '--checkpoint-every',
      '8',
    ],
    ['examples/cg.ts', 'S', '--checkpoint-every', '1'],
  ]) {
    const expected = lastLine((await hawser(['run', '-n', '2', ...program])).stdout);
    const plan = randomPlan(program[0], 2, program.includes('S') ? 250 : 20);
    checkSameBits(t, await recovering('2', doomed(plan, ...program)), expected);
  }

  const farm = await recovering('3', doomed([[50]], `${programs}/farm.js`, 100, 'sync', 20));
  checkFarm(t, farm, 100);
  t.equal(restartsIn(farm.stderr), 1);

  const setUp = await recovering('4', doomed([[60]], `${programs}/set-up.js`), { input: '{"steps":15}' });
  t.equal(setUp.status, 0, setUp.stderr);
  t.match(setUp.stderr, /rank 0 resumed at step [1-9]/);
  t.ok((await machine.rdmaPackets()) > 1000);
});
