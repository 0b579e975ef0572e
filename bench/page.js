// Each benchmark is a command that prints its tables, and with --write puts them in its section of the manual.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, release } from 'node:os';
import { Command } from 'commander';
import { MPIRUN, output, PYTHON, root } from './commands.js';

/** The page of the manual that has a benchmark's section. */
function pageOf(name) {
  const pages = readdirSync(`${root}docs`).filter((file) => file.endsWith('.md'));
  const hasSection = (file) => readFileSync(`${root}docs/${file}`, 'utf8').includes(`<!-- ${name} -->`);
  return `docs/${pages.find(hasSection) ?? 'performance.md'}`;
}

export async function peerVersions() {
  const openMpi = /[\d.]{3,}/.exec(await output(MPIRUN, '--version'));
  const mpi4py = await output(PYTHON, '-c', 'import mpi4py; print(mpi4py.__version__, end="")');
  return [`Open MPI ${openMpi}`, `mpi4py ${mpi4py}`];
}

export function replaceSection(page, name, text) {
  const section = new RegExp(`(?<=<!-- ${name} -->\n)[^]*(?=<!-- end of ${name} -->)`);
  if (!section.test(page)) throw new Error(`the manual has no section marked <!-- ${name} -->`);
  return page.replace(section, () => `\n${text}\n\n`);
}

export function writeSection(name, text, versions = []) {
  const machine = [
    `${availableParallelism()} CPUs (${cpus()[0].model})`,
    `Linux ${/[\d.]+/.exec(release())}`,
    `Node ${process.versions.node}`,
    ...versions,
  ];
  const page = root + pageOf(name);
  writeFileSync(page, replaceSection(readFileSync(page, 'utf8'), name, `${machine.join(', ')}.\n\n${text}`));
}

export function benchmarkCommand(name) {
  return new Command(`node bench/${name}.js`).option('--write', `put the results in ${pageOf(name)}`);
}

export async function runCommand(command, action) {
  await command
    .action(action)
    .parseAsync()
    .catch((error) => command.error(`error: ${error.message}`));
}

async function runCase(id, measure) {
  const stops = [];
  try {
    return await measure(id, { teardown: (stop) => stops.push(stop) });
  } finally {
    await Promise.all(stops.map((stop) => stop()));
  }
}

/**
 * The command of a benchmark that makes one table.
 * @param cases By name, functions that give lines of the table. Each gets its name, and a scope for the tests' rigs.
 */
export function runCases(name, cases, tableOf, versions = async () => []) {
  const command = benchmarkCommand(name);
  command.addArgument(command.createArgument('[case...]', 'default: all').choices(Object.keys(cases)));
  return runCommand(command, async (chosen, { write }) => {
    if (write && chosen.length > 0) throw new Error('--write replaces the whole table, so it takes no cases');
    const lines = [];
    for (const [id, measure] of Object.entries(cases)) {
      if (chosen.length === 0 || chosen.includes(id)) lines.push(...(await runCase(id, measure)));
    }
    const table = tableOf(lines);
    console.log(table);
    if (write) writeSection(name, table, await versions());
  });
}
