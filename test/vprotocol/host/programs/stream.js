// Two ranks trade messages, with a checkpoint now and then. Rank 0 prints the peaks of each quarter of the run.
//   stream.js MESSAGES BYTES CHECKPOINT_EVERY
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ANY_SOURCE, checkpointSync, init, restoreSync, stats } from 'hawser';

const [messages, bytes, every] = process.argv.slice(2).map(Number);
const world = await init();
const [data, into] = [new Uint8Array(bytes), new Uint8Array(bytes)];

/** Files come and go meanwhile. */
function diskBytes(path) {
  const found = statSync(path, { throwIfNoEntry: false });
  return found?.isDirectory()
    ? readdirSync(path).reduce((sum, name) => sum + diskBytes(join(path, name)), 0)
    : (found?.size ?? 0);
}

const peaks = Array.from({ length: 4 }, () => ({ rss: 0, log: 0, disk: 0 }));
for (let count = restoreSync() ?? 0; count < messages;) {
  world.sendrecvSync(data.fill(count), 1 - world.rank, into, ANY_SOURCE);
  if (into[0] !== count % 256 || into.at(-1) !== into[0]) throw new Error(`message ${count} is wrong`);
  const peak = peaks[Math.floor((4 * count) / messages)];
  if (++count % every !== 0) continue;
  const now = { rss: process.memoryUsage.rss(), log: stats().logBytes, disk: diskBytes(process.env.TMPDIR) };
  for (const name in now) peak[name] = Math.max(peak[name], now[name]);
  checkpointSync(count);
}
if (world.rank === 0) console.log(JSON.stringify(peaks));
