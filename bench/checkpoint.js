// What checkpointJob and --resume cost, against plain calls that write and sync, or read, as much. The disk is TMPDIR's.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { cli, node } from './commands.js';
import { runCases } from './page.js';
import { interleave, median, paired } from './rounds.js';
import { markdownTable, short } from './table.js';

/** Each state's label, and its number of rounds. */
const SHAPES = {
  large: ['1 GiB in 8 arrays', 5],
  blocks: ['1 GiB in arrays of 64 KiB', 2],
  pages: ['1 GiB in arrays of 4 KiB', 2],
  small: ['64 MiB in arrays of 128 bytes', 3],
  objects: ['A million objects', 3],
  tiny: ['64 bytes, 200 times', 5],
};

/** Gives the figures of each of `actions`, which are fresh jobs, one after another, in one new folder. */
async function measure(shape, actions, ...flags) {
  const folder = mkdtempSync(join(tmpdir(), 'hawser-bench-'));
  const job = [
    'run',
    '-n',
    2,
    '--checkpoint-dir',
    folder,
    '--resume',
    ...flags,
    'bench/programs/checkpoint.js',
  ];
  try {
    const figures = [];
    for (const action of actions) figures.push(JSON.parse(await node(cli, ...job, shape, action, folder)));
    return figures;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function compared(ours, plain, key, unit) {
  const [mine, theirs] = [ours, plain].map((figures) => figures.map((figure) => figure[key]));
  const { middle, least, most } = paired(mine, theirs);
  const range = key === 'ms' ? ` (${least.toFixed(2)} to ${most.toFixed(2)})` : '';
  return [`${short(median(mine))} ${unit}`, `${middle.toFixed(2)}x${range}`];
}

async function linesOf(shape) {
  const [label, rounds] = SHAPES[shape];
  const { plain, awaited, sync, recovering } = await interleave(
    shape,
    {
      plain: () => measure(shape, ['write', 'read']),
      awaited: () => measure(shape, ['awaited', 'restore']),
      sync: () => measure(shape, ['sync']),
      recovering: () => measure(shape, ['awaited'], '--recover'),
    },
    rounds,
  );
  const line = (call, results, action) => {
    const [ours, theirs] = [results, plain].map((all) => all.map((figures) => figures[action]));
    return [call, ...compared(ours, theirs, 'ms', 'ms'), ...compared(ours, theirs, 'megabytes', 'MB')];
  };
  return [
    [label, ...line('`checkpointJob`', awaited, 0)],
    ['', ...line('`checkpointJobSync`', sync, 0)],
    ['', ...line('Under `--recover`', recovering, 0)],
    ['', ...line('`init` and `restore`', awaited, 1)],
  ];
}

const cases = Object.fromEntries(Object.keys(SHAPES).map((shape) => [shape, linesOf]));
const heading = ['State', 'Call', 'Time', 'Against plain (range)', 'Memory', 'Against plain'];
await runCases('checkpoint', cases, (lines) => markdownTable([heading, ...lines]));
