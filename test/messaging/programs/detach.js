import assert from 'node:assert/strict';
import { checkPattern, fillPattern } from '../../support/pattern.js';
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
    if (comm.rank === 1 && outcome === 'ok') checkPattern(data, 1);
    return outcome;
  }

  await meet();
  const request = start();
  // The memory's next owner, whose bytes must be neither sent nor overwritten.
  const heir = new Uint8Array(losses[loss](data) ?? size).fill(JUNK);
  if (!matched) await meet();
  const outcome = await outcomeOf(() => request);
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
});
