// What a job costs before it does anything: time to start, and memory.
import { cli, MPIRUN, node, output, PYTHON } from './commands.js';
import { peerVersions, runCases } from './page.js';
import { comparison, comparisonTable } from './table.js';

const ONE_BARRIER = 'from mpi4py import MPI; MPI.COMM_WORLD.Barrier()';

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

const cases = {
  startup: comparison({
    label: 'Start and finish 16 ranks',
    unit: 's',
    contenders: {
      Hawser: secondsFor(() => node(cli, 'run', '-n', 16, 'bench/programs/start.js')),
      mpi4py: secondsFor(() => output(MPIRUN, '-n', 16, '--oversubscribe', PYTHON, '-c', ONE_BARRIER)),
    },
  }),
  rest: comparison({
    label: 'Memory of a rank at rest',
    unit: 'MB',
    byDifference: true,
    contenders: {
      Hawser: () => residentAfter(2),
      'empty Node': async () => Number(await node('-p', 'process.memoryUsage.rss() / 1e6')),
    },
  }),
  growth: comparison({
    label: 'Memory after 10 million more messages',
    unit: 'MB',
    byDifference: true,
    contenders: { Hawser: () => residentAfter(1e6, 1e7), 'after 1 million': () => residentAfter(1e6) },
  }),
};

await runCases('footprint', cases, comparisonTable, peerVersions);
