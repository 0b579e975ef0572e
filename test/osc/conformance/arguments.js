// Each bad argument gets an error that names it, and changes nothing.
import assert from 'node:assert/strict';
import { ANY_SOURCE, indexed, NO_RANK, strided } from 'hawser';
import { assertElements } from '../reference.js';
import { bothRefuse, throws } from './checks.js';

const LENGTH = 4;
const INVALID = 'HAWSER_INVALID_ARGUMENT';
const ones = (length = 1) => new Int32Array(length).fill(1);

/** Gives `refusals` a window, and then checks that it is untouched and still works. */
function refusing(refusals, Type = Int32Array) {
  return async (ring) => {
    const window = await ring.window(Type, LENGTH);
    await refusals(window, ring.next, ring);
    await ring.call(window, 'fence');
    assertElements(window.local, new Type(LENGTH), 'after the refusals');
    await ring.epoch(window, ring.next, () =>
      window.put(new Uint8Array(window.local.byteLength).fill(1), ring.next),
    );
    assert.ok(window.local.every(Boolean));
  };
}

function refusesTransfers(code, window, data, rank, offset, shown) {
  throws(code, () => window.put(data, rank, offset), shown);
  throws(code, () => window.get(data, rank, offset), shown);
  throws(code, () => window.accumulate(data, rank, offset, 'sum'), shown);
}

async function refusesFetches(code, window, value, rank, offset, shown) {
  await bothRefuse(code, window, 'fetchAndOp', [value, rank, offset, 'sum'], shown);
  await bothRefuse(code, window, 'compareAndSwap', [window.local[0], value, rank, offset], shown);
}

