// Fuzzes what V8 lets a program do to a buffer that is in flight, which differs from one Node to the next.
//   HAWSER_TEST_NODES   paths of other `node` programs, with colons between
//   HAWSER_TEST_SEED, HAWSER_TEST_LAPS   another seed, and a longer run
import { execFileSync } from 'node:child_process';
import t from 'tap';
import { nodes } from '../support/nodes.js';
import { hawser, root, run, skipUnless } from '../support/run.js';

const { HAWSER_TEST_SEED: seed = '1', HAWSER_TEST_LAPS: laps = '2' } = process.env;
const PROGRAMS = `${root}test/api/programs/pinning`;
const JOBS = {
  sm: ['--btl', 'sm'],
  'sm without single copies': ['--btl', 'sm', '--sm-single-copy', '0'],
  'sm under recovery': ['--btl', 'sm', '--recover', '--log-memory', '4M'],
  tcp: ['--btl', 'tcp'],
  'tcp under recovery': ['--btl', 'tcp', '--recover', '--log-memory', '4M'],
};
/** The others pin nothing that these do not, so they run on one Node alone. */
const PINNING_JOBS = ['sm', 'sm under recovery', 'tcp'];
// A collection then frees a buffer's memory before it returns.
const NODE_FLAGS = ['--expose-gc', '--no-concurrent-array-buffer-sweeping'];
/** Hawser's own pools, and the log. A lap moves several times as much. */
const MOST_BYTES_LEFT = 16 * 2 ** 20;

/** How an awaited long message travels between two buffers of each kind. */
function expectedTravels(job, major) {
  const byRdma = job === 'sm' || job === 'sm under recovery';
  const way = (pinned, staged = false) => ({
    byRdma,
    copiedOnce: byRdma && !staged,
    mostlyReadInPlace: job.startsWith('tcp') && !staged,
    pinned: [pinned, pinned],
  });
  return {
    // Where `transfer` can free it, the receiver alone copies.
    ordinary: way(job === 'sm' && (major < 21 || major >= 24)),
    alloc: way(false),
    resizable: way(false, true),
    shared: way(false),
    wasm: way(job === 'sm'),
  };
}

async function fuzz(t, job, major) {
  const folder = t.testdir();
  execFileSync('mkfifo', [`${folder}/0`, `${folder}/1`]);
  const program = [nodes.get(major), ...NODE_FLAGS, `${PROGRAMS}/main.js`];
  const { status, stdout, stderr } = await hawser(
    ['run', '-n', '2', ...JOBS[job], ...program, folder, `${seed} ${job}`, laps],
    { timeoutMs: laps * 120_000 },
  );
  if (!t.strictSame({ status, stderr }, { status: 0, stderr: '' })) return;
  const { arose, missed, travels, left } = JSON.parse(stdout);

  t.strictSame(missed, [], 'each mishap befell each kind of buffer, at each end');
  const expected = [
    'rounds in turns',
    'rounds that raced',
    'failed awaited receive',
    'failed started receive',
  ];
  if (!job.endsWith('recovery')) expected.push('failed awaited send', 'failed started send');
  if (job === 'sm') expected.push('lost a pinned send', 'lost a pinned receive');
  for (const situation of expected) t.ok(arose[situation], `${situation}: ${arose[situation]}`);

  t.strictSame(travels, expectedTravels(job, major));
  for (const { pins, buffers, bytes } of left) {
    t.strictSame({ pins, buffers }, { pins: 0, buffers: 0 }, 'no pin is held, and every buffer is collected');
    t.ok(bytes < MOST_BYTES_LEFT, `${bytes} bytes of buffers are left`);
  }
}

for (const major of new Set([20, 22, 24, 26, ...nodes.keys()])) {
  const skip = skipUnless(nodes.has(major), `needs Node ${major} in HAWSER_TEST_NODES`);
  t.test(`on Node ${major}`, { skip }, async (t) => {
    await t.test('optimized code sees that a buffer is gone', async (t) => {
      const result = await run(nodes.get(major), ['--allow-natives-syntax', `${PROGRAMS}/optimized.js`]);
      t.strictSame([result.status, result.stderr], [0, '']);
    });
    const own = major === Number.parseInt(process.versions.node);
    for (const job of own ? Object.keys(JOBS) : PINNING_JOBS) await t.test(job, (t) => fuzz(t, job, major));
  });
}
