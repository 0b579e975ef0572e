// writeArray and readArray beside mpi4py's Write_all and Read_all, in a folder under TMPDIR.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { Command } from 'commander';
import { cli, MPIRUN, node, output, PYTHON, root } from './commands.js';
import { peerVersions, replaceSection, runCommand } from './page.js';
import { interleave, median } from './rounds.js';
import { comparisonLine, comparisonTable } from './table.js';

const PAGE = `${root}docs/arrays.md`;
/** Open MPI has two implementations of MPI-IO, and each row counts the faster. */
const COMPONENTS = { OMPIO: 'ompio', ROMIO: '^ompio' };

const [SMALL, MEDIUM, LARGE] = [16, 64, 256].map((side) => [side, side, side]);
const BLOCKS = [2, 2, 2];
const BOTH = ['write', 'read'];

/** A cold row times a job's first call, on a file that is new or not in the page cache. */
const CASES = {
  blocks: { verbs: BOTH, shape: LARGE, grid: BLOCKS },
  cold: { verbs: BOTH, shape: LARGE, grid: BLOCKS, note: 'cold' },
  pencils: { verbs: ['write'], shape: LARGE, grid: [1, 2, 4] },
  slabs: { verbs: ['write'], shape: LARGE, grid: [8, 1, 1] },
  fortran: { verbs: ['read'], shape: LARGE, grid: BLOCKS, note: 'Fortran order' },
  swapped: { verbs: ['read'], shape: LARGE, grid: BLOCKS, note: 'big-endian' },
  uneven: { verbs: BOTH, shape: [301, 190, 275], grid: [2, 1, 3] },
  medium: { verbs: BOTH, shape: MEDIUM, grid: BLOCKS },
  small: { verbs: BOTH, shape: SMALL, grid: BLOCKS },
  'small-cold': { verbs: BOTH, shape: SMALL, grid: BLOCKS, note: 'cold' },
  pair: { verbs: BOTH, shape: LARGE, grid: [1, 1, 2] },
  'small-pair': { verbs: BOTH, shape: SMALL, grid: [1, 1, 2] },
};

const SAVE_INPUTS = `
import json, numpy as np, os, sys
os.chdir(sys.argv[1])
for file, shape, note in json.loads(sys.argv[2]):
    array = np.arange(np.prod(shape), dtype='>f8' if note == 'big-endian' else '<f8').reshape(shape)
    np.save(file, array.copy(order='F' if note == 'Fortran order' else 'C'))
os.sync()`;

const product = (numbers) => numbers.reduce((a, b) => a * b);

function rowOf(verb, name, { shape, grid, note }) {
  const [id, cold, ranks] = [`${verb}-${name}`, note === 'cold', product(grid)];
  const repeats = cold ? 0 : product(shape) > product(MEDIUM) ? 3 : 30;
  return {
    ...{ id, verb, note, cold, ranks },
    job: cold ? id : `${ranks} ranks`,
    label: `${verb} ${shape.join('×')} by ${grid.join('×')}${note ? `, ${note}` : ''}`,
    task: { call: `${verb}Array`, shape, grid, file: `${id}.npy`, repeats },
  };
}

async function chill({ verb, task }, folder) {
  const path = `${folder}/${task.file}`;
  if (verb === 'write') rmSync(path, { force: true });
  else await output('dd', `if=${path}`, 'iflag=nocache', 'count=0', 'status=none');
}

async function measure(rows, folder, rounds) {
  const [{ job, ranks, cold }] = rows;
  const prepared = (run) => async () => {
    if (cold) await chill(rows[0], folder);
    return run();
  };
  const tasks = (suffix) => JSON.stringify(rows.map(({ task }) => ({ ...task, call: task.call + suffix })));
  const hawser = (suffix) => () =>
    node(cli, 'run', '-n', ranks, 'bench/programs/arrays.js', tasks(suffix), folder);
  const mpi = (component) => () =>
    output(
      ...[MPIRUN, '-n', ranks, '--oversubscribe', '--mca', 'pml', 'ob1', '--mca', 'btl', 'self,vader'],
      ...['--bind-to', 'none', '--mca', 'mpi_yield_when_idle', Number(ranks > availableParallelism())],
      ...['--mca', 'io', component, PYTHON, '-m', 'mpi4py', 'bench/programs/arrays.py', tasks(''), folder],
    );
  const peers = Object.entries(COMPONENTS).map(([name, component]) => [name, prepared(mpi(component))]);
  const contenders = {
    Sync: prepared(hawser('Sync')),
    awaited: prepared(hawser('')),
    ...Object.fromEntries(peers),
  };
  const results = await interleave(job, contenders, rounds);
  return rows.flatMap(({ label }, index) => {
    const timesOf = (name) => results[name].map((text) => JSON.parse(text)[index]);
    const [peer] = Object.keys(COMPONENTS).sort((a, b) => median(timesOf(a)) - median(timesOf(b)));
    return ['Sync', 'awaited'].map((form) =>
      comparisonLine(
        { label: `${label}, ${form}`, unit: 'ms' },
        { Hawser: timesOf(form), [peer]: timesOf(peer) },
      ),
    );
  });
}

const allRows = BOTH.flatMap((verb) =>
  Object.entries(CASES).flatMap(([name, each]) =>
    each.verbs.includes(verb) ? [rowOf(verb, name, each)] : [],
  ),
);
const command = new Command('node bench/arrays.js')
  .option('--write', 'put the results in docs/arrays.md')
  .option('--rounds <count>', 'how often each contender runs', Number, 3);
command.addArgument(command.createArgument('[case...]', 'default: all').choices(allRows.map(({ id }) => id)));

await runCommand(command, async (chosen, { write, rounds }) => {
  if (write && chosen.length > 0) throw new Error('--write replaces the whole table, so it takes no cases');
  const rows = allRows.filter(({ id }) => chosen.length === 0 || chosen.includes(id));
  const folder = mkdtempSync(`${tmpdir()}/hawser-bench-`);
  const lines = [];
  try {
    const inputs = rows
      .filter(({ verb }) => verb === 'read')
      .map(({ task, note }) => [task.file, task.shape, note]);
    await output(PYTHON, '-c', SAVE_INPUTS, folder, JSON.stringify(inputs));
    for (const job of new Set(rows.map((row) => row.job))) {
      const together = rows.filter((row) => row.job === job);
      lines.push(...(await measure(together, folder, rounds)));
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
  const table = comparisonTable(lines);
  console.log(table);
  if (!write) return;
  const machine = [`${availableParallelism()} CPUs (${cpus()[0].model})`, `Node ${process.versions.node}`];
  const text = `${[...machine, ...(await peerVersions())].join(', ')}.\n\n${table}`;
  writeFileSync(PAGE, replaceSection(readFileSync(PAGE, 'utf8'), 'arrays', text));
});