export const argumentCases = {
  'bad ranks': refusing(async (window, _, { size }) => {
    const code = 'HAWSER_INVALID_RANK';
    for (const rank of [-1, size, 0.5, NaN, '0', null, undefined, ANY_SOURCE]) {
      const shown = rank === ANY_SOURCE ? 'ANY_SOURCE' : String(rank);
      refusesTransfers(code, window, ones(), rank, 0, shown);
      await refusesFetches(code, window, 1, rank, 0, shown);
      for (const name of ['shared', 'lengthOf']) throws(code, () => window[name](rank), shown);
      for (const name of ['lock', 'unlock', ...(rank === undefined ? [] : ['flush'])])
        await bothRefuse(code, window, name, [rank], shown);
    }
    await refusesFetches(code, window, 1, NO_RANK, 0, 'NO_RANK');
  }),

  'bad offsets': refusing(async (window, next, { rank }) => {
    for (const target of [next, rank]) {
      for (const offset of [-1, 0.5, NaN, Infinity, '0', null, 0n, LENGTH, 2 ** 30, 2 ** 32, 2 ** 53]) {
        refusesTransfers(INVALID, window, ones(), target, offset, String(offset));
        await refusesFetches(INVALID, window, 1, target, offset, String(offset));
      }
      refusesTransfers(INVALID, window, ones(LENGTH + 1), target, 0);
      refusesTransfers(INVALID, window, ones(2), target, LENGTH - 1);
      refusesTransfers(INVALID, window, ones(0), target, LENGTH + 1);
      refusesTransfers(
        INVALID,
        window,
        strided(ones(10), { blocks: 5, blockLength: 1, stride: 2 }),
        target,
        0,
      );
    }
  }),

  'bad buffers': refusing((window, next) => {
    const code = 'HAWSER_INVALID_BUFFER';
    for (const data of [undefined, null, 5, 'text', [1, 2], { byteLength: 4 }])
      refusesTransfers(code, window, data, next, 0);
    for (const data of [new Uint8Array(3), new ArrayBuffer(6)]) {
      throws(code, () => window.put(data, next));
      throws(code, () => window.get(data, next));
    }
    throws(code, () => window.get(indexed(ones(), { offsets: [0, 0] }), next), 'overlap');
    const column = strided(new Float32Array(4), { blocks: 2, blockLength: 1, stride: 2 });
    for (const data of [new Uint32Array(1), new Float32Array(1), new ArrayBuffer(4), column])
      throws('HAWSER_TYPE_MISMATCH', () => window.accumulate(data, next, 0, 'sum'), 'Int32Array');
  }),

  'buffers that have been transferred or shrunk': refusing((window, next) => {
    const gone = ones(2);
    const section = strided(gone, { blocks: 2, blockLength: 1, stride: 1 });
    const shrunk = new Int32Array(new ArrayBuffer(8, { maxByteLength: 8 }), 0, 2);
    structuredClone(gone.buffer, { transfer: [gone.buffer] });
    shrunk.buffer.resize(4);
    for (const data of [gone, section, shrunk])
      refusesTransfers('HAWSER_BUFFER_DETACHED', window, data, next, 0);
  }),

  'bad operators and values for floats': refusing(async (window, next) => {
    for (const op of ['band', 'bor', 'bxor', 'add', 'toString', undefined, 0, Math.max]) {
      const shown = op === Math.max ? 'max' : String(op);
      throws(INVALID, () => window.accumulate(Float64Array.of(1), next, 0, op), shown);
      await bothRefuse(INVALID, window, 'fetchAndOp', [1, next, 0, op], shown);
    }
    for (const value of [1n, '1', undefined, null, Float64Array.of(1)]) {
      await refusesFetches(INVALID, window, value, next, 0);
      await bothRefuse(INVALID, window, 'compareAndSwap', [value, 1, next, 0]);
    }
  }, Float64Array),

  'fractions for integers': refusing(async (window, next) => {
    for (const value of [1.5, NaN]) await refusesFetches(INVALID, window, value, next, 0, String(value));
  }),

  'bad values for bigints': refusing(async (window, next) => {
    for (const value of [1, '1', true]) {
      await refusesFetches(INVALID, window, value, next, 0, 'bigint');
      await bothRefuse(INVALID, window, 'compareAndSwap', [value, 1n, next, 0], 'bigint');
    }
  }, BigInt64Array),

  'bad options': refusing(async (window, next) => {
    const stray = { timeoutMs: 1 };
    throws(INVALID, () => window.put(ones(), next, 0, stray), 'timeoutMs');
    throws(INVALID, () => window.get(ones(), next, 0, stray), 'timeoutMs');
    throws(INVALID, () => window.accumulate(ones(), next, 0, 'sum', stray), 'timeoutMs');
    const calls = {
      ...{ fetchAndOp: [1, next, 0, 'sum'], compareAndSwap: [0, 1, next, 0] },
      ...{ flush: [next], fence: [], lock: [next], unlock: [next], free: [] },
    };
    for (const [name, args] of Object.entries(calls))
      await bothRefuse(INVALID, window, name, [...args, stray], 'timeoutMs');
    await bothRefuse(INVALID, window, 'lock', [next, { exclusive: true }], 'exclusive');
    await bothRefuse(INVALID, window, 'lock', [next, { shared: 'yes' }], 'yes');
    await bothRefuse(INVALID, window, 'lock', [next, true], 'true');
  }),

  'bad arguments of a new window': refusing(async (_, next, { comm }) => {
    const refuses = (args, shown) => bothRefuse(INVALID, comm, 'window', args, shown);
    for (const Type of [Array, DataView, ArrayBuffer, 'Int32Array', undefined, ones()])
      await refuses([Type, 1]);
    for (const length of [-1, 0.5, NaN, Infinity, '1', undefined, 1n])
      await refuses([Int32Array, length], String(length));
    await refuses([Int32Array, 1, { atomic: 'cpu' }], 'atomic');
    await refuses([Int32Array, 1, { atomics: 'gpu' }], 'gpu');
    await refuses([Float64Array, 1, { atomics: 'adapter' }], 'adapter');
  }),
};
