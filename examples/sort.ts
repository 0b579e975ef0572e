// Sample sort: ranks pick splitters from regular samples, and one alltoall takes each key to its final rank.
//   hawser run -n 4 examples/sort.ts [--keys 1000000]
import { parseArgs } from 'node:util';
import { type Communicator, init } from 'hawser';
import { blockOf } from './support/blocks.js';
import { NasRandom } from './support/nas-random.js';
import { wholeNumber } from './support/options.js';

const SAMPLES_A_RANK = 64;

/** Gives this rank's share of all keys in order: none is above any key of the next rank. */
async function sampleSort(comm: Communicator, keys: Float64Array): Promise<Float64Array> {
  keys.sort();
  const wanted = Math.min(keys.length, Math.max(SAMPLES_A_RANK, comm.size));
  const mine = Array.from({ length: wanted }, (_, index) => keys[blockOf(keys.length, wanted, index).start]);
  const samples = Float64Array.from((await comm.allgatherValue(mine)).flat()).sort();

  const splitters = Array.from(
    { length: comm.size - 1 },
    (_, rank) => samples[blockOf(samples.length, comm.size, rank + 1).start],
  );
  const sendCounts = new Uint32Array(comm.size);
  let dest = 0;
  for (const key of keys) {
    while (dest < splitters.length && key >= splitters[dest]) dest++;
    sendCounts[dest]++;
  }

  const recvCounts = new Uint32Array(comm.size);
  await comm.alltoall(sendCounts, recvCounts);
  const share = new Float64Array(recvCounts.reduce((a, b) => a + b));
  await comm.alltoall(keys, share, { send: { counts: sendCounts }, recv: { counts: recvCounts } });
  return share.sort();
}

/** The count of all ranks' keys, and a sum of their bits that does not depend on their order. */
async function fingerprint(comm: Communicator, keys: Float64Array): Promise<string> {
  const totals = BigUint64Array.of(BigInt(keys.length), 0n);
  for (const bits of new BigUint64Array(keys.buffer)) totals[1] += bits;
  await comm.allreduce(totals, totals, 'sum');
  return `${totals[0]} keys, checksum ${totals[1].toString(16)}`;
}

const { values: flags } = parseArgs({ options: { keys: { type: 'string', default: '1000000' } } });
const world = await init();
const { start, length } = blockOf(wholeNumber('keys', flags.keys, 0), world.size, world.rank);
const random = new NasRandom(314159265);
random.skip(start);
// Skewed, so that equal ranges of keys would balance badly.
const keys = new Float64Array(length).map(() => random.next() ** 4);

const before = await fingerprint(world, keys);
const share = await sampleSort(world, keys);
const after = await fingerprint(world, share);

const below = (await world.exscanValue(share.at(-1) ?? -Infinity, 'max')) ?? -Infinity;
const ordered = await world.reduceValue(
  share.every((key, index) => key >= (index > 0 ? share[index - 1] : below)),
  'land',
);
const shares = await world.gatherValue(share.length);
if (shares) {
  console.log(`sort: shares of ${shares.join(' ')}`);
  if (!ordered) throw new Error('sort: the keys are out of order');
  if (after !== before) throw new Error(`sort: ${before} became ${after}`);
  console.log(`sort: ok, ${after}`);
}
