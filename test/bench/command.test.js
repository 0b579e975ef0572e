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
    /^# Hawser Latency Test\n# Transport: sm; ranks: 2; form: blocking\n# Size +Latency \(us\)\n/,
  );
  t.same(
    rowsOf(text).map((row) => new RegExp(`^(\\d+)${FIGURE}$`).exec(row)[1]),
    ['0', '1', '2', '4'],
  );
  t.match(await bench(t, 'latency', '-m', '1', '--btl', 'tcp', '--iface', 'lo'), /Transport: tcp;/);
});

t.test('mbw_mr counts pairs, in MB of a million bytes', async (t) => {
  const text = await bench(t, 'mbw_mr', '-n', '4', '-W', '8', '-m', '1M:1M');
  t.match(text, /^# \[ pairs: 2 \] \[ window size: 8 \]\n# Size +MB\/s +Messages\/s$/m);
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

for (const [name, ranks, form] of [
  ['latency', 2, 'promise'],
  ['bw', 2, 'promise'],
  ['bibw', 2, 'blocking'],
  ['bcast', 3, 'blocking'],
  ['allreduce', 3, 'promise'],
  ['alltoall', 3, 'blocking'],
]) {
  t.test(`${name} passes validation, ${form}, as JSON`, async (t) => {
    const flags = ['-n', `${ranks}`, '--sizes', '4,100K', '-W', '4', '--form', form, '-c', '--json'];
    const result = JSON.parse(await bench(t, name, ...flags));
    const rows = [4, 102_400].map((size) => ({ size, iterations: 3, valid: true }));
    t.has(result, { benchmark: name, transports: ['sm'], ranks, form, rows });
    t.ok(result.rows.every((row) => (row.latencyUs ?? row.bandwidthMBps) > 0));
  });
}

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
    ['latency -m 8:4', /no size from 8 to 4/],
    ['latency -m 1:2:3', /MIN:MAX/],
    ['latency -i 0', /--iterations.*whole number/],
    ['latency -i 1 --time 1', /cannot be used with/],
    ['allreduce --sizes 6', /multiples of 4 bytes, not 6/],
  ]) {
    t.match(await hawser(['bench', ...args.split(' ')]), { status: 1, stdout: /^$/, stderr }, args);
  }
});
