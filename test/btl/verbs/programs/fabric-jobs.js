// Jobs on the model adapter that disturb its fabric, or count what crosses it. The arguments pick one.
import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { alloc, init, stats, waitAllSync } from 'hawser';
import { native } from '../../../../dist/btl/verbs/native.js';
import { checkPattern, fillPattern, pattern } from '../../../support/pattern.js';
import { fabric, pinnedBytes, runChecks } from './common.js';

const KIB = 1024;
const MIB = KIB * KIB;
// The model cannot change the kernel's answer.
native.pageBytes = () => fabric.ports[0].pageBytes;
const comm = await init();
const { rank, size } = comm;
const first = rank === 0;
const ranks = [...Array(size).keys()];
const own = () => fabric.counts({ pid: process.pid });

// Files let ranks signal with no message.
const raise = (name) => writeFileSync(`${fabric.folder}/${name}`, '');
const raised = (name) => existsSync(`${fabric.folder}/${name}`);

/** Makes no call of Hawser's. */
function computeUntil(condition) {
  const deadline = performance.now() + 120_000;
  while (!condition()) {
    assert(performance.now() < deadline, `still waiting for ${condition}`);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  }
}

/** From rank 0 to rank 1 and back. */
function echo(buffer, id) {
  if (first) comm.sendSync(fillPattern(buffer, id), 1);
  comm.recvSync(buffer.fill(0), 1 - rank);
  checkPattern(buffer, id);
  if (!first) comm.sendSync(buffer, 0);
}

/** Until each of so many rails has carried RDMA. */
function warmUp(buffer, rails = 1) {
  const reading = () => fabric.ports.filter((port) => readsOn(port) > 0).length;
  const readsOn = ({ host, device }) => fabric.counts({ where: `${host}/${device}` }).reads;
  for (let id = 0; comm.bcastValueSync(reading() < 2 * rails); id++) echo(buffer, id);
}

function allToAll(length) {
  const received = ranks.map(() => new Uint8Array(length));
  waitAllSync([
    ...ranks.map((peer) => comm.irecv(received[peer], peer)),
    ...ranks.map((peer) => comm.isend(pattern(length, rank * size + peer), peer)),
  ]);
  for (const peer of ranks) checkPattern(received[peer], peer * size + rank);
}

const carriers = () => ({
  carriers: stats()
    .rails.filter((rail) => rail.bytesReceived > 0)
    .map(({ btl, device }) => (btl === 'verbs' ? device : btl))
    .filter((name) => name !== 'self'),
});

