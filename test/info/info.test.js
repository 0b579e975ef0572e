import { cpSync, symlinkSync } from 'node:fs';
import t from 'tap';
import { settingsTable } from '../../dist/lib/settings/table.js';
import { skipHosts, testHosts } from '../support/hosts.js';
import { cli, hawser, root, run } from '../support/run.js';

const node = process.execPath;

t.test('it shows each transport, the limits, the CRC and every setting', async (t) => {
  const { status, stdout } = await hawser(['info'], { env: { HAWSER_SM_EAGER_LIMIT: '2k' } });
  t.equal(status, 0);
  t.match(stdout, /locked memory +(unlimited|\d+ .*B)\n/);
  t.match(stdout, /CRC-32C +(ISA-L|CPU instruction|table)\n/);
  t.match(stdout, /sm memory\n +sends +eager limit 2 KiB[^]*single copy +(yes|no)/);
  t.match(stdout, /tcp lo\n/);
  t.match(stdout, /\n {2}verbs( \S+\n|: unusable: .+)/);
  t.match(stdout, /--sm-eager-limit +HAWSER_SM_EAGER_LIMIT +2k \(set\)/);
  t.equal(stdout.match(/ HAWSER_\w+ {2}/g).length, Object.keys(settingsTable).length);
});

t.test('--json has the records, and the launchers that are on the path', async (t) => {
  const bin = t.testdir({ srun: t.fixture('symlink', node), ssh: 'not executable' });
  const report = JSON.parse((await hawser(['info', '--json'], { env: { PATH: bin } })).stdout);
  t.strictSame(report.launchers, { srun: `${bin}/srun` });
  t.strictSame(
    report.transports.map(({ name }) => name),
    ['self', 'sm', 'tcp', 'verbs'],
  );
  t.match(report.transports[2].devices[0].record, { needsChecksum: true, maxSendSize: Number });
});

t.test('a bad setting, a misspelt one and a low limit each come with a cure', async (t) => {
  const env = { HAWSER_CREDIT: 'lots', HAWSER_BTLS: 'sm' };
  const { status, stdout } = await run('sh', ['-c', 'ulimit -n 200; exec "$@"', 'sh', node, cli, 'info'], {
    env,
  });
  t.equal(status, 1);
  t.match(stdout, /bad --credit .*"lots".*\n +cure: correct HAWSER_CREDIT/);
  t.match(stdout, /HAWSER_BTLS is not a setting.*\n +cure: /);
  t.match(stdout, /limit of 200 open files.*\n +cure: raise nofile/);
  t.match(stdout, 'sm memory', 'and the rest is still shown');
});

t.test('with no addon it says how to build one', async (t) => {
  const copy = t.testdir();
  for (const name of ['dist', 'package.json']) cpSync(root + name, `${copy}/${name}`, { recursive: true });
  symlinkSync(`${root}node_modules`, `${copy}/node_modules`);
  const { status, stdout } = await run(node, [`${copy}/dist/lib/cli/main.js`, 'info']);
  t.equal(status, 1);
  t.match(stdout, /the native addon does not load.*\n +cure: run "npx hawser build"/);
});

t.test('--host tests every rail between the hosts', { skip: skipHosts() }, async (t) => {
  const rig = await testHosts(t, { names: ['a', 'b', 'c'], links: 2 });
  const info = (...flags) => rig.hub.run(node, [cli, 'info', '--rsh', rig.rsh, ...flags]);

  await t.test('when all work', async (t) => {
    const { status, stdout, stderr } = await info('--host', 'a:4,b');
    t.equal(status, 0, stderr);
    t.match(stdout, /Rails\n +a to b +tcp net0 +ok, round trip [\d.]+ us\n +a to b +tcp net1 +ok, .*\n\n/);
  });

  await t.test('when one damages bytes, and a host is cut off', async (t) => {
    await rig.b.damage(1, 1000 - 1);
    await Promise.all([rig.c.cut(0), rig.c.cut(1)]);
    const { status, stdout } = await info('--json', '--host', 'a,b,c');
    const { rails, problems } = JSON.parse(stdout);
    t.equal(status, 1);
    t.strictSame(
      rails.filter(({ failure }) => !failure).map(({ from, to, device }) => [from, to, device]),
      [['a', 'b', 'net0']],
    );
    t.equal(rails.length, 6);
    t.match(problems[0], { problem: 'tcp net1 from a to b fails: bytes came back damaged', cure: '--iface' });
    t.match(
      problems.map(({ problem }) => problem).join('\n'),
      /no rail joins a and c[^]*no rail joins b and c/,
    );
  });

  await t.test('when a host does not exist', async (t) => {
    const { status, stderr } = await info('--host', 'a,nowhere');
    t.equal(status, 1);
    t.match(stderr, /nowhere[^]*could not examine the hosts/);
  });
});
