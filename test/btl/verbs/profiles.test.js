// What passes on soft-RoCE, on each profile of the model adapter.
import t from 'tap';
import { checkConformance, conformanceArguments, FAULTS } from '../../conformance/suite.js';
import { modelAdapter, PROFILES, skipModel, withLockLimit } from '../../support/model-adapter.js';
import { cli } from '../../support/run.js';
import { expectChecks, JOB_CHECKS, LOW_THRESHOLDS, program, RAIL_CHECKS } from './checks.js';

const node = process.execPath;

for (const profile of Object.keys(PROFILES)) {
  t.test(profile, { skip: skipModel() }, async (t) => {
    for (const faults of [undefined, FAULTS]) {
      await t.test(`the conformance suite, with ${faults ?? 'no faults'}`, async (t) => {
        const model = modelAdapter(t, { hosts: 2, devices: 2, profile });
        const options = { btl: 'verbs', small: faults !== undefined, faults };
        const env = faults && LOW_THRESHOLDS;
        checkConformance(t, await model.hawser(conformanceArguments(options), { env }), options);
        for (const { device } of model.ports)
          t.ok(model.counts({ where: device }).reads > 0, `${device} read long messages`);
      });
    }

    // These differ from mlx5-ib only in what the suite has covered.
    if (profile === 'plain' || profile === 'mlx5-roce') return;

    await t.test('rails keep their contract', async (t) => {
      const model = modelAdapter(t, { profile, timeoutDivisor: 4 });
      expectChecks(t, await model.run(node, [program('rail-checks')]), RAIL_CHECKS);
    });

    await t.test('a user with 8 MiB of locked memory', async (t) => {
      const model = modelAdapter(t, { hosts: 2, profile });
      const job = [node, cli, 'run', '-n', '2', '--btl', 'verbs', program('job-checks'), ...JOB_CHECKS.names];
      const [command, ...args] = [...withLockLimit(2 ** 16, 2 ** 23), ...job];
      const result = await model.run(command, args);
      expectChecks(t, result, JOB_CHECKS.count);
      t.equal(result.stderr, '');
    });
  });
}
