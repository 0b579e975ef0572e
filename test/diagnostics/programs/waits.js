// Rank 0 reports, for each way of spending time, how much passed and how much of it counted as waiting.
import { setImmediate as turn, setTimeout as sleep } from 'node:timers/promises';
import { init, stats } from 'hawser';

const MS = 150;
const world = await init();
const data = new Int32Array(1);

function compute(ms) {
  for (const end = performance.now() + ms; performance.now() < end;);
}

const late = () => sleep(MS).then(() => world.send(data, 0));

const ways = {
  sync: [() => world.recvSync(data, 1), late],
  awaited: [() => world.recv(data, 1), late],
  collective: [() => world.barrier(), () => sleep(MS).then(() => world.barrier())],
  computing: [() => compute(MS)],
  sleeping: [() => sleep(MS)],
  async overlapping() {
    const stop = new AbortController();
    const received = world.recv(data, 1, 1, { signal: stop.signal }).catch(() => {});
    for (let slice = 0; slice < 10; slice++) {
      compute(MS / 10);
      await turn();
    }
    stop.abort();
    await received;
  },
};

const spent = {};
for (const [name, way] of Object.entries(ways)) {
  await world.barrier();
  const before = stats();
  await [way].flat()[world.rank]?.();
  const after = stats();
  spent[name] = { waitMs: after.waitMs - before.waitMs, elapsedMs: after.elapsedMs - before.elapsedMs };
}
if (world.rank === 0) console.log(JSON.stringify(spent));
