// HPCC RandomAccess: each number of one random stream is xored into an entry of a table that is spread over the ranks.
//   hawser run -n 4 examples/random-access.ts [--log-size 20]
import { parseArgs } from 'node:util';
import { init } from 'hawser';
import { blockOf } from './support/blocks.js';
import { wholeNumber } from './support/options.js';
import { HpccRandom, next } from './support/hpcc-random.js';

const { values: flags } = parseArgs({ options: { 'log-size': { type: 'string', default: '20' } } });
const entries = 2 ** wholeNumber('log-size', flags['log-size'], 0);
if (entries > 2 ** 31)
  throw new Error('--log-size is at most 31, since an entry is chosen by the low half of a number');
const updates = 4 * entries;
/** The rules let a rank run this many updates ahead. */
const LOOK_AHEAD = 1024;

const world = await init();
const perRank = Math.ceil(entries / world.size);
const first = Math.min(world.rank * perRank, entries);
const table = await world.window(BigUint64Array, Math.min(perRank, entries - first));
for (let offset = 0; offset < table.local.length; offset++) table.local[offset] = BigInt(first + offset);

function update(start: number, count: number): void {
  // Its halves are set as numbers, which is quicker than making a bigint. So short an array is copied at the call.
  const operand = new BigUint64Array(1);
  const halves = new Int32Array(operand.buffer);
  const random = new HpccRandom(start);
  for (let done = 1; done <= count; done++) {
    random.advance();
    halves[0] = random.low;
    halves[1] = random.high;
    const entry = random.low & (entries - 1);
    const owner = Math.floor(entry / perRank);
    table.accumulate(operand, owner, entry - owner * perRank, 'bxor');
    if (done % LOOK_AHEAD === 0) table.flushSync();
  }
}

/** Undoes the whole stream's updates of this rank's part without the window's help, and counts what is not restored. */
function wrongEntries(part: BigUint64Array): number {
  const mask = BigInt(entries - 1);
  let random = 1n;
  for (let done = 0; done < updates; done++) {
    random = next(random);
    const offset = Number(random & mask) - first;
    if (offset >= 0 && offset < part.length) part[offset] ^= random;
  }
  return part.reduce((wrong, value, offset) => wrong + Number(value !== BigInt(first + offset)), 0);
}

const share = blockOf(updates, world.size, world.rank);
await table.fence();
const began = performance.now();
update(share.start, share.length);
await table.fence();
const seconds = (performance.now() - began) / 1000;

const wrong = await world.allreduceValue(wrongEntries(table.local), (a, b) => a + b);
await table.free();
if (world.rank === 0) {
  console.log(
    `random-access: ${updates} updates on ${world.size} ranks, ${Math.round(updates / seconds)} a second`,
  );
  if (wrong > 0) throw new Error(`random-access: ${wrong} of ${entries} entries are wrong`);
  console.log(`random-access: ok, 0 of ${entries} entries are wrong`);
}
