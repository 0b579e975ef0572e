// Two ranks that are also a connection's ends, timing each in turn: HOST TURN_MS CASES, where HOST is rank 0's. Rank 0 prints JSON.
import { connect, init, listen, waitAllSync } from 'hawser';
import { currentFabric } from '../../test/support/model-adapter.js';
import { inTurn } from '../rounds.js';

const WINDOW = 16;
const ROUNDS = 9;
const secret = 'a secret of the benchmark';

const [host, turnMs, cases] = process.argv.slice(2);
const job = await init();
const fabric = currentFabric();
const [leads, peer] = [job.rank === 0, 1 - job.rank];
const answer = new Uint8Array(1);
const listener = leads ? await listen({ secret, host }) : undefined;
const port = job.bcastValueSync(listener?.port);
const connection = leads
  ? (await listener[Symbol.asyncIterator]().next()).value
  : await connect({ secret, host, port });

/** Each runs so many steps, and gives how many messages that was. */
const LOOPS = {
  blocking(comm, [array], steps) {
    for (let step = 0; step < steps; step++) {
      if (leads) comm.sendSync(array, peer);
      comm.recvSync(array, peer);
      if (!leads) comm.sendSync(array, peer);
    }
    return 2 * steps;
  },
  async awaited(comm, [array], steps) {
    for (let step = 0; step < steps; step++) {
      if (leads) await comm.send(array, peer);
      await comm.recv(array, peer);
      if (!leads) await comm.send(array, peer);
    }
    return 2 * steps;
  },
  streamed(comm, arrays, steps) {
    for (let step = 0; step < steps; step++) {
      waitAllSync(arrays.map((each) => (leads ? comm.isend(each, peer) : comm.irecv(each, peer))));
      if (leads) comm.recvSync(answer, peer);
      else comm.sendSync(answer, peer);
    }
    return WINDOW * steps;
  },
};

/** An adapter copies on no CPU, so the time that the model takes to is left out of `us`. */
async function time(loop, comm, arrays, steps) {
  const pausedNs = () => fabric?.counts().pausedNs ?? 0;
  const before = pausedNs();
  job.barrierSync();
  const start = performance.now();
  const messages = await loop(comm, arrays, steps);
  const ms = job.bcastValueSync(performance.now() - start);
  return { ms, us: (1e3 * ms - (pausedNs() - before) / 1e3) / messages };
}

const results = [];
for (const [form, bytes] of JSON.parse(cases)) {
  const arrays = Array.from({ length: WINDOW }, () => new Uint8Array(bytes).fill(1));
  const figures = { connection: [], job: [] };
  let steps = 1;
  for (let spent = 0; spent < 4 * turnMs;) {
    await time(LOOPS[form], connection, arrays, steps);
    const { ms } = await time(LOOPS[form], job, arrays, steps);
    spent += ms;
    steps = Math.ceil(steps * Math.min(turnMs / ms, 4));
  }
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, comm] of inTurn(Object.entries({ connection, job }), round))
      figures[name].push((await time(LOOPS[form], comm, arrays, steps)).us);
  }
  results.push(figures);
}
if (leads) console.log(JSON.stringify(results));
connection.free();
await listener?.close();
