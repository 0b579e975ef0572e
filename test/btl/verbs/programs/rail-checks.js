// The transport's contract, checked on a real device.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { native } from '../../../../dist/btl/verbs/native.js';
import { alloc } from '../../../../dist/lib/base/alloc.js';
import { Commit, sendFrame } from '../../../support/frames.js';
import { fillPattern, pattern } from '../../../support/pattern.js';
import { fabric, pinnedBytes, runChecks, same, spyOn } from './common.js';
import { headerOf, Job, spanOf, withJob } from './ranks.js';

const KIB = 1024;
const device = fabric?.ports[0] ?? { srq: true, windows: true, reuseKeys: false };
const EMPTY = new Uint8Array(0);
const MEMORIES = {
  alloc: (length) => alloc(Uint8Array, length),
  ordinary: (length) => new Uint8Array(length),
};
const isZero = (bytes) => same(bytes, new Uint8Array(bytes.length));

const frameChecks = {
  'frames of every size arrive in order, when both ends connect at once'() {
    withJob(2, {}, (job, a, b) => {
      const { maxSendSize } = a.railTo(1).record;
      const sizes = [0, 1, 7, 8, 48, 49, 171, 172, 173, 1024, 1025, 4096, 3, maxSendSize - 1, maxSendSize];
      const opened = spyOn(native, 'openConnection');
      assert(
        !sendFrame(a.railTo(1), headerOf(0), EMPTY, 0, 0) &&
          !sendFrame(b.railTo(0), headerOf(0), EMPTY, 0, 0),
      );
      job.until(() => a.events.includes('ready') && b.events.includes('ready'));
      opened.stop();
      assert.equal(opened.calls.length, 2, 'one connection at each end');
      for (const size of sizes)
        for (const from of [0, 1]) job.send(from, 1 - from, size, pattern(size, from));
      job.until(() => a.frames.length === sizes.length && b.frames.length === sizes.length);
      for (const [index, size] of sizes.entries()) {
        for (const { peer, header, payload } of [a.frames[index], b.frames[index]]) {
          assert.deepEqual(header, headerOf(size));
          assert(same(payload, pattern(size, peer)), `${size} bytes`);
        }
      }
    });
  },

  'each frame of a burst leaves with no further call'() {
    withJob(2, {}, (job, a, b) => {
      job.greet();
      const [count] = b.railTo(0).domain.credits;
      for (let i = 0; i < count; i++)
        assert(sendFrame(a.railTo(1), headerOf(i), pattern(8, i), 0, 8, Commit.Soon));
      a.busy = true;
      job.until(() => b.frames.length === count);
      assert(b.frames.every(({ header, payload }, i) => header[0] === i && same(payload, pattern(8, i))));
    });
  },

  'a sender stops when its credits run out, and hears when they return'() {
    withJob(2, {}, (job, a, b) => {
      job.greet();
      b.busy = true;
      let sent = 0;
      while (sendFrame(a.railTo(1), headerOf(sent), EMPTY, 0, 0)) sent++;
      assert.equal(sent, b.railTo(0).domain.credits[0]);
      a.events.length = 0;
      job.pass(50);
      assert.deepEqual(a.events, []);
      b.busy = false;
      job.until(() => a.events.includes('ready'));
      // Several laps of the send queue.
      while (sent < 500) job.send(0, 1, sent++);
      job.until(() => b.frames.length === sent);
      assert(b.frames.every(({ header }, index) => header[0] === index));
    });
  },

  'a receiver that is out of buffers for longer than every retry is no failure'() {
    const senders = [1, 2, 3, 4, 5, 6];
    withJob(7, { HAWSER_VERBS_RECEIVE_BUFFERS: '4', HAWSER_VERBS_MAX_SEND_SIZE: '2K' }, (job, receiver) => {
      for (const sender of senders) job.greet(0, sender);
      job.pass(50);
      receiver.busy = true;
      for (const sender of senders) job.send(sender, 0, sender, pattern(1000, sender));
      job.pass(2500);
      receiver.busy = false;
      receiver.btl.poll();
      assert(receiver.frames.length <= 4 || !device.srq, 'some had no buffer');
      // Soft-RoCE may have given up on those frames, which the layer above would then resend.
      const missing = () => senders.filter((sender) => !receiver.frames.some(({ peer }) => peer === sender));
      job.pass(300);
      for (const sender of missing()) job.send(sender, 0, sender, pattern(1000, sender));
      job.until(() => missing().length === 0);
      assert(receiver.frames.every(({ peer, payload }) => same(payload, pattern(1000, peer))));
    });
  },

  'a frame wakes an armed rank'() {
    withJob(2, {}, (job, a, b) => {
      job.greet();
      for (let round = 1; round <= 3; round++) {
        job.until(() => b.btl.arm());
        assert(sendFrame(a.railTo(1), headerOf(round), EMPTY, 0, 0));
        assert(b.poller.wait(30_000) > 0);
        job.until(() => b.frames.length === round);
      }
    });
  },

  'ends with different buffers use the smaller'() {
    withJob(
      2,
      (rank) => ({ HAWSER_VERBS_MAX_SEND_SIZE: ['64K', '2K'][rank] }),
      (job, a, b) => {
        assert.deepEqual([a.railTo(1).record.maxSendSize, b.railTo(0).record.maxSendSize], [2048, 2048]);
        for (let i = 0; i < 5; i++) job.send(0, 1, i, pattern(2048, i));
        job.until(() => b.frames.length === 5);
      },
    );
  },

  'a restarted peer gets new rails'() {
    withJob(2, {}, (job, a) => {
      job.greet();
      const old = a.railTo(1);
      job.restart(1);
      assert(sendFrame(old, headerOf(1), pattern(4000, 1), 0, 4000));
      a.btl.forget(1);
      assert.notEqual(a.railTo(1), old);
      assert(!sendFrame(old, headerOf(1), EMPTY, 0, 0));
      job.greet();
    });
  },

  'a rail that fails is reported, mended, and not held down by a peer that computes'() {
    const job = new Job(2, { HAWSER_GIVE_UP: '0.5' });
    const [a, b] = job.ranks;
    job.greet();
    // The peer's queue pair vanishes, so the adapter's retries run out.
    b.railTo(0).connector.drop();
    b.busy = true;
    job.send(0, 1, 1, pattern(1000, 1));
    job.until(() => a.events.includes('up'));
    assert.match(a.failures[0], /\w+ on here to \w+ on here: a request ended with completion status 12/);
    assert(!sendFrame(a.railTo(1), headerOf(0), EMPTY, 0, 0));
    b.busy = false;
    job.greet();
    job.close();
  },

  'closing gives back every descriptor and pinned page'() {
    const held = () => [readdirSync('/proc/self/fd').length, pinnedBytes()];
    const before = held();
    withJob(2, {}, (job, a, b) => {
      job.greet();
      b.railTo(0).expose(spanOf(alloc(Uint8Array, 64 * KIB)), 'write');
      b.railTo(0).expose(spanOf(new Uint8Array(64 * KIB)), 'read');
      assert(pinnedBytes() > before[1]);
    });
    assert.equal(pinnedBytes(), before[1]);
    // libuv closes each poller's descriptor on its next turn.
    assert(held()[0] <= before[0] + 2);
  },
};

