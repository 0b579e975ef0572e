// The programs that the benchmarks start.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const cli = `${root}dist/lib/cli/main.js`;

// Debian's names, since its MPICH may be installed too.
export const {
  MPICC = 'mpicc.openmpi',
  MPIRUN = 'mpirun.openmpi',
  PYTHON = '/usr/bin/python3',
} = process.env;

export const env = {
  ...process.env,
  OMPI_ALLOW_RUN_AS_ROOT: '1',
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1',
  OMPI_MCA_oob_tcp_if_include: 'lo',
  // With it, every Node process parses all its root certificates as it starts.
  NODE_EXTRA_CA_CERTS: undefined,
};

/** The error to report for a command that failed. */
export function explain(cause, command) {
  if (cause.code !== 'ENOENT') return cause;
  return new Error(`${command} is missing: docs/performance.md lists what to install`, { cause });
}

/** A command's standard output. */
export async function output(command, ...args) {
  try {
    return (await promisify(execFile)(command, args.map(String), { cwd: root, env })).stdout;
  } catch (cause) {
    throw explain(cause, command);
  }
}

export function node(...args) {
  return output(process.execPath, ...args);
}
