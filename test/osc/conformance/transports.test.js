import t from 'tap';
import { skipHosts, testHosts } from '../../support/hosts.js';
import { hawser } from '../../support/run.js';
import { checkConformance, conformanceArguments, FAULTS } from './suite.js';

t.test('one rank', async (t) => {
  const job = { btl: 'self', ranks: 1 };
  checkConformance(t, await hawser(conformanceArguments(job)), job);
});

for (const faults of [undefined, FAULTS]) {
  for (const btl of ['sm', 'tcp']) {
    t.test(`${btl} ${faults ?? 'without faults'}`, async (t) => {
      const job = { btl, ranks: faults ? 2 : 3, faults };
      checkConformance(t, await hawser(conformanceArguments(job)), job);
    });
  }

  t.test(`sm and tcp in one job ${faults ?? 'without faults'}`, { skip: skipHosts() }, async (t) => {
    const rig = await testHosts(t);
    const job = { btl: 'sm,tcp', ranks: 4, faults, small: Boolean(faults), flags: ['--host', 'a:2,b:2'] };
    checkConformance(t, await rig.launch(conformanceArguments(job).slice(1)).finished, job);
  });
}
