import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { JobDiagnostics } from '../../dist/lib/diagnostics/job.js';
import { skipHosts, testHosts } from '../support/hosts.js';
import { hawser, root } from '../support/run.js';

const traffic = `${root}test/diagnostics/programs/traffic.js`;
const stuck = `${root}test/diagnostics/programs/stuck.js`;
const read = (file) => JSON.parse(readFileSync(file, 'utf8')).traceEvents;
const nanos = (micros) => Math.round(micros * 1000);

async function traceOf(t, args, launch = (args) => hawser(['run', ...args])) {
  const folder = t.testdir();
  const { status, stderr } = await launch(['--trace', `${folder}/trace.json`, ...args]);
  t.strictSame(readdirSync(folder), ['trace.json']);
  return { status, stderr, events: read(`${folder}/trace.json`) };
}

/** What Perfetto needs: a thread's slices nest, and each end of an arrow lies inside one. Gives the arrows. */
function checkShape(t, events) {
  const stacks = new Map();
  const arrows = new Map();
  const faults = [];
  for (const event of events.filter(({ ph }) => 'Xsf'.includes(ph)).sort((a, b) => a.ts - b.ts)) {
    const stack = (stacks.get(event.tid) ?? []).filter(({ end }) => end > nanos(event.ts));
    stacks.set(event.tid, stack);
    if (event.ph === 'X') {
      const end = nanos(event.ts) + nanos(event.dur);
      if (end > stack.at(-1)?.end) faults.push(event);
      stack.push({ ...event, end });
    } else if (stack.length === 0 || (event.ph === 'f' && !arrows.has(event.id))) {
      faults.push(event);
    } else {
      arrows.set(event.id, [...(arrows.get(event.id) ?? []), stack[0]]);
    }
  }
  t.strictSame(faults.slice(0, 3), [], 'slices nest, and arrows point forward from one to another');
  return [...arrows.values()];
}

function checkPairs(t, events) {
  const arrows = checkShape(t, events);
  const sends = events.filter(({ ph, name }) => ph === 'X' && name.includes('send to'));
  t.ok(sends.length > 700);
  t.equal(arrows.length, sends.length, 'every send has an arrow');
  const agree = ([send, receive, ...more]) =>
    more.length === 0 &&
    send.name.endsWith(`send to rank ${receive?.pid - 1}`) &&
    receive.name.endsWith(`recv from rank ${send.pid - 1}`) &&
    JSON.stringify(send.args) === JSON.stringify(receive.args);
  t.strictSame(arrows.filter((arrow) => !agree(arrow)).slice(0, 3), [], 'and it ends at its own receive');
}

const marks = (events, name) => events.filter((event) => event.ph === 'i' && event.name === name);

t.test('every send pairs with its receive, and each rank has a track', async (t) => {
  const { status, events } = await traceOf(t, ['-n', '3', traffic]);
  t.equal(status, 0);
  checkPairs(t, events);
  const tracks = events.filter(({ name }) => name === 'process_name').map(({ args }) => args.name);
  t.match(tracks.sort(), [/^rank 0 on /, /^rank 1 on /, /^rank 2 on /]);
  t.ok(events.some(({ name }) => name.startsWith('barrier: ')));
  t.equal(events.filter(({ args }) => args?.outcome === 'HAWSER_CANCELLED').length, 3);
});

t.test('resends are marked, as often as --stats counts them', async (t) => {
  const { stderr, events } = await traceOf(t, [
    '-n',
    '2',
    '--stats',
    '--faults',
    'seed=1,drop=0.03',
    traffic,
  ]);
  checkPairs(t, events);
  const resends = Number(/bad sums[^]*?\n +all +(\d+)/.exec(stderr)[1]);
  t.ok(resends > 0);
  t.equal(marks(events, 'resend').length, resends);
});

t.test('a failover is marked', async (t) => {
  const { status, events } = await traceOf(t, ['-n', '2', '--faults', 'cut=sm@0', traffic]);
  t.equal(status, 0);
  t.match(marks(events, 'failover: rail down'), [{ args: { rail: /^sm/ } }]);
});

t.test('a restart is marked', async (t) => {
  const { status, events } = await traceOf(t, ['-n', '2', '--recover', traffic, 'die']);
  t.equal(status, 0);
  t.match(marks(events, 'restart'), { length: 1, 0: { pid: 2 } });
  t.equal(marks(events, 'init').length, 3);
});

t.test('under --recover the sends pair as well', async (t) => {
  checkPairs(t, (await traceOf(t, ['-n', '2', '--recover', traffic])).events);
});

