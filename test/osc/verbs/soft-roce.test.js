// Windows between two guests, over real RoCE packets on two links.
import t from 'tap';
import { across } from '../../btl/verbs/checks.js';
import { skipGuests, softRocePair } from '../../support/soft-roce.js';
import { checkConformance, conformanceProgram, FAULTS } from '../conformance/suite.js';
import { expectPassed, programFor } from './checks.js';

t.test('between two guests', { skip: skipGuests() }, async (t) => {
  const { a } = await softRocePair(t);

  for (const faults of [undefined, FAULTS]) {
    await t.test(`the conformance suite, with ${faults ?? 'no faults'}`, async (t) => {
      const job = { btl: 'verbs', small: true, faults };
      const flags = ['--btl', 'verbs', ...(faults ? ['--faults', faults] : [])];
      const stats = checkConformance(
        t,
        await a.hawser([...across('a,b'), ...flags, ...conformanceProgram(job)]),
        job,
      );
      for (const { puts, windowPuts } of stats)
        t.ok(puts > (faults ? 20 : windowPuts / 2), 'puts were RDMA writes');
    });
  }

  await t.test('a computing target, atomics, keys, a late put and cut links', async (t) => {
    const names = ['busy', 'atomics', 'keys', 'late', 'cut', 'unknown'];
    const result = await a.hawser([...across('a,b'), '--verbs-ack-timeout', '16', ...programFor(names)]);
    expectPassed(t, result, names);
  });
});
