import { availableParallelism } from 'node:os';
import t from 'tap';
import { cpuQuota } from '../../dist/lib/base/cpu-quota.js';
import { file, runJob, sortedLines } from './support.js';

t.jobs = 2;
t.setTimeout(600_000);

t.test("mpirun's spellings give the same map, and a program keeps its own flags", async (t) => {
  const hostfile = file(t, 'hosts', 'a\nb\n');
  for (const flags of [
    ['-n', '3', '-N', '2', '-H', 'a', '-H', 'b'],
    ['-np', '3', '-ppn', '2', '-f', hostfile, '--oversubscribe', '--allow-run-as-root'],
    ['--n=3', '-npernode', '2', '-machinefile', hostfile, '-map-by', 'slot', '-wdir', '-np'],
    ['-n3', '-hosts', 'a,b', '-bind-to', 'none', '--'],
  ]) {
    const { stdout } = await runJob(t, ['--dry-run', ...flags, 'x.js', '-np', 'a b', '--help']);
    t.equal(
      stdout,
      ['0 on a', '1 on a', '2 on b'].map((rank) => `rank ${rank}: x.js -np 'a b' --help\n`).join(''),
    );
  }
});

t.test('without -n, there is a rank for each usable CPU', async (t) => {
  const { stdout } = await runJob(t, ['echo', 'x']);
  t.equal(stdout, 'x\n'.repeat(Math.min(availableParallelism(), Math.ceil(cpuQuota()))));
});

t.test('a colon separates programs, each with its own variables and folder', async (t) => {
  const show = ['sh', '-c', 'echo $HAWSER_RANK/$HAWSER_SIZE $0 $ROLE $(pwd) $HAWSER_BTL'];
  const first = ['-n', '1', '-x', 'ROLE=lead', '--btl', 'tcp', '--wdir', '/', ...show, 'one'];
  const { stdout } = await runJob(t, [...first, ':', '-np', '2', '--wdir', '/dev', ...show, 'two']);
  t.same(sortedLines(stdout), ['0/3 one lead / tcp', '1/3 two /dev tcp', '2/3 two /dev tcp']);
});

t.test(
  "ranks that fill a host get one of V8's threads each, unless NODE_OPTIONS says otherwise",
  async (t) => {
    const script = `console.log(require('fs').readFileSync('/proc/self/cmdline', 'utf8').includes('pool-size=1'));
    new (require('worker_threads').Worker)('', { eval: true, execArgv: process.execArgv });`;
    const job = ['-n', `${availableParallelism()}`, file(t, 'threads.cjs', script)];
    t.match(await runJob(t, job), { status: 0, stdout: /^(true\n)+$/ });
    t.match(await runJob(t, ['-x', 'NODE_OPTIONS=--v8-pool-size=3', ...job]), {
      status: 0,
      stdout: /^(false\n)+$/,
    });
  },
);

t.test('--bind-to core deals out the cores', async (t) => {
  const count = availableParallelism();
  const { stdout } = await runJob(t, [
    '-n',
    '2',
    '--bind-to',
    'core',
    'grep',
    'Cpus_allowed:',
    '/proc/self/status',
  ]);
  const masks = sortedLines(stdout).map((line) => BigInt(`0x${line.split('\t')[1].replaceAll(',', '')}`));
  t.equal(masks.length, 2);
  const [own] = sortedLines(
    (await runJob(t, ['-n', '1', 'grep', 'Cpus_allowed:', '/proc/self/status'])).stdout,
  );
  const cores = new Set((await runJob(t, ['-n', '1', 'lscpu', '-p=core'])).stdout.match(/^\d+/gm)).size;
  if (count > 1 && cores > 1) t.equal(masks[0] & masks[1], 0n);
  else t.same(sortedLines(stdout), [own, own], 'one core serves both');
});

t.test('PE=2 and SLURM_CPUS_PER_TASK=2 give a rank two CPUs', async (t) => {
  const least = Math.min(2, availableParallelism());
  for (const [flags, env] of [
    [['--map-by', 'slot:PE=2']],
    [['--bind-to', 'core'], { SLURM_CPUS_PER_TASK: '2' }],
  ]) {
    const { stdout } = await runJob(t, ['-n', '1', ...flags, 'nproc'], { env });
    t.ok(Number(stdout) >= least, stdout);
  }
});

t.test('a mistake is named before anything starts', async (t) => {
  for (const [args, stderr, env] of [
    [['-n', '0'], 'expected a whole number from 1'],
    [['--btl', 'udp'], 'bad --btl (HAWSER_BTL) "udp"'],
    [[], 'bad --credit (HAWSER_CREDIT) "lots"', { HAWSER_CREDIT: 'lots' }],
    [['-x', 'HAWSER_GIVE_UP=never'], 'bad --give-up'],
    [['--map-by', 'socket'], 'expected slot, core, node or ppr:N:node'],
    [['-H', 'a,-b'], 'starts with a dash'],
    [['--recovr'], 'Did you mean --recover?'],
    [['--output-filename', '/dev/null/x'], 'cannot write to --output-filename'],
    [[':'], 'a program is missing'],
  ]) {
    t.match(await runJob(t, [...args, 'echo', 'started'], { env }), { status: 1, stdout: /^$/, stderr });
  }
});
