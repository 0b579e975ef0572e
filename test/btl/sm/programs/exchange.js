// Rank 0 sends short and long messages in both forms. Each rank prints how they travelled.
import assert from 'node:assert';
import { init, stats } from 'hawser';
import { fillPattern, hasPattern } from '../../../../dist/lib/bench/pattern.js';

const comm = await init();
let seed = 0;
for (const form of ['Sync', '']) {
  for (const size of [8, 20_000, 2 ** 20 + 3, 3 * 2 ** 20]) {
    const bytes = new Uint8Array(size + 1).subarray(1);
    seed++;
    if (comm.rank === 0) fillPattern(bytes, seed);
    await (comm.rank === 0 ? comm[`send${form}`](bytes, 1) : comm[`recv${form}`](bytes, 0));
    assert(hasPattern(bytes, seed));
  }
}
const { puts, gets, rails } = stats();
const used = rails.filter((rail) => rail.bytesSent + rail.bytesReceived > 2 ** 20).map((rail) => rail.btl);
const all = await comm.gatherValue({ puts, gets, used });
if (comm.rank === 0) console.log(JSON.stringify(all));
