// What every transport must pass, and the examples, on an RDMA device.
import t from 'tap';
import { checkConformance, conformanceArguments, FAULTS } from '../../conformance/suite.js';
import { hawser } from '../../support/run.js';
import { skipSoftRoce, softRoce } from '../../support/soft-roce.js';
import { LOW_THRESHOLDS } from './checks.js';

const LARGEST_PACKET = 4096;

t.test('over verbs', { skip: skipSoftRoce() }, async (t) => {
  const machine = await softRoce(t);

  for (const faults of [undefined, FAULTS]) {
    await t.test(`the conformance suite, with ${faults ?? 'no faults'}`, async (t) => {
      const options = { btl: 'verbs', small: true, faults };
      const before = await machine.rdmaPackets();
      const ranks = checkConformance(
        t,
        await machine.hawser(conformanceArguments(options), { env: LOW_THRESHOLDS }),
        options,
      );
      t.ok(
        ranks.some(({ gets }) => gets > 0),
        'RDMA carried long messages',
      );
      if (faults) return;
      const bytes = ranks
        .flatMap(({ rails }) => rails)
        .reduce((sum, rail) => sum + (rail.btl === 'verbs' ? rail.bytesReceived : 0), 0);
      t.ok(
        (await machine.rdmaPackets()) - before >= bytes / LARGEST_PACKET,
        `the device counted packets for ${bytes} bytes`,
      );
    });
  }

  for (const [name, ...args] of [
    ['heat', '--size', '32', '--steps', '50'],
    ['cg', 'S'],
  ]) {
    await t.test(`the ${name} example`, async (t) => {
      const before = await machine.rdmaPackets();
      const { status, stdout, stderr } = await machine.hawser([
        'run',
        '-n',
        '2',
        '--btl',
        'verbs',
        `examples/${name}.ts`,
        ...args,
      ]);
      t.equal(status, 0, 'succeeds', { stderr });
      t.match(stdout, `${name}: ok`);
      t.ok((await machine.rdmaPackets()) - before >= 100, 'the device counted its packets');
    });
  }

  await t.test('the ft example, under faults', async (t) => {
    const program = ['examples/ft.ts', 'S'];
    const flags = ['--btl', 'verbs', '--faults', 'seed=1,drop=0.05,corrupt=0.05,duplicate=0.05,reorder=0.05'];
    const [digest] = /digest \w+/.exec((await hawser(['run', '-n', '2', ...program])).stdout);
    const { status, stdout, stderr } = await machine.hawser(['run', '-n', '2', ...flags, ...program]);
    t.equal(status, 0, 'succeeds', { stderr });
    t.match(stdout, digest);
    t.match(stdout, / [1-9]\d* resends/, 'the faults fired');
  });
});
