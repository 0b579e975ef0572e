// What connections share of an adapter, and what they keep apart. The arguments pick the checks.
import assert from 'node:assert/strict';
import { execSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { setImmediate as turn } from 'node:timers/promises';
import { KEY_BYTES, native } from '../../../../dist/btl/verbs/native.js';
import { alloc, finalize, init, stats } from '../../../../dist/lib/index.js';
import { sendFrame } from '../../../support/frames.js';
import { checkPattern, fillPattern, pattern } from '../../../support/pattern.js';
import { fabric, pinnedBytes, runChecks, same, spyOn } from './common.js';
import { Pair, pass, reaches, until, withPairs } from './connections.js';
import { headerOf, spanOf } from './ranks.js';

const KIB = 1024;
const LONG = 100 * KIB;
const PIN_LIMIT = 4 * KIB * KIB;
/** In a guest's own subnet, and nobody's. */
const ABSENT_GID = Buffer.from('00000000000000000000ffff0a4d0063', 'hex');
const GID_AT = 12;
process.env.HAWSER_VERBS_PIN_LIMIT = String(PIN_LIMIT);

const warnings = spyOn(console, 'error');
const isZero = (bytes) => same(bytes, new Uint8Array(bytes.length));

/** The same key, claiming another range. */
function moved(key, by, length) {
  const forged = Buffer.from(key);
  forged.writeBigUInt64LE(forged.readBigUInt64LE(0) + BigInt(by), 0);
  forged.writeBigUInt64LE(BigInt(length), 8);
  return forged;
}

/** What the process holds of descriptors, and of the adapter. */
function held() {
  const { calls, queuePairs } = fabric?.counts({ pid: process.pid }) ?? {};
  const objects = calls && {
    domains: calls.alloc_pd - calls.dealloc_pd,
    completionQueues: calls.create_cq - calls.destroy_cq,
    queuePairs: queuePairs - calls.destroy_qp,
  };
  return { descriptors: readdirSync('/proc/self/fd').length, pinned: pinnedBytes(), ...objects };
}

async function passByRdma({ caller, served }) {
  const before = stats(caller).gets;
  await pass(served, caller, LONG);
  assert(stats(caller).gets > before, 'it was read by RDMA');
}

await runChecks({
  'sharing: connections open no adapter of their own, and give back all that they took': () =>
    withPairs(1, async (first) => {
      const { budget } = first.servedRail.domain.pins;
      const [before, limit] = [held(), budget.freeBytes];
      const opened = spyOn(native, 'openPort');
      await withPairs(fabric ? 12 : 2, async (...pairs) => {
        for (const pair of pairs) {
          await pair.greet(5000);
          await passByRdma(pair);
          assert.equal(pair.servedRail.domain.port, first.servedRail.domain.port);
          // As a message that is under way would.
          assert(pair.servedRail.expose(spanOf(new Uint8Array(LONG)), 'write'));
        }
        assert(pinnedBytes() > before.pinned);
      });
      opened.stop();
      assert.deepEqual([opened.calls.length, held(), budget.freeBytes], [0, before, limit]);
      await passByRdma(first);
    }),

  "keys: one connection's serve no other": () =>
    withPairs(2, async (own, other) => {
      const [source, target, into] = [pattern(4000, 1), new Uint8Array(4000), new Uint8Array(4000)];
      const readable = own.servedRail.expose(spanOf(source), 'read');
      const writable = own.servedRail.expose(spanOf(target), 'write');
      assert(!(await reaches(other.callerRail, 'get', readable.key, into)));
      assert(!(await reaches(other.callerRail, 'put', writable.key, source)));
      assert(isZero(into) && isZero(target));
      assert((await reaches(own.callerRail, 'get', readable.key, into)) && same(into, source));
      assert((await reaches(own.callerRail, 'put', writable.key, source)) && same(target, source));
      await other.greet();
    }),

  "keys: a message's opens its bytes alone, for reading, until it has been received": () =>
    withPairs(1, async ({ served, caller, servedRail, callerRail }) => {
      // All of such a buffer is registered, and the message begins and ends inside pages.
      const buffer = alloc(Uint8Array, 2 * LONG).fill(0xee);
      const message = fillPattern(buffer.subarray(100, 100 + LONG), 1);
      const regions = [];
      const { expose } = servedRail;
      servedRail.expose = (...args) => (regions[regions.length] = expose.apply(servedRail, args));
      const sent = served.send(message, 1);
      await until(() => regions.length > 0);
      const [{ key, lease }] = regions;
      const [byte, pair] = [new Uint8Array(1), new Uint8Array(2)];
      assert(await reaches(callerRail, 'get', moved(key, LONG - 1, 1), byte));
      assert.equal(byte[0], message.at(-1));
      assert(!(await reaches(callerRail, 'get', moved(key, -1, 1), byte)), 'the byte before');
      assert(!(await reaches(callerRail, 'get', moved(key, LONG - 1, 2), pair)), 'the byte after');
      assert(!(await reaches(callerRail, 'put', key, pair)), 'a write');
      const guessed = Buffer.from(key);
      native.writeKey(lease.pin.memory, 0, 1, guessed.subarray(0, KEY_BYTES));
      if (lease.offset > 0)
        assert(!(await reaches(callerRail, 'get', guessed, byte)), "its registration's key");
      const into = new Uint8Array(LONG);
      await Promise.all([sent, caller.recv(into, 0)]);
      checkPattern(into, 1);
      assert(!(await reaches(callerRail, 'get', key, byte)), 'afterwards');
      return { windowed: lease.offset > 0 };
    }),

  'hogs: a client that never receives leaves the others room for RDMA': () =>
    withPairs(2, async (hog, other) => {
      await passByRdma(hog);
      const before = pinnedBytes();
      const sends = Array.from({ length: PIN_LIMIT / LONG + 8 }, () =>
        hog.served.send(new Uint8Array(LONG), 1),
      );
      const taken = pinnedBytes() - before;
      assert(taken > PIN_LIMIT / 4 && taken <= PIN_LIMIT / 2, `it holds ${taken} bytes`);
      await passByRdma(other);
      const span = spanOf(alloc(Uint8Array, 8));
      for (let count = 0; other.servedRail.expose(span, 'read') !== undefined; count++) assert(count < 256);
      hog.caller.free();
      await Promise.allSettled(sends);
    }),

  'hogs: a client that ignores its credits takes no buffer from another': () =>
    withPairs(2, async (hog, other) => {
      const before = pinnedBytes();
      const junk = new Uint8Array(2000);
      const { connection } = hog.callerRail;
      connection.small.credits = 2 ** 20;
      let flooded = 0;
      for (let round = 0; round < 3; round++) {
        while (sendFrame(hog.callerRail, headerOf(0), junk, 0, 0)) flooded++;
        await other.greet(junk.length);
        await turn();
      }
      assert(flooded > connection.small.granted, `it sent ${flooded} frames`);
      assert.deepEqual([stats(other.caller).retransmits, other.servedRail.resets], [0, 0]);
      assert(pinnedBytes() <= before);
    }),

  'offers: a flood of them, or of nonsense, makes few queue pairs': () =>
    withPairs(2, async ({ callerRail, servedRail }, other) => {
      const { exchanges } = callerRail.connector;
      const ask = (question) => new Promise((resolve) => exchanges.ask(0, 15, question, resolve));
      const offer = { ...callerRail.describe(callerRail.connection), rail: 0 };
      for (const nonsense of [null, 7, [], { ...offer, rail: -1, epoch: 5 }, { ...offer, epoch: '5' }])
        assert.match((await ask(nonsense)).answer.failure, /no such rail/);
      const opened = spyOn(servedRail, 'openConnection');
      const start = performance.now();
      for (let epoch = 2; epoch < 50; epoch++) {
        exchanges.ask(0, 15, { ...offer, epoch }, () => {});
        await turn();
      }
      const { answer } = await ask({ ...offer, epoch: 50, endpoint: 'short' });
      assert.match(answer.failure, /does not connect/);
      assert(opened.calls.length > 0 && opened.calls.length <= 1 + (performance.now() - start) / 50);
      await passByRdma(other);
    }),

  'absent: closing does not wait for the look-up of an address that is nobody': () =>
    withPairs(1, async (other) => {
      const pair = await Pair.open();
      const { callerRail, servedRail } = pair;
      const offer = { ...callerRail.describe(callerRail.connection), rail: 0, epoch: 2 };
      const endpoint = Buffer.from(offer.endpoint, 'base64');
      ABSENT_GID.copy(endpoint, GID_AT);
      const { connector } = servedRail;
      const { answer } = connector;
      let left;
      connector.answer = (...args) => {
        answer.apply(connector, args);
        if (connector.stopJoining === undefined) return;
        servedRail.close();
        left = native.reap(servedRail.domain.port.handle);
      };
      // The guest's link otherwise asks nobody, and so never waits.
      execSync('ip link set eth0 arp on');
      callerRail.connector.exchanges.ask(
        0,
        15,
        { ...offer, endpoint: endpoint.toString('base64') },
        () => {},
      );
      await until(() => left !== undefined);
      assert.equal(left, 1, 'its queue pairs were left for later');
      await pair.close();
      await until(() => native.reap(servedRail.domain.port.handle) === 0);
      execSync('ip link set eth0 arp off');
      await passByRdma(other);
    }),

  'crowd: past the locked-memory limit, connections use tcp': () =>
    withPairs(8, async (...pairs) => {
      for (const pair of pairs) await pair.greet(LONG);
      await passByRdma(pairs[0]);
      await until(() => warnings.calls.length > 0);
      const onVerbs = pairs.filter(({ caller }) =>
        stats(caller).rails.some(({ btl, bytesSent }) => btl === 'verbs' && bytesSent > 0),
      );
      return { onVerbs: onVerbs.length };
    }),

  'without: connections do without verbs': () => withPairs(2, () => assert.equal(pinnedBytes(), 0)),

  async 'job: it shares the adapter with connections made before and after, and none has its keys'() {
    const early = await Pair.open();
    const opened = spyOn(native, 'openPort');
    const world = await init();
    const late = await Pair.open();
    const peer = 1 - world.rank;
    const exposures = spyOn(early.servedRail.constructor.prototype, 'expose', function () {
      return this;
    });
    await world.sendrecv(new Uint8Array(LONG), peer, new Uint8Array(LONG), peer);
    exposures.stop();
    const [jobRail] = exposures.calls;
    assert.deepEqual([opened.calls.length, jobRail.domain.port], [0, late.servedRail.domain.port]);
    const { key } = jobRail.expose(spanOf(pattern(8, 1)), 'read');
    for (const pair of [early, late]) {
      assert(!(await reaches(pair.callerRail, 'get', key, new Uint8Array(8))));
      await passByRdma(pair);
    }
    const before = pinnedBytes();
    await finalize();
    assert(pinnedBytes() < before - 8 * KIB * KIB, "the job's buffers are back");
    for (const pair of [early, late]) {
      await passByRdma(pair);
      await pair.close();
    }
    assert.equal(pinnedBytes(), 0);
  },
});
