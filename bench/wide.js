// Hawser beside Open MPI's C and mpi4py, over many kinds of call in one process. docs/performance.md has the method.
import { mkdirSync, writeFileSync } from 'node:fs';
import { integer } from '../dist/lib/settings/setting.js';
import { root } from './commands.js';
import { benchmarkCommand, peerVersions, runCommand, writeSection } from './page.js';
import { groups, select } from './wide/groups.js';
import { measure } from './wide/measure.js';
import { report } from './wide/report.js';
import { drawRows } from './wide/rows.js';

const OUTPUT = `${root}build-bench`;

const command = benchmarkCommand('wide')
  .option('--seed <N>', 'draws the sizes, element types and views', integer(0, 2 ** 32), 1)
  .option('--only <PATTERN>', "a group's name, or a regular expression for names of rows and groups")
  .option('--quick', 'a third of the rows, in fewer rounds')
  .option('--all', 'print every row')
  .option('--list', 'print the names of the chosen rows, and run nothing')
  .option('--against <DIR>', 'also run another built checkout of Hawser')
  .option('--rounds <N>', 'turns that each contender takes at a row (default: 9; quick: 5)', integer(1, 1000))
  .option('--turn <MS>', 'length of a turn (default: 20; quick: 15)', integer(1, 10_000))
  .option('--profile', "then profile Hawser's ranks on each row that --only chose")
  .addHelpText(
    'after',
    `\nGroups:\n${groups.map(({ id, title }) => `  ${id.padEnd(22)}${title}`).join('\n')}`,
  );

await runCommand(command, async (flags) => {
  const {
    seed,
    only,
    quick,
    against,
    write,
    profile,
    turn = quick ? 15 : 20,
    rounds = quick ? 5 : 9,
  } = flags;
  if (write && (only !== undefined || quick))
    throw new Error('--write replaces all the results, so it takes neither --only nor --quick');
  if (profile && only === undefined) throw new Error('--profile needs --only, to choose its rows');
  const mix = drawRows(seed).filter((row) => !quick || row.quick);
  const rows = only === undefined ? mix : select(mix, only);
  if (flags.list) return console.log(rows.map(({ id }) => id).join('\n'));

  mkdirSync(OUTPUT, { recursive: true });
  const results = await measure(rows, mix, {
    rounds,
    turnSeconds: turn / 1000,
    warmUps: 2,
    against,
    mainPeerOnly: quick,
    profileFolder: profile ? `${OUTPUT}/profiles` : undefined,
    profileSeconds: 1,
  });
  writeFileSync(`${OUTPUT}/wide.json`, JSON.stringify(results));
  const method = `Seed ${seed}; medians of ${rounds} rounds of ${turn} ms. A ratio is Hawser's time over the other's.`;
  console.log(`${method}\n\n${report(results, { all: flags.all })}`);
  for (const result of results) if (result.profile) console.log(`\n${result.profile}`);
  if (write) writeSection('wide', `${method}\n\n${report(results)}`, await peerVersions());
});
