import t from 'tap';
import { cli, run } from '../support/run.js';
import { file, hawserProgram, rsh, runJob, sortedLines } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

const limited = (limit, ...args) =>
  run('sh', ['-c', `ulimit ${limit}; exec "$@"`, 'sh', process.execPath, cli, 'run', ...args], {
    timeoutMs: 60_000,
  });

t.test('a soft limit on open files does not count', async (t) => {
  t.match(await limited('-Sn 64', '-n', '40', 'sleep', '1'), { status: 0, stderr: /^$/ });
});

t.test('ranks that cannot fit are refused before any starts', async (t) => {
  for (const count of ['600', '1000000']) {
    const stderr = new RegExp(
      `^hawser: cannot start ${count} ranks on .*: the limit is 1024 open files.*\n$`,
    );
    t.match(await limited('-n 1024', '-n', count, 'echo', 'ran'), { status: 1, stdout: /^$/, stderr });
  }
});

// Descriptors go in pairs, so which call fails depends on the limit's parity.
for (const limit of [64, 65]) {
  const stderr = new RegExp(`^hawser: on .*: the limit is ${limit} open files.*\n$`);

  t.test(`with ${limit} open files, the first rank that cannot start ends the job`, async (t) => {
    t.match(await limited(`-n ${limit}`, '-n', '30', 'sleep', '600'), { status: 126, stderr });
    const remote = file(t, 'rsh', `#!/bin/sh\nulimit -n ${limit}; exec ${rsh} "$@"`, 0o755);
    t.match(await runJob(t, ['-H', 'a:100000', '--rsh', remote, 'sleep', '600']), { status: 126, stderr });
  });

  t.test(`with ${limit} open files, so does the first that cannot connect`, async (t) => {
    t.match(await limited(`-n ${limit}`, '-n', '13', hawserProgram(t, '')), { status: 1, stderr });
  });
}

t.test('--timeout and SIGTERM stop a job that is still starting', async (t) => {
  const command = ['-n', '500', 'sh', '-c', 'trap "" TERM; echo started'];
  const timed = await runJob(t, ['--timeout', '0.001', ...command]);
  t.equal(timed.status, 110);
  t.ok(sortedLines(timed.stdout).length < 100);

  const signaller = ['-n', '1', 'sh', '-c', 'kill $PPID'];
  const signalled = await runJob(t, ['--tag-output', ...signaller, ':', ...command]);
  t.equal(signalled.status, 143);
  t.notMatch(signalled.stdout, '[1,499]');
});
