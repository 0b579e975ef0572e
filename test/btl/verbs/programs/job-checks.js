// Two ranks of a real job, watching what their messages cost the device. The arguments pick the checks.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Connection } from '../../../../dist/btl/verbs/connection.js';
import { FramePool } from '../../../../dist/btl/verbs/frames.js';
import { native, request } from '../../../../dist/btl/verbs/native.js';
import { VerbsRail } from '../../../../dist/btl/verbs/rail.js';
import { alloc, init, stats, waitAllSync } from '../../../../dist/lib/index.js';
import { checkPattern, fillPattern, pattern } from '../../../support/pattern.js';
import { pinnedBytes, runChecks, same, spyOn } from './common.js';

const KIB = 1024;
// Of Request, in btl/verbs/native.ts.
const FLAGS_WORD = 8;
const LENGTH_WORD = 10;
const NOTE_BYTES = 8;
const SendFlag = { Signalled: 1, Inline: 2 };
const comm = await init();
const sender = comm.rank === 0;
const peer = 1 - comm.rank;
const transferFrees = 'transfer' in ArrayBuffer.prototype && Number.parseInt(process.versions.node) < 24;
setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

/** Passes message `id` from rank 0's `buffer` to rank 1's, and checks every byte. */
function pass(buffer, id) {
  if (sender) return comm.sendSync(fillPattern(buffer, id), peer);
  comm.recvSync(buffer, peer);
  checkPattern(buffer, id);
}

/** The payload bytes that `action` copies into send buffers, and the registrations and transfers that it makes. */
function costsOf(action) {
  const spies = [
    spyOn(FramePool.prototype, 'write', (start, payload, offset, length) => length),
    spyOn(native, 'register'),
    spyOn(native, 'transfer', (connection, id, write, memory, offset, key, keyOffset, length) => ({
      write,
      length,
    })),
  ];
  action();
  for (const spy of spies) spy.stop();
  const [copies, registrations, transfers] = spies.map(({ calls }) => calls);
  const sum = (lengths) => lengths.reduce((total, length) => total + length, 0);
  const moved = (write) => sum(transfers.filter((each) => each.write === write).map(({ length }) => length));
  return { copied: sum(copies), registrations: registrations.length, put: moved(true), got: moved(false) };
}

const assertNothingDamaged = () => assert.equal(stats().checksumFailures, 0);

