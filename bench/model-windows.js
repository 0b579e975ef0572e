// Windows on the model adapter, beside the time that its wire alone would take.
import { COSTS, openModel } from '../test/support/model-adapter.js';
import { root } from './commands.js';
import { runCases } from './page.js';
import { interleave, median } from './rounds.js';
import { markdownTable, short } from './table.js';

const ROUNDS = 3;
const BURST = 256;
const SIZES = { '8 B': 8, '8 KiB': 2 ** 13, '64 KiB': 2 ** 16, '1 MiB': 2 ** 20, '8 MiB': 2 ** 23 };

const LINES = [
  ...Object.entries(SIZES).map(([size, bytes]) => [`${size}, and a flush`, ['put', 'get'], bytes, 1]),
  [`8 B, each of ${BURST} before a flush`, ['put', 'get'], 8, BURST],
  ["Fetch-and-add, `atomics: 'adapter'`", ['adapter'], 8, 1],
  ["Fetch-and-add, by the target's CPU", ['cpu'], 8, 1],
];

async function job() {
  const rows = LINES.flatMap(([, calls, bytes, burst]) => calls.map((call) => `${call}:${bytes}:${burst}`));
  const program = `${root}bench/programs/model-windows.js`;
  const model = openModel({ hosts: 2, ...COSTS });
  const { status, stdout, stderr } = await model.hawser([
    'run',
    '-n',
    '2',
    '--btl',
    'verbs',
    program,
    ...rows,
  ]);
  model.close();
  if (status !== 0) throw new Error(stderr);
  return stdout.trim().split('\n').map(Number);
}

async function accesses(id) {
  const { jobs } = await interleave(id, { jobs: job }, ROUNDS);
  return LINES.map(([label, calls, bytes, burst]) => {
    const [first, second = ''] = calls.map(() => short(median(jobs.map((times) => times.shift()))));
    const wireNs = (2 * COSTS.latencyNs) / burst + (8 * bytes) / COSTS.wireGbits;
    return [label, first, second, short(wireNs / 1e3)];
  });
}

const HEADS = ['Modelled, in µs', 'Put, or update', 'Get', 'The wire alone'];
await runCases('model-windows', { accesses }, (lines) => markdownTable([HEADS, ...lines]));
