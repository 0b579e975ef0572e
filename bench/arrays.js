// writeArray and readArray beside mpi4py's Write_all and Read_all, in a folder under TMPDIR.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { Command } from 'commander';
import { cli, MPIRUN, node, output, PYTHON, root } from './commands.js';
import { peerVersions, replaceSection, runCommand } from './page.js';
import { interleave, median } from './rounds.js';
import { comparisonLine, comparisonTable } from './table.js';

const PAGE = `${root}docs/arrays.md`;
const [LARGE, SMALL] = [256, 16];
/** Open MPI has two implementations of MPI-IO, and each row counts the faster. */
const COMPONENTS = { OMPIO: 'ompio', ROMIO: '^ompio' };

const SAVE_INPUTS = `
import numpy as np, os, sys
os.chdir(sys.argv[1])
large = np.arange(${LARGE}.0 ** 3).reshape(3 * [${LARGE}])
np.save('plain', large)
np.save('fortran', np.asfortranarray(large))
np.save('swapped', large.astype('>f8'))
np.save('small', large[:${SMALL}, :${SMALL}, :${SMALL}])
os.sync()`;

const SHAPES = [
  ['write', 'blocks', [2, 2, 2]],
  ['write', 'pencils', [1, 2, 4]],
  ['write', 'slabs', [8, 1, 1]],
  ['write', 'small', [2, 2, 2]],
  ['write', 'halves', [1, 1, 2]],
  ['read', 'blocks', [2, 2, 2]],
  ['read', 'pencils', [1, 2, 4]],
  ['read', 'slabs', [8, 1, 1]],
  ['read', 'small', [2, 2, 2]],
  ['read', 'fortran', [2, 2, 2]],
  ['read', 'swapped', [2, 2, 2]],
  ['read', 'halves', [1, 1, 2]],
];
const NOTES = { small: ', 32 KiB', fortran: ', Fortran order', swapped: ', big-endian' };

function rowOf([verb, name, grid]) {
  const side = name === 'small' ? SMALL : LARGE;
  const file = verb === 'write' ? `out-${name}.npy` : `${name in NOTES ? name : 'plain'}.npy`;
  return {
    id: `${verb}-${name}`,
    label: `${verb} ${grid.join(' × ')}${NOTES[name] ?? ''}`,
    ranks: grid.reduce((a, b) => a * b),
    task: { call: `${verb}Array`, shape: [side, side, side], grid, file, repeats: name === 'small' ? 50 : 3 },
  };
}

async function measure(rows, ranks, folder, rounds) {
  const tasks = (suffix) => JSON.stringify(rows.map(({ task }) => ({ ...task, call: task.call + suffix })));
  const hawser = (suffix) => () =>
    node(cli, 'run', '-n', ranks, 'bench/programs/arrays.js', tasks(suffix), folder);
  const mpi = (component) => () =>
    output(
      ...[MPIRUN, '-n', ranks, '--oversubscribe', '--mca', 'pml', 'ob1', '--mca', 'btl', 'self,vader'],
      ...['--bind-to', 'none', '--mca', 'mpi_yield_when_idle', Number(ranks > availableParallelism())],
      ...['--mca', 'io', component, PYTHON, '-m', 'mpi4py', 'bench/programs/arrays.py', tasks(''), folder],
    );
  const peers = Object.entries(COMPONENTS).map(([name, component]) => [name, mpi(component)]);
  const contenders = { Sync: hawser('Sync'), awaited: hawser(''), ...Object.fromEntries(peers) };
  const results = await interleave(`${ranks} ranks`, contenders, rounds);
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

const allRows = SHAPES.map(rowOf);
const command = new Command('node bench/arrays.js')
  .option('--write', 'put the results in docs/arrays.md')
  .option('--rounds <count>', 'how often each contender runs', Number, 5);
command.addArgument(command.createArgument('[case...]', 'default: all').choices(allRows.map(({ id }) => id)));

await runCommand(command, async (chosen, { write, rounds }) => {
  if (write && chosen.length > 0) throw new Error('--write replaces the whole table, so it takes no cases');
  const rows = allRows.filter(({ id }) => chosen.length === 0 || chosen.includes(id));
  const folder = mkdtempSync(`${tmpdir()}/hawser-bench-`);
  const lines = [];
  try {
    await output(PYTHON, '-c', SAVE_INPUTS, folder);
    for (const ranks of new Set(rows.map((row) => row.ranks)))
      lines.push(
        ...(await measure(
          rows.filter((row) => row.ranks === ranks),
          ranks,
          folder,
          rounds,
        )),
      );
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
