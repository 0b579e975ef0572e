// Each bad argument gets an error that names it, and leaves nothing posted.
import assert from 'node:assert/strict';
import { ANY_SOURCE, ANY_TAG, waitAll, waitAny } from 'hawser';

const SENDS = ['send', 'sendSync', 'isend', 'sendInit'];
const RECEIVES = ['recv', 'recvSync', 'irecv', 'recvInit'];
const PROBES = ['probe', 'probeSync', 'iprobe'];
const cell = () => new Int32Array(1);

function refuses(code, call, shown = '') {
  return assert.rejects(
    async () => call(),
    (error) => {
      assert.equal(error.code, code, `${call} gave ${error.stack}`);
      assert.ok(error.message.includes(shown), `"${error.message}" does not show ${shown}`);
      return true;
    },
    String(call),
  );
}

/** The calls took nothing and sent nothing. */
async function assertUsable(pair) {
  await pair.verify(cell(), cell(), { tag: 1 });
  const { comm, other } = pair;
  const status = await comm.sendrecv(cell(), other, cell(), other, 77, ANY_TAG);
  assert.equal(status.tag, 77);
}

export const argumentCases = {
  async 'bad ranks'(pair) {
    const { comm, other } = pair;
    const code = 'HAWSER_INVALID_RANK';
    for (const rank of [-1, comm.size, 0.5, NaN, '0', null]) {
      const shown = String(rank);
      for (const call of [...SENDS, ...RECEIVES])
        await refuses(code, () => comm[call](cell(), rank, 1), shown);
      for (const call of PROBES) await refuses(code, () => comm[call](rank, 1), shown);
      for (const call of ['sendrecv', 'sendrecvSync']) {
        await refuses(code, () => comm[call](cell(), rank, cell(), other, 1), shown);
        await refuses(code, () => comm[call](cell(), other, cell(), rank, 1), shown);
      }
    }
    for (const call of SENDS) {
      for (const rank of [ANY_SOURCE, undefined]) await refuses(code, () => comm[call](cell(), rank));
    }
    await assertUsable(pair);
  },

  async 'bad tags'(pair) {
    const { comm, other } = pair;
    const code = 'HAWSER_INVALID_TAG';
    for (const tag of [-1, 2 ** 31, 1.5, NaN, '1', null]) {
      const shown = String(tag);
      for (const call of [...SENDS, ...RECEIVES])
        await refuses(code, () => comm[call](cell(), other, tag), shown);
      for (const call of PROBES) await refuses(code, () => comm[call](other, tag), shown);
      await refuses(code, () => comm.sendrecv(cell(), other, cell(), other, 1, tag), shown);
    }
    for (const call of SENDS) await refuses(code, () => comm[call](cell(), other, ANY_TAG));
    await assertUsable(pair);
  },

  async 'bad buffers'(pair) {
    const { comm, other } = pair;
    for (const data of [undefined, null, 5, 'text', [1, 2], { byteLength: 4 }]) {
      const code = 'HAWSER_INVALID_BUFFER';
      for (const call of [...SENDS, ...RECEIVES]) await refuses(code, () => comm[call](data, other, 1));
      await refuses(code, () => comm.sendrecv(data, other, cell(), other, 1));
      await refuses(code, () => comm.sendrecvSync(cell(), other, data, other, 1));
    }
    await assertUsable(pair);
  },

  async 'bad options and requests'(pair) {
    const { comm, other } = pair;
    const code = 'HAWSER_INVALID_ARGUMENT';
    for (const call of SENDS)
      await refuses(code, () => comm[call](cell(), other, 1, { mode: 'fast' }), 'fast');
    for (const call of ['recv', 'recvSync']) {
      for (const timeoutMs of [-1, NaN, '5']) {
        await refuses(code, () => comm[call](cell(), other, 1, { timeoutMs }), 'timeoutMs');
      }
    }
    await refuses(code, () => comm.recv(cell(), other, 1, { signal: true }), 'signal');
    await refuses(
      code,
      () => comm.recvSync(cell(), other, 1, { signal: new AbortController().signal }),
      'signal',
    );
    await refuses(code, () => waitAll([Promise.resolve()]));
    await refuses(code, () => waitAny(undefined));
    await assertUsable(pair);
  },
};
