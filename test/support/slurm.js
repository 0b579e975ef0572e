import { existsSync } from 'node:fs';
import { root, run, skipUnless } from './run.js';

/** For tap's `skip` option. */
export const skipWithoutSlurm = () =>
  skipUnless(
    process.getuid() === 0 &&
      ['/usr/sbin/slurmctld', '/usr/sbin/slurmd', '/usr/sbin/munged', '/usr/bin/srun'].every(existsSync),
    'needs root, and the packages slurmctld, slurmd, slurm-client and munge',
  );

/** Runs a command, such as `['salloc', '-n', '4', ...]`, beside a fresh Slurm whose one node, node0, has 16 CPUs. */
export function inSlurm(command, options) {
  return run(`${root}ci/slurm`, command, options);
}
