// Placement and start-up on three Slurm nodes.
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { cli, root, run } from '../support/run.js';
import { besideSlurm } from '../support/slurm.js';
import { output, project, sbatch } from './batch.js';
import { file, folder, hawserProgram, sortedLines } from './support.js';

const node = process.execPath;
const hawser = [node, cli, 'run'];
const show = (text) => ['sh', '-c', `echo ${text}`];
const words = (text) => text.split(' ');

/** The lines that a command prints in an allocation. */
const allocated = async (flags, command) =>
  sortedLines(await output('salloc', ['--quiet', ...words(flags), ...command]));

/** The same, from a batch script. */
async function batched(t, directives, command) {
  const cwd = project(t);
  const header = directives.split(' : ').map((line) => `#SBATCH ${line}\n`);
  writeFileSync(`${cwd}/job`, `#!/bin/sh\n${header.join('#SBATCH hetjob\n')}exec "$@" >job.out 2>&1\n`);
  const job = await sbatch(cwd, ['job', ...command]);
  await job.ended();
  return sortedLines(job.log());
}

besideSlurm(t, 3, () => {
  t.jobs = 2;

  for (const plugin of ['pmi2', 'pmix']) {
    t.test(`srun --mpi=${plugin} joins ranks that are dealt round the nodes`, async (t) => {
      const script = hawserProgram(
        t,
        `const host = await world.splitByHost();
        const heard = await world.alltoallValue(Array.from({ length: world.size }, (_, to) => world.rank * to));
        console.log(world.rank, process.env.SLURMD_NODENAME, host.size, heard.join());`,
      );
      const flags = words(`--mpi=${plugin} --nodes=3 --ntasks-per-node=2 --ntasks=6 --distribution=cyclic`);
      t.same(sortedLines(await output('srun', [...flags, node, script])), [
        '0 node0 2 0,0,0,0,0,0',
        '1 node1 2 0,1,2,3,4,5',
        '2 node2 2 0,2,4,6,8,10',
        '3 node0 2 0,3,6,9,12,15',
        '4 node1 2 0,4,8,12,16,20',
        '5 node2 2 0,5,10,15,20,25',
      ]);
    });

    t.test(`under srun --mpi=${plugin}, an exception ends the ranks on other nodes`, async (t) => {
      const endings = `${root}test/bootstrap/programs/pmi-endings.js`;
      const { status, stderr } = await run('srun', [`--mpi=${plugin}`, '--nodes=3', node, endings, 'throw']);
      t.ok(status > 0);
      t.match(stderr, 'Error: rank 1 fails as asked');
    });
  }

  t.test('all the agents are one step', async (t) => {
    const command = [...hawser, ...show('$HAWSER_RANK $SLURMD_NODENAME step ${SLURM_STEP_ID-none}')];
    t.same(await allocated('-N3', command), ['0 node0 step 0', '1 node1 step 0', '2 node2 step 0']);
    t.same(await batched(t, '-N3', command), ['0 node0 step none', '1 node1 step 0', '2 node2 step 0']);
  });

  t.test('a heterogeneous job has ranks in every component', async (t) => {
    const script = hawserProgram(
      t,
      'console.log(world.rank, process.env.SLURMD_NODENAME, await world.allreduceValue(1, "sum"));',
    );
    const components = '-w node0 -n1 : -w node[1-2] -N2 --ntasks-per-node=2';
    const lines = ['0 node0 5', '1 node1 5', '2 node1 5', '3 node2 5', '4 node2 5'];
    t.same(await allocated(components, [...hawser, script]), lines);
    t.same(await batched(t, components, [...hawser, script]), lines);
  });

  t.test("each node's ranks have the job's GPUs there, however they were counted", async (t) => {
    const command = [...hawser, '-N', '1', ...show('$SLURMD_NODENAME $SLURM_GPUS_ON_NODE')];
    const lines = ['node0 2', 'node1 2', 'node2 2'];
    for (const flags of ['--gpus=6', '--gpus-per-node=2', '--ntasks=6 --gpus-per-task=1']) {
      t.same(await allocated(`-N3 ${flags}`, command), lines, `salloc ${flags}`);
      t.same(await batched(t, `-N3 ${flags}`, command), lines, `sbatch ${flags}`);
    }
  });

  t.test("an agent has all of the job's CPUs on its node", async (t) => {
    const command = [...hawser, ...show('$SLURMD_NODENAME $SLURM_CPUS_ON_NODE')];
    const lines = ['node0 6', 'node0 6', 'node1 6', 'node1 6'];
    t.same(await allocated('-w node[0-1] --ntasks-per-node=2 --cpus-per-task=3', command), lines);
  });

  t.test('agents that share a step keep their streams apart', async (t) => {
    const bytes = randomBytes(2e6);
    const [input, files] = [file(t, 'input', bytes), folder(t)];
    const each = `if [ $HAWSER_RANK = 0 ]; then cat; else cat ${input}; fi`;
    const redirect = ['sh', '-c', `"$@" <${input} >/dev/null`, 'sh'];
    await allocated('-N3', [...redirect, ...hawser, '--output-filename', files, 'sh', '-c', each]);
    for (const rank of [0, 1, 2]) t.ok(readFileSync(`${files}/1/rank.${rank}/stdout`).equals(bytes));
  });

  t.test("an agent's death names its node, and --recover survives it", async (t) => {
    const script = hawserProgram(
      t,
      `await world.barrier();
      if (world.rank === 1 && hawser.stats().restarts === 0) {
        process.kill(process.ppid, 'SIGKILL');
        await new Promise(() => setInterval(() => {}, 1000));
      }
      console.log(await world.allreduceValue(1, 'sum'));`,
    );
    const launch = (...flags) => run('salloc', ['-N3', ...hawser, ...flags, script]);
    t.match(await launch(), { status: 1, stderr: 'lost the host node1: its agent ended with status 137' });
    t.match(await launch('--recover'), { status: 0, stdout: '3\n3\n3\n', stderr: 'restarting it on node' });
  });

  t.test('an agent that cannot start says why', async (t) => {
    t.match(await run('salloc', ['-N3', ...hawser, '--remote-hawser', '/no/such', 'true']), {
      status: 1,
      stderr: /cannot start ranks on node\d: [^]*\/no\/such: not found/,
    });
  });
});
