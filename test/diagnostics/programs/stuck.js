// Programs that hang, chosen by name. A rank prints "posted" when it is about to.
import { init } from 'hawser';

const [name, argument] = process.argv.slice(2);
const posted = () => console.log('posted');
const computeForEver = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);

if (name === 'noInit') {
  if (process.env.HAWSER_RANK === '0') init();
  posted();
  await new Promise(() => setInterval(() => {}, 1000));
}

const world = await init();
const { rank, size } = world;
const small = new Int32Array(2);
const [next, previous] = [(rank + 1) % size, (rank + size - 1) % size];

const programs = {
  sendFirst(bytes) {
    const data = new Uint8Array(Number(bytes));
    posted();
    world.sendSync(data, next, 7);
    world.recvSync(data, previous, 7);
  },

  async receiveFirst() {
    posted();
    await world.recv(small, previous, 0);
    await world.send(small, next, 0);
  },

  async wrongTag() {
    posted();
    if (rank === 0) await world.send(small, 1, 5);
    else await world.recv(small, 0, 6);
    await world.barrier();
  },

  missingCollective() {
    world.barrierSync();
    posted();
    if (rank === 2) world.recvSync(small, 0, 1);
    else world.allreduceSync(small, small, 'sum');
  },

  computing() {
    posted();
    if (rank === 0) world.recvSync(small, 1);
    else computeForEver();
  },

  crossedLocks() {
    const win = world.windowSync(Int32Array, 1);
    win.lockSync(rank);
    world.barrierSync();
    posted();
    win.lockSync(next);
  },

  // Rank 0 owns the lock and holds it too, so only its neighbours can tell of it.
  lockedAndComputing() {
    const win = world.windowSync(Int32Array, 1);
    if (rank === 0) win.lockSync(0, { shared: true });
    world.barrierSync();
    posted();
    if (rank === 0) computeForEver();
    else win.lockSync(0);
  },

  async targetComputing() {
    const win = world.windowSync(Int32Array, 2);
    posted();
    if (rank === 1) computeForEver();
    for (;;) await win.fetchAndOp(1, 1, 0, 'sum');
  },

  async heldPut() {
    const { currentFabric } = await import('../../support/model-adapter.js');
    const win = world.windowSync(Int32Array, 4096);
    win.fenceSync();
    if (rank === 0) currentFabric().holdWrites('*', win.local.byteLength);
    posted();
    if (rank === 1) computeForEver();
    win.put(new Int32Array(4096), 1, 0);
    win.flushSync(1);
  },

  healthy() {
    posted();
    for (;;) world.sendrecvSync(small, next, small, previous);
  },

  async manyRequests() {
    for (let tag = 0; tag < 50_000; tag++) world.irecv(small, previous, tag);
    posted();
    await world.recv(small, previous, 50_000);
  },
};

// Connects the ring, so that what follows takes no time.
world.sendrecvSync(small, next, small, previous, 99);
await programs[name](argument);
