import t from 'tap';
import { cli, hawser } from '../support/run.js';

const BRIEF = ['-i', '3', '-x', '1', '--jit', '0'];
const FIGURE = String.raw`\s+\d+\.\d\d`;

async function bench(t, ...args) {
  const { status, stdout, stderr } = await hawser(['bench', ...args, ...BRIEF]);
  t.same({ status, stderr }, { status: 0, stderr: '' });
  return stdout;
}

const rowsOf = (text) =>
  text
    .trimEnd()
    .split('\n')
    .filter((line) => !line.startsWith('#'));

t.test("latency prints OSU's rows, and names the transport", async (t) => {
  const text = await bench(t, 'latency', '-m', '0:4');
  t.match(
    text,
    /^# Hawser Latency Test\n# Transport: sm; ranks: 2; form: blocking\n# Datatype: MPI_CHAR.\n# Size {7}Avg Latency\(us\)\n/,
  );
  t.same(
    rowsOf(text).map((row) => new RegExp(`^(\\d+)${FIGURE}$`).exec(row)[1]),
    ['0', '1', '2', '4'],
  );
  t.match(await bench(t, 'latency', '-m', '1', '--btl', 'tcp', '--iface', 'lo'), /Transport: tcp;/);
});

t.test('mbw_mr counts pairs, in MB of a million bytes', async (t) => {
  const text = await bench(t, 'mbw_mr', '-n', '4', '-W', '8', '-m', '1M:1M');
  t.match(text, /^# \[ pairs: 2 \] \[ window size: 8 \]\n.*\n# Size +MB\/s +Messages\/s$/m);
  const [size, megabytes, messages] = rowsOf(text)[0].split(/ +/).map(Number);
  t.equal(size, 2 ** 20);
  t.ok(Math.abs((messages * size) / 1e6 - megabytes) < 0.02);
});

t.test('a barrier has no size, and takes -f and -z', async (t) => {
  const text = await bench(t, 'barrier', '-n', '3', '-f', '-z');
  t.match(text, /^# +Avg Latency\(us\) +Min .* Max .* Iterations +P50 Tail Lat\(us\) +P90 .* P99 /m);
  t.match(rowsOf(text), [new RegExp(`^(${FIGURE}){3} +3(${FIGURE}){3}$`)]);
  const [mean, min, max, , p50, , p99] = rowsOf(text)[0].trim().split(/ +/).map(Number);
  t.ok(min <= mean && mean <= max && p50 <= p99);
});

t.test('-T gives each type its rows, and Validation comes before the percentiles', async (t) => {
  const text = await bench(t, 'allgatherv', '-n', '2', '-m', '2:4', '-T', 'ALL', '-c', '-z', '-f');
  const headings = /^# Size +Avg Latency\(us\) +Min .* Max .* Iterations +Validation +P50 .* P90 .* P99 /;
  const row = (size) => new RegExp(`^${size}(${FIGURE}){3} +3 +Pass(${FIGURE}){3}$`);
  const expected = Object.entries({ CHAR: [2, 4], INT: [4], FLOAT: [4] }).flatMap(([type, sizes]) => [
    `# Datatype: MPI_${type}.`,
    headings,
    ...sizes.map(row),
  ]);
  t.match(text.split('\n').slice(2), expected);
});

t.test('a non-blocking collective prints its overlap, and with -f its phases', async (t) => {
  const headingsOf = (text) => text.trimEnd().split('\n').at(-2).split(/ {2,}/);
  t.same(headingsOf(await bench(t, 'ibarrier', '-n', '2')), [
    '# Overall(us)',
    'Compute(us)',
    'Pure Comm.(us)',
    'Overlap(%)',
  ]);
  const text = await bench(t, 'iallreduce', '-n', '2', '-m', '64K:64K', '-f', '-t', '5');
  t.same(headingsOf(text), [
    '# Size',
    ...[
      'Overall',
      'Compute',
      'Coll. Init',
      'MPI_Test',
      'MPI_Wait',
      'Pure Comm.',
      'Min Comm.',
      'Max Comm.',
    ].map((name) => `${name}(us)`),
    'Overlap(%)',
  ]);
  const [, overall, compute, init, test, wait, pure, min, max, overlap] = rowsOf(text)[0]
    .split(/ +/)
    .map(Number);
  const ROUNDING = 0.03;
  t.ok(test > 0 && compute >= pure - ROUNDING && min <= pure && pure <= max);
  t.ok(init + compute + test + wait <= overall + ROUNDING);
  t.ok(Math.abs(overlap - Math.max(0, 100 - (100 * (overall - compute)) / pure)) < 1);
});

t.test('a one-sided test names what completes its accesses', async (t) => {
  const text = await bench(t, 'fop_latency', '-T', 'mpi_int,mpi_double', '-c');
  t.match(text, /^# Hawser Fetch-and-op Latency Test\n# Transport: sm;.*\n# Synchronization: flush\n/);
  t.match(
    rowsOf(text),
    [4, 8].map((size) => new RegExp(`^${size}${FIGURE} +Pass$`)),
  );
  const flags = ['--sizes', '8,100K', '-c', '--json', '--btl', 'tcp', '--iface', 'lo'];
  const rows = [8, 102_400].map((size) => ({ size, valid: true }));
  t.has(JSON.parse(await bench(t, 'put_bibw', ...flags)), {
    transports: ['tcp'],
    sync: 'fence',
    window: 64,
    rows,
  });
  t.has(JSON.parse(await bench(t, 'get_latency', '-s', 'lock', ...flags)), { sync: 'lock', rows });
});

t.test('JSON has the rows, and what was run', async (t) => {
  const flags = ['-n', '3', '--sizes', '4,100K', '--form', 'promise', '-c', '--json'];
  const result = JSON.parse(await bench(t, 'allreduce', ...flags));
  const rows = [4, 102_400].map((size) => ({ size, type: 'mpi_float', iterations: 3, valid: true }));
  t.has(result, { benchmark: 'allreduce', transports: ['sm'], ranks: 3, form: 'promise', rows });
});

t.test("startup prints osu_init's line", async (t) => {
  t.match(await bench(t, 'startup', '-n', '3'), /^nprocs: 3, min: \d+ ms, max: \d+ ms, avg: \d+ ms$/m);
});

t.test('under a launcher it joins the job', async (t) => {
  const launched = (ranks, ...args) =>
    hawser(['run', '-n', ranks, cli, 'bench', 'bw', '-m', '1', ...BRIEF, ...args]);
  const { status, stdout } = await launched('2', '-c', '--btl', 'tcp', '--iface', 'lo');
  t.equal(status, 0);
  t.match(stdout, /Transport: tcp;/);
  t.match(rowsOf(stdout), [/^1 .* Pass$/]);
  t.equal(rowsOf(stdout).length, 1);
  t.match(await launched('1'), { status: 2, stderr: /bw needs exactly 2 ranks, not 1/ });
  t.match(await launched('1', '-n', '2'), { status: 1, stderr: /give --np to its launcher/ });
});

t.test('a bad request is refused, with the cause', async (t) => {
  for (const [args, stderr] of [
    ['speed', /Allowed choices are latency, bw/],
    ['latency -n 3', /exactly 2 ranks, not 3/],
    ['mbw_mr -n 3', /even number of ranks/],
    ['multi_lat -n 3', /even number of ranks/],
    ['bw_persistent -n 4', /exactly 2 ranks, not 4/],
    ['bcast -T mpi_long', /expected all, or some of mpi_char/],
    ['bcast -T mpi_double --sizes 4', /multiples of 8 bytes, not 4/],
    ['put_bw -s pscw', /Allowed choices are flush, lock, fence/],
    ['bw -s fence', /-s is for one-sided benchmarks/],
    ['latency -m 8:4', /no size from 8 to 4/],
    ['latency -m 1:2:3', /MIN:MAX/],
    ['latency -i 0', /--iterations.*whole number/],
    ['latency -i 1 --time 1', /cannot be used with/],
    ['allreduce --sizes 6', /multiples of 4 bytes, not 6/],
  ]) {
    t.match(await hawser(['bench', ...args.split(' ')]), { status: 1, stdout: /^$/, stderr }, args);
  }
});
