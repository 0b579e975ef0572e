// What --recover costs a whole program that has no failure, and how soon a killed rank runs again.
import { cli, node } from './commands.js';
import { runCases } from './page.js';
import { interleave, median } from './rounds.js';
import { comparison, comparisonTable } from './table.js';

const ROUNDS = 7;

const run = (...args) => node(cli, 'run', '-n', 2, ...args);
const solve = async (...flags) => Number(/([\d.]+) s\b/.exec(await run(...flags, 'examples/cg.ts', 'A'))[1]);

const cg = comparison(
  { label: 'NAS CG class A', unit: 's', contenders: { with: () => solve('--recover'), without: solve } },
  ROUNDS,
);

async function restart(id) {
  const once = async () => Number(await run('--recover', 'bench/programs/restart.js'));
  const { once: seconds } = await interleave(id, { once }, ROUNDS);
  const figure = `${median(seconds).toFixed(2)} s, at worst ${Math.max(...seconds).toFixed(2)} s`;
  return [['From `kill -9` to the next message, with 8 MiB of state', figure, '', '']];
}

await runCases('recovery', { cg, restart }, comparisonTable);