const memoryChecks = (kind, make) => ({
  [`put and get move exactly their range of ${kind} memory`]() {
    withJob(2, {}, (job, a, b) => {
      const far = make(100 * KIB).subarray(5);
      const source = fillPattern(make(90 * KIB), 1).subarray(3);
      const writable = b.railTo(0).expose(spanOf(far, 100, 80 * KIB), 'write');
      assert(job.transfer('put', spanOf(source, 7, 70_001), writable.key, 11));
      assert(same(far.subarray(111, 70_112), source.subarray(7, 70_008)));
      assert(isZero(far.subarray(0, 111)) && isZero(far.subarray(70_112)));
      const readable = b.railTo(0).expose(spanOf(far, 111), 'read');
      const into = make(80 * KIB);
      assert(job.transfer('get', spanOf(into, 1, 70_000), readable.key, 1));
      assert(same(into.subarray(1, 70_001), source.subarray(8, 70_008)));
      assert(into[0] === 0 && isZero(into.subarray(70_001)));
      assert(writable.close() && readable.close());
    });
  },

  [`a stale put does not touch ${kind} memory, even once that is exposed again`]() {
    withJob(2, {}, (job, a, b) => {
      const far = make(8 * KIB);
      const source = spanOf(pattern(far.length, 1));
      const stale = b.railTo(0).expose(spanOf(far), 'write');
      assert(stale.close());
      assert(!job.transfer('put', source, stale.key));
      const fresh = b.railTo(0).expose(spanOf(far), 'write');
      assert(!job.transfer('put', source, stale.key));
      assert(!job.transfer('get', spanOf(make(64)), fresh.key), 'a key to write with does not read');
      assert(isZero(far));
      assert(job.transfer('put', source, fresh.key) && same(far, source.bytes));
      job.greet();
    });
  },
});

