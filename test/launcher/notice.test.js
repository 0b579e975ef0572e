import { readFileSync } from 'node:fs';
import { constants } from 'node:os';
import t from 'tap';
import { root, run } from '../support/run.js';
import { file, hawserProgram, places, rsh, sortedLines, startJob } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

const LISTEN = `const alive = setTimeout(() => {}, 20_000);
  process.on('SIGUSR1', () => { console.log('heard', process.env.HAWSER_RANK); clearTimeout(alive); });`;
const READY = `console.log('ready', process.ppid);`;
const BOTH_HEARD = [0, '', ['heard 0', 'heard 1']];

async function outcome(job) {
  const { status, stdout, stderr } = await job.finished;
  return [status, stderr, sortedLines(stdout).filter((line) => line.startsWith('heard'))];
}

for (const [place, flags] of Object.entries(places)) {
  t.test(`${place}, SIGUSR1 reaches the handlers, and spares a wrapper`, async (t) => {
    const plain = file(t, 'plain.mjs', LISTEN + READY);
    const wrapped = ['sh', '-c', '"$@"; exit $?', 'sh', process.execPath, hawserProgram(t, READY, LISTEN)];
    for (const command of [[plain], wrapped]) {
      const job = startJob(t, [...flags, '-n', '2', ...command]);
      await job.printed('ready', 2);
      job.child.kill('SIGUSR1');
      t.same(await outcome(job), BOTH_HEARD);
    }
  });
}

t.test('it waits for a rank that has yet to load Hawser', async (t) => {
  const early = file(t, 'early.cjs', `${READY} require('node:fs').readSync(0, Buffer.alloc(1));`);
  const trapping = 'trap "echo heard 1; exit" USR1; echo ready; for n in $(seq 200); do sleep 0.1; done';
  // A handler set before Hawser loads is there whenever the signal comes.
  const handler = file(t, 'handler.cjs', LISTEN);
  const first = [
    process.execPath,
    '-r',
    early,
    '-r',
    handler,
    hawserProgram(t, '', "await new Promise((wake) => process.on('beforeExit', wake)); process.exit(0);"),
  ];
  const job = startJob(t, ['-n', '1', ...first, ':', '-n', '1', 'sh', '-c', trapping], { input: null });
  await job.printed('ready', 2);
  job.child.kill('SIGUSR1');
  await job.printed('heard 1');
  job.child.stdin.end('\n');
  t.same(await outcome(job), BOTH_HEARD);
});

t.test('an agent passes it on, and its reaper lives', async (t) => {
  const job = startJob(t, ['-H', 'a:2', '--rsh', rsh, file(t, 'plain.mjs', `${LISTEN} ${READY}`)]);
  const [agent] = await job.printed('ready (\\d+)', 2);
  const [reaper] = readFileSync(`/proc/${agent}/task/${agent}/children`, 'utf8').split(' ');
  const ignored = /SigIgn:\s*(\w+)/.exec(readFileSync(`/proc/${reaper}/status`, 'utf8'))[1];
  t.ok(BigInt(`0x${ignored}`) & (1n << BigInt(constants.signals.SIGUSR1 - 1)));
  process.kill(agent, 'SIGUSR1');
  t.same(await outcome(job), BOTH_HEARD);
});

const SIGNAL_SELF = `process.kill(process.pid, 'SIGUSR1');`;
const SHOW_PORT = `console.log((await import('node:inspector')).url() ? 'open' : 'closed');`;

t.test('under any launcher, importing Hawser leaves open only a debugger that was asked for', async (t) => {
  const script = hawserProgram(
    t,
    SHOW_PORT,
    `${SIGNAL_SELF} await new Promise((wake) => setTimeout(wake, 100));`,
  );
  const opened = `for (const end = Date.now() + 5000; process.debugPort === 0 && Date.now() < end; );`;
  const early = ['-r', file(t, 'early.cjs', SIGNAL_SELF + opened)];
  for (const [what, flags, stdout] of [
    ['a signal after the import', [], 'closed\n'],
    ['a signal before it', early, 'closed\n'],
    [
      'a signal before the preload',
      [...early, '-r', `${root}dist/lib/bootstrap/link-signal.cjs`],
      'closed\n',
    ],
    ['--inspect', ['--inspect'], 'open\n'],
    ['inspector.open()', ['-r', file(t, 'editor.cjs', `require('node:inspector').open();`)], 'open\n'],
  ]) {
    t.match(await run(process.execPath, ['--inspect-port=0', ...flags, script]), { status: 0, stdout }, what);
  }
});
