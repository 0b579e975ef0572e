// Jobs that Slurm ends, on three nodes.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { cli, root, run } from '../support/run.js';
import { besideSlurm } from '../support/slurm.js';
import { documentedScript, output, project, savedRanks, sbatch, slowSaver } from './batch.js';
import { folder } from './support.js';

const RANKS = 6;
const HEAT = '--size 48 --steps 300 --save-every 100 --field field.npy --picture picture.png'.split(' ');
const heldHeat = `${root}test/launcher/programs/held-heat.js`;

let unbroken;
async function unbrokenField(t) {
  const cwd = folder(t);
  const flags = ['-n', `${RANKS}`, '--checkpoint-dir', 'saved'];
  await output(process.execPath, [cli, 'run', ...flags, `${root}examples/heat.ts`, ...HEAT], { cwd });
  return readFileSync(`${cwd}/field.npy`);
}

/** Submits the documented script, and waits until its ranks are past one save and short of the end. */
async function startHeat(t) {
  const cwd = project(t);
  writeFileSync(`${cwd}/job.sbatch`, documentedScript('#SBATCH'));
  writeFileSync(`${cwd}/hold`, '');
  const submit = () => sbatch(cwd, ['job.sbatch', heldHeat, ...HEAT]);
  const job = await submit();
  await job.printed('held', RANKS);
  rmSync(`${cwd}/hold`);
  const checkResumed = async (last, step) => {
    t.match(await last.ended(), /JobState=COMPLETED[^]*NodeList=node\[0-2\]/);
    t.match(last.log(), new RegExp(`resuming after step ${step}\n[^]*heat: ok`));
    t.ok(readFileSync(`${cwd}/field.npy`).equals(await (unbroken ??= unbrokenField(t))), 'the same bits');
  };
  return { job, submit, checkResumed };
}

besideSlurm(t, 3, () => {
  t.jobs = 3;

  t.test('the documented script is warned, saves and requeues itself', async (t) => {
    const { job, checkResumed } = await startHeat(t);
    await job.cancel('--batch', '--signal=USR1');
    await checkResumed(job, 150);
    t.match(job.log(), 'stopped and saved after step 150');
    t.match(await job.ended(), 'Restarts=1');
  });

  t.test('cancelled, it saves and stays out of the queue', async (t) => {
    const { job, submit, checkResumed } = await startHeat(t);
    await job.cancel();
    t.match(await job.ended(), /JobState=CANCELLED[^]*Restarts=0.*ExitCode=75:0/);
    await checkResumed(await submit(), 150);
  });

  t.test('where Slurm signals the script alone, as with cgroups, it passes SIGTERM on', async (t) => {
    const { job } = await startHeat(t);
    await job.cancel('--batch', '--signal=TERM');
    t.match(await job.ended(), /Restarts=0.*ExitCode=75:0/);
    t.match(job.log(), 'stopped and saved after step 150');
  });

  t.test('killed, it goes on from its last save', async (t) => {
    const { job, submit, checkResumed } = await startHeat(t);
    // To scancel, KILL means SIGTERM first. These are the ranks, the agents and the launcher.
    const pids = job.log().match(/(?<=^held [\d ]*)\d+/gm);
    await run('sh', ['-c', 'kill -KILL "$@"', 'sh', ...pids]);
    t.match(await job.ended(), /JobState=FAILED[^]*ExitCode=137:0/);
    t.notMatch(job.log(), 'stopped');
    await checkResumed(await submit(), 100);
  });

  const hawser = 'exec node_modules/.bin/hawser run';
  for (const [launcher, flags, saveMs, status] of [
    // Longer than the grace outside a batch job.
    [hawser, [], 8000, 75],
    [`${hawser} --recover`, [], 1500, 75],
    [hawser, ['--signal=TERM'], 1500, 75],
    [hawser, ['--signal=USR1'], 1500, 75],
    [hawser, ['--full', '--signal=TERM'], 1500, 75],
    [hawser, ['--batch', '--signal=TERM'], 1500, 75],
    ['srun --mpi=pmi2 node', ['--signal=TERM'], 0, 0],
    ['srun --mpi=pmix node', ['--signal=TERM'], 0, 0],
  ]) {
    t.test(`${launcher}: every node saves after scancel ${flags.join(' ')}`, async (t) => {
      const cwd = project(t);
      const script = `${launcher} ${slowSaver(t, saveMs)}`;
      const job = await sbatch(cwd, ['--nodes=3', '--output=job.out', '--wrap', script]);
      await job.printed('ready', 3);
      await job.cancel(...flags);
      t.match(await job.ended(), `ExitCode=${status}:0`, job.log());
      t.same(savedRanks(cwd), [0, 1, 2]);
    });
  }
});
