// Prints its port, and echoes every array. For each line of input, it waits until it has no connection and prints what it holds.
import { readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { listen } from 'hawser';

const listener = await listen({ secret: process.env.SECRET, host: process.argv[2] });
const endings = {};
let open = 0;
console.log(listener.port);

async function serve(client) {
  open++;
  try {
    for (;;) await client.send((await client.recvArray(Int32Array)).array, 1);
  } catch ({ code }) {
    endings[code] = (endings[code] ?? 0) + 1;
  }
  open--;
}

async function report() {
  while (open > 0) await sleep(10);
  // Past the sweep that lets go of the last arrays.
  await sleep(300);
  for (let pass = 0; pass < 3; pass++) await sleep(10, globalThis.gc());
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  const descriptors = readdirSync('/proc/self/fd').length;
  const rings = readFileSync('/proc/self/maps', 'utf8').split('hawser-sm').length - 1;
  console.log(JSON.stringify({ endings, heapUsed, arrayBuffers, descriptors, rings }));
}

createInterface(process.stdin)
  .on('line', report)
  .on('close', () => listener.close());
for await (const client of listener) serve(client);
