// Cases about what the point-to-point calls mean: modes, matching, probes, waits and cancelling.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import * as hawser from 'hawser';
import { checkPattern, pattern } from '../support/pattern.js';

const { ANY_SOURCE, ANY_TAG, NO_RANK } = hawser;
const FORMS = ['', 'Sync'];
const cell = () => new Int32Array(1);
const range = (length) => Array.from({ length }, (_, index) => index);

async function until(poll) {
  for (;;) {
    const result = poll();
    if (result !== undefined && result.length !== 0) return result;
    await sleep(1);
  }
}

export const callCases = {
  async 'a synchronous send waits for its match, and a buffered one for nothing'(pair, { long }) {
    const { comm, from, to } = pair;
    const synchronous = pair.sends && comm.isend(cell(), to, 1, { mode: 'synchronous' });
    const data = pattern(long, 2);
    if (pair.sends) comm.sendSync(data, to, 2, { mode: 'buffered' });
    data.fill(0);
    await pair.meet();
    await pair.meet();
    if (pair.sends) assert.equal(synchronous.test(), undefined);
    await pair.meet();
    if (pair.receives) {
      await comm.recv(data, from, 2);
      checkPattern(data, 2);
      await comm.recv(cell(), from, 1);
    }
    await synchronous;
  },

  async 'a value follows the modes and the eager limit of a buffer'(pair, { long, eager }) {
    const { comm, from, to } = pair;
    const values = {
      synchronous: 1,
      buffered: { array: pattern(long + 8192, 2) },
      standard: [pattern(eager - 256, 3)],
    };
    let matched = false;
    const synchronous =
      pair.sends &&
      comm.sendValue(values.synchronous, to, 1, { mode: 'synchronous' }).then(() => (matched = true));
    const expected = structuredClone(values);
    if (pair.sends) {
      comm.sendValueSync(values.buffered, to, 2, { mode: 'buffered' });
      await comm.sendValue(values.standard, to, 3);
      values.buffered.array.fill(0);
    }
    await pair.meet();
    await pair.meet();
    assert.equal(matched, false);
    await pair.meet();
    for (const [index, value] of pair.receives ? Object.values(expected).entries() : []) {
      assert.deepEqual((await comm.recvValue(from, index + 1)).value, value);
    }
    await synchronous;
  },

  async 'tags pick messages out of order, and the first receive posted wins'(pair) {
    const { comm, from, to } = pair;
    const patterns = [
      [from, 2 ** 31 - 1],
      [ANY_SOURCE, 5],
      [from, ANY_TAG],
      [ANY_SOURCE, ANY_TAG],
      [from, 5],
    ];
    for (const receivesFirst of [true, false]) {
      const into = new Int32Array(5);
      const post = () =>
        patterns.map((pattern, index) => comm.irecv(into.subarray(index, index + 1), ...pattern));
      const send = () =>
        [0, 5, 5, 2 ** 31 - 1, 5].map((tag, index) => comm.isend(Int32Array.of(index), to, tag));
      // The wildcards would take the message of a meeting, so the go-ahead travels one way only.
      const early = pair.receives && receivesFirst ? post() : [];
      if (receivesFirst && !pair.sends) await comm.send(cell(), from, 8);
      if (receivesFirst && !pair.receives) await comm.recv(cell(), to, 8);
      const sends = pair.sends ? send() : [];
      if (pair.receives) {
        if (!receivesFirst) await comm.probe(from, 2 ** 31 - 1);
        await hawser.waitAll(receivesFirst ? early : post());
        assert.deepEqual([...into], [3, 1, 0, 2, 4]);
      }
      await hawser.waitAll(sends);
      await pair.meet();
    }
  },

  async 'probes show a message and leave it'(pair, { long }) {
    const { comm, from, to } = pair;
    const probes = [
      () => comm.probe(),
      () => comm.probeSync(from, 4),
      () => until(() => comm.iprobe(ANY_SOURCE, 4)),
    ];
    for (const probe of probes) {
      for (const bytes of [3, long]) {
        const sent = pair.sends && comm.isend(pattern(bytes, 4), to, 4);
        if (pair.receives) {
          assert.deepEqual({ ...(await probe()) }, { source: from, tag: 4, bytes });
          assert.equal(comm.iprobe(from, 4).bytes, bytes);
          assert.equal(comm.iprobe(from, 5), undefined);
          const into = new Uint8Array(bytes);
          await comm.recv(into, from, 4);
          checkPattern(into, 4);
        }
        await sent;
      }
    }
  },

  async 'the any and some forms report each request once'(pair) {
    const { comm, from, to } = pair;
    for (const name of ['waitAny', 'waitAnySync', 'waitSome', 'waitSomeSync', 'testAny', 'testSome']) {
      const requests = pair.receives ? range(3).map((tag) => comm.irecv(cell(), from, tag)) : [];
      const call = () => hawser[name](requests);
      for (const tag of [2, 0, 1]) {
        if (pair.sends) await comm.send(cell(), to, tag);
        if (pair.receives) {
          const completions = [await (name.startsWith('test') ? until(call) : call())].flat();
          assert.deepEqual(
            completions.map(({ index, status }) => [index, status.tag]),
            [[tag, tag]],
            name,
          );
        }
        await pair.meet();
      }
      assert.deepEqual(await call(), name.includes('Any') ? undefined : [], name);
    }
  },

  async 'test and testAll report nothing early'(pair) {
    const { comm, other } = pair;
    const requests = [1, 2].map((tag) => comm.irecv(cell(), other, tag));
    await comm.send(cell(), other, 1);
    await pair.meet();
    assert.equal(hawser.testAll(requests), undefined);
    assert.equal(requests[1].test(), undefined);
    await pair.meet();
    await comm.send(cell(), other, 2);
    const statuses = await until(() => hawser.testAll(requests));
    assert.deepEqual(
      statuses.map(({ tag }) => tag),
      [1, 2],
    );
  },

  async 'giving up consumes no message'(pair) {
    const { comm, from } = pair;
    if (pair.receives) {
      const timedOut = { code: 'HAWSER_TIMEOUT' };
      for (const form of FORMS) {
        await assert.rejects(async () => comm[`recv${form}`](cell(), from, 7, { timeoutMs: 2 }), timedOut);
        await assert.rejects(async () => comm[`probe${form}`](from, 7, { timeoutMs: 2 }), timedOut);
      }
      const [controller, reason] = [new AbortController(), new Error('enough')];
      const waiting = comm.recv(cell(), from, 7, { signal: controller.signal });
      controller.abort(reason);
      await assert.rejects(waiting, reason);
      await assert.rejects(comm.recv(cell(), from, 7, { signal: controller.signal }), reason);
      assert.equal(comm.irecv(cell(), from, 7).cancel(), true);
    }
    await pair.meet();
    await pair.verify(cell(), cell(), { tag: 7 });
  },

  async 'what has matched or left cannot be cancelled'(pair) {
    const { comm, other } = pair;
    const into = cell();
    const sent = comm.isend(Int32Array.of(42), other, 1, { mode: 'synchronous' });
    await pair.meet();
    assert.equal(sent.cancel(), false);
    const received = comm.irecv(into, other, 1);
    assert.equal(received.cancel(), false);
    await hawser.waitAll([sent, received]);
    assert.equal(into[0], 42);
  },

  async 'NO_RANK completes at once'({ comm }) {
    const into = Int32Array.of(5);
    for (const form of FORMS) {
      await comm[`send${form}`](into, NO_RANK);
      assert.equal((await comm[`recv${form}`](into, NO_RANK)).bytes, 0);
      assert.equal((await comm[`sendrecv${form}`](cell(), NO_RANK, into, NO_RANK)).source, NO_RANK);
    }
    assert.equal(comm.irecv(into, NO_RANK).test().count, 0);
    assert.equal(into[0], 5);
  },
};
