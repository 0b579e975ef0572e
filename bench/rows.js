// The rows of the comparison. A row has:
//   id, label, unit
//   contenders  by name, Hawser's first: each takes the seconds to measure for, and gives one figure
//   targets     each against a contender: atMost or atLeast a ratio, or atMostAbove a difference
//   close       optional; frees what its contenders set up
import {
  cli,
  contenders,
  contendersOn,
  HAWSER,
  MPI4PY,
  MPIRUN,
  node,
  OPEN_MPI,
  output,
  PYTHON,
} from './contenders.js';

const MIB = 2 ** 20;

const FIGURES = {
  µs: (us) => us,
  'M/s': (us) => 1 / us,
  'GB/s': (us, size) => size / us / 1000,
};

function loopRow(id, label, unit, { size, ...job }, ...targets) {
  const figureOf = (name) => async (seconds) => {
    const [us] = await contenders[name]({ ...job, sizes: [size], seconds });
    return FIGURES[unit](us, size);
  };
  return {
    id: `${job.btl}-${id}`,
    label: `${job.btl}, ${label}`,
    unit,
    contenders: Object.fromEntries(contendersOn(job.btl).map((name) => [name, figureOf(name)])),
    targets: targets.map((target) => ({ against: OPEN_MPI, ...target })),
  };
}

const sm = (loop, size, form) => ({ btl: 'sm', loop, size, form });
const tcp = (loop, size) => ({ btl: 'tcp', loop, size });

function secondsFor(run) {
  return async () => {
    const start = performance.now();
    await run();
    return (performance.now() - start) / 1000;
  };
}

async function residentAfter(...messages) {
  const lines = await node(cli, 'run', '-n', 2, 'bench/programs/memory.js', ...messages);
  return Number(lines.trim().split('\n').at(-1));
}

export const rows = [
  loopRow('latency', '8 B latency, blocking', 'µs', sm('latency', 8), { atMost: 1 }),
  loopRow(
    'awaited',
    '8 B latency, awaited',
    'µs',
    sm('latency', 8, 'promise'),
    { atMost: 2 },
    { against: MPI4PY, atMost: 1 },
  ),
  loopRow('rate', '8 B message rate', 'M/s', sm('bw', 8), { atLeast: 0.8 }),
  loopRow('pingpong', '1 MiB ping-pong', 'GB/s', sm('latency', MIB), { atLeast: 1.3 }),
  loopRow('stream', '1 MiB stream', 'GB/s', sm('bw', MIB), { atLeast: 1 }),
  loopRow('allreduce-short', 'allreduce of 8 B', 'µs', sm('allreduce', 8), { atMost: 1.25 }),
  loopRow('allreduce-long', 'allreduce of 1 MiB', 'µs', sm('allreduce', MIB), { atMost: 1 }),
  loopRow('latency', '8 B latency', 'µs', tcp('latency', 8), { atMost: 1 }),
  loopRow('rate', '8 B message rate', 'M/s', tcp('bw', 8), { atLeast: 5 }),
  loopRow('stream', '1 MiB stream, CRC on', 'GB/s', tcp('bw', MIB), { atLeast: 0.9 }),
  {
    id: 'startup',
    label: 'start and finish 16 ranks',
    unit: 's',
    contenders: {
      [HAWSER]: secondsFor(() => node(cli, 'run', '-n', 16, 'bench/programs/start.js')),
      [MPI4PY]: secondsFor(() =>
        output(
          MPIRUN,
          '-n',
          16,
          '--oversubscribe',
          PYTHON,
          '-c',
          'from mpi4py import MPI; MPI.COMM_WORLD.Barrier()',
        ),
      ),
    },
    targets: [{ against: MPI4PY, atMost: 1 }],
  },
  {
    id: 'memory-rest',
    label: 'memory of a rank at rest',
    unit: 'MB',
    contenders: {
      [HAWSER]: () => residentAfter(2),
      'empty Node': async () => Number(await node('-p', 'process.memoryUsage.rss() / 1e6')),
    },
    targets: [{ against: 'empty Node', atMostAbove: 30 }],
  },
  {
    id: 'memory-flat',
    label: 'memory after 10 million more messages',
    unit: 'MB',
    contenders: { [HAWSER]: () => residentAfter(1e6, 1e7), 'after 1 million': () => residentAfter(1e6) },
    targets: [{ against: 'after 1 million', atMostAbove: 5 }],
  },
];
