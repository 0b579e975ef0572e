// `listen` and `connect` on the model adapter.
import t from 'tap';
import { modelAdapter, skipModel, withLockLimit } from '../../support/model-adapter.js';
import { checkService, CONNECTION_CHECKS, expectChecks, program } from './checks.js';

const node = process.execPath;
const skip = skipModel();
const checks = program('connection-checks');
const over = (btl) => ({ env: { HAWSER_BTL: btl } });

for (const [profile, windowed] of [
  ['mlx5-ib', true],
  ['bnxt_re', false],
]) {
  t.test(`connections share an adapter and no key, on ${profile}`, { skip }, async (t) => {
    const model = modelAdapter(t, { profile, timeoutDivisor: 10 });
    const result = await model.run(node, [checks, ...CONNECTION_CHECKS.names], over('verbs'));
    t.match(expectChecks(t, result, CONNECTION_CHECKS.count)[2], { windowed });
    t.ok(model.counts().remoteAccessErrors >= 6, 'the adapter refused the keys');
  });
}

t.test('beside a job', { skip }, async (t) => {
  const model = modelAdapter(t, { hosts: 2, profile: 'mlx5-roce' });
  expectChecks(t, await model.hawser(['run', '-n', '2', '--btl', 'verbs', checks, 'job:']), 2);
});

t.test('with 8 MiB of locked memory', { skip }, async (t) => {
  const model = modelAdapter(t, { profile: 'irdma' });
  const [command, ...args] = [...withLockLimit(2 ** 23), node, checks, 'crowd:'];
  const result = await model.run(command, args, over('verbs,tcp'));
  const [{ onVerbs }] = expectChecks(t, result, 1);
  t.ok(onVerbs >= 4 && onVerbs < 8, `${onVerbs} of 8 have both ends on verbs`);
  t.match(result.stderr, 'under a locked-memory limit of 8192 KiB');
});

t.test('with too little, one line says so', { skip }, async (t) => {
  const [command, ...args] = [...withLockLimit(2 ** 16), node, checks, 'without:'];
  const result = await modelAdapter(t).run(command, args);
  expectChecks(t, result, 1);
  t.match(
    result.stderr,
    /^.*not using verbs: the locked-memory limit is 64 KiB, and verbs needs \d+ KiB.*\n$/,
  );
});

t.test('a client and a server finish on tcp when both rails are cut', { skip }, async (t) => {
  const model = modelAdapter(t, { hosts: 2, devices: 2, profile: 'mlx5-ib' });
  const on = (host) => (args) => model.start(node, args, { hosts: [host], ...over('verbs,tcp') });
  const [{ bytes }] = await checkService(t, on('a'), '127.0.0.1', on('b'));
  t.ok(model.counts({ where: 'b' }).readBytes >= bytes / 4, 'the adapters read it');
});
