// What --recover costs a job that has no failure, and how soon a killed rank runs again.
//   node bench/recovery.js [CASE...]     of cg, latency, awaited, restart
import { cli, node } from './contenders.js';
import { interleave, median } from './rounds.js';
import { markdownTable, resultsTable } from './table.js';

const WITH = 'with --recover';
const WITHOUT = 'without';
const OPTIONS = { rounds: 7, seconds: 1.5 };

function bothWays(label, unit, atMost, program, figureIn = Number) {
  const timed =
    (...flags) =>
    async (seconds) =>
      figureIn(await node(cli, 'run', '-n', 2, ...flags, ...program(seconds)));
  return {
    label,
    unit,
    contenders: { [WITH]: timed('--recover'), [WITHOUT]: timed() },
    targets: [{ against: WITHOUT, atMost }],
  };
}

const pingPong = (form) => (seconds) => ['bench/programs/ping-pong.js', form, seconds];
const rows = {
  cg: bothWays(
    'NAS CG class A',
    's',
    1.05,
    () => ['examples/cg.ts', 'A'],
    (text) => Number(/([\d.]+) s\b/.exec(text)[1]),
  ),
  latency: bothWays('8 B latency, blocking', 'µs', 1.5, pingPong('blocking')),
  awaited: bothWays('8 B latency, awaited', 'µs', 1.5, pingPong('awaited')),
};

const cases = [...Object.keys(rows), 'restart'];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : cases;
const unknown = chosen.find((name) => !cases.includes(name));
if (unknown !== undefined) throw new Error(`there is no case "${unknown}"; choose from ${cases.join(', ')}`);

const measured = [];
for (const name of chosen.filter((name) => name in rows)) {
  measured.push({ row: rows[name], results: await interleave(name, rows[name].contenders, OPTIONS) });
}
if (measured.length > 0) console.log(`${resultsTable(measured)}\n`);

if (chosen.includes('restart')) {
  const restart = async () =>
    Number(await node(cli, 'run', '-n', 2, '--recover', 'bench/programs/restart.js'));
  const { restart: seconds } = await interleave('restart', { restart }, OPTIONS);
  const [middle, longest] = [median(seconds), Math.max(...seconds)];
  console.log(
    markdownTable([
      ['Case', 'Median', 'Longest', 'Target', 'Met'],
      [
        'from kill -9 to the next message, with 8 MiB of state',
        `${middle.toFixed(2)} s`,
        `${longest.toFixed(2)} s`,
        '≤ 1 s',
        longest <= 1 ? 'yes' : '**no**',
      ],
    ]),
  );
}
