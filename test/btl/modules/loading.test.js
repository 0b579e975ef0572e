// How --btl finds a module and its settings, under each command.
import { HawserError } from 'hawser';
import * as btl from 'hawser/btl';
import t from 'tap';
import { skipHosts, testHosts } from '../../support/hosts.js';
import { launchers } from '../../support/launchers.js';
import { cli, hawser } from '../../support/run.js';
import { project, RING, variant } from './project.js';

/** Has a switch as well, and says what it was given. */
const TELLING = variant(
  [
    'const settings = {',
    "const settings = { unixLoud: { help: 'speak up', default: '0', parse: (text) => text === '1' },",
  ],
  [
    'this.sink = sink;',
    'this.sink = sink; console.log(`size ${this.context.settings.unixMaxSendSize} loud ${this.context.settings.unixLoud}`);',
  ],
);
const COMMONJS = `module.exports = { version: 1, name: 'idle', describe: () => ({ devices: [], problems: [] }),
  open: () => ({ name: 'idle', start() {}, railsTo: () => [], forget() {}, poll: () => 0, arm: () => true, disarm() {}, close() {} }) };`;

const cwd = project(t, {
  'ring.js': RING,
  'unix.js': TELLING,
  'My Work, 2/idle.cjs': COMMONJS,
  'My Work/unix.js': TELLING,
  'node_modules/@acme/unix/package.json': '{ "type": "module", "exports": "./main.js" }',
  'node_modules/@acme/unix/main.js': TELLING,
});
const job = (args, options) => hawser(['run', '-n', '2', ...args], { cwd, ...options });
const lines = ({ stdout }) => stdout.trimEnd().split('\n').sort();
const told = (size, loud, carrier = 'unix') => [
  ...Array(2).fill(`carried by ${carrier}`),
  ...Array(2).fill(`size ${size} loud ${loud}`),
];

t.test('a module is named by path or package, alone or in a list', async (t) => {
  for (const [args, carrier, options] of [
    [['--btl', '@acme/unix', 'ring.js']],
    [['--btl', 'TCP ./My Work/unix.js', 'ring.js']],
    [['--btl', 'unix.js,./unix.js,sm', 'ring.js'], 'sm'],
    [['--wdir', '/', `${cwd}/ring.js`], 'unix', { env: { HAWSER_BTL: './unix.js' } }],
    [['--btl', './idle.cjs,../unix.js', '../ring.js'], 'unix', { cwd: `${cwd}/My Work, 2` }],
  ]) {
    const result = await job(args, options);
    t.same([lines(result), result.stderr], [told(32768, false, carrier), ''], args.join(' '));
  }
});

t.test('its settings are flags and variables, and the flag wins', async (t) => {
  const env = { HAWSER_UNIX_MAX_SEND_SIZE: '4K' };
  for (const [args, expected, more] of [
    [['--btl', './unix.js', '--unix-loud', 'ring.js'], told(4096, true)],
    [
      ['--unix-max-send-size', '8K', '-btl=./unix.js', '-x', 'HAWSER_UNIX_MAX_SEND_SIZE=2K', 'ring.js'],
      told(8192, false),
    ],
    [
      ['-n', '1', 'ring.js', ':', '-n', '1', '--unix-max-send-size=2K', 'ring.js'],
      told(2048, false),
      { HAWSER_BTL: './unix.js' },
    ],
  ])
    t.same(lines(await job(args, { env: { ...env, ...more } })), expected, args.join(' '));
  const own = await job(['--btl', './unix.js', '--unix-loud', 'ring.js', '--btl', 'mine']);
  t.match(
    own,
    { status: 0, stdout: 'carried by unix --btl mine' },
    "what follows the program is the program's",
  );
  t.match(await job(['--btl', './unix.js', '--help']), {
    stdout: /--unix-max-send-size <BYTES> +longest fragment/,
  });
  t.match(await job(['--btl', './unix.js', '--unix-max-send-size', '1G', 'echo', 'started']), {
    status: 1,
    stdout: /^$/,
    stderr: 'bad --unix-max-send-size (HAWSER_UNIX_MAX_SEND_SIZE) "1G": expected a size',
  });
  t.match(await job(['--unix-loud', 'ring.js']), { status: 1, stderr: "unknown option '--unix-loud'" });
});

t.test('hawser info shows it, with its settings', async (t) => {
  const { status, stdout } = await hawser(['info', '--btl', './unix.js', '--unix-max-send-size', '8K'], {
    cwd,
  });
  t.equal(status, 0);
  t.match(stdout, /unix socket\n +sends +eager limit 8 KiB/);
  t.match(stdout, /--unix-max-send-size +HAWSER_UNIX_MAX_SEND_SIZE +8K \(set\)\n/);
  t.notMatch(stdout, 'is not a setting');
  t.match(await hawser(['info', '--btl', './none.js'], { cwd }), {
    status: 1,
    stdout: /sm memory[^]*there is no file .*none\.js\n +cure: /,
  });
});

t.test('hawser bench measures it', async (t) => {
  const flags = ['--sizes', '8', '-i', '10', '--jit', '0', '--btl', './unix.js', '--unix-loud'];
  t.match(await hawser(['bench', 'latency', ...flags], { cwd }), { status: 0, stdout: /loud true[^]*unix/ });
});

const mpirun = launchers.find(({ name }) => name === 'mpirun.mpich');
t.test('another launcher gives it by variables', { skip: mpirun.skip() }, async (t) => {
  const env = { HAWSER_BTL: './unix.js', HAWSER_UNIX_MAX_SEND_SIZE: '2K' };
  const result = await mpirun.launch(2, [process.execPath, 'ring.js'], { cwd, env });
  t.same([lines(result), result.stderr], [told(2048, false), '']);
});

t.test('it and its settings reach other hosts', { skip: skipHosts() }, async (t) => {
  const rig = await testHosts(t, { names: ['a', 'b'], links: 1 });
  const flags = ['--host', 'a,b', '--btl', './unix.js,tcp', '--unix-max-send-size', '2K'];
  const result = await rig.launch([...flags, 'ring.js'], { cwd }).finished;
  t.same([lines(result), result.stderr], [told(2048, false, 'tcp'), '']);
  const info = await rig.hub.run(process.execPath, [cli, 'info', '--json', '--rsh', rig.rsh, ...flags], {
    cwd,
  });
  const sizes = JSON.parse(info.stdout).hosts.map(
    ({ transports }) => transports.at(-1).devices[0].record.maxSendSize,
  );
  t.same(sizes, [2048, 2048]);
});

t.test('the entry point has values for JavaScript, and errors that a program knows', async (t) => {
  t.same(btl.Commit, { Now: 0, Soon: 1, Lent: 2, Streamed: 3 });
  t.ok(new btl.HawserError('HAWSER_SYSTEM', '') instanceof HawserError);
  t.ok(new HawserError('HAWSER_SYSTEM', '') instanceof btl.HawserError);
  t.notOk([new Error(), null, 'text'].some((value) => value instanceof HawserError));
  t.notOk(new HawserError('HAWSER_SYSTEM', '') instanceof class extends HawserError {});
});
