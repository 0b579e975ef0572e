import assert from 'node:assert/strict';
import { existsSync, writeFileSync } from 'node:fs';
import { stats } from 'hawser';
import { checkPattern, fillPattern, pattern } from '../../support/pattern.js';
import { outcomeOf, play } from './scene.js';

const JUNK = 0xee;
const MEETING = 1;

const losses = {
  transferred: (data) => structuredClone(data.buffer, { transfer: [data.buffer] }),
  shrunk: (data) => data.buffer.resize(1),
};

/** One message, whose buffer at rank `loser` is lost before the match, or just after it. */
async function lose(comm, { loser, loss, size, matched }) {
  const other = 1 - comm.rank;
  const meet = () => comm.sendrecv(new Uint8Array(0), other, new Uint8Array(0), other, MEETING);
  const data = new Uint8Array(new ArrayBuffer(size, loss === 'shrunk' ? { maxByteLength: size } : undefined));
  const start = () => (comm.rank === 0 ? comm.isend(fillPattern(data, 1), 1, 0) : comm.irecv(data, 0, 0));
  if (comm.rank !== loser) {
    const early = matched && start();
    await meet();
    if (!matched) await meet();
    const outcome = await outcomeOf(() => early || start());
    if (comm.rank === 1 && outcome === 'ok') {
      // A receiver that reads a pinned buffer alone may see what its next owner has written.
      const sent = loss === 'transferred' && size > 100 ? pattern(size, 1) : [];
      for (let at = 0; at < sent.length; at++) if (data[at] === JUNK) data[at] = sent[at];
      checkPattern(data, 1);
    }
    return outcome;
  }

  await meet();
  const request = start();
  // The memory's next owner, whose bytes must not be overwritten.
  const heir = new Uint8Array(losses[loss](data) ?? size).fill(JUNK);
  if (!matched) await meet();
  const outcome = await outcomeOf(() => request);
  // A receive that matched at its start may have handed its pinned buffer to the sender already.
  if (comm.rank === 1 && matched && loss === 'transferred') {
    const sent = pattern(size, 1);
    for (let at = 0; at < size; at++) if (heir[at] === sent[at]) heir[at] = JUNK;
  }
  assert.ok(Buffer.alloc(size, JUNK).equals(heir), 'lost memory was written');
  return outcome;
}

await play({
  async all(comm) {
    const outcomes = {};
    for (const loser of [0, 1]) {
      for (const loss of Object.keys(losses)) {
        for (const size of [100, 8 << 20]) {
          for (const matched of [false, true]) {
            const how = { loser, loss, size, matched };
            outcomes[JSON.stringify(how)] = await lose(comm, how);
            await comm.barrier();
          }
        }
      }
    }
    return outcomes;
  },

  /** More sends than the rail has room for, so that the buffer of one is lost before its envelope leaves. */
  async queued(comm, flagFile, victim) {
    const [COUNT, BYTES, LOST] = [200, 60_000, 30];
    const dies = () => comm.rank === Number(victim) && stats().restarts === 0;
    await comm.barrier();
    let outcomes = [];
    if (comm.rank === 0) {
      const buffers = Array.from({ length: COUNT }, (_, id) => pattern(BYTES, id));
      const requests = buffers.map((data) => comm.isend(data, 1));
      for (const id of [LOST, COUNT - 2]) losses.transferred(buffers[id]);
      writeFileSync(flagFile, '');
      for (const request of requests) outcomes.push(await outcomeOf(() => request));
    } else {
      while (!existsSync(flagFile));
      const into = new Uint8Array(BYTES);
      for (let id = 0; id < COUNT; id++)
        outcomes.push(await outcomeOf(() => comm.recv(into, 0).then(() => checkPattern(into, id))));
    }
    outcomes = await comm.allgatherValue(
      outcomes.flatMap((outcome, id) => (outcome === 'ok' ? [] : `${id} ${outcome}`)),
    );
    if (dies()) process.kill(process.pid, 'SIGKILL');
    await comm.barrier();
    return { outcomes, restarts: stats().restarts };
  },

  /** A buffer is shrunk and grown again, which zeroes it, while each kind of call has it. */
  async regrown(comm) {
    const other = 1 - comm.rank;
    const meet = () => comm.sendrecv(new Uint8Array(0), other, new Uint8Array(0), other, MEETING);
    const spare = (size) => pattern(size, 1);
    const calls = {
      isend: (data) => (comm.rank === 0 ? comm.isend(data, 1) : comm.irecv(data, 0, 0)),
      send: (data) => (comm.rank === 0 ? comm.send(data, 1) : comm.recv(data, 0, 0)),
      sendrecv: (data) =>
        comm.rank === 0
          ? comm.sendrecv(data, 1, spare(data.length), 1)
          : comm.sendrecv(spare(data.length), 0, data, 0),
      bcast: (data) => comm.bcast(data, 0),
      allreduce: (data) => comm.allreduce(data, data, 'max'),
      gather: (data) =>
        comm.rank === 0
          ? comm.gather(data, undefined, 1)
          : comm.gather(data.subarray(0, 0), data, 1, { counts: [data.length, 0] }),
    };
    const passed = [];
    for (const [name, call] of Object.entries(calls)) {
      for (const [size, culprit] of [100, 1 << 20].flatMap((size) => [
        [size, 0],
        [size, 1],
      ])) {
        const data = new Uint8Array(new ArrayBuffer(size, { maxByteLength: size }));
        if (comm.rank === 0) fillPattern(data, 1);
        if (comm.rank !== culprit) await meet();
        const pending = call(data);
        if (comm.rank === culprit) {
          data.buffer.resize(0);
          data.buffer.resize(size);
          await meet();
        }
        await pending;
        if (comm.rank === 1) checkPattern(data, 1, `${name} of ${size} bytes, regrown by rank ${culprit}`);
      }
      passed.push(name);
    }
    // Here the message has landed by then, but the program has not been told.
    const data = new Uint8Array(new ArrayBuffer(100, { maxByteLength: 100 }));
    const request = calls.isend(comm.rank === 0 ? fillPattern(data, 2) : data);
    await meet();
    data.buffer.resize(0);
    data.buffer.resize(100);
    await request;
    if (comm.rank === 1) checkPattern(data, 2);
    return passed;
  },
});