await runChecks({
  'costs: a small message is one inline post, with no registration'() {
    const rounds = 64;
    const word = new Uint8Array(8);
    const pingPong = () => {
      if (sender) comm.sendSync(word, peer);
      comm.recvSync(word, peer);
      if (!sender) comm.sendSync(word, peer);
    };
    pingPong();
    const sends = spyOn(Connection.prototype, 'reserve', (payload, offset, length) => ({ length }));
    const posts = [];
    const { send } = Connection.prototype;
    Connection.prototype.send = function (...args) {
      send.apply(this, args);
      posts.push({ flags: request[FLAGS_WORD], length: request[LENGTH_WORD] });
    };
    const resentBefore = stats().retransmits;
    const { registrations } = costsOf(() => Array.from({ length: rounds }, pingPong));
    sends.stop();
    Connection.prototype.send = send;
    // A loaded machine adds frames with no payload: late acknowledgements, and requests for them.
    const messages = sends.calls.filter(({ length }) => length === word.length);
    assert(messages.length >= rounds && messages.length <= rounds + stats().retransmits - resentBefore);
    // Credits that no frame has carried back go in a post of their own.
    assert.equal(posts.filter(({ length }) => length > NOTE_BYTES).length, sends.calls.length);
    assert(posts.every(({ flags }) => flags & SendFlag.Inline));
    assert(posts.filter(({ flags }) => flags & SendFlag.Signalled).length <= posts.length / 16 + 1);
    assert.equal(registrations, 0);
    return { rounds, posts: posts.length };
  },

  'costs: a long message goes by get, with no copy and no new registration'() {
    for (const buffer of [alloc(Uint8Array, 256 * KIB), new Uint8Array(256 * KIB)]) {
      pass(buffer, 1);
      pass(buffer, 2);
      const { copied, registrations, got } = costsOf(() => pass(buffer, 3));
      assert(copied < 256, `${copied} bytes, which is more than a key`);
      assert.deepEqual([registrations, got], [0, sender ? 0 : buffer.length]);
    }
  },

  'costs: a buffer that is used once is not worth registering, unless it is long'() {
    assert.equal(costsOf(() => pass(new Uint8Array(100 * KIB), 1)).registrations, 0);
    assert.equal(costsOf(() => pass(new Uint8Array(600 * KIB), 2)).registrations, 1);
  },

  async 'reuse: 1,000 long messages between two ordinary arrays make one registration at each end, in either form'() {
    const moves = {
      blocking: (buffer) => (sender ? comm.sendSync(buffer, peer) : comm.recvSync(buffer, peer)),
      awaited: (buffer) => (sender ? comm.send(buffer, peer) : comm.recv(buffer, peer)),
    };
    for (const [form, move] of Object.entries(moves)) {
      const buffer = new Int32Array((64 * KIB) / 4);
      const registrations = spyOn(native, 'register');
      const before = stats().gets;
      for (let id = 1; id <= 1000; id++) {
        if (sender) buffer[0] = buffer[buffer.length - 1] = id;
        await move(buffer);
        assert.deepEqual([buffer[0], buffer.at(-1)], [id, id]);
      }
      registrations.stop();
      const inPlace = form === 'blocking' || !transferFrees;
      assert.equal(registrations.calls.length, sender || inPlace ? 1 : 0, form);
      assert.equal(stats().gets - before >= 999, !sender && inPlace, form);
    }
    assertNothingDamaged();
  },

  'costs: a message too long to register whole goes by put'() {
    const buffer = new Uint8Array(5 * KIB * KIB);
    const { copied, put } = costsOf(() => pass(buffer, 3));
    assert(copied < KIB);
    assert.equal(put, sender ? buffer.length : 0);
  },

  async 'costs: an awaited long message goes by RDMA into any buffer that stays in place'() {
    const length = 256 * KIB;

    for (const [buffer, staysInPlace] of [
      [new ArrayBuffer(length), !transferFrees],
      [new WebAssembly.Memory({ initial: 4 }).buffer, true],
      [new SharedArrayBuffer(length), true],
      // An ordinary buffer stands in for it.
      [new ArrayBuffer(length, { maxByteLength: length }), !transferFrees],
    ]) {
      const before = stats().gets;
      await (sender ? comm.send(fillPattern(buffer, 5), peer) : comm.recv(buffer, peer));
      checkPattern(buffer, 5);
      assert.equal(stats().gets > before, !sender && staysInPlace);
    }
  },

  async 'churn: a buffer that is detached under a read fails its receive, and is then left alone'() {
    const length = 1024 * KIB;
    if (sender) return comm.send(pattern(length, 6), peer);
    const memory = new WebAssembly.Memory({ initial: length / (64 * KIB) });
    const reads = spyOn(native, 'transfer', () => memory.grow(0));

    await assert.rejects(comm.recv(memory.buffer, peer), { code: 'HAWSER_BUFFER_DETACHED' });
    reads.stop();
    assert(reads.calls.length > 0, 'the adapter was reading into it');

    const bytes = new Uint8Array(memory.buffer).fill(0);
    await sleep(100);
    assert(same(bytes, new Uint8Array(length)));
  },

  'churn: buffers that are allocated, sent and collected arrive right, and pinned memory levels off'() {
    const pinned = [];
    const { got } = costsOf(() => {
      for (let id = 0; id < 72; id++) {
        pass(id % 4 === 0 ? new Uint8Array(160 * KIB) : alloc(Uint8Array, 160 * KIB), id);
        if (id % 12 === 11) collectGarbage();
        pinned.push(pinnedBytes());
      }
    });
    assert.equal(got, sender ? 0 : 54 * 160 * KIB, "each of alloc's went once, by RDMA");
    assert(Math.max(...pinned.slice(56)) <= Math.max(...pinned.slice(0, 56)), String(pinned));
    assertNothingDamaged();
    return { pinned: pinned.at(-1) };
  },

  'churn: 50,000 distinct buffers arrive right, and pin nothing'() {
    const before = pinnedBytes();
    for (let first = 0; first < 50_000; first += 500) {
      const buffers = Array.from({ length: 500 }, (_, i) => Int32Array.of(sender ? first + i : -1));
      waitAllSync(buffers.map((buffer) => (sender ? comm.isend(buffer, peer) : comm.irecv(buffer, peer))));
      assert(buffers.every(([value], i) => value === first + i));
    }
    assert(pinnedBytes() <= before);
    assertNothingDamaged();
  },

  'chunks honour the RDMA offset and a forced alignment'() {
    const { HAWSER_VERBS_RDMA_OFFSET: offset, HAWSER_VERBS_RDMA_ALIGNMENT: alignment } = process.env;
    const buffer = alloc(Uint8Array, 300_000).subarray(13);
    const gets = spyOn(VerbsRail.prototype, 'get', (span, key, keyOffset) => ({ ...span, keyOffset }));
    pass(buffer, 4);
    gets.stop();
    if (sender) return;
    const first = Math.ceil((Number(offset) + 13) / alignment) * alignment - 13;
    assert.equal(gets.calls[0].keyOffset, first);
    assert(gets.calls.length > 2);
    for (const { bytes, offset, length } of gets.calls) {
      assert.deepEqual([(bytes.byteOffset + offset) % alignment, length % alignment], [0, 0]);
    }
  },

  'fork: a child started during transfers harms neither process'() {
    const kept = alloc(Uint8Array, 200 * KIB);
    for (let round = 0; round < 3; round++) {
      const buffers = [kept, new Uint8Array(200 * KIB), new Uint8Array(100)];
      const requests = buffers.map((buffer, tag) =>
        sender ? comm.isend(fillPattern(buffer, 3 * round + tag), peer, tag) : comm.irecv(buffer, peer, tag),
      );
      comm.barrierSync();
      const held = execFileSync('ls', ['-l', '/proc/self/fd'], { encoding: 'utf8' });
      assert.doesNotMatch(held, /infiniband/);
      waitAllSync(requests);
      buffers.forEach((buffer, tag) => checkPattern(buffer, 3 * round + tag));
    }
    assertNothingDamaged();
  },

  'sizes: short and long messages arrive'() {
    for (const length of [0, 8, 3000, 100_000]) {
      pass(pattern(length, 0), length);
      pass(alloc(Uint8Array, length), length + 1);
    }
    const carriers = stats().rails.filter((rail) => rail.bytesSent + rail.bytesReceived > 0);
    return { pinned: pinnedBytes(), carriers: carriers.map(({ btl }) => btl) };
  },
});