t.test('across hosts whose clocks are a day apart', { skip: skipHosts() }, async (t) => {
  const rig = await testHosts(t, { names: ['a', 'b'], links: 1 });
  const skewed = ['sh', '-c', 'exec unshare --time --monotonic $((HAWSER_RANK * 86400)) "$@"', 'sh'];
  const job = ['--host', 'a,b', ...skewed, process.execPath, traffic];
  const { status, stderr, events } = await traceOf(t, job, (args) => rig.launch(args).finished);
  t.equal(status, 0, stderr);
  checkPairs(t, events);
  t.ok(events.every(({ ts = 0 }) => Math.abs(ts) < 600e6));
});

t.test('a job that fails still leaves its trace, with what was under way', async (t) => {
  const { status, events } = await traceOf(t, ['-n', '2', traffic, 'fail']);
  t.equal(status, 1);
  t.match(
    events.filter(({ args }) => args?.outcome === 'unfinished'),
    { length: 1, 0: { pid: 1, name: 'recv from rank 1' } },
  );
});

t.test('a file that cannot be written is refused before the job starts', async (t) => {
  const { status, stdout, stderr } = await hawser(['run', '--trace', `${t.testdir()}/no/trace.json`, stuck]);
  t.match({ status, stdout }, { status: 1, stdout: /^$/ });
  t.match(stderr, /cannot write --trace .*no\/trace\.json: ENOENT/);
});

t.test('a full disk costs the trace, not the job', async (t) => {
  const { status, stderr } = await hawser(['run', '-n', '2', '--trace', '/dev/full', traffic]);
  t.equal(status, 0);
  t.match(stderr, /the trace \/dev\/full is incomplete: ENOSPC/);
});

t.test("messages correct a clock that the link's delay has set wrong", async (t) => {
  const file = `${t.testdir()}/trace.json`;
  const job = new JobDiagnostics({ size: 2, trace: file, placeOf: (rank) => ({ host: `h${rank}` }) });
  const slice = { lane: 0, tag: 0, length: 1, label: 'world', message: 'm' };
  const batch = (sentAt, event) => ({
    type: 'trace',
    sentAt,
    events: [{ ...slice, ...event }],
    unfinished: [],
  });
  // By arrival alone, the receive would end a minute before the send starts.
  job.receive(1, batch(70e9, { kind: 'recv', peer: 0, start: 9e9, end: 10e9 }));
  job.receive(0, batch(500e9, { kind: 'send', peer: 1, start: 500e9 - 100, end: 500e9 }));
  t.equal(await job.finish(), '');
  t.match(checkShape(t, read(file)), [[{ pid: 1 }, { pid: 2 }]]);
});

t.test('--stats ends with a row for each rank and rail, and the totals agree', async (t) => {
  const { status, stderr } = await hawser(['run', '-n', '2', '--btl', 'tcp', '--stats', traffic]);
  t.equal(status, 0);
  const rows = [...stderr.matchAll(/^ +(\d) +tcp lo +up +([\d,]+) +([\d,]+)$/gm)];
  const [zero, one] = rows.map((row) => row.slice(1).map((text) => Number(text.replaceAll(',', ''))));
  t.match([zero[0], one[0], rows.length], [0, 1, 2]);
  t.ok([zero, one].every(([, sent, received]) => sent > 2 ** 20 && received > 2 ** 20));
  t.match(stderr, new RegExp(`all +${(zero[1] + one[1]).toLocaleString('en-US')} `));
  t.match(stderr, /rank +resends +bad sums +duplicates +failovers +restarts/);
});

for (const btl of ['sm', 'tcp']) {
  t.test(`a window's accesses are traced and counted, on ${btl}`, async (t) => {
    const program = `${root}test/diagnostics/programs/accesses.js`;
    const { status, stderr, events } = await traceOf(t, ['-n', '2', '--btl', btl, '--stats', program]);
    t.equal(status, 0);
    checkShape(t, events);
    const window = 'window 1 of world';
    const accesses = events
      .filter(({ cat, pid }) => cat === 'window' && pid === 1)
      .sort((a, b) => a.ts - b.ts);
    t.strictSame(
      accesses.map(({ name, args }) => [name, args]),
      [
        ['lock rank 1', { window }],
        ['put to rank 1', { window, offset: 3, bytes: 80 }],
        ['accumulate to rank 1', { window, offset: 20, bytes: 16 }],
        ['flush rank 1', { window }],
        ['get from rank 1', { window, offset: 40, bytes: 40 }],
        ['atomic on rank 1', { window, offset: 50, bytes: 8 }],
        ['unlock rank 1', { window }],
      ],
    );
    t.match(stderr, /rank +puts +gets +atomics +locks\n +0 +1 +1 +2 +1\n +1 +1 +1 +2 +1\n +all +2 +2 +4 +2/);
  });
}
