import t from 'tap';
import { hawser } from '../support/run.js';
import { checkConformance, conformanceArguments, FAULTS } from './suite.js';

for (const btl of ['self', 'sm', 'tcp']) {
  for (const faults of [undefined, FAULTS]) {
    t.test(`${btl} ${faults ?? 'without faults'}`, async (t) => {
      checkConformance(t, await hawser(conformanceArguments({ btl, faults })), { btl, faults });
    });
  }
}