const rdmaChecks = {
  'a key that is malformed or too short is refused'() {
    withJob(2, {}, (job, a, b) => {
      const far = new Uint8Array(1000);
      const { key } = b.railTo(0).expose(spanOf(far), 'write');
      const span = spanOf(pattern(100, 1));
      const bad = [
        [key, 901],
        [key, -1],
        [key, 0.5],
        [key, 2 ** 60],
        [key.subarray(1), 0],
        [EMPTY, 0],
      ];
      for (const [key, offset] of bad)
        assert.equal(a.railTo(1).put(span, key, offset, assert.fail), undefined);
      assert(job.transfer('put', span, key, 900));
      assert(isZero(far.subarray(0, 900)) && same(far.subarray(900), span.bytes));
    });
  },

  'alloc memory is registered once, and no key of its windows comes round again'() {
    withJob(2, {}, (job, a, b) => {
      const [near, far] = [alloc(Uint8Array, 4 * KIB), alloc(Uint8Array, 4 * KIB)];
      job.greet();
      const registrations = spyOn(native, 'register');
      const keys = new Set();
      for (let round = 0; round < 300; round++) {
        const region = b.railTo(0).expose(spanOf(far), 'write');
        keys.add(region.key.join());
        if (round % 60 === 0)
          assert(job.transfer('put', spanOf(fillPattern(near, round)), region.key) && same(near, far));
        region.close();
      }
      registrations.stop();
      assert.equal(registrations.calls.length, device.windows ? 2 : 301);
      assert.equal(keys.size, device.reuseKeys ? 256 : 300);
    });
  },

  'a cancelled get writes no more, and the rail goes on'() {
    withJob(2, {}, (job, a, b) => {
      job.greet();
      const { key } = b.railTo(0).expose(spanOf(pattern(1024 * KIB, 1)), 'read');
      const intos = Array.from({ length: 6 }, () => alloc(Uint8Array, 256 * KIB));
      const transfers = intos.map((into) => a.railTo(1).get(spanOf(into), key, 0, assert.fail));
      for (const transfer of transfers) transfer.cancel();
      for (const into of intos) into.fill(0);
      job.greet();
      assert(intos.every(isZero));
    });
  },

  'a buffer that has been transferred is not registered, and its successor shares no registration with it'() {
    withJob(2, {}, (job, a, b) => {
      job.greet();
      const old = new Uint8Array(100 * KIB);
      const span = spanOf(old);
      const stale = b.railTo(0).expose(span, 'write');
      const moved = structuredClone(old, { transfer: [old.buffer] });
      assert.equal(b.railTo(0).expose(span, 'write'), undefined);
      assert.equal(b.railTo(0).get(span, stale.key, 0, assert.fail), undefined);
      assert(stale.close());
      const source = spanOf(pattern(moved.length, 1));
      const fresh = b.railTo(0).expose(spanOf(moved), 'write');
      assert(!job.transfer('put', source, stale.key) && isZero(moved));
      assert(job.transfer('put', source, fresh.key) && same(moved, source.bytes));
    });
  },

  'the cache of registrations has a bound on its count too'() {
    withJob(2, {}, (job, a) => {
      const rail = a.railTo(1);
      const kept = [];
      const register = () => rail.expose(spanOf((kept[kept.length] = alloc(Uint8Array, 8))), 'read').close();
      register();
      const before = pinnedBytes();
      for (let i = 0; i < 1200; i++) register();
      assert.equal(pinnedBytes() - before, 1023 * 4 * KIB);
    });
  },

  'pinned memory stays within its budget'() {
    withJob(2, { HAWSER_VERBS_PIN_LIMIT: '1M' }, (job, a, b) => {
      job.greet();
      const before = pinnedBytes();
      const expose = (bytes) => b.railTo(0).expose(spanOf(bytes), 'read');
      assert.equal(expose(new Uint8Array(1025 * KIB)), undefined);
      const big = expose(new Uint8Array(800 * KIB));
      assert.equal(expose(alloc(Uint8Array, 300 * KIB)), undefined);
      big.close();
      const kept = Array.from({ length: 12 }, () => alloc(Uint8Array, 300 * KIB));
      for (const bytes of kept) expose(bytes).close();
      assert.equal(pinnedBytes() - before, 900 * KIB);
      const into = new Uint8Array(1000);
      assert(
        job.transfer('get', spanOf(into), expose(fillPattern(kept[0], 9)).key) &&
          same(into, pattern(1000, 9)),
      );
    });
  },
};

await runChecks(
  Object.assign(
    {},
    frameChecks,
    ...Object.entries(MEMORIES).map((entry) => memoryChecks(...entry)),
    rdmaChecks,
  ),
);
