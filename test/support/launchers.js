// Other projects' launchers, each in a network namespace with nothing but loopback.
import { existsSync } from 'node:fs';
import { run, skipUnless } from './run.js';
import { inSlurm, skipWithoutSlurm } from './slurm.js';

const ISOLATE = ['--net', '--uts', '--pid', '--mount-proc', '--kill-child'];
const SET_UP = 'PATH=$PATH:/usr/sbin; ip link set lo up && hostname localhost && "$@"; exit';

const WITH_PID = ['sh', '-c', 'export LAUNCHER_PID=$$; exec "$@"', 'sh'];

const isolated = (command, options) =>
  run('unshare', [...ISOLATE, 'sh', '-c', SET_UP, 'sh', ...WITH_PID, ...command], options);

function mpirun(program, debianPackage, flags) {
  return {
    skip: () =>
      skipUnless(
        process.getuid() === 0 && existsSync(`/usr/bin/${program}`),
        `needs root and ${debianPackage}`,
      ),
    launch: (ranks, command, options) => isolated([program, ...flags, '-n', `${ranks}`, ...command], options),
  };
}

function srun(plugin) {
  return {
    skip: skipWithoutSlurm,
    launch: (ranks, command, options) =>
      inSlurm([...WITH_PID, 'srun', `--mpi=${plugin}`, '-n', `${ranks}`, ...command], options),
  };
}

/** `launch(ranks, command, options)` runs a job to its end. Its ranks have the launcher's process id in LAUNCHER_PID. */
export const launchers = [
  { name: 'srun --mpi=pmi2', protocol: 'pmi', ...srun('pmi2') },
  { name: 'srun --mpi=pmix', protocol: 'pmix', ...srun('pmix') },
  { name: 'mpirun.mpich', protocol: 'pmi', ...mpirun('mpirun.mpich', 'mpich', []) },
  {
    name: 'mpirun.openmpi',
    protocol: 'pmix',
    ...mpirun('mpirun.openmpi', 'openmpi-bin', ['--allow-run-as-root', '--oversubscribe']),
  },
];