await runChecks({
  'all-to-all'() {
    for (const length of [8, 3000, 100 * KIB, 100 * KIB]) allToAll(length);
    return carriers();
  },

  'one-way'() {
    const word = new Int32Array(1);
    for (let id = 0; id < 2000; id++) {
      if (first) comm.sendSync(word.fill(id), 1);
      else assert.equal((comm.recvSync(word, 0), word[0]), id);
    }
  },

  stall() {
    const buffer = new Uint8Array(MIB);
    warmUp(buffer);
    // The stall begins between the announcement and the read.
    if (first) {
      const request = comm.isend(fillPattern(buffer, 7), 1);
      raise('announced');
      request.waitSync();
    } else {
      computeUntil(() => raised('announced'));
      fabric.stall(2500);
      comm.recvSync(buffer, 0);
      checkPattern(buffer, 7);
    }
    echo(buffer, 8);
    assert.equal(own().calls.destroy_qp, 0);
  },

  silence() {
    const buffer = new Uint8Array(MIB);
    warmUp(buffer, 2);
    if (first) fabric.cut('model0', 'model0');
    for (let id = 0; id < 4; id++) for (const length of [8, MIB]) echo(buffer.subarray(0, length), id);
    assert.equal(own().retriesExceeded, 0, 'the traffic moved before the adapter gave up');
    comm.barrierSync();
    if (first) fabric.mend();
    const reads = () => fabric.counts({ where: 'model0' }).reads;
    for (const atMend = reads(); comm.bcastValueSync(reads() < atMend + 8);) echo(buffer, 9);
    assert.equal(own().calls.destroy_qp, 0);
  },

  // Rank 0 computes while the senders flood it. The last rank is idle, and each sender must still reach it.
  async flood() {
    const idle = size - 1;
    const senders = ranks.slice(1, -1);
    const lengths = Array.from({ length: 60 }, (_, i) => (i % 3 === 2 ? 20_000 : i % 3 ? 900 : 8));
    const word = new Int32Array(1);
    const greet = (peer) => comm.sendrecvSync(word, peer, word, peer);
    for (const peer of first || rank === idle ? senders : [0, idle]) greet(peer);
    if (first) {
      raise('computing');
      const end = performance.now() + 10_000;
      computeUntil(() => raised('served') && performance.now() > end);
      for (const sender of senders) {
        for (const [id, length] of lengths.entries()) {
          const buffer = new Uint8Array(length);
          comm.recvSync(buffer, sender);
          checkPattern(buffer, id);
        }
      }
    } else if (rank === idle) {
      for (const sender of senders) {
        for (const length of [8, 900, 20_000]) {
          const buffer = new Uint8Array(length);
          comm.recvSync(buffer, sender);
          checkPattern(buffer, sender);
        }
      }
      raise('served');
    } else {
      while (!raised('computing')) await sleep(20);
      const requests = lengths.map((length, id) => comm.isend(pattern(length, id), 0));
      await sleep(300);
      for (const length of [8, 900, 20_000]) comm.sendSync(pattern(length, rank), idle);
      waitAllSync(requests);
    }
  },

  // Rank 0 floods peers that all compute, and must still reach the last.
  starve() {
    const idle = size - 1;
    const busy = ranks.slice(1, -1);
    const lengths = Array.from({ length: 40 }, (_, i) => (i % 2 ? 20_000 : 900));
    const receiveAll = () => lengths.forEach((length) => comm.recvSync(new Uint8Array(length), 0));
    allToAll(8);
    if (first) {
      computeUntil(() => busy.every((peer) => raised(`computing${peer}`)));
      // Their sends cannot complete, as when a peer is out of buffers.
      for (const peer of busy) fabric.cut(fabric.hosts[0], fabric.hosts[peer]);
      const requests = busy.flatMap((peer) => lengths.map((length) => comm.isend(pattern(length, 1), peer)));
      for (const length of lengths) comm.sendSync(pattern(length, 2), idle);
      comm.recvSync(new Uint8Array(0), idle);
      assert.equal(own().retriesExceeded, 0);
      fabric.mend();
      raise('served');
      waitAllSync(requests);
    } else if (rank === idle) {
      receiveAll();
      comm.sendSync(new Uint8Array(0), 0);
    } else {
      raise(`computing${rank}`);
      computeUntil(() => raised('served'));
      receiveAll();
    }
  },

  async probes() {
    const word = new Uint8Array(8);
    for (let id = 0; id < 3; id++) echo(word, id);
    if (!first) {
      raise('computing');
      computeUntil(() => raised('counted'));
      return void comm.recvSync(word, 0);
    }
    while (!raised('computing')) await sleep(5);
    const before = own().sends;
    const sent = comm.send(word, 1);
    await sleep(1500);
    const sends = own().sends - before;
    raise('counted');
    await sent;
    return { sends };
  },

  async 'for a while'() {
    const word = new Uint8Array(MIB);
    for (const end = performance.now() + 3000; await comm.bcastValue(performance.now() < end);) {
      echo(word, 1);
      await sleep(10);
    }
    return carriers();
  },

  // Rank 0 holds all the registrations that it may, and only then meets its other peers.
  'late peers'() {
    const buffers = Array.from({ length: 48 }, () => alloc(Uint8Array, 256 * KIB));
    if (rank === 1) computeUntil(() => raised('pinned'));
    const requests =
      rank > 1 ? [] : buffers.map((each) => (first ? comm.isend(each, 1) : comm.irecv(each, 0)));
    for (const peer of first ? ranks.slice(2) : rank > 1 ? [0] : [])
      comm.sendrecvSync(new Uint8Array(8), peer, new Uint8Array(8), peer);
    if (first) raise('pinned');
    waitAllSync(requests);
    return carriers();
  },

  'distinct buffers'() {
    const length = 64 * KIB;
    const pinned = [];
    const registrations = () => own().registrations;
    const before = registrations();
    for (let id = 1; id <= 50_000; id++) {
      const buffer = new Int32Array(length / 4);
      if (first) buffer[0] = buffer[buffer.length - 1] = id;
      // A blocking call would not register what it has seen once.
      (first ? comm.isend(buffer, 1) : comm.irecv(buffer, 0)).waitSync();
      assert(buffer[0] === id && buffer.at(-1) === id);
      if (id % 500 === 0) pinned.push(pinnedBytes());
    }
    return { registrations: registrations() - before, pinned, rss: process.memoryUsage.rss() };
  },

  async 'dead buffers'() {
    echo(new Uint8Array(8), 0);
    const before = pinnedBytes();
    const buffers = Array.from({ length: 20 }, () => new Uint8Array(MIB));
    buffers.forEach(echo);
    assert(pinnedBytes() >= before + 20 * MIB);
    const watched = buffers.splice(0).map(({ buffer }) => new WeakRef(buffer));
    // The latest request may still refer to its buffer.
    echo(new Uint8Array(8), 0);
    for (const deadline = performance.now() + 60_000; pinnedBytes() > before; await sleep(50)) {
      globalThis.gc();
      assert(performance.now() < deadline, `${pinnedBytes() - before} bytes are still pinned`);
    }
    assert(watched.every((buffer) => buffer.deref() === undefined));
  },

  'sender computes'() {
    const buffer = new Uint8Array(MIB);
    warmUp(buffer);
    if (first) {
      const request = comm.isend(fillPattern(buffer, 7), 1);
      computeUntil(() => raised('received'));
      request.waitSync();
    } else {
      comm.recvSync(buffer, 0);
      checkPattern(buffer, 7);
      raise('received');
    }
  },

  async counted() {
    const rounds = 100;
    const buffer = new Uint8Array(MIB);
    const findings = {};
    warmUp(buffer);
    for (const form of ['blocking', 'awaited']) {
      const before = own();
      for (let round = 0; round < rounds; round++) {
        if (form === 'awaited') await (first ? comm.send(buffer, 1) : comm.recv(buffer, 0));
        else if (first) comm.sendSync(buffer, 1);
        else comm.recvSync(buffer, 0);
      }
      const after = own();
      const names = ['sends', 'sendBytes', 'readBytes', 'writes', 'registrations'];
      findings[form] = Object.fromEntries(names.map((name) => [name, (after[name] - before[name]) / rounds]));
    }
    return { rank, ...findings };
  },
});
