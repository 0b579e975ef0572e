// Fenced epochs whose accesses conflict, so that only rank order gives what the model does.
//   epochs.js EPOCHS [--checkpoint-every N] [--whole-job]
import { createHash } from 'node:crypto';
import { parseArgs } from 'node:util';
import { checkpoint, checkpointJob, init, restore } from 'hawser';
import { ConflictingEpochs } from '../conflicting-epochs.js';

const { values, positionals } = parseArgs({
  options: { 'checkpoint-every': { type: 'string' }, 'whole-job': { type: 'boolean' } },
  allowPositionals: true,
});
const every = Number(values['checkpoint-every'] ?? Infinity);

const world = await init();
const epochs = new ConflictingEpochs({
  seed: 1,
  size: world.size,
  Type: Uint32Array,
  lengths: [1, 3, 500, 9000],
  accesses: 4,
});
const window = await world.window(Uint32Array, epochs.lengthOf(world.rank));
let done = (every < Infinity && (await restore())) || 0;
if (done > 0) console.error(`rank ${world.rank} goes on from epoch ${done}`);
while (done < Number(positionals[0])) {
  await epochs.run(window, world.rank, done, () => (done % 2 ? window.fence() : window.fenceSync()));
  if (++done % every === 0) await (values['whole-job'] ? checkpointJob : checkpoint)(done);
}
await window.free();
const digests = await world.gatherValue(createHash('sha256').update(window.local).digest('hex').slice(0, 8));
if (world.rank === 0) console.log(`ok, digest ${digests.join('')}`);
