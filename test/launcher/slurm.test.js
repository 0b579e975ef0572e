import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import t from 'tap';
import { cli } from '../support/run.js';
import { inSlurm, skipWithoutSlurm } from '../support/slurm.js';
import { file, folder, hawserProgram, sortedLines } from './support.js';

const options = { skip: skipWithoutSlurm(), timeout: 300_000 };
const hawser = [process.execPath, cli, 'run'];
t.jobs = 2;
t.setTimeout(600_000);

t.test('inside salloc, srun starts the agent and the allocation sets the count', options, async (t) => {
  const show = ['sh', '-c', 'echo $HAWSER_RANK of $HAWSER_SIZE in step $SLURM_STEP_ID; exec "$@"', 'sh'];
  const heat = [
    process.execPath,
    '--import',
    'hawser/register',
    'examples/heat.ts',
    '--size',
    '64',
    '--steps',
    '50',
  ];
  const { status, stdout } = await inSlurm(['salloc', '-n', '3', ...hawser, ...show, ...heat]);
  t.equal(status, 0);
  t.same(
    sortedLines(stdout).slice(0, 3),
    [0, 1, 2].map((rank) => `${rank} of 3 in step 0`),
  );
  t.match(stdout, 'heat: ok');
});

t.test('any bytes and the status pass through srun', options, async (t) => {
  const bytes = Buffer.concat([randomBytes(1e6), Buffer.alloc(100_000)]);
  const [input, output] = [file(t, 'input', bytes), `${folder(t)}/output`];
  const redirect = ['sh', '-c', `"$@" <${input} >${output}`, 'sh'];
  const { status } = await inSlurm(['salloc', '-n', '1', ...redirect, ...hawser, 'sh', '-c', 'cat; exit 6']);
  t.equal(status, 6);
  t.ok(readFileSync(output).equals(bytes));
});

t.test('a killed launcher leaves no rank or file behind srun', options, async (t) => {
  const files = folder(t);
  const script = `mkfifo ${files}/pid; mkdir ${files}/job
    TMPDIR=${files}/job "$@" --recover sh -c 'echo $$; exec sleep 600' >${files}/pid &
    read rank <${files}/pid
    ls ${files}/job | wc -l
    kill -9 $!
    while kill -0 $rank 2>/dev/null || [ -n "$(ls ${files}/job)" ]; do sleep 0.1; done`;
  t.match(await inSlurm(['salloc', '-n', '1', 'sh', '-c', script, 'sh', ...hawser]), {
    status: 0,
    stdout: '2\n',
  });
});

t.test('with --no-kill and --recover, a job survives a node that Slurm takes down', options, async (t) => {
  const script = hawserProgram(
    t,
    `await world.barrier();
    if (process.env.SLURMD_NODENAME === 'node1') {
      execSync('scontrol update nodename=node1 state=down reason=test');
      await new Promise(() => setInterval(() => {}, 1000));
    }
    console.log(await world.allreduceValue(1, 'sum'));`,
    `import { execSync } from 'node:child_process';`,
  );
  t.match(await inSlurm(['salloc', '-N3', '--no-kill', ...hawser, '--recover', script], { nodes: 3 }), {
    status: 0,
    stdout: '3\n3\n3\n',
    stderr: /lost the host node1[^]*restarting it on node[02]/,
  });
});
