// Cases about how it is sent: the forms of call, their modes, and several at once.
import assert from 'node:assert/strict';
import { startAll, waitAll, waitAllSync } from 'hawser';
import { checkPattern, fillPattern, pattern } from '../pattern.js';
import type { Cases } from './scale.js';

const FORMS = ['', 'Sync'] as const;
const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

export const callCases: Cases = {
  async 'every pair of forms'(pair, { small, long }) {
    for (const size of small ? [8] : [8, long]) {
      for (const how of pair.forms) await pair.verify(new Uint8Array(size), new Uint8Array(size), how);
    }
  },

  async 'every send mode'(pair, { long }) {
    const { comm, from, to } = pair;
    for (const size of [0, 8, long]) {
      for (const mode of ['standard', 'synchronous', 'buffered'] as const) {
        for (const how of pair.someForms(2)) {
          await pair.verify(new Uint8Array(size), new Uint8Array(size), { ...how, mode });
        }
      }
      const into = new Uint8Array(size);
      const posted = pair.receives && comm.irecv(into, from, 1);
      await pair.meet();
      if (pair.sends) await comm.send(pattern(size, 3), to, 1, { mode: 'ready' });
      if (await posted) checkPattern(into, 3);
    }
  },

  async 'short and long messages keep their order'(pair, { small, eager }) {
    const { comm, to } = pair;
    const sizes = range(small ? 20 : 300).map((index) => (index % 7 === 3 ? eager + index : index));
    const sends = pair.sends ? sizes.map((size, id) => comm.isend(pattern(size, id), to, id % 3)) : [];
    for (const [id, size] of pair.receives ? sizes.entries() : []) {
      const into = new Uint8Array(size);
      const status = await comm[`recv${FORMS[id % 2]}`](into);
      assert.deepEqual([status.tag, status.bytes], [id % 3, size]);
      checkPattern(into, id);
    }
    await waitAll(sends);
  },

  async 'sendrecv swaps without deadlock'(pair, { long }) {
    const { comm, other } = pair;
    for (const form of FORMS) {
      for (const size of [0, 8, long]) {
        const into = new Uint8Array(size);
        const status = await comm[`sendrecv${form}`](
          pattern(size, comm.rank),
          other,
          into,
          other,
          10 + comm.rank,
          10 + other,
        );
        assert.deepEqual({ ...status }, { source: other, tag: 10 + other, bytes: size, count: size });
        checkPattern(into, other);
      }
    }
  },

  async 'persistent requests carry new contents each time'(pair, { long }) {
    const { comm, other } = pair;
    for (const size of [8, long]) {
      const [data, into] = [new Uint8Array(size), new Uint8Array(size)];
      const requests = [comm.recvInit(into, other, 6), comm.sendInit(data, other, 6)];
      for (const round of range(4)) {
        fillPattern(data, round + comm.rank);
        startAll(requests);
        assert.throws(() => requests[0].start(), { code: 'HAWSER_INVALID_STATE' });
        const [status] = await (round % 2 ? waitAllSync(requests) : waitAll(requests));
        assert.equal(status.bytes, size);
        checkPattern(into, round + other);
      }
    }
  },
};
