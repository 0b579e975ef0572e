// Rank 0 fills a table and every rank reads all of it. Prints by how many bytes each rank's memory grew.
import { readFileSync } from 'node:fs';
import { init } from 'hawser';

function bytesOf(field) {
  const rollup = readFileSync('/proc/self/smaps_rollup', 'utf8');
  return 1024 * new RegExp(`^${field}: +(\\d+) kB`, 'm').exec(rollup)[1];
}

/** Leaves out files, since this process's share of Node's own pages changes as other processes come and go. */
const pss = () => bytesOf('Pss_Anon') + bytesOf('Pss_Shmem');

function wrongEntries(table) {
  let wrong = 0;
  for (let index = 0; index < table.length; index++) if (table[index] !== index) wrong++;
  return wrong;
}

const world = await init();
const length = process.argv[2] / Float64Array.BYTES_PER_ELEMENT;
await world.barrier();
const before = { Pss: pss(), Rss: bytesOf('Rss') };
const window = await world.window(Float64Array, world.rank === 0 ? length : 0);
const { local } = window;
for (let index = 0; index < local.length; index++) local[index] = index;
await window.fence();
const wrong = wrongEntries(window.shared(0));
// A page's share is settled only once every rank has touched it.
await world.barrier();
const grown = { wrong, Pss: pss() - before.Pss, Rss: bytesOf('Rss') - before.Rss };
const ranks = await world.allgatherValue(grown);
if (world.rank === 0) console.log(JSON.stringify(ranks));
await window.free();
