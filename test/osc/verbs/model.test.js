// Windows on the model adapter.
import t from 'tap';
import { modelAdapter, skipModel, withLockLimit } from '../../support/model-adapter.js';
import { cli, root } from '../../support/run.js';
import { checkConformance, conformanceArguments, FAULTS } from '../conformance/suite.js';
import { expectPassed, programFor } from './checks.js';

const skip = skipModel();
const PAIR = { hosts: 2, devices: 2 };

async function runChecks(t, model, names, { ranks = 2, btl = 'verbs', flags = [], prefix = [] } = {}) {
  const job = ['run', '-n', String(ranks), '--btl', btl, ...flags, ...programFor(names)];
  const [command, ...args] = [...prefix, process.execPath, cli, ...job];
  const result = await model.run(command, args);
  return { findings: expectPassed(t, result, names, ranks), stderr: result.stderr };
}

for (const [profile, options] of [
  ['mlx5-ib', { ranks: 3, small: true }],
  ['bnxt_re', { small: true }],
  ['mlx5-roce', { small: true, faults: `${FAULTS},delay=1%,max-delay=2ms` }],
  ['irdma', { small: true, faults: FAULTS }],
]) {
  t.test(
    `the conformance suite on ${profile}, with ${options.faults ?? 'no faults'}`,
    { skip },
    async (t) => {
      const model = modelAdapter(t, { ...PAIR, profile });
      const job = { btl: 'verbs', ...options };
      const result = await model.hawser(conformanceArguments(job));
      const stats = checkConformance(t, result, job);
      t.equal(result.stderr, '');
      const least = options.faults ? 50 : stats.reduce((sum, { windowPuts }) => sum + windowPuts, 0) / 2;
      t.ok(model.counts().writes > least, 'puts were RDMA writes');
    },
  );
}

t.test('the conformance suite, where sm, verbs and tcp are mixed', { skip }, async (t) => {
  const model = modelAdapter(t, { hosts: 2 });
  const job = { btl: 'sm,verbs,tcp', ranks: 4 };
  checkConformance(
    t,
    await model.hawser(['run', '-n', '4', `${root}test/osc/verbs/mixed.js`, job.btl, '--small']),
    job,
  );
  t.ok(model.counts({ rank: 1 }).writes > 1000, 'rank 1 put to rank 2 by RDMA');
});

t.test('a computing target, atomics, keys and costs', { skip }, async (t) => {
  const model = modelAdapter(t, { ...PAIR, profile: 'mlx5-ib' });
  const { stderr } = await runChecks(t, model, ['busy', 'atomics', 'keys', 'costs']);
  t.equal(stderr, '');
  t.equal(model.counts().remoteAccessErrors, 3, 'the adapter refused each forged key');
});

t.test("ranks that share memory still use one adapter's atomics", { skip }, async (t) => {
  const model = modelAdapter(t, { devices: 2 });
  await runChecks(t, model, ['atomics'], { ranks: 3, btl: 'sm,verbs' });
  t.equal(model.counts().atomics, 3 * (3 * 500 + 2 * 200 + 1), "every update was the adapter's");
});

t.test('injected faults delay atomics, and change no result', { skip }, async (t) => {
  const model = modelAdapter(t, PAIR);
  await runChecks(t, model, ['atomics'], { flags: ['--faults', `${FAULTS},max-delay=1ms`] });
  t.equal(model.counts().atomics, 2 * (2 * 500 + 2 * 200 + 1), 'each was made once');
});

t.test('links are cut', { skip }, async (t) => {
  const model = modelAdapter(t, { ...PAIR, timeoutDivisor: 50 });
  await runChecks(t, model, ['cut', 'unknown'], { btl: 'verbs,tcp' });
  t.ok(model.counts().retriesExceeded >= 3, 'the adapter gave up on each');
});

t.test('under 8 MiB of locked memory', { skip }, async (t) => {
  const model = modelAdapter(t, { hosts: 2, profile: 'mlx5-ib' });
  const prefix = withLockLimit(2 ** 23);
  const { findings, stderr } = await runChecks(t, model, ['limit', 'unavailable'], { prefix });
  t.match(stderr, /^.*go as messages.* cannot register 16384 KiB under a locked-memory limit.*\n$/);
  for (const { code, message } of findings.filter(({ passed }) => passed.startsWith('unavailable'))) {
    t.equal(code, 'HAWSER_TRANSPORT_UNAVAILABLE');
    t.match(message, 'locked-memory limit');
  }
});

t.test("windows' queue pairs leave room for every rail", { skip }, async (t) => {
  const model = modelAdapter(t, { hosts: 2, profile: 'mlx5-ib' });
  const { stderr } = await runChecks(t, model, ['crowd'], { ranks: 8, prefix: withLockLimit(2 ** 20) });
  t.match(stderr, /^(.*go as messages.*\n){1,8}$/, 'no rail is down, and a rank warns once');
});

for (const [name, description, btl, reason] of [
  [
    'one adapter has none',
    { hosts: { a: {}, b: { quirks: ['noAtomics'] } } },
    'verbs',
    'no adapter with atomics',
  ],
  ['verbs is not in use', {}, 'tcp', 'no RDMA adapter'],
]) {
  t.test(`an adapter's atomics are unavailable where ${name}`, { skip }, async (t) => {
    const { findings } = await runChecks(t, modelAdapter(t, description), ['unavailable'], { btl });
    for (const finding of findings)
      t.match(finding, { code: 'HAWSER_TRANSPORT_UNAVAILABLE', message: reason });
  });
}
