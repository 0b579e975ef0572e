import t from 'tap';
import { modelAdapter, skipModel } from '../support/model-adapter.js';
import { hawser } from '../support/run.js';
import { checkConformance, checkRails, conformanceArguments, FAULTS, railArguments } from './suite.js';

for (const btl of ['self', 'sm', 'tcp']) {
  for (const faults of [undefined, FAULTS]) {
    t.test(`${btl} ${faults ?? 'without faults'}`, async (t) => {
      checkConformance(t, await hawser(conformanceArguments({ btl, faults })), { btl, faults });
    });
  }
}

for (const btl of ['sm', 'tcp'])
  t.test(`${btl}'s rails`, async (t) => checkRails(t, await hawser(railArguments(btl))));

t.test("verbs' rails, on the model adapter", { skip: skipModel() }, async (t) => {
  const model = modelAdapter(t);
  checkRails(t, await model.hawser(railArguments('verbs')));
  t.ok(model.counts().reads > 0 && model.counts().writes > 0, 'put and get were checked');
});
