// Goes from whatever was saved --to a step, or else one step on, and saves after each.
// With --notes, it says in that file where it is.
import { appendFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { advance, digestOf, firstCells } from '../walk.js';

const { values: flags } = parseArgs({ options: { to: { type: 'string' }, notes: { type: 'string' } } });
const note = (text) => flags.notes && appendFileSync(flags.notes, `${process.pid} ${text}\n`);

note('started');
const { checkpointJob, checkpointJobSync, init, restore } = await import('hawser');
const world = await init();
const { rank, size } = world;
const ring = await world.dup();
const state = (await restore()) ?? { step: 0, cells: firstCells(rank) };
const from = state.step;
const last = flags.to === undefined ? from + 1 : Number(flags.to);

const fromLeft = new Int32Array(1);
while (state.step < last) {
  const receive = ring.irecv(fromLeft, (rank + size - 1) % size);
  ring.sendSync(state.cells.subarray(-1), (rank + 1) % size);
  receive.waitSync();
  advance(state.cells, fromLeft[0]);
  state.step++;
  note('saving');
  // Ranks need not use the same form.
  if ((state.step + rank) % 3 === 0) checkpointJobSync(state);
  else await checkpointJob(state);
  note(`saved ${state.step}`);
}
const digests = world.gatherValueSync(digestOf(state.cells));
if (rank === 0) console.log(`from ${from} to ${state.step}: ${digests}`);
