// Compares Hawser with its peers. docs/performance.md describes the method.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, release } from 'node:os';
import { Command } from 'commander';
import { integer, seconds } from '../dist/lib/settings/setting.js';
import { HAWSER, MPIRUN, output, PYTHON, root } from './contenders.js';
import { interleave } from './rounds.js';
import { rows } from './rows.js';
import { runSweep, sweeps } from './sweep.js';
import { markdownTable, resultsTable } from './table.js';
import { rows as verbsRows } from './verbs.js';

const PAGE = `${root}docs/performance.md`;
const RESULTS = /(?<=<!-- results -->\n)[^]*(?=<!-- end of results -->)/;
const cases = [...rows, ...verbsRows, ...sweeps];

async function describeMachine({ rounds, seconds }) {
  const openMpi = /[\d.]{3,}/.exec(await output(MPIRUN, '--version'));
  const mpi4py = await output(PYTHON, '-c', 'import mpi4py; print(mpi4py.__version__, end="")');
  return (
    `${availableParallelism()} CPUs (${cpus()[0].model}), Linux ${/[\d.]+/.exec(release())}, Node ${process.versions.node}, ` +
    `Open MPI ${openMpi}, mpi4py ${mpi4py}.\nMedians of ${rounds} rounds of ${seconds} s.`
  );
}

async function measureRow(row, label, options) {
  const needed = (name, index) =>
    index === 0 || options.includes(name) || row.targets.some((target) => target.against === name);
  const contenders = Object.entries(row.contenders).filter(([name], index) => needed(name, index));
  try {
    return { row, results: await interleave(label, Object.fromEntries(contenders), options) };
  } finally {
    await row.close?.();
  }
}

function report(measured, swept) {
  const cliffs = swept.map(({ id, cliffs }) => [id, cliffs.join('; ') || 'none']);
  const tables = [
    measured.length > 0 && resultsTable(measured),
    swept.length > 0 && markdownTable([['Sweep', 'Cliffs'], ...cliffs]),
  ];
  return tables.filter(Boolean).join('\n\n');
}

async function compare(names, { quick, write, rounds = quick ? 3 : 5, time }) {
  const unknown = names.find((name) => !cases.some(({ id }) => id.includes(name)));
  if (unknown !== undefined) throw new Error(`no case matches "${unknown}"`);
  if (write && names.length > 0) throw new Error('--write replaces all the results, so it takes no cases');
  const isChosen = ({ id }) =>
    names.some((name) => (cases.some((other) => other.id === name) ? id === name : id.includes(name)));
  const chosen = names.length > 0 ? cases.filter(isChosen) : cases;
  const options = { rounds, seconds: time, includes: (name) => !quick || name === HAWSER };

  const [measured, swept] = [[], []];
  for (const [index, item] of chosen.entries()) {
    const label = `[${index + 1}/${chosen.length}] ${item.id}`;
    if (sweeps.includes(item)) swept.push(await runSweep(item, label, options));
    else measured.push(await measureRow(item, label, options));
  }
  const tables = report(measured, swept);
  console.log(tables);

  const plots = write ? `${root}docs/plots` : `${root}build-bench`;
  for (const folder of [plots, `${root}build-bench`]) mkdirSync(folder, { recursive: true });
  for (const { id, svg } of swept) writeFileSync(`${plots}/${id}.svg`, svg);
  const figures = [
    ...measured.map(({ row, results }) => ({ id: row.id, unit: row.unit, results })),
    ...swept,
  ];
  writeFileSync(
    `${root}build-bench/results.json`,
    JSON.stringify(figures, (key, value) => (key === 'svg' ? undefined : value)),
  );
  if (!write) return;
  const images = swept.map(({ id, title }) => `![${title}](plots/${id}.svg)`);
  const results = `\n${[await describeMachine(options), tables, ...images].join('\n\n')}\n\n`;
  writeFileSync(
    PAGE,
    readFileSync(PAGE, 'utf8').replace(RESULTS, () => results),
  );
}

const program = new Command('node bench/compare.js')
  .argument(
    '[cases...]',
    `the cases to run, whole or in part; default: all of ${cases.map(({ id }) => id).join(', ')}`,
  )
  .option('--rounds <N>', 'turns that each contender takes (default: 5)', integer(1, 1000))
  .option('--time <SECONDS>', 'length of a turn', seconds, 0.5)
  .option('--quick', 'three rounds, of only the contenders that targets name')
  .option('--write', 'put the results and plots in docs/performance.md')
  .action(compare);
await program.parseAsync().catch((error) => program.error(`error: ${error.message}`));
