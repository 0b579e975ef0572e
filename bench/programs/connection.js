// One end of the timed pair: `job`, `listen IDLE` or `connect IDLE PORT`. Rank 0 prints each figure that its input names.
import { createInterface } from 'node:readline';
import { connect, init, listen, waitAllSync } from 'hawser';

const [role, idle, port] = process.argv.slice(2);
const secret = 'the secret of a benchmark';
const BATCH_MS = 2;
const BATCHES = 3;
const WINDOW = 16;
const OPENINGS = 200;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const small = new Uint8Array(8);

async function opener() {
  if (role === 'connect') return () => connect({ secret, host: '127.0.0.1', port });
  const listener = await listen({ secret });
  const accepted = listener[Symbol.asyncIterator]();
  console.log(listener.port);
  return async () => (await accepted.next()).value;
}

function pingPong(comm, data, count) {
  const peer = 1 - comm.rank;
  for (; count > 0; count--) {
    if (peer === 0) comm.sendSync(data, peer);
    comm.recvSync(data, peer, 0);
    if (peer === 1) comm.sendSync(data, peer);
  }
}

async function awaitedPingPong(comm, data, count) {
  const peer = 1 - comm.rank;
  for (; count > 0; count--) {
    if (peer === 0) await comm.send(data, peer);
    await comm.recv(data, peer, 0);
    if (peer === 1) await comm.send(data, peer);
  }
}

function stream(comm, data, count) {
  for (; count > 0; count--) {
    const start = () => (comm.rank === 1 ? comm.isend(data, 0) : comm.irecv(data, 1, 0));
    waitAllSync(Array.from({ length: WINDOW }, start));
    if (comm.rank === 0) comm.sendSync(small, 1);
    else comm.recvSync(small, 0, 0);
  }
}

const bandwidth = (bytes) => [stream, new Uint8Array(bytes), (us) => (WINDOW * bytes) / us];
const FIGURES = {
  sync: [pingPong, small, (us) => us / 2],
  awaited: [awaitedPingPong, small, (us) => us / 2],
  short: bandwidth(2 ** 14),
  long: bandwidth(2 ** 20),
};

/** At rank 0: the median batch's figure. */
async function time(comm, figure) {
  const [loop, data, figureOf] = FIGURES[figure];
  const times = [];
  for (let count = 2; times.length <= BATCHES;) {
    comm.sendValueSync({ figure, count }, 1, 1);
    const start = performance.now();
    await loop(comm, data, count);
    const ms = (performance.now() - start) / count;
    times.push(1000 * ms);
    count = Math.ceil(BATCH_MS / ms);
  }
  return figureOf(median(times.slice(1)));
}

/** In ms, from the call to the answer to a first message. */
async function timeOpenings(open) {
  const times = [];
  for (let count = 0; count < OPENINGS; count++) {
    const start = performance.now();
    const comm = await open();
    await awaitedPingPong(comm, small, 1);
    times.push(performance.now() - start);
    comm.free();
  }
  return { first: times[0], later: median(times) };
}

async function timeMessages(open) {
  for (let count = Number(idle ?? 0); count > 0; count--) {
    const other = await open();
    await awaitedPingPong(other, small, 1);
    other.recv(small).catch(() => {});
  }
  const comm = await open();
  while (comm.rank === 1) {
    const { figure, count } = comm.recvValueSync(0, 1).value;
    if (figure === undefined) return;
    await FIGURES[figure][0](comm, FIGURES[figure][1], count);
  }
  for await (const figure of createInterface(process.stdin)) console.log(await time(comm, figure));
  comm.sendValueSync({}, 1, 1);
}

const open = role === 'job' ? init : await opener();
if (idle !== 'openings') await timeMessages(open);
else if (role === 'listen') await timeOpenings(open);
else console.log(JSON.stringify(await timeOpenings(open)));
process.exit(0);
