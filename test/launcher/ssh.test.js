import { randomBytes } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { skipHosts, testHosts } from '../support/hosts.js';
import { cli, run, skipUnless } from '../support/run.js';
import { allGone, eventually, folder, sortedLines } from './support.js';

const hasSshd = process.getuid() === 0 && existsSync('/usr/sbin/sshd');
const skip = skipHosts() || skipUnless(hasSshd, 'needs root, openssh-server and openssh-client');

t.setTimeout(600_000);

t.test('a job runs through a real sshd', { skip, timeout: 300_000 }, async (t) => {
  const { a, b } = await testHosts(t, { names: ['a', 'b'], links: 1 });
  const files = folder(t);
  for (const key of ['host', 'user'])
    await run('ssh-keygen', ['-qt', 'ed25519', '-N', '', '-f', `${files}/${key}`]);
  const server = [
    `HostKey ${files}/host`,
    `AuthorizedKeysFile ${files}/user.pub`,
    'StrictModes no',
    'PidFile none',
  ];
  const client = [
    `IdentityFile ${files}/user`,
    `UserKnownHostsFile ${files}/known`,
    'StrictHostKeyChecking no',
  ];
  writeFileSync(`${files}/sshd_config`, [...server, 'ListenAddress 10.88.0.2', 'UsePAM yes'].join('\n'));
  writeFileSync(
    `${files}/ssh_config`,
    [...client, 'Host b', 'HostName 10.88.0.2', 'Host shut', 'HostName 10.88.0.2', 'Port 23'].join('\n'),
  );
  // Each test host has mounts of its own.
  await a.shell(`mount --bind ${files}/ssh_config /etc/ssh/ssh_config`);
  await b.shell('mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd');
  const sshd = b.start('/usr/sbin/sshd', ['-De', '-f', `${files}/sshd_config`]);
  await eventually(() => sshd.output.stderr.includes('listening'));
  const launch = (args, options) => a.start(process.execPath, [cli, 'run', ...args], options);

  const heat = await launch(['-H', 'a:2,b:2', 'examples/heat.ts', '--size', '64', '--steps', '50']).finished;
  t.match(heat, { status: 0, stdout: 'heat: ok' });

  const input = randomBytes(200_000).toString('base64');
  const words = [`a 'b' "c"`, '$(id)'];
  const echo = await launch(
    ['-H', 'b', 'sh', '-c', 'hostname; printf "%s\\n" "$@"; cat; exit 5', 'sh', ...words],
    { input },
  ).finished;
  t.same([echo.status, echo.stdout === ['b', ...words, input].join('\n')], [5, true]);

  const refused = await launch(['-H', 'a,shut', 'sleep', '600']).finished;
  t.match(refused, { status: 1, stderr: /cannot start ranks on shut: ssh ended[^]*Connection refused/ });

  const killed = launch(['-H', 'b:2', 'sh', '-c', 'echo $$; exec sleep 600']);
  await eventually(() => sortedLines(killed.output.stdout).length === 2);
  killed.child.kill('SIGKILL');
  await allGone(sortedLines(killed.output.stdout));
});
