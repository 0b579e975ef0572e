// Runs a loop on each implementation. All of them return microseconds for one message or call, by size.
import { execFile } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const cli = `${root}dist/lib/cli/main.js`;
export const HAWSER = 'Hawser';
export const OPEN_MPI = 'Open MPI, C';
export const MPI4PY = 'mpi4py';
export const NODE_NET = 'node:net';

// Debian's names, since its MPICH may be installed too.
export const {
  MPICC = 'mpicc.openmpi',
  MPIRUN = 'mpirun.openmpi',
  PYTHON = '/usr/bin/python3',
} = process.env;
const LOOPS = `${root}build-bench/loops`;

/** A command's standard output. */
export async function output(command, ...args) {
  const env = { ...process.env, OMPI_ALLOW_RUN_AS_ROOT: '1', OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: '1' };
  // With it, every Node process parses all its root certificates as it starts.
  delete env.NODE_EXTRA_CA_CERTS;
  try {
    return (await promisify(execFile)(command, args.map(String), { cwd: root, env })).stdout;
  } catch (cause) {
    if (cause.code !== 'ENOENT') throw cause;
    throw new Error(`${command} is missing: docs/performance.md lists what to install`, { cause });
  }
}

export function node(...args) {
  return output(process.execPath, ...args);
}

function timesIn(text) {
  return text
    .trim()
    .split('\n')
    .map((line) => Number(line.split(' ')[1]));
}

let compiled;
function compileLoops() {
  mkdirSync(`${root}build-bench`, { recursive: true });
  return (compiled ??= output(MPICC, '-O2', '-o', LOOPS, 'bench/peers/loops.c', '-lm'));
}

async function underMpirun(program, { loop, btl, sizes, seconds }) {
  // Open MPI 5 still takes vader as a name for sm.
  const transport = btl === 'sm' ? ['self,vader'] : ['self,tcp', '--mca', 'btl_tcp_if_include', 'lo'];
  const flags = ['-n', 2, '--mca', 'pml', 'ob1', '--mca', 'btl', ...transport];
  return timesIn(await output(MPIRUN, ...flags, ...program, loop, seconds, ...sizes));
}

export const contenders = {
  async [HAWSER]({ loop, btl, sizes, seconds, form = 'blocking' }) {
    const flags = [
      '-n',
      2,
      '--btl',
      btl,
      '--iface',
      'lo',
      '--sizes',
      sizes,
      '--time',
      seconds,
      '--form',
      form,
    ];
    const jitMs = sizes.length === 1 ? 200 : 100;
    const { rows } = JSON.parse(await node(cli, 'bench', loop, ...flags, '--jit', jitMs, '--json'));
    return rows.map((row) => row.latencyUs ?? 1e6 / row.messagesPerSecond);
  },
  async [OPEN_MPI](job) {
    await compileLoops();
    return underMpirun([LOOPS], job);
  },
  [MPI4PY]: (job) => underMpirun([PYTHON, 'bench/peers/loops.py'], job),
  [NODE_NET]: async ({ loop, sizes, seconds }) =>
    timesIn(await node('bench/peers/net.js', loop, seconds, ...sizes)),
};

export function contendersOn(btl) {
  return [HAWSER, OPEN_MPI, MPI4PY, ...(btl === 'tcp' ? [NODE_NET] : [])];
}
