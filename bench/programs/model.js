// Hawser's side of bench/model.js: CASE FORM BYTES ARRAYS [STEPS]. With STEPS there is no warm-up. Rank 0 prints one line of JSON.
import { init, waitAll, waitAllSync } from 'hawser';
import { currentFabric } from '../../test/support/model-adapter.js';

const WINDOW = 64;
const WARM_UP_MS = 3000;
const TIMED_MS = 1000;
const COUNTS = ['sends', 'sendBytes', 'reads', 'registrations', 'pausedNs'];

const [name, form, bytes, count, coldSteps] = process.argv.slice(2);
const comm = await init();
const fabric = currentFabric();
const [leads, peer] = [comm.rank === 0, 1 - comm.rank];
const make = () => new Float64Array(bytes / 8).fill(comm.rank + 1);
const arrays = Array.from({ length: name === 'rate' ? WINDOW : Number(count) }, make);
const answer = new Uint8Array(1);
// With several arrays, the one that is sent is not the one that has just come.
const source = (step) => arrays[(step + (arrays.length >> 1)) % arrays.length];
const target = (step) => arrays[step % arrays.length];
const startWindow = () => arrays.map((each) => (leads ? comm.isend(each, peer) : comm.irecv(each, peer)));

const LOOPS = {
  pingpong: {
    messages: 2,
    blocking(steps) {
      for (let step = 0; step < steps; step++) {
        if (leads) comm.sendSync(source(step), peer);
        comm.recvSync(target(step), peer);
        if (!leads) comm.sendSync(source(step), peer);
      }
    },
    async awaited(steps) {
      for (let step = 0; step < steps; step++) {
        if (leads) await comm.send(source(step), peer);
        await comm.recv(target(step), peer);
        if (!leads) await comm.send(source(step), peer);
      }
    },
  },
  rate: {
    messages: WINDOW,
    blocking(steps) {
      for (let step = 0; step < steps; step++) {
        waitAllSync(startWindow());
        if (leads) comm.recvSync(answer, peer);
        else comm.sendSync(answer, peer);
      }
    },
    async awaited(steps) {
      for (let step = 0; step < steps; step++) {
        await waitAll(startWindow());
        await (leads ? comm.recv(answer, peer) : comm.send(answer, peer));
      }
    },
  },
};

async function time(steps) {
  const start = performance.now();
  await LOOPS[name][form](steps);
  return performance.now() - start;
}

let steps = Number(coldSteps ?? arrays.length);
for (let spent = 0; coldSteps === undefined && spent < WARM_UP_MS;) {
  const ms = comm.bcastValueSync(await time(steps));
  spent += ms;
  steps = Math.ceil(steps * Math.min(TIMED_MS / ms, 4));
}

comm.barrierSync();
const before = fabric.counts();
comm.barrierSync();
const ms = await time(steps);
const after = fabric.counts();
const messages = steps * LOOPS[name].messages;
const each = Object.fromEntries(COUNTS.map((key) => [key, (after[key] - before[key]) / messages]));
if (leads) console.log(JSON.stringify({ microseconds: (1e3 * ms) / messages, ...each }));
