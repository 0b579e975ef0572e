import { existsSync } from 'node:fs';
import { root, run, skipUnless } from './run.js';

/** For tap's `skip` option. */
export const skipWithoutSlurm = () =>
  skipUnless(
    process.getuid() === 0 &&
      ['/usr/sbin/slurmctld', '/usr/sbin/slurmd', '/usr/sbin/munged', '/usr/bin/srun'].every(existsSync),
    'needs root, and the packages slurmctld, slurmd, slurm-client and munge',
  );

/** Runs a command, such as `['salloc', '-n', '4', ...]`, beside a fresh Slurm. Its nodes, node0 and on, have 16 CPUs and 2 GPUs. */
export function inSlurm(command, { nodes = 1, ...options } = {}) {
  return run(`${root}ci/slurm`, ['--nodes', `${nodes}`, ...command], options);
}

/** Calls `define` beside one Slurm for all of a test file, by running that file again in the rig. */
export function besideSlurm(t, nodes, define) {
  if (process.env.HAWSER_TEST_IN_SLURM) return define();
  // tap's loaders cannot load the rig's scripts on every Node.
  const variables = ['NODE_OPTIONS=', 'HAWSER_TEST_IN_SLURM=1'];
  const command = [`${root}ci/slurm`, '--nodes', `${nodes}`, process.execPath, process.argv[1]];
  t.spawn('env', [...variables, ...command], { skip: skipWithoutSlurm() }, `on ${nodes} Slurm nodes`);
}
