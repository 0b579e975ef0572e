// The conformance suite as one job: two ranks, or one for self.
//   hawser run -n 2 --btl NAME test/conformance/program.js NAME [--small]
// Each rank prints one line of JSON: the cases that it passed, and its counters. A failure ends the job.
import { finalize, init, stats } from 'hawser';
import { readSettings } from '../../dist/lib/settings/table.js';
import { cases } from './cases.js';
import { Pair } from './pair.js';

const VFRAG_FRAGMENTS = 64;
const [btl, flag] = process.argv.slice(2);
const small = flag === '--small';
const largest = (small ? 5 : 40) * 2 ** 20;

function scaleFor(pair, records) {
  const thresholds = records.flatMap((record) => {
    const { eagerLimit, maxSendSize, rdmaOffset, rdmaAlignment, minRdmaSize, maxRdmaSize } = record;
    const rdma = [
      rdmaOffset,
      rdmaAlignment,
      minRdmaSize,
      rdmaOffset + minRdmaSize,
      maxRdmaSize,
      rdmaOffset + maxRdmaSize,
    ];
    return [
      1,
      eagerLimit,
      maxSendSize,
      VFRAG_FRAGMENTS * maxSendSize,
      ...(record.put || record.get ? rdma : []),
    ];
  });
  const around = thresholds.flatMap((size) => [size - 1, size, size + 1]);
  const [{ eagerLimit, maxSendSize, rdmaOffset, minRdmaSize, put, get }] = records;
  const longest = Math.max(2 * maxSendSize, put || get ? rdmaOffset + minRdmaSize : 0);
  return {
    small,
    sizes: [...new Set(around)].filter((size) => size >= 0 && size <= largest).sort((a, b) => a - b),
    eager: eagerLimit,
    /** Several fragments, or RDMA. A whole number of every element type. */
    long: 8 * Math.ceil(Math.min(longest, largest / 8) / 8) + 1000,
    formsFor: (size) => pair.someForms(size > 2 ** 20 ? (small ? 1 : 2) : small ? 2 : 10),
  };
}

const transport = (await import(`../../dist/btl/${btl}/index.js`))[`${btl}Module`];
const records = transport.describe(readSettings(process.env)).devices.map(({ record }) => record);
const pair = new Pair(await init());
const scale = scaleFor(pair, records);
const passed = [];
for (const [name, run] of Object.entries(cases)) {
  try {
    await run(pair, scale);
    await pair.meet();
  } catch (cause) {
    throw new Error(`rank ${pair.comm.rank} failed "${name}"`, { cause });
  }
  passed.push(name);
}
console.log(JSON.stringify({ passed, stats: stats() }));
await finalize();
