// The conformance suite for windows, as one job of any size.
//   hawser run -n 3 --btl NAMES test/osc/conformance/program.js NAMES [--small] [--only TEXT]
// Each rank prints one line of JSON: the cases that it passed, and its counters. A failure ends the job.
import { parseArgs } from 'node:util';
import { finalize, init, stats } from 'hawser';
import { SHORT_BYTES } from '../../../dist/lib/osc/operands.js';
import { readSettings } from '../../../dist/lib/settings/table.js';
import { Limit } from '../wire.js';
import { cases } from './cases.js';
import { Ring } from './ring.js';

const PAGE_BYTES = 4096;
/** More than a target has on their way at once. */
const PIECES = 6;

const { values, positionals } = parseArgs({
  options: { small: { type: 'boolean' }, only: { type: 'string' } },
  allowPositionals: true,
});
const { small = false, only = '' } = values;

async function thresholdsOf(btl) {
  const transport = (await import(`../../../dist/btl/${btl}/index.js`))[`${btl}Module`];
  return transport.describe(readSettings(process.env)).devices.flatMap(({ record }) => {
    const { eagerLimit, maxSendSize, minRdmaSize, maxRdmaSize, put, get } = record;
    const frames = [eagerLimit - 2 * Limit.HeaderBytes, eagerLimit, maxSendSize];
    return put || get ? [...frames, minRdmaSize, maxRdmaSize] : frames;
  });
}

const thresholds = [
  ...[1, SHORT_BYTES, PAGE_BYTES, Limit.InlineBytes, Limit.BatchBytes],
  ...[Limit.PieceBytes, PIECES * Limit.PieceBytes],
  ...(await Promise.all(positionals[0].split(',').map(thresholdsOf))).flat(),
];
const largest = (small ? 1 : 9) * 2 ** 20;
const scale = {
  small,
  /** In bytes. */
  thresholds: [...new Set(thresholds)].filter((size) => size > 0 && size < largest).sort((a, b) => a - b),
  /** Too many bytes for a batch, and a whole number of every element type. */
  long: Limit.BatchBytes + 1000,
  /** Likewise for one piece. */
  longer: Limit.PieceBytes + 1000,
  /** How often a rank repeats what costs a round trip. */
  rounds: small ? 8 : 60,
};

const ring = new Ring(await init());
const passed = [];
for (const [name, run] of Object.entries(cases).filter(([name]) => name.includes(only))) {
  try {
    await run(ring, scale);
    await ring.freeAll();
  } catch (cause) {
    throw new Error(`rank ${ring.rank} failed "${name}"`, { cause });
  }
  passed.push(name);
}
console.log(JSON.stringify({ passed, stats: stats() }));
await finalize();
